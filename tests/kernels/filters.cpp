#include "support/filter_trials.hpp"

using namespace test;
using enum sizes;

namespace {

struct host {
    template <class T, class L>
    static auto make(trial& t, const extents& shape) {
        return t.make<T, L>(shape);
    }
    static void expect(trial& t, const auto& e, const auto& expected, double magnitude) {
        t.expect(e, expected, magnitude);
    }
};

template <class T, class L>
void check_resize(sizes reach = modest) {
    for_trials<T, L>("resize", reach, try_resize<host, T, L>);
}

template <class T, class L>
void check_quantiles() {
    for_trials<T, L>("quantile_pool", modest, [](trial& t) { try_quantile<host, T, L>(t, t.window); });
    for_trials<T, L>("quantile_pool on a footprint", modest, [](trial& t) {
        if (const auto w = take_footprint<L>(t)) try_quantile<host, T, L>(t, *w);
    });
}

/// Chance seldom gives windows that are long and overlap much, on inputs of several blocks.
template <class T, class L>
void check_sliding_quantiles(index_t longest, index_t most_extent, const char* manner) {
    int left = 12;
    bool is_reached = false;
    for_trials<T, L>("sliding quantiles", modest, [&](trial& t) {
        if (left-- <= 0) return;
        t.shape = {1, L::rank > L::spatial_rank ? 2 : 1};
        t.window.spec = {{}, reference::padding::same};
        for (std::size_t axis = 0; axis < L::spatial_rank; ++axis) {
            t.shape.push_back(t.between(4, axis + 1 == L::spatial_rank ? most_extent : 2 * longest));
            t.window.spec.axes.push_back({t.between(longest / 2, longest), t.one_in(8) ? 2 : 1, t.one_in(8) ? 2 : 1});
        }
        t.window.plan = reference::place(t.window.spec, t.shape).value_or(reference::plan{});
        t.note("instead, the shape", t.shape);
        t.note("and the size", t.window.plan.sizes);
        is_reached = is_reached ||
                     px::explain(px::median_pool(px::placeholder<T, L>(shape_in<L>(t.shape)), t.window)).find(manner) !=
                         std::string::npos;
        if (left % 3 != 0) return try_quantile<host, T, L>(t, t.window);
        if (const auto w = take_footprint<L>(t)) try_quantile<host, T, L>(t, *w);
    });
    CHECK(is_reached);
}

} // namespace

TEST_CASE("resizing and its gradient") {
    check_resize<float, px::nhwc>(also_large);
    check_resize<float, px::ncdhw>();
    check_resize<double, px::plain<2>>();
    check_resize<px::bfloat16, px::nwc>();
    check_resize<std::uint8_t, px::nhwc>();
    check_resize<std::int16_t, px::plain<2>>();
}

TEST_CASE("concatenation") {
    for_trials<float, px::nhwc>("concat_channels", modest, try_concat<host, px::nhwc>);
    for_trials<float, px::nchw>("concat_channels", also_large, try_concat<host, px::nchw>);
}

TEST_CASE("quantiles") {
    check_quantiles<float, px::nhwc>();
    check_quantiles<std::int8_t, px::plain<2>>();
}

TEST_CASE("quantiles of long windows") {
    check_sliding_quantiles<float, px::nhwc>(17, 70, "sliding sets");
    check_sliding_quantiles<std::int8_t, px::plain<2>>(24, 220, "sliding histograms");
    check_sliding_quantiles<std::int64_t, px::plain<3>>(6, 20, "sliding sets");
    check_sliding_quantiles<px::half, px::plain<1>>(200, 1500, "sliding sets");
}

TEST_CASE("pools on footprints") {
    for_trials<float, px::nhwc>("footprint", also_large, try_masked_pools<host, float, px::nhwc>);
    for_trials<std::uint8_t, px::plain<3>>("footprint", modest, try_masked_pools<host, std::uint8_t, px::plain<3>>);
    for_trials<px::half, px::plain<1>>("footprint", modest, try_masked_pools<host, px::half, px::plain<1>>);
    for_trials<float, px::nhwc>("footprint's gradients", modest, try_masked_gradients<host, px::nhwc>);
}

TEST_CASE("modes on footprints") {
    using L = px::plain<2>;
    for_trials<std::int8_t, L>("mode_pool on a footprint", modest, [](trial& t) {
        const auto w = take_footprint<L>(t);
        if (!w) return;
        const bool first = t.one_in(2);
        const auto x = t.make<std::int8_t, L>(t.shape);
        t.expect(px::mode_pool(x.view, *w, {.ties = first ? px::ties::first : px::ties::smallest}),
                 reference::mode_pool<reference::integer>(x.values, t.window.plan, std::nullopt, first));
    });
}

TEST_CASE("correlation and its gradient") {
    for_trials<float, px::nhwc>("correlate", modest, try_correlate<host, px::nhwc>);
    for_trials<float, px::plain<2>>("correlate", also_large, try_correlate<host, px::plain<2>>);
    for_trials<float, px::plain<2>>("correlate", every_pair, try_correlate<host, px::plain<2>>);
}
