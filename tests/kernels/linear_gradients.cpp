#include "support/trial.hpp"

using namespace test;
using enum sizes;

namespace {

template <class T, class L>
void check_avg_grad(sizes reach = modest) {
    for_trials<T, L>("avg_pool_grad", reach, [](trial& t) {
        const bool count_padding = t.one_in(2);
        t.note("count_padding", {count_padding});
        const auto dy = t.make<T, L>(t.window.pooled(t.shape));
        const auto magnitudes = reference::avg_pool_grad(reference::map([](double) { return 8.0; }, dy.values),
                                                         t.window.plan, count_padding);
        const double magnitude =
            magnitudes.size() == 0 ? 0 : *std::max_element(magnitudes.values.begin(), magnitudes.values.end());
        t.expect(px::avg_pool_grad(shape_in<L>(t.shape), dy.view, t.window, {.count_padding = count_padding}),
                 reference::avg_pool_grad(dy.values, t.window.plan, count_padding), magnitude);
    });
}

template <class T, class L>
void check_bias_grad(sizes reach = modest) {
    for_trials<T, L>("bias_add_grad", reach, [](trial& t) {
        const auto dy = t.make<T, L>(t.shape);
        t.expect(px::bias_add_grad(dy.view), reference::bias_add_grad(dy.values),
                 t.sum_of(dy.values.size() / std::max<index_t>(t.shape[1], 1)));
    });
}

} // namespace

TEST_CASE("avg_pool_grad, float", "[avg_grad]") {
    check_avg_grad<float, px::nhwc>();
    check_avg_grad<float, px::ndhwc>(also_large);
    check_avg_grad<float, px::nchw>(also_large);
    check_avg_grad<float, px::ncdhw>();
    check_avg_grad<float, px::plain<1>>();
}

TEST_CASE("avg_pool_grad, windows that slide", "[avg_grad]") {
    check_avg_grad<float, px::ndhwc>(small_squares);
    check_avg_grad<float, px::nchw>(small_squares);
}

TEST_CASE("avg_pool_grad, every pair of axes", "[avg_grad]") {
    check_avg_grad<float, px::nhwc>(every_pair);
    check_avg_grad<float, px::nchw>(every_pair);
    check_avg_grad<float, px::ndhwc>(every_pair);
}

TEST_CASE("avg_pool_grad, other types", "[avg_grad]") {
    check_avg_grad<double, px::plain<4>>();
    check_avg_grad<px::half, px::nchw>();
    check_avg_grad<px::bfloat16, px::nwc>();
}

TEST_CASE("bias_add_grad", "[bias]") {
    check_bias_grad<float, px::channels_last<0>>(also_large);
    check_bias_grad<float, px::ndhwc>(also_large);
    check_bias_grad<float, px::nchw>(also_large);
    check_bias_grad<double, px::channels_first<0>>();
    check_bias_grad<px::half, px::ncw>();
    check_bias_grad<px::bfloat16, px::nhwc>();
    check_bias_grad<std::int16_t, px::nwc>();
}
