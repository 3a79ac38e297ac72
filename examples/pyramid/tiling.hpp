#pragma once

#include "tile.hpp"

namespace pyramid {

/// How many elements at the end of a box lie next to each other in the whole.
inline index_t run_length(const shape& extents, const shape& whole) {
    index_t length = 1;
    for (std::size_t a = axis_count; a-- > 0;) {
        length *= extents[a];
        if (extents[a] != whole[a]) break;
    }
    return length;
}

/// Cuts an array into boxes of whole grains, as contiguous as can be. Each has at most `budget` elements, or one grain.
class tiling {
public:
    tiling(const shape& whole, const shape& grain, index_t budget) : whole_(whole), extents_(clipped(grain, whole)) {
        for (std::size_t a = axis_count; a-- > 0;) {
            const index_t across = volume(extents_) / extents_[a];
            const index_t fitting = budget / across;
            extents_[a] = fitting >= whole[a] ? whole[a] : std::max(fitting / extents_[a], index_t{1}) * extents_[a];
        }
        counts_ = blocks_in(whole, extents_);
    }

    index_t size() const { return volume(counts_); }
    const shape& largest() const { return extents_; }
    index_t run() const { return run_length(extents_, whole_); }

    box operator[](index_t number) const {
        box part;
        for (std::size_t a = axis_count; a-- > 0; number /= counts_[a]) {
            part.origin[a] = number % counts_[a] * extents_[a];
            part.extents[a] = std::min(extents_[a], whole_[a] - part.origin[a]);
        }
        return part;
    }

private:
    shape whole_;
    shape extents_;
    shape counts_;
};

} // namespace pyramid
