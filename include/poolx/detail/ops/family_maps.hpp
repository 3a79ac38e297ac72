// The element-wise steps in the gradients of Lp and NaN-skipping pooling.
#pragma once

#include <poolx/detail/ops/maps.hpp>

#include <cmath>

namespace poolx::detail {

/// scale * |x|^exponent, with the sign of x if `Odd`. Gives 0 at 0, which is the gradient there.
template <bool Odd>
struct power_fn : lanewise {
    double exponent = 1;
    double scale = 1;

    POOLX_DETAIL_ANY_SPACE
    template <class V>
    POOLX_HOST_DEVICE V operator()(const V& x) const {
        using std::abs, std::sqrt;
        const V magnitude = abs(x);
        V power = magnitude;
        if (exponent == 2) {
            power = magnitude * magnitude;
        } else if (exponent == 3) {
            power = magnitude * magnitude * magnitude;
        } else if (exponent == 0.5) {
            power = sqrt(magnitude);
        } else if (exponent != 1) {
            power = raised(magnitude);
        }
        if (scale != 1) power = power * number<V>(scale);
        return Odd ? poolx::choose(x < V{}, static_cast<V>(-power), power) : power;
    }

private:
    /// Keeps 0, infinity and NaN from xsimd's pow, which would cast an infinite or NaN logarithm to an integer.
    POOLX_DETAIL_ANY_SPACE
    template <class V>
    POOLX_HOST_DEVICE V raised(const V& magnitude) const {
        using std::pow;
        const V infinity = number<V>(detail::infinite<double>());
        const V one = number<V>(1);
        const V finite = poolx::choose(magnitude < infinity, magnitude, V{});
        const V power = pow(poolx::choose(finite == V{}, one, finite), number<V>(exponent));
        const V of_infinity = exponent > 0 ? infinity : exponent < 0 ? V{} : one;
        return poolx::choose(finite == V{}, poolx::choose(magnitude == infinity, of_infinity, magnitude), power);
    }

    POOLX_DETAIL_ANY_SPACE
    template <class V>
    POOLX_HOST_DEVICE static V number(double value) {
        if constexpr (requires { typename V::value_type; }) {
            return V(static_cast<typename V::value_type>(value));
        } else {
            return static_cast<V>(value);
        }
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

struct nan_to_zero_fn : lanewise {
    POOLX_DETAIL_ANY_SPACE
    template <class V>
    POOLX_HOST_DEVICE V operator()(const V& x) const {
        return unless_nan_fn{}(x, x);
    }
};

struct one_unless_nan_fn : lanewise {
    POOLX_DETAIL_ANY_SPACE
    template <class V>
    POOLX_HOST_DEVICE V operator()(const V& x) const {
        return unless_nan_fn{}(V(1), x);
    }
};

} // namespace poolx::detail
