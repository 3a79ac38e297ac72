// Keeps memory busy while a worker computes on what is already in its cache.
#pragma once

#include <poolx/detail/cpu/block.hpp>

namespace poolx::detail::inline POOLX_DETAIL_BUILD::host {

/// Fetches the next tile's input during all passes over this one. Kernels report their work, and the
/// pace is set so that the fetching ends with a tile that takes as much work as the last.
class prefetcher {
    static constexpr index_t line = 64;
    static constexpr index_t most_ranges = 64;

    struct range {
        std::uintptr_t next;
        std::uintptr_t end;
    };

public:
    prefetcher() {} // NOLINT(modernize-use-equals-default): the ranges need no clearing

    void start_tile() {
        last_work_ = std::exchange(work_, 0);
        bytes_ = count_ = current_ = 0;
    }

    void add(const void* first, index_t bytes) {
        if (count_ == most_ranges) return;
        const auto address = reinterpret_cast<std::uintptr_t>(first);
        ranges_[count_++] = {address, address + static_cast<std::uintptr_t>(bytes)};
        bytes_ += bytes;
    }

    /// A kernel's handle, which lives in its registers.
    class cursor {
    public:
        /// `cost` is about the number of loads in one of the kernel's steps.
        POOLX_DETAIL_INLINE cursor(prefetcher& owner, index_t cost) : owner_(owner), cost_(cost) {
            if (owner.current_ == owner.count_ || owner.last_work_ == 0) return;
            const index_t bytes = owner.bytes_ * cost / owner.last_work_ + 1;
            lines_ = (bytes + line - 1) / line;
            stride_ = static_cast<std::uintptr_t>(lines_ == 1 ? bytes : (bytes + lines_ - 1) / lines_);
            range_ = owner.ranges_[owner.current_];
        }

        cursor(const cursor&) = delete;
        cursor& operator=(const cursor&) = delete;

        POOLX_DETAIL_INLINE ~cursor() {
            owner_.work_ += steps_ * cost_;
            if (lines_ > 0) owner_.ranges_[owner_.current_] = range_;
        }

        POOLX_DETAIL_INLINE void advance(index_t steps) {
            steps_ += steps;
            if (lines_ == 0) return;
            index_t left = lines_;
            do {
                for (index_t step = 0; step < steps; ++step, range_.next += stride_)
                    __builtin_prefetch(reinterpret_cast<const void*>(range_.next), 0, 2); // NOLINT(*-int-to-ptr)
            } while (--left > 0);
            if (range_.next < range_.end) [[likely]]
                return;
            if (++owner_.current_ == owner_.count_) {
                lines_ = 0;
            } else {
                range_ = owner_.ranges_[owner_.current_];
            }
        }

    private:
        prefetcher& owner_;
        index_t cost_;
        index_t steps_ = 0;
        index_t lines_ = 0;
        std::uintptr_t stride_ = 0;
        range range_{};
    };

private:
    range ranges_[most_ranges];
    index_t count_ = 0;
    index_t current_ = 0;
    index_t bytes_ = 0;
    index_t work_ = 0;
    index_t last_work_ = 0;
};

} // namespace poolx::detail::inline POOLX_DETAIL_BUILD::host
