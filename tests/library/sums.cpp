#include "support/small.hpp"

#include <complex>

using namespace test;

TEST_CASE("2^26 ones add up exactly") {
    constexpr px::index_t count = 1 << 26;
    const auto ones = filled<float, px::plain<1>>({count}, 1);
    CHECK(values(px::sum_pool(ones, {.size = count})) == std::vector<float>{count});
    CHECK(values(px::global_avg_pool(ones)) == std::vector<float>{1});
    CHECK(values(px::bias_add_grad(px::view<px::nwc>(ones.data(), {4, count / 4, 1}))) == std::vector<float>{count});
    CHECK(values(px::bias_add_grad(px::view<px::nwc>(ones.data(), {count / 2, 1, 2}))) ==
          std::vector<float>(2, 0x1p25F));
    CHECK(values(px::sum_pool(px::view<px::nwc>(ones.data(), {1, count / 2, 2}), {.size = count / 2})) ==
          std::vector<float>(2, 0x1p25F));
}

TEST_CASE("the mean of ones is exactly 1 for every count") {
    constexpr px::index_t longest = 700;
    for (const px::index_t channels : {1, 19}) {
        const auto ones = filled<float, px::nwc>({1, longest, channels}, 1);
        // Growing windows, then each size once.
        CHECK(values(px::avg_pool(ones, {.size = longest, .stride = 1, .padding = px::pad(longest - 1, 0)})) ==
              values(ones));
        for (px::index_t size = 1; size <= 130; ++size) {
            const auto means = values(px::avg_pool(ones, {.size = size, .stride = size % 2 == 0 ? size : 1}));
            CAPTURE(channels, size);
            REQUIRE(means == std::vector<float>(means.size(), 1));
        }
    }
}

TEST_CASE("half and bfloat16 accumulate in float") {
    // Counting in half stops at 2048, and in bfloat16 at 256.
    const auto ones = filled<px::half, px::nwc>({1, 4096, 1}, 1);
    CHECK(px::eval(px::sum_pool(ones, {.size = 4096}))(0, 0, 0) == 4096);
    CHECK(px::eval(px::bias_add_grad(ones))(0) == 4096);
    const auto largest = filled<px::half, px::nwc>({1, 4, 1}, 65504);
    CHECK(px::eval(px::avg_pool(largest, {.size = 4}))(0, 0, 0) == 65504);

    const px::window<1> all_read_one_cell{.size = 512, .stride = 1, .padding = px::pad(511)};
    const auto x = filled<px::bfloat16, px::plain<1>>({1}, 1);
    const auto dy = filled<px::bfloat16, px::plain<1>>({512}, 1);
    CHECK(px::eval(px::max_pool_grad(x, dy, all_read_one_cell))(0) == 512);
    CHECK(px::eval(px::avg_pool_grad(x.shape(), dy, all_read_one_cell))(0) == 512);
}

TEST_CASE("integer means never overflow") {
    const auto bytes = filled<std::uint8_t, px::plain<1>>({17'000'000}, 255);
    CHECK(values(px::global_avg_pool(bytes)) == std::vector<std::uint8_t>{255});
    const auto words = row<std::int64_t>({INT64_MAX, INT64_MAX - 2, INT64_MIN, INT64_MIN});
    CHECK(values(px::avg_pool(words, {.size = 2})) == std::vector<std::int64_t>{INT64_MAX - 1, INT64_MIN});
}

TEST_CASE("long windows that overlap are summed in blocks too") {
    // In one row, a million of these add up to 0.35% too much.
    const auto tenths = filled<float, px::plain<1>>({3'000'000}, 0.1F);
    for (const px::index_t stride : {10'000, 100'000}) {
        for (const float mean : values(px::avg_pool(tenths, {.size = 1'000'000, .stride = stride})))
            CHECK(std::abs(mean - 0.1F) < 1e-5F);
    }
}

TEST_CASE("padding far longer than the input costs nothing") {
    constexpr px::index_t far = px::index_t{1} << 40;
    const auto x = row<float>({-3, -1, -2});
    const px::window<1> w{.size = far + 1, .stride = far, .padding = px::pad(far)};
    CHECK(values(px::max_pool(x, w)) == std::vector<float>{-3, -1});
    CHECK(values(px::avg_pool(x, w)) == std::vector<float>{-3, -2});
    const auto dy = row<float>({1, 6});
    CHECK(values(px::avg_pool_grad(x.shape(), dy, w)) == std::vector<float>{3, 2, 2});
    CHECK(values(px::max_pool(x, {.size = 2, .stride = INT64_MAX})) == std::vector<float>{-1});
    CHECK(values(px::max_pool(x, {.size = 2, .stride = 1, .dilation = far, .padding = px::pad(far, 0)})) == values(x));
}

TEST_CASE("complex sums, means and bias") {
    using z = std::complex<float>;
    const std::vector<z> cells{{1, 2}, {3, -4}, {5, 6}};
    const auto x = px::view<px::nwc>(cells.data(), {1, 3, 1});
    const std::vector<z> b{{0, 1}};
    CHECK(values(px::sum_pool(x, {.size = 3})) == std::vector<z>{{9, 4}});
    CHECK(values(px::avg_pool(px::bias_add(x, b) * 2, {.size = 2, .ceil_mode = true})) ==
          std::vector<z>{{4, 0}, {10, 14}});
    CHECK(values(px::bias_add_grad(x)) == std::vector<z>{{9, 4}});
    CHECK(values(px::avg_pool_grad(x.shape(), px::view<px::nwc>(b.data(), {1, 1, 1}), {.size = 2})) ==
          std::vector<z>{{0, 0.5}, {0, 0.5}, {}});
}
