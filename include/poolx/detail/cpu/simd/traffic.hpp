// How a worker deals with memory beyond its cache: it reads ahead, and writes large results past the cache.
#pragma once

#include <poolx/detail/cpu/simd/vectors.hpp>

namespace poolx::detail::inline POOLX_DETAIL_BUILD::host {

/// Fetches the next tile's input during all passes over this one. Kernels report their work, and the
/// pace is set so that the fetching ends with a tile that takes as much work as the last.
class prefetcher {
    /// Memory delivers several streams faster than one.
    static constexpr index_t streams = 4;
    static constexpr index_t most_pieces = 1024;

public:
    static constexpr index_t piece = 1024;

    prefetcher() {} // NOLINT(modernize-use-equals-default): the pieces need no clearing

    /// Empties the queue. False if the last tile's kernels reported no work, and so would fetch nothing.
    bool start_queue() {
        count_ = 0;
        return work_ > 0;
    }

    /// Queues at least one `piece` of memory.
    POOLX_DETAIL_BOOKKEEPING void add(const void* first, index_t bytes) {
        for (index_t offset = 0; offset < bytes && count_ < most_pieces; offset += piece)
            pieces_[count_++] = static_cast<const std::byte*>(first) + lesser(offset, bytes - piece);
    }

    /// Starts on what was queued.
    void start_tile() {
        const index_t last_work = std::exchange(work_, 0);
        per_stream_ = count_ / streams;
        position_ = 0;
        pace_ = last_work == 0 ? 0 : static_cast<float>(count_ * piece * fraction) / static_cast<float>(last_work);
    }

    /// A kernel's handle. It takes two registers.
    class cursor {
    public:
        /// The kernel will take `steps` steps of about `cost` loads each.
        POOLX_DETAIL_INLINE cursor(prefetcher& owner, index_t steps, index_t cost)
            : owner_(owner), per_step_(static_cast<index_t>(owner.pace_ * static_cast<float>(cost))),
              credit_(owner.credit_) {
            owner.work_ += steps * cost;
        }

        cursor(const cursor&) = delete;
        cursor& operator=(const cursor&) = delete;
        POOLX_DETAIL_INLINE ~cursor() { owner_.credit_ = credit_; }

        POOLX_DETAIL_INLINE void advance() {
            for (credit_ -= per_step_; credit_ < 0; credit_ += streams * burst * fraction) owner_.fetch();
        }

    private:
        prefetcher& owner_;
        index_t per_step_;
        index_t credit_;
    };

private:
    /// The pace counts such fractions of a byte.
    static constexpr index_t fraction = 16;
    /// The bytes of each stream that are asked for at once.
    static constexpr index_t burst = 2 * cache_line;

    POOLX_DETAIL_INLINE void fetch() {
        const auto number = static_cast<index_t>(position_ / piece);
        const std::size_t offset = position_ % piece;
        if (number >= per_stream_) return;
        position_ += burst;
        POOLX_DETAIL_UNROLL
        for (index_t s = 0; s < streams; ++s) {
            const std::byte* first = pieces_[s * per_stream_ + number] + offset;
            POOLX_DETAIL_UNROLL
            for (index_t j = 0; j < burst; j += cache_line) __builtin_prefetch(first + j, 0, 2);
        }
    }

    index_t count_ = 0;
    index_t per_stream_ = 0;
    std::size_t position_ = 0;
    index_t work_ = 0;
    index_t credit_ = 0;
    /// The bytes to fetch for each unit of work.
    float pace_ = 0;
    const std::byte* pieces_[most_pieces];
};

#if defined(POOLX_DETAIL_LANES) && defined(__SSE2__)
inline constexpr bool can_stream = true;
#else
inline constexpr bool can_stream = false;
#endif

/// Stores that bypass the cache spare a large result the reading of each line before it is written.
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

    bool may_stream_to(const void* target) const {
        return can_stream && reinterpret_cast<std::uintptr_t>(target) - streamed_first_ < streamed_bytes_;
    }

    /// Whether to stream rows that start at `target`. Only whole lines gain by it, so `bytes` is the bitwise or of
    /// their length and distances.
    bool takes_streamed(const void* target, index_t bytes) {
        const bool aligned = (reinterpret_cast<std::uintptr_t>(target) | static_cast<std::uintptr_t>(bytes)) % cache_line == 0;
        if (!aligned || !may_stream_to(target)) return false;
        return has_streamed = true;
    }

    bool has_streamed = false;

private:
    std::uintptr_t streamed_first_ = 0;
    std::uintptr_t streamed_bytes_ = 0;
};

} // namespace poolx::detail::inline POOLX_DETAIL_BUILD::host
