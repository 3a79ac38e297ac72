// The variance, the median and the weighted mean of each window.
#pragma once

#include <poolx/detail/ops/weighted_ops.hpp>
#include <poolx/ops/pooling_family.hpp>

namespace poolx {
namespace detail {

/// Scales them by a power of two, which changes no mean, so that T holds their products.
template <class T, class List>
void append_weights(std::vector<T>& all, const List& weights, axis_name name, index_t size) {
    constexpr const char* op = "weighted_avg_pool";
    if (static_cast<index_t>(std::size(weights)) != size)
        detail::fail(op, name, ": there are ", std::size(weights), " weights but the window size is ", size);
    long double largest = 0;
    for (const auto& given : weights) {
        const auto weight = static_cast<long double>(given);
        if (!(weight > 0) || !detail::is_finite(weight))
            detail::fail(op, name, ": a weight is ", weight, " but must be positive and finite");
        largest = weight > largest ? weight : largest;
    }
    for (const auto& given : weights) {
        const auto scaled = static_cast<T>(std::ldexp(static_cast<long double>(given), -std::ilogb(largest)));
        all.push_back(scaled > std::numeric_limits<T>::min() ? scaled : std::numeric_limits<T>::min());
    }
}

} // namespace detail

struct var_options {
    /// The divisor is the count less this.
    index_t ddof = 0;
};

/// The squared deviations from the window's mean, over count - ddof; NaN where that is 0 or less.
template <detail::operand X>
auto var_pool(X&& x, const detail::window_for<X>& w, const var_options& options = {}) {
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

/// The lower median, and so one of the window's values; NaN if the window holds one.
template <detail::operand X>
auto median_pool(X&& x, const detail::window_for<X>& w) {
    static_assert(detail::ordered<detail::value_of<X>>, "poolx: median_pool needs operator< on the value type");
    using op = detail::median_op<detail::value_of<X>, detail::layout_of<X>>;
    return detail::make_node(op{{detail::geometry_for("median_pool", x, w)}}, std::forward<X>(x));
}

/// Takes one list of positive weights for all axes, or one for each, and copies them. A tap's weight is their product,
/// and only the taps inside the input count.
template <detail::operand X, class... List>
auto weighted_avg_pool(X&& x, const detail::window_for<X>& w, const List&... weights) {
    using T = detail::value_of<X>;
    using L = detail::layout_of<X>;
    using wide = detail::accumulator_t<T>;
    constexpr bool has_lists = sizeof...(List) == 1 || sizeof...(List) == L::spatial_rank;
    static_assert(detail::floating<T>, "poolx: weighted_avg_pool needs a floating-point value type; convert with cast");
    static_assert(has_lists, "poolx: give one list of weights, or one for each spatial axis");
    if constexpr (detail::floating<T> && has_lists) {
        const auto windows = detail::geometry_for("weighted_avg_pool", x, w);
        std::vector<wide> all(L::first_spatial_axis, 1);
        for (std::size_t s = 0; s < L::spatial_rank;) {
            const auto append = [&](const auto& list) {
                const std::size_t before = all.size();
                detail::append_weights(all, list, {s, L::spatial_rank}, w.size[s]);
                // An empty axis has windows of one tap.
                all.resize(before + static_cast<std::size_t>(windows[L::first_spatial_axis + s++].size));
            };
            (append(weights), ...);
        }
        all.insert(all.end(), L::rank - L::first_spatial_axis - L::spatial_rank, 1);
        const detail::list_op<wide, detail::space_of<X>> list{
            std::make_shared<const std::vector<wide>>(std::move(all))};
        return detail::as<T>(detail::make_node(detail::weighted_op<wide, L>{{{windows}}},
                                               detail::as<wide>(std::forward<X>(x)), detail::make_node(list)));
    } else {
        return detail::stand_in(x);
    }
}

} // namespace poolx
