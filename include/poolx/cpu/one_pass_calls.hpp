// What the engine tells the kernels that make a pool in one pass.
#pragma once

#include <poolx/cpu/calls.hpp>

namespace poolx::detail::host::inline POOLX_DETAIL_ENGINE {

struct interval {
    index_t begin;
    index_t end;
};

/// A further operand of a sliding kernel's chain. It has an element for each channel behind a window, or else one
/// for each plane.
struct parameter {
    const void* first;
    index_t row_step;
    index_t window_step;
};

/// Windows in a row that have the same taps and divisor. Each is some whole strides of columns, which are carried, and
/// then its *head*. Those before window 0 only merge what it will need.
struct stretch {
    index_t first;
    index_t windows;
    /// The position of the first one's head.
    index_t head;
    /// The place among the carried strides of its oldest.
    index_t oldest;
    // The columns from there that lie inside: those of the head, and then the rest of their stride.
    index_t begin;
    index_t middle;
    index_t end;
    /// The columns that a mean counts.
    index_t counted;
};

inline constexpr index_t most_carried = 6;

/// Rows of windows along one axis, with vectors behind it. A *track* is one vector of each window of a row, and a
/// *column* is a window's taps at one position of the axis. Distances count elements.
struct slide {
    /// Those of the columns that a window loads, one column after another.
    const index_t* taps;
    index_t column_taps;
    /// The windows, with positions counted from the source's first.
    axis_geometry windows;
    /// A mean counts these columns, each as so many taps.
    interval counted;
    index_t column_count;
    /// From one position to the next, and from one window to the next.
    offsets step;
    loop rows;
    /// The reducer.
    const void* op;

    // For a kernel that computes a chain.
    const void* function;
    const parameter* parameters;

    // Where channels lie behind the axis: how many, the strides that a window carries, and a row's stretches.
    index_t length;
    index_t carried;
    std::span<const stretch> stretches;

    // Where windows lie behind it, so that a row is a plane: those, and the positions that a mean counts.
    axis_geometry across;
    interval across_counted;
    /// All tracks slide over a block of so many planes and windows before any goes on.
    index_t block_rows;
    index_t block_windows;
    /// The number of the first plane, for the parameters.
    index_t first_row;
};

inline constexpr index_t most_block_windows = 64;
inline constexpr index_t largest_plane_window = 5;

/// Where in a sliding kernel a chain is computed.
enum class chained : std::uint8_t { nowhere, on_loading, on_finishing };

constexpr index_t most_carried_with(chained where) { return where == chained::nowhere ? most_carried : 2; }

/// Whether there is a kernel for planes of these square windows, which may have taps in further layers. Each takes time
/// to compile, so a chain has those of the usual windows only. At stride 1, a loader would map an element for each tap.
constexpr bool slides_planes(index_t size, index_t stride, index_t layers, chained where) {
    if (size < 2 || stride > 2 || layers > 3) return false;
    if (where == chained::on_loading) return stride == 2 && size <= (layers == 1 ? 3 : 2);
    if (where == chained::on_finishing) return layers == 1 && (size == 3 || (size == 2 && stride == 2));
    return size <= 3 || (size == largest_plane_window && stride == 1 && layers == 1);
}

/// Windows of adjacent taps, at least a vector of them, and `step` elements apart. Their targets are adjacent.
struct global_fold {
    index_t taps;
    index_t windows;
    index_t step;
    const void* op;
};

/// Adjacent targets, each with its own first tap and number of taps, which lie `step` apart. The lists go on for a
/// vector.
struct bins {
    const index_t* firsts;
    const std::int8_t* counts;
    index_t targets;
    index_t most_taps;
    index_t step;
    const void* op;
};

} // namespace poolx::detail::host::inline POOLX_DETAIL_ENGINE
