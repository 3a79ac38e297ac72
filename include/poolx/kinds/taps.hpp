// Ops that name one tap of each window by its number: winners, and their positions in the input.
#pragma once

#include <poolx/kinds/window_op.hpp>
#include <poolx/reducers/reducers.hpp>

namespace poolx::detail {

/// The tap number of each window's winner.
template <class Ranking, class Tap, class L>
struct winner_op : window_op<Tap, L> {
    /// The node of the pool that gives their values, if a graph has one.
    node* values = nullptr;

    op_facts facts() const { return {.name = "winners", .role = node_role::window, .values = values}; }
    bool operator==(const winner_op& other) const { return this->windows == other.windows; }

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

    template <std::size_t>
    missing_rule<lacking::argmax> gradient(const auto&... /*arguments*/) const {
        return {};
    }
};

template <class Op>
inline constexpr bool finds_winners = false;
template <class Ranking, class Tap, class L>
inline constexpr bool finds_winners<winner_op<Ranking, Tap, L>> = true;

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
    return detail::make_expression(winner_op<Ranking, Tap, layout_of<X>>{{{}, windows}}, std::forward<X>(x));
}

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
    op_facts facts() const { return {.name = "positions of taps", .role = node_role::window}; }
    bool operator==(const tap_to_index_op& other) const { return this->windows == other.windows; }

    POOLX_DETAIL_ANY_SPACE
    template <class Taps>
    POOLX_HOST_DEVICE index_t at(const shape<L::rank>& o, const Taps& taps) const {
        shape<L::rank> position;
        this->windows.locate(o, taps[o], position);
        return detail::dot(position, spatial_strides<L>(this->windows.input()));
    }

    template <std::size_t>
    missing_rule<lacking::argmax> gradient(const auto&... /*arguments*/) const {
        return {};
    }
};

/// The inverse. An index outside its window gives a number that no tap has.
template <class L>
struct index_to_tap_op : per_window_op<std::uint64_t, L> {
    op_facts facts() const { return {.name = "taps of positions", .role = node_role::window}; }
    bool operator==(const index_to_tap_op& other) const { return this->windows == other.windows; }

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

    template <std::size_t>
    no_gradient gradient(const auto&... /*arguments*/) const {
        return {};
    }
};

} // namespace poolx::detail
