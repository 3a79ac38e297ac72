// Whether strided views share memory. Views that interleave without touching do not.
#pragma once

#include <poolx/tensor/arithmetic.hpp>
#include <poolx/tensor/view.hpp>

namespace poolx::detail {

/// The sums of `step * n`, with an n in [0, most] for each term.
class offset_set {
public:
    POOLX_DETAIL_BOOKKEEPING void add(index_t step, index_t most) {
        if (step == 0 || most == 0) return;
        std::size_t place = 0;
        while (place < count_ && terms_[place].step > step) ++place;
        if (place == count_ || terms_[place].step != step) {
            for (std::size_t i = count_++; i > place; --i) terms_[i] = terms_[i - 1];
            terms_[place] = {step, 0};
        }
        terms_[place].most += most;
    }

    /// The search is bounded; where it gives up, the answer is the safe one.
    bool may_meet(int128 low, int128 high) const {
        int128 reach = 0;
        for (std::size_t i = 0; i < count_; ++i) reach += int128{terms_[i].step} * terms_[i].most;
        index_t budget = index_t{1} << 22;
        return search(0, low, high, reach, budget);
    }

private:
    struct term {
        index_t step;
        index_t most;
    };

    POOLX_DETAIL_BOOKKEEPING bool search(std::size_t i, int128 low, int128 high, int128 reach, index_t& budget) const {
        if (high < 0 || low > reach) return false;
        if (i == count_ || --budget < 0) return true;
        const auto [step, most] = terms_[i];
        const int128 rest = reach - int128{step} * most;
        for (int128 n = low > rest ? (low - rest + step - 1) / step : 0; n <= most && n * step <= high; ++n) {
            if (search(i + 1, low - n * step, high - n * step, rest, budget)) return true;
        }
        return false;
    }

    /// Enough for two views, as no more than 63 axes of one can have an extent over 1.
    term terms_[2 * 63]{};
    std::size_t count_ = 0;
};

/// The bytes of a view, whatever its type and rank.
class address_set {
public:
    address_set(const void* data, index_t element_size, std::size_t rank, const index_t* extents,
                const index_t* strides)
        : lowest(reinterpret_cast<std::uintptr_t>(data)), highest(lowest + element_size - 1), element_(element_size),
          rank_(rank), extents_(extents), strides_(strides) {
        for (std::size_t axis = 0; axis < rank; ++axis) {
            is_empty = is_empty || extents[axis] == 0;
            (strides[axis] < 0 ? lowest : highest) += int128{strides[axis] * (extents[axis] - 1)} * element_size;
        }
    }

    bool meets(const address_set& other) const {
        return !is_empty && !other.is_empty && highest >= other.lowest && other.highest >= lowest &&
               !interleaves(other);
    }

    /// Whether both have the same element at every position.
    bool coincides(const address_set& other) const {
        bool same = lowest == other.lowest && element_ == other.element_ && rank_ == other.rank_;
        for (std::size_t axis = 0; axis < rank_ && same; ++axis)
            same = extents_[axis] == other.extents_[axis] && strides_[axis] == other.strides_[axis];
        return same;
    }

    POOLX_DETAIL_BOOKKEEPING bool meets_itself() const {
        // Two positions first differ on some axis: forwards on that one, and either way on the later ones.
        int128 later_reach = 0;
        for (std::size_t axis = rank_; axis-- > 0; later_reach += int128{step(axis)} * (extents_[axis] - 1)) {
            if (extents_[axis] == 1 || step(axis) > later_reach) continue;
            offset_set offsets;
            offsets.add(step(axis), extents_[axis] - 2);
            for (std::size_t later = axis + 1; later < rank_; ++later)
                offsets.add(step(later), 2 * (extents_[later] - 1));
            if (offsets.may_meet(later_reach - step(axis), later_reach - step(axis))) return true;
        }
        return false;
    }

    int128 lowest;
    int128 highest;
    bool is_empty = false;

private:
    index_t step(std::size_t axis) const { return greater(strides_[axis], -strides_[axis]) * element_; }

    POOLX_DETAIL_BOOKKEEPING bool interleaves(const address_set& other) const {
        // Counting up from this view's first byte and down from the other's last must land on one byte.
        offset_set offsets;
        for (const address_set* view : {this, &other}) {
            for (std::size_t axis = 0; axis < view->rank_; ++axis)
                offsets.add(view->step(axis), view->extents_[axis] - 1);
        }
        const int128 distance = other.highest - lowest;
        return !offsets.may_meet(distance - (element_ - 1) - (other.element_ - 1), distance);
    }

    index_t element_;
    std::size_t rank_;
    /// Borrowed.
    const index_t* extents_;
    const index_t* strides_;
};

template <class View>
bool is_dense(const View& x) {
    return x.strides() == detail::dense_strides(x.shape());
}

} // namespace poolx::detail
