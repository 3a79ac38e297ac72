// One step on arrays in the cache needs no tiles, which would take a third of its time to start. Each thread gets one
// box of it instead.
#pragma once

#include <poolx/cpu/engine/tiling.hpp>

#include <bit>

namespace poolx::detail::host::inline POOLX_DETAIL_ENGINE {

struct sharing {
    std::size_t axis;
    /// 0 if tiles are better.
    index_t boxes;
    /// The grains by which the caller's box is shorter.
    index_t spared;
    double work;
    /// What a box holds.
    double held;
};

/// Along the outermost axis that gives even shares.
POOLX_DETAIL_BOOKKEEPING inline sharing choose_sharing(const tiler& rater, const step& root, const region& all,
                                                       const cpu& executor) {
    tiling whole{grid(root.rank, all)};
    rater.rate(whole);
    const int workers = workers_for(executor, root.size_of(all), whole.work);
    sharing best{0, 0, 0, whole.work, whole.held / workers};
    if (whole.held > this_machine().cached() || best.held > machine::least_stolen_share) return best;
    best.boxes = workers == 1 ? 1 : 0;
    // Tiles are better than shares that are so uneven, and an outer axis than an inner one that is only just faster.
    constexpr double most_uneven = 1.5;
    constexpr double clearly_faster = 0.93;
    double least_time = most_uneven * (whole.work + machine::leading) / workers;
    for (std::size_t axis = 0; axis < root.rank && workers > 1; ++axis) {
        const index_t grains = ceil_div(all.extents[axis], rater.grain(axis));
        if (grains < workers) continue;
        const index_t spared = std::lround(static_cast<double>(grains) * machine::leading / whole.work);
        tiling candidate = whole;
        candidate.tiles.cut(axis, workers, rater.grain(axis), spared);
        rater.rate(candidate, true);
        const auto time_of = [&](const region& part) {
            return candidate.work * static_cast<double>(part.extents[axis]) / static_cast<double>(all.extents[axis]);
        };
        const double time =
            std::fmax(time_of(candidate.tiles[0]) + machine::leading, time_of(candidate.tiles.typical()));
        if (time >= least_time) continue;
        least_time = clearly_faster * time;
        best = {axis, workers, spared, best.work, best.held};
    }
    return best;
}

/// Choosing takes as long as a small pool does. No result depends on the choice, so a fingerprint will do to recall it.
inline const sharing& recall_sharing(const tiler& rater, const step& root, const region& all, const cpu& executor) {
    struct known_sharing {
        std::uint64_t fingerprint;
        sharing chosen;
    };
    thread_local known_sharing known[64];
    std::uint64_t fingerprint =
        reinterpret_cast<std::uintptr_t>(root.passes) + std::bit_cast<std::uint64_t>(root.effort);
    const auto mix = [&fingerprint](index_t number) {
        fingerprint = (std::rotl(fingerprint, 23) + static_cast<std::uint64_t>(number)) * 0x9e3779b97f4a7c15U;
    };
    mix(root.type.size + 1024 * index_t{thread_limit(executor)});
    for (std::size_t axis = 0; axis < root.rank; ++axis) mix(all.extents[axis]), mix(root.operands[0]->extents[axis]);
    known_sharing& entry = known[fingerprint >> 58];
    if (entry.fingerprint != fingerprint) entry = {fingerprint, choose_sharing(rater, root, all, executor)};
    return entry.chosen;
}

/// `parts` has room for every step.
[[gnu::noinline]] inline tiling choose_tiling(const pipeline& steps, const step& root, const region& all, region* parts,
                                              const cpu& executor) {
    const tiler rater(steps, root, all, parts);
    tiling shared{grid(root.rank, all)};
    if (!rater.is_worth_cutting()) return shared;
    bool is_alone = root.fixes_nans;
    for (std::size_t i = 0; i < root.arity; ++i)
        is_alone = is_alone && root.operands[i]->in_memory() && root.operands[i]->memory.solid;
    const sharing chosen = is_alone ? recall_sharing(rater, root, all, executor) : sharing{};
    if (chosen.boxes == 0) return rater.choose();
    shared.tiles.cut(chosen.axis, chosen.boxes, rater.grain(chosen.axis), chosen.spared);
    shared.work = shared.least_work = chosen.work;
    shared.held = shared.outside = chosen.held;
    return shared;
}

} // namespace poolx::detail::host::inline POOLX_DETAIL_ENGINE
