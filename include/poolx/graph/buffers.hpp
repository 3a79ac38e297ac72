// The lifetimes of stored nodes: a buffer is used again once all that read its node have been made.
#pragma once

#include <poolx/graph/storing.hpp>

namespace poolx::detail {

struct buffer {
    /// Elements that must be constructed have buffers of their own type.
    const element_storage* type;
    index_t bytes;
    std::byte* first;
};

/// A node that gets a stage of its own. Winners that write their values too have a partner.
struct stage_plan {
    node* made[2];
    /// Null for outputs.
    buffer* buffers[2];
};

class buffer_plan {
public:
    POOLX_DETAIL_BOOKKEEPING buffer_plan(arena& home, node_list order)
        : stages(home), buffers(home.array<buffer>(order.size())), order_(order),
          states_(home.array<state>(order.size())), idle_(home), done_(home) {
        for (node* n : order) {
            if (node* values = values_to_make(*n, order)) {
                states_[n->index].partner = values;
                states_[values->index].partner = n;
            }
        }
    }

    void forget_sizes() {
        for (state& s : states_) s.bytes = 0;
    }
    /// Each stored node's buffer must hold the box that is needed now, too.
    POOLX_DETAIL_BOOKKEEPING void note_sizes() {
        for (const node* n : order_)
            states_[n->index].bytes = greater(states_[n->index].bytes, n->needed_size() * n->element.size);
    }

    /// Gives buffers in order, to each node that must be stored or still finds room.
    POOLX_DETAIL_BOOKKEEPING void assign(index_t room) {
        stages.clear();
        idle_.clear();
        buffer_count = 0;
        bytes = 0;
        for (state& s : states_) s = {s.bytes, s.partner, 0, nullptr, false};
        for (const node* n : order_) {
            for (const edge& input : reads_of(*n)) ++states_[input.source().index].readers;
        }
        for (node* n : order_) {
            if (!take_stage(*n, room)) continue;
            node* partner = states_[n->index].partner;
            if (partner != nullptr && !take_stage(*partner, room)) partner = nullptr;
            stages.push_back(
                {{n, partner}, {states_[n->index].kept, partner == nullptr ? nullptr : states_[partner->index].kept}});
            release_inputs(*n);
            if (partner != nullptr) release_inputs(*partner);
        }
    }

    arena_list<stage_plan> stages;
    std::span<buffer> buffers;
    std::size_t buffer_count = 0;
    /// Of all buffers, with room to align each.
    index_t bytes = 0;

private:
    struct state {
        index_t bytes;
        node* partner;
        int readers;
        buffer* kept;
        bool has_stage;
    };

    bool take_stage(node& n, index_t room) {
        state& own = states_[n.index];
        if (n.is_made || own.has_stage) return false;
        if (!is_output(n)) {
            if (n.stored == node::storing::never || own.bytes == 0) return false;
            own.kept = take_buffer(n.element, own.bytes, n.stored == node::storing::always ? unlimited : room);
        }
        return own.has_stage = is_output(n) || own.kept != nullptr;
    }

    buffer* take_buffer(const element_storage& type, index_t size, index_t room) {
        // The latest few are the likeliest to be in the cache, and searching all would take quadratic time.
        for (std::size_t i = idle_.size(); i-- > 0 && i + 16 > idle_.size();) {
            buffer& idle = *idle_[i];
            const index_t growth = greater(size - idle.bytes, 0);
            if (idle.type->construct != type.construct || idle.type->alignment < type.alignment ||
                size < idle.bytes / 2 || growth > size / 2 || growth > greater(room - bytes, 0))
                continue;
            idle.bytes += growth;
            bytes += growth;
            idle_[i] = idle_.back();
            idle_.pop_back();
            return &idle;
        }
        const index_t taken = size + greater(type.alignment, cache_line);
        if (taken > room - bytes) return nullptr;
        bytes += taken;
        return &(buffers[buffer_count++] = {&type, size, nullptr});
    }

    /// A node without a stage is done once its readers are.
    void release_inputs(const node& made) {
        for (done_.push_back(&made); !done_.empty();) {
            const node& n = *done_.back();
            done_.pop_back();
            for (const edge& input : reads_of(n)) {
                state& read = states_[input.source().index];
                if (--read.readers > 0) continue;
                if (read.kept != nullptr) idle_.push_back(read.kept);
                if (!read.has_stage) done_.push_back(&input.source());
            }
        }
    }

    static constexpr index_t unlimited = std::numeric_limits<index_t>::max();

    node_list order_;
    std::span<state> states_;
    arena_list<buffer*> idle_;
    arena_list<const node*> done_;
};

} // namespace poolx::detail
