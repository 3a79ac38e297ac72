// Lists the launches of one row without a GPU, for tests/cuda/check_kernels.py. It is linked with rows.cpp, built for
// the host. A sample of each launch's warps runs, to count the turns of their loops.
#include <poolx/cuda/cuda.hpp>

#include <chrono>
#include <sstream>

struct call;
extern "C" const char* poolx_run(const call* c);

namespace {

namespace gpu = poolx::detail::gpu;

std::ostringstream listing;

/// A warp takes as many turns as its busiest thread.
bool list_launch(const gpu::observed_launch& launch) {
    constexpr int warp = 32;
    constexpr int samples = 200;
    std::array<double, std::size(gpu::counted_turns)> turns{};
    for (std::int64_t sample = 0; sample < samples; ++sample) {
        const int first = static_cast<int>(sample * 1'000'003 % gpu::groups_of(warp, launch.threads)) * warp;
        std::array<std::int64_t, turns.size()> most{};
        for (int thread = first; thread < std::min(first + warp, launch.threads); ++thread) {
            std::ranges::fill(gpu::counted_turns, 0);
            launch.body(thread);
            for (std::size_t depth = 0; depth < most.size(); ++depth)
                most[depth] = std::max(most[depth], gpu::counted_turns[depth]);
        }
        for (std::size_t depth = 0; depth < most.size(); ++depth)
            turns[depth] += static_cast<double>(most[depth]) / samples;
    }
    listing << launch.type.name() << ' ' << launch.threads;
    for (const double count : turns) listing << ' ' << count;
    listing << '\n';
    return false;
}

} // namespace

/// One line for each launch: its kernel's type, its threads, and a thread's turns at each depth.
extern "C" const char* poolx_list_launches(const call* c) {
    static std::string text;
    listing.str("");
    gpu::launch_observer = list_launch;
    const char* problem = poolx_run(c);
    text = listing.str();
    return problem == nullptr ? text.c_str() : nullptr;
}

/// The least microseconds that a call takes, apart from its launches and its allocations on the device.
extern "C" double poolx_time_planning(const call* c) {
    gpu::launch_observer = [](const gpu::observed_launch& /*launch*/) { return false; };
    alignas(gpu::packet_bytes) static char never_touched[gpu::packet_bytes];
    gpu::stand_in_memory = never_touched;
    double least = 1e9;
    for (int turn = 0; turn < 200; ++turn) {
        const auto start = std::chrono::steady_clock::now();
        poolx_run(c);
        least = std::min(least,
                         std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count());
    }
    gpu::stand_in_memory = nullptr;
    return least;
}
