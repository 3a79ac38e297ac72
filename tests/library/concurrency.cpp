#include "support/small.hpp"

#include <atomic>
#include <thread>

using namespace test;

namespace {

/// Starts the workers last to first, each on a thread of its own.
void on_threads(int workers, const std::function<void(int)>& work) {
    std::vector<std::jthread> threads;
    for (int i = workers; i-- > 0;) threads.emplace_back(work, i);
}

void in_turn(int workers, const std::function<void(int)>& work) {
    for (int i = workers; i-- > 0;) work(i);
}

struct fixture {
    px::tensor<float, px::nhwc> x = distinct<float, px::nhwc>({1, 300, 200, 8});
    std::vector<float> b = std::vector<float>(8, 0.25F);

    auto chain() const { return px::avg_pool(px::max_pool(px::bias_add(x, b), {.size = 2}), {.size = 3, .stride = 1}); }
};

void check_exception_reaches_the_caller(const px::cpu& executor) {
    fixture f;
    const auto checked =
        px::map([](float value) { return value < 2 ? value : throw std::range_error("too large"); }, f.x);
    const auto e = px::max_pool(checked, {.size = 2});
    for (const px::index_t place : {px::index_t{0}, f.x.size() / 2, f.x.size() - 1}) {
        const float kept = std::exchange(f.x.data()[place], 3.0F);
        CHECK_THROWS_AS(px::eval(e, executor), std::range_error);
        f.x.data()[place] = kept;
    }
    CHECK(px::eval(e, executor)(0, 149, 99, 7) == e(0, 149, 99, 7));
}

} // namespace

TEST_CASE("one expression is evaluated from several threads at once", "[threads]") {
    const fixture f;
    const auto e = f.chain();
    const auto expected = values(e, {.threads = 1});
    std::atomic<int> right = 0;
    on_threads(4, [&](int i) { right += values(e, {.threads = 1 + i, .parallel_for = on_threads}) == expected; });
    CHECK(right == 4);
}

TEST_CASE("a user's parallel-for takes OpenMP's place", "[threads]") {
    const fixture f;
    const auto expected = values(f.chain(), {.threads = 1});
    int most_workers = 0;
    const auto counting = [&](int workers, const std::function<void(int)>& work) {
        most_workers = std::max(most_workers, workers);
        on_threads(workers, work);
    };
    CHECK(values(f.chain(), {.threads = 3, .parallel_for = counting}) == expected);
    CHECK((most_workers > 1 && most_workers <= 3));
    CHECK(values(f.chain(), {.threads = 5, .parallel_for = in_turn}) == expected);
}

TEST_CASE("an exception crosses a user's parallel-for", "[threads]") {
    check_exception_reaches_the_caller({.threads = 3, .parallel_for = on_threads});
}

TEST_CASE("a negative thread count is refused", "[threads]") {
    const fixture f;
    CHECK_THROWS_AS(px::eval(f.chain(), {.threads = -1}), px::error);
}

TEST_CASE("an exception leaves OpenMP's workers", "[openmp]") { check_exception_reaches_the_caller({.threads = 3}); }

#ifdef _OPENMP
TEST_CASE("an expression is evaluated inside a user's OpenMP region", "[openmp]") {
    const fixture f;
    const auto e = f.chain();
    const auto expected = values(e, {.threads = 1});
    std::atomic<int> right = 0;
#pragma omp parallel for num_threads(3)
    for (int i = 0; i < 5; ++i) right += values(e, {.threads = i}) == expected;
    CHECK(right == 5);
}
#endif

TEST_CASE("what a worker made for its last tile does not change the bits of its next") {
    const auto x = distinct<float, px::plain<2>>({5, 840});
    const auto sums = px::sum_pool(px::relu(x), {.size = {5, 21}});
    const auto spread = px::avg_pool_grad({1, 4'000'000}, sums, {.size = {1, 100'000}});
    const bool same = values(spread, {.threads = 1}) == values(spread, {.threads = 8, .parallel_for = in_turn});
    CHECK(same);
}
