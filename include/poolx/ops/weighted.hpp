// Windows whose taps have weights.
#pragma once

#include <poolx/kinds/weighted.hpp>
#include <poolx/ops/pooling_family.hpp>

namespace poolx {
namespace detail {

/// Adds an axis to the table of `weight_places`. The weights are scaled by a power of two, which changes no mean, to
/// near the top of W's range. That leaves room for their totals, and the most for the small ones.
template <class W, class List>
void append_mean_weights(std::vector<W>& table, const axis_geometry& g, const List& weights, axis_name name) {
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

/// The same for a sum in T, whose weights stay as they are.
template <class T, class W, class List>
void append_sum_weights(std::vector<W>& table, const axis_geometry& g, const List& weights, axis_name name) {
    const weight_places places(g, static_cast<index_t>(table.size()));
    for (const auto& given : weights) {
        const auto weight = static_cast<long double>(given);
        if (!detail::is_finite(weight) || std::abs(weight) > std::numeric_limits<T>::max())
            detail::fail("correlate", name, ": a weight is ", weight, " but must be finite in the value type");
        table.push_back(static_cast<T>(weight));
    }
    table.resize(static_cast<std::size_t>(places.total(0)));
    table.resize(static_cast<std::size_t>(places.end()), 1);
}

template <bool Mean, class T, class List>
void append_weights(const char* op, std::vector<weight_t<T>>& table, const axis_geometry& g, const List& weights,
                    axis_name name) {
    if (static_cast<index_t>(std::size(weights)) != g.size && g.input > 0)
        detail::fail(op, name, ": there are ", std::size(weights), " weights but the window size is ", g.size);
    if constexpr (Mean) {
        detail::append_mean_weights(table, g, weights, name);
    } else {
        detail::append_sum_weights<T>(table, g, weights, name);
    }
}

template <bool Mean, class X, class T = value_of<X>>
auto weighted_by(const geometry<rank_of<X>>& windows, std::vector<weight_t<T>> table, X&& x) {
    const list_op<weight_t<T>, space_of<X>> list{{}, std::make_shared<const decltype(table)>(std::move(table))};
    return detail::make_expression(
        weighted_op<T, layout_of<X>, Mean>{{{{}, windows}}, Mean ? detail::quiet_nan<T>() : 0}, std::forward<X>(x),
        detail::make_expression(list));
}

template <class List>
concept is_list_of_weights = requires(const List& list) { std::size(list); };

template <bool Mean, class X, class W, class... List>
auto make_weighted(const char* op, X&& x, const W& w, const List&... weights) {
    using T = value_of<X>;
    using L = layout_of<X>;
    using wide = accumulator_t<T>;
    constexpr bool has_lists =
        (sizeof...(List) == 1 || sizeof...(List) == L::spatial_rank) && (is_list_of_weights<List> && ...);
    static_assert(floating<T>,
                  "poolx: weighted_avg_pool and correlate need a floating-point value type; convert with cast");
    static_assert(has_lists, "poolx: give one list of weights, or one for each spatial axis");
    if constexpr (floating<T> && has_lists) {
        const auto windows = detail::geometry_for(op, x, w);
        std::vector<weight_t<wide>> table;
        for (std::size_t axis = 0; axis < L::rank;) {
            const auto append = [&](const auto& list) {
                detail::append_weights<Mean, wide>(op, table, windows[axis], list,
                                                   {axis - L::first_spatial_axis, L::spatial_rank});
                ++axis;
            };
            // Before the spatial axes the difference wraps round.
            if (axis - L::first_spatial_axis < L::spatial_rank) {
                (append(weights), ...);
            } else {
                append(std::initializer_list<int>{1});
            }
        }
        return detail::as<T>(
            detail::weighted_by<Mean>(windows, std::move(table), detail::as<wide>(std::forward<X>(x))));
    } else {
        return detail::stand_in(x);
    }
}

} // namespace detail

/// Takes one list of weights for all axes, or one for each, and copies them. A tap's weight is their product. Only the
/// taps inside the input count, and none of weight 0. A window without any gives NaN.
template <detail::operand X, class W = detail::window_for<X>, class... List>
auto weighted_avg_pool(X&& x, const W& w, const List&... weights) {
    return detail::make_weighted<true>("weighted_avg_pool", std::forward<X>(x), w, weights...);
}

/// The same without the division. The weights may be negative, and a window without any gives 0.
template <detail::operand X, class W = detail::window_for<X>, class... List>
auto correlate(X&& x, const W& w, const List&... weights) {
    return detail::make_weighted<false>("correlate", std::forward<X>(x), w, weights...);
}

// Braced lists deduce only to arrays.
template <detail::operand X, class W = detail::window_for<X>, std::size_t... N>
    requires(sizeof...(N) > 0)
auto weighted_avg_pool(X&& x, const W& w, const double (&... weights)[N]) {
    return detail::make_weighted<true>("weighted_avg_pool", std::forward<X>(x), w, weights...);
}

template <detail::operand X, class W = detail::window_for<X>, std::size_t... N>
    requires(sizeof...(N) > 0)
auto correlate(X&& x, const W& w, const double (&... weights)[N]) {
    return detail::make_weighted<false>("correlate", std::forward<X>(x), w, weights...);
}

} // namespace poolx
