// Stores that bypass the cache. They spare a large result the reading of each line before it is written.
#pragma once

#include <poolx/detail/cpu/lanes.hpp>
#include <poolx/detail/cpu/prefetch.hpp>

namespace poolx::detail::inline POOLX_DETAIL_BUILD::host {

#if defined(POOLX_DETAIL_LANES) && defined(__SSE2__)
inline constexpr bool can_stream = true;
#else
inline constexpr bool can_stream = false;
#endif

/// How one worker's kernels deal with memory beyond the cache.
class traffic : public prefetcher {
public:
    traffic() = default;
    traffic(const traffic&) = delete;
    traffic& operator=(const traffic&) = delete;

    ~traffic() {
#if defined(POOLX_DETAIL_LANES) && defined(__SSE2__)
        // Other threads see streamed stores only after this.
        if (streamed_bytes_ > 0) _mm_sfence();
#endif
    }

    void stream_to(const void* first, index_t bytes) {
        streamed_first_ = reinterpret_cast<std::uintptr_t>(first);
        streamed_bytes_ = static_cast<std::uintptr_t>(bytes);
    }

    bool streams_to(const void* target) const {
        return can_stream && reinterpret_cast<std::uintptr_t>(target) - streamed_first_ < streamed_bytes_;
    }

    /// Whether to stream rows that start at `target`, whose length and distances are among `bytes`: only whole
    /// lines gain by it.
    bool streams_lines(const void* target, std::same_as<index_t> auto... bytes) const {
        return streams_to(target) &&
               (reinterpret_cast<std::uintptr_t>(target) | static_cast<std::uintptr_t>((bytes | ...))) % cache_line ==
                   0;
    }

private:
    std::uintptr_t streamed_first_ = 0;
    std::uintptr_t streamed_bytes_ = 0;
};

#ifdef POOLX_DETAIL_LANES

/// A streamed vector must be aligned.
template <class T, class Lane>
POOLX_DETAIL_INLINE void store_or_stream(T* to, const batch<Lane>& v, all_lanes count, [[maybe_unused]] bool streamed) {
#ifdef __SSE2__
    if constexpr (sizeof(T) == sizeof(Lane)) {
        if (streamed) return host::store_past_cache(to, host::as<raw<float>>(v.data));
    }
#endif
    host::store_lanes(to, v, count);
}

template <class T, class Lane>
POOLX_DETAIL_INLINE void store_or_stream(T* to, const batch<Lane>& v, index_t count, bool streamed) {
    if (streamed && count == lanes_of<Lane>) return host::store_or_stream(to, v, all_lanes{}, true);
    host::store_lanes(to, v, count);
}

#endif

} // namespace poolx::detail::inline POOLX_DETAIL_BUILD::host
