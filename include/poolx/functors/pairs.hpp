// The terms of pairwise sums. Each is linear in its last argument, and names its derivatives by the other two.
#pragma once

#include <poolx/expression/gradient_rule.hpp>
#include <poolx/support/same_state.hpp>
#include <poolx/tensor/arithmetic.hpp>

#include <cmath>

namespace poolx::detail {

POOLX_DETAIL_ANY_SPACE
template <class T>
POOLX_HOST_DEVICE bool ties_with(const T& x, const T& maximum, double tolerance) {
    if (detail::is_nan(maximum)) return false;
    if (!(x < maximum)) return true;
    if constexpr (short_float<T> || std::floating_point<T>) {
        return maximum - x < static_cast<accumulator_t<T>>(tolerance);
    } else if constexpr (requires { static_cast<double>(x); }) {
        return static_cast<double>(maximum) - static_cast<double>(x) < tolerance;
    } else if constexpr (requires { maximum - x < static_cast<T>(tolerance); }) {
        return maximum - x < static_cast<T>(tolerance);
    } else {
        return false;
    }
}

/// The value where x ties with its window's maximum.
struct tie_term {
    static constexpr const char* name = "ties";

    double tolerance = 0;

    POOLX_DETAIL_ANY_SPACE
    template <class T>
    POOLX_HOST_DEVICE accumulator_t<T> operator()(const T& x, const T& maximum, const T& value) const {
        return detail::ties_with(x, maximum, tolerance) ? detail::convert<accumulator_t<T>>(value) : accumulator_t<T>{};
    }
    no_gradient by_element() const { return {}; }
    no_gradient by_window() const { return {}; }
};

/// The value times x's distance from a centre, or times that distance's first or second derivative. Formulas use it so
/// that the centre cancels, and so it counts as a constant.
struct deviation_term {
    static constexpr const char* name = "deviations";

    int derivative = 0;

    template <class T>
    POOLX_HOST_DEVICE T operator()(const T& x, const T& centre, const T& value) const {
        if (value == 0 || derivative > 1) return 0;
        return derivative == 1 ? value : (x - centre) * value;
    }
    deviation_term by_element() const { return {derivative + 1}; }
    no_gradient by_window() const { return {}; }
};

/// The value times scale (|x| / norm)^exponent / norm^divisions, with x's sign if it `is_odd`. Only ratios are raised,
/// so nothing overflows.
struct ratio_term : plain_state {
    static constexpr const char* name = "powers of ratios";

    double exponent = 1;
    double scale = 1;
    int divisions = 0;
    int is_odd = 1;

    template <class T>
    POOLX_HOST_DEVICE T operator()(const T& x, const T& norm, const T& value) const {
        // At 0 a norm with p < 1 has a cusp, where its gradient counts as 0.
        if (value == 0 || norm == 0 || scale == 0 || (x == 0 && (is_odd != 0 || exponent <= -1))) return 0;
        using wide = decltype(x * scale);
        const wide ratio = std::abs(x) == norm ? 1 : static_cast<wide>(std::abs(x)) / norm;
        wide term = scale * (exponent == 1 ? ratio : std::pow(ratio, static_cast<wide>(exponent))) * value;
        for (int i = 0; i < divisions; ++i) term /= norm;
        return static_cast<T>(is_odd != 0 && x < 0 ? -term : term);
    }
    ratio_term by_element() const { return {{}, exponent - 1, scale * exponent, divisions + 1, 1 - is_odd}; }
    ratio_term by_window() const { return {{}, exponent, -scale * (exponent + divisions), divisions + 1, is_odd}; }
};

} // namespace poolx::detail
