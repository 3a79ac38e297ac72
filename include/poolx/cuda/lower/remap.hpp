// Ops that move elements: strided copies, concatenation and resizing.
#pragma once

#include <poolx/cuda/kernels/copy_kernel.hpp>
#include <poolx/cuda/kernels/resize_kernel.hpp>
#include <poolx/cuda/lower/general.hpp>
#include <poolx/kinds/blocks.hpp>
#include <poolx/kinds/concat.hpp>
#include <poolx/kinds/resize.hpp>

namespace poolx::detail::gpu {

/// Whether each axis is faster than the one before, so that a kernel's accesses coalesce.
template <std::size_t R>
bool keeps_order(const shape<R>& strides, const shape<R>& extents) {
    index_t before = std::numeric_limits<index_t>::max();
    for (std::size_t a = 0; a < R; ++a) {
        if (extents[a] > 1 && std::exchange(before, std::abs(strides[a])) < std::abs(strides[a])) return false;
    }
    return true;
}

template <class T, class To, class From, class X>
bool try_box(const expression<reindex_op<reindexing::permutation, T, To, From>, X>& e, const box<To::rank>& part,
             const context& limits, const strided<T, To::rank>& target) {
    const X& x = detail::get<0>(e.operands);
    const box<From::rank> region = detail::operand_region<0>(e, part);
    const strided<T, From::rank> in_place{target.data, e.op.followed(target.strides, 0)};
    if (gpu::keeps_order(in_place.strides, region.extents)) return gpu::evaluate(x, region, limits, in_place), true;
    if (!gpu::can_reach_operands(e, part, limits)) return false;
    workspace scratch(limits);
    const auto from = gpu::in_memory(x, region, scratch);
    gpu::copy(part.extents, strided<const T, To::rank>{from.data, e.op.strides_over(from.strides)}, target, limits);
    return true;
}

/// Each axis of the space tensor is two axes of the copy: the blocks, and the cells of a block.
template <class T, class L, bool ToDepth, class X>
bool try_box(const expression<block_op<T, L, ToDepth>, X>& e, const box<L::rank>& part, const context& limits,
             const strided<T, L::rank>& target) {
    const block_map<L>& blocks = e.op.blocks;
    const box<L::rank> region = detail::operand_region<0>(e, part);
    const bool whole_blocks = detail::volume(region.extents) == detail::volume(part.extents) &&
                              (ToDepth ? region : part).extents[L::channel_axis] == blocks.space[L::channel_axis];
    if (!whole_blocks)
        return target.can_index(part.extents) && gpu::try_general(e, part, gpu::sink_of(part.extents, target), limits);
    if (!gpu::can_reach_operands(e, part, limits)) return false;

    workspace scratch(limits);
    const auto from = gpu::in_memory(detail::get<0>(e.operands), region, scratch);
    const shape<L::rank>& to = target.strides;
    const shape<L::rank>& space = ToDepth ? from.strides : to;
    const shape<L::rank>& depth = ToDepth ? to : from.strides;
    const shape<L::rank> cells = detail::dense_strides(blocks.block);
    std::vector<copy_axis> axes;
    for (std::size_t a = 0; a < L::rank; ++a) {
        const index_t block = blocks.block[a];
        const index_t step = a == L::channel_axis ? blocks.channel_step() : 1;
        axes.push_back({(ToDepth ? region : part).extents[a] / block, space[a] * block, depth[a] * step});
        axes.push_back({block, space[a], depth[L::channel_axis] * cells[a] * blocks.cell_step()});
    }
    if constexpr (!ToDepth) {
        for (copy_axis& axis : axes) std::swap(axis.from, axis.to);
    }
    gpu::copy(axes, from.data, target.data, limits);
    return true;
}

template <class T, class L, std::size_t Count, class... X>
bool try_box(const expression<concat_op<T, L, Count>, X...>& e, const box<L::rank>& part, const context& limits,
             const strided<T, L::rank>& target) {
    shape<L::rank> place;
    detail::for_each_operand(e, [&](auto i) {
        const box<L::rank> region = detail::operand_region<i()>(e, part);
        if (detail::volume(region.extents) > 0)
            gpu::evaluate(detail::get<i()>(e.operands), region, limits, target.from(place));
        place[L::channel_axis] += region.extents[L::channel_axis];
    });
    return true;
}

template <class T, class L, combining Forward, bool Transposed, class X, class Sink>
    requires(!Transposed || floating<T>)
bool try_launch(const expression<resize_op<T, L, Forward, Transposed>, X>& e, const box<L::rank>& part,
                const with_access<Sink, L::rank>& to, const context& limits) {
    constexpr std::size_t R = L::rank;
    const X& x = detail::get<0>(e.operands);
    const box<R> region = detail::operand_region<0>(e, part);
    std::optional<local_resampling> axes[R];
    for (std::size_t a = 0; a < R; ++a) {
        const resampled_axis& along = e.op.grid.axes[a];
        axes[a] = local_resampling::from(along, part.origin[a], region.origin[a]);
        // The kernel's sum is one long chain.
        if (!axes[a] || (Transposed && along.output / 256 > along.input)) return gpu::try_general(e, part, to, limits);
    }
    if (!gpu::can_read(x, region, limits)) return gpu::try_last_resort(e, part, to, limits);
    workspace scratch(limits);
    const auto from = gpu::source_of(x, region, scratch);
    point<R> threads = gpu::narrow(part.extents);
    const auto launch = [&]<int Lanes>(std::integral_constant<int, Lanes> /*lanes*/) {
        threads[R - 1] /= Lanes;
        resize_kernel<Lanes, L, resize_op<T, L, Forward, Transposed>::how, decltype(from.operand), Sink> body{
            from.operand, to.operand, grid<R>(threads), {}};
        for (std::size_t a = 0; a < R; ++a) body.axes[a] = axes[a].value_or(local_resampling{});
        gpu::launch(body, body.threads.size(), limits);
        return true;
    };
    if constexpr (L::first_spatial_axis + L::spatial_rank < R) {
        constexpr int lanes = lanes_of<T>;
        if (from.memory.has_whole_packets(lanes, gpu::narrow(region.extents)) &&
            to.memory.has_whole_packets(lanes, threads))
            return launch(std::integral_constant<int, lanes>{});
    }
    return launch(std::integral_constant<int, 1>{});
}

} // namespace poolx::detail::gpu
