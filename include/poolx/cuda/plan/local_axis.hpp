// The windows along one axis in 32 bits, with positions and windows counted from the first of a launch.
#pragma once

#include <poolx/cuda/operands/indexing.hpp>
#include <poolx/window/geometry.hpp>

#include <numeric>
#include <optional>

namespace poolx::detail::gpu {

/// The numbers first, first + step, ...
struct run {
    int first;
    int count;
    int step;
};

/// A pool's sources are positions and its targets windows. `Transposed` swaps them, for a gradient.
struct local_axis {
    enum class kind : std::uint8_t {
        untouched,
        /// One window, cut down to its taps among the positions.
        lone,
        sliding,
        bins
    };

    kind form = kind::untouched;
    int positions = 1;
    int windows = 1;
    int size = 1;
    /// Window o starts at origin + o * stride; a bin at origin + (phase + o * stride) / bins.
    int origin = 0;
    int phase = 0;
    divisor stride{};
    divisor bins{};
    divisor dilation{};
    /// The windows that read a position lie so far apart.
    divisor reader_step{};
    /// A mean counts the taps in [counted_begin, counted_end).
    int counted_begin = 0;
    int counted_end = 1;
    /// What one step along this axis adds to a tap's number.
    index_t tap_step = 0;

    static local_axis untouched(int extent) { return {.positions = extent, .windows = extent}; }

    POOLX_HOST_DEVICE bool is_untouched() const { return form == kind::untouched; }
    bool is_whole() const { return form == kind::lone && size == positions; }
    /// Evenly spaced windows of adjacent taps.
    bool is_plain() const { return form == kind::sliding && dilation.value() == 1; }

    template <bool Transposed>
    POOLX_HOST_DEVICE int sources() const {
        return Transposed ? windows : positions;
    }
    template <bool Transposed>
    POOLX_HOST_DEVICE int targets() const {
        return Transposed ? positions : windows;
    }

    POOLX_DETAIL_DEVICE int start(int o) const {
        return origin + (form == kind::bins ? bins.quotient(phase + o * stride.value()) : o * stride.value());
    }

    /// The positions that a window reads.
    POOLX_DETAIL_DEVICE run taps(int o) const {
        if (form <= kind::lone) return {origin + o, size, dilation.value()};
        const int first = start(o);
        if (form == kind::bins) return {first, origin + bins.quotient_up(phase + (o + 1) * stride.value()) - first, 1};
        const int skipped = dilation.quotient_up(most(-first, 0));
        const int end = least(size, dilation.quotient_up(positions - first));
        return {first + skipped * dilation.value(), end - skipped, dilation.value()};
    }

    /// The first window that ends after a position.
    POOLX_DETAIL_DEVICE int first_to_reach(int i) const {
        if (form == kind::bins) return stride.quotient(most((i - origin) * bins.value() - phase, 0));
        return stride.quotient_up(most(i - origin - (size - 1) * dilation.value(), 0));
    }

    /// The windows that read a position.
    POOLX_DETAIL_DEVICE run readers(int i) const {
        if (is_untouched()) return {i, 1, 1};
        const int end = least(stride.quotient_up(most((i - origin + 1) * bins.value() - phase, 0)), windows);
        int first = first_to_reach(i);
        if (dilation.value() > 1) {
            // A window that spans the position may have it between two taps.
            for (int beyond = 0; first < end && (beyond = dilation.remainder(i - start(first))) != 0;)
                first += stride.quotient_up(beyond);
        }
        return {first, reader_step.quotient_up(most(end - first, 0)), reader_step.value()};
    }

    template <bool Transposed>
    POOLX_DETAIL_DEVICE run sources_of(int target) const {
        return Transposed ? readers(target) : taps(target);
    }

    /// The number, along this axis, of the tap by which a target and a source meet.
    template <bool Transposed>
    POOLX_DETAIL_DEVICE int tap_between(int target, int source) const {
        return dilation.quotient(Transposed ? target - start(source) : source - start(target));
    }

    /// This axis's factor of a mean's divisor. That of a lone window is in `local_windows::count`.
    POOLX_DETAIL_DEVICE int count(int o) const {
        if (form <= kind::lone) return 1;
        if (form == kind::bins) return taps(o).count;
        if (dilation.value() == 1) return plain_count(o);
        return least(size, dilation.quotient_up(counted_end - start(o))) -
               dilation.quotient_up(most(counted_begin - start(o), 0));
    }

    // The same without branches, for an axis that `is_plain`. The first takes a lone window of adjacent taps too.
    POOLX_DETAIL_DEVICE run plain_taps(int o) const {
        const int first = origin + o * stride.value();
        return {most(first, 0), least(first + size, positions) - most(first, 0), 1};
    }
    POOLX_DETAIL_DEVICE int plain_count(int o) const {
        const int first = origin + o * stride.value();
        return least(first + size, counted_end) - most(first, counted_begin);
    }
};

/// Those of a window's taps that lie among some positions.
inline progression taps_among(const axis_geometry& g, index_t window, const progression& positions) {
    const progression taps = g.taps(window);
    const index_t skipped = ceil_div(greater(positions.first - taps.first, 0), taps.step);
    const index_t end = ceil_div(greater(positions.first + positions.count - taps.first, 0), taps.step);
    const index_t count = greater(lesser(end, taps.count) - skipped, 0);
    return {count == 0 ? positions.first : taps.first + skipped * taps.step, count, count > 1 ? taps.step : 1};
}

/// Nothing if several windows' positions do not fit 32 bits.
POOLX_DETAIL_BOOKKEEPING inline std::optional<local_axis> localise(const axis_geometry& g, const progression& positions,
                                                                   const progression& windows, bool count_padding) {
    local_axis axis{.positions = narrow(positions.count), .windows = narrow(windows.count)};
    if (!g.pools() && positions.count == windows.count) return axis;
    if (windows.count <= 1) {
        const progression taps =
            windows.count == 0 ? progression{positions.first} : gpu::taps_among(g, windows.first, positions);
        axis.form = local_axis::kind::lone;
        axis.size = narrow(taps.count);
        axis.origin = narrow(taps.first - positions.first);
        axis.dilation = divisor(narrow(taps.step));
        if (taps.count == 0) axis.origin = axis.positions;
        return axis;
    }
    const index_t stride = g.adaptive ? g.input : g.stride;
    const index_t tail = g.adaptive ? g.input + 2 * g.output : g.span();
    if (tail > index_limit || stride > (index_limit - tail) / (windows.count - 1)) return std::nullopt;
    const index_t origin = g.start(windows.first) - positions.first;
    axis.form = g.adaptive ? local_axis::kind::bins : local_axis::kind::sliding;
    axis.size = narrow(g.size);
    axis.origin = narrow(origin);
    axis.stride = divisor(narrow(stride));
    if (g.adaptive) {
        axis.phase = narrow(windows.first * g.input % g.output);
        axis.bins = divisor(narrow(g.output));
    } else if (g.size > 1) {
        axis.dilation = divisor(narrow(g.dilation));
        axis.reader_step = divisor(narrow(g.dilation / std::gcd(g.dilation, stride)));
    }
    axis.counted_begin = narrow(count_padding ? origin : greater(-positions.first, origin));
    axis.counted_end = narrow(lesser(g.input + (count_padding ? g.after : 0) - positions.first, origin + index_limit));
    return axis;
}

} // namespace poolx::detail::gpu
