// Space-to-depth, its inverse and changes of layout: each is one strided copy.
#pragma once

#include <poolx/detail/cpu/evaluator.hpp>
#include <poolx/detail/cpu/transpose.hpp>

namespace poolx::detail::inline POOLX_DETAIL_BUILD::host {

template <class T, class To, class From, class X>
class evaluator<expression<layout_op<T, To, From>, X>> : public node_evaluator<expression<layout_op<T, To, From>, X>> {
public:
    using evaluator::node_evaluator::node_evaluator;

    POOLX_DETAIL_BOOKKEEPING void fill(const box<To::rank>& part, const block<T, To::rank>& target) {
        const auto source = this->template read<0>(part);
        const auto strides = detail::reorder<To, From>(source.strides);
        copy_loop axes[To::rank];
        for (std::size_t axis = 0; axis < To::rank; ++axis)
            axes[axis] = {part.extents[axis], {strides[axis], target.strides[axis]}};
        host::copy_axes(source.data, target.data, axes, this->owner().ahead);
    }
};

template <class T, class L, bool ToDepth, class X>
class evaluator<expression<block_op<T, L, ToDepth>, X>>
    : public node_evaluator<expression<block_op<T, L, ToDepth>, X>> {
    static constexpr std::size_t R = L::rank;
    static constexpr std::size_t channel = L::channel_axis;

public:
    using evaluator::node_evaluator::node_evaluator;

    /// Works in whole blocks. A box that cuts some is cropped from scratch.
    POOLX_DETAIL_BOOKKEEPING void fill(const box<R>& part, const block<T, R>& target) {
        const block_map<L>& blocks = this->op().blocks;
        const box<R> region = this->op().template region<0>(part);
        box<R> rounded = ToDepth ? blocks.depth_region(region) : blocks.space_region(region);
        if constexpr (!ToDepth) {
            rounded.origin[channel] = part.origin[channel];
            rounded.extents[channel] = part.extents[channel];
        }
        const bool exact = rounded == part;
        const block<T, R> cells = exact ? target : scratch_.dense(rounded.extents);
        move_blocks(ToDepth ? region.extents : rounded.extents, this->template read_box<0>(region), cells);
        if (!exact) {
            host::copy_block(part.extents, cells.from(detail::minus(part.origin, rounded.origin)), target,
                             this->owner().ahead);
        }
    }

private:
    POOLX_DETAIL_BOOKKEEPING void move_blocks(const shape<R>& space_extents, const block<const T, R>& source,
                                              const block<T, R>& target) {
        const block_map<L>& blocks = this->op().blocks;
        const shape<R>& space = ToDepth ? source.strides : target.strides;
        const shape<R>& depth = ToDepth ? target.strides : source.strides;
        const auto along = [](index_t count, index_t space_step, index_t depth_step) {
            return ToDepth ? copy_loop{count, {space_step, depth_step}} : copy_loop{count, {depth_step, space_step}};
        };
        const shape<R> cell_numbers = detail::dense_strides(blocks.block);
        copy_loop axes[2 * R];
        for (std::size_t axis = 0; axis < R; ++axis) {
            const index_t size = blocks.block[axis];
            axes[2 * axis] = along(space_extents[axis] / size, space[axis] * size,
                                   depth[axis] * (axis == channel ? blocks.channel_step() : 1));
            axes[2 * axis + 1] = along(size, space[axis], cell_numbers[axis] * blocks.cell_step() * depth[channel]);
        }
        host::copy_axes(source.data, target.data, axes, this->owner().ahead);
    }

    scratch<T> scratch_;
};

} // namespace poolx::detail::inline POOLX_DETAIL_BUILD::host
