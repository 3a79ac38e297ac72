// How a pool is cut into passes, and what follows from that for a box of it.
#pragma once

#include <poolx/cpu/plan/line.hpp>
#include <poolx/cpu/plan/loops.hpp>

namespace poolx::detail::host::inline POOLX_DETAIL_ENGINE {

/// How the innermost axis of a pass is merged. docs/architecture.md describes each.
enum class method : std::uint8_t { clipped, shifted, padded, folded };

struct pass {
    std::uint8_t first_axis;
    std::uint8_t last_axis;
    method way;
    /// Long windows take a few entries of tiers each.
    bool tiered;
    /// Those tiers are replaced by scans.
    bool scanned;
    /// In the cost model's units, for each element that it makes.
    double cost;
};

/// A long window is cut along one axis. The axes behind that are merged whole, and those before it not at all.
struct chunking {
    std::size_t axis = 0;
    index_t taps = 0;
    /// 0 for no cut.
    index_t count = 0;

    friend bool operator==(const chunking&, const chunking&) = default;
};

/// A tier merges so many entries of the one below.
inline constexpr index_t tier_base = 4;

inline constexpr index_t folded_streams = 9;

struct pool_plan {
    std::size_t rank;
    line lines[most_axes];
    reducer_traits traits;
    /// See `weight_places`, or if the traits are not weighted, `pool_call::mask`.
    const double* weights = nullptr;
    bool count_padding = false;
    /// False if the targets stay states.
    bool finishes = true;
    /// Finishing gathers the parts of each state instead.
    bool makes_chunks = false;

    bool inner_first = false;
    pass passes[most_axes];
    std::size_t pass_count = 0;
    /// Passes on this axis and later ones work on a transposed copy, whose lanes run over the earlier axes.
    std::size_t transposed_from = most_axes;
    /// A bit for each axis that is one window together with the next, and so is read as part of that.
    unsigned flattened = 0;

    /// The sources behind one position of an axis.
    index_t behind(std::size_t axis) const {
        index_t all = 1;
        while (++axis < rank) all *= lines[axis].sources();
        return all;
    }

    /// See `emitter::rows_to_widen`.
    bool widens_rows_of(index_t length) const { return traits.separable && length > 1 && length < traits.lanes; }

    /// The taps in a row of a folded window: enough for a few vectors, or with wide taps a few long rows.
    index_t folded_row(std::size_t axis) const {
        const index_t taps = lines[axis].most_taps();
        const index_t width = behind(axis);
        if (width >= traits.lanes) return taps / folded_streams;
        return (taps * width >= 64 * traits.lanes ? group_slots
                : traits.lanes % width == 0       ? 1
                                                  : 2) *
               traits.lanes / width;
    }
};

/// Costs are in units of one vector that is loaded and merged.
namespace price {
inline constexpr double store = 2.5;
inline constexpr double shuffle = 3;
inline constexpr double partial_vector = 3;
inline constexpr double instruction = 200;
/// The bytes that take as long to move as a unit does.
inline constexpr double in_bytes = 8;
} // namespace price

/// The box of the source that a box of targets reads, in the plan's own lines.
inline region source_box(const pool_plan& plan, const region& part) {
    region read = part;
    for (std::size_t axis = 0; axis < plan.rank; ++axis) {
        if (!plan.lines[axis].merges()) continue;
        const progression sources = plan.lines[axis].reads(part.origin[axis], part.extents[axis]);
        read.origin[axis] = sources.first;
        read.extents[axis] = sources.count;
    }
    return read;
}

/// How much more than their share some targets cost, given that about half the work is the tiers over their sources.
inline double tiers_overlap(const line& l, index_t sources, index_t targets) {
    const double share = static_cast<double>(targets) / static_cast<double>(l.targets());
    return (1 + static_cast<double>(sources) / (share * static_cast<double>(l.sources()))) / 2;
}

/// Later passes make their overlap again in each box, so small boxes cost more than their share.
[[gnu::noinline]] inline double cost_of(const pool_plan& plan, const region& part) {
    dims extents = plan.pass_count > 1 || plan.passes[0].tiered ? source_box(plan, part).extents : part.extents;
    double cost = 0;
    for (const pass* p = plan.passes; p != plan.passes + plan.pass_count; ++p) {
        const double repeated =
            p->tiered ? tiers_overlap(plan.lines[p->last_axis], extents[p->last_axis], part.extents[p->last_axis]) : 1;
        for (std::size_t axis = p->first_axis; axis <= p->last_axis; ++axis) extents[axis] = part.extents[axis];
        const index_t rows =
            p->first_axis >= plan.transposed_from ? product(extents, 0, plan.transposed_from) : plan.traits.lanes;
        // A transposed pass whose lanes are not filled is far slower.
        const double waste =
            rows >= plan.traits.lanes
                ? 1
                : price::partial_vector * static_cast<double>(plan.traits.lanes) / static_cast<double>(rows);
        cost += waste * repeated * p->cost * static_cast<double>(product(extents, 0, plan.rank));
    }
    return cost;
}

/// The extents of a tile's strips. An axis is cut no further than where its overlap would be merged too often.
POOLX_DETAIL_BOOKKEEPING inline dims strip_extents(const pool_plan& plan, const region& tile) {
    dims extents = tile.extents;
    const pass& first = plan.passes[0];
    if (plan.pass_count == 0 || (plan.pass_count == 1 && first.way == method::clipped && !first.tiered &&
                                 plan.transposed_from == most_axes && plan.lines[0].way != direction::spread))
        return extents;
    const bool first_is_direct =
        first.way == method::clipped && !first.tiered && first.first_axis < plan.transposed_from;
    const auto is_free = [&](std::size_t axis) {
        return first_is_direct && axis >= first.first_axis && axis <= first.last_axis;
    };
    // The largest array between two passes.
    dims held = source_box(plan, tile).extents;
    for (std::size_t axis = 0; axis < plan.rank; ++axis)
        held[axis] = is_free(axis) ? extents[axis] : greater(held[axis], extents[axis]);
    const pass& last = plan.passes[plan.pass_count - 1];
    const index_t arrays = last.way == method::folded ? 1 : lesser(static_cast<index_t>(plan.pass_count), 2);
    const index_t room =
        static_cast<index_t>(this_machine().strip()) / (plan.traits.state_bytes * plan.traits.state_parts * arrays) + 1;
    if (first.way == method::folded)
        held[first.last_axis] = extents[first.last_axis] * plan.folded_row(first.last_axis);
    const bool folds_wide = last.way == method::folded && plan.behind(last.last_axis) >= plan.traits.lanes;
    if (first.way == method::shifted) {
        for (std::size_t axis = first.first_axis; axis < first.last_axis; ++axis) held[axis] = extents[axis];
    }

    for (std::size_t axis = 0; axis < plan.rank; ++axis) {
        const index_t all = product(held, 0, plan.rank);
        if (all <= room + room / 2) break;
        const line& l = plan.lines[axis];
        const index_t overlap = l.even() ? lesser(l.windows.span() - l.windows.stride, l.windows.input) : 0;
        index_t least =
            is_free(axis) || overlap <= 0 ? 1 : 6 * overlap / (l.way == direction::spread ? 1 : l.windows.stride);
        index_t grain = lesser(l.period(), 16);
        const std::size_t lane_axes =
            last.way == method::folded && !folds_wide ? last.last_axis + 1U : plan.transposed_from;
        if (lane_axes <= plan.rank && axis < lane_axes) {
            grain = ceil_div(plan.traits.lanes, product(extents, axis + 1, lane_axes));
        } else if (axis + 1 == plan.rank) {
            grain *= group_slots * plan.traits.lanes;
            least = greater(least, folds_wide ? 4096 : 256);
        }
        const double share = static_cast<double>(room) / static_cast<double>(all);
        const auto fitting = static_cast<index_t>(share * static_cast<double>(extents[axis]));
        const index_t cut = even_pieces(extents[axis], greater(fitting, least), grain);
        held[axis] = ceil_div(held[axis] * cut, extents[axis]);
        extents[axis] = cut;
    }
    return extents;
}

} // namespace poolx::detail::host::inline POOLX_DETAIL_ENGINE
