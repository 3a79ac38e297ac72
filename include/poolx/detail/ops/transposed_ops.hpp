// Ops that carry one value for each window back to the input's positions: the gradients.
#pragma once

#include <poolx/detail/ops/window_ops.hpp>

namespace poolx::detail {

template <class T, class L>
struct transposed_op {
    using value_type = T;
    using layout_type = L;

    geometry<L::rank> windows;

    POOLX_HOST_DEVICE poolx::shape<L::rank> shape() const { return windows.input(); }

    template <std::size_t>
    box<L::rank> region(const box<L::rank>& part) const {
        return windows.output_region(part);
    }
};

/// Gives each window's value to all of its taps: the transpose of a sum, or of a mean.
template <class T, class L>
struct spread_op : transposed_op<T, L> {
    bool mean = false;
    bool count_padding = false;

    POOLX_DETAIL_ANY_SPACE
    template <class Dy>
    POOLX_HOST_DEVICE T at(const shape<L::rank>& i, const Dy& dy) const {
        const lattice<L::rank> readers = this->windows.covers(i);
        accumulator_t<T> sum{};
        shape<L::rank> o = readers.first;
        for (bool more = readers.size() > 0; more; more = readers.next(o)) {
            const auto share = detail::convert<accumulator_t<T>>(dy[o]);
            sum = detail::add(sum,
                              mean ? detail::divide_by_count(share, this->windows.divisor(o, count_padding)) : share);
        }
        return detail::convert<T>(sum);
    }
};

template <class Dy>
auto make_spread(const geometry<rank_of<Dy>>& windows, Dy&& dy, bool mean, bool count_padding = false) {
    static_assert(!std::integral<value_of<Dy>>,
                  "poolx: the gradient of a mean or sum needs a value type that is not an integer; convert with cast");
    require_mean<value_of<Dy>>();
    return detail::make_node(spread_op<value_of<Dy>, layout_of<Dy>>{{windows}, mean, count_padding},
                             std::forward<Dy>(dy));
}

/// Gives each window's value to one of its taps. Where windows meet, values add up, or with
/// `Overwrite` the last stays.
template <class T, class L, bool Overwrite>
struct route_op : transposed_op<T, L> {
    using accumulator = std::conditional_t<Overwrite, T, accumulator_t<T>>;

    POOLX_DETAIL_ANY_SPACE
    POOLX_HOST_DEVICE static void deposit(accumulator& cell, const T& value) {
        if constexpr (Overwrite) {
            cell = value;
        } else {
            cell = detail::add(cell, detail::convert<accumulator>(value));
        }
    }

    POOLX_DETAIL_ANY_SPACE
    template <class Taps, class Dy>
    POOLX_HOST_DEVICE T at(const shape<L::rank>& i, const Taps& taps, const Dy& dy) const {
        const lattice<L::rank> readers = this->windows.covers(i);
        accumulator cell{};
        shape<L::rank> o = readers.first;
        for (bool more = readers.size() > 0; more; more = readers.next(o)) {
            if (static_cast<index_t>(taps[o]) == this->windows.tap_number(o, i)) deposit(cell, dy[o]);
        }
        return detail::convert<T>(cell);
    }
};

template <bool Overwrite = false, class Taps, class Dy>
auto make_route(const geometry<rank_of<Dy>>& windows, Taps&& taps, Dy&& dy) {
    static_assert(Overwrite || addable<value_of<Dy>>, "poolx: a gradient needs operator+ on the value type");
    return detail::make_node(route_op<value_of<Dy>, layout_of<Dy>, Overwrite>{{windows}}, std::forward<Taps>(taps),
                             std::forward<Dy>(dy));
}

POOLX_DETAIL_ANY_SPACE
template <class T>
POOLX_HOST_DEVICE bool ties_with(const T& x, const T& maximum, double tolerance) {
    if (detail::is_nan(maximum)) return false;
    if (!(x < maximum)) return true;
    if constexpr (short_float<T> || std::floating_point<T>) {
        return maximum - x < static_cast<accumulator_t<T>>(tolerance);
    } else if constexpr (requires { static_cast<double>(x); }) {
        return static_cast<double>(maximum) - static_cast<double>(x) < tolerance;
    } else if constexpr (requires { maximum - x < static_cast<T>(tolerance); }) {
        return maximum - x < static_cast<T>(tolerance);
    } else {
        return false;
    }
}

/// Gives each window's value to every tap that ties with its maximum.
template <class T, class L>
struct ties_op : transposed_op<T, L> {
    double tolerance = 0;

    template <std::size_t I>
    box<L::rank> region(const box<L::rank>& part) const {
        return I == 0 ? part : this->windows.output_region(part);
    }

    POOLX_DETAIL_ANY_SPACE
    template <class X, class Maxima, class Dy>
    POOLX_HOST_DEVICE T at(const shape<L::rank>& i, const X& x, const Maxima& maxima, const Dy& dy) const {
        const lattice<L::rank> readers = this->windows.covers(i);
        const T mine = x[i];
        accumulator_t<T> sum{};
        shape<L::rank> o = readers.first;
        for (bool more = readers.size() > 0; more; more = readers.next(o)) {
            if (detail::ties_with<T>(mine, maxima[o], tolerance))
                sum = detail::add(sum, detail::convert<accumulator_t<T>>(dy[o]));
        }
        return detail::convert<T>(sum);
    }
};

/// The transpose of ties_op: the sum of v over the taps that tie with each window's maximum.
template <class T, class L>
struct tied_sum_op : per_window_op<T, L> {
    double tolerance = 0;

    POOLX_DETAIL_ANY_SPACE
    template <class Maxima, class X, class V>
    POOLX_HOST_DEVICE T at(const shape<L::rank>& o, const Maxima& maxima, const X& x, const V& v) const {
        const lattice<L::rank> taps = this->windows.taps(o);
        const T maximum = maxima[o];
        accumulator_t<T> sum{};
        shape<L::rank> i = taps.first;
        do {
            if (detail::ties_with<T>(x[i], maximum, tolerance))
                sum = detail::add(sum, detail::convert<accumulator_t<T>>(v[i]));
        } while (taps.next(i));
        return detail::convert<T>(sum);
    }
};

/// Keeps a window's tap number unless a later window names the same cell.
template <class L>
struct surviving_tap_op : window_op<std::uint64_t, L> {
    template <std::size_t>
    box<L::rank> region(const box<L::rank>& part) const {
        return this->windows.output_region(this->windows.input_region(part));
    }

    POOLX_DETAIL_ANY_SPACE
    template <class Taps>
    POOLX_HOST_DEVICE std::uint64_t at(const shape<L::rank>& o, const Taps& taps) const {
        shape<L::rank> cell;
        if (!this->windows.locate(o, taps[o], cell)) return taps[o];
        const lattice<L::rank> readers = this->windows.covers(cell);
        for (shape<L::rank> later = o; readers.next(later);) {
            if (static_cast<index_t>(taps[later]) == this->windows.tap_number(later, cell)) return ~std::uint64_t{0};
        }
        return taps[o];
    }
};

} // namespace poolx::detail
