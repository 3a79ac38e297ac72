// A forked child finishes, and shares large work among threads, whatever its parent did.
#include "in_child.hpp"

#include <poolx/poolx.hpp>

#include <atomic>

#ifdef _OPENMP
#include <omp.h>
#endif

namespace {

bool pools() {
    poolx::tensor<float, poolx::plain<2>> x({1000, 1000});
    x(999, 999) = 7;
    return poolx::eval(poolx::max_pool(x, {.size = 2}), poolx::cpu{.threads = 2})(499, 499) == 7;
}

/// Whether a job of so many elements runs on a team, where there is OpenMP.
bool shares([[maybe_unused]] poolx::index_t size) {
#ifdef _OPENMP
    std::atomic<bool> is_shared = false;
    const auto note_team = [&is_shared](float v) {
        if (!is_shared && omp_get_num_threads() > 1) is_shared = true;
        return v + 1;
    };
    const poolx::tensor<float, poolx::plain<1>> x({size});
    return poolx::eval(poolx::map(note_team, x), poolx::cpu{.threads = 2})(size - 1) == 1 && is_shared;
#else
    return true;
#endif
}

bool finishes() { return pools() && shares(1 << 22); }

} // namespace

int main() {
    bool passed = true;
#if __has_include(<sys/single_threaded.h>)
    passed &= passes_in_child("before any thread, small work is still shared", [] { return shares(1 << 16); });
#endif
    passed &= start_own_team() > 0 && passes_in_child("after the program's own OpenMP", finishes);
    passed &= finishes() && passes_in_child("after poolx's", finishes);
    passed &=
        passes_in_child("a child of a child", [] { return finishes() && passes_in_child("its child", finishes); });
    return passed && finishes() ? 0 : 1;
}
