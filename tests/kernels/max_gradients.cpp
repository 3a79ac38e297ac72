#include "support/small.hpp"
#include "support/trial.hpp"

#include <numeric>

using namespace test;
using enum sizes;

namespace {

template <class T, class L>
void check_grad(sizes reach = modest) {
    for_trials<T, L>("max_pool_grad", reach, [](trial& t) {
        const auto x = t.make<T, L>(t.shape);
        const auto dy = t.make<T, L>(t.window.pooled(t.shape));
        t.expect(px::max_pool_grad(x.view, dy.view, t.window),
                 reference::max_pool_grad(x.values, dy.values, t.window.plan), t.sum_of(t.window.overlap()));
    });
}

template <class T, class L>
void check_all_ties(sizes reach = modest) {
    for_trials<T, L>("max_pool_grad with all_ties", reach, [](trial& t) {
        // Among noise, a difference next to the tolerance could round either way.
        const index_t halves = t.kind == content::noise ? 0 : t.one_of({0, 2, 3});
        t.note("twice the tolerance", {halves});
        const double tolerance = static_cast<double>(halves) / 2;
        const auto x = t.make<T, L>(t.shape);
        const auto dy = t.make<T, L>(t.window.pooled(t.shape));
        t.expect(px::max_pool_grad(x.view, dy.view, t.window, px::all_ties{tolerance}),
                 reference::max_pool_grad_all_ties(x.values, dy.values, t.window.plan, tolerance),
                 t.sum_of(t.window.overlap()));
    });
}

template <class T, class L>
void check_grad_grad(sizes reach = modest) {
    for_trials<T, L>("max_pool_grad_grad", reach, [](trial& t) {
        const auto x = t.make<T, L>(t.shape);
        const auto v = t.make<T, L>(t.shape);
        t.expect(px::max_pool_grad_grad(x.view, v.view, t.window),
                 reference::max_pool_grad_grad(x.values, v.values, t.window.plan));
    });
}

} // namespace

TEST_CASE("max_pool_grad, float", "[max_grad]") {
    check_grad<float, px::nhwc>();
    check_grad<float, px::ndhwc>(also_large);
    check_grad<float, px::nchw>(also_large);
    check_grad<float, px::ncdhw>();
    check_grad<float, px::plain<1>>(also_large);
}

TEST_CASE("max_pool_grad, every pair of axes", "[max_grad]") {
    check_grad<float, px::nhwc>(every_pair);
    check_grad<float, px::nchw>(every_pair);
}

TEST_CASE("max_pool_grad, other types", "[max_grad]") {
    check_grad<double, px::channels_first<4>>();
    check_grad<px::half, px::nhwc>();
    check_grad<px::bfloat16, px::nchw>();
    check_grad<std::int32_t, px::nwc>();
}

TEST_CASE("max_pool_grad with all ties", "[max_grad]") {
    check_all_ties<float, px::ndhwc>(also_large);
    check_all_ties<double, px::nchw>();
    check_all_ties<px::half, px::plain<2>>();
}

TEST_CASE("windows of one tap pass dy on, in a tile of few channels too", "[max_grad]") {
    px::tensor<float, px::ndhwc> x({1, 2, 9, 5, 32});
    std::iota(x.begin(), x.end(), 1.0F);
    const auto dy = px::eval(x * 3);
    const auto in_a_tile = [&x](const auto& e) {
        px::tensor<float, px::ndhwc> all(x.shape());
        px::detail::evaluate_box("tile", px::view<px::ndhwc>(all.data(), {1, 2, 9, 5, 3}, all.strides()), e, {}, {});
        return values(all);
    };
    CHECK(in_a_tile(px::max_pool_grad(x, dy, {.size = 1})) == in_a_tile(px::relu(dy)));
    CHECK(in_a_tile(px::max_pool_grad(x, dy, {.size = 1}, px::all_ties{0})) == in_a_tile(px::relu(dy)));
}

TEST_CASE("max_pool_grad_grad", "[max_grad]") {
    check_grad_grad<float, px::ndhwc>();
    check_grad_grad<float, px::nchw>(also_large);
    check_grad_grad<px::bfloat16, px::plain<1>>();
}
