// How a worker deals with memory beyond its cache: it reads ahead, and writes large results past the cache.
#pragma once

#include <poolx/cpu/calls.hpp>

#include <limits>
#include <utility>

namespace poolx::detail::host::inline POOLX_DETAIL_ENGINE {

/// Fetches the next tile's input during all passes over this one. Kernels report their work, and the
/// pace is set so that the fetching ends with a tile that takes as much work as the last.
class prefetcher {
public:
    /// The queue lists memory in pieces of this size.
    static constexpr index_t piece = 8 * cache_line;

    prefetcher() {} // NOLINT(modernize-use-equals-default): the queue needs no clearing

    /// Empties the queue. False if the last tile's kernels reported no work, and so would fetch nothing.
    bool start_queue() {
        count_ = 0;
        return work_ > 0;
    }

    /// Queues at least a `piece`.
    [[gnu::noinline]] void add(const std::byte* first, index_t bytes) {
        index_t count = count_;
        for (index_t at = 0; at < bytes && count < most_pieces; at += piece)
            queue_[count++] = first + lesser(at, bytes - piece);
        count_ = count;
    }

    void start_tile() {
        const index_t last_work = std::exchange(work_, 0);
        each_ = count_ / streams;
        done_ = 0;
        credit_ = 0;
        pace_ = each_ == 0 ? 0 : static_cast<float>(each_ * bursts_per_piece * unit) / static_cast<float>(last_work);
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
                if (!owner_.fetch()) {
                    credit_ = std::numeric_limits<index_t>::max();
                    return;
                }
            } while ((credit_ += unit) < 0);
        }

    private:
        prefetcher& owner_;
        index_t per_step_;
        index_t credit_;
    };

private:
    /// Memory delivers several streams faster than one, so a burst takes a little of each quarter of the queue.
    static constexpr index_t streams = 4;
    static constexpr index_t burst = 2 * cache_line;
    static constexpr index_t bursts_per_piece = piece / burst;
    static constexpr index_t most_pieces = 1024;
    /// The credit for one burst.
    static constexpr index_t unit = 4096;

    /// False at the end of the queue.
    POOLX_DETAIL_INLINE bool fetch() {
        const auto number = static_cast<index_t>(done_ / bursts_per_piece);
        if (number >= each_) return false;
        const std::size_t offset = done_++ % bursts_per_piece * burst;
        POOLX_DETAIL_UNROLL
        for (index_t s = 0; s < streams; ++s) {
            const std::byte* first = queue_[s * each_ + number] + offset;
            __builtin_prefetch(first, 0, 2);
            __builtin_prefetch(first + cache_line, 0, 2);
        }
        return true;
    }

    index_t count_ = 0;
    /// The pieces of each stream.
    index_t each_ = 0;
    std::size_t done_ = 0;
    index_t work_ = 0;
    index_t credit_ = 0;
    /// The credit that a unit of work uses up.
    float pace_ = 0;
    const std::byte* queue_[most_pieces];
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
