// Lazy pooling over sliding windows.
#pragma once

#include <poolx/kinds/masked.hpp>
#include <poolx/kinds/pool.hpp>

namespace poolx {

/// NaN if the window holds a NaN.
template <detail::operand X, class W = detail::window_for<X>>
auto max_pool(X&& x, const W& w) {
    return detail::masked_by(
        "max_pool", w,
        detail::make_extreme<detail::max_ranking>(detail::geometry_for<true>("max_pool", x, w), std::forward<X>(x)));
}

/// NaN if the window holds a NaN.
template <detail::operand X, class W = detail::window_for<X>>
auto min_pool(X&& x, const W& w) {
    return detail::masked_by(
        "min_pool", w,
        detail::make_extreme<detail::min_ranking>(detail::geometry_for<true>("min_pool", x, w), std::forward<X>(x)));
}

/// The sum over the count of positions inside the input. Integer means are exact, then rounded.
template <detail::operand X, class W = detail::window_for<X>>
auto avg_pool(X&& x, const W& w, const avg_options& options = {}) {
    return detail::masked_by("avg_pool", w,
                             detail::make_mean(detail::geometry_for<true>("avg_pool", x, w), std::forward<X>(x),
                                               options.count_padding, options.rounding));
}

/// Integers give the 64-bit integer of the same signedness.
template <detail::operand X, class W = detail::window_for<X>>
auto sum_pool(X&& x, const W& w) {
    return detail::masked_by("sum_pool", w,
                             detail::make_sum(detail::geometry_for<true>("sum_pool", x, w), std::forward<X>(x)));
}

/// The winner's row-major position among the spatial axes of its batch item and channel.
template <detail::operand X, class W = detail::window_for<X>>
auto argmax_pool(X&& x, const W& w) {
    const auto windows = detail::geometry_for("argmax_pool", x, w);
    return detail::make_expression(
        detail::tap_to_index_op<detail::layout_of<X>>{{{{}, windows}}},
        detail::make_winners<detail::max_ranking>("argmax_pool", windows, std::forward<X>(x)));
}

/// Pools with an associative reducer of your own. docs/extending.md describes its members.
template <detail::operand X, class Reducer, class W = detail::window_for<X>>
auto pool(X&& x, const W& w, Reducer reducer) {
    using adapted = detail::custom_reducer<detail::value_of<X>, Reducer>;
    detail::require_reducer<detail::value_of<X>, Reducer>();
    return detail::make_pool(detail::geometry_for("pool", x, w), adapted{{std::move(reducer)}}, std::forward<X>(x));
}

} // namespace poolx
