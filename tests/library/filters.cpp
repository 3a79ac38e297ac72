#include "support/small.hpp"

#include <catch2/catch_approx.hpp>

#include <complex>

using namespace test;

TEST_CASE("resizing takes exact positions, and keeps flat and infinite stretches") {
    const auto x = row<float>({0, 10, 20});
    using enum px::interpolation;
    CHECK(values(px::resize(x, 5)) == std::vector<float>{0, 0, 10, 10, 20});
    CHECK(values(px::resize(x, 5, {nearest_exact})) == std::vector<float>{0, 0, 10, 20, 20});
    CHECK(values(px::resize(x, 6, {linear})) == std::vector<float>{0, 2.5, 7.5, 12.5, 17.5, 20});
    CHECK(values(px::resize(x, 5, {linear, true})) == std::vector<float>{0, 5, 10, 15, 20});
    CHECK(px::resize(x, 6, {linear})(2) == 7.5);
    CHECK(values(px::resize(row<float>({inf, inf, 1}), 5, {linear, true})) ==
          std::vector<float>{inf, inf, inf, inf, 1});
    CHECK(values(px::resize(filled<float, px::plain<2>>({7, 9}, 0.1F), 31, {linear})) == std::vector<float>(961, 0.1F));
    CHECK(values(px::resize(row<std::string>({"a", "b"}), 3)) == std::vector<std::string>{"a", "a", "b"});
    CHECK(values(px::resize(row<std::complex<double>>({{1, 2}, {3, 4}}), 4))[2] == std::complex<double>(3, 4));
}

TEST_CASE("the new ops refuse bad input") {
    const px::tensor<float, px::nhwc> x({1, 4, 4, 2});
    const px::tensor<int, px::nhwc> whole({1, 4, 5, 2});
    CHECK_REFUSED("resize: axis W: the output extent is 0 but must be at least 1", px::resize(x, {2, 0}));
    CHECK_REFUSED("resize: align_corners is for the method linear only", px::resize(x, 2, {.align_corners = true}));
    CHECK_REFUSED("resize: the method linear needs a floating-point value type; convert with cast",
                  px::resize(whole, 2, {px::interpolation::linear}));
    CHECK_REFUSED("quantile_pool: q is 1.5 but must lie in [0, 1]", px::quantile_pool(x, 2, 1.5));
    CHECK_REFUSED("quantile_pool: the method linear needs a floating-point value type; convert with cast",
                  px::quantile_pool(whole, 2, 0.5, px::quantile_method::linear));
    CHECK_REFUSED("footprint: the mask is empty: it needs at least one tap",
                  px::footprint(px::tensor<bool, px::plain<2>>({3, 3})));
    CHECK_REFUSED("concat_channels: axis 2: operand 1 has the shape (1, 4, 5, 2) but the first has (1, 4, 4, 2); only "
                  "their channels may differ",
                  px::concat_channels(x, px::cast<float>(whole)));
    CHECK_REFUSED("correlate: axis H: a weight is 1e+60 but must be finite in the value type",
                  px::correlate(x, 2, {1e60, 1}));
    std::vector<float> five(5);
    CHECK_REFUSED("view: there are 5 elements but the shape (2, 3) has 6", px::view<px::plain<2>>(five, {2, 3}));
    CHECK_REFUSED("view: there are 5 elements but the shape (2, 2) with the strides (4, 1) reaches 6",
                  px::view<px::plain<2>>(five, {2, 2}, {4, 1}));
}

TEST_CASE("a concatenation's operands are made once, in their places") {
    const auto x = distinct<float, px::nchw>({1, 8, 20, 20});
    const px::window<2> w{.size = 5, .stride = 1, .padding = px::same};
    const auto once = px::max_pool(x, w);
    const auto twice = px::max_pool(once, w);
    const std::string plan = px::explain(px::concat_channels(x, once, twice, px::max_pool(twice, w)));
    std::size_t pools = 0;
    for (std::size_t at = 0; (at = plan.find(": pool ", at + 1)) != std::string::npos;) ++pools;
    CHECK(pools == 3);
    CHECK(plan.find("concatenation") == std::string::npos);
    CHECK(plan.find("buffer") == std::string::npos);
}

TEST_CASE("a deviation is right wherever the type can hold it") {
    for (const float size : {1e-30F, 1.0F, 3e38F})
        CHECK(values(px::std_pool(row<float>({-size, size}), 2))[0] == Catch::Approx(size).epsilon(1e-6));
    for (const double size : {1e-300, 1e-160, 1.0, 1e160, 1.7e308}) {
        CHECK(values(px::std_pool(row<double>({-size, size}), 2))[0] == Catch::Approx(size).epsilon(1e-14));
        CHECK(values(px::std_pool(row<double>({size, size}), 2))[0] == 0);
    }
    const auto v = px::variable<0>(row<float>({3, 3, 1, 5}));
    CHECK(values(px::grad(px::std_pool(v, 2), v, 1)) == std::vector<float>{0, 0, -0.5, 0.5});
}

TEST_CASE("the gradients of the filters agree with differences") {
    const auto x = distinct<double, px::nhwc>({1, 5, 4, 2});
    const auto disk = px::footprint<2>::ball(1);
    CHECK(px::check_gradient([&](const auto& v) { return px::std_pool(v, {.size = 2, .stride = 1}); }, x));
    CHECK(px::check_gradient(
        [&](const auto& v) { return px::quantile_pool(v, disk, 0.3, px::quantile_method::linear); }, x));
    CHECK(px::check_gradient([&](const auto& v) { return px::concat_channels(v * v, px::channel_sum_pool(v), v); }, x));
    CHECK(px::check_gradient([&](const auto& v) { return px::pow(v + 2, v * 3); }, x));
}

TEST_CASE("comparisons and logic go element by element") {
    const auto x = row<float>({-1, 0, 2, not_a_number});
    using flags = std::vector<bool>;
    CHECK(values(x < 0) == flags{true, false, false, false});
    CHECK(values(x >= 0) == flags{false, true, true, false});
    CHECK(values(0 >= x) == flags{true, true, false, false});
    CHECK(values(x > -x) == flags{false, false, true, false});
    CHECK(values(x >= 0 && x < 2) == flags{false, true, false, false});
    CHECK(values(x < 0 || x > 0) == flags{true, false, true, false});
    CHECK(values(!(x <= 0)) == flags{false, false, true, true});
    CHECK(values(row<std::uint8_t>({0, 255}) < 256) == flags{true, true});
}

TEST_CASE("a power takes an operand as its exponent") {
    const auto x = px::variable<0>(row<float>({2, 0, 0, -2, 9}));
    const auto p = px::variable<1>(row<float>({3, 0, 2, 3, 0.5}));
    const auto powers = values(px::pow(x, p));
    CHECK(std::vector(powers.begin(), powers.end() - 1) == std::vector<float>{8, 1, 0, -8});
    CHECK(powers[4] == Catch::Approx(3).epsilon(1e-6));
    CHECK(values(px::pow(2, p))[0] == 8);
    CHECK(values(px::grad(px::pow(x, p), x, 1))[1] == 0);
    CHECK(values(px::grad(px::pow(x, p), p, 1))[2] == 0);
}

TEST_CASE("scalars fill, sizes stand for windows, and vectors can be viewed") {
    std::vector<float> cells{1, 2, 3, 4};
    const auto x = px::view<px::nwc>(cells, {1, 2, 2});
    CHECK(values(px::max_pool(x, 2)) == std::vector<float>{3, 4});
    CHECK(values(px::global_sum_pool(x)) == std::vector<float>{4, 6});
    CHECK(values(px::channel_sum_pool(x)) == std::vector<float>{3, 7});
    CHECK(values(px::max_pool_grad(x, 5, 2)) == std::vector<float>{0, 0, 5, 5});
    CHECK(values(px::view<px::plain<1>>(std::span(cells), {2}, {-3})) == std::vector<float>{4, 1});
    px::tensor<float, px::nwc> y(x.shape());
    px::tensor<float, px::nwc> dx(x.shape());
    const auto v = px::variable<0>(x);
    px::backward(px::forward(y, v * v), 0.5, px::into(v, dx));
    CHECK(values(dx) == cells);
    px::assign(x, 7);
    CHECK(cells == std::vector<float>(4, 7));
}
