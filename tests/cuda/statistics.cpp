#include "device_trial.hpp"

using namespace test;

namespace {

template <class T, class L>
void check_median() {
    const auto body = [](trial& t) {
        const auto x = make<T, L>(t, t.shape);
        expect(t, px::median_pool(x.view, t.window), reference::median_pool(x.values, t.window.plan));
    };
    on_device<T, L>("median_pool", body, {"median tiles", "select", "scan"});
}

template <class L>
void check_weighted() {
    const auto body = [](trial& t) {
        if (t.kind == content::special) t.kind = content::noise;
        const px::window<2> w = t.window;
        reference::weights lists(2);
        const index_t least = t.one_in(2) ? 1 : -3;
        for (std::size_t axis = 0; axis < 2; ++axis) {
            for (index_t j = 0; j < w.size[axis]; ++j)
                lists[axis].push_back(static_cast<double>(std::max<index_t>(t.between(least, 9), 0)));
        }
        const auto x = make<float, L>(t, t.shape);
        const auto v = px::variable<0>(x.view);
        const auto y = px::weighted_avg_pool(v, w, lists[0], lists[1]);
        const auto expected = reference::weighted_avg_pool(x.values, t.window.plan, lists);
        expect(t, y, expected, 8);
        const auto dy = make<float, L>(t, expected.shape);
        expect(t, px::grad(y, v, dy.view), reference::weighted_avg_pool_grad(dy.values, t.window.plan, lists), 256);
    };
    on_device<float, L>("weighted_avg_pool", body, {"tiles", "blocks"});
}

using L = px::nhwc;

} // namespace

TEST_CASE("medians on the device") {
    check_median<float, L>();
    check_median<std::int8_t, px::plain<3>>();
}

TEST_CASE("modes on the device") {
    const auto body = [](trial& t) {
        if (t.window.taps() > 100) return;
        if (t.kind == content::noise) t.kind = content::small;
        if (t.kind == content::special) {
            const auto x = make<float, L>(t, t.shape);
            return expect(t, px::mode_pool(x.view, t.window), reference::mode_pool(x.values, t.window.plan));
        }
        const bool ignores = t.one_in(2);
        const bool first = t.one_in(2);
        t.note("ignores, first", {ignores, first});
        const auto x = make<float, L>(t, t.shape);
        const px::mode_options<float> options{ignores ? std::optional<float>(1) : std::nullopt,
                                              first ? px::ties::first : px::ties::smallest};
        expect(t, px::mode_pool(x.view, t.window, options),
               reference::mode_pool(x.values, t.window.plan, ignores ? std::optional<double>(1) : std::nullopt, first));
    };
    on_device<float, L>("mode_pool", body, {"select", "scan"});
}

TEST_CASE("variances on the device") {
    const auto body = [](trial& t) {
        const auto x = make<float, L>(t, t.shape);
        expect(t, px::var_pool(x.view, t.window), reference::var_pool(x.values, t.window.plan, 0), 128);
    };
    on_device<float, L>("var_pool", body, {"blocks", "reduce"});
}

TEST_CASE("weighted means and their gradients on the device") {
    check_weighted<L>();
    check_weighted<px::nchw>();
}

TEST_CASE("a border is read in place, and its gradient sums what it repeats") {
    const auto body = [](trial& t) {
        t.kind = content::small;
        constexpr std::array names{"edge", "reflect", "symmetric", "wrap", "constant"};
        const auto kind = static_cast<std::size_t>(reference::product(t.shape) == 0 ? 4 : t.between(0, 4));
        extents before;
        extents after;
        for (extents* side : {&before, &after}) {
            for (int s = 0; s < 2; ++s) side->push_back(t.between(0, t.one_in(4) ? 12 : 3));
            t.note(names[kind], *side);
        }
        const auto x = make<float, L>(t, t.shape);
        const auto v = px::variable<0>(x.view);
        const auto y = kind == 4 ? px::extend(v, px::pad(before, after), px::constant(3))
                                 : px::extend(v, px::pad(before, after), static_cast<px::border>(kind));
        const auto sources = reference::border_sources(t.shape, before, after, names[kind]);
        const auto grown = reference::map([&](index_t source) { return source < 0 ? 3 : x.values[source]; }, sources);
        const auto dy = make<float, L>(t, grown.shape);
        reference::array<double> dx(t.shape);
        for (index_t i = 0; i < sources.size(); ++i) {
            if (sources[i] >= 0) dx[sources[i]] += dy.values[i];
        }
        expect(t, px::grad(y, v, dy.view), dx);
        expect(t, y, grown);
        const sliding w = t.is_packed ? sliding{t.window.spec, *reference::place(t.window.spec, grown.shape)}
                                      : t.window_on(grown.shape);
        expect(t, px::max_pool(y, w), reference::max_pool(grown, w.plan));
        CHECK(std::ranges::count(launches_in(px::explain(px::max_pool(y, w))), "map") == 0);
    };
    on_device<float, L>("extend", body, {"tiles of channel packets", "blocks"});
}

TEST_CASE("a blur keeps a flat image, and a weight of 0 keeps a NaN out") {
    require_device();
    px::tensor<float, px::nchw> x({1, 1, 9, 20});
    for (const float level : {0.1F, std::numeric_limits<float>::max()}) {
        std::ranges::fill(x, level);
        for (const std::vector<double>& weights :
             {std::vector<double>{1, 3, 7}, {1, 2, 3, 4, 5, 6, 7}, {1e-200, 1, 3}}) {
            const px::window<2> w{.size = std::ssize(weights), .stride = 1, .padding = px::same};
            CHECK(std::ranges::count(px::cuda::to_host(px::weighted_avg_pool(px::cuda::to_device(x), w, weights)),
                                     level) == x.size());
        }
    }
    x(0, 0, 4, 9) = std::numeric_limits<float>::quiet_NaN();
    const auto y = px::cuda::to_host(
        px::weighted_avg_pool(px::cuda::to_device(x), {.size = 3, .stride = 1}, std::vector<double>{1, 0, 1}));
    CHECK(std::ranges::count_if(y, [](float value) { return std::isnan(value); }) == 4);
}
