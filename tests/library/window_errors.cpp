#include "support/small.hpp"

using namespace test;

namespace {

constexpr px::index_t huge = std::numeric_limits<px::index_t>::max();
const px::tensor<float, px::nhwc> picture({1, 4, 6, 3});

} // namespace

TEST_CASE("bad numbers in a window") {
    CHECK_REFUSED("max_pool: axis H: the window spans 5 but the padded input has 4",
                  px::max_pool(picture, {.size = 5}));
    CHECK_REFUSED("min_pool: axis W: the window size is 0 but must be at least 1",
                  px::min_pool(picture, {.size = {2, 0}}));
    CHECK_REFUSED("max_pool: axis H: the window size is 0 but must be at least 1", px::max_pool(picture, {}));
    CHECK_REFUSED("avg_pool: axis H: the stride is 0 but must be at least 1",
                  px::avg_pool(picture, {.size = 2, .stride = 0}));
    CHECK_REFUSED("sum_pool: axis W: the dilation is -1 but must be at least 1",
                  px::sum_pool(picture, {.size = 2, .dilation = {1, -1}}));
    CHECK_REFUSED("argmax_pool: axis H: the padding (0, -1) is negative",
                  px::argmax_pool(picture, {.size = 2, .padding = px::pad(0, -1)}));
    CHECK_REFUSED("windows: axis H: the window spans 7 but the padded input has 6",
                  px::windows(picture, {.size = 3, .dilation = 3, .padding = px::pad(1)}));
    const px::tensor<float, px::plain<4>> block({2, 2, 2, 2});
    CHECK_REFUSED("mode_pool: axis 3: the window spans 3 but the padded input has 2",
                  px::mode_pool(block, {.size = {1, 1, 1, 3}}));
}

TEST_CASE("a window with no position inside the input") {
    const auto x = row<float>({4, 6});
    CHECK_REFUSED("max_pool: axis W: window 0 has no position inside the input: it starts at -2 with size 2 and "
                  "dilation 1, and the input has 2",
                  px::max_pool(x, {.size = 2, .padding = px::pad(2)}));
    // The first and the last window are fine; the one between straddles the input.
    CHECK_REFUSED("max_pool: axis W: window 2 has no position inside the input: it starts at -1 with size 2 and "
                  "dilation 3, and the input has 2",
                  px::max_pool(x, {.size = 2, .stride = 1, .dilation = 3, .padding = px::pad(3)}));
}

TEST_CASE("sizes that overflow") {
    CHECK_REFUSED("max_pool: axis H: the span of a window of size 3 and dilation 9223372036854775807 overflows",
                  px::max_pool(picture, {.size = 3, .dilation = huge}));
    CHECK_REFUSED("max_pool: axis H: the extent 4 with the padding (9223372036854775807, 0) overflows",
                  px::max_pool(picture, {.size = 3, .padding = px::pad(huge, 0)}));
    CHECK_REFUSED("max_pool: the size of the shape (1, 4294967296, 4294967296, 1) overflows",
                  px::max_pool(picture, {.size = px::index_t{1} << 32, .padding = px::same}));
    // Given a constant, g++ warns of the allocation that the check prevents.
    const volatile px::index_t huge_at_run_time = huge;
    CHECK_REFUSED("tensor: the size of the shape (2, 9223372036854775807) overflows",
                  px::tensor<char, px::plain<2>>({2, px::index_t{huge_at_run_time}}));
    CHECK_REFUSED("view: the strides (9223372036854775807) overflow on the shape (2)",
                  px::view<px::plain<1>>(picture.data(), {2}, {huge}));
}

TEST_CASE("bad shapes and pointers") {
    CHECK_REFUSED("tensor: the shape (2, -1) has a negative extent", px::tensor<float, px::plain<2>>({2, -1}));
    CHECK_REFUSED("view: the shape (-2) has a negative extent", px::view<px::plain<1>>(picture.data(), {-2}));
    CHECK_REFUSED("view: the pointer is null but the shape is (2)",
                  px::view<px::plain<1>>(static_cast<float*>(nullptr), {2}));
}

TEST_CASE("bad arguments of the wider family") {
    CHECK_REFUSED("adaptive_avg_pool: axis W: the output extent is 0 but must be at least 1",
                  px::adaptive_avg_pool(picture, {2, 0}));
    const px::tensor<float, px::nhwc> flat({1, 0, 6, 3});
    CHECK_REFUSED("global_max_pool: axis H: the input has extent 0, so a window has no position inside it",
                  px::global_max_pool(flat));
    CHECK_REFUSED("lp_pool: p is 0 but must be positive and finite", px::lp_pool(picture, {.size = 2}, 0));
    CHECK_REFUSED("lp_pool: p is -1e-09 but must be positive and finite", px::lp_pool(picture, {.size = 2}, -1e-9));
    CHECK_REFUSED("lp_pool: p is nan but must be positive and finite", px::lp_pool(picture, {.size = 2}, not_a_number));
    CHECK_REFUSED("lp_pool: p is -inf but must be positive and finite", px::lp_pool(picture, {.size = 2}, -inf));
    CHECK_REFUSED("max_unpool: indices has the shape (1, 1, 2, 3) but must have (1, 2, 3, 3)",
                  px::max_unpool(px::max_pool(picture, {.size = 2}), px::argmax_pool(picture, {.size = 3}),
                                 picture.shape(), {.size = 2}));
}

TEST_CASE("bad arguments of bias, maps and remaps") {
    const std::vector<float> two(2);
    CHECK_REFUSED("bias_add: axis C: the bias has 2 values but the input has 3 channels", px::bias_add(picture, two));
    CHECK_REFUSED("operator+: an operand has the shape (1, 2, 3, 3) but must have (1, 4, 6, 3)",
                  picture + px::max_pool(picture, {.size = 2}));
    CHECK_REFUSED("space_to_depth: axis W: the block 4 does not divide the extent 6", px::space_to_depth(picture, 4));
    CHECK_REFUSED("space_to_depth: axis H: the block is 0 but must be at least 1", px::space_to_depth(picture, {0, 2}));
    CHECK_REFUSED("depth_to_space: axis C: a block of 4 cells does not divide the 3 channels",
                  px::depth_to_space(picture, 2));
}

TEST_CASE("bad arguments of the gradients") {
    const px::window<2> w{.size = 2};
    const auto dy = px::max_pool(picture, w);
    CHECK_REFUSED("max_pool_grad: dy has the shape (1, 4, 6, 3) but must have (1, 2, 3, 3)",
                  px::max_pool_grad(picture, picture, w));
    CHECK_REFUSED("max_pool_grad: the tolerance is -1 but must be 0 or more",
                  px::max_pool_grad(picture, dy, w, px::all_ties{-1}));
    CHECK_REFUSED("max_pool_grad_grad: v has the shape (1, 2, 3, 3) but must have (1, 4, 6, 3)",
                  px::max_pool_grad_grad(picture, dy, w));
    CHECK_REFUSED("avg_pool_grad: dy has the shape (1, 2, 3, 3) but must have (1, 4, 3, 3)",
                  px::avg_pool_grad({1, 8, 6, 3}, dy, w));
    CHECK_REFUSED("avg_pool_grad: the shape (1, -4, 6, 3) has a negative extent",
                  px::avg_pool_grad({1, -4, 6, 3}, dy, w));
    CHECK_REFUSED("sum_pool_grad: the size of the shape (9223372036854775807, 4, 6, 3) overflows",
                  px::sum_pool_grad({huge, 4, 6, 3}, dy, w));
    const px::tensor<std::uint8_t, px::nhwc> winners({1, 2, 2, 3});
    CHECK_REFUSED("max_pool_grad_from_winners: winners has the shape (1, 2, 2, 3) but must have (1, 2, 3, 3)",
                  px::max_pool_grad_from_winners(picture.shape(), winners, dy, w));
    const auto v = px::variable<0>(picture);
    CHECK_REFUSED("grad: dy has the shape (1, 4, 6, 3) but must have (1, 2, 3, 3)",
                  px::grad(px::max_pool(v, w), v, picture));
}
