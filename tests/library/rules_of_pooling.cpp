#include "support/differences.hpp"

using namespace test;

namespace {

const auto sample = distinct<double, px::nhwc>({2, 5, 6, 2});
const px::window<2> dilated{.size = 3, .stride = 2, .dilation = {1, 2}, .padding = px::pad(1), .ceil_mode = true};

} // namespace

TEST_CASE("the rules of max and min pooling") {
    check_to_second_order([](const auto& v) { return px::max_pool(v, dilated); }, sample);
    CHECK(px::check_gradient([](const auto& v) { return px::min_pool(v, dilated); }, sample));
    check_to_second_order([](const auto& v) { return px::adaptive_max_pool(v, {3, 4}); }, sample);
}

TEST_CASE("the rules of means and sums") {
    for (const bool count_padding : {false, true}) {
        check_to_second_order([=](const auto& v) { return px::avg_pool(v, dilated, {.count_padding = count_padding}); },
                              sample);
    }
    check_to_second_order([](const auto& v) { return px::sum_pool(v, dilated); }, sample);
    check_to_second_order([](const auto& v) { return px::adaptive_avg_pool(v, {3, 7}); }, sample);
    check_to_second_order([](const auto& v) { return px::global_avg_pool(v); }, sample);
}

TEST_CASE("the rules of the gradient ops") {
    const auto dy = distinct<double, px::nhwc>(px::max_pool(sample, dilated).shape(), 3);
    CHECK(px::check_gradient([](const auto& v) { return px::max_pool_grad_grad(sample, v, dilated); }, sample));
    check_to_second_order([](const auto& v) { return px::max_pool_grad(sample, v, dilated, px::all_ties{0.3}); }, dy);
    check_to_second_order([](const auto& v) { return px::avg_pool_grad(sample.shape(), v, dilated); }, dy);
}

TEST_CASE("the rule of max_unpool leaves out what is overwritten") {
    const auto indices = px::eval(px::argmax_pool(sample, dilated));
    const auto y = distinct<double, px::nhwc>(indices.shape());
    CHECK(px::check_gradient([&](const auto& v) { return px::max_unpool(v, indices, sample.shape(), dilated); }, y));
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
