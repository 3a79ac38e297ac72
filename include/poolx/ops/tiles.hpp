// Evaluating one box of a result, with only the input that it needs in memory.
#pragma once

#include <poolx/detail/check_assign.hpp>
#include <poolx/detail/ops/remap_ops.hpp>

namespace poolx {
namespace detail {

template <std::size_t R>
void check_inside(const char* op, const box<R>& part, const shape<R>& extents) {
    if (!detail::contains(detail::whole(extents), part)) {
        detail::fail(op, "the box at ", part.origin, " with extents ", part.extents, " is not inside the shape ",
                     extents);
    }
}

template <class E>
concept input = !node<E> || requires { E::op_type::is_input; };

/// The first placed tile, or else the first tensor.
template <std::size_t I = 0, class E>
const auto& first_input(const E& e) {
    if constexpr (input<E>) {
        return e;
    } else if constexpr (E::arity == 0) {
        return e;
    } else if constexpr (has_placed_tile<E> &&
                         !has_placed_tile<std::remove_cvref_t<decltype(detail::get<I>(e.operands))>>) {
        return detail::first_input<I + 1>(e);
    } else {
        return detail::first_input(detail::get<I>(e.operands));
    }
}

/// Grows `region` by what a box of e reads of the inputs with layout L and the given shape.
template <class L, class E>
void add_input_regions(const E& e, const box_of<E>& part, const shape<L::rank>& extents, box<L::rank>& region) {
    if constexpr (!input<E>) {
        detail::for_each_operand(e, [&](auto i) {
            detail::add_input_regions<L>(detail::get<i()>(e.operands), detail::operand_region<i()>(e, part), extents,
                                         region);
        });
    } else if constexpr (std::same_as<layout_of<E>, L>) {
        if (e.shape() == extents) region = detail::hull(region, part);
    }
}

} // namespace detail

/// One box of e, lazily. Its positions start at 0.
template <detail::operand E>
auto slice(E&& e, const detail::box_of<E>& part) {
    detail::check_inside("slice", part, e.shape());
    return detail::make_node(detail::slice_op<detail::value_of<E>, detail::layout_of<E>>{{part.extents, part.origin}},
                             std::forward<E>(e));
}

/// The box of the input that a box of e reads. The input is e's first placeholder or placed tile, or else its first
/// tensor, together with any other of the same layout and shape.
template <detail::operand E>
auto input_region(const E& e, const detail::box_of<E>& part) {
    detail::check_inside("input_region", part, e.shape());
    const auto& input = detail::first_input(e);
    using L = detail::layout_of<decltype(input)>;
    box<L::rank> region;
    detail::add_input_regions<L>(e, part, input.shape(), region);
    return region;
}

/// Stands for a tensor of the shape `whole`, of which only `tile`, at `origin`, is in memory.
/// Evaluating anything that reads beyond the tile is an error.
template <detail::operand X>
auto placed(X&& tile, const detail::shape_of<X>& origin, const detail::shape_of<X>& whole) {
    detail::check_shape("placed", whole, 1);
    detail::check_inside("placed", detail::box_of<X>{origin, tile.shape()}, whole);
    using op = detail::placed_op<detail::value_of<X>, detail::layout_of<X>>;
    return detail::make_node(op{{whole, detail::minus({}, origin)}}, std::forward<X>(tile));
}

/// Stands for a tensor of which nothing is in memory, to ask for shapes and input regions.
template <class T, class L>
auto placeholder(const shape<L::rank>& whole) {
    return poolx::placed(tensor_view<const T, L>{}, {}, whole);
}

} // namespace poolx
