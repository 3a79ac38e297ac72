// Results too large for the cache are streamed past it, while the next tile is prefetched.
#include "support/trial.hpp"

#include <algorithm>
#include <cstdlib>

using namespace test;

namespace {

/// Small integers, so that every sum is exact.
float sample_at(index_t flat) { return static_cast<float>(flat * 7919 % 251); }

template <class L>
px::tensor<float, L> samples(const px::shape<L::rank>& shape) {
    px::tensor<float, L> x(shape);
    for (index_t i = 0; i < x.size(); ++i) x.data()[i] = sample_at(i);
    return x;
}

/// Assigns e on a cache line and off it, and compares every element with expected(i, j, k, l).
template <class E, class Expected>
void check_streamed(const E& e, const Expected& expected) {
    const px::shape<4> shape = e.shape();
    REQUIRE(e.size() >= (16 << 20) / 4);
    for (const index_t offset : {16, 3}) {
        px::tensor<float, px::plain<1>> memory({e.size() + 32});
        px::assign(px::view<typename E::layout_type>(memory.data() + offset, shape), e, px::cpu{.threads = 2});
        index_t wrong = 0;
        const float* next = memory.data() + offset;
        for (index_t row = 0; row < shape[0] * shape[1] * shape[2]; ++row) {
            const index_t i = row / shape[2] / shape[1];
            const index_t j = row / shape[2] % shape[1];
            for (index_t l = 0; l < shape[3]; ++l) wrong += *next++ == expected(i, j, row % shape[2], l) ? 0 : 1;
        }
        INFO("offset " << offset);
        CHECK(wrong == 0);
        CHECK(memory(offset - 1) == 0);
        CHECK(*next == 0);
    }
}

bool large_cases_are_off() {
    const char* effort = std::getenv("POOLX_TEST_EFFORT"); // NOLINT(concurrency-mt-unsafe)
    return effort != nullptr && std::string(effort) == "0";
}

} // namespace

TEST_CASE("large results, channels last", "[streaming]") {
    if (large_cases_are_off()) SKIP("POOLX_TEST_EFFORT is 0");
    const auto x = samples<px::nhwc>({4, 128, 130, 64});
    const auto b = samples<px::plain<1>>({64});

    check_streamed(px::bias_add(x, b),
                   [&](index_t n, index_t h, index_t w, index_t c) { return x(n, h, w, c) + b(c); });
    check_streamed(px::max_pool(x, {.size = {2, 3}, .stride = 1, .padding = px::same}),
                   [&](index_t n, index_t h, index_t w, index_t c) {
                       float most = 0;
                       for (index_t i = h; i < std::min<index_t>(h + 2, 128); ++i) {
                           for (index_t j = std::max<index_t>(w - 1, 0); j < std::min<index_t>(w + 2, 130); ++j)
                               most = std::max(most, x(n, i, j, c));
                       }
                       return most;
                   });

    const auto dy = samples<px::nhwc>({4, 64, 65, 64});
    check_streamed(px::avg_pool_grad(x.shape(), dy, {.size = 2}),
                   [&](index_t n, index_t h, index_t w, index_t c) { return dy(n, h / 2, w / 2, c) / 4; });
    check_streamed(px::max_pool_grad(x, dy, {.size = 2}), [&](index_t n, index_t h, index_t w, index_t c) {
        const index_t mine = h % 2 * 2 + w % 2;
        for (index_t tap = 0; tap < 4; ++tap) {
            const float other = x(n, h - h % 2 + tap / 2, w - w % 2 + tap % 2, c);
            if (other > x(n, h, w, c) || (other == x(n, h, w, c) && tap < mine)) return 0.0F;
        }
        return dy(n, h / 2, w / 2, c);
    });

    for (const index_t channels : {3, 64}) {
        const auto image = px::view<px::nhwc>(x.data(), {1, 256, x.size() / 512 / channels * 2, channels});
        check_streamed(px::space_to_depth(image, 2), [&](index_t n, index_t h, index_t w, index_t c) {
            return image(n, 2 * h + c / channels / 2, 2 * w + c / channels % 2, c % channels);
        });
    }
}

TEST_CASE("large results, channels first", "[streaming]") {
    if (large_cases_are_off()) SKIP("POOLX_TEST_EFFORT is 0");
    const auto x = samples<px::nchw>({4, 64, 130, 128});
    const auto b = samples<px::plain<1>>({64});

    check_streamed(px::bias_add(x, b),
                   [&](index_t n, index_t c, index_t h, index_t w) { return x(n, c, h, w) + b(c); });
    check_streamed(px::space_to_depth(x, 2), [&](index_t n, index_t c, index_t h, index_t w) {
        return x(n, c % 64, 2 * h + c / 128, 2 * w + c / 64 % 2);
    });
    check_streamed(px::depth_to_space(x, 2), [&](index_t n, index_t c, index_t h, index_t w) {
        return x(n, (h % 2 * 2 + w % 2) * 16 + c, h / 2, w / 2);
    });
    check_streamed(px::to_layout<px::nhwc>(x),
                   [&](index_t n, index_t h, index_t w, index_t c) { return x(n, c, h, w); });
}
