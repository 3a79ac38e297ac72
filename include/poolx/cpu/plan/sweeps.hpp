// Turns loops and taps into a call of a merging kernel.
#pragma once

#include <poolx/cpu/plan/loops.hpp>

namespace poolx::detail::host::inline POOLX_DETAIL_ENGINE {

/// Groups a sweep's vectors along its rows or across them, whichever repeats fewer.
POOLX_DETAIL_BOOKKEEPING inline void form_groups(sweep& s, const reducer_traits& traits) {
    const index_t lanes = lesser(traits.lanes, s.length);
    const index_t vectors = ceil_div(s.length, lanes);
    const index_t slots = traits.lanes == 1 || s.length < traits.lanes
                              ? 1
                              : slots_for(traits.normalises ? 2 : traits.state_parts, s.row_step.source);
    // Starting on a group takes as long as a vector does, or two if the kernel must look their places up.
    const auto cost = [&](index_t along) {
        const bool are_adjacent = along > 2 && s.row_step.source == 1;
        return ceil_div(vectors, along) * ceil_div(s.rows.count, slots / along) *
               (are_adjacent ? along + 1 : slots + 2);
    };
    index_t along = lesser(slots, vectors);
    for (index_t fewer = along - 1; fewer > 0; --fewer) {
        // Memory is better read in order.
        if (6 * cost(fewer) < 5 * cost(along)) along = fewer;
    }
    const index_t rows = lesser(slots / along, s.rows.count);
    s.adjacent_slots = rows == 1 && s.row_step.source == 1 ? along : 0;
    for (index_t i = 0; i < group_slots; ++i) {
        const index_t slot = lesser(i, along * rows - 1);
        s.slots[i] =
            stepped(stepped({}, slot / along, s.rows.step), lesser(slot % along * lanes, s.length - lanes), s.row_step);
    }
    group_loop* next = s.groups;
    for (group_loop& l : s.groups) l = {1, {}, {}};
    const auto add = [&next](const loop& all, index_t each) {
        const index_t count = ceil_div(all.count, each);
        if (count > 1)
            *next++ = {count, stepped({}, each, all.step), stepped({}, all.count - (count - 1) * each, all.step)};
    };
    add({s.length, s.row_step}, along * lanes);
    add(s.rows, rows);
    add(s.planes, 1);
}

/// Takes the nest's inner loops. It merges states into states.
POOLX_DETAIL_BOOKKEEPING inline sweep make_sweep(loop_nest& nest, const offsets& row_step, std::span<const tap> taps,
                                                 const reducer_traits& traits) {
    sweep s{};
    s.taps = taps.data();
    s.tap_count = std::ssize(taps);
    s.divisor = 1;
    s.length = nest.remove_row(s.row_step = row_step);
    if (s.length == 1) s.row_step.source = 1;
    s.rows = nest.remove(0);
    s.planes = nest.remove(0);
    if (s.rows.count < group_slots && s.planes.count > s.rows.count && s.length < 4 * group_slots * traits.lanes)
        std::swap(s.rows, s.planes);
    form_groups(s, traits);
    return s;
}

} // namespace poolx::detail::host::inline POOLX_DETAIL_ENGINE
