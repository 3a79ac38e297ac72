// What the CPU back end promises beyond values: explanations, bits that no tile changes, and safe re-entry.
#include "support/small.hpp"

#include <catch2/matchers/catch_matchers_string.hpp>

#include <atomic>
#include <random>

using namespace test;
using Catch::Matchers::ContainsSubstring;

namespace {

struct scalar_sum {
    float merge(float a, float b) const { return a + b; }
};

struct at_least {
    float floor;

    float identity() const { return floor; }
    template <class V>
    V merge(const V& a, const V& b) const {
        return px::choose(a < b, b, a);
    }
};

template <class L>
void check_slices_have_the_same_bits() {
    std::mt19937 generator(1);
    const auto between = [&](px::index_t low, px::index_t high) {
        return low + static_cast<px::index_t>(generator() % static_cast<unsigned>(high - low + 1));
    };
    for (int trial = 0; trial < 60; ++trial) {
        const auto x = distinct<float, L>({between(1, 3), between(1, 40), between(1, 60), between(1, 70)});
        const px::window<2> w{
            .size = {between(1, 7), between(1, 30)}, .stride = {between(1, 3), between(1, 4)}, .padding = px::same};
        const auto e = px::avg_pool(x, w);
        px::box<4> part;
        for (std::size_t axis = 0; axis < 4; ++axis) {
            part.origin[axis] = between(0, e.shape()[axis] - 1);
            part.extents[axis] = between(1, e.shape()[axis] - part.origin[axis]);
        }
        const auto whole = px::eval(e);
        CAPTURE(trial);
        REQUIRE(values(px::slice(e, part)) == values(px::slice(whole, part)));
    }
}

} // namespace

TEST_CASE("explain names the steps, and those that go one element at a time") {
    const px::tensor<float, px::nhwc> x({1, 8, 8, 16});
    const std::string pooled = px::explain(px::max_pool(x, {.size = 2, .stride = 1, .dilation = 4}));
    CHECK_THAT(pooled, ContainsSubstring("pool (1, 4, 4, 16)") && ContainsSubstring("pass over"));
    const bool has_vectors = std::string(px::instruction_set()) != "scalar";
    CHECK((pooled.find("one element at a time") == std::string::npos) == has_vectors);
    CHECK_THAT(px::explain(px::pool(x, {.size = 2}, scalar_sum{})), ContainsSubstring("one element at a time"));
    CHECK_THAT(px::explain(px::bias_add_grad(px::tensor_view<const float, px::nwc>(x.data(), {1, 1024, 1}))),
               ContainsSubstring("channel sum"));
    CHECK_THAT(px::explain(px::view<px::nwc>(x.data(), {0, 4, 4})), ContainsSubstring("empty"));
    CHECK_THROWS_AS(px::explain(x, {.threads = -1}), px::error);
}

TEST_CASE("a layer of 1 MiB has a task for each of 16 cores") {
    const px::tensor<float, px::nhwc> x({1, 64, 64, 64});
    CHECK_THAT(px::explain(px::max_pool(x, {.size = 3, .stride = 2, .padding = px::same}),
                           {.threads = 16, .parallel_for = [](int, const auto&) {}}),
               ContainsSubstring("threads: 16"));
}

TEST_CASE("a sum has the same bits in whichever box it is made") {
    check_slices_have_the_same_bits<px::nhwc>();
    check_slices_have_the_same_bits<px::nchw>();
}

TEST_CASE("a functor may call poolx") {
    const auto ones = filled<float, px::plain<2>>({300, 300}, 1);
    const auto x = filled<float, px::plain<2>>({20, 20}, 2);
    // Every call has another shape, so the inner ones fill the thread's store of plans.
    std::atomic<px::index_t> calls = 0;
    const auto times_count = [&](float value) {
        const px::index_t size = 2 + calls++ % 290;
        const auto sums = px::eval(
            px::slice(px::sum_pool(ones, {.size = size, .stride = 1, .padding = px::same}), {{150, 0}, {1, 300}}),
            {.threads = 1});
        return value * sums(0, 150) / static_cast<float>(size * size);
    };
    const auto e =
        px::sum_pool(px::map(times_count, px::avg_pool(x, {.size = 3, .stride = 1, .padding = px::same})), {.size = 2});
    CHECK(values(e) == std::vector<float>(100, 8));
}

TEST_CASE("a reducer's identity is not remembered from an earlier call") {
    const px::window<2> w{.size = 3, .stride = 1, .padding = px::same};
    for (const float value : {5.0F, -5.0F, 1.0F}) {
        const auto x = filled<float, px::nchw>({1, 2, 5, 12}, value);
        CHECK(values(px::pool(x, w, at_least{value - 1})) == values(x));
    }
}

TEST_CASE("more axes than the engine has") {
    const std::vector<int> cells{1, 5, 2, 7, 9, 3, 4, 4};
    const auto x = px::view<px::plain<9>>(cells.data(), {2, 1, 1, 1, 1, 1, 1, 1, 4});
    const px::window<9> w{.size = {1, 1, 1, 1, 1, 1, 1, 1, 2}};
    CHECK(values(px::max_pool(x, w)) == std::vector<int>{5, 7, 9, 4});
    auto y = px::eval(px::min_pool(x, w));
    px::tensor<std::uint8_t, px::plain<9>> winners(y.shape());
    px::max_pool_with_winners(y, winners, x, w);
    CHECK(values(y) == std::vector<int>{5, 7, 9, 4});
    CHECK(values(winners) == std::vector<std::uint8_t>{1, 1, 0, 0});
    CHECK_THAT(px::explain(x), ContainsSubstring("one element at a time"));
}

#ifdef _OPENMP
TEST_CASE("calls of different sizes keep OpenMP's threads", "[openmp]") {
    static std::atomic<int> threads_seen = 0;
    const auto noting = [](float value) {
        [[maybe_unused]] thread_local const int number = ++threads_seen;
        return value;
    };
    const px::tensor<float, px::plain<1>> large({1 << 20});
    const px::tensor<float, px::plain<1>> small({48 << 10});
    for (int round = 0; round < 5; ++round) {
        for (const auto* x : {&large, &small}) CHECK(px::eval(px::map(noting, *x), {.threads = 8})(0) == 0);
    }
    CHECK((threads_seen > 1 && threads_seen <= 8));
}
#endif
