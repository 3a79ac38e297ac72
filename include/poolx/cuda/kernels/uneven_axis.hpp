// Any windows along one axis, dilated or adaptive too, in 32 bits.
#pragma once

#include <poolx/cuda/kernels/indexing.hpp>
#include <poolx/window/geometry.hpp>

#include <optional>

namespace poolx::detail::gpu {

/// Its functions count positions and windows from the first of a launch.
struct uneven_axis {
    int positions = 1;
    int windows = 1;
    int size = 1;
    int first_position = 0;
    int first_window = 0;
    /// Window o of the whole axis starts at o * stride / bins - before.
    divisor stride{};
    divisor bins{};
    divisor dilation{};
    int before = 0;
    bool adaptive = false;
    /// In the whole axis, a mean counts the taps in [counted_begin, counted_end).
    int counted_begin = 0;
    int counted_end = 1;

    POOLX_DETAIL_DEVICE int start(int o) const {
        return bins.quotient((first_window + o) * stride.value()) - before - first_position;
    }
    POOLX_DETAIL_DEVICE int count(int o) const {
        const int first = start(o) + first_position;
        if (adaptive) return bins.quotient_up((first_window + o + 1) * stride.value()) - first;
        return least(size, dilation.quotient_up(counted_end - first)) -
               dilation.quotient_up(most(counted_begin - first, 0));
    }
    POOLX_DETAIL_DEVICE int first_reader(int i) const {
        const int padded = first_position + i + before;
        const int reader = adaptive ? stride.quotient(padded * bins.value())
                                    : stride.quotient_up(most(padded - (size - 1) * dilation.value(), 0));
        return most(reader - first_window, 0);
    }
    POOLX_DETAIL_DEVICE int end_of_readers(int i) const {
        return least(stride.quotient_up((first_position + i + before + 1) * bins.value()) - first_window, windows);
    }
    /// The number of window o's tap at position i, or -1 between two taps.
    POOLX_DETAIL_DEVICE int tap_at(int o, int i) const {
        return dilation.remainder(i - start(o)) == 0 ? dilation.quotient(i - start(o)) : -1;
    }
};

/// Nothing if the whole axis does not fit.
inline std::optional<uneven_axis> narrow_axis(const axis_geometry& g, const progression& positions,
                                              const progression& windows, bool count_padding) {
    const index_t longest = greater(greater(g.input, g.span()), greater(g.stride, greater(g.before, g.after)));
    if (longest > index_limit / 8 || (g.adaptive && g.input + 1 > index_limit / (g.output + 1))) return std::nullopt;
    return uneven_axis{narrow(positions.count),
                       narrow(windows.count),
                       narrow(g.size),
                       narrow(positions.first),
                       narrow(windows.first),
                       divisor(narrow(g.adaptive ? g.input : g.stride)),
                       divisor(narrow(g.adaptive ? g.output : 1)),
                       divisor(narrow(g.dilation)),
                       narrow(g.before),
                       g.adaptive,
                       narrow(count_padding ? -g.before : 0),
                       narrow(g.input + (count_padding ? g.after : 0))};
}

} // namespace poolx::detail::gpu
