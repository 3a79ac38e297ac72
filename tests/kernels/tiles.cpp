#include "support/trial.hpp"

using namespace test;
using enum sizes;

namespace {

struct region {
    extents origin;
    extents size;

    template <class L>
    px::box<L::rank> in() const {
        return {shape_in<L>(origin), shape_in<L>(size)};
    }
};

region random_region(trial& t, const extents& shape) {
    region r;
    for (const index_t extent : shape) {
        r.origin.push_back(extent == 0 || t.one_in(3) ? 0 : t.between(0, extent - 1));
        const index_t room = extent - r.origin.back();
        r.size.push_back(room == 0 || t.one_in(3) ? room : t.between(1, room));
    }
    t.note("box origin (N, C, spatial)", r.origin);
    t.note("box extents", r.size);
    return r;
}

/// The inverse of layout::arrange.
template <class L>
extents in_reference_order(const px::shape<L::rank>& values, index_t batch_and_channel) {
    extents axes(L::spatial_rank + 2);
    for (std::size_t axis = 0; axis < axes.size(); ++axis) axes[axis] = static_cast<index_t>(axis);
    extents result(axes.size(), batch_and_channel);
    axes = layout_of<L>().arrange(axes);
    for (std::size_t axis = 0; axis < L::rank; ++axis) result[static_cast<std::size_t>(axes[axis])] = values[axis];
    return result;
}

/// Evaluates a box of chain(x) with only its input region in memory, against a guard page.
template <class T, class L, class Chain>
void expect_tile(trial& t, const reference::array<wide<T>>& x, Chain chain, const reference::array<wide<T>>& whole,
                 double magnitude = 0) {
    const region part = random_region(t, whole.shape);
    const auto needed = px::input_region(chain(px::placeholder<T, L>(shape_in<L>(x.shape))), part.in<L>());
    const auto values =
        reference::slice(x, in_reference_order<L>(needed.origin, 0), in_reference_order<L>(needed.extents, 1));
    auto tile = t.make<T, L>(values);
    // A stride of zero repeats elements, and then the tile is not the input's.
    while (std::ranges::count(tile.view.strides(), 0) > 0 && values.size() > 0) tile = t.make<T, L>(values);
    t.expect(px::slice(chain(px::placed(tile.view, needed.origin, shape_in<L>(x.shape))), part.in<L>()),
             reference::slice(whole, part.origin, part.size), magnitude);
}

template <class T, class L>
void check_two_pools(sizes reach = modest) {
    for_trials<T, L>("a tile of avg_pool(max_pool(x))", reach, [](trial& t) {
        const auto x = t.make<T, L>(t.shape).values;
        const auto inner = reference::max_pool(x, t.window.plan);
        const sliding outer = t.window_on(inner.shape);
        const auto chain = [&](const auto& source) { return px::avg_pool(px::max_pool(source, t.window), outer); };
        expect_tile<T, L>(t, x, chain, reference::avg_pool(inner, outer.plan), 8);
    });
}

} // namespace

TEST_CASE("a tile of two pools", "[tiles]") {
    check_two_pools<std::uint8_t, px::plain<3>>(also_large);
    check_two_pools<float, px::nhwc>();
}

TEST_CASE("a tile of a gradient", "[tiles]") {
    for_trials<float, px::nchw>("a tile of max_pool_grad(x, min_pool(x))", modest, [](trial& t) {
        const auto x = t.make<float, px::nchw>(t.shape).values;
        const auto chain = [&](const auto& source) {
            return px::max_pool_grad(source, px::min_pool(source, t.window), t.window);
        };
        expect_tile<float, px::nchw>(t, x, chain,
                                     reference::max_pool_grad(x, reference::min_pool(x, t.window.plan), t.window.plan),
                                     t.sum_of(t.window.overlap()));
    });
}

TEST_CASE("a tile through remaps and a bias", "[tiles]") {
    for_trials<float, px::nhwc>(
        "a tile of space_to_depth(to_layout(depth_to_space(bias_add(x, b))))", modest, [](trial& t) {
            const extents block{t.between(1, 2), t.between(1, 3)};
            t.note("block", block);
            t.shape[1] = (t.shape[1] + 11) / 12 * 12;
            const auto x = t.make<float, px::nhwc>(t.shape).values;
            const auto b = t.make<float, px::plain<1>>(extents{1, 1, t.shape[1]});
            const auto chain = [&](const auto& source) {
                const auto spread =
                    px::depth_to_space(px::bias_add(source, b.view), to_shape<2>(block), px::depth_order::crd);
                return px::to_layout<px::nhwc>(px::space_to_depth(px::to_layout<px::nchw>(spread), to_shape<2>(block)));
            };
            const auto spread = reference::depth_to_space(reference::bias_add(x, b.values), block, true);
            expect_tile<float, px::nhwc>(t, x, chain, reference::space_to_depth(spread, block));
        });
}

TEST_CASE("a pool of a slice pads at the slice's edges", "[tiles]") {
    for_trials<float, px::ncw>("max_pool(slice(relu(x)))", modest, [](trial& t) {
        const auto x = t.make<float, px::ncw>(t.shape);
        const region part = random_region(t, t.shape);
        const sliding w = t.window_on(part.size);
        t.expect(px::max_pool(px::slice(px::relu(x.view), part.in<px::ncw>()), w),
                 reference::max_pool(reference::slice(reference::relu(x.values), part.origin, part.size), w.plan));
    });
}
