// Compares `grad` with central differences.
#pragma once

#include <poolx/eager/evaluate.hpp>
#include <poolx/ops/autodiff.hpp>

#include <cmath>

namespace poolx {

/// Each is the cube root of the value type's epsilon if left at 0.
struct check_options {
    double step = 0;
    double tolerance = 0;
};

/// The element of x at which the two gradients differ most. Converts to `passed`, and prints.
template <std::size_t R>
struct gradient_report {
    bool passed = true;
    /// |analytic - numeric| / max(1, |analytic|, |numeric|), or infinity if that is NaN.
    double largest_error = 0;
    shape<R> position{};
    double analytic = 0;
    double numeric = 0;

    explicit operator bool() const { return passed; }

    template <class Traits>
    friend std::basic_ostream<char, Traits>& operator<<(std::basic_ostream<char, Traits>& out,
                                                        const gradient_report& r) {
        return out << (r.passed ? "passed" : "failed") << ": the largest error is " << r.largest_error << " at "
                   << r.position << ", where the rule gives " << r.analytic << " and differences give " << r.numeric;
    }
};

namespace detail {

/// Far from the numbers that users give their own variables.
inline constexpr int checked_variable = std::numeric_limits<int>::min();

/// In [0.5, 1.5) and all different, so that a gradient sent to the wrong place shows.
inline double check_weight(index_t i) { return 0.5 + std::fmod(static_cast<double>(i + 1) * 0.6180339887498949, 1.0); }

} // namespace detail

inline namespace POOLX_DETAIL_BUILD {

/// Checks the gradient of the expression f(v) at v = x, where f is given a variable. It evaluates
/// f twice for each element of x, so keep x small.
template <class F, detail::operand X>
gradient_report<detail::rank_of<X>> check_gradient(const F& f, const X& x, const check_options& options = {}) {
    using T = detail::value_of<X>;
    static_assert(detail::floating<T>, "poolx: check_gradient needs a floating-point value type");
    static_assert(std::same_as<detail::space_of<X>, detail::host_space>,
                  "poolx: check_gradient needs x in host memory");
    if (!(options.step >= 0 && options.tolerance >= 0)) {
        detail::fail("check_gradient", "the step is ", options.step, " and the tolerance ", options.tolerance,
                     ", but both must be 0 or more");
    }
    const double usual = std::cbrt(static_cast<double>(std::numeric_limits<T>::epsilon()));
    const double step = options.step > 0 ? options.step : usual;

    auto point = poolx::eval(x);
    const auto v = poolx::variable<detail::checked_variable>(point);
    const auto y = f(v);
    using Y = detail::value_of<decltype(y)>;
    tensor<Y, detail::layout_of<decltype(y)>> dy(y.shape());
    for (index_t o = 0; o < dy.size(); ++o) dy.data()[o] = static_cast<Y>(detail::check_weight(o));
    const auto analytic = poolx::eval(poolx::grad(y, v, dy));

    gradient_report<detail::rank_of<X>> report;
    for (index_t i = 0; i < point.size(); ++i) {
        const T original = point.data()[i];
        const T high = point.data()[i] = static_cast<T>(static_cast<double>(original) + step);
        const auto above = poolx::eval(y);
        const T low = point.data()[i] = static_cast<T>(static_cast<double>(original) - step);
        const auto below = poolx::eval(y);
        point.data()[i] = original;

        double rise = 0;
        for (index_t o = 0; o < dy.size(); ++o) {
            rise += static_cast<double>(dy.data()[o]) *
                    (static_cast<double>(above.data()[o]) - static_cast<double>(below.data()[o]));
        }
        const double numeric = rise / (static_cast<double>(high) - static_cast<double>(low));
        const auto claimed = static_cast<double>(analytic.data()[i]);
        double mismatch = std::abs(claimed - numeric) / std::fmax(1, std::fmax(std::abs(claimed), std::abs(numeric)));
        if (detail::is_nan(mismatch)) mismatch = detail::infinite<double>();
        if (i == 0 || mismatch > report.largest_error) {
            report = {true, mismatch, detail::unflatten(i, point.shape()), claimed, numeric};
        }
    }
    report.passed = report.largest_error <= (options.tolerance > 0 ? options.tolerance : usual);
    return report;
}

} // namespace POOLX_DETAIL_BUILD
} // namespace poolx
