#include "support/differences.hpp"

using namespace test;

TEST_CASE("the rules of arithmetic") {
    const auto x = row<double>({-1.5, 0.75, 2});
    const auto c = row<double>({3, -2, 0.5});
    check_to_second_order([&](const auto& v) { return (v + c) * v; }, x);
    check_to_second_order([&](const auto& v) { return c / v - v; }, x);
    check_to_second_order([](const auto& v) { return 2 / v; }, x);
    check_to_second_order([](const auto& v) { return px::relu(-v); }, x);
    CHECK(px::check_gradient([&](const auto& v) { return (1 - 3 * (2 + v)) / c + ((v - 1) * 5 + 1) / 4; }, x));
}

TEST_CASE("the rule of cast") {
    check_to_second_order([](const auto& v) { return px::cast<double>(v); }, row<float>({-1.5, 0.75, 2}));
}

TEST_CASE("the rules of bias") {
    const auto x = distinct<double, px::ncw>({2, 3, 4});
    const auto b = row<double>({0.5, -1, 2});
    check_to_second_order([&](const auto& v) { return px::bias_add(v, b); }, x);
    check_to_second_order([&](const auto& v) { return px::bias_add(x, v); }, b);
}

TEST_CASE("the rules of the remaps") {
    const auto x = distinct<double, px::nhwc>({1, 4, 3, 6});
    for (const auto order : {px::depth_order::dcr, px::depth_order::crd}) {
        check_to_second_order([=](const auto& v) { return px::space_to_depth(v, {2, 3}, order); }, x);
        CHECK(px::check_gradient([=](const auto& v) { return px::depth_to_space(v, {3, 2}, order); }, x));
    }
    check_to_second_order([](const auto& v) { return px::to_layout<px::nchw>(v); }, x);
}

TEST_CASE("the gradient of a fused chain by its bias") {
    const auto x = distinct<double, px::ndhwc>({1, 4, 4, 6, 2});
    const auto chain = [&](const auto& b) {
        return px::avg_pool(px::max_pool(px::relu(px::bias_add(x, b)), {.size = 2}), {.size = 2, .stride = 1});
    };
    check_to_second_order(chain, row<double>({-0.75, 0.25}));
}
