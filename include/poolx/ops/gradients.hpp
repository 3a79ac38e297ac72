// The gradients of pooling, as lazy expressions.
#pragma once

#include <poolx/kinds/pairwise.hpp>
#include <poolx/ops/pooling.hpp>

namespace poolx {

/// Each dy goes to its window's winner; overlaps add up.
template <detail::operand X, detail::operand Dy, class W = detail::window_for<X>>
auto max_pool_grad(X&& x, Dy&& dy, const W& w) {
    constexpr const char* op = "max_pool_grad";
    detail::require_same_type<X, Dy>();
    const auto windows = detail::geometry_for(op, x, w);
    detail::check_same_shape(op, "dy", dy.shape(), windows.output());
    return detail::make_scatter(windows, detail::make_winners<detail::max_ranking>(op, windows, std::forward<X>(x)),
                                std::forward<Dy>(dy));
}

template <detail::operand X, detail::operand Dy, class W = detail::window_for<X>>
auto max_pool_grad(X&& x, Dy&& dy, const W& w, all_ties ties) {
    constexpr const char* op = "max_pool_grad";
    detail::require_same_type<X, Dy>();
    if (!(ties.tolerance >= 0)) detail::fail(op, "the tolerance is ", ties.tolerance, " but must be 0 or more");
    const auto windows = detail::geometry_for(op, x, w);
    detail::check_same_shape(op, "dy", dy.shape(), windows.output());
    const auto input = detail::hold(std::forward<X>(x));
    return detail::sum_of_pairs<true>(windows, detail::tie_term{ties.tolerance}, input,
                                      detail::make_extreme<detail::max_ranking>(windows, input), std::forward<Dy>(dy));
}

/// Either, for a dy that has one value everywhere.
template <detail::operand X, detail::scalar_for<X> Scalar, class W = detail::window_for<X>,
          std::same_as<all_ties>... Ties>
auto max_pool_grad(X&& x, const Scalar& dy, const W& w, const Ties&... ties) {
    const auto filled =
        detail::filled_like<X>("max_pool_grad", detail::geometry_for("max_pool_grad", x, w).output(), dy);
    return poolx::max_pool_grad(std::forward<X>(x), filled, w, ties...);
}

/// The element of v, which has x's shape, at each window's winner.
template <detail::operand X, detail::operand V, class W = detail::window_for<X>>
auto max_pool_grad_grad(X&& x, V&& v, const W& w) {
    constexpr const char* op = "max_pool_grad_grad";
    detail::require_same_type<X, V>();
    const auto windows = detail::geometry_for(op, x, w);
    detail::check_same_shape(op, "v", v.shape(), x.shape());
    return detail::make_gather(windows, detail::make_winners<detail::max_ranking>(op, windows, std::forward<X>(x)),
                               std::forward<V>(v));
}

/// The transpose of avg_pool.
template <detail::operand Dy, class W = detail::window_for<Dy>>
auto avg_pool_grad(const detail::shape_of<Dy>& x_shape, Dy&& dy, const W& w, const avg_options& options = {}) {
    const auto windows = detail::geometry_on<detail::layout_of<Dy>>("avg_pool_grad", x_shape, w);
    detail::check_same_shape("avg_pool_grad", "dy", dy.shape(), windows.output());
    return detail::make_spread(windows, std::forward<Dy>(dy), true, options.count_padding);
}

/// The transpose of sum_pool.
template <detail::operand Dy, class W = detail::window_for<Dy>>
auto sum_pool_grad(const detail::shape_of<Dy>& x_shape, Dy&& dy, const W& w) {
    const auto windows = detail::geometry_on<detail::layout_of<Dy>>("sum_pool_grad", x_shape, w);
    detail::check_same_shape("sum_pool_grad", "dy", dy.shape(), windows.output());
    return detail::make_spread(windows, std::forward<Dy>(dy), false);
}

/// As max_pool_grad, from the tap numbers that max_pool_with_winners stored. A number that names
/// no position inside the input is ignored.
template <detail::operand Winners, detail::operand Dy, class W = detail::window_for<Dy>>
auto max_pool_grad_from_winners(const detail::shape_of<Dy>& x_shape, Winners&& winners, Dy&& dy, const W& w) {
    constexpr const char* op = "max_pool_grad_from_winners";
    using Tap = detail::value_of<Winners>;
    detail::require_same_layout<Winners, Dy>();
    const auto windows = detail::geometry_on<detail::layout_of<Dy>>(op, x_shape, w);
    detail::check_tap_type<Tap>(op, windows.tap_count());
    detail::check_same_shape(op, "dy", dy.shape(), windows.output());
    detail::check_same_shape(op, "winners", winners.shape(), windows.output());
    return detail::make_scatter(windows, std::forward<Winners>(winners), std::forward<Dy>(dy));
}

} // namespace poolx
