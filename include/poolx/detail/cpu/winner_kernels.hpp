// Finds the winners of a run of windows.
#pragma once

#include <poolx/detail/cpu/lane_ops.hpp>
#include <poolx/detail/cpu/runs.hpp>

namespace poolx::detail::inline POOLX_DETAIL_BUILD::host {

/// One pass of the search. The source may hold the winners of an earlier pass over inner axes, whose tap numbers are
/// then `earlier`. The extra stream gets the winners' values, unless that is null.
template <class T, class Tap>
struct winner_pass {
    const T* source;
    const Tap* earlier;
    Tap* winners;
    T* values;

    void record(index_t from, index_t to, index_t extra, const tap& best) const {
        const index_t inner = earlier == nullptr ? 0 : static_cast<index_t>(earlier[from + best.offset]);
        winners[to] = static_cast<Tap>(best.number + inner);
        if (values != nullptr) values[extra] = source[from + best.offset];
    }
};

template <class Ranking, class T, class Tap>
[[gnu::noinline]] void find_winners(const winner_pass<T, Tap>& pass, const run& r, traffic& /*ahead*/) {
    using stored = storage_t<T>;
    r.for_each_row([&](index_t from, index_t to, index_t extra) {
        for (index_t j = 0; j < r.length; ++j, from += r.row_step) {
            const T* window = pass.source + from;
            const tap* best = r.taps;
            for (const tap* t = best + 1; t != r.taps + r.tap_count; ++t) {
                if (Ranking::beats(detail::same_bits<stored>(window[t->offset]),
                                   detail::same_bits<stored>(window[best->offset])))
                    best = t;
            }
            pass.record(from, to + j, extra + j, *best);
        }
    });
}

#ifdef POOLX_DETAIL_LANES

/// Wide enough for a value, and as wide as a tap number.
template <class T, class S = storage_t<T>>
using compared_t =
    std::conditional_t<short_float<S>, float, std::conditional_t<sizeof(S) == 1, std::int16_t, lane_t<S>>>;

/// Loads the elements at 0, Step, 2 * Step, ..., and touches none past the last.
template <class Lane, index_t Step, class T, class Count>
POOLX_DETAIL_INLINE batch<Lane> load_stepped(const T* from, Count count) {
    constexpr index_t lanes = lanes_of<Lane>;
    if constexpr (Step == 1) {
        return host::load_lanes<Lane>(from, count);
    } else if constexpr (std::same_as<Count, all_lanes>) {
        return host::shuffled<evens_tight>(host::load_lanes<Lane>(from), host::load_lanes<Lane>(from + lanes - 1));
    } else {
        const index_t span = 2 * count - 1;
        const index_t second = greater(span - lanes, 0);
        return host::shuffled<evens>(host::load_lanes<Lane>(from, span - second),
                                     host::load_lanes<Lane>(from + span - second, second));
    }
}

/// Calls make(source, target, extra, places, count) for the vectors of a run: two at a time where rows allow, so
/// that their chains of comparisons overlap. `places` are the vectors' offsets in the piece.
template <index_t Lanes, index_t RowStep, class Make>
POOLX_DETAIL_INLINE void in_pairs_of_vectors(const run& r, traffic& ahead, index_t cost, Make&& make) {
    const index_t length = r.length;
    if (length <= Lanes) {
        return r.for_each_piece<Lanes, RowStep>(
            ahead, cost, [&](index_t source, index_t target, index_t extra) POOLX_DETAIL_INLINED {
                const index_t places[] = {0};
                make(source, target, extra, places, length);
            });
    }
    r.for_each_piece<2 * Lanes, RowStep>(ahead, 2 * cost,
                                         [&](index_t source, index_t target, index_t extra) POOLX_DETAIL_INLINED {
                                             const index_t places[] = {0, lesser(Lanes, length - Lanes)};
                                             make(source, target, extra, places, all_lanes{});
                                         });
}

/// Puts a value and its number in the place of the best so far, in the lanes where it beats that.
template <class Ranking, class Lane, class Numbers>
POOLX_DETAIL_INLINE void challenge(const raw<Lane>& value, const Numbers& number, raw<Lane>& best, Numbers& winner) {
    const batch<Lane> a = host::to_batch<Lane>(value);
    const batch<Lane> b = host::to_batch<Lane>(best);
    const auto wins = host::beats<Ranking::greatest, Ranking::skip_nan>(a, b);
    best = host::to_raw(xsimd::select(wins, a, b));
    winner = host::as<Numbers>(xsimd::select(wins, host::to_batch<Lane>(host::as<raw<Lane>>(number)),
                                             host::to_batch<Lane>(host::as<raw<Lane>>(winner)))
                                   .data);
}

template <class Ranking, index_t Step, bool Later, class T, class Tap>
[[gnu::noinline]] void find_winners_in_lanes(const winner_pass<T, Tap> pass, const run& r, traffic& ahead) {
    using lane = compared_t<T>;
    using number = sized_integer<sizeof(lane), true>;
    const tap* const first = r.taps;
    const tap* const end = first + r.tap_count;
    const auto find = [&]<std::size_t N>(index_t from, index_t to, index_t extra, const index_t(&places)[N],
                                         auto count) POOLX_DETAIL_INLINED {
        const auto value_at = [&](std::size_t i, const tap& t) POOLX_DETAIL_INLINED {
            return host::to_raw(
                host::load_stepped<lane, Step>(pass.source + from + Step * places[i] + t.offset, count));
        };
        const auto number_at = [&]([[maybe_unused]] std::size_t i, const tap& t) POOLX_DETAIL_INLINED {
            raw<number> inner{};
            if constexpr (Later)
                inner = host::to_raw(host::load_lanes<number>(pass.earlier + from + places[i] + t.offset, count));
            return inner + static_cast<number>(t.number);
        };
        raw<lane> best[N];
        raw<number> winner[N];
        POOLX_DETAIL_UNROLL
        for (std::size_t i = 0; i < N; ++i) {
            best[i] = value_at(i, *first);
            winner[i] = number_at(i, *first);
        }
        for (const tap* t = first + 1; t != end; ++t) {
            POOLX_DETAIL_UNROLL
            for (std::size_t i = 0; i < N; ++i)
                host::challenge<Ranking, lane>(value_at(i, *t), number_at(i, *t), best[i], winner[i]);
        }
        POOLX_DETAIL_UNROLL
        for (std::size_t i = 0; i < N; ++i) {
            host::store_lanes(pass.winners + to + places[i], host::to_batch<number>(winner[i]), count);
            if (pass.values != nullptr)
                host::store_lanes(pass.values + extra + places[i], host::to_batch<lane>(best[i]), count);
        }
    };
    host::in_pairs_of_vectors<lanes_of<lane>, Step>(r, ahead, 2 * r.tap_count + 2, find);
}

/// For rows of one window, whose taps lie in stretches of neighbours: the lanes hold taps.
template <class Ranking, class T, class Tap>
[[gnu::noinline]] void find_winners_across(const winner_pass<T, Tap> pass, const run& r, index_t stretch) {
    using lane = compared_t<T>;
    using number = sized_integer<sizeof(lane), true>;
    constexpr index_t lanes = lanes_of<lane>;
    r.for_each_row([&](index_t from, index_t to, index_t extra) POOLX_DETAIL_INLINED {
        const batch<lane> first(
            host::to_raw(host::load_lanes<lane>(pass.source + from + r.taps[0].offset, index_t{1}))[0]);
        raw<lane> best = host::to_raw(first);
        raw<number> starts{}; // where in the list of taps each lane's winning vector starts
        for (index_t t = 0; t < r.tap_count; t += stretch) {
            const T* values = pass.source + from + r.taps[t].offset;
            for (index_t j = 0; j < stretch; j += lanes) {
                const index_t left = stretch - j;
                const batch<lane> v = left >= lanes
                                          ? host::load_lanes<lane>(values + j)
                                          : host::first_lanes(host::load_lanes<lane>(values + j, left), left, first);
                host::challenge<Ranking, lane>(host::to_raw(v), raw<number>{} + static_cast<number>(t + j), best,
                                               starts);
            }
        }
        index_t leader = 0;
        for (index_t i = 1; i < lanes; ++i) {
            const lane mine = best[i];
            const lane leading = best[leader];
            const bool earlier = starts[i] + i < starts[leader] + leader;
            if (earlier ? !Ranking::beats(leading, mine) : Ranking::beats(mine, leading)) leader = i;
        }
        pass.record(from, to, extra, r.taps[starts[leader] + leader]);
    });
}

template <class Ranking, class T, class Tap>
    requires has_lanes<storage_t<T>>
void find_winners(const winner_pass<T, Tap>& pass, const run& r, traffic& ahead) {
    if (r.length == 1 && r.tap_count >= 2 * lanes_of<compared_t<T>>) {
        index_t stretch = 1;
        while (stretch < r.tap_count && r.taps[stretch].offset == r.taps[0].offset + stretch) ++stretch;
        if (stretch >= 4) return host::find_winners_across<Ranking>(pass, r, stretch);
    }
    if (pass.earlier != nullptr) return host::find_winners_in_lanes<Ranking, 1, true>(pass, r, ahead);
    if (r.row_step == 2) return host::find_winners_in_lanes<Ranking, 2, false>(pass, r, ahead);
    host::find_winners_in_lanes<Ranking, 1, false>(pass, r, ahead);
}

#endif

} // namespace poolx::detail::inline POOLX_DETAIL_BUILD::host
