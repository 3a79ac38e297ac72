// Turns a user's window into a geometry. Every check on windows is here.
#pragma once

#include <poolx/detail/geometry.hpp>
#include <poolx/layout.hpp>
#include <poolx/window.hpp>

namespace poolx::detail {

/// Keeps every sum of a few extents, spans, strides and paddings from overflowing.
inline constexpr index_t longest_axis = index_t{1} << 60;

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
POOLX_DETAIL_BOOKKEEPING inline axis_geometry resolve_axis(const char* op, axis_name name, axis_geometry g,
                                                           padding_mode mode, bool ceil_mode) {
    check_window_numbers(op, name, g);
    if (g.input == 0) return axis_geometry::untouched(0);
    if (g.size == 1) g.dilation = 1;
    g.stride = lesser(g.stride, 4 * longest_axis);

    if (mode == padding_mode::listed) {
        const index_t padded = g.input + g.before + g.after;
        const index_t room = padded - g.span() + (ceil_mode ? g.stride - 1 : 0);
        if (room < 0) fail(op, name, ": the window spans ", g.span(), " but the padded input has ", padded);
        g.output = room / g.stride + 1;
        if (ceil_mode && (g.output - 1) * g.stride >= g.input + g.before) --g.output;
    } else {
        g.output = ceil_div(g.input, g.stride);
        const index_t padding = greater(0, (g.output - 1) * g.stride + g.span() - g.input);
        g.before = mode == padding_mode::same ? padding / 2 : padding - padding / 2;
        g.after = padding - g.before;
    }
    check_no_window_is_empty(op, name, g);
    // A lone window never steps; a small stride keeps products with memory strides in range.
    if (g.output == 1) g.stride = lesser(g.stride, greater(g.span(), 2));
    return g;
}

template <class L, class SpatialAxis>
POOLX_DETAIL_BOOKKEEPING geometry<L::rank> build_geometry(const char* op, const shape<L::rank>& input,
                                                          SpatialAxis spatial_axis) {
    detail::check_shape(op, input, 1);
    geometry<L::rank> result;
    for (std::size_t axis = 0; axis < L::rank; ++axis) result.axes[axis] = axis_geometry::untouched(input[axis]);
    for (std::size_t s = 0; s < L::spatial_rank; ++s) {
        axis_geometry& g = result.axes[L::first_spatial_axis + s];
        g = spatial_axis(axis_name{s, L::spatial_rank}, g.input);
    }
    detail::check_shape(op, result.sizes(), 1);
    detail::check_shape(op, result.output(), 1);
    return result;
}

template <class L>
geometry<L::rank> make_geometry(const char* op, const shape<L::rank>& input, const window<L::spatial_rank>& w) {
    return build_geometry<L>(op, input, [&](axis_name name, index_t extent) {
        const std::size_t s = name.axis;
        const axis_geometry asked{extent,
                                  0,
                                  w.size[s],
                                  window_reader::stride(w, s),
                                  w.dilation[s],
                                  window_reader::before(w, s),
                                  window_reader::after(w, s)};
        return resolve_axis(op, name, asked, window_reader::mode(w), w.ceil_mode);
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
    return build_geometry<L>(op, input, [&](axis_name name, index_t extent) {
        const index_t bins = extents[name.axis];
        if (bins < 1) fail(op, name, ": the output extent is ", bins, " but must be at least 1");
        if (extent == 0) fail(op, name, ": the input has extent 0, so a window has no position inside it");
        if (extent % bins == 0) return axis_geometry{extent, bins, extent / bins, extent / bins};
        if (extent > longest_axis / bins) fail(op, name, ": dividing ", extent, " into ", bins, " bins overflows");
        // A bin that starts and ends inside cells has one more than the rounded-up share.
        const index_t longest = lesser(ceil_div(extent, bins) + (bins % (extent % bins) == 0 ? 0 : 1), extent);
        return axis_geometry{.input = extent, .output = bins, .size = longest, .adaptive = true};
    });
}

} // namespace poolx::detail
