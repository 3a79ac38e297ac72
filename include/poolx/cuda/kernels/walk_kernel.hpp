// Windows of up to three taps along each axis. A thread walks along the outermost pooled axis. At each position it
// folds its window's taps on the other axes, a slice, and it keeps the latest slices in registers for the next windows.
#pragma once

#include <poolx/cuda/kernels/folds.hpp>
#include <poolx/cuda/kernels/local_windows.hpp>
#include <poolx/cuda/runtime/workspace.hpp>

namespace poolx::detail::gpu {

struct walk {
    local_axis along;
    local_axis height;
    local_axis width;
    int inner;
    index_t count;
    /// The windows that one thread makes.
    int stretch;
    /// (outer, stretches, height, width, packets)
    grid<5> threads;
};

/// No window has more than `Size` taps along an axis, or `Rows` along the height.
template <class Fold, class Source, int N, int Size, int Rows>
struct walk_kernel {
    static constexpr const char* name = N > 1 ? "walk packets" : "walk";
    /// So many slices are asked for before any is used.
    static constexpr int ahead = (Rows == 1 ? 2 : 1) * (N == 1 ? 2 : 1) * (Size == 2 && N < 16 ? 2 : 1);
    using values = packet<typename Source::value_type, N>;
    using partial = packet<typename Fold::accumulator, N>;

    Fold fold;
    Source source;
    walk plan;

    POOLX_DETAIL_DEVICE void operator()(int thread) const {
        const local_axis& along = plan.along;
        const point<5> at = plan.threads(thread);
        const tap_run rows = Rows == 1 ? tap_run{0, 1, 0} : plan.height.taps(at[2]);
        const tap_run cells = plan.width.taps(at[3]);
        const int row_length = plan.width.input * plan.inner;
        const int slice_size = plan.height.input * row_length;
        const int corner =
            at[0] * along.input * slice_size + rows.first * row_length + cells.first * plan.inner + at[4] * N;
        // A tap that a border cuts off reads the last one again, and is not merged.
        int offsets[Rows][Size];
        POOLX_DETAIL_DEVICE_UNROLL()
        for (int r = 0; r < Rows; ++r) {
            POOLX_DETAIL_DEVICE_UNROLL()
            for (int c = 0; c < Size; ++c) {
                offsets[r][c] = corner + least(r, rows.count - 1) * plan.height.dilation.value() * row_length +
                                least(c, cells.count - 1) * plan.width.dilation.value() * plan.inner;
            }
        }
        const auto reader = source.template pinned<N>(corner);
        const int across = (Rows == 1 ? 1 : plan.height.count(at[2])) * plan.width.count(at[3]);
        const index_t first_tap = rows.skipped * plan.height.tap_step + cells.skipped * plan.width.tap_step;

        const int first = at[1] * plan.stretch;
        const int result_step = plan.height.output * plan.width.output * plan.inner;
        int result =
            (at[0] * along.output + first) * result_step + (at[2] * plan.width.output + at[3]) * plan.inner + at[4] * N;
        int window_end = along.origin + first * along.stride + along.size - 1;
        const int last = window_end + (least(plan.stretch, along.output - first) - 1) * along.stride;
        partial slices[Size]{};
        POOLX_DETAIL_DEVICE_UNROLL(1)
        for (int position = window_end - along.size + 1; position <= last; position += ahead) {
            values loaded[ahead][Rows][Size];
            POOLX_DETAIL_DEVICE_UNROLL()
            for (int s = 0; s < ahead; ++s) {
                const int slice = most(least(position + s, least(last, along.input - 1)), 0) * slice_size;
                POOLX_DETAIL_DEVICE_UNROLL()
                for (int t = 0; t < Rows * Size; ++t)
                    loaded[s][t / Size][t % Size] = reader.template read<N>(slice + offsets[t / Size][t % Size]);
            }
            POOLX_DETAIL_DEVICE_UNROLL()
            for (int s = 0; s < ahead; ++s) {
                POOLX_DETAIL_DEVICE_UNROLL()
                for (int kept = 1; kept < Size; ++kept) slices[kept - 1] = slices[kept];
                slices[Size - 1] = fold_slice(loaded[s], rows.count, cells.count);
                if (position + s != window_end || window_end > last) continue;
                write(result, slices, window_end, first_tap, across);
                result += result_step;
                window_end += along.stride;
            }
        }
    }

    POOLX_DETAIL_DEVICE partial fold_slice(const values (&taps)[Rows][Size], int rows, int cells) const {
        partial all{};
        POOLX_DETAIL_DEVICE_UNROLL()
        for (int r = 0; r < Rows; ++r) {
            partial row = gpu::lift_lanes(fold, taps[r][0], r * plan.height.tap_step);
            POOLX_DETAIL_DEVICE_UNROLL()
            for (int c = 1; c < Size; ++c) {
                const index_t tap = r * plan.height.tap_step + c * plan.width.tap_step;
                if (Fold::idempotent || c < cells)
                    row = gpu::merge_lanes(fold, row, gpu::lift_lanes(fold, taps[r][c], tap));
            }
            if (Fold::idempotent || r < rows) all = r == 0 ? row : gpu::merge_lanes(fold, all, row);
        }
        return all;
    }

    /// The last of the slices is at `end`, which may lie in the padding.
    POOLX_DETAIL_DEVICE void write(int index, const partial (&slices)[Size], int end, index_t first_tap,
                                   int across) const {
        const local_axis& along = plan.along;
        const int start = end - along.size + 1;
        const int low = most(start, 0);
        const int high = least(end, along.input - 1);
        partial all{};
        POOLX_DETAIL_DEVICE_UNROLL()
        for (int kept = 0; kept < Size; ++kept) {
            const int position = end - (Size - 1 - kept);
            const partial slice = gpu::move_lanes(fold, slices[kept], first_tap + (position - start) * along.tap_step);
            if (position <= low) {
                all = slice;
            } else if (kept > 0 && position <= high) {
                all = gpu::merge_lanes(fold, all, slice);
            }
        }
        const int count = along.output == 1     ? 1
                          : along.count_padding ? least(along.size, along.padded_end - start)
                                                : high - low + 1;
        fold.write(index, all, plan.count * (count * across));
    }
};

/// Nothing if the windows do not suit the kernel.
inline std::optional<walk> plan_walk(const volume_windows& windows) {
    int first = 1;
    while (first < volume_windows::width && windows.axes[first].input == 1 && windows.axes[first].output == 1) ++first;
    const local_axis& along = windows.axes[first];
    const int inner = windows.axes[volume_windows::inner].input;
    for (const local_axis& axis : windows.axes) {
        if (axis.size > 3) return std::nullopt;
    }
    // Neighbouring threads must have neighbouring elements.
    if (along.adaptive || along.dilation.value() > 1 || along.stride > along.size ||
        (first == volume_windows::width && inner < 32))
        return std::nullopt;
    return walk{along,
                first == 1 ? windows.axes[2] : local_axis{},
                first <= 2 ? windows.axes[3] : local_axis{},
                inner,
                windows.count,
                1,
                {}};
}

template <int N, class Fold, class Source>
void launch_walk(const Fold& fold, const Source& source, walk plan, int outer, const context& limits) {
    if constexpr (N > 1) {
        if (plan.inner % N != 0) return gpu::launch_walk<1>(fold, source, plan, outer, limits);
    }
    // Long stretches share a thread's set-up, for as long as there are threads enough to fill a GPU.
    point<5> extents{{outer, plan.along.output, plan.height.output, plan.width.output, plan.inner / N}};
    const int longest = narrow(lesser(greater(ceil_div(extents.volume(), busy_threads), N > 1 ? 4 : 16), 64));
    extents[1] = groups_of(extents.volume() < busy_threads ? 2 : longest, plan.along.output);
    plan.stretch = groups_of(extents[1], plan.along.output);
    extents[1] = groups_of(plan.stretch, plan.along.output);
    plan.threads = grid<5>(extents);

    const bool is_flat = plan.height.input == 1 && plan.height.output == 1;
    const auto run = [&](auto kernel) { gpu::launch(kernel, plan.threads.size(), limits); };
    if (most(plan.along.size, most(plan.height.size, plan.width.size)) <= 2) {
        is_flat ? run(walk_kernel<Fold, Source, N, 2, 1>{fold, source, plan})
                : run(walk_kernel<Fold, Source, N, 2, 2>{fold, source, plan});
    } else {
        is_flat ? run(walk_kernel<Fold, Source, N, 3, 1>{fold, source, plan})
                : run(walk_kernel<Fold, Source, N, 3, 3>{fold, source, plan});
    }
}

} // namespace poolx::detail::gpu
