// The mean whose taps have weights, and its transpose. Their second operand is the table of `weight_places`.
#pragma once

#include <poolx/detail/ops/transposed_ops.hpp>
#include <poolx/expression/gradient_rule.hpp>
#include <poolx/tensor/long_sum.hpp>
#include <poolx/window/weight_places.hpp>

#include <cmath>
#include <memory>
#include <vector>

namespace poolx {
namespace detail {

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

/// A float cannot hold the tails of a Gaussian, and at a border those may be all that a window has.
template <class T>
using weight_t = std::common_type_t<T, double>;

template <class Base>
struct with_weights : Base {
    template <std::size_t I>
    auto region(const box_of<Base>& part) const {
        if constexpr (I == 0) {
            return Base::template region<0>(part);
        } else {
            weight_places places[rank_of<Base>];
            return box<1>{0, find(places)};
        }
    }

    /// Gives the table's length.
    POOLX_HOST_DEVICE index_t find(weight_places* places) const {
        index_t end = 0;
        for (std::size_t axis = 0; axis < rank_of<Base>; end = places[axis++].end())
            places[axis] = {this->windows[axis], end};
        return end;
    }
};

template <class T, class L>
struct weighted_op : with_weights<window_op<T, L>> {
    /// Of a window that has no weight.
    T value{};

    POOLX_DETAIL_ANY_SPACE
    template <class X, class Table>
    POOLX_HOST_DEVICE T at(const shape<L::rank>& o, const X& x, const Table& table) const {
        using wide = weight_t<T>;
        weight_places places[L::rank];
        this->find(places);
        // Powers of two, which round nothing, take each total to just under 1.
        wide units[L::rank];
        wide total = 1;
        for (std::size_t axis = 0; axis < L::rank; ++axis) {
            int exponent = 0;
            total *= std::frexp(table[shape<1>(places[axis].total(o[axis]))], &exponent);
            units[axis] = std::ldexp(wide{1}, -exponent);
        }
        if (total == 0) return value;

        const lattice<L::rank> taps = this->windows.taps(o);
        long_sum<wide> sum;
        wide low = 1;
        wide high = 0;
        shape<L::rank> i = taps.first;
        for (bool more = true; more; more = taps.next(i)) {
            const wide cell = x[i];
            wide term = cell;
            bool counts = true;
            for (std::size_t axis = 0; axis < L::rank; ++axis) {
                const wide weight = table[shape<1>(places[axis].weight(this->windows[axis].tap_at(o[axis], i[axis])))];
                counts = counts && weight > 0;
                term *= weight * units[axis];
            }
            if (!counts) continue;
            sum.add(detail::is_finite(cell) ? term : cell);
            if (high < low) low = high = cell;
            low = cell < low ? cell : low;
            high = cell > high ? cell : high;
        }
        // A mean lies among its values. So a flat window is exact, and rounding cannot overflow.
        const wide mean = sum.total() / total;
        return static_cast<T>(mean < low ? low : mean > high ? high : mean);
    }
};

template <class T, class L>
struct weighted_spread_op : with_weights<transposed_op<T, L>> {
    POOLX_DETAIL_ANY_SPACE
    template <class Dy, class Table>
    POOLX_HOST_DEVICE T at(const shape<L::rank>& i, const Dy& dy, const Table& table) const {
        using wide = weight_t<T>;
        weight_places places[L::rank];
        this->find(places);
        const lattice<L::rank> readers = this->windows.covers(i);
        long_sum<wide> sum;
        shape<L::rank> o = readers.first;
        for (bool more = readers.size() > 0; more; more = readers.next(o)) {
            wide term = dy[o];
            bool counts = true;
            for (std::size_t axis = 0; counts && axis < L::rank; ++axis) {
                const wide weight = table[shape<1>(places[axis].weight(this->windows[axis].tap_at(o[axis], i[axis])))];
                counts = weight > 0;
                if (counts && detail::is_finite(term)) term *= weight / table[shape<1>(places[axis].total(o[axis]))];
            }
            if (counts) sum.add(term);
        }
        return static_cast<T>(sum.total());
    }
};

} // namespace detail

template <class T, class L>
struct gradient_rule<detail::weighted_op<T, L>> {
    template <std::size_t I>
    static auto backward(const auto& op, const auto& dy, const auto& /*x*/, const auto& table) {
        return detail::make_node(detail::weighted_spread_op<T, L>{{{op.windows}}}, dy, table);
    }
};

template <class T, class L>
struct gradient_rule<detail::weighted_spread_op<T, L>> {
    template <std::size_t I>
    static auto backward(const auto& op, const auto& dy, const auto& /*x*/, const auto& table) {
        return detail::make_node(detail::weighted_op<T, L>{{{op.windows}}}, dy, table);
    }
};

} // namespace poolx
