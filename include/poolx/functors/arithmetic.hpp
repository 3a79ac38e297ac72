// The functors of arithmetic, of casts and of masks.
#pragma once

#include <poolx/support/same_state.hpp>
#include <poolx/tensor/arithmetic.hpp>

namespace poolx {

/// `condition ? a : b`, for single values and for the vectors that a generic reducer is given.
POOLX_DETAIL_ANY_SPACE
template <class Condition, class V>
POOLX_HOST_DEVICE V choose(const Condition& condition, const V& a, const V& b) {
    // An AVX-512 mask converts to bool, so that is no test.
    if constexpr (!requires { typename Condition::batch_type; }) {
        return condition ? a : b;
    } else {
        return select(condition, a, b);
    }
}

namespace detail {

/// Marks a functor that also takes vectors of floating-point lanes.
struct lanewise : plain_state {};

/// Marks one of those that takes longer than loading its operands.
struct costly : lanewise {};

struct plus_fn : lanewise {
    static constexpr const char* name = "operator+";
    template <class T>
    static constexpr bool takes = requires(const T& a) { a + a; };

    POOLX_DETAIL_ANY_SPACE
    template <class V>
    POOLX_HOST_DEVICE V operator()(const V& a, const V& b) const {
        return detail::add(a, b);
    }
};

struct minus_fn : lanewise {
    static constexpr const char* name = "operator-";
    template <class T>
    static constexpr bool takes = requires(const T& a) { a - a; };

    POOLX_DETAIL_ANY_SPACE
    template <class V>
    POOLX_HOST_DEVICE V operator()(const V& a, const V& b) const {
        return detail::subtract(a, b);
    }
};

struct times_fn : lanewise {
    static constexpr const char* name = "operator*";
    template <class T>
    static constexpr bool takes = requires(const T& a) { a* a; };

    POOLX_DETAIL_ANY_SPACE
    template <class V>
    POOLX_HOST_DEVICE V operator()(const V& a, const V& b) const {
        return detail::multiply(a, b);
    }
};

struct over_fn : lanewise {
    static constexpr const char* name = "operator/";
    template <class T>
    static constexpr bool takes = requires(const T& a) { a / a; };

    POOLX_DETAIL_ANY_SPACE
    template <class V>
    POOLX_HOST_DEVICE V operator()(const V& a, const V& b) const {
        return detail::divide(a, b);
    }
};

/// What a scalar that meets elements of type T is applied as, where that can hold it.
template <class T>
using usual_scalar_t = std::conditional_t<short_float<T>, float, T>;

/// What holds it, so that it is never narrowed out of its range.
template <class T>
using scalar_t =
    std::conditional_t<std::same_as<usual_scalar_t<T>, float>, double, std::conditional_t<integer<T>, int128, T>>;

/// A binary functor with its operand number `Side` fixed to a scalar.
template <class F, class T, std::size_t Side>
struct with_scalar : lanewise {
    using result = decltype(F{}(std::declval<T>(), std::declval<T>()));

    scalar_t<T> scalar;
    usual_scalar_t<T> usual;
    bool is_usual;

    POOLX_DETAIL_ANY_SPACE
    POOLX_HOST_DEVICE result operator()(const T& x) const {
        if constexpr (!std::same_as<scalar_t<T>, usual_scalar_t<T>>) {
            if (!is_usual) [[unlikely]]
                return with_wide_scalar(x, scalar);
        }
        return static_cast<result>(apply<usual_scalar_t<T>>(x, usual));
    }

    POOLX_HOST_DEVICE static result with_wide_scalar(const T& x, scalar_t<T> fixed) {
        if (integer<T> && std::same_as<F, over_fn> && Side == 0 && x == 0) return result{};
        return static_cast<result>(apply<scalar_t<T>>(x, fixed));
    }

private:
    POOLX_DETAIL_ANY_SPACE
    template <class V>
    POOLX_HOST_DEVICE static auto apply(const V& x, const V& fixed) {
        return Side == 0 ? F{}(fixed, x) : F{}(x, fixed);
    }
};

template <class F, class T, std::size_t Side>
bool same_state(const with_scalar<F, T, Side>& a, const with_scalar<F, T, Side>& b) {
    return detail::same_state(a.scalar, b.scalar);
}

struct negate_fn : lanewise {
    POOLX_DETAIL_ANY_SPACE
    template <class V>
    POOLX_HOST_DEVICE V operator()(const V& x) const {
        if constexpr (integer<V>) {
            return detail::subtract(V{}, x);
        } else {
            return -x;
        }
    }
};

struct relu_fn : lanewise {
    POOLX_DETAIL_ANY_SPACE
    template <class V>
    POOLX_HOST_DEVICE V operator()(const V& x) const {
        if constexpr (std::is_unsigned_v<V>) {
            return x;
        } else {
            return poolx::choose(x < V{}, V{}, x);
        }
    }
};

/// dy where x is positive, else zero.
struct relu_grad_fn : lanewise {
    POOLX_DETAIL_ANY_SPACE
    template <class V>
    POOLX_HOST_DEVICE V operator()(const V& dy, const V& x) const {
        return poolx::choose(V{} < x, dy, V{});
    }
};

/// The value where x is a number, and zero where x is NaN.
struct unless_nan_fn : lanewise {
    POOLX_DETAIL_ANY_SPACE
    template <class V>
    POOLX_HOST_DEVICE V operator()(const V& value, const V& x) const {
        if constexpr (requires { dtype_traits<V>::is_nan(x); }) {
            return detail::is_nan(x) ? V{} : value;
        } else {
            return poolx::choose(x == x, value, V{}); // NOLINT(misc-redundant-expression)
        }
    }
};

struct one_unless_nan_fn : lanewise {
    POOLX_DETAIL_ANY_SPACE
    template <class V>
    POOLX_HOST_DEVICE V operator()(const V& x) const {
        return unless_nan_fn{}(V(1), x);
    }
};

template <class To>
struct cast_fn {
    POOLX_DETAIL_ANY_SPACE
    template <class From>
    POOLX_HOST_DEVICE To operator()(const From& x) const {
        return detail::convert<To>(x);
    }
};

template <class F>
inline constexpr bool is_cheap = std::derived_from<F, lanewise> && !std::derived_from<F, costly>;
template <class To>
inline constexpr bool is_cheap<cast_fn<To>> = true;

} // namespace detail
} // namespace poolx
