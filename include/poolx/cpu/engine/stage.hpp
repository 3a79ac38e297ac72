// Runs a stage of the graph: lowers its nodes to steps, cuts those into tiles, and hands the tiles to the threads.
#pragma once

#include <poolx/cpu/engine/run.hpp>
#include <poolx/cpu/engine/view_steps.hpp>
#include <poolx/graph/schedule.hpp>

namespace poolx::detail::host::inline POOLX_DETAIL_ENGINE {

inline dims dims_at(std::size_t rank, const index_t* values, index_t beyond) {
    dims all = filled<most_axes>(beyond);
    for (std::size_t axis = 0; axis < rank; ++axis) all[axis] = values[axis];
    return all;
}

inline region needed_of(const node& n) {
    return {dims_at(n.rank, n.needed_origin, 0), dims_at(n.rank, n.needed_extents, 1)};
}

/// The first steps of a node, up to a stored one, as a node of their own. A long sum has a small result, so only the
/// states of its chunks can be cut into slabs.
class step_node final : public node {
public:
    /// `operands` are the steps of the whole node's inputs, and its own steps start at `first`.
    POOLX_DETAIL_BOOKKEEPING step_node(const pipeline& steps, const step& last, const node& whole,
                                       step* const* operands, std::size_t first)
        : node(steps.memory, whole.facts, last.type, last.rank, steps.order.named(last.rank, last.extents).begin(),
               whole.inputs.size()),
          steps_(steps), last_(last), whole_(whole), operands_(operands), first_(first), parts_(steps.new_parts()) {
        for (std::size_t i = 0; i < inputs.size(); ++i) inputs[i] = whole.inputs[i];
    }

    POOLX_DETAIL_BOOKKEEPING void request_inputs() override {
        find_parts(steps_.all(), last_, steps_.order.sorted(rank, needed_of(*this)), parts_, &step::reads);
        for (std::size_t i = 0; i < inputs.size(); ++i) {
            const region& part = parts_[operands_[i]->number];
            if (!host::is_needed(part)) continue;
            const region read = steps_.order.named(operands_[i]->rank, part);
            inputs[i].request(read.origin.begin(), read.extents.begin());
        }
    }

    void emit(void* context) const override {
        lowering& call = *static_cast<lowering*>(context);
        const std::size_t place = call.steps->size() + last_.number - first_;
        whole_.emit(context);
        call.result = &(*call.steps)[place];
    }

private:
    const pipeline& steps_;
    const step& last_;
    const node& whole_;
    step* const* operands_;
    std::size_t first_;
    region* parts_;
};

/// The steps of one stage.
class lowered_stage {
public:
    lowered_stage(node_list nodes, const axis_order& order)
        : lowered_(steps.memory.array<lowered_node*>(nodes.size())) {
        steps.order = order;
    }

    /// A node's steps are shared by the readers that need it at about the same place. `shift` adds up the slices on the
    /// way to it.
    POOLX_DETAIL_BOOKKEEPING step& lower(node& n, dims shift = {}) {
        int copies = 0;
        for (const lowered_node* known = lowered_[n.index]; known != nullptr; known = known->next) {
            if (++copies == most_copies || is_near(known->shift, shift)) return known->made;
        }
        const std::span<step*> operands = steps.memory.array<step*>(reads_of(n).size());
        dims further = shift;
        for (std::size_t axis = 0; axis < n.rank && n.facts.shift != nullptr; ++axis)
            further[axis] += n.facts.shift[axis];
        for (std::size_t i = 0; i < operands.size(); ++i) operands[i] = &lower(n.inputs[i].source(), further);
        const std::size_t first = steps.size();
        lowering call{&steps, operands.data()};
        if (!n.is_made) n.emit(&call);
        step& made = n.is_made ? add_memory(n) : *call.result;
        lowered_[n.index] = new (steps.memory.list<lowered_node>(1))
            lowered_node{lowered_[n.index], operands.data(), first, made, shift};
        return made;
    }

    /// A box of a stored step, for the scheduler to write to `target`.
    POOLX_DETAIL_BOOKKEEPING node& as_output(node_list nodes, const step& s, const region& part,
                                             const cells& target) const {
        std::size_t owner = 0;
        const lowered_node* own = lowered_[owner];
        while (s.number < own->first || s.number > own->made.number)
            own = own->next != nullptr ? own->next : lowered_[++owner];
        node& output = steps.memory.make<step_node>(steps, s, *nodes[owner], own->operands, own->first);
        const region named = steps.order.named(s.rank, part);
        output.need(named.origin.begin(), named.extents.begin());
        output.place(target.first, steps.order.named(s.rank, target.strides).begin());
        return output;
    }

    /// Marks the nodes that the tiles of a step would make too often. False if there is none.
    POOLX_DETAIL_BOOKKEEPING bool store_repeated(node_list nodes, const step& root, const region& all,
                                                 const tiling& plan) const {
        region* needed = steps.new_parts();
        region* parts = steps.new_parts();
        const region tile = plan.tiles.typical();
        find_parts(steps.all(), root, all, needed, &step::reads);
        find_parts(steps.all(), root, tile, parts);
        const double tiles = static_cast<double>(root.size_of(all)) / static_cast<double>(root.size_of(tile));
        bool found = false;
        for (std::size_t i = 0; i + 1 < nodes.size(); ++i) {
            node& n = *nodes[i];
            // A cheap map takes no longer to make again than to load.
            if (n.is_made || (n.facts.role != node_role::window && !n.facts.is_costly)) continue;
            const step& s = lowered_[i]->made;
            if (s.number >= root.number || !is_needed(needed[s.number])) continue;
            const auto least = static_cast<double>(s.size_of(needed[s.number]));
            // What no tile holds is made apart, for each tap that reads it.
            if (is_needed(parts[s.number]) ? tiles * static_cast<double>(s.size_of(parts[s.number])) <= 1.15 * least
                                           : least > 4 * static_cast<double>(root.size_of(all)))
                continue;
            n.stored = node::storing::if_there_is_room;
            found = true;
        }
        return found;
    }

    pipeline steps;

private:
    struct lowered_node {
        lowered_node* next;
        step* const* operands;
        /// The number of its first step.
        std::size_t first;
        step& made;
        dims shift;
    };

    static constexpr int most_copies = 4;

    static bool is_near(const dims& a, const dims& b) {
        bool near = true;
        for (std::size_t axis = 0; axis < most_axes; ++axis)
            near = near && greater(a[axis] - b[axis], b[axis] - a[axis]) <= 16;
        return near;
    }

    step& add_memory(const node& n) {
        step& s = add_tensor(steps, static_cast<const element_type&>(n.element), n.rank, dims_at(n.rank, n.extents, 1),
                             n.memory, dims_at(n.rank, n.strides, 0));
        s.memory_origin = steps.order.sorted(n.rank, dims_at(n.rank, n.memory_origin, 0));
        // Only a buffer holds less than all.
        s.memory.solid = s.memory.solid || !n.holds_all;
        s.is_whole_array = n.holds_all;
        if (n.facts.role != node_role::input) s.name = "stored node";
        return s;
    }

    std::span<lowered_node*> lowered_;
};

/// That of the largest array among the nodes, unless some change its layout.
POOLX_DETAIL_BOOKKEEPING inline axis_order choose_order(node_list nodes) {
    const node* largest = nullptr;
    index_t most_bytes = 0;
    for (const node* n : nodes) {
        if (!n->is_placed_in_memory || n->rank > most_axes) continue;
        index_t bytes = n->element.size;
        for (std::size_t axis = 0; axis < n->rank; ++axis) bytes *= n->strides[axis] == 0 ? 1 : n->extents[axis];
        if (bytes > most_bytes) largest = n, most_bytes = bytes;
    }
    if (largest == nullptr) return {};
    for (const node* n : nodes) {
        if (n->rank == largest->rank && n->layout != largest->layout) return {};
    }
    return {largest->rank, largest->extents, largest->strides};
}

class cpu_runner : public stage_runner {
public:
    cpu_runner(const cpu& executor, node_list nodes) : executor_(executor), order_(choose_order(nodes)) {
        shares_work = true;
        most_rank = most_axes;
        cached = static_cast<index_t>(this_machine().buffers());
    }

    [[gnu::noinline]] bool run(node_list stage, node* values, index_t room, bool may_decline) override {
        node& last = *stage.back();
        if (is_too_wide(last)) return run_by_elements(last, values), true;
        lowered_stage lowered(stage, order_);
        step& root = lowered.lower(last);
        if (lowered.steps.needs_named_order) {
            order_ = {};
            return run(stage, values, room, may_decline);
        }
        if (values != nullptr) {
            root.second_result = {values->address(dims{}.begin()), strides_of(*values)};
            root.second_size = values->element.size;
        }
        const auto run_step = [&](const step& s, const region& part, const cells& target) {
            region* parts = lowered.steps.new_parts();
            const tiling plan = choose_tiling(lowered.steps, s, part, parts, executor_);
            const bool repeats = plan.work > most_repeated * plan.least_work || lowered.steps.has_far_taps;
            if (!may_decline || !repeats || !lowered.store_repeated(stage, s, part, plan)) {
                make(lowered.steps, s, part, target, plan, parts);
                return true;
            }
            if (&s == &root || s.second_result.first != nullptr) return false;
            arena& home = lowered.steps.memory;
            scheduler(home, *this).run(in_order(home, lowered.as_output(stage, s, part, target)), nullptr, room);
            return true;
        };
        return run_pipeline(lowered.steps, root, order_.sorted(last.rank, needed_of(last)),
                            {last.address(last.needed_origin), strides_of(last)}, room, run_step);
    }

    void place(node& n, std::byte* buffer) const override {
        if (!order_.moves(n.rank)) return n.place(buffer);
        n.place(buffer,
                order_.named(n.rank, row_major_strides(n.rank, order_.sorted(n.rank, needed_of(n).extents))).begin());
    }

    std::byte* take_memory(const buffer_plan& plan, index_t /*slabs*/) override {
        if (plan.bytes == 0) return nullptr;
        return reinterpret_cast<std::byte*>(spare_blocks::of_this_thread().take(static_cast<std::size_t>(plan.bytes)) +
                                            1);
    }
    void give_back(std::byte* memory) noexcept override {
        spare_blocks::of_this_thread().give_back(reinterpret_cast<spare_blocks::block*>(memory) - 1);
    }

protected:
    virtual void make(const pipeline& steps, const step& s, const region& part, const cells& target, const tiling& plan,
                      region* parts) {
        run_tiles(steps, s, part, target, plan, parts, executor_);
    }

    virtual void run_by_elements(const node& n, const node* values) {
        lowering call{nullptr, nullptr, &n, values};
        n.emit(&call);
    }

    const cpu& executor_;

private:
    /// Up to so many times the least work, tiles are better than a trip through memory.
    static constexpr double most_repeated = 1.3;

    dims strides_of(const node& n) const { return order_.sorted(n.rank, dims_at(n.rank, n.strides, 0)); }

    axis_order order_;
};

} // namespace poolx::detail::host::inline POOLX_DETAIL_ENGINE
