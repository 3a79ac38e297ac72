// Cuts a result into tiles, which are the threads' tasks and fit the second-level cache.
#pragma once

#include <poolx/cpu/engine/step.hpp>
#include <poolx/cpu/engine/tasks.hpp>

#include <bit>

namespace poolx::detail::host::inline POOLX_DETAIL_ENGINE {

/// Costs are in bytes.
struct tiling {
    grid tiles;
    /// What a tile holds at once.
    double held = 0;
    /// How much of that is operands and result rather than scratch.
    double outside = 0;
    /// What all tiles move, or do that is worth as much, with a surcharge for each separate stretch of memory.
    double work = 0;
    /// The work of one tile for all.
    double least_work = 0;
};

class tiler {
public:
    /// `parts` has room for every step.
    tiler(const pipeline& steps, const step& root, const region& all, region* parts)
        : steps_(steps), root_(root), all_(all), parts_(parts) {}

    /// Cuts outer axes first, each as far as it is worth the overlap that this adds.
    [[gnu::noinline]] tiling choose(const cpu& executor) const {
        index_t bytes = 0;
        for (std::size_t number = 0; number <= root_.number; ++number)
            bytes +=
                lesser(product(steps_[number].extents, 0, steps_[number].rank) * steps_[number].type.size, 1 << 20);
        tiling current{grid(root_.rank, all_)};
        if (static_cast<double>(bytes) < machine::least_tiled) return current;
        if (is_alone() && try_sharing(current, executor)) return current;

        rate(current);
        current.least_work = current.work;
        if (current.work < machine::least_shared) return current;
        // Enough tasks for many cores, unless they would be too short to pay for themselves.
        const machine& m = this_machine();
        const double shortest =
            std::fmin(machine::least_task_size, machine::least_task_work * current.held / current.work);
        const double wanted = std::fmin(std::fmax(current.held / 16, shortest), m.tile());
        // The worse a tile fits, the more repeated work a cut is worth.
        cut(current, wanted, 1.12);
        cut(current, 2 * wanted, 1.25);
        // A second thread makes up for more overlap than a better fit to the cache does.
        if (current.tiles.size() == 1) cut(current, machine::least_task_work, 1.8);
        cut(current, 2 * m.second_level, 1.6);
        cut(current, 4 * m.second_level, 4);
        // Where it costs next to nothing, leave room in the cache for the next tile.
        if (current.held <= m.second_level) cut(current, m.second_level / 4, 1.05);
        return current;
    }

    /// Leaves the parts of a typical tile in `parts`.
    [[gnu::noinline]] void rate(tiling& t, bool is_cached = false) const {
        const region middle = t.tiles.typical();
        find_parts(steps_.all(), root_, middle, parts_);
        t.held = t.outside = t.work = 0;
        for (std::size_t number = 0; number <= root_.number; ++number) {
            if (is_needed(parts_[number])) add_cost(t, steps_[number], parts_[number], is_cached);
        }
        t.work *= static_cast<double>(root_.size_of(all_)) / static_cast<double>(root_.size_of(middle));
    }

private:
    /// How the threads share one step.
    struct sharing {
        std::uint64_t fingerprint;
        std::size_t axis;
        /// 0 if tiles are better.
        index_t count;
        index_t spared;
        double work;
        double outside;
    };

    bool is_alone() const {
        bool alone = root_.fixes_nans;
        for (std::size_t i = 0; i < root_.arity; ++i)
            alone = alone && root_.operands[i]->in_memory() && root_.operands[i]->memory.solid;
        return alone;
    }

    /// One step on arrays in the cache needs no tiles, which would take a third of its time to start: each thread gets
    /// one box. The choice takes as long as a small pool, so it is remembered. No result depends on it, and so a
    /// fingerprint will do.
    bool try_sharing(tiling& whole, const cpu& executor) const {
        std::uint64_t fingerprint =
            reinterpret_cast<std::uintptr_t>(root_.passes) + std::bit_cast<std::uint64_t>(root_.effort);
        const auto mix = [&fingerprint](index_t number) {
            fingerprint = std::rotl(fingerprint, 23) * 0x9e3779b97f4a7c15U + static_cast<std::uint64_t>(number);
        };
        mix(root_.type.size + 1024 * index_t{thread_limit(executor)});
        for (std::size_t axis = 0; axis < root_.rank; ++axis)
            mix(all_.extents[axis] + 65521 * root_.operands[0]->extents[axis]);
        mix(0);
        thread_local sharing known[64];
        sharing& chosen = known[fingerprint >> 58];
        if (chosen.fingerprint != fingerprint) chosen = choose_sharing(whole, executor, fingerprint);
        if (chosen.count == 0) return false;
        whole.tiles.cut(chosen.axis, chosen.count, grain(chosen.axis), chosen.spared);
        whole.work = whole.least_work = chosen.work;
        whole.held = whole.outside = chosen.outside;
        return true;
    }

    /// Along the outermost axis that gives even shares.
    POOLX_DETAIL_BOOKKEEPING sharing choose_sharing(tiling whole, const cpu& executor,
                                                    std::uint64_t fingerprint) const {
        rate(whole);
        const int workers = workers_for(executor, root_.size_of(all_), whole.work);
        sharing best{fingerprint, 0, 0, 0, whole.work, whole.outside / workers};
        if (whole.outside > this_machine().cached() || best.outside > machine::least_stolen_share) return best;
        best.count = workers == 1 ? 1 : 0;
        double least_time = 1.5 * (whole.work + machine::leading) / workers;
        for (std::size_t axis = 0; axis < root_.rank && workers > 1; ++axis) {
            const index_t grains = ceil_div(all_.extents[axis], grain(axis));
            if (grains < workers) continue;
            const auto fair = static_cast<index_t>(static_cast<double>(grains) * machine::leading / whole.work + 0.5);
            const index_t spared = lesser(fair, (grains - workers) / (workers - 1));
            tiling candidate = whole;
            candidate.tiles.cut(axis, workers, grain(axis), spared);
            rate(candidate, true);
            const auto time_of = [&](const region& part) {
                return candidate.work * static_cast<double>(part.extents[axis]) /
                       static_cast<double>(all_.extents[axis]);
            };
            const double time =
                std::fmax(time_of(candidate.tiles[0]) + machine::leading, time_of(candidate.tiles.typical()));
            if (time >= least_time) continue;
            least_time = 0.93 * time;
            best = {fingerprint, axis, workers, spared, best.work, best.outside};
        }
        return best;
    }

    index_t grain(std::size_t axis) const {
        const index_t own = root_.grain(axis);
        return axis + 1 == root_.rank && own == 1 && all_.extents[axis] > 64 ? 32 : own;
    }

    void add_cost(tiling& t, const step& s, const region& part, bool is_cached) const {
        const bool is_outside = s.in_memory() || &s == &root_;
        if (s.sort == step::kind::view && !is_outside) return;
        index_t elements = 1;
        index_t stretches = 1;
        bool contiguous = true;
        for (std::size_t axis = s.rank; axis-- > 0;) {
            elements *= part.extents[axis];
            if (!contiguous) stretches *= part.extents[axis];
            contiguous = contiguous && part.extents[axis] == s.extents[axis];
        }
        const double bytes = static_cast<double>(elements) * static_cast<double>(s.type.size);
        t.held += s.absorbed && !is_outside ? 0 : bytes;
        t.outside += is_outside ? bytes : 0;
        // Where threads write side by side, each processor fetches the other's lines ahead, and must give them back.
        const double jump = !is_outside                  ? machine::jump_in_scratch
                            : is_cached && s.in_memory() ? machine::jump_in_cache
                                                         : machine::jump_in_memory;
        t.work += (s.in_memory() ? bytes / 2 : bytes + s.work(part)) + static_cast<double>(stretches) * jump;
    }

    /// Counts are powers of two, so that threads get equal shares.
    [[gnu::noinline]] void cut(tiling& current, double wanted, double tolerance) const {
        for (std::size_t axis = 0; axis < root_.rank && current.held > 1.5 * wanted; ++axis) {
            const index_t extent = all_.extents[axis];
            const index_t before = current.tiles.count(axis);
            const index_t least = grain(axis);
            index_t count = before;
            for (double held = current.held; held > 1.5 * wanted && count * least < extent; held /= 2) count *= 2;
            for (; count > before; count /= 2) {
                tiling candidate = current;
                candidate.tiles.cut(axis, count, least);
                rate(candidate);
                if (candidate.work > tolerance * current.work || candidate.held > 0.9 * current.held) continue;
                current = candidate;
                break;
            }
        }
    }

    const pipeline& steps_;
    const step& root_;
    const region& all_;
    region* parts_;
};

} // namespace poolx::detail::host::inline POOLX_DETAIL_ENGINE
