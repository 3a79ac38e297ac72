// Ops that choose one of a window's values by its rank or its frequency.
#pragma once

#include <poolx/detail/ops/window_ops.hpp>

namespace poolx {

/// Which of the most frequent values `mode_pool` gives: the smallest, or the first in row-major order.
enum class ties : std::uint8_t { smallest, first };

namespace detail {

/// An order in which all NaNs are one value, the largest.
POOLX_DETAIL_ANY_SPACE
template <class T>
POOLX_HOST_DEVICE bool comes_before(const T& a, const T& b) {
    return ranking<false, true>::beats(a, b);
}

POOLX_DETAIL_ANY_SPACE
template <class T>
POOLX_HOST_DEVICE bool ranks_equal(const T& a, const T& b) {
    return !detail::comes_before(a, b) && !detail::comes_before(b, a);
}

template <class T>
struct mode_rule {
    T ignored{};
    bool ignores = false;
    bool first_wins = false;

    POOLX_DETAIL_ANY_SPACE
    POOLX_HOST_DEVICE bool is_ignored(const T& x) const { return ignores && detail::ranks_equal(x, ignored); }
};

template <class T, class L>
struct mode_op : window_op<T, L> {
    mode_rule<T> rule;

    POOLX_DETAIL_ANY_SPACE
    template <class X>
    POOLX_HOST_DEVICE T at(const shape<L::rank>& o, const X& x) const {
        const lattice<L::rank> taps = this->windows.taps(o);
        shape<L::rank> position = taps.first;
        T mode = x[position];
        index_t most = 0;
        index_t left = taps.size();
        do {
            const T candidate = x[position];
            if (rule.is_ignored(candidate)) continue;
            index_t count = 1;
            for (shape<L::rank> later = position; taps.next(later);)
                count += detail::ranks_equal<T>(x[later], candidate) ? 1 : 0;
            if (count > most || (count == most && !rule.first_wins && detail::comes_before(candidate, mode))) {
                most = count;
                mode = candidate;
            }
        } while (--left >= most && taps.next(position));
        return mode;
    }
};

/// The lower median, or the first NaN.
template <class T, class L>
struct median_op : window_op<T, L> {
    /// Each candidate is counted against the window, and then bounds the later ones. That needs no memory.
    POOLX_DETAIL_ANY_SPACE
    template <class X>
    POOLX_HOST_DEVICE T at(const shape<L::rank>& o, const X& x) const {
        const lattice<L::rank> taps = this->windows.taps(o);
        const index_t rank = (taps.size() - 1) / 2;
        shape<L::rank> position = taps.first;
        T bounds[2]{};
        bool is_bounded[2]{};
        do {
            const T candidate = x[position];
            if ((is_bounded[0] && !(bounds[0] < candidate)) || (is_bounded[1] && !(candidate < bounds[1]))) continue;
            index_t below = 0;
            index_t up_to = 0;
            shape<L::rank> other = taps.first;
            do {
                const T value = x[other];
                if (detail::is_nan(value)) return value;
                below += value < candidate ? 1 : 0;
                up_to += candidate < value ? 0 : 1;
            } while (taps.next(other));
            if (below <= rank && rank < up_to) return candidate;
            if (rank < below) {
                bounds[1] = candidate;
                is_bounded[1] = true;
            } else {
                bounds[0] = candidate;
                is_bounded[0] = true;
            }
        } while (taps.next(position));
        return bounds[0];
    }
};

/// The number of each window's first tap that holds the value chosen for it.
template <class L>
struct matching_tap_op : per_window_op<std::uint32_t, L> {
    POOLX_DETAIL_ANY_SPACE
    template <class Chosen, class X>
    POOLX_HOST_DEVICE std::uint32_t at(const shape<L::rank>& o, const Chosen& chosen, const X& x) const {
        const lattice<L::rank> taps = this->windows.taps(o);
        const value_of<X> wanted = chosen[o];
        shape<L::rank> position = taps.first;
        while (!detail::ranks_equal<value_of<X>>(x[position], wanted) && taps.next(position)) {
        }
        return static_cast<std::uint32_t>(this->windows.tap_number(o, position));
    }
};

} // namespace detail
} // namespace poolx
