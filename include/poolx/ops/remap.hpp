// Expressions that move elements without changing them.
#pragma once

#include <poolx/kinds/blocks.hpp>
#include <poolx/kinds/reindex.hpp>

namespace poolx {
namespace detail {

inline void check_block(const char* op, axis_name name, index_t size, index_t divided) {
    if (size < 1) fail(op, name, ": the block is ", size, " but must be at least 1");
    if (divided % size != 0) fail(op, name, ": the block ", size, " does not divide the extent ", divided);
}

template <class L>
shape<L::rank> checked_block(const char* op, const per_axis<L::spatial_rank>& sizes,
                             const shape<L::rank>& divided = {}) {
    shape<L::rank> block = filled<L::rank>(1);
    for (std::size_t s = 0; s < L::spatial_rank; ++s) {
        detail::check_block(op, {s, L::spatial_rank}, sizes[s], divided[L::first_spatial_axis + s]);
        block[L::first_spatial_axis + s] = sizes[s];
    }
    detail::check_shape(op, block, 1);
    return block;
}

/// Reorders per-axis values from one channel layout to another.
template <class To, class From>
shape<To::rank> reorder(const shape<From::rank>& values) {
    shape<To::rank> result = values;
    if constexpr (!std::same_as<To, From>) {
        result[To::channel_axis] = values[From::channel_axis];
        for (std::size_t s = To::spatial_rank; s-- > 0;)
            result[To::first_spatial_axis + s] = values[From::first_spatial_axis + s];
    }
    return result;
}

inline index_t checked_product(const char* op, index_t extent, index_t factor) {
    index_t product = 0;
    if (__builtin_mul_overflow(extent, factor, &product))
        fail(op, "an extent of ", extent, " times ", factor, " overflows");
    return product;
}

} // namespace detail

/// Moves each block of cells into the channels.
template <detail::operand X>
auto space_to_depth(X&& x, const detail::per_axis<detail::layout_of<X>::spatial_rank>& block,
                    depth_order order = depth_order::dcr) {
    using L = detail::layout_of<X>;
    static_assert(detail::has_channels<L>, "poolx: space_to_depth needs a layout with a channel axis");
    constexpr const char* op = "space_to_depth";
    const detail::block_map<L> blocks{x.shape(), detail::checked_block<L>(op, block, x.shape()), order};
    detail::checked_product(op, blocks.space[L::channel_axis], blocks.cells());
    detail::check_shape(op, blocks.depth(), 1);
    return detail::make_expression(detail::block_op<detail::value_of<X>, L, true>{{}, blocks}, std::forward<X>(x));
}

/// The inverse of space_to_depth.
template <detail::operand X>
auto depth_to_space(X&& x, const detail::per_axis<detail::layout_of<X>::spatial_rank>& block,
                    depth_order order = depth_order::dcr) {
    using L = detail::layout_of<X>;
    static_assert(detail::has_channels<L>, "poolx: depth_to_space needs a layout with a channel axis");
    constexpr const char* op = "depth_to_space";
    detail::block_map<L> blocks{x.shape(), detail::checked_block<L>(op, block), order};
    index_t& channels = blocks.space[L::channel_axis];
    if (channels % blocks.cells() != 0) {
        detail::fail(op, "axis C: a block of ", blocks.cells(), " cells does not divide the ", channels, " channels");
    }
    channels /= blocks.cells();
    for (std::size_t axis = 0; axis < L::rank; ++axis)
        blocks.space[axis] = detail::checked_product(op, blocks.space[axis], blocks.block[axis]);
    detail::check_shape(op, blocks.space, 1);
    return detail::make_expression(detail::block_op<detail::value_of<X>, L, false>{{}, blocks}, std::forward<X>(x));
}

/// The same tensor in the channel layout `To`.
template <class To, detail::operand X>
auto to_layout(X&& x) {
    using From = detail::layout_of<X>;
    static_assert(std::same_as<To, From> ||
                      (detail::has_channels<To> && detail::has_channels<From> && To::rank == From::rank),
                  "poolx: to_layout converts between channel layouts of the same rank");
    return detail::reindex<detail::reindexing::permutation, To>(
        std::forward<X>(x), detail::reorder<To, From>(x.shape()),
        detail::reorder<From, To>(detail::same_axes<To::rank>()));
}

} // namespace poolx
