// oneTBB in place of OpenMP, for a program that already has its threads.
#include <poolx/poolx.hpp>

#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>

#include <algorithm>
#include <atomic>
#include <iostream>
#include <random>

namespace px = poolx;

int main() {
    px::tensor<float, px::nhwc> x({4, 256, 256, 16});
    std::ranges::generate(x, [random = std::minstd_rand()]() mutable { return static_cast<float>(random()); });
    const auto smoothed = px::avg_pool(x, {.size = 3, .stride = 2, .padding = px::same});

    tbb::task_arena arena(2);
    std::atomic<int> calls = 0;
    const px::cpu in_arena{
        .threads = arena.max_concurrency(),
        .parallel_for =
            [&](int workers, const std::function<void(int)>& work) {
                ++calls;
                arena.execute([&] { tbb::parallel_for(0, workers, work); });
            },
    };

    const auto y = px::eval(smoothed, in_arena);
    const bool same = std::ranges::equal(y, px::eval(smoothed, px::cpu{.threads = 1}));
    std::cout << "oneTBB ran " << calls << " parallel loop(s); the result " << (same ? "equals" : "differs from")
              << " that of one thread\n";
    return same && calls > 0 ? 0 : 1;
}
