// Element-wise ops and the functors that the library maps with.
#pragma once

#include <poolx/expression/expression.hpp>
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

/// The base of ops whose result has the shape of their operands.
template <class T, class L>
struct pointwise_op {
    using value_type = T;
    using layout_type = L;
    static constexpr bool pointwise = true;

    poolx::shape<L::rank> extents;

    POOLX_HOST_DEVICE poolx::shape<L::rank> shape() const { return extents; }

    template <std::size_t>
    box<L::rank> region(const box<L::rank>& part) const {
        return part;
    }
};

template <class F, class T, class L>
struct map_op : pointwise_op<T, L> {
    F function;

    POOLX_DETAIL_ANY_SPACE
    template <class... X>
    POOLX_HOST_DEVICE T at(const shape<L::rank>& position, const X&... x) const {
        return detail::rounded<T>(function(x[position]...));
    }
};

template <class T, class L, class Space>
struct zeros_op : pointwise_op<T, L> {
    using memory_space = Space;

    POOLX_DETAIL_ANY_SPACE
    POOLX_HOST_DEVICE T at(const shape<L::rank>& /*position*/) const { return T{}; }
};

template <class T, class L, class Space>
struct constant_op : pointwise_op<T, L> {
    using memory_space = Space;

    T value;

    POOLX_DETAIL_ANY_SPACE
    POOLX_HOST_DEVICE T at(const shape<L::rank>& /*position*/) const { return value; }
};

/// Passes its operand on; marks it as the variable that `Name` names.
template <int Name, class T, class L>
struct variable_op : pointwise_op<T, L> {
    POOLX_DETAIL_ANY_SPACE
    template <class X>
    POOLX_HOST_DEVICE T at(const shape<L::rank>& position, const X& x) const {
        return x[position];
    }
};

/// Marks a functor that also takes vectors of floating-point lanes.
struct lanewise {
    static constexpr bool takes_lanes = true;
};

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

/// One of two operands, chosen at run time.
struct either_fn : lanewise {
    bool first = true;

    POOLX_DETAIL_ANY_SPACE
    template <class V>
    POOLX_HOST_DEVICE V operator()(const V& a, const V& b) const {
        return first ? a : b;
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

template <std::size_t R>
void check_operand_shape(const char* op, const shape<R>& given, const shape<R>& expected) {
    if (given == expected) return;
    bool repeats = true;
    for (std::size_t axis = 0; axis < R; ++axis)
        repeats = repeats && (given[axis] == expected[axis] || lesser(given[axis], expected[axis]) == 1);
    detail::fail(op, "an operand has the shape ", given, " but must have ", expected,
                 repeats ? "; to repeat an axis of extent 1, use broadcast" : "");
}

template <class F, class First, class... Rest>
auto make_map([[maybe_unused]] const char* op, F function, First&& first, Rest&&... rest) {
    constexpr bool callable = std::is_invocable_v<const F&, const value_of<First>&, const value_of<Rest>&...>;
    static_assert(callable, "poolx: map's function cannot be called with the operands' elements");
    if constexpr (callable && (require_same_layout<First, Rest>() && ...)) {
        using result =
            std::remove_cvref_t<std::invoke_result_t<const F&, const value_of<First>&, const value_of<Rest>&...>>;
        (detail::check_operand_shape(op, rest.shape(), first.shape()), ...);
        return detail::make_node(map_op<F, result, layout_of<First>>{{first.shape()}, std::move(function)},
                                 std::forward<First>(first), std::forward<Rest>(rest)...);
    } else {
        return detail::stand_in(first);
    }
}

template <class T, class L, class Space>
auto zeros(const shape<L::rank>& extents) {
    return detail::make_node(zeros_op<T, L, Space>{{extents}});
}

template <class X>
auto zeros_like(const X& x) {
    return detail::zeros<value_of<X>, layout_of<X>, space_of<X>>(x.shape());
}

} // namespace detail
} // namespace poolx
