// Gradients: each thread owns one packet of the result, and gathers from the windows that read it,
// in row-major order. Nothing is added atomically, and nothing is cleared first.
#pragma once

#include <poolx/cuda/kernels/local_windows.hpp>
#include <poolx/cuda/kernels/packet.hpp>
#include <poolx/cuda/kernels/uneven_axis.hpp>
#include <poolx/cuda/runtime/workspace.hpp>
#include <poolx/kinds/gather.hpp>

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
    POOLX_DETAIL_DEVICE int tap_at(int o, int i) const { return i - start(o); }
};

/// The three middle axes of (outer, depth, height, width, inner).
template <class Axis>
struct readers {
    int outer = 1;
    int inner = 1;
    Axis axes[3];
};

inline std::optional<reader_axis> even_axis(const axis_geometry& g, const progression& positions,
                                            const progression& windows, bool count_padding) {
    if (g.adaptive || g.dilation > 1 || g.size > index_limit / 4 || g.stride > index_limit / 4) return std::nullopt;
    const index_t origin = g.start(windows.first) - positions.first;
    const index_t last = origin + (windows.count - 1) * g.stride + g.size;
    return reader_axis{narrow(positions.count),
                       narrow(windows.count),
                       narrow(g.size),
                       narrow(origin),
                       narrow(count_padding ? origin : greater(-positions.first, origin)),
                       narrow(lesser(g.input + (count_padding ? g.after : 0) - positions.first, last)),
                       divisor(narrow(g.stride))};
}

/// Nothing where the gather kernel does not apply. `part` and `region` have 1 to `index_limit` elements.
template <class L, class Axis>
std::optional<readers<Axis>>
readers_of(const geometry<L::rank>& windows, const box<L::rank>& part, const box<L::rank>& region, bool count_padding,
           std::optional<Axis> (*make_axis)(const axis_geometry&, const progression&, const progression&, bool)) {
    if (L::spatial_rank > 3 || windows.tap_count() > index_limit || windows.most_readers() > most_unblocked_readers)
        return std::nullopt;
    constexpr std::size_t end = L::first_spatial_axis + L::spatial_rank;
    readers<Axis> result;
    for (std::size_t a = 0; a < L::rank; ++a) {
        if (a + 1 <= L::first_spatial_axis || a >= end) {
            if (windows[a].pools()) return std::nullopt;
            (a >= end ? result.inner : result.outer) *= narrow(part.extents[a]);
            continue;
        }
        const auto axis = make_axis(windows[a], {part.origin[a], part.extents[a]},
                                    {region.origin[a], region.extents[a]}, count_padding);
        if (!axis) return std::nullopt;
        result.axes[a + 3 - end] = *axis;
    }
    return result;
}

/// Each window's value goes to all of its taps.
template <class Source>
struct spread_rule {
    using value_type = typename Source::value_type;
    using cell = accumulator_t<value_type>;
    using parcel = cell;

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
    using cell = deposited_t<value_type, Overwrite>;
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
        if (sent.tap == static_cast<number>(tap)) detail::deposit<Overwrite>(sum, sent.value);
    }
};

/// The lanes of a packet are channels or, with `AlongRow`, adjacent positions that share their readers. A thread makes
/// a stretch of packets down the height, and asks for `Ahead` readers of a row before it uses any.
template <class Rule, class Axis, int N, bool AlongRow, int Ahead>
struct gather_kernel {
    using value_type = typename Rule::value_type;
    static constexpr bool is_even = std::same_as<Axis, reader_axis>;
    static constexpr const char* name = !is_even ? "gather unevenly" : AlongRow ? "gather rows" : "gather channels";
    static constexpr int sent_lanes = AlongRow ? 1 : N;
    using cells = packet<typename Rule::cell, N>;
    using sent_values = packet<typename Rule::parcel, sent_lanes>;

    Rule rule;
    readers<Axis> from;
    int stretch;
    /// (outer, depth, stretches, width, inner)
    grid<5> threads;
    value_type* target;

    POOLX_DETAIL_DEVICE void operator()(int thread) const {
        point<5> i = threads(thread);
        i[AlongRow ? 3 : 4] *= N;
        const Axis& depth = from.axes[0];
        const Axis& height = from.axes[1];
        const Axis& width = from.axes[2];
        const int first_d = depth.first_reader(i[1]);
        const int first_w = width.first_reader(i[3]);
        const int end_d = depth.end_of_readers(i[1]);
        const int end_w = width.end_of_readers(i[3] + (AlongRow ? N - 1 : 0));
        i[2] *= stretch;
        int index =
            (((i[0] * depth.positions + i[1]) * height.positions + i[2]) * width.positions + i[3]) * from.inner + i[4];
        POOLX_DETAIL_DEVICE_UNROLL(1)
        for (const int end = least(i[2] + stretch, height.positions); i[2] < end;
             ++i[2], index += width.positions * from.inner) {
            const int first_h = height.first_reader(i[2]);
            const int end_h = height.end_of_readers(i[2]);
            cells sums{};
            // One loop over the rows of all planes.
            POOLX_DETAIL_DEVICE_UNROLL(1)
            for (int d = first_d, h = first_h; d < end_d && h < end_h;
                 d += h + 1 == end_h ? 1 : 0, h = h + 1 == end_h ? first_h : h + 1) {
                const int plane_tap = depth.tap_at(d, i[1]);
                const int row_tap = height.tap_at(h, i[2]);
                if (!is_even && (plane_tap < 0 || row_tap < 0)) continue;
                const int row = ((i[0] * depth.windows + d) * height.windows + h) * width.windows;
                const int row_count = depth.count(d) * height.count(h);
                POOLX_DETAIL_DEVICE_UNROLL(1)
                for (int w = first_w; w < end_w; w += Ahead) {
                    sent_values sent[Ahead];
                    POOLX_DETAIL_DEVICE_UNROLL()
                    for (int t = 0; t < Ahead; ++t) {
                        const int reader = least(w + t, end_w - 1);
                        sent[t] = rule.template read<sent_lanes>((row + reader) * from.inner + i[4],
                                                                 row_count * width.count(reader));
                    }
                    POOLX_DETAIL_DEVICE_UNROLL()
                    for (int t = 0; t < Ahead; ++t) {
                        const int column = w + t < end_w ? width.tap_at(w + t, i[3]) : -N;
                        deposit(sums, sent[t], (plane_tap * height.size + row_tap) * width.size, column);
                    }
                }
            }
            write(index, width.positions - i[3], gpu::each_lane(cast_fn<value_type>{}, sums));
        }
    }

    POOLX_DETAIL_DEVICE void deposit(cells& sums, const sent_values& sent, int row_tap, int column) const {
        POOLX_DETAIL_DEVICE_UNROLL()
        for (int l = 0; l < N; ++l) {
            if constexpr (!AlongRow) {
                if (column >= 0) Rule::deposit(sums.lane[l], sent.lane[l], row_tap + column);
            } else if (static_cast<unsigned>(column + l) < static_cast<unsigned>(from.axes[2].size)) {
                Rule::deposit(sums.lane[l], sent.lane[0], row_tap + column + l);
            }
        }
    }

    POOLX_DETAIL_DEVICE void write(int index, int left_in_row, const packet<value_type, N>& values) const {
        if (AlongRow && (from.inner > 1 || from.axes[2].positions % N != 0)) {
            POOLX_DETAIL_DEVICE_UNROLL()
            for (int l = 0; l < N; ++l) {
                if (l < left_in_row) target[index + l * from.inner] = values.lane[l];
            }
        } else {
            gpu::store(target + index, values);
        }
    }
};

template <class Rule, class Axis>
void launch_gather(const Rule& rule, const readers<Axis>& from, typename Rule::value_type* target,
                   const context& limits) {
    constexpr int lanes = std::same_as<Axis, reader_axis> ? lanes_of<typename Rule::value_type> : 1;
    point<5> extents{{from.outer, from.axes[0].positions, from.axes[1].positions, from.axes[2].positions, from.inner}};
    const bool along_row = from.inner % lanes != 0;
    int& packed_extent = extents[along_row ? 3 : 4];
    packed_extent = groups_of(lanes, packed_extent);
    const int stretch = narrow(lesser(ceil_div(extents.volume(), busy_threads), 8));
    extents[2] = groups_of(stretch, extents[2]);
    const grid<5> threads(extents);
    const auto run = [&]<bool AlongRow, int Ahead>(std::bool_constant<AlongRow> /*lanes*/,
                                                   std::integral_constant<int, Ahead> /*readers*/) {
        gpu::launch(gather_kernel<Rule, Axis, lanes, AlongRow, Ahead>{rule, from, stretch, threads, target},
                    threads.size(), limits);
    };
    if constexpr (lanes > 1) {
        if (along_row) return run(std::true_type{}, std::integral_constant<int, 3>{});
        if (from.axes[2].size > from.axes[2].stride.value())
            return run(std::false_type{}, std::integral_constant<int, 3>{});
    }
    run(std::false_type{}, std::integral_constant<int, 1>{});
}

} // namespace poolx::detail::gpu
