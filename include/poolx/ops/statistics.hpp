// The variance and the quantiles of each window.
#pragma once

#include <poolx/kinds/weighted.hpp>
#include <poolx/ops/pooling.hpp>
#include <poolx/ops/pooling_family.hpp>

namespace poolx {
namespace detail {

template <class X, class W>
auto make_quantile(const char* op, X&& x, const W& w, const quantile_rule& rule) {
    static_assert(ordered<value_of<X>>, "poolx: median_pool and quantile_pool need operator< on the value type");
    const quantile_op<value_of<X>, layout_of<X>> chosen{{{}, detail::geometry_for<true>(op, x, w)}, rule};
    return detail::masked_by(op, w, detail::make_expression(chosen, std::forward<X>(x)));
}

} // namespace detail

/// The squared deviations from the window's mean, over count - ddof; NaN where that is 0 or less.
template <detail::operand X, class W = detail::window_for<X>>
auto var_pool(X&& x, const W& w, const var_options& options = {}) {
    static_assert(detail::floating<detail::value_of<X>>,
                  "poolx: var_pool needs a floating-point value type; convert with cast");
    if constexpr (detail::floating<detail::value_of<X>>) {
        using wide = detail::accumulator_t<detail::value_of<X>>;
        return detail::make_statistic(detail::geometry_for("var_pool", x, w),
                                      detail::variance<wide>{{}, static_cast<wide>(options.ddof)}, std::forward<X>(x));
    } else {
        return detail::stand_in(x);
    }
}

/// The square root of `var_pool`, wherever the type can hold that root. Its gradient is 0 from a flat window.
template <detail::operand X, class W = detail::window_for<X>>
auto std_pool(X&& x, const W& w, const var_options& options = {}) {
    using T = detail::value_of<X>;
    static_assert(detail::floating<T>, "poolx: std_pool needs a floating-point value type; convert with cast");
    if constexpr (detail::floating<T>) {
        // It holds the squares of a narrower type.
        using wide = std::conditional_t<std::same_as<T, half>, float, detail::weight_t<detail::accumulator_t<T>>>;
        const auto windows = detail::geometry_for("std_pool", x, w);
        const auto values = detail::as<wide>(std::forward<X>(x));
        const auto root_for = [&](const auto& scaled) {
            const detail::variance<wide, sizeof(T) < 8 && sizeof(wide) == 8> formula{{},
                                                                                     static_cast<wide>(options.ddof)};
            const auto variances = detail::make_statistic(windows, formula, scaled);
            return poolx::where(poolx::equal(variances, 0), 0, poolx::sqrt(variances));
        };
        const auto root = root_for(values);
        if constexpr (sizeof(wide) > sizeof(T)) {
            return detail::as<T>(root);
        } else {
            // Where squares leave the range, values that are scaled by a power of two stand in.
            const T factor = std::ldexp(T{1}, std::numeric_limits<T>::max_exponent * 5 / 8);
            const auto of_small = root_for(values * factor) / factor;
            const T least = std::sqrt(std::numeric_limits<T>::min()) / std::numeric_limits<T>::epsilon();
            return poolx::where(root < least && of_small < 1, of_small,
                                poolx::where(root < detail::infinite<T>(), root, root_for(values / factor) * factor));
        }
    } else {
        return detail::stand_in(x);
    }
}

/// The lower median, and so one of the window's values; NaN if the window holds one.
template <detail::operand X, class W = detail::window_for<X>>
auto median_pool(X&& x, const W& w) {
    return detail::make_quantile("median_pool", std::forward<X>(x), w, {});
}

/// numpy.quantile of each window's n taps: the value of rank q (n - 1); NaN if the window holds one.
template <detail::operand X, class W = detail::window_for<X>>
auto quantile_pool(X&& x, const W& w, double q, quantile_method method = quantile_method::nearest) {
    using T = detail::value_of<X>;
    constexpr const char* op = "quantile_pool";
    if (!(q >= 0 && q <= 1) || detail::is_nan(q)) detail::fail(op, "q is ", q, " but must lie in [0, 1]");
    const bool is_linear = method == quantile_method::linear;
    const auto values = detail::hold(std::forward<X>(x));
    auto found = detail::make_quantile(op, values, w, {q, is_linear ? quantile_method::lower : method});
    if constexpr (detail::floating<T>) {
        const auto lower = detail::as<detail::accumulator_t<T>>(found);
        const auto higher =
            detail::as<detail::accumulator_t<T>>(detail::make_quantile(op, values, w, {q, quantile_method::higher}));
        const auto counts = poolx::sum_pool(detail::constant_like<decltype(lower)>(values.shape(), 1), w);
        const auto shares = detail::mapped(detail::quantile_share_fn{{}, q}, counts);
        return detail::choose_between(!is_linear, found,
                                      detail::as<T>(detail::mapped(detail::blend_fn{}, lower, higher, shares)));
    } else {
        if (is_linear) detail::fail(op, "the method linear needs a floating-point value type; convert with cast");
        return found;
    }
}

} // namespace poolx
