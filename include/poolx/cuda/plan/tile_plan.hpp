// The shapes of register tiles, and whether some windows suit one.
#pragma once

#include <poolx/cuda/plan/local_windows.hpp>

namespace poolx::detail::gpu {

/// Which of a tile's sources and targets meet along one axis. Its first window starts `Padding` before its first
/// position. If it `IsWhole`, it never reaches past the last target.
template <int Size, int Stride, int Targets, bool Transposed, int Padding = 0, bool IsWhole = false>
struct tile_pattern {
    static_assert(!Transposed || Targets % Stride == 0, "each tile must see the windows alike");
    static constexpr int targets = Targets;
    /// From one tile's sources to the next's.
    static constexpr int advance = Transposed ? Targets / Stride : Targets * Stride;
    /// The sources that it shares with the tile before.
    static constexpr int before = Transposed ? (Size - 1 - Padding) / Stride : Padding;
    static constexpr int sources =
        Transposed ? before + (Targets - 1 + Padding) / Stride + 1 : (Targets - 1) * Stride + Size;

    POOLX_HOST_DEVICE static constexpr int tap(int target, int source) {
        return Transposed ? target + Padding - (source - before) * Stride : source - target * Stride;
    }
    POOLX_HOST_DEVICE static constexpr bool meet(int target, int source) {
        return gpu::is_within(tap(target, source), Size);
    }
    /// Whether a source is sure to lie inside. The first of a row is not, as a window may have read it already.
    POOLX_HOST_DEVICE static constexpr bool is_inside(int source) {
        return IsWhole && source > before && source < before + advance;
    }
    /// Whether a window is sure to have all its taps.
    POOLX_HOST_DEVICE static constexpr bool is_unclipped(int window) {
        return IsWhole && window * Stride >= before && window * Stride + Size <= before + advance;
    }
};

/// A tile of square windows. Each of its cells has `Lanes` channels. If `RowPacket` is over 1 those are all the
/// channels, and rows are accessed in packets of so many positions' elements, for which the width's padding must be
/// known too.
template <class L, class Fold, int Size, int Stride, int Lanes, int RowPacket = 1, int Padding = 0>
struct tile_shape {
    static constexpr std::size_t rank = L::rank;
    static constexpr bool transposed = Fold::transposed;
    static constexpr bool has_height = L::spatial_rank > 1;
    static constexpr bool has_depth = L::spatial_rank > 2;
    static constexpr unsigned width_axis = L::first_spatial_axis + L::spatial_rank - 1;
    static constexpr unsigned height_axis = has_height ? width_axis - 1 : 0;
    static constexpr unsigned depth_axis = has_depth ? width_axis - 2 : 0;
    static constexpr int size = Size;
    static constexpr int stride = Stride;
    static constexpr int lanes = Lanes;
    static constexpr int row_packet = RowPacket;
    static constexpr int padding = Padding;
    static constexpr int plane_taps = Size * Size;
    /// The most sources that a target has along the depth.
    static constexpr int kept_planes = Size > 3 ? 1 : transposed ? groups_of(Stride, Size) : Size;

    POOLX_HOST_DEVICE static constexpr bool pools(unsigned axis) {
        return axis == width_axis || (has_height && axis == height_axis) || (has_depth && axis == depth_axis);
    }

private:
    // The sizes that were fastest on an H200, as far as the states leave registers for the loads.
    static constexpr int unit = transposed ? Stride : 1;
    static constexpr int columns = groups_of(Stride, RowPacket > 1 ? RowPacket : Lanes > 1 ? 2 : 4) * unit;
    static constexpr int state_bytes = has_depth && kept_planes > 1 ? 64 : 128;
    static constexpr int cell_bytes =
        short_float<typename Fold::cell>
            ? 2
            : most(static_cast<int>(Fold::weighs ? 2 * sizeof(typename Fold::cell) : sizeof(typename Fold::state)), 4);
    static constexpr int fitting_rows = state_bytes / (columns * Lanes * cell_bytes);
    static constexpr int rows = clamped(fitting_rows / unit * unit, unit, Stride == 1 ? 4 : 2);

public:
    using across = tile_pattern<Size, Stride, columns, transposed, Padding, (RowPacket > 1)>;
    using down =
        std::conditional_t<has_height, tile_pattern<Size, Stride, rows, transposed>, tile_pattern<1, 1, 1, false>>;
};

template <std::size_t R>
struct tile_plan {
    local_windows<R> windows;
    grid<R> threads;
    // Of the first tile.
    point<R> first_target;
    point<R> first_source;
    /// The planes of targets that a thread makes.
    int stretch = 1;
};

/// What `plan_tiles` needs of a `tile_shape`, so that it is compiled once.
struct tile_numbers {
    struct pattern {
        int targets;
        int before;
    };

    bool transposed;
    int pooled_axes;
    std::size_t width_axis;
    int size, stride, lanes, row_packet, padding, kept_planes;
    pattern across, down;

    template <class Tile>
    static constexpr tile_numbers of() {
        return {Tile::transposed,
                Tile::has_depth    ? 3
                : Tile::has_height ? 2
                                   : 1,
                Tile::width_axis,
                Tile::size,
                Tile::stride,
                Tile::lanes,
                Tile::row_packet,
                Tile::padding,
                Tile::kept_planes,
                pattern{Tile::across::targets, Tile::across::before},
                pattern{Tile::down::targets, Tile::down::before}};
    }
};

/// Whether the memory on one side, of these extents, allows the tile's accesses. A row's packets have `row_lanes`.
template <std::size_t R>
bool allows_tiles(const tile_numbers& tile, const access<R>& memory, point<R> extents, int row_lanes) {
    const std::size_t width = tile.width_axis;
    if (tile.row_packet == 1) return tile.lanes == 1 || memory.has_whole_packets(tile.lanes, extents);
    if (extents[width] % row_lanes != 0) return false;
    if (width + 1 < R) {
        if (extents[R - 1] != tile.lanes || !memory.can_join(width, tile.lanes)) return false;
        extents[width] = 1;
    }
    return memory.allows_packets(row_lanes, extents);
}

/// Nothing if the windows or the memory do not suit the tile.
template <std::size_t R>
POOLX_DETAIL_BOOKKEEPING std::optional<tile_plan<R>>
plan_tiles(const tile_numbers& tile, const local_windows<R>& windows, const access<R>& by_position,
           const access<R>& by_window) {
    const local_axis& width = windows[tile.width_axis];
    if (width.size != tile.size || width.stride.value() != tile.stride || windows.count > 64) return std::nullopt;
    if (tile.row_packet > 1 && (width.origin != -tile.padding || width.positions != width.windows * tile.stride))
        return std::nullopt;
    if (!gpu::allows_tiles(tile, by_position, windows.template sources<false>(), tile.row_packet) ||
        !gpu::allows_tiles(tile, by_window, windows.template targets<false>(), tile.row_packet / tile.stride))
        return std::nullopt;

    tile_plan<R> plan{windows, {}, {}, {}};
    point<R> threads = tile.transposed ? windows.template targets<true>() : windows.template targets<false>();
    if (tile.width_axis + 1 < R) threads[R - 1] /= tile.lanes;
    for (std::size_t a = 0; a < R; ++a) {
        const local_axis& axis = windows[a];
        // After the width the difference wraps round.
        const std::size_t outwards = tile.width_axis - a;
        if (outwards >= static_cast<std::size_t>(tile.pooled_axes)) {
            if (!axis.is_untouched()) return std::nullopt;
        } else if (outwards == 2) {
            const int planes = tile.transposed ? axis.stride.quotient_up(axis.size) : axis.size;
            if (planes > tile.kept_planes || axis.dilation.value() > 1 || axis.form == local_axis::kind::bins)
                return std::nullopt;
        } else {
            if (!axis.is_plain() || axis.size != tile.size || axis.stride.value() != tile.stride) return std::nullopt;
            const tile_numbers::pattern& pattern = outwards == 0 ? tile.across : tile.down;
            plan.first_source[a] = axis.origin;
            if (tile.transposed) {
                // The tiles start early enough for the windows to lie in them as in the pattern.
                const int lead = axis.origin + (outwards == 0 ? tile.padding : 0);
                plan.first_target[a] = -((-lead % tile.stride + tile.stride) % tile.stride);
                plan.first_source[a] = (plan.first_target[a] - lead) / tile.stride - pattern.before;
            }
            threads[a] = groups_of(pattern.targets, threads[a] - plan.first_target[a]);
        }
    }
    if (tile.pooled_axes == 3) {
        // Long stretches share planes and a thread's set-up, for as long as there are threads enough to fill a GPU.
        int& depth = threads[tile.width_axis - 2];
        const int stretches = groups_of(narrow(lesser(ceil_div(threads.volume(), busy_threads / 2), 16)), depth);
        plan.stretch = groups_of(stretches, depth);
        depth = groups_of(plan.stretch, depth);
    }
    plan.threads = grid<R>(threads);
    return plan;
}

} // namespace poolx::detail::gpu
