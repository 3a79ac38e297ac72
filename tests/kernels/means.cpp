#include "support/trial.hpp"

using namespace test;
using enum sizes;

namespace {

template <class T, class L>
void check_mean(sizes reach = modest) {
    for_trials<T, L>("avg_pool", reach, [](trial& t) {
        const bool count_padding = t.one_in(2);
        const index_t mode = t.between(0, 2);
        t.note("count_padding, rounding", {count_padding, mode});
        const auto x = t.make<T, L>(t.shape);
        t.expect(px::avg_pool(x.view, t.window, {count_padding, static_cast<px::rounding>(mode)}),
                 reference::avg_pool(x.values, t.window.plan, count_padding, static_cast<reference::rounding>(mode)),
                 8);
    });
}

template <class T, class L>
void check_sum(sizes reach = modest) {
    for_trials<T, L>("sum_pool", reach, [](trial& t) {
        const auto x = t.make<T, L>(t.shape);
        t.expect(px::sum_pool(x.view, t.window), reference::sum_pool(x.values, t.window.plan),
                 t.sum_of(std::min(t.window.taps(), x.values.size())));
    });
}

} // namespace

TEST_CASE("avg_pool, channels last", "[avg]") {
    check_mean<float, px::nwc>(also_large);
    check_mean<float, px::nhwc>();
    check_mean<float, px::ndhwc>(also_large);
}

TEST_CASE("avg_pool, channels first and plain", "[avg]") {
    check_mean<float, px::nchw>(also_large);
    check_mean<float, px::ncdhw>(also_large);
    check_mean<float, px::channels_first<4>>();
    check_mean<float, px::plain<1>>(also_large);
}

TEST_CASE("avg_pool, every pair of axes", "[avg]") {
    check_mean<float, px::nhwc>(every_pair);
    check_mean<float, px::nchw>(every_pair);
}

TEST_CASE("avg_pool and sum_pool, sliding", "[avg]") {
    check_mean<float, px::nhwc>(small_squares);
    check_mean<float, px::ndhwc>(small_squares);
    check_mean<std::uint8_t, px::nhwc>(small_squares);
    check_mean<float, px::nchw>(small_squares);
    check_mean<float, px::ncdhw>(small_squares);
    check_mean<px::half, px::nchw>(small_squares);
    check_mean<std::uint8_t, px::plain<3>>(small_squares);
    check_mean<std::int16_t, px::nchw>(small_squares);
    check_sum<double, px::nchw>(small_squares);
}

TEST_CASE("which of two NaNs a mean gives does not depend on the threads", "[avg]") {
    px::tensor<float, px::nhwc> x({1, 61, 67, 37});
    for (index_t i = 0; i < x.size(); ++i) x.data()[i] = std::bit_cast<float>(0x7fc00000 + static_cast<int>(i));
    for (const index_t size : {2, 3, 6, 13, 61}) {
        const auto e = px::avg_pool(x, {.size = size, .stride = 2});
        const auto alone = px::eval(e, {.threads = 1});
        for (const int threads : {2, 3, 7}) {
            CAPTURE(size, threads);
            const auto shared = px::eval(e, {.threads = threads});
            CHECK(std::ranges::equal(std::as_bytes(std::span(alone.data(), alone.data() + alone.size())),
                                     std::as_bytes(std::span(shared.data(), shared.data() + shared.size()))));
        }
    }
}

TEST_CASE("avg_pool, other floating-point types", "[avg]") {
    check_mean<double, px::plain<3>>();
    check_mean<px::half, px::nchw>(also_large);
    check_mean<px::bfloat16, px::nhwc>();
}

TEST_CASE("avg_pool, integers", "[avg]") {
    check_mean<std::int8_t, px::nhwc>();
    check_mean<std::uint8_t, px::plain<3>>(also_large);
    check_mean<std::uint8_t, px::nhwc>();
    check_mean<std::int16_t, px::nchw>();
    check_mean<std::uint16_t, px::plain<3>>();
    check_mean<std::int32_t, px::nhwc>();
    check_mean<std::uint32_t, px::plain<1>>();
    check_mean<std::int64_t, px::nchw>();
    check_mean<std::uint64_t, px::nwc>();
}

TEST_CASE("sum_pool", "[sum]") {
    check_sum<float, px::nhwc>();
    check_sum<double, px::nchw>();
    check_sum<px::half, px::plain<2>>();
    check_sum<std::int8_t, px::nchw>();
    check_sum<std::uint16_t, px::nhwc>();
    check_sum<std::int64_t, px::plain<2>>();
}

TEST_CASE("a padded mean of an image one pixel wide", "[avg]") {
    px::tensor<float, px::nhwc> x({1, 60, 1, 3});
    for (index_t i = 0; i < x.size(); ++i) x.data()[i] = static_cast<float>(i);
    const auto y = px::eval(px::avg_pool(x, {.size = 3, .stride = 1, .padding = px::same}));
    for (index_t c = 0; c < 3; ++c) {
        CHECK(y(0, 0, 0, c) == x(0, 0, 0, c) + 1.5F);
        CHECK(y(0, 30, 0, c) == x(0, 30, 0, c));
        CHECK(y(0, 59, 0, c) == x(0, 59, 0, c) - 1.5F);
    }
}
