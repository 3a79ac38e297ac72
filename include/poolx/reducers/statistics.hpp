// Reducers whose state has several parts. They are generic, so the CPU runs them on vectors.
#pragma once

#include <poolx/functors/arithmetic.hpp>
#include <poolx/reducers/custom.hpp>

#include <cmath>

namespace poolx::detail {

/// `Formula::value` is a `finish` that takes vectors too.
template <class Formula, class T, std::size_t Parts, int Degree>
struct statistic {
    template <class V>
    using state = state_array<V, Parts>;
    static constexpr bool commutative = true;
    static constexpr int statistic_degree = Degree;

    POOLX_HOST_DEVICE state<T> identity() const { return {}; }
    POOLX_HOST_DEVICE T finish(const state<T>& a, index_t count) const {
        return static_cast<const Formula&>(*this).value(a, static_cast<T>(count));
    }
};

/// The sum and the count of the values that are not NaN.
template <class T>
struct nan_mean : statistic<nan_mean<T>, T, 2, 1> {
    POOLX_DETAIL_ANY_SPACE
    template <class V>
    POOLX_HOST_DEVICE state_array<V, 2> lift(const V& x) const {
        const auto is_number = x == x; // NOLINT(misc-redundant-expression)
        return {{poolx::choose(is_number, x, V(0)), poolx::choose(is_number, V(1), V(0))}};
    }
    POOLX_DETAIL_ANY_SPACE
    template <class State>
    POOLX_HOST_DEVICE State merge(const State& a, const State& b) const {
        return {{a[0] + b[0], a[1] + b[1]}};
    }
    POOLX_DETAIL_ANY_SPACE
    template <class V>
    POOLX_HOST_DEVICE V value(const state_array<V, 2>& a, const V& /*count*/) const {
        return detail::divide(a[0], a[1]);
    }
};

/// The parallel form of Welford's method. A mean is kept as one of the values plus an offset, so that a large common
/// part cancels exactly. Values that are widened have come from a narrower type.
template <class T, bool IsWidened = false>
struct variance : statistic<variance<T, IsWidened>, T, 4, 2> {
    enum part : std::uint8_t { taps, anchor, offset, squares };

    T ddof = 0;

    POOLX_DETAIL_ANY_SPACE
    template <class V>
    POOLX_HOST_DEVICE state_array<V, 4> lift(const V& x) const {
        return {{V(1), x, V(0), x - x}}; // NOLINT(misc-redundant-expression): NaN for an infinity
    }
    POOLX_DETAIL_ANY_SPACE
    template <class V>
    POOLX_HOST_DEVICE state_array<V, 4> merge(const state_array<V, 4>& a, const state_array<V, 4>& b) const {
        const V all = a[taps] + b[taps];
        const V kept = poolx::choose(a[taps] == V(0), b[anchor], a[anchor]);
        const V distance = (b[anchor] - kept) + (b[offset] - a[offset]);
        // The tiny term only keeps two empty states from making NaN.
        const V moved = distance * detail::divide(b[taps], all + V(T(0x1p-100)));
        return {{all, kept, a[offset] + moved, (a[squares] + b[squares]) + moved * (distance * a[taps])}};
    }
    POOLX_DETAIL_ANY_SPACE
    template <class V>
    POOLX_HOST_DEVICE V value(const state_array<V, 4>& a, const V& count) const {
        const V freedom = count - V(ddof);
        return poolx::choose(freedom > V(0), detail::divide(a[squares], freedom), V(detail::quiet_nan<T>()));
    }
};

/// An Lp norm that cannot overflow: the largest magnitude, and the sum of the powers of the ratios to it.
template <class T>
struct norm_reducer {
    using input = T;
    struct accumulator {
        T largest;
        T powers;
    };
    using total = accumulator;
    using result = T;
    static constexpr bool commutative = true;

    double p = 2;

    /// Powers below 1 stay in range, whereas the root of their sum's ratio to the largest might not.
    POOLX_HOST_DEVICE accumulator lift(const T& x) const {
        return p > 1 ? accumulator{std::abs(x), 1} : accumulator{1, raised(std::abs(x), p)};
    }
    POOLX_HOST_DEVICE accumulator merge(const accumulator& a, const accumulator& b) const {
        const bool second = b.largest > a.largest || detail::is_nan(b.largest);
        const accumulator high = second ? b : a;
        const accumulator low = second ? a : b;
        const T weight = low.largest == high.largest ? 1 : raised(low.largest / high.largest, p);
        return {high.largest, high.powers + low.powers * weight};
    }
    POOLX_HOST_DEVICE T finish(const accumulator& a, index_t /*count*/) const {
        using wide = decltype(a.powers * p);
        return a.largest * (p == 2 ? std::sqrt(a.powers) : static_cast<T>(std::pow(wide{a.powers}, wide{1 / p})));
    }

    POOLX_HOST_DEVICE static T raised(T x, double exponent) {
        return exponent == 1 ? x : exponent == 2 ? x * x : std::pow(x, static_cast<T>(exponent));
    }
};

} // namespace poolx::detail
