// Reading the tap that each window names, and its transpose: writing there.
#pragma once

#include <poolx/kinds/constant.hpp>
#include <poolx/kinds/map.hpp>
#include <poolx/kinds/window_op.hpp>
#include <poolx/reducers/reducers.hpp>

namespace poolx::detail {

template <class T, class L, bool Overwrite>
struct scatter_op;

/// The element of v at each window's given tap; zero where that is no tap.
template <class T, class L>
struct gather_op : per_window_op<T, L> {
    op_facts facts() const { return {.name = "gather", .role = node_role::window}; }
    bool operator==(const gather_op& other) const { return this->windows == other.windows; }

    POOLX_DETAIL_ANY_SPACE
    template <class Taps, class V>
    POOLX_HOST_DEVICE T at(const shape<L::rank>& o, const Taps& taps, const V& v) const {
        shape<L::rank> position;
        return this->windows.locate(o, taps[o], position) ? v[position] : T{};
    }

    template <std::size_t I>
    auto gradient(const auto& dy, const auto& /*y*/, const auto& taps, const auto& /*v*/) const {
        if constexpr (I == 0) {
            return no_gradient{};
        } else {
            return detail::make_expression(scatter_op<T, L, false>{{{}, this->windows}}, taps, dy);
        }
    }
};

template <class Taps, class V>
auto make_gather(const geometry<rank_of<V>>& windows, Taps&& taps, V&& v) {
    return detail::make_expression(gather_op<value_of<V>, layout_of<V>>{{{{}, windows}}}, std::forward<Taps>(taps),
                                   std::forward<V>(v));
}

/// Gives each window's value to one of its taps. Where windows meet, values add up, or with `Overwrite` the last stays.
template <class T, class L, bool Overwrite>
struct scatter_op : transposed_op<T, L> {
    op_facts facts() const { return {.name = "scatter", .role = node_role::window}; }
    bool operator==(const scatter_op& other) const { return this->windows == other.windows; }

    POOLX_DETAIL_ANY_SPACE
    template <class Taps, class Dy>
    POOLX_HOST_DEVICE T at(const shape<L::rank>& i, const Taps& taps, const Dy& dy) const {
        const lattice<L::rank> readers = this->windows.covers(i);
        std::conditional_t<Overwrite, T, blocked_sum<T>> cell{};
        shape<L::rank> o = readers.first;
        for (bool more = readers.size() > 0; more; more = readers.next(o)) {
            if (static_cast<index_t>(taps[o]) != this->windows.tap_number(o, i)) continue;
            if constexpr (Overwrite) {
                cell = dy[o];
            } else {
                cell.add(detail::convert<accumulator_t<T>>(dy[o]));
            }
        }
        if constexpr (Overwrite) {
            return cell;
        } else {
            return cell.value();
        }
    }

    template <std::size_t I>
    auto gradient(const auto& dy, const auto& /*y*/, const auto& taps, const auto& /*values*/) const {
        if constexpr (I == 0) {
            return no_gradient{};
        } else if constexpr (Overwrite) {
            // No two windows have one number for a cell, so a value has stayed where its window's number has.
            const auto stayed = detail::make_gather(
                this->windows, taps,
                detail::make_expression(scatter_op<value_of<decltype(taps)>, L, true>{{{}, this->windows}}, taps,
                                        taps));
            const auto taken = detail::make_gather(this->windows, taps, dy);
            return detail::mapped(where_fn{}, detail::mapped(equal_fn{}, stayed, taps), taken,
                                  detail::zeros_like(taken));
        } else {
            return detail::make_gather(this->windows, taps, dy);
        }
    }
};

template <bool Overwrite = false, class Taps, class Dy>
auto make_scatter(const geometry<rank_of<Dy>>& windows, Taps&& taps, Dy&& dy) {
    static_assert(Overwrite || addable<value_of<Dy>>, "poolx: a gradient needs operator+ on the value type");
    return detail::make_expression(scatter_op<value_of<Dy>, layout_of<Dy>, Overwrite>{{{}, windows}},
                                   std::forward<Taps>(taps), std::forward<Dy>(dy));
}

} // namespace poolx::detail
