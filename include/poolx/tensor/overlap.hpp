// Whether strided views share memory. Views that interleave without touching do not.
#pragma once

#include <poolx/tensor/arithmetic.hpp>
#include <poolx/tensor/view.hpp>

namespace poolx::detail {

/// The sums of `step * n`, with an n in [0, most] for each term.
template <std::size_t Capacity>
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

    term terms_[Capacity]{};
    std::size_t count_ = 0;
};

/// Rounded up, so that all usual ranks share one set's code.
constexpr std::size_t capacity_for(std::size_t terms) { return (terms + 15) / 16 * 16; }

/// The bytes of a non-empty view, whatever its type.
template <std::size_t R>
struct footprint {
    int128 lowest = 0;
    int128 highest = 0;
    index_t element = 1;
    shape<R> extents;
    shape<R> steps;

    POOLX_DETAIL_BOOKKEEPING footprint(const void* data, index_t element_size, const shape<R>& view_extents,
                                       const shape<R>& strides)
        : lowest(reinterpret_cast<std::uintptr_t>(data)), highest(lowest + element_size - 1), element(element_size),
          extents(view_extents) {
        for (std::size_t axis = 0; axis < R; ++axis) {
            if (extents[axis] == 1) continue;
            steps[axis] = greater(strides[axis], -strides[axis]) * element;
            (strides[axis] < 0 ? lowest : highest) += int128{strides[axis]} * element * (extents[axis] - 1);
        }
    }

    template <std::size_t Other>
    POOLX_DETAIL_BOOKKEEPING bool meets(const footprint<Other>& other) const {
        if (highest < other.lowest || other.highest < lowest) return false;
        // Counting up from this view's first byte and down from the other's last must land on one byte.
        offset_set<capacity_for(R + Other)> offsets;
        for (std::size_t axis = 0; axis < R; ++axis) offsets.add(steps[axis], extents[axis] - 1);
        for (std::size_t axis = 0; axis < Other; ++axis) offsets.add(other.steps[axis], other.extents[axis] - 1);
        const int128 distance = other.highest - lowest;
        return offsets.may_meet(distance - (element - 1) - (other.element - 1), distance);
    }

    POOLX_DETAIL_BOOKKEEPING bool meets_itself() const {
        // Two positions first differ on some axis: forwards on that one, and either way on the later ones.
        int128 later_reach = 0;
        for (std::size_t axis = R; axis-- > 0; later_reach += int128{steps[axis]} * (extents[axis] - 1)) {
            if (extents[axis] == 1 || steps[axis] > later_reach) continue;
            offset_set<capacity_for(R)> offsets;
            offsets.add(steps[axis], extents[axis] - 2);
            for (std::size_t later = axis + 1; later < R; ++later) offsets.add(steps[later], 2 * (extents[later] - 1));
            if (offsets.may_meet(later_reach - steps[axis], later_reach - steps[axis])) return true;
        }
        return false;
    }
};

template <class T, class L, class Space>
footprint<L::rank> footprint_of(const tensor_view<T, L, Space>& x) {
    return {x.data(), sizeof(T), x.shape(), x.strides()};
}

template <class View>
bool is_dense(const View& x) {
    return x.strides() == detail::dense_strides(x.shape());
}

/// For views that are not empty.
template <class A, class B>
bool share_memory(const A& a, const B& b) {
    if (!detail::is_dense(a) || !detail::is_dense(b)) return detail::footprint_of(a).meets(detail::footprint_of(b));
    const auto address = [](const void* pointer) { return reinterpret_cast<std::uintptr_t>(pointer); };
    return address(a.data()) < address(b.data() + b.size()) && address(b.data()) < address(a.data() + a.size());
}

} // namespace poolx::detail
