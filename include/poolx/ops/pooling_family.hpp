// Global, adaptive, Lp, NaN-skipping and mode pooling, and unpooling.
#pragma once

#include <poolx/kinds/masked.hpp>
#include <poolx/kinds/rank.hpp>
#include <poolx/ops/functions.hpp>
#include <poolx/ops/pooling.hpp>
#include <poolx/reducers/statistics.hpp>

#include <optional>

namespace poolx {

namespace detail {

template <class X>
using per_axis_for = per_axis<layout_of<X>::spatial_rank>;

template <class X>
auto bins_for(const char* op, const X& x, const per_axis_for<X>& extents) {
    return detail::make_adaptive_geometry<layout_of<X>>(op, x.shape(), extents);
}

/// Windows over groups of adjacent channels.
template <class X>
auto channel_groups(const char* op, const X& x, index_t size) {
    using L = layout_of<X>;
    static_assert(has_channels<L>, "poolx: pooling over channels needs a layout with a channel axis");
    const shape<L::rank> extents = x.shape();
    const index_t channels = extents[L::channel_axis];
    if (size < 1) detail::fail(op, "axis C: a group has ", size, " channels but must have at least 1");
    if (channels % size != 0)
        detail::fail(op, "axis C: a group of ", size, " does not divide the ", channels, " channels");
    geometry<L::rank> windows;
    for (std::size_t axis = 0; axis < L::rank; ++axis) windows.axes[axis] = axis_geometry::untouched(extents[axis]);
    if (channels > 0) windows.axes[L::channel_axis] = axis_geometry{channels, channels / size, size, size};
    return windows;
}

template <class X>
index_t channel_count(const X& x) {
    if constexpr (has_channels<layout_of<X>>) return x.shape()[layout_of<X>::channel_axis];
    return 0;
}

/// Inlined, it would make GCC 12 warn falsely of the empty optional.
template <class T>
[[gnu::noinline]] mode_rule<T> make_mode_rule(const std::optional<T>& ignored, ties winner) {
    return {ignored.value_or(T{}), ignored.has_value(), winner == ties::first};
}

/// One of the library's reducers, on x in its accumulator's type.
template <class Formula, class X>
auto make_statistic(const geometry<rank_of<X>>& windows, const Formula& formula, X&& x) {
    using wide = accumulator_t<value_of<X>>;
    return detail::as<value_of<X>>(
        detail::make_pool(windows, custom_reducer<wide, Formula>{{formula}}, detail::as<wide>(std::forward<X>(x))));
}

} // namespace detail

template <detail::operand X>
auto global_avg_pool(X&& x) {
    return detail::make_mean(detail::bins_for("global_avg_pool", x, 1), std::forward<X>(x));
}

template <detail::operand X>
auto global_sum_pool(X&& x) {
    return detail::make_sum(detail::bins_for("global_sum_pool", x, 1), std::forward<X>(x));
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

/// Over groups of `size` adjacent channels, which divides their number.
template <detail::operand X>
auto channel_max_pool(X&& x, index_t size) {
    return detail::make_extreme<detail::max_ranking>(detail::channel_groups("channel_max_pool", x, size),
                                                     std::forward<X>(x));
}

template <detail::operand X>
auto channel_avg_pool(X&& x, index_t size) {
    return detail::make_mean(detail::channel_groups("channel_avg_pool", x, size), std::forward<X>(x));
}

template <detail::operand X>
auto channel_sum_pool(X&& x, index_t size) {
    return detail::make_sum(detail::channel_groups("channel_sum_pool", x, size), std::forward<X>(x));
}

/// Over all channels.
template <detail::operand X>
auto channel_sum_pool(X&& x) {
    return poolx::channel_sum_pool(std::forward<X>(x), detail::channel_count(x));
}

template <detail::operand X>
auto channel_max_pool(X&& x) {
    return poolx::channel_max_pool(std::forward<X>(x), detail::channel_count(x));
}

template <detail::operand X>
auto channel_avg_pool(X&& x) {
    return poolx::channel_avg_pool(std::forward<X>(x), detail::channel_count(x));
}

/// (sum of |x|^p)^(1/p), for p > 0. An infinite p gives the largest magnitude.
template <detail::operand X, class W = detail::window_for<X>>
auto lp_pool(X&& x, const W& w, double p) {
    using T = detail::value_of<X>;
    static_assert(detail::floating<T>, "poolx: lp_pool needs a floating-point value type; convert with cast");
    if (!(p > 0) || detail::is_nan(p)) detail::fail("lp_pool", "p is ", p, " but must be positive and finite");
    const auto windows = detail::geometry_for("lp_pool", x, w);
    using wide = detail::accumulator_t<T>;
    const auto values = detail::as<wide>(std::forward<X>(x));
    return detail::as<T>(
        detail::choose_between(detail::is_finite(p), detail::make_pool(windows, detail::norm_reducer<wide>{p}, values),
                               detail::make_extreme<detail::max_ranking>(windows, poolx::abs(values))));
}

/// The mean of the values that are not NaN; NaN where there is none.
template <detail::operand X, class W = detail::window_for<X>>
auto nan_avg_pool(X&& x, const W& w) {
    using T = detail::value_of<X>;
    const auto windows = detail::geometry_for("nan_avg_pool", x, w);
    if constexpr (std::integral<T>) {
        return detail::make_mean(windows, std::forward<X>(x));
    } else if constexpr (detail::floating<T>) {
        return detail::make_statistic(windows, detail::nan_mean<detail::accumulator_t<T>>{}, std::forward<X>(x));
    } else {
        const auto wide = detail::as<detail::accumulator_t<T>>(std::forward<X>(x));
        return detail::as<T>(detail::make_sum(windows, poolx::map(detail::unless_nan_fn{}, wide, wide)) /
                             detail::make_sum(windows, poolx::map(detail::one_unless_nan_fn{}, wide)));
    }
}

template <detail::operand X, class W = detail::window_for<X>>
auto nan_max_pool(X&& x, const W& w) {
    return detail::make_extreme<detail::ranking<true, true>>(detail::geometry_for("nan_max_pool", x, w),
                                                             std::forward<X>(x));
}

template <detail::operand X, class W = detail::window_for<X>>
auto nan_min_pool(X&& x, const W& w) {
    return detail::make_extreme<detail::ranking<false, true>>(detail::geometry_for("nan_min_pool", x, w),
                                                              std::forward<X>(x));
}

template <class T>
struct mode_options {
    /// Comes out only where a window holds nothing else.
    std::optional<T> ignore{};
    poolx::ties ties = poolx::ties::smallest;
};

/// The most frequent value.
template <detail::operand X, class W = detail::window_for<X>>
auto mode_pool(X&& x, const W& w, const mode_options<detail::value_of<X>>& options = {}) {
    using T = detail::value_of<X>;
    static_assert(detail::ordered<T>, "poolx: mode_pool needs operator< on the value type");
    const detail::mode_rule<T> rule = detail::make_mode_rule(options.ignore, options.ties);
    const detail::mode_op<T, detail::layout_of<X>> op{{{}, detail::geometry_for<true>("mode_pool", x, w)}, rule};
    return detail::masked_by("mode_pool", w, detail::make_expression(op, std::forward<X>(x)));
}

/// Puts y at argmax_pool's indices, and zero elsewhere. Of two windows that name one cell the
/// later wins; an index outside its window writes nothing.
template <detail::operand Y, detail::operand Indices, class W = detail::window_for<Y>>
auto max_unpool(Y&& y, Indices&& indices, const detail::shape_of<Y>& x_shape, const W& w) {
    using L = detail::layout_of<Y>;
    detail::require_same_layout<Y, Indices>();
    static_assert(detail::integer<detail::value_of<Indices>>, "poolx: max_unpool's indices must be integers");
    const auto windows = detail::geometry_on<L>("max_unpool", x_shape, w);
    detail::check_same_shape("max_unpool", "y", y.shape(), windows.output());
    detail::check_same_shape("max_unpool", "indices", indices.shape(), windows.output());
    return detail::make_scatter<true>(
        windows, detail::make_expression(detail::index_to_tap_op<L>{{{{}, windows}}}, std::forward<Indices>(indices)),
        std::forward<Y>(y));
}

} // namespace poolx
