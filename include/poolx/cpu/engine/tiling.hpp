// Cuts a result into tiles, which are the threads' tasks and fit the second-level cache.
#pragma once

#include <poolx/cpu/engine/step.hpp>
#include <poolx/cpu/engine/tasks.hpp>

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

    bool is_worth_cutting() const {
        index_t bytes = 0;
        for (std::size_t number = 0; number <= root_.number; ++number)
            bytes +=
                lesser(product(steps_[number].extents, 0, steps_[number].rank) * steps_[number].type.size, 1 << 20);
        return static_cast<double>(bytes) >= machine::least_tiled;
    }

    /// Cuts outer axes first, each as far as it is worth the overlap that this adds. Only shapes decide.
    [[gnu::noinline]] tiling choose() const {
        tiling current{grid(root_.rank, all_)};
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

    index_t grain(std::size_t axis) const {
        const index_t own = root_.grain(axis);
        return axis + 1 == root_.rank && own == 1 && all_.extents[axis] > 64 ? 32 : own;
    }

private:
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
        const double scratch = s.in_memory() ? 0 : static_cast<double>(s.own_scratch(part) * s.type.size);
        t.held += (s.absorbed && !is_outside ? 0 : bytes) + scratch;
        t.outside += is_outside ? bytes : 0;
        // Where threads write side by side, each processor fetches the other's lines ahead, and must give them back.
        const double jump = !is_outside                  ? machine::jump_in_scratch
                            : is_cached && s.in_memory() ? machine::jump_in_cache
                                                         : machine::jump_in_memory;
        t.work += (s.in_memory() ? bytes / 2 : bytes + scratch + s.work(part)) + static_cast<double>(stretches) * jump;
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
