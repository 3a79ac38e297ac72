// Chooses the kernel for a gradient.
#pragma once

#include <poolx/cuda/detail/gather_kernel.hpp>
#include <poolx/cuda/detail/general_kernel.hpp>
#include <poolx/cuda/detail/tile_kernel.hpp>

namespace poolx::detail::gpu {

/// What each window gives to each of its taps.
template <class Source>
struct share_source {
    using value_type = typename spread_rule<Source>::cell;

    spread_rule<Source> rule;
    readers from;
    grid<5> windows;

    template <int N>
    POOLX_DETAIL_DEVICE packet<value_type, N> read(int index) const {
        auto shares = gpu::each_lane(cast_fn<value_type>{}, rule.dy.template read<N>(index));
        if (!rule.mean) return shares;
        int taps = count(index);
        POOLX_DETAIL_DEVICE_UNROLL()
        for (int l = 0; l < N; ++l) {
            if (l > 0 && from.inner % N != 0) taps = count(index + l);
            shares.lane[l] = detail::divide_by_count(shares.lane[l], taps);
        }
        return shares;
    }

    POOLX_DETAIL_DEVICE int count(int index) const {
        const point<5> o = windows(index);
        return from.axes[0].count(o[1]) * from.axes[1].count(o[2]) * from.axes[2].count(o[3]);
    }
};

/// At stride 1, spreading is a sum of shares over the mirrored windows, which tiles do with reuse.
template <class T, std::size_t R>
std::optional<tile_plan> plan_mirrored_tiles(geometry<R> windows, const box<R>& part, const box<R>& region) {
    for (axis_geometry& g : windows.axes) {
        if (g.stride > 1) return std::nullopt;
        g = axis_geometry{.input = g.output, .output = g.input, .size = g.size, .before = g.size - 1 - g.before};
    }
    const auto local = gpu::localise(windows, part, region, false);
    const auto volume = local ? gpu::as_volume(*local) : std::nullopt;
    return volume ? gpu::plan_tiles_for<shares_sum_reducer<T>, accumulator_t<T>>(*volume) : std::nullopt;
}

template <class T, class L, class Dy>
bool try_launch(const expression<spread_op<T, L>, Dy>& e, const box<L::rank>& part, const context& limits, T* target) {
    const Dy& dy = detail::get<0>(e.operands);
    const box<L::rank> region = detail::operand_region<0>(e, part);
    if (detail::volume(region.extents) == 0) return gpu::try_general(e, part, limits, target);
    if (!gpu::can_read(dy, region, limits))
        return detail::volume(part.extents) == 1 && gpu::try_general(e, part, limits, target);
    const auto from = gpu::readers_of<L>(e.op.windows, part, region, e.op.count_padding);
    if (!from) return gpu::try_general(e, part, limits, target);

    workspace scratch(limits);
    auto source = gpu::source_of(dy, region, scratch);
    const spread_rule<decltype(source)> rule{source, e.op.mean};
    if (const auto tiles = gpu::plan_mirrored_tiles<T>(e.op.windows, part, region)) {
        const grid<5> windows(
            point<5>{{from->outer, from->axes[0].windows, from->axes[1].windows, from->axes[2].windows, from->inner}});
        gpu::launch_tiles(reducer_fold<shares_sum_reducer<T>>{{}, target},
                          share_source<decltype(source)>{rule, *from, windows}, *tiles, limits.stream);
    } else {
        gpu::launch_gather(rule, *from, target, limits.stream);
    }
    return true;
}

template <class T, class L, bool Overwrite, class Taps, class Dy>
bool try_launch(const expression<route_op<T, L, Overwrite>, Taps, Dy>& e, const box<L::rank>& part,
                const context& limits, T* target) {
    const Taps& taps = detail::get<0>(e.operands);
    const Dy& dy = detail::get<1>(e.operands);
    const box<L::rank> region = detail::operand_region<0>(e, part);
    if (detail::volume(region.extents) == 0) return gpu::try_general(e, part, limits, target);
    if (!gpu::can_read(taps, region, limits) || !gpu::can_read(dy, region, limits))
        return detail::volume(part.extents) == 1 && gpu::try_general(e, part, limits, target);
    const auto from = gpu::readers_of<L>(e.op.windows, part, region, false);
    if (!from) return gpu::try_general(e, part, limits, target);

    workspace scratch(limits);
    auto tap_source = gpu::source_of(taps, region, scratch);
    auto source = gpu::source_of(dy, region, scratch);
    gpu::launch_gather(route_rule<decltype(tap_source), decltype(source), Overwrite>{tap_source, source}, *from, target,
                       limits.stream);
    return true;
}

} // namespace poolx::detail::gpu
