// How a worker deals with memory beyond its cache: it reads ahead, and writes large results past the cache.
#pragma once

#include <poolx/detail/cpu/calls.hpp>

#include <limits>
#include <utility>

namespace poolx::detail::host::inline POOLX_DETAIL_ENGINE {

/// Fetches the next tile's input during all passes over this one. Kernels report their work, and the
/// pace is set so that the fetching ends with a tile that takes as much work as the last.
class prefetcher {
public:
    /// The bytes that are asked for at once.
    static constexpr index_t burst = 4 * cache_line;

    prefetcher() {} // NOLINT(modernize-use-equals-default): the queue needs no clearing

    /// Empties the queue. False if the last tile's kernels reported no work, and so would fetch nothing.
    bool start_queue() {
        next_ = end_ = queue_;
        return work_ > 0;
    }

    /// Memory delivers several streams faster than one, so a long stretch is queued as interleaved parts.
    [[gnu::noinline]] void add(const std::byte* first, index_t bytes) {
        const index_t bursts = lesser(bytes / burst, queue_ + most_bursts - end_);
        const index_t each = bursts >= 64 ? bursts / streams : 0;
        for (index_t i = 0; i < each; ++i) {
            for (index_t s = 0; s < streams; ++s) *end_++ = first + (s * each + i) * burst;
        }
        for (index_t i = streams * each; i < bursts; ++i) *end_++ = first + i * burst;
    }

    void start_tile() {
        const index_t last_work = std::exchange(work_, 0);
        credit_ = 0;
        pace_ = end_ == next_ ? 0 : static_cast<float>((end_ - next_) * unit) / static_cast<float>(last_work);
    }

    /// A kernel's handle. Its rare path needs few registers, or the compiler would spill the kernel's own.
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
            if ((credit_ -= per_step_) >= 0) [[likely]]
                return;
            do {
                if (owner_.next_ == owner_.end_) {
                    credit_ = std::numeric_limits<index_t>::max();
                    return;
                }
                const std::byte* first = *owner_.next_++;
                POOLX_DETAIL_UNROLL
                for (index_t j = 0; j < burst; j += cache_line) __builtin_prefetch(first + j, 0, 2);
            } while ((credit_ += unit) < 0);
        }

    private:
        prefetcher& owner_;
        index_t per_step_;
        index_t credit_;
    };

private:
    static constexpr index_t streams = 4;
    static constexpr index_t most_bursts = 2048;
    /// The credit for one burst.
    static constexpr index_t unit = 4096;

    const std::byte** next_ = queue_;
    const std::byte** end_ = queue_;
    index_t work_ = 0;
    index_t credit_ = 0;
    /// The credit that a unit of work uses up.
    float pace_ = 0;
    const std::byte* queue_[most_bursts];
};

/// Stores that bypass the cache spare a large result the reading of each line before it is written.
class traffic : public prefetcher {
public:
    traffic() = default;
    traffic(const traffic&) = delete;
    traffic& operator=(const traffic&) = delete;
    ~traffic() {
        if (fence_ != nullptr) fence_();
    }

    /// Other threads see streamed stores only after the fence.
    void stream_to(const void* first, index_t bytes, void (*fence)()) {
        streamed_first_ = reinterpret_cast<std::uintptr_t>(first);
        streamed_bytes_ = static_cast<std::uintptr_t>(bytes);
        fence_ = fence;
    }

    bool may_stream_to(const void* target) const {
        return reinterpret_cast<std::uintptr_t>(target) - streamed_first_ < streamed_bytes_;
    }

    /// Whether to stream rows that start at `target`. Only whole lines gain by it, so `bytes` is the bitwise or of
    /// their length and distances.
    bool takes_streamed(const void* target, index_t bytes) {
        const bool aligned =
            (reinterpret_cast<std::uintptr_t>(target) | static_cast<std::uintptr_t>(bytes)) % cache_line == 0;
        if (!aligned || !may_stream_to(target)) return false;
        return has_streamed = true;
    }

    bool has_streamed = false;

private:
    std::uintptr_t streamed_first_ = 0;
    std::uintptr_t streamed_bytes_ = 0;
    void (*fence_)() = nullptr;
};

} // namespace poolx::detail::host::inline POOLX_DETAIL_ENGINE
