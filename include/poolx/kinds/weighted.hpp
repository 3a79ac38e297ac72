// The mean or the sum whose taps have weights, and its transpose. Their second operand is the table of `weight_places`.
#pragma once

#include <poolx/kinds/list.hpp>
#include <poolx/kinds/window_op.hpp>
#include <poolx/reducers/reducers.hpp>
#include <poolx/window/weight_places.hpp>

#include <cmath>
#include <memory>
#include <vector>

namespace poolx::detail {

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

/// The gradient by operand I. The weights have none.
template <std::size_t I>
auto unless_table([[maybe_unused]] const auto& transpose, [[maybe_unused]] const auto& dy,
                  [[maybe_unused]] const auto& table) {
    if constexpr (I == 0) {
        return detail::make_expression(transpose, dy, table);
    } else {
        return no_gradient{};
    }
}

template <class T, class L, bool Mean>
struct weighted_spread_op;

/// The weights of a sum may be negative, and its totals are 1.
template <class T, class L, bool Mean>
struct weighted_op : with_weights<window_op<T, L>> {
    /// Of a window that has no weight.
    T value{};

    op_facts facts() const { return {.name = Mean ? "weighted pool" : "correlation", .role = node_role::window}; }
    bool operator==(const weighted_op& other) const {
        return this->windows == other.windows && same_state(value, other.value);
    }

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
        blocked_sum<wide> sum;
        wide low = 1;
        wide high = 0;
        shape<L::rank> i = taps.first;
        for (bool more = true; more; more = taps.next(i)) {
            const wide cell = x[i];
            wide term = cell;
            bool counts = true;
            for (std::size_t axis = 0; axis < L::rank; ++axis) {
                const wide weight = table[shape<1>(places[axis].weight(this->windows[axis].tap_at(o[axis], i[axis])))];
                counts = counts && weight != 0;
                term *= weight * units[axis];
            }
            if (!counts) continue;
            sum.add(detail::is_finite(cell) || !Mean ? term : cell);
            if (high < low) low = high = cell;
            low = cell < low ? cell : low;
            high = cell > high ? cell : high;
        }
        if (!Mean) return static_cast<T>(sum.value() / total);
        // A mean lies among its values. So a flat window is exact, and rounding cannot overflow.
        const wide mean = sum.value() / total;
        return static_cast<T>(mean < low ? low : mean > high ? high : mean);
    }

    template <std::size_t I>
    auto gradient(const auto& dy, const auto& /*y*/, const auto& /*x*/, const auto& table) const {
        return detail::unless_table<I>(weighted_spread_op<T, L, Mean>{{{{}, this->windows}}}, dy, table);
    }
};

template <class T, class L, bool Mean>
struct weighted_spread_op : with_weights<transposed_op<T, L>> {
    op_facts facts() const { return {.name = "weighted spread", .role = node_role::window}; }
    bool operator==(const weighted_spread_op& other) const { return this->windows == other.windows; }

    POOLX_DETAIL_ANY_SPACE
    template <class Dy, class Table>
    POOLX_HOST_DEVICE T at(const shape<L::rank>& i, const Dy& dy, const Table& table) const {
        using wide = weight_t<T>;
        weight_places places[L::rank];
        this->find(places);
        const lattice<L::rank> readers = this->windows.covers(i);
        blocked_sum<wide> sum;
        shape<L::rank> o = readers.first;
        for (bool more = readers.size() > 0; more; more = readers.next(o)) {
            wide term = dy[o];
            bool counts = true;
            for (std::size_t axis = 0; counts && axis < L::rank; ++axis) {
                const wide weight = table[shape<1>(places[axis].weight(this->windows[axis].tap_at(o[axis], i[axis])))];
                counts = weight != 0;
                if (counts && (detail::is_finite(term) || !Mean))
                    term *= weight / table[shape<1>(places[axis].total(o[axis]))];
            }
            if (counts) sum.add(term);
        }
        return static_cast<T>(sum.value());
    }

    template <std::size_t I>
    auto gradient(const auto& dy, const auto& /*y*/, const auto& /*x*/, const auto& table) const {
        return detail::unless_table<I>(weighted_op<T, L, Mean>{{{{}, this->windows}}}, dy, table);
    }
};

} // namespace poolx::detail
