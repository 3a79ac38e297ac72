// Turns a user's window into a geometry. Every check on windows is here.
#pragma once

#include <poolx/tensor/layout.hpp>
#include <poolx/window/geometry.hpp>
#include <poolx/window/window.hpp>

namespace poolx::detail {

/// Keeps every sum of a few extents, spans, strides and paddings from overflowing.
inline constexpr index_t longest_axis = index_t{1} << 60;

inline bool has_ordinary_numbers(const axis_geometry& g) {
    return (g.size | g.stride | g.dilation | g.before | g.after | g.input) >> 29 == 0 && g.size > 0 && g.stride > 0 &&
           g.dilation > 0;
}

POOLX_DETAIL_BOOKKEEPING inline void check_window_numbers(const char* op, axis_name name, const axis_geometry& g) {
    if (g.size < 1) fail(op, name, ": the window size is ", g.size, " but must be at least 1");
    if (g.stride < 1) fail(op, name, ": the stride is ", g.stride, " but must be at least 1");
    if (g.dilation < 1) fail(op, name, ": the dilation is ", g.dilation, " but must be at least 1");
    if (g.before < 0 || g.after < 0) fail(op, name, ": the padding (", g.before, ", ", g.after, ") is negative");
    if (g.size - 1 > longest_axis / g.dilation) {
        fail(op, name, ": the span of a window of size ", g.size, " and dilation ", g.dilation, " overflows");
    }
    if (greater(g.input, greater(g.before, g.after)) > longest_axis) {
        fail(op, name, ": the extent ", g.input, " with the padding (", g.before, ", ", g.after, ") overflows");
    }
}

POOLX_DETAIL_BOOKKEEPING inline void check_no_window_is_empty(const char* op, axis_name name, const axis_geometry& g) {
    const auto check = [&](index_t o) {
        if (g.taps(o).count > 0) return;
        fail(op, name, ": window ", o, " has no position inside the input: it starts at ", g.start(o), " with size ",
             g.size, " and dilation ", g.dilation, ", and the input has ", g.input);
    };
    check(0);
    check(g.output - 1);
    // Taps can straddle the input. Their offsets into it repeat, so `input + 1` windows settle it.
    if (g.dilation > g.input) {
        for (index_t o = 1; o < lesser(g.output, g.input + 1); ++o) check(o);
    }
}

/// Completes `g`, which has the input extent and the user's numbers.
[[gnu::noinline]] inline void resolve_axis(const char* op, axis_name name, axis_geometry& g, padding_mode mode,
                                           bool ceil_mode) {
    if (!has_ordinary_numbers(g)) check_window_numbers(op, name, g);
    if (g.input == 0) {
        g = axis_geometry::untouched(0);
        return;
    }
    if (g.size == 1) g.dilation = 1;
    g.stride = lesser(g.stride, 4 * longest_axis);

    if (mode == padding_mode::listed) {
        const index_t padded = g.input + g.before + g.after;
        const index_t room = padded - g.span() + (ceil_mode ? g.stride - 1 : 0);
        if (room < 0) fail(op, name, ": the window spans ", g.span(), " but the padded input has ", padded);
        g.output = ceil_div(room + 1, g.stride);
        if (ceil_mode && (g.output - 1) * g.stride >= g.input + g.before) --g.output;
    } else {
        g.output = ceil_div(g.input, g.stride);
        const index_t padding = greater(0, (g.output - 1) * g.stride + g.span() - g.input);
        g.before = mode == padding_mode::same ? padding / 2 : padding - padding / 2;
        g.after = padding - g.before;
    }
    if (g.dilation > 1 || g.before >= g.size || g.start(g.output - 1) >= g.input) check_no_window_is_empty(op, name, g);
    // A lone window never steps; a small stride keeps products with memory strides in range.
    if (g.output == 1) g.stride = lesser(g.stride, greater(g.span(), 2));
}

/// The same for the bins of an adaptive pool.
inline void resolve_bins(const char* op, axis_name name, axis_geometry& g, index_t bins) {
    const index_t extent = g.input;
    if (bins < 1) fail(op, name, ": the output extent is ", bins, " but must be at least 1");
    if (extent == 0) fail(op, name, ": the input has extent 0, so a window has no position inside it");
    g.output = bins;
    g.adaptive = extent % bins != 0;
    if (!g.adaptive) {
        g.size = g.stride = extent / bins;
        return;
    }
    if (extent > longest_axis / bins) fail(op, name, ": dividing ", extent, " into ", bins, " bins overflows");
    // A bin that starts and ends inside cells has one more than the rounded-up share.
    g.size = lesser(ceil_div(extent, bins) + (bins % (extent % bins) == 0 ? 0 : 1), extent);
}

template <class L, class CompleteAxis>
[[gnu::noinline]] geometry<L::rank> build_geometry(const char* op, const shape<L::rank>& input,
                                                   const CompleteAxis& complete_axis) {
    detail::check_shape(op, input, 1);
    geometry<L::rank> result;
    for (std::size_t axis = 0; axis < L::rank; ++axis) result.axes[axis].input = result.axes[axis].output = input[axis];
    for (std::size_t s = 0; s < L::spatial_rank; ++s)
        complete_axis(axis_name{s, L::spatial_rank}, result.axes[L::first_spatial_axis + s]);
    detail::check_shape(op, result.sizes(), 1);
    detail::check_shape(op, result.output(), 1);
    return result;
}

template <class L>
geometry<L::rank> make_geometry(const char* op, const shape<L::rank>& input, const window<L::spatial_rank>& w) {
    return build_geometry<L>(op, input, [&](axis_name name, axis_geometry& g) {
        g.size = w.size[name.axis];
        g.stride = window_reader::stride(w, name.axis);
        g.dilation = w.dilation[name.axis];
        g.before = window_reader::before(w, name.axis);
        g.after = window_reader::after(w, name.axis);
        resolve_axis(op, name, g, window_reader::mode(w), w.ceil_mode);
    });
}

/// A window that make_geometry turns back into the same taps and divisors.
template <class L>
window<L::spatial_rank> window_of(const geometry<L::rank>& windows) {
    shape<L::spatial_rank> size;
    shape<L::spatial_rank> stride;
    shape<L::spatial_rank> dilation;
    shape<L::spatial_rank> before;
    shape<L::spatial_rank> after;
    bool ceil_mode = false;
    for (std::size_t s = 0; s < L::spatial_rank; ++s) {
        const axis_geometry& g = windows[L::first_spatial_axis + s];
        const index_t padded = g.input + g.before + g.after;
        size[s] = g.size;
        stride[s] = g.output == 1 ? greater(g.span(), padded) : g.stride;
        dilation[s] = g.dilation;
        before[s] = g.before;
        after[s] = g.after;
        const index_t floor_count = padded < g.span() ? 0 : (padded - g.span()) / stride[s] + 1;
        if (floor_count != g.output) ceil_mode = true;
    }
    return {size, stride, dilation, poolx::pad(before, after), ceil_mode};
}

template <class L>
geometry<L::rank> make_adaptive_geometry(const char* op, const shape<L::rank>& input,
                                         const per_axis<L::spatial_rank>& extents) {
    return build_geometry<L>(op, input,
                             [&](axis_name name, axis_geometry& g) { resolve_bins(op, name, g, extents[name.axis]); });
}

} // namespace poolx::detail
