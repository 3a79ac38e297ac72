// Space-to-depth and its inverse.
#pragma once

#include <poolx/kinds/input.hpp>
#include <poolx/window/options.hpp>

namespace poolx::detail {

/// Relates a tensor with large spatial extents ("space") to the one with many channels ("depth").
template <class L>
struct block_map {
    static constexpr std::size_t rank = L::rank;
    static constexpr std::size_t channel = L::channel_axis;

    shape<rank> space;
    /// 1 on the batch and channel axes.
    shape<rank> block;
    depth_order order = depth_order::dcr;

    POOLX_HOST_DEVICE index_t cells() const { return detail::volume(block); }
    POOLX_HOST_DEVICE index_t cell_step() const { return order == depth_order::dcr ? space[channel] : 1; }
    POOLX_HOST_DEVICE index_t channel_step() const { return order == depth_order::dcr ? 1 : cells(); }

    POOLX_HOST_DEVICE shape<rank> depth() const {
        shape<rank> extents;
        for (std::size_t axis = 0; axis < rank; ++axis) extents[axis] = space[axis] / block[axis];
        extents[channel] *= cells();
        return extents;
    }

    POOLX_HOST_DEVICE shape<rank> to_depth(shape<rank> position) const {
        index_t cell = 0;
        for (std::size_t axis = 0; axis < rank; ++axis) {
            cell = cell * block[axis] + position[axis] % block[axis];
            position[axis] /= block[axis];
        }
        position[channel] = cell * cell_step() + position[channel] * channel_step();
        return position;
    }

    POOLX_HOST_DEVICE shape<rank> to_space(shape<rank> position) const {
        const index_t deep = position[channel];
        const shape<rank> cell = detail::unflatten(deep / cell_step() % cells(), block);
        for (std::size_t axis = 0; axis < rank; ++axis) position[axis] = position[axis] * block[axis] + cell[axis];
        position[channel] = deep / channel_step() % space[channel];
        return position;
    }

    /// The whole blocks that a box of the depth tensor draws on.
    box<rank> space_region(box<rank> part) const {
        const index_t first = part.origin[channel];
        const index_t last = first + part.extents[channel] - 1;
        for (std::size_t axis = 0; axis < rank; ++axis) {
            part.origin[axis] *= block[axis];
            part.extents[axis] *= block[axis];
        }
        const bool wraps = order == depth_order::dcr && first / space[channel] != last / space[channel];
        part.origin[channel] = wraps ? 0 : first / channel_step() % space[channel];
        part.extents[channel] =
            wraps ? space[channel] : last / channel_step() % space[channel] - part.origin[channel] + 1;
        return part;
    }

    /// The box of the depth tensor that holds every block that a box of the space tensor meets.
    box<rank> depth_region(box<rank> part) const {
        for (std::size_t axis = 0; axis < rank; ++axis) {
            const index_t end = ceil_div(part.origin[axis] + part.extents[axis], block[axis]);
            part.origin[axis] /= block[axis];
            part.extents[axis] = end - part.origin[axis];
        }
        part.origin[channel] *= channel_step();
        part.extents[channel] = (part.extents[channel] - 1) * channel_step() + (cells() - 1) * cell_step() + 1;
        return part;
    }
};

template <class T, class L, bool ToDepth>
struct block_op : op_base<T, L> {
    block_map<L> blocks;

    op_facts facts() const { return {.name = ToDepth ? "space to depth" : "depth to space", .role = node_role::map}; }
    bool operator==(const block_op& other) const {
        return blocks.block == other.blocks.block && blocks.order == other.blocks.order;
    }

    POOLX_HOST_DEVICE poolx::shape<L::rank> shape() const { return ToDepth ? blocks.depth() : blocks.space; }

    template <std::size_t>
    box<L::rank> region(const box<L::rank>& part) const {
        return ToDepth ? blocks.space_region(part) : blocks.depth_region(part);
    }

    POOLX_DETAIL_ANY_SPACE
    template <class X>
    POOLX_HOST_DEVICE T at(const poolx::shape<L::rank>& position, const X& x) const {
        return x[ToDepth ? blocks.to_space(position) : blocks.to_depth(position)];
    }

    template <std::size_t>
    auto gradient(const auto& dy, const auto&... /*y_and_x*/) const {
        return detail::make_expression(block_op<T, L, !ToDepth>{{}, blocks}, dy);
    }
};

} // namespace poolx::detail
