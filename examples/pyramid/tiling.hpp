#pragma once

#include "halve.hpp"

#include <algorithm>

namespace pyramid {

/// Cuts a volume into boxes of at most `budget` elements, as contiguous as can be: whole planes if
/// one fits, else whole rows, else pieces of a row.
class tiling {
public:
    tiling(const poolx::shape<3>& whole, index_t budget) : whole_(whole) {
        for (std::size_t axis = 3; axis-- > 0;) {
            extents_[axis] = std::clamp<index_t>(budget, 1, whole[axis]);
            counts_[axis] = (whole[axis] - 1) / extents_[axis] + 1;
            budget /= whole[axis];
        }
    }

    index_t size() const { return volume(counts_); }

    /// The first box is the largest.
    poolx::box<3> operator[](index_t number) const {
        poolx::box<3> part;
        for (std::size_t axis = 3; axis-- > 0; number /= counts_[axis]) {
            part.origin[axis] = number % counts_[axis] * extents_[axis];
            part.extents[axis] = std::min(extents_[axis], whole_[axis] - part.origin[axis]);
        }
        return part;
    }

private:
    poolx::shape<3> whole_;
    poolx::shape<3> extents_;
    poolx::shape<3> counts_;
};

} // namespace pyramid
