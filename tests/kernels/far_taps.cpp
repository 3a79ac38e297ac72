// Windows whose taps lie so far apart that a tile does not hold what lies between.
#include "support/trial.hpp"

using namespace test;

namespace {

/// Each kind of step that reads windows, or is read through them.
template <class L>
void check_all(trial& t) {
    const reference::plan& plan = t.window.plan;
    const auto x = t.make<float, L>(t.shape);
    const auto dy = t.make<float, L>(t.window.pooled(t.shape));
    const auto twice = reference::map([](double value) { return 2 * value; }, x.values);
    t.expect(px::max_pool(x.view + x.view, t.window), reference::max_pool(twice, plan));
    t.expect(px::avg_pool(x.view, t.window, {.count_padding = true}), reference::avg_pool(x.values, plan, true), 8);
    t.expect(px::max_pool_grad(x.view, dy.view, t.window), reference::max_pool_grad(x.values, dy.values, plan));
    t.expect(px::max_pool_grad(x.view, dy.view, t.window, px::all_ties{}),
             reference::max_pool_grad_all_ties(x.values, dy.values, plan, 0));
    t.expect(px::max_pool_grad_grad(x.view, x.view, t.window), reference::max_pool_grad_grad(x.values, x.values, plan));

    reference::weights lists;
    for (const auto& axis : t.window.spec.axes) {
        lists.emplace_back();
        for (index_t j = 0; j < axis.size; ++j) lists.back().push_back(static_cast<double>(t.between(1, 9)));
    }
    const auto v = px::variable<0>(x.view);
    const auto y = px::weighted_avg_pool(v, t.window, lists[0], lists[1]);
    t.expect(y, reference::weighted_avg_pool(x.values, plan, lists), 8);
    t.expect(px::grad(y, v, dy.view), reference::weighted_avg_pool_grad(dy.values, plan, lists), 256);
}

void check_case(const extents& shape, const reference::window_axis& rows, const reference::window_axis& columns) {
    trial t("far taps", type_of<float>(), layout_of<px::nhwc>(), 0, 0, 0);
    t.shape = shape;
    t.kind = content::small;
    t.window = {};
    t.window.spec.axes = {rows, columns};
    t.window.plan = reference::place(t.window.spec, shape).value_or(reference::plan{});
    t.note("far shape", shape);
    check_all<px::nhwc>(t);
}

} // namespace

TEST_CASE("a dilation far above the tiles' extents", "[far]") {
    check_case({1, 1, 2, 140'000}, {2, 1, 1, 1, 0}, {3, 1, 66'000, 66'000, 66'000});
}

TEST_CASE("a stride far above the span", "[far]") { check_case({1, 2, 200, 200}, {2, 50, 1, 1, 1}, {3, 2}); }
