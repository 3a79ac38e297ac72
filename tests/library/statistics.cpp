#include "support/differences.hpp"

#include <numeric>
#include <random>

using namespace test;

namespace {

/// Checks the kernels and `at`. An expected value is met to a relative tolerance, and any NaN meets NaN.
template <class E>
void check_both_ways(const E& e, const std::vector<double>& expected, double tolerance = 0) {
    const auto y = px::eval(e);
    REQUIRE(y.size() == std::ssize(expected));
    for (px::index_t o = 0; o < y.size(); ++o) {
        const double wanted = expected[static_cast<std::size_t>(o)];
        for (const double got : {static_cast<double>(y(o)), static_cast<double>(e(o))}) {
            CAPTURE(o, got, wanted);
            CHECK((got == wanted || (std::isnan(got) && std::isnan(wanted)) ||
                   (std::isfinite(wanted) && std::abs(got - wanted) <= tolerance * std::abs(wanted))));
        }
    }
}

std::vector<double> gaussian(int radius) {
    std::vector<double> weights;
    for (int i = -radius; i <= radius; ++i) weights.push_back(std::exp(-0.5 * i * i));
    return weights;
}

template <class T>
void check_flat_blur() {
    for (const double level : {255.0, 0.1, -1e-15, static_cast<double>(std::numeric_limits<T>::max())}) {
        const auto x = filled<T, px::plain<2>>({9, 40}, static_cast<T>(level));
        for (const int radius : {1, 3, 20}) {
            const auto e = px::weighted_avg_pool(
                x, {.size = 2 * radius + 1, .stride = 1, .padding = px::pad(2 * radius)}, gaussian(radius));
            const auto y = px::eval(e);
            CAPTURE(level, radius);
            CHECK(std::count(y.begin(), y.end(), x(0, 0)) == y.size());
            CHECK((e(0, 0) == x(0, 0) && e(5, 20) == x(0, 0)));
        }
    }
}

} // namespace

TEST_CASE("a variance is accurate on data with a large offset, for any length of window") {
    std::mt19937 random(1);
    px::tensor<float, px::plain<1>> x({60'000});
    for (float& value : x) value = 29'997 + static_cast<float>(random() % 6001) / 1000;
    for (const px::index_t size : {9, 1000, 20'000, 60'000}) {
        const auto y = px::eval(px::var_pool(x, {.size = size, .stride = 1 + size / 3}));
        for (px::index_t o = 0; o < y.size(); o += 1 + y.size() / 20) {
            const float* first = &x(o * (1 + size / 3));
            const double mean = std::accumulate(first, first + size, 0.0) / static_cast<double>(size);
            double squares = 0;
            for (const float* value = first; value != first + size; ++value)
                squares += (*value - mean) * (*value - mean);
            CAPTURE(size, o);
            CHECK(std::abs(y(o) - squares / static_cast<double>(size)) < 1e-4);
        }
    }
}

TEST_CASE("the gradient of a variance is accurate on such data too") {
    const auto x = row<float>({30'001, 30'002, 30'006});
    const auto v = px::variable<0>(x);
    const auto dy = row<float>({3});
    CHECK(values(px::grad(px::var_pool(v, {.size = 3}), v, dy)) == std::vector<float>{-4, -2, 6});
}

TEST_CASE("the rules of the window statistics and of borders") {
    const auto signal = distinct<double, px::plain<1>>({9});
    const px::window<1> three{.size = 3, .stride = 2, .padding = px::same};
    check_to_second_order([&](const auto& v) { return px::var_pool(v, three, {.ddof = 1}); }, signal);
    check_to_second_order([&](const auto& v) { return px::weighted_avg_pool(v, three, std::array{1, 4, 2}); }, signal);
    check_to_second_order([&](const auto& v) { return px::extend(v, px::pad(11, 2), px::border::reflect); }, signal);
    CHECK(px::check_gradient([&](const auto& v) { return px::median_pool(v, three); }, signal));
}

TEST_CASE("a tape runs through the window statistics") {
    const auto x = distinct<float, px::plain<1>>({12});
    const auto v = px::variable<0>(x);
    const auto e = px::var_pool(px::weighted_avg_pool(px::extend(v, px::pad(1), px::border::wrap),
                                                      {.size = 3, .stride = 1}, std::array{1, 2, 1}),
                                {.size = 4});
    px::tensor<float, px::plain<1>> y(e.shape());
    px::tensor<float, px::plain<1>> dx(x.shape());
    const auto dy = row<float>({1, -2, 3});
    auto tape = px::forward(y, e);
    px::backward(tape, dy, px::into(v, dx));
    CHECK(values(dx) == values(px::grad(e, v, dy)));
}

TEST_CASE("a weighted mean of ones is exactly 1, and weights are copied") {
    const auto ones = filled<float, px::plain<2>>({9, 40}, 1);
    const auto y = px::weighted_avg_pool(ones, {.size = 5, .stride = 1, .padding = px::same},
                                         std::vector{0.1, 0.7, 1e30, 0.3, 3e29});
    CHECK(values(y) == values(ones));
}

TEST_CASE("a weighted mean leaves a flat image as it is") {
    check_flat_blur<float>();
    check_flat_blur<double>();
}

TEST_CASE("a tap of weight 0 does not count, to second order") {
    const auto x = row<float>({NAN, 2, 4, 10, INFINITY});
    check_both_ways(px::weighted_avg_pool(x, {.size = 5}, std::vector{0.0, 0.5, 1.0, 0.5, 0.0}), {5});
    check_both_ways(px::weighted_avg_pool(x, {.size = 1}, std::vector{0.0}), {NAN, NAN, NAN, NAN, NAN});

    const auto v = px::variable<0>(x);
    const auto y =
        px::weighted_avg_pool(v, {.size = 3, .stride = 2, .padding = px::pad(2, 0)}, std::vector{1.0, 3.0, 0.0});
    check_both_ways(y, {NAN, NAN, 8.5});
    const auto dy = row<float>({NAN, 0, INFINITY});
    const auto seed = px::variable<1>(dy);
    const auto dx = px::grad(y, v, seed);
    check_both_ways(dx, {0, 0, INFINITY, INFINITY, 0});
    const auto along = row<float>({4, 8, 0, 4, NAN});
    check_both_ways(px::grad(dx, seed, along), {0, 7, 3});
}

TEST_CASE("a weighted mean of infinite and huge values") {
    const auto x =
        row<float>({INFINITY, INFINITY, INFINITY, 1, INFINITY, 1, 1, INFINITY, -INFINITY, -3e38F, 3e38F, 3e38F});
    check_both_ways(px::weighted_avg_pool(x, {.size = 3}, std::vector{1.0, 2.0, 1.0}),
                    {INFINITY, INFINITY, NAN, 1.5e38}, 1e-6);
}

TEST_CASE("small weights keep their ratios") {
    const std::vector weights{1e-200, 3e-200, 1e250, 1e300};
    const auto x = row<float>({4, 8});
    const auto v = px::variable<0>(x);
    const auto y = px::weighted_avg_pool(v, {.size = 4, .padding = px::pad(0, 2)}, weights);
    check_both_ways(y, {7}, 1e-6);
    const auto dy = row<float>({2e38F});
    check_both_ways(px::grad(y, v, dy), {0.5e38, 1.5e38}, 1e-6);

    const auto peaks = row<float>({0, 0, 1e30F, 0, 0, INFINITY, 0, 0});
    const auto u = px::variable<0>(peaks);
    const auto tails = px::weighted_avg_pool(u, {.size = 4}, weights);
    check_both_ways(tails, {1e-20, INFINITY}, 1e-6);
    const auto large = row<float>({1e30F, 0});
    check_both_ways(px::grad(tails, u, large), {0, 0, 1e-20, 1e30, 0, 0, 0, 0}, 1e-6);
}

TEST_CASE("long weighted means and long gradients keep their precision") {
    constexpr px::index_t size = 1 << 17;
    const std::vector weights(size, 0.3);
    auto x = filled<float, px::plain<1>>({size}, 0.1F);
    x(0) = 1e4F;
    check_both_ways(px::weighted_avg_pool(x, {.size = size}, weights), {(1e4 + 0.1 * (size - 1)) / size}, 1e-5);

    const auto cell = row<float>({1});
    const auto v = px::variable<0>(cell);
    const px::window<1> w{.size = size, .stride = 1, .padding = px::pad(size - 1)};
    const auto dy = filled<float, px::plain<1>>({size}, 0.1F);
    check_both_ways(px::grad(px::weighted_avg_pool(v, w, weights), v, dy), {0.1 * size}, 1e-5);
    CHECK(std::abs(px::eval(px::grad(px::sum_pool(v, w), v, dy))(0) / (0.1 * size) - 1) < 1e-5);
#ifdef POOLX_DETAIL_LANES
    CHECK(std::abs(px::eval(px::max_pool_grad(cell, dy, w, px::all_ties{}))(0) / (0.1 * size) - 1) < 1e-5);
#endif
}

TEST_CASE("medians and modes of long windows") {
    px::tensor<float, px::plain<1>> x({20'001});
    for (px::index_t i = 0; i < x.size(); ++i) x(i) = static_cast<float>((i * 7 + 2) % 5);
    CHECK(values(px::median_pool(x, {.size = 20'001})) == std::vector<float>{2});
    CHECK(values(px::mode_pool(x, {.size = 20'001}, {.ignore = 2.0F})) == std::vector<float>{0});
    CHECK(values(px::mode_pool(x, {.size = 20'001}, {.ignore = 2.0F, .ties = px::ties::first})) ==
          std::vector<float>{4});
}

TEST_CASE("single elements of a median and of a mode are those of the whole") {
    const auto x = row<int>({5, 1, 1, 9, 5, 0, 0, 7, 3, 3, 8});
    const auto agrees = [](const auto& e) {
        const auto y = px::eval(e);
        for (px::index_t o = 0; o < y.size(); ++o) CHECK(e(o) == y(o));
    };
    for (const int size : {1, 4, 7}) {
        const px::window<1> w{.size = size, .stride = 1, .padding = px::same};
        agrees(px::median_pool(x, w));
        agrees(px::mode_pool(x, w, {.ignore = 0, .ties = px::ties::first}));
    }
}

TEST_CASE("ties::first keeps the share of the foreground") {
    std::mt19937 random(2);
    px::tensor<std::uint8_t, px::plain<2>> labels({1024, 1024});
    for (std::uint8_t& label : labels) label = random() % 2;
    for (int level = 0; level < 4; ++level)
        labels = px::eval(px::mode_pool(labels, {.size = 2}, {.ties = px::ties::first}));
    CHECK(std::abs(std::accumulate(labels.begin(), labels.end(), 0) - 2048) < 128);
}

TEST_CASE("a tile of an extension reads only what it repeats") {
    const auto whole = px::placeholder<float, px::plain<1>>({100});
    CHECK(px::input_region(px::extend(whole, px::pad(5), px::border::reflect), {0, 3}) == px::box<1>{3, 3});
}

TEST_CASE("bad weights and borders are refused") {
    const auto x = row<float>({1, 2, 3});
    CHECK_REFUSED("weighted_avg_pool: axis W: there are 2 weights but the window size is 3",
                  px::weighted_avg_pool(x, {.size = 3}, std::array{1, 2}));
    CHECK_REFUSED("weighted_avg_pool: axis W: a weight is -1 but must be finite and not negative",
                  px::weighted_avg_pool(x, {.size = 2}, std::array{1, -1}));
    for (const float bad : {NAN, INFINITY}) CHECK_THROWS(px::weighted_avg_pool(x, {.size = 2}, std::array{1.0F, bad}));
    CHECK_REFUSED("extend: axis W: the padding (-1, 0) is negative", px::extend(x, px::pad(-1, 0), px::border::edge));
    const auto nothing = row<float>({});
    CHECK_REFUSED("extend: axis W: the input has extent 0, so a border has nothing to repeat",
                  px::extend(nothing, px::pad(1), px::border::wrap));
}

TEST_CASE("a sum of __int128 keeps all its bits, in GNU C++ too") {
    __extension__ using wide = __int128;
    const std::uint64_t cells[] = {UINT64_MAX, UINT64_MAX};
    const auto y = px::eval(px::sum_pool(px::cast<wide>(px::view<px::plain<1>>(cells, {2})), {.size = 2}));
    CHECK((y(0) == wide{UINT64_MAX} * 2));
}
