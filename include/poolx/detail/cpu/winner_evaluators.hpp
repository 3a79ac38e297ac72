// Finds each window's winner.
#pragma once

#include <poolx/detail/cpu/evaluator.hpp>
#include <poolx/detail/cpu/runs.hpp>
#include <poolx/detail/ops/window_ops.hpp>

namespace poolx::detail::inline POOLX_DETAIL_BUILD::host {

/// Runs list their taps, so windows with more go element by element.
inline constexpr index_t most_listed_taps = 32767;

/// One pass of the search. The source may hold the winners of an earlier pass over inner axes, whose tap numbers are
/// then `earlier`. The extra stream gets the winners' values, unless that is null.
template <class T, class Tap>
struct winner_pass {
    const T* source;
    const Tap* earlier;
    Tap* winners;
    T* values;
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
            const index_t inner = pass.earlier == nullptr ? 0 : static_cast<index_t>(pass.earlier[from + best->offset]);
            pass.winners[to + j] = static_cast<Tap>(best->number + inner);
            if (pass.values != nullptr) pass.values[extra + j] = window[best->offset];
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

template <class Ranking, class T, class Tap>
    requires has_lanes<storage_t<T>>
void find_winners(const winner_pass<T, Tap>& pass, const run& r, traffic& ahead) {
    if (pass.earlier != nullptr) return host::find_winners_in_lanes<Ranking, 1, true>(pass, r, ahead);
    if (r.row_step == 2) return host::find_winners_in_lanes<Ranking, 2, false>(pass, r, ahead);
    host::find_winners_in_lanes<Ranking, 1, false>(pass, r, ahead);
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
        // Inner axes go first, so that the first of equals in row-major order wins.
        box<R> held = region;
        winner_pass<value_of<X>, Tap> pass{source.data, nullptr, nullptr, nullptr};
        walker_.strides[source_stream] = source.strides;
        for (std::size_t end = R, turn = 0; end > 0; turn = 1 - turn) {
            const std::size_t first = first_axis_of_pass(end);
            const shape<R> source_origin = held.origin;
            for (std::size_t axis = first; axis < end; ++axis) {
                held.origin[axis] = part.origin[axis];
                held.extents[axis] = part.extents[axis];
            }
            const block<Tap, R> numbers = first == 0 ? winners : numbers_[turn].dense(held.extents);
            const target_of<X> best = first == 0 ? values : best_[turn].dense(held.extents);
            pass.winners = numbers.data;
            pass.values = best.data;
            walker_.strides[target_stream] = numbers.strides;
            walker_.strides[extra_stream] = best.data != nullptr ? best.strides : numbers.strides;
            host::walk_axes(walker_, axis_walk::pooled, windows, held, source_origin, end == R, first, end);
            walker_.walk([&](const run& r) { host::find_winners<Ranking>(pass, r, this->owner().ahead); });
            pass = {best.data, numbers.data, nullptr, nullptr};
            walker_.strides[source_stream] = numbers.strides;
            end = first;
        }
    }

private:
    /// A pass takes further axes while their taps cost less than storing what it has found.
    std::size_t first_axis_of_pass(std::size_t end) const {
        index_t taps = 1;
        for (std::size_t axis = end; axis-- > 0;) {
            const axis_geometry& g = this->op().windows[axis];
            if (taps > 1 && g.size > 1 && taps * g.size > (taps + 2) * ceil_div(g.input, g.output) + g.size)
                return axis + 1;
            taps *= g.size;
        }
        return 0;
    }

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
    scratch<Tap> numbers_[2];
    scratch<value_of<X>> best_[2];
};

} // namespace poolx::detail::inline POOLX_DETAIL_BUILD::host
