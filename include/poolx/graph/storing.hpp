// Which nodes are stored, rather than made again, piece by piece, in each stage that reads them.
#pragma once

#include <poolx/graph/graph.hpp>

namespace poolx::detail {

/// For each node, whether making it again is no dearer than storing it: it takes few operations on few stored nodes.
POOLX_DETAIL_BOOKKEEPING inline std::span<bool> find_cheap_nodes(arena& home, node_list order, bool with_costly_maps) {
    // Storing moves about three arrays: the write, the read of its lines, and the read back.
    constexpr std::size_t most_sources = 3;
    constexpr int most_ops = 24;
    struct cone {
        const node* sources[most_sources + 1];
        std::size_t count;
        int ops;

        void add(const node* source) {
            for (std::size_t i = 0; i < count; ++i) {
                if (sources[i] == source) return;
            }
            if (count <= most_sources) sources[count++] = source;
        }
    };
    const std::span<bool> is_cheap = home.array<bool>(order.size());
    const std::span<cone> cones = home.array<cone>(order.size());
    for (const node* n : order) {
        if (n->is_made || n->facts.role == node_role::window || (n->facts.is_costly && !with_costly_maps)) continue;
        cone& own = cones[n->index];
        own.ops = n->op_count;
        for (const edge& input : n->inputs) {
            const node& source = input.source();
            if (input.repeats) continue;
            if (!is_cheap[source.index] || source.is_placed_in_memory) {
                own.add(&source);
                continue;
            }
            const cone& behind = cones[source.index];
            own.ops += behind.ops;
            for (std::size_t i = 0; i < behind.count; ++i) own.add(behind.sources[i]);
        }
        is_cheap[n->index] = own.count <= most_sources && own.ops <= most_ops;
    }
    return is_cheap;
}

/// Winners and their values, if both are still to be made, are made together.
inline node* values_to_make(const node& winners, node_list order) {
    node* values = winners.facts.values;
    const bool is_listed = values != nullptr && values->index < order.size() && order[values->index] == values;
    return is_listed && !values->is_made && !winners.is_made ? values : nullptr;
}

/// `shares_work`: within a stage the back end makes a node once, however many read it.
class storage_chooser {
public:
    storage_chooser(arena& home, node_list order, bool shares_work)
        : order_(order), shares_work_(shares_work), states_(home.array<state>(order.size())),
          is_cheap_(find_cheap_nodes(home, order, false)) {}

    /// The bounds must have been found.
    POOLX_DETAIL_BOOKKEEPING void choose() {
        for (node* n : order_) n->stored = node::storing::never;
        for (node* n : order_) {
            if (n->is_made) continue;
            store_repeated_inputs(*n);
            limit_depth(*n);
            if (n->facts.reads_unseen_memory) store(*n, node::storing::always);
            if (node* values = values_to_make(*n, order_)) {
                store(*n, node::storing::if_there_is_room);
                store(*values, node::storing::if_there_is_room);
            }
        }
        for (std::size_t i = order_.size(); i-- > 0;) {
            if (order_[i]->is_needed && !order_[i]->is_made) store_if_shared(*order_[i]);
        }
    }

private:
    struct state {
        int depth;
        /// It is a tensor's elements in other positions.
        bool is_view_of_memory;
        /// The elements that its readers would make of it.
        double demand;
        /// The root of the stage that reads it, unless several do.
        const node* stage;
        bool has_several_stages;
    };

    /// A stage's depth bounds the stack, the halo of its tiles, and what a GPU launches again.
    static constexpr int most_depth = 48;
    static constexpr int depth_of_a_window = 8;
    /// So few elements are stored whatever the workspace is.
    static constexpr index_t negligible = 4096;

    static void store(node& n, node::storing how) { n.stored = n.stored < how ? how : n.stored; }

    state& state_of(const node& n) const { return states_[n.index]; }

    void store_repeated_inputs(const node& n) const {
        bool is_view = n.facts.role == node_role::view;
        for (const edge& input : n.inputs) {
            node& source = input.source();
            const bool lies_in_memory = source.is_made || state_of(source).is_view_of_memory;
            is_view = is_view && lies_in_memory;
            if (!input.repeats || lies_in_memory) continue;
            store(source, source.needed_size() <= negligible ? node::storing::always : node::storing::if_there_is_room);
        }
        state_of(n).is_view_of_memory = is_view;
    }

    void limit_depth(node& n) const {
        int& depth = state_of(n).depth;
        for (const edge& input : n.inputs) {
            const node& source = input.source();
            if (source.stored == node::storing::always || source.is_placed_in_memory) continue;
            const int behind = state_of(source).depth;
            depth = !shares_work_ ? depth + behind : behind > depth ? behind : depth;
        }
        depth += shares_work_ && n.facts.role == node_role::window ? depth_of_a_window : 1;
        if (depth > (n.facts.repeats ? 2 : 1) * most_depth) store(n, node::storing::always);
    }

    void store_if_shared(node& n) const {
        state& own = state_of(n);
        double times = shares_work_ && !own.has_several_stages ? 1 : own.demand / static_cast<double>(n.needed_size());
        const bool is_free = shares_work_ ? is_cheap_[n.index] : n.facts.role == node_role::view;
        if (times > 1.25 && !is_free) store(n, node::storing::if_there_is_room);
        if (n.stored != node::storing::never || n.is_placed_in_memory) {
            own = {0, false, 0, &n, false};
            times = 1;
        }
        if (values_to_make(n, order_) != nullptr) return;
        for (const edge& input : n.inputs) {
            if (input.requested == 0) continue;
            state& read = state_of(input.source());
            read.demand += times * static_cast<double>(input.requested);
            read.has_several_stages |= own.has_several_stages || (read.stage != nullptr && read.stage != own.stage);
            read.stage = own.stage;
        }
    }

    node_list order_;
    bool shares_work_;
    std::span<state> states_;
    std::span<bool> is_cheap_;
};

} // namespace poolx::detail
