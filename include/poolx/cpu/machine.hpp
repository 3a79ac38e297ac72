// All that the engine assumes of the processor. Sizes are in bytes, and so is work: as many as take as long to move.
#pragma once

#include <poolx/tensor/index_math.hpp>

#if __has_include(<unistd.h>)
#include <unistd.h>
#endif

namespace poolx::detail::host::inline POOLX_DETAIL_ENGINE {

inline constexpr double kibibyte = 1024;

struct machine {
    // The caches, for one core. These are common sizes, for a system that does not tell.
    double first_level = 32 * kibibyte;
    double second_level = 512 * kibibyte;
    double last_level = 32768 * kibibyte;

    /// What the passes of one strip leave for each other, beside the streams that they read and write.
    double strip() const { return 0.75 * first_level; }
    /// What a tile should hold. The next one is fetched meanwhile.
    double tile() const { return 0.625 * second_level; }
    /// Fetching a larger one ahead would push the present one out.
    double prefetched_tile() const { return tile(); }
    /// Work that moves less is likely to find it in the cache, where prefetching only costs.
    double cached() const { return 0.75 * last_level; }
    /// What the buffers between stages should stay within.
    double buffers() const { return last_level / 4; }

    /// What a sliding kernel should read down its columns before it goes on, so that the next ones find it.
    double plane_block() const { return first_level / 3; }

    /// Whether a result would have left the cache by the time that it is next read.
    bool evicts(double result, double all_moved) const { return result >= buffers() && all_moved >= cached(); }

    /// Choosing tiles takes longer than so little work could gain.
    static constexpr double least_tiled = 16 * kibibyte;
    /// Waking a second thread takes longer than less work does.
    static constexpr double least_shared = 224 * kibibyte;
    /// What the caller spends on waking the others and on waiting for them, while they work.
    static constexpr double leading = 32 * kibibyte;
    /// What each further thread should have to do, if it waits already or must be started.
    static constexpr double least_share = 64 * kibibyte;
    static constexpr double least_share_of_new_thread = 8192 * kibibyte;
    /// In a shorter share, fetching a task's data from another core's cache takes longer than waiting for that core.
    static constexpr double least_stolen_share = 2048 * kibibyte;
    /// A task pays for its bookkeeping if it moves this much, or if it works this much.
    static constexpr double least_task_size = 80 * kibibyte;
    static constexpr double least_task_work = 256 * kibibyte;
    /// More stretches than this at once come slower than they do a few at a time.
    static constexpr index_t most_streams = 36;
    static constexpr index_t most_streams_from_memory = 12;
    /// Rows that are longer than this are read faster in order than down their columns.
    static constexpr index_t widest_plane = 1024;
    /// What it costs to start on another stretch of adjacent elements, in memory, in the cache and in scratch.
    static constexpr double jump_in_memory = 768;
    static constexpr double jump_in_cache = 96;
    static constexpr double jump_in_scratch = 32;
};

inline const machine& this_machine() {
    static const machine found = [] {
        machine m;
#ifdef _SC_LEVEL1_DCACHE_SIZE
        // The system adds up the caches of a whole socket, of which a core reaches only its own part quickly.
        const auto ask = [](int name, double& size, double most) {
            if (const auto told = static_cast<double>(sysconf(name)); told > 0) size = told < most ? told : most;
        };
        ask(_SC_LEVEL1_DCACHE_SIZE, m.first_level, 64 * kibibyte);
        ask(_SC_LEVEL2_CACHE_SIZE, m.second_level, 1024 * kibibyte);
        ask(_SC_LEVEL3_CACHE_SIZE, m.last_level, m.last_level);
#endif
        return m;
    }();
    return found;
}

} // namespace poolx::detail::host::inline POOLX_DETAIL_ENGINE
