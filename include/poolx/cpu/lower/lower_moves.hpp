// Lowers the ops that only move or repeat elements.
#pragma once

#include <poolx/cpu/lower/builder.hpp>
#include <poolx/detail/ops/broadcast_ops.hpp>
#include <poolx/detail/ops/extension_ops.hpp>
#include <poolx/detail/ops/remap_ops.hpp>

namespace poolx::detail::host::inline POOLX_DETAIL_BUILD {

inline constexpr dims same_axes{0, 1, 2, 3, 4, 5, 6, 7};

template <class L>
step& add_per_channel(graph& steps, step& values, const shape<L::rank>& extents) {
    return host::add_renaming(
        steps, {"per channel", L::rank, host::to_dims(extents, 1), filled<most_axes>(L::channel_axis), {}, true},
        values);
}

template <class T, class L>
step& lower_op(graph& steps, const zeros_op<T, L, host_space>& op) {
    return host::add_constant<T>(steps, op.extents, host::keep_element<T>(steps));
}

template <class T, class L>
step& lower_op(graph& steps, const constant_op<T, L, host_space>& op) {
    return host::add_constant<T>(steps, op.extents, &op.value);
}

/// An op without operands that writes its own boxes, as that of another library's expression does.
template <class Op>
    requires requires { Op::fills_boxes; }
step& lower_op(graph& steps, const Op& op) {
    constexpr std::size_t R = rank_of<Op>;
    const auto fill = [](const void* source, const region& part, const cells& target,
                         const placed_cells* /*operands*/) {
        static_cast<const Op*>(source)->fill(host::to_box<R>(part), reinterpret_cast<value_of<Op>*>(target.first),
                                             host::from_dims<R>(target.strides));
    };
    return host::add_callback(steps,
                              {"foreign expression", nullptr, host::element_of<value_of<Op>>(), R,
                               host::to_dims(op.shape(), 1), 32, &op, nullptr, fill},
                              {});
}

template <class T, class L>
step& lower_op(graph& steps, const per_channel_op<T, L>& op, typed<T> values) {
    return host::add_per_channel<L>(steps, values.s, op.extents);
}

template <class T, class L>
step& lower_op(graph& steps, const broadcast_op<T, L>& op, typed<T> x) {
    if (op.input == op.extents) return x.s;
    dims follows = same_axes;
    for (std::size_t axis = 0; axis < L::rank; ++axis)
        follows[axis] = op.input[axis] == 1 ? renaming::fixed : follows[axis];
    return host::add_renaming(steps, {"broadcast", L::rank, host::to_dims(op.extents, 1), follows, {}, true}, x.s);
}

template <class T, class L>
step& lower_op(graph& steps, const embed_op<T, L>& op, typed<T> x) {
    if (op.place.extents == op.extents) return x.s;
    extension<L::rank> borders;
    for (std::size_t axis = 0; axis < L::rank; ++axis) {
        const index_t after = op.extents[axis] - op.place.origin[axis] - op.place.extents[axis];
        borders.axes[axis] = {op.place.extents[axis], op.place.origin[axis], after, {}, true};
    }
    return host::add_extension(steps, borders.axes, host::keep_element<T>(steps), x.s);
}

template <class T, class L>
step& lower_op(graph& steps, const extend_op<T, L>& op, typed<T> x) {
    return host::add_extension(steps, op.borders.axes, host::keep_element(steps, op.value), x.s);
}

template <class T, class L>
step& lower_op(graph& steps, const retract_op<T, L>& op, typed<T> dy) {
    return host::add_each_element(steps, "sums over a border", "it has no kernel", op, dy);
}

template <int Name, class T, class L>
step& lower_op(graph& /*steps*/, const variable_op<Name, T, L>& /*op*/, typed<T> x) {
    return x.s;
}

template <class T, class L>
step& lower_op(graph& steps, const shift_op<T, L>& op, typed<T> x) {
    return host::add_renaming(
        steps, {"slice", L::rank, host::to_dims(op.extents, 1), same_axes, host::to_dims(op.offset, 0)}, x.s);
}

template <class T, class To, class From>
step& lower_op(graph& steps, const layout_op<T, To, From>& op, typed<T> x) {
    const dims follows = host::to_dims(detail::reorder<From, To>(host::from_dims<To::rank>(same_axes)), 0);
    return host::add_renaming(steps, {"change of layout", To::rank, host::to_dims(op.extents, 1), follows}, x.s);
}

template <class T, class L, bool ToDepth>
step& lower_op(graph& steps, const block_op<T, L, ToDepth>& op, typed<T> x) {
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
