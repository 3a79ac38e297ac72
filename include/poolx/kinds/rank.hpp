// Ops that choose one of a window's values by its rank or its frequency.
#pragma once

#include <poolx/kinds/gather.hpp>
#include <poolx/kinds/taps.hpp>
#include <poolx/reducers/ranks.hpp>

namespace poolx::detail {

template <class T, class L>
struct mode_op : window_op<T, L> {
    mode_rule<T> rule;

    op_facts facts() const { return {.name = "mode", .role = node_role::window, .is_opaque = !has_telling_state<T>}; }
    bool operator==(const mode_op& other) const {
        return this->windows == other.windows && rule.ignores == other.rule.ignores &&
               rule.first_wins == other.rule.first_wins &&
               (!rule.ignores || same_state(rule.ignored, other.rule.ignored));
    }

    POOLX_DETAIL_ANY_SPACE
    template <class X>
    POOLX_HOST_DEVICE T at(const shape<L::rank>& o, const X& x) const {
        return among(box_cursor<L::rank>{this->windows.taps(o)}, x);
    }

    POOLX_DETAIL_ANY_SPACE
    template <class Cursor, class X>
    POOLX_HOST_DEVICE T among(Cursor tap, const X& x) const {
        T mode = x[tap.position];
        index_t most = 0;
        index_t left = tap.size();
        do {
            const T candidate = x[tap.position];
            if (rule.is_ignored(candidate)) continue;
            index_t count = 1;
            for (Cursor later = tap; later.next();)
                count += detail::ranks_equal<T>(x[later.position], candidate) ? 1 : 0;
            if (count > most || (count == most && !rule.first_wins && detail::comes_before(candidate, mode))) {
                most = count;
                mode = candidate;
            }
        } while (--left >= most && tap.next());
        return mode;
    }

    template <std::size_t>
    missing_rule<lacking::mode> gradient(const auto&... /*arguments*/) const {
        return {};
    }
};

/// The number of each window's first tap that holds the value chosen for it.
template <class L>
struct matching_tap_op : per_window_op<std::uint32_t, L> {
    op_facts facts() const { return {.name = "taps of values", .role = node_role::window}; }
    bool operator==(const matching_tap_op& other) const { return this->windows == other.windows; }

    POOLX_DETAIL_ANY_SPACE
    template <class Chosen, class X>
    POOLX_HOST_DEVICE std::uint32_t at(const shape<L::rank>& o, const Chosen& chosen, const X& x) const {
        return among(box_cursor<L::rank>{this->windows.taps(o)}, o, chosen, x);
    }

    POOLX_DETAIL_ANY_SPACE
    template <class Cursor, class Chosen, class X>
    POOLX_HOST_DEVICE std::uint32_t among(Cursor tap, const shape<L::rank>& o, const Chosen& chosen, const X& x) const {
        const value_of<X> wanted = chosen[o];
        shape<L::rank> position = tap.position;
        while (!detail::ranks_equal<value_of<X>>(x[position], wanted) && tap.next()) position = tap.position;
        return static_cast<std::uint32_t>(this->windows.tap_number(o, position));
    }

    template <std::size_t>
    no_gradient gradient(const auto&... /*arguments*/) const {
        return {};
    }
};

/// The value of one rank, or the first NaN.
template <class T, class L>
struct quantile_op : window_op<T, L> {
    quantile_rule rule{};

    op_facts facts() const { return {.name = "quantile", .role = node_role::window}; }
    bool operator==(const quantile_op& other) const { return this->windows == other.windows && rule == other.rule; }

    POOLX_DETAIL_ANY_SPACE
    template <class X>
    POOLX_HOST_DEVICE T at(const shape<L::rank>& o, const X& x) const {
        return among(box_cursor<L::rank>{this->windows.taps(o)}, x);
    }

    /// Each candidate is counted against the window, and then bounds the later ones. That needs no memory.
    POOLX_DETAIL_ANY_SPACE
    template <class Cursor, class X>
    POOLX_HOST_DEVICE T among(const Cursor& first, const X& x) const {
        const index_t rank = rule.rank_among(first.size());
        Cursor tap = first;
        T bounds[2]{};
        bool is_bounded[2]{};
        do {
            const T candidate = x[tap.position];
            if ((is_bounded[0] && !(bounds[0] < candidate)) || (is_bounded[1] && !(candidate < bounds[1]))) continue;
            index_t below = 0;
            index_t up_to = 0;
            Cursor other = first;
            do {
                const T value = x[other.position];
                if (detail::is_nan(value)) return value;
                below += value < candidate ? 1 : 0;
                up_to += candidate < value ? 0 : 1;
            } while (other.next());
            if (below <= rank && rank < up_to) return candidate;
            if (rank < below) {
                bounds[1] = candidate;
                is_bounded[1] = true;
            } else {
                bounds[0] = candidate;
                is_bounded[0] = true;
            }
        } while (tap.next());
        return bounds[0];
    }

    template <std::size_t>
    auto gradient(const auto& dy, const auto& y, const auto& x) const {
        detail::check_tap_type<std::uint32_t>("grad", this->windows.tap_count());
        const matching_tap_op<L> matching{{{{}, this->windows}}};
        return detail::make_scatter(this->windows, detail::make_expression(matching, y, x), dy);
    }
};

} // namespace poolx::detail
