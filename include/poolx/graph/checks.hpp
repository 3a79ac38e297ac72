// What is checked between recording a graph and writing its results.
#pragma once

#include <poolx/graph/graph.hpp>

namespace poolx::detail {

/// A node that reads memory which a destination shares, or null. If `may_be_in_place`, the root is the last of `order`,
/// and an input that only pointwise ops read may coincide with the destination.
POOLX_DETAIL_BOOKKEEPING inline const node* find_overlap(arena& home, node_list order, const address_set& destination,
                                                         bool may_be_in_place) {
    if (destination.is_empty) return nullptr;
    const std::span<bool> is_moved = home.array<bool>(order.size());
    for (std::size_t i = order.size(); i-- > 0;) {
        const node& n = *order[i];
        if (n.may_read(destination)) return &n;
        if (n.facts.role == node_role::input) {
            const address_set own = n.addresses_in_memory();
            if (own.meets(destination) && !(may_be_in_place && !is_moved[i] && own.coincides(destination))) return &n;
        }
        for (const edge& input : reads_of(n)) is_moved[input.source().index] |= is_moved[i] || !input.is_pointwise;
    }
    return nullptr;
}

inline void check_apart(const char* op, arena& home, node_list order, const address_set& destination,
                        bool may_be_in_place) {
    if (const node* read = find_overlap(home, order, destination, may_be_in_place)) {
        fail(op, "the destination overlaps an operand of shape ", listed_numbers{read->rank, read->extents},
             "; only an element-wise op may work exactly in place");
    }
}

/// Refuses to read a placed tile beyond what is in memory.
POOLX_DETAIL_BOOKKEEPING inline void check_tiles_cover(const char* op, arena& home, node_list order) {
    bool has_bounds = false;
    for (const node* n : order) {
        if (!n->facts.is_placed || n->is_made) continue;
        if (!std::exchange(has_bounds, true)) find_bounds(order);
        if (!n->is_needed) continue;
        const node& tile = n->inputs[0].source();
        index_t* origin = home.list<index_t>(static_cast<index_t>(n->rank));
        bool is_covered = true;
        for (std::size_t axis = 0; axis < n->rank; ++axis) {
            origin[axis] = -n->facts.shift[axis];
            const index_t first = n->needed_origin[axis] - origin[axis];
            is_covered = is_covered && first >= 0 && first + n->needed_extents[axis] <= tile.extents[axis];
        }
        if (is_covered) continue;
        fail(op, "the result reads the box at ", listed_numbers{n->rank, n->needed_origin}, " with extents ",
             listed_numbers{n->rank, n->needed_extents}, ", but the placed tile is at ",
             listed_numbers{n->rank, origin}, " with extents ", listed_numbers{n->rank, tile.extents});
    }
}

} // namespace poolx::detail
