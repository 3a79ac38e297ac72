// Reducing each window, and the transpose of a sum or a mean.
#pragma once

#include <poolx/kinds/choice.hpp>
#include <poolx/kinds/gather.hpp>
#include <poolx/kinds/taps.hpp>
#include <poolx/reducers/custom.hpp>
#include <poolx/reducers/rescaling.hpp>

namespace poolx::detail {

/// Reduces a cursor's taps, in blocks so that a long sum keeps its precision.
POOLX_DETAIL_ANY_SPACE
template <class Reducer, class Cursor, class X>
POOLX_HOST_DEVICE typename Reducer::result reduce_taps(const Reducer& reducer, Cursor tap, const X& x,
                                                       index_t divisor) {
    using total = typename Reducer::total;
    constexpr int block = 256;
    total all{};
    for (bool first = true;; first = false) {
        typename Reducer::accumulator part = reducer.lift(x[tap.position]);
        bool more = tap.next();
        for (int taken = 1; more && taken < block; ++taken, more = tap.next()) {
            part = reducer.merge(part, reducer.lift(x[tap.position]));
        }
        if (first && !more) return reducer.finish(part, divisor);
        all = first ? static_cast<total>(part) : reducer.merge(all, static_cast<total>(part));
        if (!more) return reducer.finish(all, divisor);
    }
}

/// How a gradient passes through a pool: `backward(op, dy, y, x)`.
template <class Reducer>
struct reducer_rule;

template <class Reducer, class L>
struct pool_op : window_op<typename Reducer::result, L> {
    Reducer reducer;
    bool count_padding = false;

    op_facts facts() const {
        return {.name = "pool", .role = node_role::window, .is_opaque = !has_telling_state<Reducer>};
    }
    bool operator==(const pool_op& other) const {
        return this->windows == other.windows && count_padding == other.count_padding &&
               same_state(reducer, other.reducer);
    }

    POOLX_DETAIL_ANY_SPACE
    template <class X>
    POOLX_HOST_DEVICE typename Reducer::result at(const shape<L::rank>& o, const X& x) const {
        return detail::reduce_taps(detail::safe_from_overflow(reducer), box_cursor<L::rank>{this->windows.taps(o)}, x,
                                   this->windows.divisor(o, count_padding));
    }

    template <std::size_t>
    auto gradient(const auto& dy, const auto& y, const auto& x) const {
        return reducer_rule<Reducer>::backward(*this, dy, y, x);
    }
};

template <class Reducer, class X>
auto make_pool(const geometry<rank_of<X>>& windows, Reducer reducer, X&& x, bool count_padding = false) {
    return detail::make_expression(pool_op<Reducer, layout_of<X>>{{{}, windows}, std::move(reducer), count_padding},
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

/// Gives each window's value to all of its taps.
template <class T, class L>
struct spread_op : transposed_op<T, L> {
    bool mean = false;
    bool count_padding = false;

    /// Where windows do not overlap, it only repeats elements.
    op_facts facts() const {
        const bool repeats = this->windows.tap_count() >= 64 && this->windows.most_readers() == 1;
        return {.name = "spread", .role = repeats ? node_role::map : node_role::window, .repeats = repeats};
    }
    bool operator==(const spread_op& other) const {
        return this->windows == other.windows && mean == other.mean && count_padding == other.count_padding;
    }

    POOLX_DETAIL_ANY_SPACE
    template <class Dy>
    POOLX_HOST_DEVICE T at(const shape<L::rank>& i, const Dy& dy) const {
        const lattice<L::rank> readers = this->windows.covers(i);
        blocked_sum<T> sum;
        shape<L::rank> o = readers.first;
        for (bool more = readers.size() > 0; more; more = readers.next(o)) {
            const auto share = detail::convert<accumulator_t<T>>(dy[o]);
            sum.add(mean ? detail::divide_by_count(share, this->windows.divisor(o, count_padding)) : share);
        }
        return sum.value();
    }

    template <std::size_t>
    auto gradient(const auto& dy, const auto&... /*y_and_x*/) const {
        return detail::choose_between(mean, detail::make_mean(this->windows, dy, count_padding),
                                      detail::make_sum(this->windows, dy));
    }
};

template <class Dy>
auto make_spread(const geometry<rank_of<Dy>>& windows, Dy&& dy, bool mean = false, bool count_padding = false) {
    static_assert(!std::integral<value_of<Dy>>,
                  "poolx: the gradient of a mean or sum needs a value type that is not an integer; convert with cast");
    require_mean<value_of<Dy>>();
    return detail::make_expression(spread_op<value_of<Dy>, layout_of<Dy>>{{{}, windows}, mean, count_padding},
                                   std::forward<Dy>(dy));
}

/// Winners take one byte each where that holds them.
template <class T, class Ranking>
struct reducer_rule<extreme_reducer<T, Ranking>> {
    template <class Op, class Dy, class Y, class X>
    static auto backward(const Op& op, const Dy& dy, const Y& y, const X& x) {
        const auto through = [&]<class Tap>(Tap /*width*/) {
            const winner_op<Ranking, Tap, layout_of<Op>> winners{{{}, op.windows}, y.op.target};
            return detail::make_scatter(op.windows, detail::make_expression(winners, x), dy);
        };
        detail::check_tap_type<std::uint32_t>("grad", op.windows.tap_count());
        return detail::choose_between(op.windows.tap_count() <= 256, through(std::uint8_t{}), through(std::uint32_t{}));
    }
};

template <class T, bool Mean>
struct spreading_rule {
    static auto backward(const auto& op, const auto& dy, const auto&... /*y_and_x*/) {
        if constexpr (std::integral<T> || !divisible_by_count<accumulator_t<storage_t<T>>>) {
            return missing_rule<lacking::integer_mean>{};
        } else {
            return detail::make_spread(op.windows, dy, Mean, op.count_padding);
        }
    }
};

template <class T>
struct reducer_rule<mean_reducer<T>> : spreading_rule<T, true> {};
template <class T>
struct reducer_rule<sum_reducer<T>> : spreading_rule<T, false> {};

template <class T, class User>
struct reducer_rule<custom_reducer<T, User>> {
    template <class Op>
    static auto backward(const Op& op, const auto& dy, const auto& /*y*/, const auto& x) {
        return gradient_rule<User>::backward(op.reducer.user, detail::window_of<layout_of<Op>>(op.windows), dy, x);
    }
};

} // namespace poolx::detail
