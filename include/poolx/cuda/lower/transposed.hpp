// Chooses the kernel for a gradient.
#pragma once

#include <poolx/cuda/kernels/gather_kernel.hpp>
#include <poolx/cuda/kernels/general_kernel.hpp>
#include <poolx/cuda/kernels/line_kernel.hpp>

namespace poolx::detail::gpu {

/// What each window gives to each of its taps.
template <class Source>
struct share_source {
    using value_type = typename spread_rule<Source>::cell;

    spread_rule<Source> rule;
    readers<reader_axis> from;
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

/// At stride 1, spreading is a sum of shares over the mirrored windows, which long ones make one axis at a time.
template <class T, std::size_t R>
std::optional<volume_windows> mirrored_lines(geometry<R> windows, const box<R>& part, const box<R>& region,
                                             const context& limits) {
    if (windows.tap_count() <= 27) return std::nullopt;
    for (axis_geometry& g : windows.axes) {
        if (g.stride > 1) return std::nullopt;
        g = axis_geometry{.input = g.output, .output = g.input, .size = g.size, .before = g.size - 1 - g.before};
    }
    const auto local = gpu::localise(windows, part, region, false);
    const auto volume = local ? gpu::as_volume(*local) : std::nullopt;
    return volume && gpu::suits_lines<accumulator_t<T>>(*volume, limits) ? volume : std::nullopt;
}

/// Calls launch(readers, region, scratch) if the gather kernel applies, and else uses the general one.
template <class E, class Launch>
bool try_gathering(const E& e, const box_of<E>& part, bool count_padding, const context& limits, value_of<E>* target,
                   const Launch& launch) {
    const box_of<E> region = detail::operand_region<0>(e, part);
    if (detail::volume(region.extents) == 0) return gpu::try_general(e, part, limits, target);
    bool fits = true;
    detail::for_each_operand(
        e, [&](auto i) { fits = fits && gpu::can_read(detail::get<i()>(e.operands), region, limits); });
    if (!fits) return detail::volume(part.extents) == 1 && gpu::try_general(e, part, limits, target);
    workspace scratch(limits);
    if (const auto even = gpu::readers_of<layout_of<E>>(e.op.windows, part, region, count_padding, even_axis)) {
        launch(*even, region, scratch);
    } else if (const auto uneven =
                   gpu::readers_of<layout_of<E>>(e.op.windows, part, region, count_padding, narrow_axis)) {
        launch(*uneven, region, scratch);
    } else {
        return gpu::try_general(e, part, limits, target);
    }
    return true;
}

template <class T, class L, class Dy>
bool try_launch(const expression<spread_op<T, L>, Dy>& e, const box<L::rank>& part, const context& limits, T* target) {
    const auto launch = [&]<class Axis>(const readers<Axis>& from, const box<L::rank>& region, workspace& scratch) {
        auto source = gpu::source_of(detail::get<0>(e.operands), region, scratch);
        const spread_rule<decltype(source)> rule{source, e.op.mean};
        if constexpr (std::same_as<Axis, reader_axis>) {
            if (const auto lines = gpu::mirrored_lines<T>(e.op.windows, part, region, limits)) {
                const grid<5> windows(point<5>{
                    {from.outer, from.axes[0].windows, from.axes[1].windows, from.axes[2].windows, from.inner}});
                return gpu::launch_lines(reducer_fold<shares_sum_reducer<T>>{{}, target},
                                         share_source<decltype(source)>{rule, from, windows}, *lines, scratch);
            }
        }
        gpu::launch_gather(rule, from, target, limits);
    };
    return gpu::try_gathering(e, part, e.op.count_padding, limits, target, launch);
}

template <class T, class L, bool Overwrite, class Taps, class Dy>
bool try_launch(const expression<scatter_op<T, L, Overwrite>, Taps, Dy>& e, const box<L::rank>& part,
                const context& limits, T* target) {
    const auto launch = [&](const auto& from, const box<L::rank>& region, workspace& scratch) {
        auto taps = gpu::source_of(detail::get<0>(e.operands), region, scratch);
        auto dy = gpu::source_of(detail::get<1>(e.operands), region, scratch);
        gpu::launch_gather(route_rule<decltype(taps), decltype(dy), Overwrite>{taps, dy}, from, target, limits);
    };
    return gpu::try_gathering(e, part, false, limits, target, launch);
}

} // namespace poolx::detail::gpu
