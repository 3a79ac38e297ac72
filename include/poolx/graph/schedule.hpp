// Runs a graph as stages, on either device. A stage writes a box of one node, and makes the unstored nodes behind that
// piece by piece.
#pragma once

#include <poolx/graph/slabs.hpp>

namespace poolx::detail {

/// What a back end does for the scheduler.
class stage_runner {
public:
    /// Writes the needed box of the last node to its memory, and the same box of `values` if that is given. If it
    /// `may_decline`, it may instead mark nodes that had better be stored, and give false.
    virtual bool run(node_list stage, node* values, index_t room_left, bool may_decline) = 0;

    /// Lays a node's needed box out densely.
    virtual void place(node& n, std::byte* buffer) const { n.place(buffer); }

    /// For the buffers of so many slabs. Null if there are none.
    virtual std::byte* take_memory(const buffer_plan& plan, index_t slabs) = 0;
    virtual void give_back(std::byte* memory) noexcept = 0;

    /// Such a node is a stage by itself.
    bool is_too_wide(const node& n) const {
        bool is_wider = n.rank > most_rank;
        for (const edge& input : reads_of(n)) is_wider = is_wider || input.from->rank > most_rank;
        return is_wider;
    }

    std::size_t most_rank = std::numeric_limits<std::size_t>::max();
    /// Within a stage it makes a node once, however many read it.
    bool shares_work = false;
    /// What all buffers had better stay within.
    index_t cached = std::numeric_limits<index_t>::max();
    /// Nothing is computed.
    bool is_rehearsal = false;
    bool runs_one_slab = false;

protected:
    ~stage_runner() = default;
};

class scheduler {
public:
    scheduler(arena& home, stage_runner& runner) : home_(home), runner_(runner) {}

    /// Makes the outputs among the nodes. `values` is for those of a lone output's winners. All buffers together
    /// may take `room` bytes.
    POOLX_DETAIL_BOOKKEEPING void run(node_list order, node* values, index_t room) {
        std::size_t outputs = 0;
        for (node* n : order) outputs += is_output(*n) && n->is_needed ? 1 : 0;
        if (outputs == 0) return;
        bool is_lone = outputs == 1 && is_output(*order.back()) && order.back()->is_needed;
        for (const node* n : order) is_lone = is_lone && !n->facts.reads_unseen_memory;
        if (!is_lone || !is_one_stage(order)) {
            find_bounds(order);
            storage_chooser(home_, order, runner_.shares_work).choose();
            for (node* n : order) {
                if (!runner_.is_too_wide(*n)) continue;
                n->stored = node::storing::always;
                for (const edge& input : n->inputs) input.source().stored = node::storing::always;
            }
        }
        if (is_lone && !has_stored_nodes(order)) return run_stage(order, values, room, true);
        run_stages(home_, order, values, room, is_lone, true);
    }

private:
    /// Spares the smallest calls the passes.
    bool is_one_stage(node_list order) const {
        if (order.size() > (runner_.shares_work ? 6 : 2)) return false;
        for (const node* n : order) {
            if (runner_.is_too_wide(*n)) return false;
            for (const edge& input : reads_of(*n)) {
                if (input.repeats && !input.source().is_made) return false;
            }
        }
        return true;
    }

    static bool has_stored_nodes(node_list order) {
        for (const node* n : order.first(order.size() - 1)) {
            if (!n->is_made && n->stored != node::storing::never) return true;
        }
        return false;
    }

    /// Its buffers' memory, and the elements that have been constructed in it.
    class workspace {
    public:
        workspace(stage_runner& runner, const buffer_plan& plan) : runner_(runner), plan_(plan) {}
        workspace(const workspace&) = delete;
        workspace& operator=(const workspace&) = delete;
        ~workspace() {
            for (const buffer& b : plan_.buffers.first(constructed_)) {
                if (b.type->destroy != nullptr) b.type->destroy(b.first, b.bytes / b.type->size);
            }
            if (memory_ != nullptr) runner_.give_back(memory_);
        }

        void take(index_t slabs) {
            std::byte* next = memory_ = runner_.take_memory(plan_, slabs);
            for (buffer& b : plan_.buffers.first(plan_.buffer_count)) {
                b.first = detail::aligned(next, greater(b.type->alignment, cache_line));
                next = b.first + b.bytes;
                if (runner_.is_rehearsal) continue;
                if (b.type->construct != nullptr) b.type->construct(b.first, b.bytes / b.type->size);
                ++constructed_;
            }
        }

    private:
        stage_runner& runner_;
        const buffer_plan& plan_;
        std::byte* memory_ = nullptr;
        std::size_t constructed_ = 0;
    };

    /// Gives the stored nodes buffers, as far as there is room, and runs their stages. `may_nest`: a stage may store
    /// further nodes, in slabs of its own.
    POOLX_DETAIL_BOOKKEEPING void run_stages(arena& home, node_list order, node* values, index_t room, bool may_cut,
                                             bool may_nest) {
        buffer_plan plan(home, order);
        slab_grid slabs(home, order);
        if (may_cut) slabs.choose(plan, room, runner_.cached);
        plan.forget_sizes();
        for (index_t slab = 0; slab < slabs.size(); ++slab) {
            slabs.select(slab);
            plan.note_sizes();
        }
        plan.assign(room);
        workspace memory(runner_, plan);
        memory.take(slabs.size());
        for (index_t slab = 0; slab < (runner_.runs_one_slab ? 1 : slabs.size()); ++slab) {
            if (slabs.size() > 1) slabs.select(slab);
            for (const stage_plan& stage : plan.stages.all())
                run_planned(stage, stage.made[0] == order.back() ? values : nullptr, greater(room - plan.bytes, 0),
                            may_nest);
            for (const stage_plan& stage : plan.stages.all()) {
                for (const int i : {0, 1}) {
                    if (stage.made[i] == nullptr) continue;
                    stage.made[i]->is_made = false;
                    stage.made[i]->is_placed_in_memory = stage.buffers[i] == nullptr;
                }
            }
        }
        if (slabs.size() > 1) slabs.uncut();
    }

    void run_planned(const stage_plan& stage, node* values, index_t room, bool may_nest) {
        node* made[]{stage.made[0], stage.made[1]};
        for (const int i : {0, 1}) {
            if (made[i] != nullptr && !made[i]->is_needed) made[i] = nullptr;
            if (made[i] != nullptr && stage.buffers[i] != nullptr) runner_.place(*made[i], stage.buffers[i]->first);
        }
        const bool is_joint = made[0] != nullptr && made[1] != nullptr && have_one_box(*made[0], *made[1]);
        for (const int i : {0, 1}) {
            if (made[i] == nullptr || (is_joint && made[i]->facts.values != made[1 - i])) continue;
            local_arena<512> home;
            run_stage(in_order(home, *made[i]), is_joint ? made[1 - i] : values, room, may_nest);
        }
        for (node* n : made) {
            if (n != nullptr) n->is_made = true;
        }
    }

    static bool have_one_box(const node& a, const node& b) {
        bool same = true;
        for (std::size_t axis = 0; axis < a.rank; ++axis)
            same = same && a.needed_origin[axis] == b.needed_origin[axis] &&
                   a.needed_extents[axis] == b.needed_extents[axis];
        return same;
    }

    void run_stage(node_list stage, node* values, index_t room, bool may_nest) {
        if (!(may_nest && has_stored_nodes(stage)) && runner_.run(stage, values, room, may_nest)) return;
        local_arena<512> home;
        run_stages(home, stage, values, room, true, false);
    }

    arena& home_;
    stage_runner& runner_;
};

} // namespace poolx::detail
