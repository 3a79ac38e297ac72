// The trials of resizing, concatenation, quantiles, footprints and correlation. `On` is a device: it has
// `make<T, L>(trial, shape)` and `expect(trial, e, expected, magnitude)`.
#pragma once

#include "trial.hpp"

namespace test {

template <class On, class T, class L>
void try_resize(trial& t) {
    if (reference::product(reference::spatial(t.shape)) == 0) return;
    constexpr bool is_real = std::is_same_v<wide<T>, double>;
    const auto number = static_cast<std::size_t>(t.between(0, is_real ? 3 : 1));
    const char* const method = std::array{"nearest", "nearest_exact", "linear", "corners"}[number];
    const px::resize_options options{static_cast<px::interpolation>(std::min<std::size_t>(number, 2)), number == 3};
    extents space = reference::spatial(t.shape);
    for (index_t& extent : space)
        extent = t.one_of({extent, 2 * extent, (extent + 1) / 2, t.between(1, 3 * extent), t.between(1, extent)});
    t.note(method, space);
    const auto x = On::template make<T, L>(t, t.shape);
    const auto v = px::variable<0>(x.view);
    const auto y = px::resize(v, space, options);
    const auto expected = reference::resize(x.values, space, method);
    On::expect(t, y, expected, number < 2 ? 0 : 32);
    if constexpr (is_real) {
        const auto dy = On::template make<T, L>(t, expected.shape);
        On::expect(t, px::grad(y, v, dy.view), reference::resize_grad(dy.values, t.shape, method), 1024);
    }
}

template <class On, class L>
void try_concat(trial& t) {
    const auto with_channels = [&](index_t count) {
        extents shape = t.shape;
        shape[1] = count;
        return On::template make<float, L>(t, shape);
    };
    const auto a = with_channels(t.shape[1]);
    const auto b = with_channels(t.between(0, 9));
    const auto negated = reference::map([](double value) { return -value; }, b.values);
    const auto all = reference::concat_channels<double>({negated, a.values, negated});
    const auto joined = px::concat_channels(-b.view, px::concat_channels(a.view, -b.view));
    On::expect(t, joined, all, 0);
    On::expect(t, px::max_pool(joined, t.window), reference::max_pool(all, t.window.plan), 0);
}

inline constexpr std::array quantile_methods{"nearest", "lower", "higher", "linear"};

template <class On, class T, class L>
void try_quantile(trial& t, const auto& window) {
    const double q = static_cast<double>(t.one_of({0, 1000, 500, 250, t.between(0, 1000)})) / 1000;
    const auto method = static_cast<std::size_t>(t.between(0, std::is_same_v<wide<T>, double> ? 3 : 2));
    t.note(quantile_methods[method], {static_cast<index_t>(q * 1000)});
    const auto x = On::template make<T, L>(t, t.shape);
    On::expect(t, px::quantile_pool(x.view, window, q, static_cast<px::quantile_method>(method)),
               reference::quantile_pool(x.values, t.window.plan, q, quantile_methods[method]), method == 3 ? 16 : 0);
}

/// Gives the trial's window a random mask. Nothing if that leaves a window without a tap, which must be refused.
template <class L>
std::optional<px::footprint<L::spatial_rank>> take_footprint(trial& t) {
    constexpr std::size_t S = L::spatial_rank;
    const px::window<S> w = t.window;
    px::shape<S> size;
    for (std::size_t axis = 0; axis < S; ++axis) size[axis] = w.size[axis];
    px::tensor<bool, px::plain<S>> mask(size);
    const index_t rarity = t.one_of({2, 6, 30});
    for (bool& tap : mask) tap = !t.one_in(rarity);
    mask.data()[mask.size() / 2] = true;
    t.window.plan.mask.assign(mask.begin(), mask.end());
    t.note("mask", extents(mask.begin(), mask.end()));
    bool lacks_taps = false;
    reference::for_each_window(t.window.plan, t.shape, [&](const auto& placed, auto... /*places*/) {
        lacks_taps = lacks_taps || placed.taps.empty();
    });
    const px::footprint found(mask, w);
    if (!lacks_taps) return found;
    CHECK_THROWS_AS(px::max_pool(px::placeholder<float, L>(shape_in<L>(t.shape)), found), px::error);
    return std::nullopt;
}

template <class On, class T, class L>
void try_masked_pools(trial& t) {
    const auto w = take_footprint<L>(t);
    if (!w) return;
    const auto x = On::template make<T, L>(t, t.shape);
    const bool count_padding = t.one_in(2);
    On::expect(t, px::max_pool(x.view, *w), reference::max_pool(x.values, t.window.plan), 0);
    On::expect(t, px::avg_pool(x.view, *w, {count_padding}),
               reference::avg_pool(x.values, t.window.plan, count_padding), 8);
}

template <class On, class L>
void try_masked_gradients(trial& t) {
    const auto w = take_footprint<L>(t);
    if (!w) return;
    const auto x = On::template make<float, L>(t, t.shape);
    const auto dy = On::template make<float, L>(t, t.window.pooled(t.shape));
    const auto v = px::variable<0>(x.view);
    const bool count_padding = t.one_in(2);
    const auto bound = static_cast<double>(8 * t.window.overlap());
    On::expect(t, px::grad(px::max_pool(v, *w), v, dy.view),
               reference::max_pool_grad(x.values, dy.values, t.window.plan), bound);
    On::expect(t, px::grad(px::avg_pool(v, *w, {count_padding}), v, dy.view),
               reference::avg_pool_grad(dy.values, t.window.plan, count_padding), bound);
}

template <class On, class L>
void try_correlate(trial& t) {
    const px::window<2> w = t.window;
    reference::weights lists(2);
    for (std::size_t axis = 0; axis < 2; ++axis) {
        for (index_t j = 0; j < w.size[axis]; ++j) lists[axis].push_back(static_cast<double>(t.between(-4, 4)) / 4);
    }
    if (t.kind == content::special) t.kind = content::small;
    const auto x = On::template make<float, L>(t, t.shape);
    const auto v = px::variable<0>(x.view);
    const auto y = px::correlate(v, w, lists[0], lists[1]);
    const auto expected = reference::correlate(x.values, t.window.plan, lists);
    On::expect(t, y, expected, t.sum_of(t.window.taps()));
    const auto dy = On::template make<float, L>(t, expected.shape);
    On::expect(t, px::grad(y, v, dy.view), reference::weighted_avg_pool_grad(dy.values, t.window.plan, lists, false),
               t.sum_of(t.window.taps()));
}

} // namespace test
