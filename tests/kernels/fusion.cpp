#include "support/trial.hpp"

using namespace test;
using enum sizes;

namespace {

template <class T, class L>
void check_forward_chain(sizes reach = modest) {
    for_trials<T, L>("avg_pool(max_pool(relu(bias_add(x, b))))", reach, [](trial& t) {
        const auto x = t.make<T, L>(t.shape);
        const auto b = t.make<T, px::plain<1>>(extents{1, 1, t.shape[1]});
        const auto inner =
            reference::max_pool(reference::relu(rounded<T>(reference::bias_add(x.values, b.values))), t.window.plan);
        const sliding outer = t.window_on(inner.shape);
        t.expect(px::avg_pool(px::max_pool(px::relu(px::bias_add(x.view, b.view)), t.window), outer),
                 reference::avg_pool(inner, outer.plan), 16);
    });
}

template <class T, class L>
void check_backward_chain(sizes reach = modest) {
    for_trials<T, L>("bias_add_grad(max_pool_grad(bias_add(x, b), dy))", reach, [](trial& t) {
        const auto x = t.make<T, L>(t.shape);
        const auto b = t.make<T, px::plain<1>>(extents{1, 1, t.shape[1]});
        const auto dy = t.make<T, L>(t.window.pooled(t.shape));
        const auto dx =
            reference::max_pool_grad(rounded<T>(reference::bias_add(x.values, b.values)), dy.values, t.window.plan);
        t.expect(px::bias_add_grad(px::max_pool_grad(px::bias_add(x.view, b.view), dy.view, t.window)),
                 reference::bias_add_grad(rounded<T>(dx)),
                 t.sum_of(t.shape[0] * reference::product(t.window.plan.output)));
    });
}

} // namespace

TEST_CASE("a forward chain", "[fusion]") {
    check_forward_chain<float, px::ndhwc>(also_large);
    check_forward_chain<float, px::nchw>(also_large);
    check_forward_chain<px::half, px::nhwc>();
    check_forward_chain<std::int8_t, px::ncw>();
}

TEST_CASE("a backward chain", "[fusion]") {
    check_backward_chain<float, px::ndhwc>(also_large);
    check_backward_chain<float, px::nchw>(also_large);
}

TEST_CASE("maps above pools, and a pool of a cast", "[fusion]") {
    for_trials<std::uint8_t, px::nhwc>("cast<float>(max_pool(x)) - avg_pool(cast<float>(x))", also_large, [](trial& t) {
        const auto x = t.make<std::uint8_t, px::nhwc>(t.shape);
        const auto real = reference::map([](integer value) { return static_cast<double>(value); }, x.values);
        t.expect(px::cast<float>(px::max_pool(x.view, t.window)) - px::avg_pool(px::cast<float>(x.view), t.window),
                 reference::map(std::minus{}, reference::max_pool(real, t.window.plan),
                                reference::avg_pool(real, t.window.plan)),
                 256);
    });
}

TEST_CASE("pools between remaps", "[fusion]") {
    for_trials<float, px::nchw>(
        "depth_to_space(max_pool(to_layout(space_to_depth(relu(x)))))", also_large, [](trial& t) {
            const extents block{t.between(1, 3), t.between(1, 3)};
            const bool crd = t.one_in(2);
            t.note(crd ? "crd, block" : "dcr, block", block);
            for (std::size_t axis = 0; axis < 2; ++axis)
                t.shape[axis + 2] += (block[axis] - t.shape[axis + 2] % block[axis]) % block[axis];
            const auto x = t.make<float, px::nchw>(t.shape);
            const auto deep = reference::space_to_depth(reference::relu(x.values), block, crd);
            const sliding w = t.window_on(deep.shape);
            const auto order = crd ? px::depth_order::crd : px::depth_order::dcr;
            const auto inner = px::to_layout<px::nhwc>(px::space_to_depth(px::relu(x.view), to_shape<2>(block), order));
            t.expect(px::depth_to_space(px::max_pool(inner, w), to_shape<2>(block), order),
                     reference::depth_to_space(reference::max_pool(deep, w.plan), block, crd));
        });
}

TEST_CASE("gradients in a chain, over a pooled input", "[fusion]") {
    for_trials<float, px::nhwc>("avg_pool_grad(max_pool_grad(min_pool(x), dy))", also_large, [](trial& t) {
        const auto x = t.make<float, px::nhwc>(t.shape);
        const auto inner = reference::min_pool(x.values, t.window.plan);
        const sliding outer = t.window_on(inner.shape);
        const auto dy = t.make<float, px::nhwc>(outer.pooled(t.shape));
        t.expect(px::avg_pool_grad(x.view.shape(), px::max_pool_grad(px::min_pool(x.view, t.window), dy.view, outer),
                                   t.window),
                 reference::avg_pool_grad(reference::max_pool_grad(inner, dy.values, outer.plan), t.window.plan),
                 8 * static_cast<double>(outer.overlap() * std::min<index_t>(t.window.overlap(), 16)));
    });
}

TEST_CASE("a fused chain gives what its steps give one by one", "[fusion]") {
    using T = px::bfloat16;
    for_trials<T, px::nhwc>("max_pool(sum_pool(x * x))", modest, [](trial& t) {
        // Sums of small integers are exact in any order, so the only roundings are those of the nodes.
        t.kind = content::small;
        const auto x = t.make<T, px::nhwc>(t.shape);
        const sliding outer = t.window_on(t.window.pooled(t.shape));
        const auto squares = px::eval(x.view * x.view * 1.3);
        const auto sums = px::eval(px::sum_pool(squares, t.window));
        const auto steps = px::eval(px::max_pool(sums, outer));
        const auto fused = px::eval(px::max_pool(px::sum_pool(x.view * x.view * 1.3, t.window), outer));
        INFO(t.description());
        REQUIRE(std::equal(fused.begin(), fused.end(), steps.begin(), steps.end()));
    });
}
