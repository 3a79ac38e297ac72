// How threads share long windows. Each takes a part, the parts within a block merge in shared memory, and where a
// window has several blocks a second launch merges theirs. The order depends on the shapes alone.
#pragma once

#include <poolx/cuda/plan/local_windows.hpp>

namespace poolx::detail::gpu {

/// The threads of one launch: each block has so many parts of so many targets.
struct teams {
    int targets = 1;
    divisor block_targets{};
    divisor block_parts{};
    /// The blocks that share a target.
    divisor groups{};
    /// Neighbouring threads have neighbouring parts, and not neighbouring targets.
    bool parts_are_adjacent = false;

    /// `adjacent` targets lie side by side in memory.
    static teams of(int targets, int parts, int adjacent, int most_threads) {
        // So many packets fill a line of the cache.
        constexpr int line = 8;
        const int fewest_targets = least(least(adjacent, line), most_threads);
        const int groups = groups_of(most_threads / fewest_targets, parts);
        const int block_parts = groups_of(groups, parts);
        return {targets, divisor(least(most_threads / block_parts, targets)), divisor(block_parts), divisor(groups),
                adjacent == 1};
    }

    block_launch size(std::size_t state_bytes) const {
        const int threads = block_targets.value() * block_parts.value();
        return {block_targets.quotient_up(targets) * groups.value(), threads, threads * static_cast<int>(state_bytes)};
    }
};

/// As many as have room for a state each.
constexpr int most_threads_with(std::size_t state_bytes) {
    return least(most_block_threads, static_cast<int>(most_shared_bytes / state_bytes));
}

/// A window's taps along one axis, cut into parts. Part p takes at most `share` of them, from p * `skip` on and `leap`
/// apart.
struct axis_parts {
    int share = 1;
    int skip = 1;
    divisor leap{};

    POOLX_DETAIL_DEVICE run part_of(const run& taps, int part) const {
        return {taps.first + part * skip * taps.step, least(share, leap.quotient_up(most(taps.count - part * skip, 0))),
                taps.step * leap.value()};
    }
};

template <std::size_t R>
struct reduce_plan {
    local_windows<R> windows;
    /// The innermost axis with several taps.
    unsigned line_axis = R - 1;
    /// The lanes of the packets in which the taps along the last axis are read, or 1.
    int line_lanes = 1;
    axis_parts cuts[R];
    grid<R> parts;
    /// In packets.
    grid<R> targets;
    teams threads;
};

/// A target has `lanes` results. Where the order is free, neighbouring parts take neighbouring taps. Else each takes a
/// stretch of them in row-major order.
template <std::size_t R>
POOLX_DETAIL_BOOKKEEPING reduce_plan<R> plan_reduction(const local_windows<R>& windows, int lanes, int line_lanes,
                                                       bool commutative, int most_threads) {
    // Fewer loads would not pay for a thread's set-up. A float sum of more would lose its precision.
    const int least_loads = lanes > 1 ? 4 : line_lanes > 1 ? 8 : 32;
    constexpr int most_loads = 256;
    // A second launch takes about as long as so many loads in one thread.
    constexpr int loads_per_launch = 128;

    reduce_plan<R> plan{
        .windows = windows, .line_lanes = line_lanes, .cuts = {}, .parts = {}, .targets = {}, .threads = {}};
    point<R> targets = windows.template targets<false>();
    targets[R - 1] /= lanes;
    point<R> loads;
    for (unsigned a = 0; a < R; ++a) {
        loads[a] = most(least(windows[a].size, windows[a].positions) / (a + 1 == R ? line_lanes : 1), 1);
        if (windows[a].size > 1) plan.line_axis = a;
    }
    int adjacent = 1;
    for (std::size_t a = plan.line_axis + 1; a < R; ++a) adjacent *= targets[a];

    const index_t all = loads.volume();
    const int for_coalescing = commutative ? groups_of(adjacent, 32) : 1;
    const int in_one_block = most_threads / least(least(adjacent, 8), most_threads);
    index_t wanted =
        lesser(greater(ceil_div(busy_threads, targets.volume()), for_coalescing), ceil_div(all, least_loads));
    if (all <= index_t{in_one_block} * loads_per_launch) wanted = lesser(wanted, in_one_block);
    wanted = greater(wanted, ceil_div(all, most_loads));

    point<R> parts;
    for (int& each : parts.along) each = 1;
    parts[plan.line_axis] = narrow(lesser(wanted, least(for_coalescing, loads[plan.line_axis])));
    for (std::size_t a = 0; a < R; ++a) {
        const index_t others = parts.volume() / parts[a];
        // Rounding down keeps to one block, where that is what is wanted.
        const index_t more = wanted <= in_one_block && commutative ? wanted / others : ceil_div(wanted, others);
        parts[a] = narrow(greater(lesser(more, loads[a]), 1));
        const int share = groups_of(parts[a], loads[a]);
        plan.cuts[a] = commutative ? axis_parts{share, 1, divisor(parts[a])} : axis_parts{share, share, {}};
    }
    plan.parts = grid<R>(parts);
    plan.targets = grid<R>(targets);
    plan.threads = teams::of(plan.targets.size(), plan.parts.size(), adjacent, most_threads);
    return plan;
}

} // namespace poolx::detail::gpu
