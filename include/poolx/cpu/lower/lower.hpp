// Turns an expression into steps. Lowering is the only part that knows both the ops and the kernels.
#pragma once

#include <poolx/cpu/lower/lower_gradients.hpp>
#include <poolx/cpu/lower/lower_weighted.hpp>
#include <poolx/detail/sameness.hpp>

namespace poolx::detail::host::inline POOLX_DETAIL_BUILD {

template <class E>
step& lower(graph& steps, const E& e);

/// Lowers the nodes that a chain loads, in its order.
template <class T, class E>
void lower_sources(graph& steps, const chain_source<T>& /*link*/, const E& e, step**& next) {
    *next++ = &host::lower(steps, e);
}

template <class F, class T, class... Link, class E>
void lower_sources(graph& steps, const chain_link<F, T, Link...>& link, const E& e, step**& next) {
    detail::for_each_operand(e, [&](auto i) {
        host::lower_sources(steps, detail::get<i()>(link.links), detail::get<i()>(e.operands), next);
    });
    if constexpr (is_bias<typename E::op_type>)
        next[-1] = &host::add_per_channel<layout_of<E>>(steps, *next[-1], e.shape());
}

template <class Chain, class... From>
step& add_chain(graph& steps, const Chain& chain, step* const* operands, sources<From...> /*types*/) {
    return [&]<std::size_t... I>(std::index_sequence<I...>) -> step& {
        return host::add_function<value_of<Chain>>(steps, "chain of maps", chain, typed<From>{*operands[I]}...);
    }(std::index_sequence_for<From...>{});
}

template <class E>
step& lower_anew(graph& steps, const E& e) {
    if constexpr (!node<E>) {
        return host::add_tensor(steps, host::element_of<value_of<E>>(), rank_of<E>, host::to_dims(e.shape(), 1),
                                e.data(), host::to_dims(e.strides(), 0));
    } else if constexpr (composes_chains && lane_node<E>) {
        using chain_type = decltype(host::chain_of(e));
        const chain_type composed = host::chain_of(e);
        const chain_type& chain = host::keep(steps, composed);
        step* operands[chain_type::inputs::count];
        step** next = operands;
        host::lower_sources(steps, chain, e, next);
        return host::add_chain(steps, chain, operands, typename chain_type::inputs{});
    } else {
        return [&]<std::size_t... I>(std::index_sequence<I...>) -> step& {
            // Braces fix the order in which the operands are numbered.
            [[maybe_unused]] step* const operands[]{&host::lower(steps, detail::get<I>(e.operands))..., nullptr};
            return host::lower_op(steps, e.op, typed<value_of<decltype(detail::get<I>(e.operands))>>{*operands[I]}...);
        }(std::make_index_sequence<E::arity>{});
    }
}

/// The steps refer to e, which must outlive them. Equal sub-expressions share one step.
template <class E>
step& lower(graph& steps, const E& e) {
    for (const lowered_node* known = host::lowered_nodes(steps); known != nullptr; known = known->next) {
        if (known->type == &type_tag<E> &&
            detail::same_operand(*static_cast<const E*>(known->node), e) == sameness::same)
            return known->made;
    }
    step& made = host::lower_anew(steps, e);
    const lowered_node*& latest = host::lowered_nodes(steps);
    latest = &host::keep(steps, lowered_node{latest, &type_tag<E>, &e, made});
    return made;
}

} // namespace poolx::detail::host::inline POOLX_DETAIL_BUILD
