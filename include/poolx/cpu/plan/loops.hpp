// The loops that walk boxes, and the grids that cut them.
#pragma once

#include <poolx/cpu/calls.hpp>

#include <utility>

namespace poolx::detail::host::inline POOLX_DETAIL_ENGINE {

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

    /// Puts the loops in the order of one stream's memory.
    POOLX_DETAIL_BOOKKEEPING void sort(index_t offsets::* stream) {
        const auto distance = [stream](const loop& l) { return greater(l.step.*stream, -(l.step.*stream)); };
        for (std::size_t i = 1; i < depth; ++i) {
            for (std::size_t j = i; j > 0 && distance(loops[j]) < distance(loops[j - 1]); --j)
                std::swap(loops[j], loops[j - 1]);
        }
    }

    void simplify() {
        sort(&offsets::target);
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
    odometer(const loop* loops, std::size_t depth, const offsets& first = {})
        : at(first), loops_(loops), depth_(depth) {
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

    offsets at;

private:
    const loop* loops_;
    std::size_t depth_;
    index_t turns_[2 * most_axes + 4];
};

/// A box that is cut into cells, as evenly as each axis's grain allows.
class grid {
public:
    grid(std::size_t rank, const region& all) : rank_(rank), all_(all) {}

    /// Into `count` pieces, or as many as there are grains. The first is short of its share by up to `spared` grains.
    void cut(std::size_t axis, index_t count, index_t grain, index_t spared = 0) {
        const index_t grains = ceil_div(all_.extents[axis], grain);
        if (spared > 0) spared = count < 2 || grains < count ? 0 : lesser(spared, (grains - count) / (count - 1));
        cuts_[axis] = {lesser(count, grains), grain, grains + spared, spared};
    }

    index_t count(std::size_t axis) const { return cuts_[axis].count; }

    index_t size() const {
        index_t cells = 1;
        for (std::size_t axis = 0; axis < rank_; ++axis) cells *= cuts_[axis].count;
        return cells;
    }

    /// In row-major order.
    [[gnu::noinline]] region operator[](index_t number) const {
        region part = all_;
        for (std::size_t axis = rank_; axis-- > 0;) {
            const index_t pieces = cuts_[axis].count;
            if (pieces == 1) continue;
            const index_t outer = number < pieces ? 0 : quotient(number, pieces);
            const index_t piece = number - outer * pieces;
            const index_t first = border(axis, piece);
            part.origin[axis] += first;
            part.extents[axis] = border(axis, piece + 1) - first;
            number = outer;
        }
        return part;
    }

    /// A box near the middle that is as large as the largest cell.
    region typical() const {
        region part = all_;
        for (std::size_t axis = 0; axis < rank_; ++axis) {
            const cutting& c = cuts_[axis];
            if (c.count == 1) continue;
            part.extents[axis] = lesser(quotient(c.grains + c.count - 1, c.count) * c.grain, all_.extents[axis]);
            part.origin[axis] += lesser(border(axis, (c.count - 1) / 2), all_.extents[axis] - part.extents[axis]);
        }
        return part;
    }

private:
    struct cutting {
        index_t count = 1;
        index_t grain = 1;
        index_t grains = 1;
        index_t spared = 0;
    };

    static index_t quotient(index_t a, index_t b) {
        return (b & (b - 1)) == 0 ? a >> __builtin_ctzll(static_cast<std::uint64_t>(b)) : a / b;
    }

    index_t border(std::size_t axis, index_t piece) const {
        const cutting& c = cuts_[axis];
        const index_t each = quotient(c.grains, c.count);
        const index_t grains = piece * each + quotient(piece * (c.grains - each * c.count), c.count);
        return lesser(greater(grains - c.spared, 0) * c.grain, all_.extents[axis]);
    }

    std::size_t rank_;
    region all_;
    cutting cuts_[most_axes];
};

/// The extent of equal pieces that are no longer than `most`, as a multiple of `grain`.
inline index_t even_pieces(index_t extent, index_t most, index_t grain) {
    const index_t pieces = ceil_div(extent, greater(most, 1));
    return lesser(ceil_div(ceil_div(extent, pieces), grain) * grain, extent);
}

/// Cuts a box that is not empty into pieces, and visits them in row-major order. length(axis, first) is the most that a
/// piece which starts there may take.
template <class Length, class Visit>
POOLX_DETAIL_BOOKKEEPING void for_each_piece(std::size_t rank, const region& all, const Length& length,
                                             const Visit& visit) {
    const dims end = detail::plus(all.origin, all.extents);
    for (region piece = all;;) {
        for (std::size_t axis = 0; axis < rank; ++axis)
            piece.extents[axis] = lesser(length(axis, piece.origin[axis]), end[axis] - piece.origin[axis]);
        visit(piece);
        for (std::size_t axis = rank - 1; (piece.origin[axis] += piece.extents[axis]) == end[axis]; --axis) {
            if (axis == 0) return;
            piece.origin[axis] = all.origin[axis];
        }
    }
}

} // namespace poolx::detail::host::inline POOLX_DETAIL_ENGINE
