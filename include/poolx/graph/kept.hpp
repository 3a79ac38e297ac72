// Which nodes a tape keeps from its forward pass for its backward pass.
#pragma once

#include <poolx/graph/reverse.hpp>
#include <poolx/graph/storing.hpp>

namespace poolx::detail {

/// Winners, and the nodes of the forward pass that the gradients read and that would be dear to make again. Those have
/// numbers below dy's.
POOLX_DETAIL_BOOKKEEPING inline node_list choose_kept(arena& home, std::span<const variable_gradient> gradients,
                                                      const node& dy) {
    arena_list<node*> roots(home);
    for (const variable_gradient& each : gradients) {
        if (each.gradient != nullptr) roots.push_back(&each.gradient->source());
    }
    const node_list order = in_order(home, roots.all());
    const std::span<bool> is_cheap = find_cheap_nodes(home, order, true);
    const std::span<bool> is_read = home.array<bool>(order.size());
    for (const node* root : roots.all()) is_read[root->index] = true;

    arena_list<node*> kept(home);
    for (std::size_t i = order.size(); i-- > 0;) {
        node& n = *order[i];
        if (!is_read[i] || n.is_made) continue;
        const node& origin = n.facts.values != nullptr ? *n.facts.values : n;
        if (origin.number < dy.number && !is_cheap[i]) {
            kept.push_back(&n);
        } else {
            for (const edge& input : n.inputs) is_read[input.source().index] = true;
        }
    }
    return kept.all();
}

} // namespace poolx::detail
