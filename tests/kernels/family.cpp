#include "support/trial.hpp"

using namespace test;
using enum sizes;

namespace {

template <class T, class L>
void check_lp(sizes reach = modest) {
    for_trials<T, L>("lp_pool", reach, [](trial& t) {
        const index_t halves = t.one_of({2, 3, 4, 4, 6, 9});
        t.note("twice p", {halves});
        const double p = static_cast<double>(halves) / 2;
        const auto x = t.make<T, L>(t.shape);
        const auto taps = static_cast<double>(std::min(t.window.taps(), x.values.size()));
        t.expect(px::lp_pool(x.view, t.window, p), reference::lp_pool(x.values, t.window.plan, p),
                 8 * std::pow(taps, 1 / p));
    });
}

template <class T, class L>
void check_skipping_nan() {
    for_trials<T, L>("nan_avg_pool, nan_max_pool, nan_min_pool", modest, [](trial& t) {
        if (t.kind == content::small) t.kind = content::special;
        const auto x = t.make<T, L>(t.shape);
        t.expect(px::nan_avg_pool(x.view, t.window), reference::nan_avg_pool(x.values, t.window.plan), 8);
        t.expect(px::nan_max_pool(x.view, t.window), reference::nan_max_pool(x.values, t.window.plan));
        t.expect(px::nan_min_pool(x.view, t.window), reference::nan_min_pool(x.values, t.window.plan));
    });
}

template <class T, class L>
void check_mode(sizes reach = modest) {
    for_trials<T, L>("mode_pool", reach, [](trial& t) {
        if (t.kind == content::noise && t.one_in(2)) t.kind = content::small;
        const auto x = t.make<T, L>(t.shape);
        t.expect(px::mode_pool(x.view, t.window), reference::mode_pool(x.values, t.window.plan));
    });
}

template <class T, class L, class Index = px::index_t>
void check_unpool(sizes reach = modest) {
    for_trials<T, L>("max_unpool", reach, [](trial& t) {
        auto positions = reference::argmax_pool(t.make<T, L>(t.shape).values, t.window.plan);
        const index_t cells = reference::product(t.window.plan.input);
        for (integer& position : positions.values) {
            if (t.one_in(8))
                position =
                    t.one_of({-1, cells, t.between(0, cells), index_t{1} << 62, static_cast<index_t>(position) + 1});
        }
        const auto indices = t.make<Index, L>(positions);
        const auto y = t.make<T, L>(positions.shape);
        t.expect(px::max_unpool(y.view, indices.view, shape_in<L>(t.shape), t.window),
                 reference::max_unpool(y.values, indices.values, t.window.plan));
    });
}

} // namespace

TEST_CASE("lp_pool", "[family]") {
    check_lp<float, px::nchw>(also_large);
    check_lp<double, px::nhwc>();
    check_lp<px::bfloat16, px::plain<1>>();
}

TEST_CASE("pooling that skips NaN", "[family]") {
    check_skipping_nan<float, px::nhwc>();
    check_skipping_nan<px::half, px::nchw>();
}

TEST_CASE("mode_pool", "[family]") {
    check_mode<std::uint32_t, px::plain<3>>(also_large);
    check_mode<std::uint64_t, px::plain<3>>();
    check_mode<std::int8_t, px::nhwc>();
    check_mode<float, px::nchw>();
    check_mode<px::half, px::nhwc>();
}

TEST_CASE("max_unpool", "[family]") {
    check_unpool<float, px::nhwc>(also_large);
    check_unpool<px::half, px::ncdhw, std::int32_t>();
    check_unpool<std::uint8_t, px::plain<1>>();
}
