// Decides which steps are stored, rather than made again in each tile that needs them.
#pragma once

#include <poolx/cpu/engine/frame.hpp>
#include <poolx/cpu/engine/tiling.hpp>

namespace poolx::detail::host::inline POOLX_DETAIL_ENGINE {

/// Is told of each stage in turn: a box of one step, whose operands are in memory or are made tile by tile.
class stage_runner {
public:
    /// `parts` has room for every step.
    virtual void run(const step& root, const region& all, const cells& target, const tiling& plan, region* parts) = 0;
    /// The stages that follow are repeated for each slab. False if one slab is enough.
    virtual bool takes_slabs(const grid& /*slabs*/) { return true; }
    virtual std::byte* storage(arena& home, const element_type& type, index_t count) {
        return home.elements(type, count);
    }

protected:
    ~stage_runner() = default;
};

class scheduler {
public:
    scheduler(const graph& steps, index_t workspace_bytes, stage_runner& runner)
        : steps_(steps), room_(workspace_bytes), runner_(runner), parts_(new_parts()) {}

    [[gnu::noinline]] void make(const step& root, const region& all, const cells& target) {
        for (std::size_t number = 0; number < root.number; ++number) {
            if (!steps_[number].stored || steps_[number].in_memory()) continue;
            store_marked_steps(root, all);
            break;
        }
        const tiling plan = tiler(steps_, root, all, parts_).choose();
        if (plan.work <= most_repeated * plan.least_work || !make_in_slabs(root, all, target, plan))
            runner_.run(root, all, target, plan, parts_);
    }

private:
    /// Up to so many times the least work, tiles are better than a trip through memory.
    static constexpr double most_repeated = 1.3;
    /// What a slab stores should fit the last-level cache.
    static constexpr double cached_slab = 8192 * kibibyte;

    region* new_parts() const { return steps_.memory.list<region>(static_cast<index_t>(steps_.size())); }

    static cells dense_cells(const step& s, const region& part, std::byte* first) {
        return {first, row_major_strides(s.rank, part.extents), true};
    }

    POOLX_DETAIL_BOOKKEEPING void store_marked_steps(const step& root, const region& all) {
        region* needed = new_parts();
        find_parts(steps_.all(), root, all, needed, &step::reads);
        for (std::size_t number = 0; number < root.number; ++number) {
            step& s = steps_[number];
            if (!s.stored || s.in_memory() || !is_needed(needed[number])) continue;
            const index_t bytes = s.size_of(needed[number]) * s.type.size;
            s.stored = bytes <= room_ || s.second_result.first != nullptr;
            if (!s.stored) continue;
            room_ -= bytes;
            const cells kept =
                dense_cells(s, needed[number], runner_.storage(steps_.memory, s.type, s.size_of(needed[number])));
            make(s, needed[number], kept);
            s.memory = kept;
            s.memory_origin = needed[number].origin;
        }
    }

    /// For each step, 1 if tiles would make it too often, and else 0.
    POOLX_DETAIL_BOOKKEEPING index_t* choose_stored(const step& root, const region& all, const tiling& plan) const {
        region* needed = new_parts();
        find_parts(steps_.all(), root, all, needed, &step::reads);
        const region tile = plan.tiles.typical();
        find_parts(steps_.all(), root, tile, parts_);
        const double tiles = static_cast<double>(root.size_of(all)) / static_cast<double>(root.size_of(tile));
        index_t* sizes = steps_.memory.list<index_t>(static_cast<index_t>(root.number));
        for (std::size_t number = 0; number < root.number; ++number) {
            const step& s = steps_[number];
            const bool is_made =
                is_needed(parts_[number]) && !s.in_memory() && s.sort != step::kind::view && !s.absorbed;
            const double repeats = is_made ? tiles * static_cast<double>(s.size_of(parts_[number])) /
                                                 static_cast<double>(s.size_of(needed[number]))
                                           : 0;
            // A cheap map takes no longer to make again than to load.
            sizes[number] = repeats > 1.15 && (s.sort != step::kind::map || s.effort > 0) ? 1 : 0;
        }
        return sizes;
    }

    POOLX_DETAIL_BOOKKEEPING double rate_slabs(const tiler& rater, const step& root, const index_t* sizes,
                                               tiling& slabs) const {
        rater.rate(slabs);
        double bytes = 0;
        for (std::size_t number = 0; number < root.number; ++number) {
            if (sizes[number] > 0 && is_needed(parts_[number]))
                bytes += static_cast<double>(steps_[number].size_of(parts_[number]) * steps_[number].type.size);
        }
        return bytes;
    }

    /// Halves the slabs along whichever axis adds the least work, until what they store is small enough.
    POOLX_DETAIL_BOOKKEEPING tiling choose_slabs(const step& root, const region& all, const index_t* sizes) const {
        const tiler rater(steps_, root, all, parts_);
        tiling slabs{grid(root.rank, all)};
        const auto room = static_cast<double>(room_);
        double bytes = rate_slabs(rater, root, sizes, slabs);
        const double least_work = slabs.work;
        while (bytes > room || bytes > cached_slab) {
            tiling best = slabs;
            double best_bytes = bytes;
            for (std::size_t axis = 0; axis < root.rank; ++axis) {
                tiling halved = slabs;
                halved.tiles.cut(axis, 2 * slabs.tiles.count(axis), root.grain(axis));
                const double left = rate_slabs(rater, root, sizes, halved);
                if (left > 0.9 * bytes || (best_bytes < bytes && halved.work >= 0.99 * best.work)) continue;
                best = halved;
                best_bytes = left;
            }
            if (best_bytes == bytes || (bytes <= room && best.work > 1.1 * least_work)) break;
            slabs = best;
            bytes = best_bytes;
        }
        return slabs;
    }

    /// False if storing would not pay, or would not fit.
    POOLX_DETAIL_BOOKKEEPING bool make_in_slabs(const step& root, const region& all, const cells& target,
                                                const tiling& tiles) {
        index_t* sizes = choose_stored(root, all, tiles);
        const tiling slabs = choose_slabs(root, all, sizes);
        if (slabs.work * 1.15 > tiles.work) return false;
        for (index_t slab = 0; slab < slabs.tiles.size(); ++slab) {
            find_parts(steps_.all(), root, slabs.tiles[slab], parts_, &step::reads);
            for (std::size_t number = 0; number < root.number; ++number) {
                if (sizes[number] > 0 && is_needed(parts_[number]))
                    sizes[number] = greater(sizes[number], steps_[number].size_of(parts_[number]));
            }
        }
        index_t bytes = 0;
        for (std::size_t number = 0; number < root.number; ++number) bytes += sizes[number] * steps_[number].type.size;
        if (bytes == 0 || bytes > room_) return false;

        local_arena<cache_line> home;
        home.leave_local(bytes + static_cast<index_t>(root.number) * 4 * cache_line);
        std::byte** firsts = steps_.memory.list<std::byte*>(static_cast<index_t>(root.number));
        for (std::size_t number = 0; number < root.number; ++number)
            firsts[number] = sizes[number] == 0 ? nullptr : runner_.storage(home, steps_[number].type, sizes[number]);
        region* needed = new_parts();
        const index_t count = runner_.takes_slabs(slabs.tiles) ? slabs.tiles.size() : 1;
        for (index_t slab = 0; slab < count; ++slab) {
            const region part = slabs.tiles[slab];
            find_parts(steps_.all(), root, part, needed, &step::reads);
            for (std::size_t number = 0; number < root.number; ++number) {
                step& s = steps_[number];
                if (firsts[number] == nullptr || !is_needed(needed[number])) continue;
                const cells kept = dense_cells(s, needed[number], firsts[number]);
                run_tiles(s, needed[number], kept);
                s.memory = kept;
                s.memory_origin = needed[number].origin;
            }
            run_tiles(root, part, root.from(target, all.origin, part.origin));
            for (std::size_t number = 0; number < root.number; ++number) {
                if (firsts[number] != nullptr) steps_[number].memory = {};
            }
        }
        return true;
    }

    void run_tiles(const step& s, const region& part, const cells& target) {
        runner_.run(s, part, target, tiler(steps_, s, part, parts_).choose(), parts_);
    }

    const graph& steps_;
    index_t room_;
    stage_runner& runner_;
    region* parts_;
};

} // namespace poolx::detail::host::inline POOLX_DETAIL_ENGINE
