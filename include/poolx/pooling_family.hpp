// Global, adaptive, Lp, NaN-skipping and mode pooling, and unpooling.
#pragma once

#include <poolx/detail/ops/family_maps.hpp>
#include <poolx/detail/ops/transposed_ops.hpp>
#include <poolx/elementwise.hpp>
#include <poolx/pooling.hpp>

namespace poolx {
namespace detail {

template <class X>
using per_axis_for = per_axis<layout_of<X>::spatial_rank>;

template <class X>
auto bins_for(const char* op, const X& x, const per_axis_for<X>& extents) {
    return detail::make_adaptive_geometry<layout_of<X>>(op, x.shape(), extents);
}

/// Casts only where the types differ.
template <class U, class X>
auto as(X&& x) {
    if constexpr (std::same_as<U, value_of<X>>) {
        return detail::hold(std::forward<X>(x));
    } else {
        return poolx::cast<U>(std::forward<X>(x));
    }
}

} // namespace detail

template <detail::operand X>
auto global_avg_pool(X&& x) {
    return detail::make_mean(detail::bins_for("global_avg_pool", x, 1), std::forward<X>(x));
}

template <detail::operand X>
auto global_max_pool(X&& x) {
    return detail::make_extreme<detail::max_ranking>(detail::bins_for("global_max_pool", x, 1), std::forward<X>(x));
}

/// Output o of O covers the inputs [floor(o * I / O), ceil((o + 1) * I / O)).
template <detail::operand X>
auto adaptive_avg_pool(X&& x, const detail::per_axis_for<X>& extents) {
    return detail::make_mean(detail::bins_for("adaptive_avg_pool", x, extents), std::forward<X>(x));
}

template <detail::operand X>
auto adaptive_max_pool(X&& x, const detail::per_axis_for<X>& extents) {
    return detail::make_extreme<detail::max_ranking>(detail::bins_for("adaptive_max_pool", x, extents),
                                                     std::forward<X>(x));
}

/// (sum of |x|^p)^(1/p), for a finite p > 0.
template <detail::operand X>
auto lp_pool(X&& x, const detail::window_for<X>& w, double p) {
    using T = detail::value_of<X>;
    static_assert(detail::floating<T>, "poolx: lp_pool needs a floating-point value type; convert with cast");
    if (!(p > 0) || std::isinf(p)) detail::fail("lp_pool", "p is ", p, " but must be positive and finite");
    const auto windows = detail::geometry_for("lp_pool", x, w);
    const auto powers =
        poolx::map(detail::power_fn<false>{{}, p}, detail::as<detail::accumulator_t<T>>(std::forward<X>(x)));
    return detail::as<T>(poolx::map(detail::power_fn<false>{{}, 1 / p}, detail::make_sum(windows, powers)));
}

/// The mean of the values that are not NaN; NaN where there is none.
template <detail::operand X>
auto nan_avg_pool(X&& x, const detail::window_for<X>& w) {
    using T = detail::value_of<X>;
    const auto windows = detail::geometry_for("nan_avg_pool", x, w);
    if constexpr (std::integral<T>) {
        return detail::make_mean(windows, std::forward<X>(x));
    } else {
        const auto wide = detail::as<detail::accumulator_t<T>>(std::forward<X>(x));
        return detail::as<T>(detail::make_sum(windows, poolx::map(detail::nan_to_zero_fn{}, wide)) /
                             detail::make_sum(windows, poolx::map(detail::one_unless_nan_fn{}, wide)));
    }
}

template <detail::operand X>
auto nan_max_pool(X&& x, const detail::window_for<X>& w) {
    return detail::make_extreme<detail::ranking<true, true>>(detail::geometry_for("nan_max_pool", x, w),
                                                             std::forward<X>(x));
}

template <detail::operand X>
auto nan_min_pool(X&& x, const detail::window_for<X>& w) {
    return detail::make_extreme<detail::ranking<false, true>>(detail::geometry_for("nan_min_pool", x, w),
                                                              std::forward<X>(x));
}

/// The most frequent value, the smallest on a tie.
template <detail::operand X>
auto mode_pool(X&& x, const detail::window_for<X>& w) {
    static_assert(detail::ordered<detail::value_of<X>>, "poolx: mode_pool needs operator< on the value type");
    using op = detail::mode_op<detail::value_of<X>, detail::layout_of<X>>;
    return detail::make_node(op{{detail::geometry_for("mode_pool", x, w)}}, std::forward<X>(x));
}

/// Puts y at argmax_pool's indices, and zero elsewhere. Of two windows that name one cell the
/// later wins; an index outside its window writes nothing.
template <detail::operand Y, detail::operand Indices>
auto max_unpool(Y&& y, Indices&& indices, const detail::shape_of<Y>& x_shape, const detail::window_for<Y>& w) {
    using L = detail::layout_of<Y>;
    detail::require_same_layout<Y, Indices>();
    static_assert(detail::integer<detail::value_of<Indices>>, "poolx: max_unpool's indices must be integers");
    const auto windows = detail::make_geometry<L>("max_unpool", x_shape, w);
    detail::check_same_shape("max_unpool", "y", y.shape(), windows.output());
    detail::check_same_shape("max_unpool", "indices", indices.shape(), windows.output());
    return detail::make_route<true>(
        windows, detail::make_node(detail::index_to_tap_op<L>{{{windows}}}, std::forward<Indices>(indices)),
        std::forward<Y>(y));
}

} // namespace poolx
