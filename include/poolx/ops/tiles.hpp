// Evaluating one box of a result, with only the input that it needs in memory.
#pragma once

#include <poolx/eager/evaluate.hpp>

namespace poolx {
namespace detail {

template <std::size_t R>
void check_inside(const char* op, const box<R>& part, const shape<R>& extents) {
    if (!detail::contains(detail::whole(extents), part)) {
        detail::fail(op, "the box at ", part.origin, " with extents ", part.extents, " is not inside the shape ",
                     extents);
    }
}

/// The layouts of an expression's first placed tile and of its first tensor; void where the types show none.
template <class E>
struct first_inputs;

template <class... Layout>
struct first_layout : std::type_identity<void> {};
template <class First, class... Rest>
struct first_layout<First, Rest...>
    : std::conditional_t<std::is_void_v<First>, first_layout<Rest...>, std::type_identity<First>> {};

template <class Op, class... X>
struct first_inputs<expression<Op, X...>> {
    using placed = std::conditional_t<reindexes<reindexing::placed, Op>, layout_of<Op>,
                                      typename first_layout<typename first_inputs<X>::placed...>::type>;
    using tensor = typename first_layout<typename first_inputs<X>::tensor..., layout_of<Op>>::type;
};
template <class T, class L, class Space, class E>
    requires(!std::is_void_v<E>)
struct first_inputs<expression<shared_op<T, L, Space, E>>> : first_inputs<E> {};

/// The hull of what is needed of the first placed tile with layout L, or else of the first tensor, and of their like.
template <class L>
box<L::rank> needed_of_input(node_list order) {
    const node* first = nullptr;
    for (const node* n : order) {
        if (n->layout != &type_tag<L> || (first != nullptr && first->facts.is_placed)) continue;
        if (n->facts.is_placed || (first == nullptr && n->inputs.empty() && n->facts.role != node_role::view))
            first = n;
    }
    box<L::rank> region;
    for (const node* n : order) {
        const bool is_input = n->facts.is_placed || (n->inputs.empty() && n->facts.role != node_role::view);
        if (is_input && n->is_needed && n->layout == &type_tag<L> &&
            shape_at<L::rank>(n->extents) == shape_at<L::rank>(first->extents))
            region = detail::hull(region, {shape_at<L::rank>(n->needed_origin), shape_at<L::rank>(n->needed_extents)});
    }
    if (first == nullptr) detail::fail("input_region", "the expression has no input in the layout of its lazy");
    return region;
}

} // namespace detail

/// One box of e, lazily. Its positions start at 0.
template <detail::operand E>
auto slice(E&& e, const detail::box_of<E>& part) {
    detail::check_inside("slice", part, e.shape());
    return detail::reindex<detail::reindexing::slice, detail::layout_of<E>>(
        std::forward<E>(e), part.extents, detail::same_axes<detail::rank_of<E>>(), part.origin);
}

inline namespace POOLX_DETAIL_BUILD {

/// The box of the input that a box of e reads. The input is e's first placeholder or placed tile, or else its first
/// tensor, together with any other of the same layout and shape.
template <detail::operand E>
auto input_region(const E& e, const detail::box_of<E>& part) {
    detail::check_inside("input_region", part, e.shape());
    using inputs = detail::first_inputs<detail::borrowed_t<E>>;
    detail::evaluation<detail::space_of<E>> call("input_region");
    const detail::writable_view_of<E> nowhere(detail::unchecked{}, nullptr, part.extents, {});
    const detail::node_list order =
        detail::in_order(call.nodes.memory, call.write(call.record(e), nowhere, part.origin));
    detail::find_bounds(order);
    return detail::needed_of_input<
        typename detail::first_layout<typename inputs::placed, typename inputs::tensor>::type>(order);
}

} // namespace POOLX_DETAIL_BUILD

/// Stands for a tensor of the shape `whole`, of which only `tile`, at `origin`, is in memory.
/// Evaluating anything that reads beyond the tile is an error.
template <detail::operand X>
auto placed(X&& tile, const detail::shape_of<X>& origin, const detail::shape_of<X>& whole) {
    detail::check_shape("placed", whole, 1);
    detail::check_inside("placed", detail::box_of<X>{origin, tile.shape()}, whole);
    return detail::reindex<detail::reindexing::placed, detail::layout_of<X>>(
        std::forward<X>(tile), whole, detail::same_axes<detail::rank_of<X>>(), detail::minus({}, origin));
}

/// Stands for a tensor of which nothing is in memory, to ask for shapes and input regions.
template <class T, class L>
auto placeholder(const shape<L::rank>& whole) {
    return poolx::placed(tensor_view<const T, L>{}, {}, whole);
}

} // namespace poolx
