// Cuts an output into slabs, so that the nodes which are stored for each fit the workspace, or better the cache.
#pragma once

#include <poolx/graph/buffers.hpp>

namespace poolx::detail {

class slab_grid {
public:
    /// One slab: the box that is needed of the last node.
    slab_grid(arena& home, node_list order)
        : order_(order), root_(*order.back()), axes_(home.array<axis_cut>(root_.rank)) {
        for (std::size_t axis = 0; axis < root_.rank; ++axis)
            axes_[axis] = {root_.needed_origin[axis], root_.needed_extents[axis], 1};
    }

    index_t size() const {
        index_t slabs = 1;
        for (const axis_cut& along : axes_) slabs *= along.count;
        return slabs;
    }

    /// Finds the bounds of one slab, by its row-major number.
    POOLX_DETAIL_BOOKKEEPING void select(index_t number) const {
        for (std::size_t axis = root_.rank; axis-- > 0; number /= axes_[axis].count)
            select(axis, number % axes_[axis].count);
        find_bounds(order_);
    }

    void uncut() {
        for (axis_cut& along : axes_) along.count = 1;
        select(0);
    }

    /// Halves the slabs along whichever axis adds the least work, until their buffers are small enough. Leaves one slab
    /// if no cut makes them fit at a tolerable price.
    POOLX_DETAIL_BOOKKEEPING void choose(buffer_plan& plan, index_t room, index_t cached) {
        price now = rate(plan);
        const double least_work = now.work;
        while (now.bytes > lesser(room, cached)) {
            price best = now;
            axis_cut* chosen = nullptr;
            for (axis_cut& along : axes_) {
                const index_t before = std::exchange(along.count, doubled(along));
                const price halved = along.count == before ? now : rate(plan);
                along.count = before;
                if (halved.bytes > now.bytes / 10 * 9 || (chosen != nullptr && halved.work >= 0.99 * best.work))
                    continue;
                best = halved;
                chosen = &along;
            }
            if (chosen == nullptr || best.work > (now.bytes > room ? 2 : 1.1) * least_work) break;
            chosen->count = doubled(*chosen);
            now = best;
        }
        if (now.bytes > room) uncut();
    }

private:
    struct axis_cut {
        index_t origin;
        index_t extent;
        index_t count;
    };

    /// Work is in bytes that take as long to move.
    struct price {
        index_t bytes;
        double work;
    };

    /// Cuts of the last axis keep vectors whole.
    index_t grain(const axis_cut& along) const { return &along == &axes_.back() ? 16 : 1; }
    index_t doubled(const axis_cut& along) const {
        return lesser(2 * along.count, ceil_div(along.extent, grain(along)));
    }

    void select(std::size_t axis, index_t piece) const {
        const axis_cut& along = axes_[axis];
        const index_t grains = ceil_div(along.extent, grain(along));
        const auto border = [&](index_t number) {
            return lesser(static_cast<index_t>((int128{grains} * number + along.count - 1) / along.count) *
                              grain(along),
                          along.extent);
        };
        root_.needed_origin[axis] = along.origin + border(piece);
        root_.needed_extents[axis] = border(piece + 1) - border(piece);
    }

    /// By the dearest of three slabs. Halos are widest in the middle, but a border or a slice may burden an end.
    POOLX_DETAIL_BOOKKEEPING price rate(buffer_plan& plan) const {
        constexpr double stage_overhead = 64 * 1024;
        plan.forget_sizes();
        double most = 0;
        for (index_t halves = 0; halves < (size() == 1 ? 1 : 3); ++halves) {
            for (std::size_t axis = 0; axis < root_.rank; ++axis) select(axis, (axes_[axis].count - 1) * halves / 2);
            find_bounds(order_);
            plan.note_sizes();
            const double work = work_if_all_were_as_selected();
            if (work > most) most = work;
        }
        plan.assign(std::numeric_limits<index_t>::max());
        return {plan.bytes,
                most + stage_overhead * static_cast<double>(plan.stages.size()) * static_cast<double>(size())};
    }

    double work_if_all_were_as_selected() const {
        constexpr double stretch_overhead = 768;
        double work = 0;
        for (const node* n : order_) {
            if (!n->is_needed || (n->facts.role == node_role::view && !n->is_placed_in_memory)) continue;
            work +=
                static_cast<double>(n->needed_size() * n->element.size) * (n->facts.role == node_role::window ? 4 : 1);
            std::size_t whole = n->rank - 1;
            while (whole > 0 && n->needed_extents[whole] == n->extents[whole]) --whole;
            double stretches = n->is_placed_in_memory ? 1 : 0;
            for (std::size_t axis = 0; axis < whole; ++axis) stretches *= static_cast<double>(n->needed_extents[axis]);
            work += stretches * stretch_overhead;
        }
        double slabs = 1;
        for (std::size_t axis = 0; axis < root_.rank; ++axis)
            slabs *= static_cast<double>(axes_[axis].extent) / static_cast<double>(root_.needed_extents[axis]);
        return work * slabs;
    }

    node_list order_;
    node& root_;
    std::span<axis_cut> axes_;
};

} // namespace poolx::detail
