// What all the memory behind a source or a sink allows a kernel to do.
#pragma once

#include <poolx/cuda/operands/packet.hpp>

namespace poolx::detail::gpu {

template <std::size_t R>
class access {
public:
    /// Adds some memory. Unless it `may_repeat` along the last axis, packets need the stride 1 there.
    POOLX_DETAIL_BOOKKEEPING void note(const void* data, std::size_t element_bytes, const point<R>& strides,
                                       bool may_repeat) {
        const int last = strides[R - 1];
        const bool repeats = may_repeat && last == 0;
        const auto lanes_in = [&](std::uintptr_t bytes) {
            const std::uintptr_t aligned_to = bytes & (~bytes + 1);
            return repeats || bytes % packet_bytes == 0 ? any : most(static_cast<int>(aligned_to / element_bytes), 1);
        };
        lanes_ = last == 1 || repeats ? least(lanes_, lanes_in(reinterpret_cast<std::uintptr_t>(data))) : 1;
        for (std::size_t a = 0; a + 1 < R; ++a) {
            axis& along = axes_[a];
            along.lanes = least(along.lanes, lanes_in(static_cast<std::uintptr_t>(strides[a]) * element_bytes));
            if (last == 0 && strides[a] == 0) continue;
            const int length = last != 0 && strides[a] % last == 0 ? strides[a] / last : 0;
            along.length = along.length == any || along.length == length ? length : 0;
        }
    }

    /// For a source that works out positions of its own.
    void forbid_joins() {
        for (axis& each : axes_) each.length = 0;
    }
    void forbid_packets() { lanes_ = 1; }

    /// Whether a step along this axis is the same as `length` steps along the last, which may then stand for both.
    bool can_join(std::size_t a, int length) const { return axes_[a].length == any || axes_[a].length == length; }

    /// Whether, in a box of these extents, packets may start at each multiple of `lanes` along the last axis.
    bool allows_packets(int lanes, const point<R>& extents) const {
        bool allows = lanes_ >= lanes;
        for (std::size_t a = 0; a + 1 < R; ++a) allows = allows && (extents[a] == 1 || axes_[a].lanes >= lanes);
        return allows;
    }

    /// The same, and the packets fill the rows.
    bool has_whole_packets(int lanes, const point<R>& extents) const {
        return extents[R - 1] % lanes == 0 && allows_packets(lanes, extents);
    }

private:
    static constexpr int any = std::numeric_limits<int>::max();

    struct axis {
        int lanes = any;
        int length = any;
    };

    int lanes_ = any;
    axis axes_[R];
};

/// A source or a sink, with what its memory allows.
template <class Operand, std::size_t R>
struct with_access {
    Operand operand;
    access<R> memory;
};

} // namespace poolx::detail::gpu
