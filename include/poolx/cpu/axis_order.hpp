// The engine runs with the axes sorted by stride, so that a layout's name does not change the speed.
#pragma once

#include <poolx/cpu/calls.hpp>

namespace poolx::detail::host::inline POOLX_DETAIL_ENGINE {

/// Translates between the axes as ops name them and as steps have them. It moves those of one rank only.
class axis_order {
public:
    axis_order() = default;

    /// Outermost first. An axis that repeats its elements keeps its place among the others.
    axis_order(std::size_t rank, const index_t* extents, const index_t* strides) {
        const auto reach = [&](std::size_t axis) {
            return extents[axis] < 2 ? 0 : greater(strides[axis], -strides[axis]);
        };
        for (std::size_t outer = 0; outer < rank; ++outer) {
            for (std::size_t inner = outer + 1; inner < rank && reach(named_[outer]) > 0; ++inner) {
                if (reach(named_[inner]) <= reach(named_[outer])) continue;
                std::swap(named_[outer], named_[inner]);
                rank_ = rank;
            }
        }
        // Those of extent 1 would come between axes that kernels take together.
        for (std::size_t axis = 1; axis < rank_; ++axis) {
            for (std::size_t at = axis; at > 0 && extents[named_[at]] == 1 && extents[named_[at - 1]] > 1; --at)
                std::swap(named_[at], named_[at - 1]);
        }
    }

    bool moves_axes() const { return rank_ > 0; }
    bool moves(std::size_t rank) const { return rank == rank_; }

    std::size_t name_of(std::size_t rank, std::size_t axis) const { return moves(rank) ? named_[axis] : axis; }

    std::size_t place_of(std::size_t rank, std::size_t name) const {
        std::size_t axis = 0;
        while (name_of(rank, axis) != name) ++axis;
        return axis;
    }

    dims sorted(std::size_t rank, const dims& by_name) const {
        dims all = by_name;
        for (std::size_t axis = 0; axis < rank && moves(rank); ++axis) all[axis] = by_name[named_[axis]];
        return all;
    }

    dims named(std::size_t rank, const dims& by_place) const {
        dims all = by_place;
        for (std::size_t axis = 0; axis < rank && moves(rank); ++axis) all[named_[axis]] = by_place[axis];
        return all;
    }

    region sorted(std::size_t rank, const region& part) const {
        return {sorted(rank, part.origin), sorted(rank, part.extents)};
    }
    region named(std::size_t rank, const region& part) const {
        return {named(rank, part.origin), named(rank, part.extents)};
    }

    template <class Axis>
    const Axis* sorted(std::size_t rank, const Axis* by_name, arena& home) const {
        if (!moves(rank)) return by_name;
        Axis* all = home.list<Axis>(static_cast<index_t>(rank));
        for (std::size_t axis = 0; axis < rank; ++axis) all[axis] = by_name[named_[axis]];
        return all;
    }

    /// Whether a window's taps come in the same order either way, and so have the same numbers.
    bool keeps_taps(std::size_t rank, const axis_geometry* by_name) const {
        std::size_t latest = 0;
        for (std::size_t axis = 0; axis < rank && moves(rank); ++axis) {
            if (by_name[named_[axis]].size == 1) continue;
            if (named_[axis] < latest) return false;
            latest = named_[axis];
        }
        return true;
    }

private:
    std::size_t rank_ = 0;
    std::uint8_t named_[most_axes]{0, 1, 2, 3, 4, 5, 6, 7};
};

} // namespace poolx::detail::host::inline POOLX_DETAIL_ENGINE
