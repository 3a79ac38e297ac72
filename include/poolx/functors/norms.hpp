// The element-wise steps by which the CPU makes an Lp norm and its gradient quickly.
#pragma once

#include <poolx/functors/arithmetic.hpp>

#include <cmath>

namespace poolx::detail {

/// |x| to a power, and 0 at 0.
struct magnitude_power {
    double exponent = 1;

    /// Keeps 0, infinity and NaN from xsimd's pow, which would cast an infinite or NaN logarithm to an integer.
    template <class T, class V>
    V of(const V& x) const {
        using std::abs, std::pow;
        const V magnitude = abs(x);
        const V infinity(detail::infinite<T>());
        const V finite = poolx::choose(magnitude < infinity, magnitude, V(0));
        const V power = pow(poolx::choose(finite == V(0), V(1), finite), V(static_cast<T>(exponent)));
        const V of_infinity = exponent > 0 ? infinity : V(exponent < 0 ? 0 : 1);
        return poolx::choose(finite == V(0), poolx::choose(magnitude == infinity, of_infinity, magnitude), power);
    }
};

// The quick steps give NaN wherever range may have been lost, which asks for the formula that is slow but safe.
// `raise` is |x| to the exponent, and 0 at 0.

/// Beyond this, most data would overflow.
inline constexpr double most_quick_exponent = 128;

/// Never 0 unless x is, so that a sum tells whether terms may have underflowed.
struct norm_term_fn : costly {
    double exponent;

    template <class T, class V, class Raise>
    V formula(const Raise& raise, const V& x) const {
        const V power = raise(x);
        const V least = poolx::choose(x == V(0), V(0), V(std::numeric_limits<T>::min()));
        return poolx::choose(power < least, least, power);
    }
};

struct norm_root_fn : costly {
    double exponent;
    double taps;

    template <class T, class V, class Raise>
    V formula(const Raise& raise, const V& sum) const {
        const V least(std::numeric_limits<T>::min() / std::numeric_limits<T>::epsilon() * static_cast<T>(taps));
        const V too_small = poolx::choose(sum == V(0), V(0), V(detail::quiet_nan<T>()));
        return poolx::choose(sum < least, too_small, raise(sum));
    }
};

/// dy over the norm to the power p - 1.
struct norm_factor_fn : costly {
    double exponent;

    template <class T, class V, class Raise>
    V formula(const Raise& raise, const V& norm, const V& dy) const {
        const V least(std::numeric_limits<T>::min() / std::numeric_limits<T>::epsilon());
        const V spoilt(detail::quiet_nan<T>());
        const V power = raise(norm);
        const V factor = detail::divide(dy, poolx::choose(power < least, spoilt, power));
        const V checked = poolx::choose(poolx::choose(factor < V(0), -factor, factor) < least, spoilt, factor);
        return poolx::choose(norm == V(0), V(0), poolx::choose(dy == V(0), V(0), checked));
    }
};

/// x to the power p - 1, with its sign, times the sum of its windows' factors.
struct norm_slope_fn : costly {
    double exponent;

    template <class T, class V, class Raise>
    V formula(const Raise& raise, const V& x, const V& factors) const {
        const V slope = raise(x) * factors;
        return poolx::choose(x == V(0), V(0), poolx::choose(x < V(0), -slope, slope));
    }
};

template <class Step>
struct norm_fn : Step {
    template <class T, class... More>
    T operator()(const T& x, const More&... more) const {
        const auto raise = [p = this->exponent](const T& v) { return p == 2 ? v * v : magnitude_power{p}.of<T>(v); };
        return this->template formula<T>(raise, x, more...);
    }
};

} // namespace poolx::detail
