// The variance, the median and the weighted mean of each window.
#pragma once

#include <poolx/kinds/weighted.hpp>
#include <poolx/ops/pooling_family.hpp>

namespace poolx {
namespace detail {

/// Adds an axis to the table of `weight_places`. The weights are scaled by a power of two, which changes no mean, to
/// near the top of W's range. That leaves room for their totals, and the most for the small ones.
template <class W, class List>
void append_weights(std::vector<W>& table, const axis_geometry& g, const List& weights, axis_name name) {
    long double largest = std::numeric_limits<long double>::min();
    for (const auto& given : weights) {
        const auto weight = static_cast<long double>(given);
        if (weight < 0 || !detail::is_finite(weight))
            detail::fail("weighted_avg_pool", name, ": a weight is ", weight, " but must be finite and not negative");
        largest = weight > largest ? weight : largest;
    }
    const weight_places places(g, static_cast<index_t>(table.size()));
    table.reserve(static_cast<std::size_t>(places.end()));
    constexpr W least = std::numeric_limits<W>::min();
    // In two steps, since the whole factor may be out of range.
    const long double root = std::ldexp(1.0L, (std::numeric_limits<W>::max_exponent - 64 - std::ilogb(largest)) / 2);
    for (const auto& given : weights) {
        const auto weight = static_cast<long double>(given);
        const auto scaled = static_cast<W>(weight * root * root);
        table.push_back(weight > 0 && scaled < least ? least : scaled);
    }
    // An empty axis has windows of one tap, whatever the size.
    table.resize(static_cast<std::size_t>(places.end()));
    const progression shared = g.interior();
    for (index_t o = 0; o < g.output; o += o == shared.first ? greater(shared.count, 1) : 1) {
        const progression taps = g.taps(o);
        const W* first = table.data() + places.weight(g.tap_at(o, taps.first));
        long_sum<W> total;
        for (index_t t = 0; t < taps.count; ++t) total.add(first[t]);
        table[static_cast<std::size_t>(places.total(o))] = total.total();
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
    return detail::make_expression(op{{{}, detail::geometry_for("median_pool", x, w)}}, std::forward<X>(x));
}

/// Takes one list of weights for all axes, or one for each, and copies them. A tap's weight is their product. Only the
/// taps inside the input count, and none of weight 0. A window without any gives NaN.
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
        std::vector<detail::weight_t<wide>> table;
        for (std::size_t axis = 0; axis < L::rank;) {
            const auto append = [&](const auto& list) {
                const detail::axis_name name{axis - L::first_spatial_axis, L::spatial_rank};
                const index_t size = w.size[axis - L::first_spatial_axis];
                if (static_cast<index_t>(std::size(list)) != size)
                    detail::fail("weighted_avg_pool", name, ": there are ", std::size(list),
                                 " weights but the window size is ", size);
                detail::append_weights(table, windows[axis++], list, name);
            };
            // Before the spatial axes the difference wraps round.
            if (axis - L::first_spatial_axis < L::spatial_rank) {
                (append(weights), ...);
            } else {
                detail::append_weights(table, windows[axis++], std::initializer_list<int>{1}, {});
            }
        }
        const detail::list_op<detail::weight_t<wide>, detail::space_of<X>> list{
            {}, std::make_shared<const decltype(table)>(std::move(table))};
        return detail::as<T>(
            detail::make_expression(detail::weighted_op<wide, L>{{{{}, windows}}, detail::quiet_nan<wide>()},
                                    detail::as<wide>(std::forward<X>(x)), detail::make_expression(list)));
    } else {
        return detail::stand_in(x);
    }
}

} // namespace poolx
