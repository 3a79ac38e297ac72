// Ops with one result for each window.
#pragma once

#include <poolx/detail/ops/custom_reducer.hpp>
#include <poolx/detail/ops/reducers.hpp>
#include <poolx/detail/ops/rescaling.hpp>
#include <poolx/expression/expression.hpp>
#include <poolx/window/make_geometry.hpp>

namespace poolx::detail {

template <class X>
using window_for = window<layout_of<X>::spatial_rank>;

template <class X>
auto geometry_for(const char* op, const X& x, const window_for<X>& w) {
    return detail::make_geometry<layout_of<X>>(op, x.shape(), w);
}

template <class T, class L>
struct window_op {
    using value_type = T;
    using layout_type = L;

    geometry<L::rank> windows;

    POOLX_HOST_DEVICE poolx::shape<L::rank> shape() const { return windows.output(); }

    template <std::size_t>
    box<L::rank> region(const box<L::rank>& part) const {
        return windows.input_region(part);
    }
};

/// Reduces a non-empty lattice in row-major order, in blocks so that a long sum keeps its precision.
POOLX_DETAIL_ANY_SPACE
template <class Reducer, std::size_t R, class X>
POOLX_HOST_DEVICE typename Reducer::result reduce_lattice(const Reducer& reducer, const lattice<R>& taps, const X& x,
                                                          index_t divisor) {
    using total = typename Reducer::total;
    constexpr int block = 256;
    shape<R> position = taps.first;
    total all{};
    for (bool first = true;; first = false) {
        typename Reducer::accumulator part = reducer.lift(x[position]);
        bool more = taps.next(position);
        for (int taken = 1; more && taken < block; ++taken, more = taps.next(position)) {
            part = reducer.merge(part, reducer.lift(x[position]));
        }
        if (first && !more) return reducer.finish(part, divisor);
        all = first ? static_cast<total>(part) : reducer.merge(all, static_cast<total>(part));
        if (!more) return reducer.finish(all, divisor);
    }
}

template <class Reducer, class L>
struct pool_op : window_op<typename Reducer::result, L> {
    Reducer reducer;
    bool count_padding = false;

    POOLX_DETAIL_ANY_SPACE
    template <class X>
    POOLX_HOST_DEVICE typename Reducer::result at(const shape<L::rank>& o, const X& x) const {
        return detail::reduce_lattice(detail::safe_from_overflow(reducer), this->windows.taps(o), x,
                                      this->windows.divisor(o, count_padding));
    }
};

template <class Reducer, class X>
auto make_pool(const geometry<rank_of<X>>& windows, Reducer reducer, X&& x, bool count_padding = false) {
    return detail::make_node(pool_op<Reducer, layout_of<X>>{{windows}, std::move(reducer), count_padding},
                             std::forward<X>(x));
}

template <class Ranking, class X>
auto make_extreme(const geometry<rank_of<X>>& windows, X&& x) {
    static_assert(ordered<storage_t<value_of<X>>>, "poolx: max and min pooling need operator< on the value type");
    if constexpr (ordered<storage_t<value_of<X>>>) {
        return detail::make_pool(windows, extreme_reducer<value_of<X>, Ranking>{}, std::forward<X>(x));
    } else {
        return detail::stand_in(x);
    }
}

template <class T>
constexpr auto require_mean() {
    constexpr bool divisible = divisible_by_count<accumulator_t<storage_t<T>>>;
    static_assert(addable<storage_t<T>>, "poolx: a mean needs operator+ on the value type, which must not be bool");
    static_assert(divisible, "poolx: a mean needs operator/ on the value type, by an integer or by itself");
    return addable<storage_t<T>> && divisible;
}

template <class X>
auto make_mean(const geometry<rank_of<X>>& windows, X&& x, bool count_padding = false,
               rounding mode = rounding::nearest_even) {
    if constexpr (require_mean<value_of<X>>()) {
        return detail::make_pool(windows, mean_reducer<value_of<X>>{{}, mode}, std::forward<X>(x), count_padding);
    } else {
        return detail::stand_in(x);
    }
}

template <class X>
auto make_sum(const geometry<rank_of<X>>& windows, X&& x) {
    static_assert(addable<storage_t<value_of<X>>>,
                  "poolx: a sum needs operator+ on the value type, which must not be bool");
    if constexpr (addable<storage_t<value_of<X>>>) {
        return detail::make_pool(windows, sum_reducer<value_of<X>>{}, std::forward<X>(x));
    } else {
        return detail::stand_in(x);
    }
}

/// The tap number of each window's winner.
template <class Ranking, class Tap, class L>
struct winner_op : window_op<Tap, L> {
    POOLX_DETAIL_ANY_SPACE
    template <class X>
    POOLX_HOST_DEVICE Tap at(const shape<L::rank>& o, const X& x) const {
        using stored = storage_t<value_of<X>>;
        const lattice<L::rank> taps = this->windows.taps(o);
        shape<L::rank> position = taps.first;
        shape<L::rank> winner = position;
        auto best = detail::same_bits<stored>(x[position]);
        while (taps.next(position)) {
            const auto challenger = detail::same_bits<stored>(x[position]);
            if (Ranking::beats(challenger, best)) {
                best = challenger;
                winner = position;
            }
        }
        return static_cast<Tap>(this->windows.tap_number(o, winner));
    }
};

template <class Tap>
void check_tap_type(const char* op, index_t taps) {
    static_assert(integer<Tap> && std::is_unsigned_v<Tap>, "poolx: winners must have an unsigned integer type");
    if (static_cast<std::uint64_t>(taps - 1) > std::numeric_limits<Tap>::max()) {
        detail::fail(op, "winners of ", 8 * sizeof(Tap), " bits are too narrow for a window of ", taps, " taps");
    }
}

template <class Ranking, class Tap = std::uint32_t, class X>
auto make_winners(const char* op, const geometry<rank_of<X>>& windows, X&& x) {
    static_assert(ordered<storage_t<value_of<X>>>,
                  "poolx: finding a window's winner needs operator< on the value type");
    check_tap_type<Tap>(op, windows.tap_count());
    return detail::make_node(winner_op<Ranking, Tap, layout_of<X>>{{windows}}, std::forward<X>(x));
}

/// The base of ops whose first operand has one element for each window.
template <class T, class L>
struct per_window_op : window_op<T, L> {
    template <std::size_t I>
    box<L::rank> region(const box<L::rank>& part) const {
        return I == 0 ? part : this->windows.input_region(part);
    }
};

/// Strides that number the positions of one batch item and channel.
template <class L>
POOLX_HOST_DEVICE shape<L::rank> spatial_strides(const shape<L::rank>& extents) {
    shape<L::rank> strides;
    index_t stride = 1;
    for (std::size_t s = L::spatial_rank; s-- > 0;) {
        strides[L::first_spatial_axis + s] = stride;
        stride *= extents[L::first_spatial_axis + s];
    }
    return strides;
}

/// Turns winners' tap numbers into positions among the spatial axes.
template <class L>
struct tap_to_index_op : per_window_op<index_t, L> {
    POOLX_DETAIL_ANY_SPACE
    template <class Taps>
    POOLX_HOST_DEVICE index_t at(const shape<L::rank>& o, const Taps& taps) const {
        shape<L::rank> position;
        this->windows.locate(o, taps[o], position);
        return detail::dot(position, spatial_strides<L>(this->windows.input()));
    }
};

/// The inverse. An index outside its window gives a number that no tap has.
template <class L>
struct index_to_tap_op : per_window_op<std::uint64_t, L> {
    POOLX_DETAIL_ANY_SPACE
    template <class Indices>
    POOLX_HOST_DEVICE std::uint64_t at(const shape<L::rank>& o, const Indices& indices) const {
        constexpr auto no_tap = ~std::uint64_t{0};
        auto index = static_cast<index_t>(indices[o]);
        if (index < 0) return no_tap;
        shape<L::rank> position = o;
        for (std::size_t s = L::spatial_rank; s-- > 0;) {
            const std::size_t axis = L::first_spatial_axis + s;
            const axis_geometry& g = this->windows[axis];
            position[axis] = index % g.input;
            index /= g.input;
            const index_t offset = position[axis] - g.start(o[axis]);
            if (offset < 0 || offset >= g.span() || offset % g.dilation != 0) return no_tap;
        }
        return index == 0 ? static_cast<std::uint64_t>(this->windows.tap_number(o, position)) : no_tap;
    }
};

/// The element of v at each window's given tap; zero where that is no tap.
template <class T, class L>
struct pick_op : per_window_op<T, L> {
    POOLX_DETAIL_ANY_SPACE
    template <class Taps, class V>
    POOLX_HOST_DEVICE T at(const shape<L::rank>& o, const Taps& taps, const V& v) const {
        shape<L::rank> position;
        return this->windows.locate(o, taps[o], position) ? v[position] : T{};
    }
};

template <class Taps, class V>
auto make_pick(const geometry<rank_of<V>>& windows, const Taps& taps, V&& v) {
    return detail::make_node(pick_op<value_of<V>, layout_of<V>>{{{windows}}}, taps, std::forward<V>(v));
}

} // namespace poolx::detail
