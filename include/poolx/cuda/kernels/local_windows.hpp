// The windows of one launch in 32 bits, with positions counted from the box that it reads.
#pragma once

#include <poolx/cuda/kernels/indexing.hpp>
#include <poolx/cuda/lower/sources.hpp>
#include <poolx/window/geometry.hpp>

#include <optional>
#include <vector>

namespace poolx::detail::gpu {

/// The taps of one window that lie inside the input.
struct tap_run {
    int first;
    int count;
    /// How many taps lie in the padding before `first`.
    int skipped;
};

struct local_axis {
    int input = 1;
    int output = 1;
    int size = 1;
    /// Window o starts at origin + o * stride; a bin at origin + (phase + o * stride) / bins.
    int stride = 1;
    int origin = 0;
    int phase = 0;
    int padded_end = 0;
    bool adaptive = false;
    bool count_padding = false;
    divisor dilation{};
    divisor bins{};
    /// What one step along this axis adds to a tap's number.
    index_t tap_step = 0;

    static local_axis untouched(int extent) { return {.input = extent, .output = extent}; }
    static local_axis whole(int extent) { return {.input = extent, .size = extent}; }

    bool is_untouched() const { return size == 1 && stride == 1 && !adaptive; }
    bool is_whole() const { return output == 1 && size == input; }

    POOLX_DETAIL_DEVICE int start(int o) const {
        return origin + (adaptive ? bins.quotient(phase + o * stride) : o * stride);
    }

    POOLX_DETAIL_DEVICE tap_run taps(int o) const {
        const int first = start(o);
        if (adaptive) return {first, origin + bins.quotient_up(phase + (o + 1) * stride) - first, 0};
        const int before = most(-first, 0);
        if (dilation.value() == 1) return {first + before, least(size, input - first) - before, before};
        const int skipped = dilation.quotient_up(before);
        const int end = least(size, dilation.quotient(input - first - 1) + 1);
        return {first + skipped * dilation.value(), end - skipped, skipped};
    }

    /// This axis's factor of a mean's divisor. That of a lone window is in `local_windows::count`.
    POOLX_DETAIL_DEVICE int count(int o) const {
        if (output == 1) return 1;
        return count_padding ? least(size, dilation.quotient(padded_end - start(o) - 1) + 1) : taps(o).count;
    }

    /// The same for one of several windows with stride 1 and no dilation.
    POOLX_DETAIL_DEVICE int sliding_count(int o) const {
        return least(origin + o + size, count_padding ? padded_end : input) -
               (count_padding ? origin + o : most(origin + o, 0));
    }
};

/// Adjacent axes that windows leave alone, or cover whole, are joined.
struct local_windows {
    std::vector<local_axis> axes;
    index_t count = 1;
    index_t first_tap = 0;

    void append(const local_axis& axis) {
        if (axis.input == 1 && axis.output == 1) return;
        if (!axes.empty() && axes.back().is_untouched() && axis.is_untouched()) {
            axes.back() = local_axis::untouched(axes.back().input * axis.input);
        } else if (!axes.empty() && axes.back().is_whole() && axis.is_whole() &&
                   axes.back().tap_step == axis.tap_step * axis.size) {
            axes.back() = local_axis::whole(axes.back().input * axis.input);
            axes.back().tap_step = axis.tap_step;
        } else {
            axes.push_back(axis);
        }
    }
};

/// Narrows one axis of `region` to what the windows of `part` read; for a lone window, to its taps.
template <std::size_t R>
void narrow_region(const geometry<R>& windows, const box<R>& part, std::size_t axis, box<R>& region) {
    if (part.extents[axis] == 1) {
        const progression taps = windows[axis].taps(part.origin[axis]);
        region.origin[axis] = taps.first;
        region.extents[axis] = (taps.count - 1) * taps.step + 1;
    } else {
        const box<R> spanned = windows.input_region(part);
        region.origin[axis] = spanned.origin[axis];
        region.extents[axis] = spanned.extents[axis];
    }
}

template <std::size_t R>
box<R> region_read(const geometry<R>& windows, const box<R>& part) {
    box<R> region;
    for (std::size_t axis = 0; axis < R; ++axis) gpu::narrow_region(windows, part, axis, region);
    return region;
}

/// Takes along the positions after the last window, or a dense operand X would look strided and be staged. A placed
/// tile or a buffer may not hold them.
template <class X, std::size_t R>
box<R> region_to_read(const X& x, const geometry<R>& windows, const box<R>& part, box<R> region) {
    if (!gpu::can_give_all(x)) return region;
    for (std::size_t a = 0; a < R; ++a) {
        if (part.extents[a] > 1 && part.extents[a] == windows[a].output) region.extents[a] = windows[a].input;
    }
    return region;
}

/// Two or more windows, from window `first` on. Nothing if their positions do not fit 32 bits.
inline std::optional<local_axis> sliding_axis(const axis_geometry& g, index_t first, index_t windows, index_t origin,
                                              index_t extent, bool count_padding) {
    const index_t stride = g.adaptive ? g.input : g.stride;
    const index_t tail = g.adaptive ? g.input + 2 * g.output : g.span();
    if (tail > index_limit || stride > (index_limit - tail) / (windows - 1)) return std::nullopt;
    const index_t start = g.start(first) - origin;
    return local_axis{.input = narrow(extent),
                      .output = narrow(windows),
                      .size = narrow(g.size),
                      .stride = narrow(stride),
                      .origin = narrow(start),
                      .phase = g.adaptive ? narrow(first * g.input % g.output) : 0,
                      .padded_end = narrow(lesser(g.input + g.after - origin, start + index_limit)),
                      .adaptive = g.adaptive,
                      .count_padding = count_padding && !g.adaptive,
                      .dilation = divisor(narrow(g.dilation)),
                      .bins = divisor(g.adaptive ? narrow(g.output) : 1)};
}

/// `region` has at most `index_limit` elements. Along the axis of a lone window it may hold only some of the taps.
template <std::size_t R>
std::optional<local_windows> localise(const geometry<R>& windows, const box<R>& part, const box<R>& region,
                                      bool count_padding) {
    const shape<R> tap_steps = detail::dense_strides(windows.sizes());
    local_windows local;
    local.axes.reserve(R);
    for (std::size_t a = 0; a < R; ++a) {
        const axis_geometry& g = windows[a];
        std::optional<local_axis> axis;
        if (part.extents[a] == 1) {
            axis = local_axis::whole(narrow(region.extents[a]));
            axis->size = narrow(ceil_div(region.extents[a], g.dilation));
            if (axis->size > 1) axis->dilation = divisor(narrow(g.dilation));
            local.count *= g.divisor(part.origin[a], count_padding);
            local.first_tap += g.tap_at(part.origin[a], region.origin[a]) * tap_steps[a];
        } else {
            axis = gpu::sliding_axis(g, part.origin[a], part.extents[a], region.origin[a], region.extents[a],
                                     count_padding);
        }
        if (!axis) return std::nullopt;
        axis->tap_step = tap_steps[a];
        local.append(*axis);
    }
    return local;
}

/// Windows over the three middle axes of (outer, depth, height, width, inner), which is every
/// layout with up to three spatial axes.
struct volume_windows {
    static constexpr int rank = 5;
    static constexpr int width = 3;
    static constexpr int inner = 4;

    local_axis axes[rank];
    index_t count = 1;

    point<rank> each(int local_axis::* member) const {
        point<rank> values;
        for (int a = 0; a < rank; ++a) values[a] = axes[a].*member;
        return values;
    }
    point<rank> input() const { return each(&local_axis::input); }
    point<rank> output() const { return each(&local_axis::output); }
    point<rank> sizes() const { return each(&local_axis::size); }
};

inline std::optional<volume_windows> as_volume(const local_windows& local) {
    volume_windows volume;
    volume.count = local.count;
    auto first = local.axes.begin();
    auto end = local.axes.end();
    if (first != end && (end - 1)->is_untouched()) volume.axes[volume_windows::inner] = *--end;
    if (first != end && first->is_untouched()) volume.axes[0] = *first++;
    if (end - first > 3) return std::nullopt;
    for (int a = volume_windows::width; end != first; --a) volume.axes[a] = *--end;
    return volume;
}

} // namespace poolx::detail::gpu
