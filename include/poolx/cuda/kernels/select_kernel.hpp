// Quantiles and modes, which need all of a window's values at once. They take built-in types.
#pragma once

#include <poolx/cuda/folds/selectors.hpp>
#include <poolx/cuda/plan/tile_plan.hpp>

namespace poolx::detail::gpu {

/// A thread loads one window, of any geometry, into `Capacity` registers.
template <int Capacity, class L, class Selector, class Source, class Sink>
struct select_kernel {
    static constexpr const char* name = "select";
    static constexpr std::size_t R = L::rank;
    using T = value_of<Source>;

    Selector selector;
    Source source;
    Sink sink;
    local_windows<R> windows;
    grid<R> targets;
    /// Of each tap from its window's start. The spare ones lie outside any input.
    point<L::spatial_rank> offsets[Capacity];

    POOLX_DETAIL_DEVICE void operator()(int thread) const {
        const point<R> window = targets(thread);
        packet<T, Capacity> values;
        packet<bool, Capacity> is_inside;
        POOLX_DETAIL_DEVICE_UNROLL()
        for (int t = 0; t < Capacity; ++t) {
            point<R> position = window;
            is_inside.lane[t] = true;
            POOLX_DETAIL_DEVICE_UNROLL()
            for (std::size_t s = 0; s < L::spatial_rank; ++s) {
                const std::size_t a = L::first_spatial_axis + s;
                position[a] = windows[a].start(window[a]) + offsets[t][s];
                is_inside.lane[t] &= gpu::is_within(position[a], windows[a].positions);
            }
            values.lane[t] =
                is_inside.lane[t] ? source.template read<1>(gpu::cell_at(position)).lane[0] : selector.absent;
        }
        gpu::write_at(sink, window, packet<T, 1>{{selector.among(values, is_inside)}});
    }
};

/// Larger windows are read several times, from the cache.
template <class Selector, class Source, class Sink, std::size_t R>
struct scan_kernel {
    static constexpr const char* name = "scan";

    Selector selector;
    Source source;
    Sink sink;
    local_windows<R> windows;
    grid<R> targets;

    POOLX_DETAIL_DEVICE void operator()(int thread) const {
        const point<R> window = targets(thread);
        gpu::write_at(sink, window,
                      packet<value_of<Source>, 1>{{selector.scan(source, gpu::sources_of<false>(windows, window))}});
    }
};

/// Square medians at stride 1. A thread makes a tile of them, whose windows share their sorted columns.
template <int Size, class L, class Source, class Sink>
struct median_tile_kernel {
    static constexpr const char* name = "median tiles";
    static constexpr std::size_t R = L::rank;
    static constexpr unsigned W = L::first_spatial_axis + L::spatial_rank - 1;
    static constexpr unsigned H = W - 1;
    static constexpr int rows = Size == 3 ? 2 : 1;
    static constexpr int columns = 4;
    static constexpr int span = columns + Size - 1;
    using T = value_of<Source>;

    static constexpr tile_numbers numbers() { return {false, 2, W, Size, 1, 1, 1, 0, 1, {columns, 0}, {rows, 0}}; }

    quantile_selector<T> selector;
    Source source;
    Sink sink;
    tile_plan<R> plan;

    POOLX_DETAIL_DEVICE void operator()(int thread) const {
        const local_axis& height = plan.windows[H];
        const local_axis& width = plan.windows[W];
        point<R> first = plan.threads(thread);
        first[H] *= rows;
        first[W] *= columns;
        const int top = height.origin + first[H];
        const int left = width.origin + first[W];
        packet<T, span> patch[rows + Size - 1];
        POOLX_DETAIL_DEVICE_UNROLL()
        for (int j = 0; j < rows + Size - 1; ++j) {
            const point<R> row = first.with(H, clamped(top + j, 0, height.positions - 1));
            patch[j] = source.template read<1>(gpu::cells_from<span>(row, W, left, 1, width.positions));
        }
        packet<T, rows * columns> results;
        POOLX_DETAIL_DEVICE_UNROLL()
        for (int r = 0; r < rows; ++r) gpu::set_lanes(results, r * columns, medians_of(patch + r));

        const auto is_whole = [&](int r, int c) {
            return top + r >= 0 && top + r + Size <= height.positions && left + c >= 0 &&
                   left + c + Size <= width.positions;
        };
        if (!is_whole(0, 0) || !is_whole(rows - 1, columns - 1)) {
            gpu::replace_in_turn(results, [&](int lane, const T& found) {
                const point<R> window = first.with(H, first[H] + lane / columns).with(W, first[W] + lane % columns);
                if (is_whole(lane / columns, lane % columns) || window[H] >= height.windows ||
                    window[W] >= width.windows)
                    return found;
                lattice_of_runs<R> taps;
                POOLX_DETAIL_DEVICE_UNROLL()
                for (unsigned a = 0; a < R; ++a)
                    taps.along[a] = a == H || a == W ? plan.windows[a].plain_taps(window[a]) : run{window[a], 1, 1};
                return selector.scan(source, taps);
            });
        }
        POOLX_DETAIL_DEVICE_UNROLL()
        for (int r = 0; r < rows; ++r) {
            if (first[H] + r >= height.windows) continue;
            sink.template write<1>(gpu::cells_from<columns>(first.with(H, first[H] + r), W, first[W], 1, width.windows),
                                   gpu::lanes_from<columns>(results, r * columns),
                                   gpu::those_within<columns>(first[W], 1, 0, width.windows));
        }
    }

private:
    /// With its columns and then its rows sorted, only the middle diagonals of a square can hold its median.
    POOLX_HOST_DEVICE static constexpr bool is_candidate(int r, int c) {
        return 2 * (r + 1) * (c + 1) <= Size * Size + 1 && 2 * (Size - r) * (Size - c) <= Size * Size + 1;
    }

    POOLX_DETAIL_DEVICE static packet<T, columns> medians_of(const packet<T, span>* patch) {
        constexpr int candidates = Size == 3 ? 3 : 13;
        packet<T, Size> sorted[span];
        POOLX_DETAIL_DEVICE_UNROLL()
        for (int k = 0; k < span; ++k) {
            POOLX_DETAIL_DEVICE_UNROLL()
            for (int r = 0; r < Size; ++r) sorted[k].lane[r] = patch[r].lane[k];
            gpu::sort(sorted[k]);
        }
        packet<T, columns> medians;
        POOLX_DETAIL_DEVICE_UNROLL()
        for (int window = 0; window < columns; ++window) {
            packet<T, candidates> rest;
            POOLX_DETAIL_DEVICE_UNROLL()
            for (int r = 0, found = 0; r < Size; ++r) {
                packet<T, Size> row;
                POOLX_DETAIL_DEVICE_UNROLL()
                for (int c = 0; c < Size; ++c) row.lane[c] = sorted[window + c].lane[r];
                gpu::sort(row);
                POOLX_DETAIL_DEVICE_UNROLL()
                for (int c = 0; c < Size; ++c) {
                    if (is_candidate(r, c)) rest.lane[found++] = row.lane[c];
                }
            }
            gpu::sort(rest);
            medians.lane[window] = rest.lane[candidates / 2];
        }
        return medians;
    }
};

} // namespace poolx::detail::gpu
