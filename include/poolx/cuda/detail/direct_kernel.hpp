// Small windows that overlap little: each thread folds one packet of windows in registers.
#pragma once

#include <poolx/cuda/detail/folds.hpp>
#include <poolx/cuda/detail/local_windows.hpp>

namespace poolx::detail::gpu {

/// The lanes of a packet are channels or, with `Pairs`, a piece of a row whose windows are pairs.
template <class Fold, class Source, bool Pairs>
struct direct_kernel {
    static constexpr const char* name = Pairs ? "pairs" : "channels";
    static constexpr int lanes = lanes_of<typename Source::value_type>;
    static constexpr int results = Pairs ? lanes / 2 : lanes;
    using partial = packet<typename Fold::accumulator, results>;

    Fold fold;
    Source source;
    volume_windows windows;
    grid<5> packets;
    point<5> strides;

    POOLX_DETAIL_DEVICE void operator()(int thread) const {
        const point<5> o = packets(thread);
        const local_axis& depth = windows.axes[1];
        const local_axis& height = windows.axes[2];
        const tap_run planes = depth.taps(o[1]);
        const tap_run rows = height.taps(o[2]);
        const tap_run cells = Pairs ? tap_run{o[3] * lanes, 2, 0} : windows.axes[3].taps(o[3]);
        const int corner = point<5>{{o[0], planes.first, rows.first, cells.first, o[4] * lanes}}.dot(strides);
        partial all{};
        POOLX_DETAIL_DEVICE_UNROLL(1)
        for (int d = 0; d < planes.count; ++d) {
            POOLX_DETAIL_DEVICE_UNROLL(1)
            for (int h = 0; h < rows.count; ++h) {
                const partial row = fold_row(
                    corner + d * depth.dilation.value() * strides[1] + h * height.dilation.value() * strides[2], cells,
                    (planes.skipped + d) * depth.tap_step + (rows.skipped + h) * height.tap_step);
                all = d + h == 0 ? row : gpu::merge_lanes(fold, all, row);
            }
        }
        const int count = depth.count(o[1]) * height.count(o[2]) * windows.axes[3].count(Pairs ? 0 : o[3]);
        fold.write(thread * results, all, windows.count * count);
    }

    POOLX_DETAIL_DEVICE partial fold_row(int index, const tap_run& cells, index_t tap) const {
        const local_axis& width = windows.axes[3];
        tap += cells.skipped * width.tap_step;
        const auto first = gpu::lift_lanes(fold, source.template read<lanes>(index), tap);
        partial row;
        if constexpr (Pairs) {
            POOLX_DETAIL_DEVICE_UNROLL()
            for (int l = 0; l < results; ++l)
                row.lane[l] = fold.merge(first.lane[2 * l], fold.moved(first.lane[2 * l + 1], width.tap_step));
        } else {
            row = first;
            POOLX_DETAIL_DEVICE_UNROLL(1)
            for (int w = 1; w < cells.count; ++w) {
                const auto next = source.template read<lanes>(index + w * width.dilation.value() * strides[3]);
                row = gpu::merge_lanes(fold, row, gpu::lift_lanes(fold, next, tap + w * width.tap_step));
            }
        }
        return row;
    }
};

enum class direct_mode : std::uint8_t { none, channels, pairs };

inline direct_mode choose_direct(const volume_windows& windows, int lanes) {
    constexpr index_t most_taps = 64;
    // The cache absorbs this many reads of each element; past it, tiles in shared memory do better.
    constexpr index_t most_rereads = 4;
    const index_t taps = windows.sizes().volume();
    if (taps > most_taps || windows.output().volume() * taps > most_rereads * windows.input().volume())
        return direct_mode::none;
    const int inner = windows.axes[volume_windows::inner].input;
    if (inner % lanes == 0) return direct_mode::channels;
    const local_axis& width = windows.axes[volume_windows::width];
    const bool pairs = width.size == 2 && width.stride == 2 && width.dilation.value() == 1 && !width.adaptive &&
                       width.origin == 0 && width.input == 2 * width.output;
    return inner == 1 && pairs && width.input % lanes == 0 ? direct_mode::pairs : direct_mode::none;
}

template <class Fold, class Source>
void launch_direct(direct_mode mode, const Fold& fold, const Source& source, const volume_windows& windows,
                   stream_t stream) {
    constexpr int lanes = lanes_of<typename Source::value_type>;
    const point<5> strides = windows.input().dense_strides();
    point<5> extents = windows.output();
    if constexpr (lanes > 1) {
        if (mode == direct_mode::pairs) {
            extents[volume_windows::width] /= lanes / 2;
            const grid<5> packets(extents);
            return gpu::launch(direct_kernel<Fold, Source, true>{fold, source, windows, packets, strides},
                               packets.size(), stream);
        }
    }
    extents[volume_windows::inner] /= lanes;
    const grid<5> packets(extents);
    gpu::launch(direct_kernel<Fold, Source, false>{fold, source, windows, packets, strides}, packets.size(), stream);
}

} // namespace poolx::detail::gpu
