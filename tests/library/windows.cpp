#include "support/small.hpp"

#include <numeric>
#include <ranges>

using namespace test;

namespace {

px::shape<2> pooled_shape(const px::window<2>& w) {
    return px::max_pool(px::placeholder<float, px::plain<2>>({10, 11}), w).shape();
}

} // namespace

TEST_CASE("the spellings of a window") {
    using shape = px::shape<2>;
    const std::array<px::index_t, 2> sizes{2, 5};
    const std::size_t three = 3;
    CHECK(pooled_shape({.size = 2}) == shape{5, 5});
    CHECK(pooled_shape({.size = {three, 1}}) == shape{3, 11});
    CHECK(pooled_shape({.size = sizes, .stride = 1}) == shape{9, 7});
    CHECK(pooled_shape({.size = 3, .stride = {1, 2}, .dilation = {2, 1}}) == shape{6, 5});
    CHECK(pooled_shape({.size = 3, .stride = 2, .padding = px::same}) == shape{5, 6});
    CHECK(pooled_shape({.size = 3, .stride = 1, .padding = px::pad(1)}) == shape{10, 11});
    CHECK(pooled_shape({.size = 3, .stride = 1, .padding = px::pad({0, 2})}) == shape{8, 13});
    CHECK(pooled_shape({.size = 3, .stride = 1, .padding = px::pad({0, 2}, 1)}) == shape{9, 12});
    CHECK(pooled_shape({.size = 6, .stride = 1, .padding = px::pad(sizes, {1, 0})}) == shape{8, 11});
    CHECK(pooled_shape({.size = 4, .stride = 1, .padding = px::pad({three, 1}, shape{0, 2})}) == shape{10, 11});
    CHECK(pooled_shape({.size = 3, .padding = px::valid, .ceil_mode = true}) == shape{4, 4});
}

TEST_CASE("reading an omitted stride leaves it omitted") {
    px::window<2> w{.size = 2};
    CHECK(w.stride[0] == 0);
    CHECK(pooled_shape(w) == px::shape<2>{5, 5});
    w.stride = {1, 2};
    CHECK(pooled_shape(w) == px::shape<2>{9, 5});
}

TEST_CASE("windows is a range of ranges") {
    px::tensor<int, px::plain<2>> x({3, 3});
    std::iota(x.begin(), x.end(), 1);
    const auto all = px::windows(x * 10, {.size = 2, .stride = 2, .padding = px::pad(1, 0)});
    using range = std::remove_const_t<decltype(all)>;
    STATIC_CHECK(std::ranges::random_access_range<range> && std::ranges::sized_range<range> &&
                 std::ranges::view<range>);
    STATIC_CHECK(std::ranges::random_access_range<std::ranges::range_value_t<range>>);

    std::vector<px::shape<2>> positions;
    std::vector<std::vector<int>> elements;
    for (const auto& window : all) {
        positions.push_back(window.position());
        elements.emplace_back(window.begin(), window.end());
    }
    CHECK(positions == std::vector<px::shape<2>>{{0, 0}, {0, 1}, {1, 0}, {1, 1}});
    CHECK(elements == std::vector<std::vector<int>>{{10}, {20, 30}, {40, 70}, {50, 60, 80, 90}});
}

TEST_CASE("windows works with the standard algorithms and adaptors") {
    const auto x = distinct<float, px::nhwc>({2, 7, 6, 3});
    const px::window<2> w{.size = 3, .stride = 2, .dilation = {2, 1}, .padding = px::same};
    const auto maxima =
        px::windows(x, w) | std::views::transform([](const auto& window) { return std::ranges::max(window); });
    CHECK(std::ranges::equal(maxima, values(px::max_pool(x, w))));
    CHECK(std::ranges::count_if(px::windows(x, w), [](const auto& window) { return window.size() == 9; }) ==
          2 * 2 * 2 * 3);
    const px::tensor<float, px::nhwc> empty({0, 7, 6, 3});
    CHECK(px::windows(empty, w).empty());
}

TEST_CASE("a window outlives its range, and a range its expression") {
    const auto x = row<int>({1, 2, 3, 4});
    const auto last =
        *std::ranges::prev(px::windows(px::map([step = 5](int value) { return value + step; }, x), {.size = 2}).end());
    CHECK(std::ranges::equal(last, std::vector{8, 9}));
}

TEST_CASE("a window from TensorFlow's attributes") {
    const auto last = px::window_from_tensorflow<px::nhwc>({1, 3, 2, 1}, {1, 2, 1, 1}, "SAME");
    CHECK(pooled_shape(last) == px::shape<2>{5, 11});
    const auto first = px::window_from_tensorflow<px::nchw>(std::vector<int>{1, 1, 3, 2}, std::array{1, 1, 2, 1},
                                                            std::string("VALID"));
    CHECK(pooled_shape(first) == px::shape<2>{4, 10});

    CHECK_REFUSED("window_from_tensorflow: ksize has 2 values but the layout has 3 axes",
                  px::window_from_tensorflow<px::nwc>({2, 2}, {1, 2, 1}, "SAME"));
    CHECK_REFUSED("window_from_tensorflow: axis N: ksize is 2 but must be 1; pooling over the batch or the channels is "
                  "not supported",
                  px::window_from_tensorflow<px::nwc>({2, 2, 1}, {1, 2, 1}, "SAME"));
    CHECK_REFUSED("window_from_tensorflow: axis C: strides is 2 but must be 1; pooling over the batch or the channels "
                  "is not supported",
                  px::window_from_tensorflow<px::ncw>({1, 1, 2}, {1, 2, 1}, "SAME"));
    CHECK_REFUSED(R"(window_from_tensorflow: the padding is "same" but must be "SAME" or "VALID")",
                  px::window_from_tensorflow<px::nwc>({1, 2, 1}, {1, 2, 1}, "same"));
}

TEST_CASE("a format string picks a layout") {
    const auto axes = []<class L>(L) { return px::shape<2>{L::rank, L::channel_axis}; };
    CHECK(px::dispatch_format("NWC", axes) == px::shape<2>{3, 2});
    CHECK(px::dispatch_format("NCHW", axes) == px::shape<2>{4, 1});
    CHECK(px::dispatch_format("NDHWC", axes) == px::shape<2>{5, 4});
    CHECK(px::dispatch_format<0, 3>("NCDHW", axes) == px::shape<2>{5, 1});
    CHECK_REFUSED(R"(dispatch_format: the format is "HWCN" but must be one of NWC, NCW, NHWC, NCHW, NDHWC, NCDHW)",
                  px::dispatch_format("HWCN", axes));
    CHECK_REFUSED(R"(dispatch_format: the format is "NHWC" but must be one of NDHWC, NCDHW)",
                  px::dispatch_format<3>("NHWC", axes));
}
