// Ops that only move elements, as strided copies.
#pragma once

#include <poolx/cuda/kernels/copy.hpp>
#include <poolx/cuda/kernels/general_kernel.hpp>
#include <poolx/kinds/blocks.hpp>

namespace poolx::detail::gpu {

template <class X>
auto strided_region(const X& x, const box_of<X>& region, workspace& scratch) {
    const auto view = gpu::region_of(x, region, scratch);
    return strided<const value_of<X>, rank_of<X>>{view.data, view.strides};
}

template <class T, class To, class From, class X>
bool try_launch(const expression<reindex_op<reindexing::permutation, T, To, From>, X>& e, const box<To::rank>& part,
                const context& limits, T* target) {
    const X& x = detail::get<0>(e.operands);
    const box<From::rank> region = detail::operand_region<0>(e, part);
    const strided<T, From::rank> in_place{target, e.op.followed(detail::dense_strides(part.extents), 0)};
    if (in_place.is_packed(region.extents)) return gpu::evaluate(x, region, limits, in_place), true;
    if (!gpu::can_reach_operands(e, part, limits)) return false;
    workspace scratch(limits);
    const auto from = gpu::strided_region(x, region, scratch);
    gpu::copy(part.extents, strided<const T, To::rank>{from.data, e.op.strides_over(from.strides)},
              gpu::dense(target, part.extents), limits);
    return true;
}

/// Each axis of the space tensor is two axes of the copy: the blocks, and the cells of a block.
template <class T, class L, bool ToDepth, class X>
bool try_launch(const expression<block_op<T, L, ToDepth>, X>& e, const box<L::rank>& part, const context& limits,
                T* target) {
    const block_map<L>& blocks = e.op.blocks;
    const box<L::rank> region = detail::operand_region<0>(e, part);
    const bool whole_blocks = detail::volume(region.extents) == detail::volume(part.extents) &&
                              (ToDepth ? region : part).extents[L::channel_axis] == blocks.space[L::channel_axis];
    if (!whole_blocks) return gpu::try_general(e, part, limits, target);
    if (!gpu::can_reach_operands(e, part, limits)) return false;

    workspace scratch(limits);
    const auto from = gpu::strided_region(detail::get<0>(e.operands), region, scratch);
    const shape<L::rank> to = detail::dense_strides(part.extents);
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
    gpu::copy(axes, from.data, target, limits);
    return true;
}

} // namespace poolx::detail::gpu
