// Gradients: each thread owns one packet of the result, and gathers from the windows that read it,
// in row-major order. Nothing is added atomically, and nothing is cleared first.
#pragma once

#include <poolx/cuda/detail/local_windows.hpp>
#include <poolx/cuda/detail/packet.hpp>
#include <poolx/detail/ops/transposed_ops.hpp>

namespace poolx::detail::gpu {

/// Evenly spaced windows without dilation, seen from the positions that they read.
struct reader_axis {
    int positions = 1;
    int windows = 1;
    int size = 1;
    int origin = 0;
    /// A mean counts the taps in [counted_begin, counted_end).
    int counted_begin = 0;
    int counted_end = 1;
    divisor stride{};

    POOLX_DETAIL_DEVICE int start(int o) const { return origin + o * stride.value(); }
    POOLX_DETAIL_DEVICE int count(int o) const {
        return least(start(o) + size, counted_end) - most(start(o), counted_begin);
    }
    /// The first window that ends after the position.
    POOLX_DETAIL_DEVICE int first_reader(int i) const { return stride.quotient_up(most(i - origin - size + 1, 0)); }
    /// The first window that starts after the position.
    POOLX_DETAIL_DEVICE int end_of_readers(int i) const {
        return i < origin ? 0 : least(stride.quotient(i - origin) + 1, windows);
    }
};

/// The three middle axes of (outer, depth, height, width, inner).
struct readers {
    int outer = 1;
    int inner = 1;
    reader_axis axes[3];
};

/// Nothing where the gather kernel does not apply. `part` and `region` have 1 to `index_limit` elements.
template <class L>
std::optional<readers> readers_of(const geometry<L::rank>& windows, const box<L::rank>& part,
                                  const box<L::rank>& region, bool count_padding) {
    if (L::spatial_rank > 3 || windows.tap_count() > index_limit) return std::nullopt;
    constexpr std::size_t end = L::first_spatial_axis + L::spatial_rank;
    readers result;
    for (std::size_t a = 0; a < L::rank; ++a) {
        const axis_geometry& g = windows[a];
        if (a + 1 <= L::first_spatial_axis || a >= end) {
            if (g.pools()) return std::nullopt;
            (a >= end ? result.inner : result.outer) *= narrow(part.extents[a]);
            continue;
        }
        if (g.adaptive || g.dilation > 1 || g.size > index_limit / 4 || g.stride > index_limit / 4) return std::nullopt;
        const index_t origin = g.start(region.origin[a]) - part.origin[a];
        const index_t last = origin + (region.extents[a] - 1) * g.stride + g.size;
        result.axes[a + 3 - end] = {narrow(part.extents[a]),
                                    narrow(region.extents[a]),
                                    narrow(g.size),
                                    narrow(origin),
                                    narrow(count_padding ? origin : greater(-part.origin[a], origin)),
                                    narrow(lesser(g.input + (count_padding ? g.after : 0) - part.origin[a], last)),
                                    divisor(narrow(g.stride))};
    }
    return result;
}

/// Each window's value goes to all of its taps.
template <class Source>
struct spread_rule {
    using value_type = typename Source::value_type;
    using cell = accumulator_t<value_type>;

    Source dy;
    bool mean;

    template <int N>
    POOLX_DETAIL_DEVICE packet<cell, N> read(int index, int count) const {
        const auto values = gpu::each_lane(cast_fn<cell>{}, dy.template read<N>(index));
        if (!mean) return values;
        return gpu::each_lane([&](const cell& value) { return detail::divide_by_count(value, count); }, values);
    }
    POOLX_DETAIL_DEVICE static void deposit(cell& sum, const cell& share, int /*tap*/) {
        sum = detail::add(sum, share);
    }
};

/// Each window's value goes to one tap.
template <class Taps, class Source, bool Overwrite>
struct route_rule {
    using value_type = typename Source::value_type;
    using op = route_op<value_type, plain<1>, Overwrite>;
    using cell = typename op::accumulator;
    using number = std::conditional_t<(sizeof(typename Taps::value_type) > 4), std::uint64_t, std::uint32_t>;
    struct parcel {
        number tap;
        value_type value;
    };

    Taps taps;
    Source dy;

    template <int N>
    POOLX_DETAIL_DEVICE packet<parcel, N> read(int index, int /*count*/) const {
        return gpu::each_lane([](number tap, const value_type& value) { return parcel{tap, value}; },
                              taps.template read<N>(index), dy.template read<N>(index));
    }
    POOLX_DETAIL_DEVICE static void deposit(cell& sum, const parcel& sent, int tap) {
        if (sent.tap == static_cast<number>(tap)) op::deposit(sum, sent.value);
    }
};

/// The lanes of a packet are channels or, with `AlongRow`, adjacent positions that share their readers.
template <class Rule, bool AlongRow>
struct gather_kernel {
    using value_type = typename Rule::value_type;
    static constexpr const char* name = AlongRow ? "gather rows" : "gather channels";
    static constexpr int lanes = lanes_of<value_type>;
    using cells = packet<typename Rule::cell, lanes>;

    Rule rule;
    readers from;
    grid<5> packets;
    value_type* target;

    POOLX_DETAIL_DEVICE void operator()(int thread) const {
        point<5> i = packets(thread);
        i[AlongRow ? 3 : 4] *= lanes;
        const reader_axis& depth = from.axes[0];
        const reader_axis& height = from.axes[1];
        const reader_axis& width = from.axes[2];
        const int first_h = height.first_reader(i[2]);
        const int first_w = width.first_reader(i[3]);
        const int end_d = depth.end_of_readers(i[1]);
        const int end_h = height.end_of_readers(i[2]);
        const int end_w = width.end_of_readers(i[3] + (AlongRow ? lanes - 1 : 0));
        cells sums{};
        POOLX_DETAIL_DEVICE_UNROLL(1)
        for (int d = depth.first_reader(i[1]); d < end_d; ++d) {
            POOLX_DETAIL_DEVICE_UNROLL(1)
            for (int h = first_h; h < end_h; ++h) {
                const int row = ((i[0] * depth.windows + d) * height.windows + h) * width.windows;
                const int row_tap = ((i[1] - depth.start(d)) * height.size + i[2] - height.start(h)) * width.size;
                const int row_count = depth.count(d) * height.count(h);
                POOLX_DETAIL_DEVICE_UNROLL(1)
                for (int w = first_w; w < end_w; ++w)
                    gather(sums, (row + w) * from.inner + i[4], row_tap, i[3] - width.start(w),
                           row_count * width.count(w));
            }
        }
        write(thread, i, gpu::each_lane(cast_fn<value_type>{}, sums));
    }

    POOLX_DETAIL_DEVICE void gather(cells& sums, int index, int row_tap, int column, int count) const {
        const auto sent = rule.template read<AlongRow ? 1 : lanes>(index, count);
        POOLX_DETAIL_DEVICE_UNROLL()
        for (int l = 0; l < lanes; ++l) {
            if constexpr (!AlongRow) {
                Rule::deposit(sums.lane[l], sent.lane[l], row_tap + column);
            } else if (static_cast<unsigned>(column + l) < static_cast<unsigned>(from.axes[2].size)) {
                Rule::deposit(sums.lane[l], sent.lane[0], row_tap + column + l);
            }
        }
    }

    POOLX_DETAIL_DEVICE void write(int thread, const point<5>& i, const packet<value_type, lanes>& values) const {
        const int width = from.axes[2].positions;
        if (!AlongRow || (from.inner == 1 && width % lanes == 0)) return gpu::store(target + thread * lanes, values);
        const int row = ((i[0] * from.axes[0].positions + i[1]) * from.axes[1].positions + i[2]) * width;
        POOLX_DETAIL_DEVICE_UNROLL()
        for (int l = 0; l < lanes; ++l) {
            if (i[3] + l < width) target[(row + i[3] + l) * from.inner + i[4]] = values.lane[l];
        }
    }
};

template <class Rule>
void launch_gather(const Rule& rule, const readers& from, typename Rule::value_type* target, stream_t stream) {
    constexpr int lanes = lanes_of<typename Rule::value_type>;
    point<5> extents{{from.outer, from.axes[0].positions, from.axes[1].positions, from.axes[2].positions, from.inner}};
    const bool along_row = from.inner % lanes != 0;
    int& packed_extent = extents[along_row ? 3 : 4];
    packed_extent = groups_of(lanes, packed_extent);
    const grid<5> packets(extents);
    if constexpr (lanes > 1) {
        if (along_row)
            return gpu::launch(gather_kernel<Rule, true>{rule, from, packets, target}, packets.size(), stream);
    }
    gpu::launch(gather_kernel<Rule, false>{rule, from, packets, target}, packets.size(), stream);
}

} // namespace poolx::detail::gpu
