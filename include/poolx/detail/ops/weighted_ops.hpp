// Sums and means whose taps have weights, and their transpose. The second operand lists the weights of each axis in
// turn, the batch and channel axes too.
#pragma once

#include <poolx/detail/ops/transposed_ops.hpp>

#include <memory>
#include <vector>

namespace poolx::detail {

/// Values that the expression owns. A GPU is sent them at each evaluation.
template <class T, class Space>
struct list_op {
    using value_type = T;
    using layout_type = plain<1>;
    using memory_space = Space;

    std::shared_ptr<const std::vector<T>> list;

    poolx::shape<1> shape() const { return {list->size()}; }
    T at(const poolx::shape<1>& position) const { return (*list)[static_cast<std::size_t>(position[0])]; }
};

template <class Base>
struct with_weights : Base {
    template <std::size_t I>
    auto region(const box_of<Base>& part) const {
        if constexpr (I == 0) {
            return Base::template region<0>(part);
        } else {
            index_t count = 0;
            for (const axis_geometry& g : this->windows.axes) count += g.size;
            return box<1>{0, count};
        }
    }

    /// That of the tap at position i in window o.
    POOLX_DETAIL_ANY_SPACE
    template <class Weights>
    POOLX_HOST_DEVICE value_of<Base> weight(const shape_of<Base>& o, const shape_of<Base>& i,
                                            const Weights& weights) const {
        value_of<Base> product = 1;
        index_t first = 0;
        for (std::size_t axis = 0; axis < rank_of<Base>; first += this->windows[axis++].size)
            product *= weights[poolx::shape<1>(first + this->windows[axis].tap_at(o[axis], i[axis]))];
        return product;
    }
};

template <class T, class L>
struct weighted_op : with_weights<window_op<T, L>> {
    bool mean = true;

    POOLX_DETAIL_ANY_SPACE
    template <class X, class Weights>
    POOLX_HOST_DEVICE T at(const shape<L::rank>& o, const X& x, const Weights& weights) const {
        const lattice<L::rank> taps = this->windows.taps(o);
        shape<L::rank> i = taps.first;
        T sum = 0;
        T shrunken = 0;
        T total = 0;
        do {
            const T weight = this->weight(o, i, weights);
            const T value = x[i];
            sum += weight * value;
            shrunken += weight * shrink_fn<T>{}(value);
            total += weight;
        } while (taps.next(i));
        if (!mean) return sum;
        return detail::is_finite(sum / total) ? sum / total : grow_fn<T, 1>{}(shrunken / total);
    }
};

/// The transpose of a weighted sum.
template <class T, class L>
struct weighted_spread_op : with_weights<transposed_op<T, L>> {
    POOLX_DETAIL_ANY_SPACE
    template <class Dy, class Weights>
    POOLX_HOST_DEVICE T at(const shape<L::rank>& i, const Dy& dy, const Weights& weights) const {
        const lattice<L::rank> readers = this->windows.covers(i);
        T sum = 0;
        shape<L::rank> o = readers.first;
        for (bool more = readers.size() > 0; more; more = readers.next(o)) sum += this->weight(o, i, weights) * dy[o];
        return sum;
    }
};

} // namespace poolx::detail
