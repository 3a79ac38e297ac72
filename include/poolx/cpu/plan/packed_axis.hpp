// Dilated windows read a few blocks that lie far apart. Packed side by side, those serve the same windows with a small
// dilation.
#pragma once

#include <poolx/cpu/plan/loops.hpp>
#include <poolx/window/geometry.hpp>

namespace poolx::detail::host::inline POOLX_DETAIL_ENGINE {

/// A range of targets along one axis, as a geometry of its own. Every tap keeps its number, and stays inside the input
/// or outside.
class packed_axis {
public:
    packed_axis() = default;
    POOLX_DETAIL_BOOKKEEPING packed_axis(const axis_geometry& g, direction way, index_t first, index_t count)
        : windows(g), spreads_(way == direction::spread) {
        if (spreads_) {
            pack_windows(g, first, count);
        } else {
            pack_inputs(g, first, count);
        }
    }

    /// The real sources of the packed ones from this one on, for as long as they are adjacent.
    progression run(index_t source) const {
        const index_t at = source + low_;
        const index_t left = sources() - source;
        if (!spreads_) {
            const index_t tap = at / windows.dilation;
            return {start_ + at + tap * gap_, gap_ == 0 ? left : (tap + 1) * windows.dilation - at, 1};
        }
        const index_t tap = first_tap_inside(at, windows.dilation);
        return {at - tap * gap_, gap_ == 0 || tap == 0 ? left : end_of_block(tap) - at, 1};
    }

    index_t sources() const { return spreads_ ? windows.output : windows.input; }
    index_t blocks() const { return gap_ == 0 ? 1 : windows.size; }

    axis_geometry windows;

private:
    void pack_inputs(const axis_geometry& g, index_t first, index_t count) {
        const index_t block = (count - 1) * g.stride + 1;
        start_ = g.start(first);
        windows.output = count;
        windows.dilation = lesser(g.dilation, block);
        gap_ = g.size == 1 ? 0 : g.dilation - windows.dilation;
        const auto packed = [&](index_t position) {
            const index_t period = windows.dilation + gap_;
            const index_t at = greater(position - start_, 0);
            return lesser(at / period * windows.dilation + lesser(at % period, windows.dilation),
                          windows.span() - 1 + block);
        };
        windows.before = low_ = packed(0);
        windows.input = packed(g.input) - low_;
        windows.after = packed(g.input + g.after) - packed(g.input);
    }

    /// The gaps are whole strides, so that the windows stay a stride apart.
    void pack_windows(const axis_geometry& g, index_t first, index_t count) {
        const index_t lead = (first + g.before) % g.stride;
        start_ = first + g.before - lead;
        gap_ = g.size == 1 ? 0 : greater(g.dilation - count - lead, 0) / g.stride;
        windows.dilation -= gap_ * g.stride;
        const auto packed = [&](index_t window) {
            const index_t tap = first_tap_inside(window, g.dilation);
            return tap == 0 ? window : lesser(window + tap * gap_, end_of_block(tap));
        };
        const progression near = g.spanning(first - lead, first + count - 1);
        low_ = packed(near.first);
        windows.input = count;
        windows.output = packed(near.first + near.count) - low_;
        windows.before = first + g.before - low_ * g.stride;
        windows.after = 0;
        if (windows.output > 0) return;
        // A plan needs a window, so there is one that ends before the input.
        windows.output = 1;
        windows.before = windows.span();
        low_ = gap_ = 0;
    }

    index_t first_tap_inside(index_t window, index_t dilation) const {
        return lesser(ceil_div(greater(start_ - window * windows.stride, 0), dilation), windows.size - 1);
    }
    /// The first packed window whose earlier tap is inside.
    index_t end_of_block(index_t tap) const { return ceil_div(start_ - (tap - 1) * windows.dilation, windows.stride); }

    bool spreads_ = false;
    /// Where the first target's window starts; or the first target, counted from the start of window 0.
    index_t start_ = 0;
    /// The sources that are left out between two blocks.
    index_t gap_ = 0;
    /// The packed sources that would lie before the first real one.
    index_t low_ = 0;
};

/// The extents of the patches of the result that are packed one by one. All 0 if packing does not pay.
POOLX_DETAIL_BOOKKEEPING inline dims choose_patch(std::size_t rank, const axis_geometry* windows, direction way) {
    // In elements: the hull that a tile may hold, the sources of a patch, and what it costs to start on a block.
    constexpr double most_held = 256 * 1024;
    constexpr double most_packed = 96 * 1024;
    constexpr double block_cost = 2048;
    std::size_t last = rank;
    for (std::size_t axis = 0; axis < rank; ++axis) {
        if (windows[axis].adaptive || windows[axis].input == 0) return {};
        if (windows[axis].size > 1 && windows[axis].dilation > 1) last = axis;
    }
    if (last == rank || way == direction::counted) return {};

    const bool spreads = way == direction::spread;
    const auto volume = [&](const dims& patch, bool is_packed) {
        double all = 1;
        for (std::size_t axis = 0; axis < rank; ++axis) {
            const axis_geometry& g = windows[axis];
            const index_t block = spreads ? patch[axis] : (patch[axis] - 1) * g.stride + 1;
            const index_t apart = is_packed ? lesser(g.dilation, block + (spreads ? g.stride - 1 : 0)) : g.dilation;
            const index_t hull = (g.size - 1) * apart + block;
            all *= static_cast<double>(spreads ? lesser(ceil_div(hull, g.stride), g.output) : lesser(hull, g.input));
        }
        return all;
    };
    dims patch = filled<most_axes>(1);
    dims least = patch;
    for (std::size_t axis = 0; axis < rank; ++axis) {
        patch[axis] = spreads ? windows[axis].input : windows[axis].output;
        if (axis > last) least[axis] = lesser(patch[axis], 8);
    }
    if (volume(least, false) <= most_held) return {};

    while (volume(patch, true) > most_packed) {
        // Planes are taken one by one, and rows are kept long.
        const auto urgency = [&](std::size_t axis) {
            if (patch[axis] == 1) return 0.0;
            return static_cast<double>(patch[axis]) * (axis + 1 == rank ? 0.25 : windows[axis].pools() ? 1 : most_held);
        };
        std::size_t cut = 0;
        for (std::size_t axis = 1; axis < rank; ++axis) cut = urgency(axis) > urgency(cut) ? axis : cut;
        if (patch[cut] == 1) break;
        patch[cut] = ceil_div(patch[cut], 2);
    }
    double blocks = 1;
    for (std::size_t axis = 0; axis < rank; ++axis)
        blocks *= static_cast<double>(packed_axis(windows[axis], way, 0, patch[axis]).blocks());
    return blocks > 1 && volume(patch, false) > 4 * (volume(patch, true) + block_cost * blocks) ? patch : dims{};
}

} // namespace poolx::detail::host::inline POOLX_DETAIL_ENGINE
