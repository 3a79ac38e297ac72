// Cuts a result into tiles, which are the threads' tasks and fit the second-level cache. Only shapes decide.
#pragma once

#include <poolx/detail/cpu/engine/step.hpp>

namespace poolx::detail::inline POOLX_DETAIL_BUILD::host {

inline constexpr double kibibyte = 1024;

/// In bytes.
struct tile_cost {
    /// What a tile moves or does that is worth as much, with a surcharge for each separate stretch of memory.
    double work = 0;
    /// What it holds at once.
    double held = 0;
};

struct tiling {
    dims extents;
    tile_cost each;
    /// Of all tiles.
    double work = 0;
};

class tiler {
public:
    /// `parts` has room for every step.
    tiler(const graph& steps, const step& root, const region& all, region* parts)
        : steps_(steps), root_(root), all_(all), parts_(parts) {}

    /// Cuts outer axes first, each as far as it is worth the overlap that this adds.
    POOLX_DETAIL_BOOKKEEPING tiling choose() const {
        tiling current = rate(all_.extents);
        // Enough tasks for many cores, unless they would be too short to pay for themselves.
        const double share = current.each.held * current.each.held / current.work / 8;
        const double wanted = share < 64 * kibibyte ? 64 * kibibyte : share > 192 * kibibyte ? 192 * kibibyte : share;
        current = cut(current, wanted, 1.06);
        current = cut(current, 2 * wanted, 1.25);
        current = cut(current, 2048 * kibibyte, 1.6);
        return cut(current, 8192 * kibibyte, 4);
    }

    POOLX_DETAIL_BOOKKEEPING tiling rate(const dims& extents) const {
        region middle{all_.origin, extents};
        double tiles = 1;
        for (std::size_t axis = 0; axis < root_.rank; ++axis) {
            if (extents[axis] == all_.extents[axis]) continue;
            const index_t count = ceil_div(all_.extents[axis], extents[axis]);
            middle.origin[axis] += (count - 1) / 2 * extents[axis];
            tiles *= static_cast<double>(all_.extents[axis]) / static_cast<double>(extents[axis]);
        }
        find_parts(steps_, root_, middle, parts_);
        tile_cost each;
        for (std::size_t number = 0; number <= root_.number; ++number) {
            if (is_needed(parts_[number])) add_cost(each, steps_[number], parts_[number].extents);
        }
        return {extents, each, each.work * tiles};
    }

private:
    POOLX_DETAIL_BOOKKEEPING void add_cost(tile_cost& cost, const step& s, const dims& part) const {
        const bool is_outside = s.in_memory() || &s == &root_;
        if (s.sort == step::kind::view && !is_outside) return;
        index_t elements = 1;
        index_t stretches = 1;
        bool contiguous = true;
        for (std::size_t axis = s.rank; axis-- > 0;) {
            elements *= part[axis];
            if (!contiguous) stretches *= part[axis];
            contiguous = contiguous && part[axis] == s.extents[axis];
        }
        const double bytes = static_cast<double>(elements) * static_cast<double>(s.type.size);
        cost.held += s.absorbed && !is_outside ? 0 : bytes;
        cost.work += bytes * (s.in_memory() ? 1 : 1 + s.effort) + static_cast<double>(stretches) * (is_outside ? 192 : 32);
    }

    POOLX_DETAIL_BOOKKEEPING tiling cut(tiling current, double wanted, double tolerance) const {
        for (std::size_t axis = 0; axis < root_.rank && current.each.held > 1.5 * wanted; ++axis) {
            const index_t extent = current.extents[axis];
            index_t grain = root_.grain(axis);
            if (axis + 1 == root_.rank && grain == 1 && extent > 64) grain = 32;
            auto most = static_cast<index_t>(static_cast<double>(extent) * wanted / current.each.held);
            for (most = greater(most, 1); most < extent; most *= 2) {
                dims extents = current.extents;
                extents[axis] = even_pieces(all_.extents[axis], most, grain);
                if (extents[axis] >= extent) break;
                const tiling candidate = rate(extents);
                if (candidate.work > tolerance * current.work || candidate.each.held > 0.9 * current.each.held) continue;
                current = candidate;
                break;
            }
        }
        return current;
    }

    const graph& steps_;
    const step& root_;
    const region& all_;
    region* parts_;
};

} // namespace poolx::detail::inline POOLX_DETAIL_BUILD::host
