#include "support/differences.hpp"

#include <numeric>
#include <random>

using namespace test;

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
    CHECK_REFUSED("weighted_avg_pool: axis W: a weight is 0 but must be positive and finite",
                  px::weighted_avg_pool(x, {.size = 2}, std::array{1, 0}));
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
