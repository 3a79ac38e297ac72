#include <poolx/poolx.hpp>

#include <catch2/catch_test_macros.hpp>

#include <algorithm>
#include <cfenv>
#include <thread>

#ifdef __SSE2__
#include <xmmintrin.h>
#endif

namespace {

/// The means of equal 2 x 2 blocks, enough of them for two threads.
auto means_of_blocks(float corner, float rest, const poolx::cpu& executor) {
    poolx::tensor<float, poolx::plain<2>> x({512, 512});
    for (poolx::index_t i = 0; i < x.size(); ++i) x.data()[i] = i % 2 == 0 && i / 512 % 2 == 0 ? corner : rest;
    return poolx::eval(poolx::avg_pool(x, {.size = 2}), executor);
}

/// Changes the caller's mode once the workers have started, and then changes it back.
void check_mode_reaches_workers(float corner, float rest, void (*change_mode)()) {
    const auto usual = means_of_blocks(corner, rest, {.threads = 2});
    std::fenv_t saved;
    std::fegetenv(&saved);
    const auto on_usual_threads = [&](int workers, const std::function<void(int)>& work) {
        for (int number = 0; number < workers; ++number)
            std::thread([&] { std::fesetenv(&saved), work(number); }).join();
    };
    change_mode();
    const auto alone = means_of_blocks(corner, rest, {.threads = 1});
    const auto shared = means_of_blocks(corner, rest, {.threads = 2});
    const auto by_user = means_of_blocks(corner, rest, {.threads = 2, .parallel_for = on_usual_threads});
    std::fesetenv(&saved);
    CHECK(alone(0, 0) != usual(0, 0));
    CHECK(std::ranges::count(shared, alone(0, 0)) == shared.size());
    CHECK(std::ranges::count(by_user, alone(0, 0)) == by_user.size());
}

} // namespace

TEST_CASE("workers round as the caller does") {
    check_mode_reaches_workers(1, 1e-10F, [] { std::fesetround(FE_UPWARD); });
}

#ifdef __SSE2__
TEST_CASE("workers flush to zero if the caller does") {
    check_mode_reaches_workers(1e-39F, 1e-39F, [] { _MM_SET_FLUSH_ZERO_MODE(_MM_FLUSH_ZERO_ON); });
}
#endif

TEST_CASE("a worker gets its own floating-point mode back") {
    std::vector<int> afterwards;
    const auto rounding_down = [&](int workers, const std::function<void(int)>& work) {
        std::thread([&] {
            std::fesetround(FE_DOWNWARD);
            for (int number = 0; number < workers; ++number) work(number), afterwards.push_back(std::fegetround());
        }).join();
    };
    (void)means_of_blocks(1, 1, {.threads = 2, .parallel_for = rounding_down});
    CHECK(afterwards == std::vector{FE_DOWNWARD, FE_DOWNWARD});
}
