#include "support/trial.hpp"

using namespace test;
using enum sizes;

namespace {

template <class T, class L, bool ToDepth>
void check_blocks(sizes reach = modest) {
    for_trials<T, L>(ToDepth ? "space_to_depth" : "depth_to_space", reach, [](trial& t) {
        extents block;
        const bool usual = t.one_in(2);
        for (std::size_t axis = 2; axis < t.shape.size(); ++axis) {
            block.push_back(usual ? 2 : t.between(1, 4));
            t.shape[axis] = (t.shape[axis] + block.back() - 1) / block.back() * block.back();
        }
        const bool crd = t.one_in(2);
        t.note(crd ? "crd, block" : "dcr, block", block);
        const auto order = crd ? px::depth_order::crd : px::depth_order::dcr;
        const auto sides = to_shape<L::spatial_rank>(block);
        if constexpr (ToDepth) {
            const auto x = t.make<T, L>(t.shape);
            t.expect(px::space_to_depth(x.view, sides, order), reference::space_to_depth(x.values, block, crd));
        } else {
            const auto x = t.make<T, L>(reference::depth_shape(t.shape, block));
            t.expect(px::depth_to_space(x.view, sides, order), reference::depth_to_space(x.values, block, crd));
        }
    });
}

template <class T, class From, class To>
void check_layout(sizes reach = modest) {
    for_trials<T, From>("to_layout", reach, [](trial& t) {
        const auto x = t.make<T, From>(t.shape);
        t.expect(px::to_layout<To>(x.view), x.values);
    });
}

template <class T, class L>
void check_copy(sizes reach = modest) {
    for_trials<T, L>("copy", reach, [](trial& t) {
        const auto x = t.make<T, L>(t.shape);
        t.expect(x.view, x.values);
    });
}

} // namespace

TEST_CASE("space_to_depth", "[remap]") {
    check_blocks<float, px::nhwc, true>(also_large);
    check_blocks<float, px::nchw, true>(also_large);
    check_blocks<px::half, px::ncdhw, true>();
    check_blocks<std::uint8_t, px::ndhwc, true>();
    check_blocks<double, px::channels_last<4>, true>();
}

TEST_CASE("depth_to_space", "[remap]") {
    check_blocks<float, px::nhwc, false>(also_large);
    check_blocks<float, px::nchw, false>(also_large);
    check_blocks<std::uint8_t, px::ncw, false>();
    check_blocks<std::int16_t, px::ndhwc, false>();
}

TEST_CASE("to_layout", "[remap]") {
    check_layout<float, px::nhwc, px::nchw>(also_large);
    check_layout<float, px::ncdhw, px::ndhwc>(also_large);
    check_layout<std::uint8_t, px::nwc, px::ncw>();
    check_layout<px::half, px::nchw, px::nhwc>();
    check_layout<double, px::nchw, px::nchw>();
}

TEST_CASE("a view is copied", "[remap]") {
    check_copy<float, px::nhwc>(also_large);
    check_copy<std::uint8_t, px::plain<3>>();
}
