// Boxes whose rank is a run-time number, and the loops that walk them.
#pragma once

#include <poolx/detail/cpu/calls.hpp>

#include <utility>

namespace poolx::detail::inline POOLX_DETAIL_BUILD::host {

inline constexpr std::size_t most_axes = 8;

/// One number for each axis. Beyond a box's rank its origin is 0 and its extents are 1.
using dims = shape<most_axes>;
using region = box<most_axes>;

template <std::size_t R>
dims to_dims(const shape<R>& values, index_t beyond) {
    dims result = filled<most_axes>(beyond);
    for (std::size_t axis = 0; axis < R; ++axis) result[axis] = values[axis];
    return result;
}

template <std::size_t R>
shape<R> from_dims(const dims& values) {
    shape<R> result;
    for (std::size_t axis = 0; axis < R; ++axis) result[axis] = values[axis];
    return result;
}

inline index_t product(const dims& extents, std::size_t first, std::size_t end) {
    index_t all = 1;
    for (std::size_t axis = first; axis < end; ++axis) all *= extents[axis];
    return all;
}

/// How many elements at the end of a box lie next to each other.
inline index_t contiguous_length(std::size_t rank, const dims& extents, const dims& strides) {
    index_t length = 1;
    for (std::size_t axis = rank; axis-- > 0 && (extents[axis] == 1 || strides[axis] == length);)
        length *= extents[axis];
    return length;
}

/// Loops, innermost first.
struct loop_nest {
    loop loops[2 * most_axes + 4];
    std::size_t depth = 0;

    loop_nest() {} // NOLINT(modernize-use-equals-default): the loops need no clearing

    void add(index_t count, const offsets& step) {
        if (count != 1) loops[depth++] = {count, step};
    }

    const loop& at(std::size_t level) const { return level < depth ? loops[level] : once; }

    /// Joins each loop that only continues the one inside it.
    POOLX_DETAIL_BOOKKEEPING void join() {
        std::size_t kept = 0;
        for (std::size_t level = 0; level < depth; ++level) {
            if (kept > 0 && loops[level].step == stepped({}, loops[kept - 1].count, loops[kept - 1].step)) {
                loops[kept - 1].count *= loops[level].count;
            } else {
                loops[kept++] = loops[level];
            }
        }
        depth = kept;
    }

    /// Puts the loops in the order of the target's memory, and joins them.
    POOLX_DETAIL_BOOKKEEPING void simplify() {
        const auto distance = [](const loop& l) { return greater(l.step.target, -l.step.target); };
        for (std::size_t i = 1; i < depth; ++i) {
            for (std::size_t j = i; j > 0 && distance(loops[j]) < distance(loops[j - 1]); --j)
                std::swap(loops[j], loops[j - 1]);
        }
        join();
    }

    POOLX_DETAIL_BOOKKEEPING loop remove(std::size_t level) {
        if (level >= depth) return once;
        const loop removed = loops[level];
        for (--depth; level < depth; ++level) loops[level] = loops[level + 1];
        return removed;
    }

    /// Removes the innermost loop if it takes these steps, and gives its count; else 1.
    index_t remove_row(const offsets& step) { return depth > 0 && loops[0].step == step ? remove(0).count : 1; }
};

/// Counts through nested loops.
class odometer {
public:
    odometer(const loop* loops, std::size_t depth) : loops_(loops), depth_(depth) {
        for (std::size_t level = 0; level < depth; ++level) turns_[level] = 0;
    }

    /// False after the last turn.
    bool next() {
        for (std::size_t level = 0; level < depth_; ++level) {
            const bool more = ++turns_[level] < loops_[level].count;
            at = stepped(at, more ? 1 : 1 - std::exchange(turns_[level], 0), loops_[level].step);
            if (more) return true;
        }
        return false;
    }

    offsets at{};

private:
    const loop* loops_;
    std::size_t depth_;
    index_t turns_[2 * most_axes + 4];
};

/// Cuts a box into cells of equal extents, but for the last along each axis.
class grid {
public:
    POOLX_DETAIL_BOOKKEEPING grid(std::size_t rank, const region& all, const dims& cell)
        : rank_(rank), all_(all), cell_(cell) {
        for (std::size_t axis = 0; axis < rank; ++axis) {
            counts_[axis] = all.extents[axis] <= cell[axis] ? 1 : ceil_div(all.extents[axis], cell[axis]);
            size_ *= counts_[axis];
        }
    }

    index_t size() const { return size_; }

    /// In row-major order.
    POOLX_DETAIL_BOOKKEEPING region operator[](index_t number) const {
        region part = all_;
        for (std::size_t axis = rank_; axis-- > 0;) {
            if (counts_[axis] == 1) continue;
            const index_t outer = number < counts_[axis] ? 0 : number / counts_[axis];
            const index_t skipped = (number - outer * counts_[axis]) * cell_[axis];
            part.origin[axis] += skipped;
            part.extents[axis] = lesser(cell_[axis], part.extents[axis] - skipped);
            number = outer;
        }
        return part;
    }

private:
    std::size_t rank_;
    region all_;
    dims cell_;
    dims counts_;
    index_t size_ = 1;
};

/// The extent of equal pieces that are no longer than `most`, as a multiple of `grain`.
inline index_t even_pieces(index_t extent, index_t most, index_t grain) {
    const index_t pieces = ceil_div(extent, greater(most, 1));
    return lesser(ceil_div(ceil_div(extent, pieces), grain) * grain, extent);
}

} // namespace poolx::detail::inline POOLX_DETAIL_BUILD::host
