// Finds each window's winner.
#pragma once

#include <poolx/detail/cpu/evaluator.hpp>
#include <poolx/detail/cpu/runs.hpp>
#include <poolx/detail/ops/window_ops.hpp>

namespace poolx::detail::inline POOLX_DETAIL_BUILD::host {

/// Runs list their taps, so windows with more go element by element.
inline constexpr index_t most_listed_taps = 32767;

/// The extra stream gets the winners' values, unless that is null.
template <class Ranking, class T, class Tap>
void find_winners(const T* source, Tap* winners, T* values, const run& r, prefetcher& /*ahead*/) {
    using stored = storage_t<T>;
    r.for_each_row([&](index_t from, index_t to, index_t extra) {
        for (index_t j = 0; j < r.length; ++j) {
            const T* window = source + from + j * r.row_step;
            const tap* best = r.taps;
            for (const tap* t = best + 1; t != r.taps + r.tap_count; ++t) {
                if (Ranking::beats(detail::same_bits<stored>(window[t->offset]),
                                   detail::same_bits<stored>(window[best->offset])))
                    best = t;
            }
            winners[to + j] = static_cast<Tap>(best->number);
            if (values != nullptr) values[extra + j] = window[best->offset];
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

/// Calls make(j, N, last, count) for the N vectors at j of a row, where the last starts at j + last.
template <index_t Lanes, class Make>
POOLX_DETAIL_INLINE void in_pairs_of_vectors(index_t length, Make&& make) {
    if (length < Lanes) return make(0, std::integral_constant<std::size_t, 1>{}, 0, length);
    index_t j = 0;
    for (; length - j > Lanes; j += 2 * Lanes)
        make(j, std::integral_constant<std::size_t, 2>{}, lesser(Lanes, length - Lanes - j), all_lanes{});
    if (length > j) make(j, std::integral_constant<std::size_t, 1>{}, length - Lanes - j, all_lanes{});
}

template <class Ranking, class Lane>
POOLX_DETAIL_INLINE auto beats(const raw<Lane>& challenger, const raw<Lane>& best) {
    // NOLINTBEGIN(misc-redundant-expression)
    if constexpr (std::integral<Lane>) {
        return Ranking::greatest ? challenger > best : challenger < best;
    } else {
        const auto no_better = Ranking::greatest ? challenger <= best : challenger >= best;
        return ~no_better & (Ranking::skip_nan ? challenger == challenger : best == best);
    }
    // NOLINTEND(misc-redundant-expression)
}

template <class Ranking, index_t Step, class T, class Tap>
[[gnu::noinline]] void find_winners_in_lanes(const T* source, Tap* winners, T* values, const run r,
                                             prefetcher& shared) {
    using lane = compared_t<T>;
    using number = sized_integer<sizeof(lane), true>;
    prefetcher::cursor ahead(shared, 2 * r.tap_count + 2);
    r.for_each_row([&](index_t from, index_t to, index_t extra) POOLX_DETAIL_INLINED {
        host::in_pairs_of_vectors<lanes_of<lane>>(
            r.length, [&]<std::size_t N>(index_t j, std::integral_constant<std::size_t, N> /*vectors*/, index_t last,
                                         auto count) POOLX_DETAIL_INLINED {
                const auto place = [&](std::size_t i) POOLX_DETAIL_INLINED { return i + 1 == N ? j + last : j; };
                const auto read = [&](std::size_t i, const tap& t) POOLX_DETAIL_INLINED {
                    return host::to_raw(
                        host::load_stepped<lane, Step>(source + from + Step * place(i) + t.offset, count));
                };
                ahead.advance(N);
                raw<lane> best[N];
                raw<number> winner[N];
                POOLX_DETAIL_UNROLL
                for (std::size_t i = 0; i < N; ++i) {
                    best[i] = read(i, r.taps[0]);
                    winner[i] = raw<number>{} + static_cast<number>(r.taps[0].number);
                }
                for (const tap* t = r.taps + 1; t != r.taps + r.tap_count; ++t) {
                    const raw<number> challenger_number = raw<number>{} + static_cast<number>(t->number);
                    POOLX_DETAIL_UNROLL
                    for (std::size_t i = 0; i < N; ++i) {
                        const raw<lane> challenger = read(i, *t);
                        const auto wins = host::beats<Ranking, lane>(challenger, best[i]);
                        best[i] = wins ? challenger : best[i];
                        winner[i] = wins ? challenger_number : winner[i];
                    }
                }
                POOLX_DETAIL_UNROLL
                for (std::size_t i = 0; i < N; ++i) {
                    host::store_lanes(winners + to + place(i), host::to_batch<number>(winner[i]), count);
                    if (values != nullptr)
                        host::store_lanes(values + extra + place(i), host::to_batch<lane>(best[i]), count);
                }
            });
    });
}

template <class Ranking, class T, class Tap>
    requires has_lanes<storage_t<T>>
void find_winners(const T* source, Tap* winners, T* values, const run& r, prefetcher& ahead) {
    if (r.row_step == 2) return host::find_winners_in_lanes<Ranking, 2>(source, winners, values, r, ahead);
    host::find_winners_in_lanes<Ranking, 1>(source, winners, values, r, ahead);
}

#endif

template <class Ranking, class Tap, class L, class X>
class evaluator<expression<winner_op<Ranking, Tap, L>, X>>
    : public node_evaluator<expression<winner_op<Ranking, Tap, L>, X>> {
    static constexpr std::size_t R = L::rank;

public:
    using evaluator::node_evaluator::node_evaluator;

    POOLX_DETAIL_BOOKKEEPING void fill(const box<R>& part, const block<Tap, R>& winners,
                                       const target_of<X>& values = {}) {
        const geometry<R>& windows = this->op().windows;
        const box<R> region = windows.input_region(part);
        const source_of<X> source = this->template read_box<0>(region);
        if (windows.tap_count() > most_listed_taps) {
            this->fill_by_elements(part, winners);
            if (values.data != nullptr) fetch_values(part, winners, source, region.origin, values);
            return;
        }
        walker_.strides[source_stream] = source.strides;
        walker_.strides[target_stream] = winners.strides;
        walker_.strides[extra_stream] = values.data != nullptr ? values.strides : winners.strides;
        host::walk_all_axes(walker_, axis_walk::pooled, windows, part, region.origin, true);
        walker_.walk([&](const run& r) {
            host::find_winners<Ranking>(source.data, winners.data, values.data, r, this->owner().ahead);
        });
    }

private:
    void fetch_values(const box<R>& part, const block<Tap, R>& winners, const source_of<X>& source,
                      const shape<R>& source_origin, const target_of<X>& values) const {
        shape<R> o;
        do {
            shape<R> position;
            this->op().windows.locate(detail::plus(part.origin, o), *winners.from(o).data, position);
            *values.from(o).data = *source.from(detail::minus(position, source_origin)).data;
        } while (detail::advance(o, part.extents));
    }

    run_walker<R> walker_;
};

} // namespace poolx::detail::inline POOLX_DETAIL_BUILD::host
