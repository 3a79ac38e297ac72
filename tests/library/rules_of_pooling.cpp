#include "support/differences.hpp"

using namespace test;

namespace {

const auto x = distinct<double, px::nhwc>({2, 5, 6, 2});
const px::window<2> w{.size = 3, .stride = 2, .dilation = {1, 2}, .padding = px::pad(1), .ceil_mode = true};

} // namespace

TEST_CASE("the rules of max and min pooling") {
    check_to_second_order([](const auto& v) { return px::max_pool(v, w); }, x);
    CHECK(px::check_gradient([](const auto& v) { return px::min_pool(v, w); }, x));
    check_to_second_order([](const auto& v) { return px::adaptive_max_pool(v, {3, 4}); }, x);
}

TEST_CASE("the rules of means and sums") {
    for (const bool count_padding : {false, true}) {
        check_to_second_order([=](const auto& v) { return px::avg_pool(v, w, {.count_padding = count_padding}); }, x);
    }
    check_to_second_order([](const auto& v) { return px::sum_pool(v, w); }, x);
    check_to_second_order([](const auto& v) { return px::adaptive_avg_pool(v, {3, 7}); }, x);
    check_to_second_order([](const auto& v) { return px::global_avg_pool(v); }, x);
}

TEST_CASE("the rules of the gradient ops") {
    const auto dy = distinct<double, px::nhwc>(px::max_pool(x, w).shape(), 3);
    CHECK(px::check_gradient([](const auto& v) { return px::max_pool_grad_grad(x, v, w); }, x));
    check_to_second_order([](const auto& v) { return px::max_pool_grad(x, v, w, px::all_ties{0.3}); }, dy);
    check_to_second_order([](const auto& v) { return px::avg_pool_grad(x.shape(), v, w); }, dy);
}

TEST_CASE("the rule of max_unpool leaves out what is overwritten") {
    const auto indices = px::eval(px::argmax_pool(x, w));
    const auto y = distinct<double, px::nhwc>(indices.shape());
    CHECK(px::check_gradient([&](const auto& v) { return px::max_unpool(v, indices, x.shape(), w); }, y));
}

TEST_CASE("the rules of Lp and NaN-skipping pooling") {
    const auto signal = distinct<double, px::plain<1>>({9});
    const px::window<1> three{.size = 3, .stride = 2, .padding = px::same};
    for (const double p : {1.0, 2.0, 2.5, 3.0}) {
        CAPTURE(p);
        check_to_second_order([&](const auto& v) { return px::lp_pool(v, three, p); }, signal);
    }
    check_to_second_order([&](const auto& v) { return px::nan_avg_pool(v, three); }, signal);
    CHECK(px::check_gradient([&](const auto& v) { return px::nan_max_pool(v, three); }, signal));
}
