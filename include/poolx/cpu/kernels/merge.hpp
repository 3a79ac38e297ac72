// The kernel of all pools: each target is the merge of a list of taps.
//
// It runs a `fold`, which has
//   vector, lanes
//   source, read(from, tap_number, beside, count)
//   merge(a, b), merge(a, b, c)
//   write(target, beside, v, count)
// and may have
//   start(from, tap_number, count), if the first tap is not read as the others are
//   sum_in(v), if it adds floating-point values, which is then done in blocks
#pragma once

#include <poolx/cpu/kernels/long_sum.hpp>
#include <poolx/cpu/simd/shuffles.hpp>
#include <poolx/cpu/traffic.hpp>

namespace poolx::detail::host::inline POOLX_DETAIL_BUILD {

/// Calls visit(offsets) for the first vector of each group of a sweep.
template <bool HasBeside, class Visit>
POOLX_DETAIL_INLINE void for_each_group(const sweep& s, index_t cost, traffic& shared, const Visit& visit,
                                        index_t source_step = 1) {
    const index_t group_length = s.group_length;
    const index_t last = s.length - group_length;
    const index_t last_row = s.rows.count - s.group_rows;
    prefetcher::cursor ahead(shared, s.groups, cost);
    for (index_t plane = 0; plane < s.planes.count; ++plane) {
        for (index_t row = 0;; row = lesser(row + s.group_rows, last_row)) {
            const offsets first = stepped(stepped({}, plane, s.planes.step), row, s.rows.step);
            for (index_t j = 0;; j = lesser(j + group_length, last)) {
                ahead.advance();
                visit(offsets{first.source + j * source_step, first.target + j, HasBeside ? first.beside + j : 0});
                if (j == last) break;
            }
            if (row == last_row) break;
        }
    }
}

template <class Fold, class Element, class Count>
POOLX_DETAIL_INLINE typename Fold::vector read_first(const Fold& fold, const Element* from, index_t number,
                                                     index_t beside, Count count) {
    if constexpr (requires { fold.start(from, number, count); }) {
        return fold.start(from, number, count);
    } else {
        return fold.read(from, number, beside, count);
    }
}

/// Any number of taps. The loop over them is shared by `Slots` vectors.
template <index_t Slots, class Fold, bool InBlocks = false, class Count>
[[gnu::noinline]] void merge_many(const sweep& s, const sweep_memory& memory, const Count count, traffic& shared) {
    if constexpr (!InBlocks && requires(typename Fold::vector v) { Fold::sum_in(v); }) {
        if (s.tap_count > sum_block) return host::merge_many<Slots, Fold, true>(s, memory, count, shared);
    }
    const Fold fold(s, memory, shared);
    const tap* const first = s.taps;
    const tap* const end = first + s.tap_count;
    index_t source_slots[Slots]{};
    POOLX_DETAIL_UNROLL
    for (index_t i = 1; i < Slots; ++i) source_slots[i] = s.slots[i].source;

    host::for_each_group<Fold::has_beside>(
        s, Slots * (s.tap_count + 2), shared, [&](const offsets& at) POOLX_DETAIL_INLINED {
            const auto beside = [&](index_t i)
                                    POOLX_DETAIL_INLINED { return at.beside + (i == 0 ? 0 : s.slots[i].beside); };
            const auto* const source = host::opaque(fold.source + at.source);
            const auto reader = [&](const tap& t) POOLX_DETAIL_INLINED {
                return [&, from = host::opaque(source + t.offset)](index_t i) POOLX_DETAIL_INLINED {
                    return fold.read(from + source_slots[i], t.number, beside(i), count);
                };
            };
            typename Fold::vector v[Slots];
            const auto merge_pairs = [&](const tap*& t, const tap* stop) POOLX_DETAIL_INLINED {
                for (; t < stop - 1; t += 2) {
                    const auto b = reader(t[0]);
                    const auto c = reader(t[1]);
                    POOLX_DETAIL_UNROLL
                    for (index_t i = 0; i < Slots; ++i) v[i] = fold.merge(v[i], b(i), c(i));
                }
            };
            if (first != end) [[likely]] {
                const auto* const from = host::opaque(source + first->offset);
                POOLX_DETAIL_UNROLL
                for (index_t i = 0; i < Slots; ++i)
                    v[i] = host::read_first(fold, from + source_slots[i], first->number, beside(i), count);
                const tap* t = first + 1;
                if constexpr (InBlocks) {
                    using sum = std::remove_reference_t<decltype(Fold::sum_in(v[0]))>;
                    long_sum<sum> sums[Slots];
                    while (end - t > 1) {
                        merge_pairs(t, t + lesser(end - t, sum_block));
                        POOLX_DETAIL_UNROLL
                        for (index_t i = 0; i < Slots; ++i) sums[i].add_block(std::exchange(Fold::sum_in(v[i]), sum{}));
                    }
                    POOLX_DETAIL_UNROLL
                    for (index_t i = 0; i < Slots; ++i) Fold::sum_in(v[i]) = sums[i].total();
                } else {
                    merge_pairs(t, end);
                }
                if (t != end) {
                    const auto b = reader(*t);
                    POOLX_DETAIL_UNROLL
                    for (index_t i = 0; i < Slots; ++i) v[i] = fold.merge(v[i], b(i));
                }
            } else {
                POOLX_DETAIL_UNROLL
                for (index_t i = 0; i < Slots; ++i) v[i] = typename Fold::vector{};
            }
            POOLX_DETAIL_UNROLL
            for (index_t i = 0; i < Slots; ++i)
                fold.write(fold.target + (at.target + (i == 0 ? 0 : s.slots[i].target)) * fold.target_size, beside(i),
                           v[i], count);
        });
}

/// Whole vectors in three nested loops.
struct vector_loops {
    offsets first;
    loop inner;
    loop middle;
    loop outer;
    /// Where a turn's second vector lies, if the kernel makes pairs.
    offsets second;
};

/// So few taps that their addresses stay in registers. It merges in the same order as `merge_many`. With very few, a
/// turn makes two vectors. With `Halves` it keeps every other lane of the two, of which the second ends on the
/// last lane that is kept, so as to read nothing beyond the row.
template <class Fold, index_t Taps, bool Halves = false>
[[gnu::noinline]] void merge_few(const sweep& s, const sweep_memory& memory, const vector_loops& loops,
                                 traffic& shared) {
    constexpr bool pairs = Taps <= most_paired_taps;
    const Fold fold(s, memory, shared);
    tap taps[Taps];
    POOLX_DETAIL_UNROLL
    for (index_t t = 0; t < Taps; ++t) taps[t] = {s.taps[t].offset - s.taps[0].offset, s.taps[t].number};
    const auto merged = [&](const auto* from, index_t beside) POOLX_DETAIL_INLINED {
        const auto* const first = host::opaque(from);
        const auto read = [&](index_t t) POOLX_DETAIL_INLINED {
            return fold.read(first + taps[t].offset, taps[t].number, beside, all_lanes{});
        };
        typename Fold::vector v = host::read_first(fold, first, taps[0].number, beside, all_lanes{});
        POOLX_DETAIL_UNROLL
        for (index_t t = 1; t + 1 < Taps; t += 2) v = fold.merge(v, read(t), read(t + 1));
        if constexpr (Taps % 2 == 0) v = fold.merge(v, read(Taps - 1));
        return v;
    };
    const offsets step{loops.inner.step.source, loops.inner.step.target * fold.target_size, loops.inner.step.beside};
    const offsets second{loops.second.source, loops.second.target * fold.target_size, loops.second.beside};
    prefetcher::cursor ahead(shared, loops.outer.count * loops.middle.count * loops.inner.count,
                             (pairs ? 2 : 1) * (Taps + 2));
    for (index_t turn = 0; turn < loops.outer.count; ++turn) {
        offsets at = stepped(loops.first, turn, loops.outer.step);
        for (index_t row = loops.middle.count; row > 0; --row, at = stepped(at, 1, loops.middle.step)) {
            const auto* from = fold.source + s.taps[0].offset + at.source;
            std::byte* to = fold.target + at.target * fold.target_size;
            index_t beside = at.beside;
            for (index_t left = loops.inner.count; left > 0; --left) {
                ahead.advance();
                const typename Fold::vector v = merged(from, beside);
                if constexpr (Halves) {
                    fold.write(to, beside, host::every_other(v, merged(from + Fold::lanes - 1, beside)), all_lanes{});
                } else if constexpr (pairs) {
                    const typename Fold::vector w = merged(from + second.source, beside + second.beside);
                    fold.write(to, beside, v, all_lanes{});
                    fold.write(to + second.target, beside + second.beside, w, all_lanes{});
                } else {
                    fold.write(to, beside, v, all_lanes{});
                }
                from += step.source;
                to += step.target;
                beside += step.beside;
            }
        }
    }
}

using few_kernel = void(const sweep&, const sweep_memory&, const vector_loops&, traffic&);

/// The rows' whole turns, and then their last ones, which start early. In the cache, short rows are walked across.
[[gnu::noinline]] inline void merge_rows(few_kernel* kernel, const sweep& s, const sweep_memory& memory,
                                         index_t vectors, index_t lanes, traffic& shared) {
    const bool pairs = s.tap_count <= most_paired_taps && s.row_step.source == 1;
    const loop along{pairs ? vectors / 2 : vectors, stepped({}, pairs ? 2 * lanes : lanes, s.row_step)};
    const offsets second = stepped({}, lanes, s.row_step);
    if (along.count == 1) {
        kernel(s, memory, {{}, s.rows, s.planes, once, second}, shared);
    } else if (along.count > 3 || s.rows.count <= along.count || s.tap_count > 5 ||
               shared.may_stream_to(memory.target) || (shared.beyond_cache && s.lifts)) {
        if (along.count > 0) kernel(s, memory, {{}, along, s.rows, s.planes, second}, shared);
    } else if (along.count > 0) {
        kernel(s, memory, {{}, s.rows, along, s.planes, second}, shared);
    }
    const index_t left = s.length - along.count * (pairs ? 2 * lanes : lanes);
    const offsets last = stepped({}, s.length - lanes, s.row_step);
    if (left > lanes) {
        kernel(s, memory, {last, s.rows, s.planes, once, stepped({}, lanes - left, s.row_step)}, shared);
    } else if (left > 0 && pairs) {
        const loop upper_rows{(s.rows.count + 1) / 2, s.rows.step};
        kernel(s, memory, {last, upper_rows, s.planes, once, stepped({}, s.rows.count / 2, s.rows.step)}, shared);
    } else if (left > 0) {
        kernel(s, memory, {last, s.rows, s.planes, once, second}, shared);
    }
}

template <class Fold>
void merge_taps(const sweep& s, const sweep_memory& memory, traffic& shared) {
    if constexpr (Fold::lanes == 1) {
        host::merge_many<1, Fold>(s, memory, all_lanes{}, shared);
    } else {
        static constexpr few_kernel* few[]{nullptr,
                                           merge_few<Fold, 1>,
                                           merge_few<Fold, 2>,
                                           merge_few<Fold, 3>,
                                           merge_few<Fold, 4>,
                                           merge_few<Fold, 5>,
                                           nullptr,
                                           nullptr,
                                           nullptr,
                                           merge_few<Fold, 9>};
        if constexpr (Fold::separable) {
            static constexpr few_kernel* halving[]{merge_few<Fold, 2, true>, merge_few<Fold, 3, true>,
                                                   merge_few<Fold, 4, true>};
            if (s.row_step.source == 2)
                return host::merge_rows(halving[s.tap_count - 2], s, memory, s.length / Fold::lanes, Fold::lanes,
                                        shared);
        }
        // From memory, short rows come faster if each tap takes several cache lines in its turn.
        const bool takes_lines = shared.beyond_cache && s.lifts && s.tap_count < 9 &&
                                 s.group_length == group_slots * Fold::lanes && s.length <= 128 * Fold::lanes;
        if (s.length < Fold::lanes) {
            host::merge_many<1, Fold>(s, memory, s.length, shared);
        } else if (s.tap_count < 10 && few[s.tap_count] != nullptr && !takes_lines) {
            host::merge_rows(few[s.tap_count], s, memory, s.length / Fold::lanes, Fold::lanes, shared);
        } else {
            host::merge_many<group_slots, Fold>(s, memory, all_lanes{}, shared);
        }
    }
}

/// Whether a sweep writes elements of this size past the cache.
inline bool streams_target(const sweep& s, const void* target, index_t size, traffic& shared) {
    return shared.takes_streamed(target, (s.length | s.rows.step.target | s.planes.step.target) * size);
}

/// The fold of an algebra: a reducer on vectors of states, which has
///   input, state, output, vector, traits, capacity
///   lift(input*, count), load(state*, part_distance, count), store(state*, part_distance, v, count, streamed)
///   numbered(v, number), merge(a, b), identity(state*)
///   divisor(n), divisors(n, counts, count), finish(output*, beside, offset, v, divisor, count, streamed)
template <class Algebra, bool Lifts>
class pooling_fold {
    using state = typename Algebra::state;
    using output = typename Algebra::output;
    static constexpr reducer_traits traits = Algebra::traits;
    static constexpr bool gathers_chunks = traits.state_parts > 1 && !traits.numbered;
    static constexpr bool has_one_size = sizeof(state) == sizeof(output) && !gathers_chunks;

public:
    using vector = typename Algebra::vector;
    using element = std::conditional_t<Lifts, typename Algebra::input, state>;
    static constexpr index_t lanes = traits.lanes;
    static constexpr bool separable = true;
    static constexpr bool has_beside = traits.divides || traits.numbered;

    const element* source;
    std::byte* target;
    std::conditional_t<has_one_size, std::integral_constant<index_t, sizeof(state)>, index_t> target_size{};

    POOLX_DETAIL_INLINE pooling_fold(const sweep& s, const sweep_memory& memory, traffic& shared)
        : source(static_cast<const element*>(memory.source)), target(static_cast<std::byte*>(memory.target)),
          algebra_(memory.op), beside_(memory.beside), part_distance_(memory.part_distance), common_(s.divisor),
          divisor_(algebra_.divisor(s.divisor)), finishes_(s.finishes), has_counts_(s.has_counts),
          makes_chunks_(s.makes_chunks),
          streamed_(lanes > 1 && host::streams_target(s, memory.target, sizeof(state), shared)) {
        if constexpr (!has_one_size)
            target_size = static_cast<index_t>(makes_chunks_ ? sizeof(state) * traits.state_parts
                                               : finishes_   ? sizeof(output)
                                                             : sizeof(state));
    }

    template <class Count>
    POOLX_DETAIL_INLINE vector read(const element* from, index_t number, index_t /*beside*/, Count count) const {
        if constexpr (Lifts) {
            return algebra_.numbered(algebra_.lift(from, count), number);
        } else {
            return algebra_.numbered(algebra_.load(from, part_distance_, count), number);
        }
    }

    POOLX_DETAIL_INLINE vector merge(const vector& a, const vector& b) const {
        if constexpr (Lifts && requires { algebra_.merge_lifted(a, b); }) {
            return algebra_.merge_lifted(a, b);
        } else {
            return algebra_.merge(a, b);
        }
    }
    POOLX_DETAIL_INLINE vector merge(const vector& a, const vector& b, const vector& c) const {
        if constexpr (requires { algebra_.merge(a, b, c); }) {
            return algebra_.merge(a, b, c);
        } else {
            return merge(a, merge(b, c));
        }
    }
    POOLX_DETAIL_INLINE static vector& sum_in(vector& v)
        requires Algebra::adds
    {
        return v;
    }

    template <class Count>
    POOLX_DETAIL_INLINE void write(std::byte* to, index_t beside, const vector& v, Count count) const {
        if constexpr (gathers_chunks) {
            if (makes_chunks_)
                return algebra_.store_chunks(reinterpret_cast<typename Algebra::chunk*>(to), v,
                                             host::lane_count<lanes>(count));
        }
        if (traits.plain_output || !finishes_) {
            algebra_.store(reinterpret_cast<state*>(to), part_distance_, v, count, streamed_);
        } else if constexpr (!traits.plain_output) {
            auto divisor = divisor_;
            if constexpr (traits.divides && lanes > 1) {
                if (has_counts_) [[unlikely]]
                    divisor = algebra_.divisors(common_, static_cast<const typename Algebra::count*>(beside_) + beside,
                                                count);
            }
            algebra_.finish(reinterpret_cast<output*>(to), beside_, beside, v, divisor, count, streamed_);
        }
    }

private:
    Algebra algebra_;
    void* beside_;
    index_t part_distance_;
    index_t common_;
    decltype(std::declval<Algebra>().divisor(1)) divisor_;
    bool finishes_;
    bool has_counts_;
    bool makes_chunks_;
    bool streamed_;
};

template <class Algebra>
void pool_sweep(const sweep& s, const sweep_memory& memory, traffic& shared) {
    if constexpr (!Algebra::traits.plain_input) {
        if (s.lifts) return host::merge_taps<pooling_fold<Algebra, true>>(s, memory, shared);
    }
    host::merge_taps<pooling_fold<Algebra, false>>(s, memory, shared);
}

} // namespace poolx::detail::host::inline POOLX_DETAIL_BUILD
