// Which inputs an output reads, and which outputs read an input.
#pragma once

#include <poolx/tensor/index_math.hpp>

namespace poolx::detail {

/// The positions first, first + step, ...
struct progression {
    index_t first = 0;
    index_t count = 0;
    index_t step = 1;
};

/// The windows along one axis. Batch and channel axes have windows of one tap.
struct axis_geometry {
    index_t input = 1;
    index_t output = 1;
    index_t size = 1;
    index_t stride = 1;
    index_t dilation = 1;
    index_t before = 0;
    index_t after = 0;
    /// Uneven bins that divide the input; `size` is then the longest.
    bool adaptive = false;

    friend constexpr bool operator==(const axis_geometry&, const axis_geometry&) = default;

    POOLX_HOST_DEVICE static constexpr axis_geometry untouched(index_t extent) { return {extent, extent}; }

    POOLX_HOST_DEVICE constexpr bool pools() const { return size > 1 || stride > 1 || adaptive; }
    POOLX_HOST_DEVICE constexpr index_t span() const { return (size - 1) * dilation + 1; }

    /// The position of window o's tap 0, which may lie in the padding.
    POOLX_HOST_DEVICE constexpr index_t start(index_t o) const {
        return adaptive ? o * input / output : o * stride - before;
    }

    /// The positions inside the input that window o reads.
    POOLX_HOST_DEVICE constexpr progression taps(index_t o) const {
        index_t first = start(o);
        const index_t end = adaptive ? ceil_div((o + 1) * input, output) : lesser(first + span(), input);
        if (first < 0) first += ceil_div(-first, dilation) * dilation;
        return {first, first < end ? ceil_div(end - first, dilation) : 0, dilation};
    }

    /// The number, within window o, of the tap at a position.
    POOLX_HOST_DEVICE constexpr index_t tap_at(index_t o, index_t position) const {
        return ceil_div(position - start(o), dilation);
    }

    /// What a mean divides by. The overhang that ceil mode adds never counts.
    POOLX_HOST_DEVICE constexpr index_t divisor(index_t o, bool count_padding) const {
        if (!count_padding || adaptive) return taps(o).count;
        return lesser(size, ceil_div(input + after - start(o), dilation));
    }

    /// The windows whose span meets the positions [first, last].
    POOLX_HOST_DEVICE constexpr progression spanning(index_t first, index_t last) const {
        const index_t low =
            adaptive ? first * output / input : ceil_div(greater(first + before - span() + 1, 0), stride);
        const index_t end =
            adaptive ? ceil_div((last + 1) * output, input) : lesser(ceil_div(last + before + 1, stride), output);
        return {lesser(low, end), greater(end - low, 0), 1};
    }

    /// The windows that read position i.
    POOLX_HOST_DEVICE constexpr progression covers(index_t i) const {
        const progression near = spanning(i, i);
        if (dilation == 1) return near;
        progression hits{near.first, 0, 1};
        for (index_t o = near.first; o < near.first + near.count; ++o) {
            if (const index_t beyond = (i - start(o)) % dilation; beyond != 0) {
                o += (beyond - 1) / stride;
                continue;
            }
            if (hits.count == 1)
                return {hits.first, ceil_div(near.first + near.count - hits.first, o - hits.first), o - hits.first};
            hits = {o, 1, 1};
        }
        return hits;
    }

    /// A bound on the windows that read one position.
    constexpr index_t most_readers() const {
        return lesser(output, adaptive ? ceil_div(output, input) + 1 : lesser(size, ceil_div(span(), stride)));
    }

    /// The windows that lie wholly inside the input, evenly spaced.
    POOLX_HOST_DEVICE constexpr progression interior() const {
        if (adaptive) return {};
        const index_t first = ceil_div(before, stride);
        const index_t end = lesser(ceil_div(greater(input + before - span() + 1, 0), stride), output);
        return {first, greater(end - first, 0), 1};
    }
};

/// A grid of positions: a progression along each axis.
template <std::size_t R>
struct lattice {
    shape<R> first;
    shape<R> count;
    shape<R> step;

    POOLX_HOST_DEVICE constexpr void set(std::size_t axis, const progression& along) {
        first[axis] = along.first;
        count[axis] = along.count;
        step[axis] = along.step;
    }

    POOLX_HOST_DEVICE constexpr index_t size() const { return detail::volume(count); }

    /// Steps to the next position in row-major order; false after the last.
    POOLX_HOST_DEVICE constexpr bool next(shape<R>& position) const {
        for (std::size_t back = 1; back <= R; ++back) {
            const std::size_t axis = R - back;
            if (position[axis] != first[axis] + (count[axis] - 1) * step[axis]) {
                position[axis] += step[axis];
                return true;
            }
            position[axis] = first[axis];
        }
        return false;
    }
};

/// The windows along every axis of a tensor, so that one piece of code serves all layouts.
template <std::size_t R>
struct geometry {
    axis_geometry axes[R];

    friend constexpr bool operator==(const geometry&, const geometry&) = default;

    POOLX_HOST_DEVICE constexpr const axis_geometry& operator[](std::size_t axis) const { return axes[axis]; }

    POOLX_HOST_DEVICE constexpr shape<R> each(index_t axis_geometry::* member) const {
        shape<R> result;
        for (std::size_t axis = 0; axis < R; ++axis) result[axis] = axes[axis].*member;
        return result;
    }
    POOLX_HOST_DEVICE constexpr shape<R> input() const { return each(&axis_geometry::input); }
    POOLX_HOST_DEVICE constexpr shape<R> output() const { return each(&axis_geometry::output); }
    POOLX_HOST_DEVICE constexpr shape<R> sizes() const { return each(&axis_geometry::size); }
    POOLX_HOST_DEVICE constexpr index_t tap_count() const { return detail::volume(sizes()); }

    POOLX_HOST_DEVICE constexpr lattice<R> taps(const shape<R>& o) const {
        lattice<R> result;
        for (std::size_t axis = 0; axis < R; ++axis) result.set(axis, axes[axis].taps(o[axis]));
        return result;
    }

    POOLX_HOST_DEVICE constexpr lattice<R> covers(const shape<R>& i) const {
        lattice<R> result;
        for (std::size_t axis = 0; axis < R; ++axis) result.set(axis, axes[axis].covers(i[axis]));
        return result;
    }

    POOLX_HOST_DEVICE constexpr index_t divisor(const shape<R>& o, bool count_padding) const {
        index_t product = 1;
        for (std::size_t axis = 0; axis < R; ++axis) product *= axes[axis].divisor(o[axis], count_padding);
        return product;
    }

    /// Taps are numbered in row-major order over the whole window, padding included.
    POOLX_HOST_DEVICE constexpr index_t tap_number(const shape<R>& o, const shape<R>& position) const {
        index_t number = 0;
        for (std::size_t axis = 0; axis < R; ++axis) {
            number = number * axes[axis].size + axes[axis].tap_at(o[axis], position[axis]);
        }
        return number;
    }

    /// Finds where a tap of window o lies; false if it is no tap inside the input.
    POOLX_HOST_DEVICE constexpr bool locate(const shape<R>& o, std::uint64_t number, shape<R>& position) const {
        if (number >= static_cast<std::uint64_t>(tap_count())) return false;
        const shape<R> tap = detail::unflatten(static_cast<index_t>(number), sizes());
        for (std::size_t axis = 0; axis < R; ++axis) {
            const progression inside = axes[axis].taps(o[axis]);
            position[axis] = axes[axis].start(o[axis]) + tap[axis] * inside.step;
            if (position[axis] < inside.first || position[axis] > inside.first + (inside.count - 1) * inside.step)
                return false;
        }
        return true;
    }

    constexpr index_t most_readers() const {
        index_t product = 1;
        for (const axis_geometry& g : axes) product *= g.input == 0 ? 0 : g.most_readers();
        return product;
    }

    /// The box that a non-empty box of windows spans, padding included.
    constexpr box<R> padded_region(const box<R>& outputs) const {
        box<R> region;
        for (std::size_t axis = 0; axis < R; ++axis) {
            const index_t last = outputs.origin[axis] + outputs.extents[axis] - 1;
            region.origin[axis] = axes[axis].start(outputs.origin[axis]);
            region.extents[axis] = axes[axis].start(last) + axes[axis].span() - region.origin[axis];
        }
        return region;
    }

    /// The box of the input that a non-empty box of windows reads.
    constexpr box<R> input_region(const box<R>& outputs) const {
        box<R> region;
        for (std::size_t axis = 0; axis < R; ++axis) {
            const axis_geometry& g = axes[axis];
            const index_t last = outputs.origin[axis] + outputs.extents[axis] - 1;
            const index_t end = g.start(last) + (g.adaptive ? g.taps(last).count : g.span());
            region.origin[axis] = greater(g.start(outputs.origin[axis]), 0);
            region.extents[axis] = lesser(end, g.input) - region.origin[axis];
        }
        return region;
    }

    /// The box of windows that read a non-empty box of the input. It may be empty.
    constexpr box<R> output_region(const box<R>& inputs) const {
        box<R> region;
        for (std::size_t axis = 0; axis < R; ++axis) {
            const progression windows =
                axes[axis].spanning(inputs.origin[axis], inputs.origin[axis] + inputs.extents[axis] - 1);
            region.origin[axis] = windows.first;
            region.extents[axis] = windows.count;
        }
        return region;
    }
};

} // namespace poolx::detail
