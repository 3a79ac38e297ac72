// The reverse pass: it adds the nodes of a result's gradients to its graph.
#pragma once

#include <poolx/graph/graph.hpp>

#include <optional>

namespace poolx::detail {

struct variable_gradient {
    node* variable;
    /// Null if none arrives.
    node* gradient;
};

/// The gradient of y by each of its variables, or by those of one name.
POOLX_DETAIL_BOOKKEEPING inline std::span<variable_gradient> differentiate(graph& nodes, node& y, node& dy,
                                                                           std::optional<int> name) {
    // A rule may call `grad`, which lists nodes anew, so the pass keeps its own links.
    struct state {
        bool is_wanted;
        bool varies;
        node* gradient;
        std::span<state*> inputs;
    };
    const node_list order = in_order(nodes.memory, y, reach::everything);
    const std::span<state> states = nodes.memory.array<state>(order.size());
    for (const node* n : order) {
        state& own = states[n->index];
        own.varies = own.is_wanted = n->is_variable && n->variable_name == name.value_or(n->variable_name);
        own.inputs = nodes.memory.array<state*>(n->inputs.size());
        for (std::size_t i = 0; i < n->inputs.size(); ++i) {
            own.inputs[i] = &states[n->inputs[i].from->index];
            own.varies = own.varies || own.inputs[i]->varies;
        }
    }

    arena_list<variable_gradient> found(nodes.memory);
    states.back().gradient = &dy;
    for (std::size_t place = order.size(); place-- > 0;) {
        node& n = *order[place];
        const state& own = states[place];
        if (own.is_wanted) found.push_back({&n, own.gradient});
        for (std::size_t i = 0; i < n.inputs.size() && own.gradient != nullptr; ++i) {
            if (!own.inputs[i]->varies) continue;
            if (n.inputs[i].gradient == nullptr) {
                fail("grad", "a lazy has gradients of the first order only, and none if it holds integers; keep the ",
                     "expression in `auto` instead");
            }
            own.inputs[i]->gradient = n.inputs[i].gradient(nodes, n, *own.gradient, own.inputs[i]->gradient);
        }
    }
    return found.all();
}

/// The gradient by one variable, or null. `add` sums two. Refuses another variable that has its name.
inline node* gradient_by(graph& nodes, const node& variable, std::span<const variable_gradient> all,
                         node& add(graph&, node&, node&)) {
    node* sum = nullptr;
    for (const auto& [other, gradient] : all) {
        if (other->variable_name != variable.variable_name) continue;
        bool may_be_same = other->signature == variable.signature && other->facts.is_opaque && variable.facts.is_opaque;
        for (std::size_t axis = 0; may_be_same && axis < variable.rank; ++axis)
            may_be_same = other->extents[axis] == variable.extents[axis];
        if (other != &variable && !may_be_same) {
            fail("grad", "variable<", variable.variable_name, "> names two tensors, of the shapes ",
                 listed_numbers{variable.rank, variable.extents}, " and ", listed_numbers{other->rank, other->extents},
                 "; give each its own number");
        }
        if (gradient != nullptr) sum = sum == nullptr ? gradient : &add(nodes, *sum, *gradient);
    }
    return sum;
}

} // namespace poolx::detail
