// A mean or a variance may be ordinary although a sum on the way to it overflows. Such a reducer has a `degree`:
// scaling its input by s scales its result by s to that power. So it can be run again on smaller values, which is
// exact.
#pragma once

#include <poolx/tensor/arithmetic.hpp>

namespace poolx::detail {

template <class T>
struct real_of {
    using type = accumulator_t<T>;
};
template <complex_number T>
struct real_of<T> {
    using type = typename T::value_type;
};

/// Sums of `half` are formed in float, which they cannot overflow.
template <class Reducer, class T = storage_t<typename Reducer::input>>
concept may_overflow =
    (std::floating_point<T> || std::same_as<T, bfloat16> || complex_number<T>) && Reducer::degree > 0;

/// No window has 2^48 taps.
inline constexpr float shrinking = 0x1p-48F;

template <class T>
struct shrink_fn {
    POOLX_DETAIL_ANY_SPACE
    POOLX_HOST_DEVICE T operator()(const T& x) const {
        return static_cast<T>(x * static_cast<typename real_of<T>::type>(shrinking));
    }
};

/// The inverse, for a result. A mean lies among its values, so only its rounding can take it out of range.
template <class T, int Degree>
struct grow_fn {
    POOLX_DETAIL_ANY_SPACE
    POOLX_HOST_DEVICE T operator()(const T& x) const {
        if constexpr (complex_number<T>) {
            const grow_fn<typename T::value_type, Degree> grow;
            return T(grow(x.real()), grow(x.imag()));
        } else {
            const T grown = x * (Degree == 1 ? 1 / shrinking : 1 / (shrinking * shrinking));
            if (Degree > 1 || detail::is_finite(grown) || !detail::is_finite(x)) return grown;
            constexpr T most = largest;
            return x < 0 ? -most : most;
        }
    }

private:
    static constexpr auto largest = std::numeric_limits<std::conditional_t<complex_number<T>, float, T>>::max();
};

/// Runs a reducer on the values and on the shrunken values at once, for code that cannot go back.
template <class Reducer>
struct twofold_reducer {
    template <class A>
    struct twofold {
        A plain;
        A shrunken;

        template <class B>
        POOLX_HOST_DEVICE explicit operator twofold<B>() const {
            return {static_cast<B>(plain), static_cast<B>(shrunken)};
        }
    };

    using input = typename Reducer::input;
    using accumulator = twofold<typename Reducer::accumulator>;
    using total = twofold<typename Reducer::total>;
    using result = typename Reducer::result;
    using stored = storage_t<input>;
    static constexpr bool commutative = Reducer::commutative;

    Reducer reducer;

    POOLX_DETAIL_ANY_SPACE
    POOLX_HOST_DEVICE accumulator lift(const input& x) const {
        return {reducer.lift(x),
                reducer.lift(detail::same_bits<input>(shrink_fn<stored>{}(detail::same_bits<stored>(x))))};
    }
    POOLX_DETAIL_ANY_SPACE
    template <class A>
    POOLX_HOST_DEVICE twofold<A> merge(const twofold<A>& a, const twofold<A>& b) const {
        return {reducer.merge(a.plain, b.plain), reducer.merge(a.shrunken, b.shrunken)};
    }
    POOLX_DETAIL_ANY_SPACE
    template <class A>
    POOLX_HOST_DEVICE result finish(const twofold<A>& a, index_t count) const {
        bool is_plain = false;
        if constexpr (std::floating_point<A>) {
            is_plain = detail::is_finite(a.plain);
        } else {
            is_plain = detail::is_finite(detail::same_bits<stored>(reducer.finish(a.plain, count)));
        }
        const result found = reducer.finish(is_plain ? a.plain : a.shrunken, count);
        return is_plain
                   ? found
                   : detail::same_bits<result>(grow_fn<stored, Reducer::degree>{}(detail::same_bits<stored>(found)));
    }
};

POOLX_DETAIL_ANY_SPACE
template <class Reducer>
POOLX_HOST_DEVICE decltype(auto) safe_from_overflow(const Reducer& reducer) {
    if constexpr (may_overflow<Reducer>) {
        return twofold_reducer<Reducer>{reducer};
    } else {
        return reducer;
    }
}

} // namespace poolx::detail
