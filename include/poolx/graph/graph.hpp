// The nodes of one call, of which no two are equal, and the order in which passes visit them.
#pragma once

#include <poolx/graph/node.hpp>

namespace poolx::detail {

class graph {
public:
    graph() {} // NOLINT(modernize-use-equals-default): a defaulted one lets `{}` clear the arena

    /// Gives the equal node if there is one, and else takes this one in.
    POOLX_DETAIL_BOOKKEEPING node& share(node& candidate) {
        const bool is_input = candidate.facts.role == node_role::input;
        std::uint64_t hash = mixed(address_of(candidate.signature), is_input ? address_of(candidate.memory) : 0);
        for (const edge& input : candidate.inputs) hash = mixed(hash, address_of(input.from));
        // Many slices of one tensor have one hash, and comparing all pairs would take quadratic time.
        int tries = 32;
        for (const entry* known = bucket(hash); known != nullptr && tries > 0; known = known->next) {
            if (known->hash != hash || known->key != nullptr) continue;
            if (is_equal(*known->value, candidate)) return merge(*known->value, candidate);
            --tries;
        }
        insert({hash, nullptr, nullptr, &candidate});
        return add(candidate);
    }

    /// Takes in a node that equals no other.
    [[gnu::noinline]] node& add(node& added) {
        added.number = size_++;
        for (const edge& input : added.inputs) {
            added.facts.is_opaque = added.facts.is_opaque || input.from->facts.is_opaque;
            structure_ = mixed(structure_, input.from->number);
        }
        structure_ = mixed(structure_, address_of(added.signature));
        return added;
    }

    /// What a shared expression has been recorded as for some purpose. The node is null at first.
    POOLX_DETAIL_BOOKKEEPING node*& recorded(const void* expression, const void* purpose) {
        const std::uint64_t hash = mixed(address_of(expression), address_of(purpose));
        for (entry* known = bucket(hash); known != nullptr; known = known->next) {
            if (known->key == expression && known->purpose == purpose) return known->value;
        }
        return insert({hash, expression, purpose, nullptr}).value;
    }

    std::size_t size() const { return size_; }
    /// The same for graphs whose nodes of each number have the same type and inputs.
    std::uint64_t structure() const { return structure_; }

    /// Nodes and the passes' lists live here.
    local_arena<6 * 1024> memory;

private:
    struct entry {
        std::uint64_t hash;
        const void* key;
        const void* purpose;
        node* value;
        entry* next = nullptr;
    };

    static std::uint64_t address_of(const void* pointer) { return reinterpret_cast<std::uintptr_t>(pointer); }
    static std::uint64_t mixed(std::uint64_t hash, std::uint64_t more) {
        hash = (hash ^ more) * 0x9e3779b97f4a7c15U;
        return hash ^ hash >> 32;
    }

    static bool is_equal(const node& a, const node& b) {
        if (a.signature != b.signature) return false;
        for (std::size_t i = 0; i < a.inputs.size(); ++i) {
            if (a.inputs[i].from != b.inputs[i].from) return false;
        }
        return a.computes_as(b);
    }

    /// Either may have been compiled for more gradients than the other.
    static node& merge(node& known, const node& copy) {
        for (std::size_t i = 0; i < known.inputs.size(); ++i) {
            if (copy.inputs[i].order > known.inputs[i].order) known.inputs[i] = copy.inputs[i];
        }
        if (known.facts.values == nullptr) known.facts.values = copy.facts.values;
        return known;
    }

    entry*& bucket(std::uint64_t hash) const { return buckets_[hash & (buckets_.size() - 1)]; }

    entry& insert(const entry& fresh) {
        if (++entries_ > buckets_.size()) {
            for (entry* next : std::exchange(buckets_, memory.array<entry*>(4 * buckets_.size()))) {
                while (next != nullptr) link(*std::exchange(next, next->next));
            }
        }
        return link(memory.make<entry>(fresh));
    }

    entry& link(entry& item) {
        item.next = std::exchange(bucket(item.hash), &item);
        return item;
    }

    std::span<entry*> buckets_ = memory.array<entry*>(16);
    std::size_t entries_ = 0;
    std::size_t size_ = 0;
    std::uint64_t structure_ = 0;
};

enum class reach : std::uint8_t {
    /// What an evaluation deals with: no aliases, and nothing behind a node that is made.
    to_be_made,
    everything
};

/// The roots and what they read, inputs first. Sets each node's `index`.
POOLX_DETAIL_BOOKKEEPING inline node_list in_order(arena& home, node_list roots, reach how = reach::to_be_made) {
    struct visit {
        node* at;
        std::size_t next_input;
    };
    arena_list<node*> order(home);
    arena_list<visit> path(home);
    const auto enter = [&](node& found) {
        node& n = how == reach::everything ? found : found.source();
        const bool ends_here = how == reach::to_be_made && n.is_made;
        if (!std::exchange(n.is_listed, true)) path.push_back({&n, ends_here ? n.inputs.size() : 0});
    };
    for (node* root : roots) {
        for (enter(*root); !path.empty();) {
            node& n = *path.back().at;
            if (path.back().next_input < n.inputs.size()) {
                enter(*n.inputs[path.back().next_input++].from);
                continue;
            }
            n.index = order.size();
            order.push_back(&n);
            path.pop_back();
        }
    }
    for (node* n : order.all()) n->is_listed = false;
    return order.all();
}

inline node_list in_order(arena& home, node& root, reach how = reach::to_be_made) {
    node* const roots[]{&root};
    return in_order(home, roots, how);
}

/// The edges that an evaluation follows from a node.
inline std::span<edge> reads_of(const node& n) { return n.is_made ? std::span<edge>() : n.inputs; }

/// A node that has a place in memory, and is yet to be written there.
inline bool is_output(const node& n) { return n.is_placed_in_memory && !n.is_made; }

/// Finds what the outputs' boxes need of every other node. One that is read twice is needed for the hull.
POOLX_DETAIL_BOOKKEEPING inline void find_bounds(node_list order) {
    for (node* n : order) n->is_needed = n->is_needed && is_output(*n);
    for (std::size_t i = order.size(); i-- > 0;) {
        for (edge& input : order[i]->inputs) input.requested = 0;
        if (order[i]->is_needed && !order[i]->is_made) order[i]->request_inputs();
    }
}

} // namespace poolx::detail
