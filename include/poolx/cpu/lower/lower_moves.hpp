// Lowers the ops that only move or repeat elements.
#pragma once

#include <poolx/cpu/lower/builder.hpp>
#include <poolx/kinds/blocks.hpp>
#include <poolx/kinds/concat.hpp>
#include <poolx/kinds/list.hpp>
#include <poolx/kinds/reindex.hpp>

namespace poolx::detail::host::inline POOLX_DETAIL_BUILD {

template <class T, class L>
step& lower_op(pipeline& steps, const constant_op<T, L, host_space>& op) {
    return host::add_constant<T>(steps, op.extents, &op.value);
}

template <class T>
step& lower_op(pipeline& steps, const list_op<T, host_space>& op) {
    return host::add_tensor(steps, host::element_of<T>(), 1, host::to_dims(op.shape(), 1), op.list->data(),
                            filled<most_axes>(1));
}

template <class T, class L, std::size_t Count, class... Operand>
step& lower_op(pipeline& steps, const concat_op<T, L, Count>& /*op*/, typed<Operand>... x) {
    step* const operands[]{&x.s...};
    return host::add_concatenation(steps, L::channel_axis, operands, Count);
}

template <class T, class L>
step& lower_op(pipeline& steps, const extend_op<T, L>& op, typed<T> x) {
    return host::add_extension(steps, op.borders.axes, host::keep_element(steps, op.value), x.s);
}

template <reindexing How, class T, class L, class From>
step& lower_op(pipeline& steps, const reindex_op<How, T, L, From>& op, typed<T> x) {
    return host::add_reindex(steps,
                             reindex_call{op.facts().name, L::rank, host::to_dims(op.extents, 1),
                                          host::to_dims(op.follows, no_axis), host::to_dims(op.shift, 0)},
                             x.s);
}

template <class T, class L, bool ToDepth>
step& lower_op(pipeline& steps, const block_op<T, L, ToDepth>& op, typed<T> x) {
    const auto across = [](const void* blocks, const region& part, bool to_space) {
        const auto& map = *static_cast<const block_map<L>*>(blocks);
        const box<L::rank> given = host::to_box<L::rank>(part);
        return host::to_region(to_space ? map.space_region(given) : map.depth_region(given));
    };
    return host::add_blocks(steps,
                            {ToDepth, host::to_dims(op.shape(), 1), host::to_dims(op.blocks.block, 1), L::channel_axis,
                             op.blocks.cell_step(), op.blocks.channel_step(), across, &op.blocks},
                            x.s);
}

} // namespace poolx::detail::host::inline POOLX_DETAIL_BUILD
