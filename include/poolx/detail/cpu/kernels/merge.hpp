// The kernel of all pools: each target is the merge of a list of taps.
//
// It runs a `fold`, which has
//   vector, lanes
//   read(at, tap, count)    the state of one tap, for the target at these offsets
//   merge(a, b), merge(a, b, c)
//   write(at, v, count)
#pragma once

#include <poolx/detail/cpu/simd/traffic.hpp>

namespace poolx::detail::inline POOLX_DETAIL_BUILD::host {

/// Calls visit(offsets) for the first vector of each group of a sweep.
template <bool HasBeside, class Visit>
POOLX_DETAIL_INLINE void for_each_group(const sweep& s, index_t cost, traffic& shared, const Visit& visit) {
    const index_t group_length = s.group_length;
    const index_t last = s.length - group_length;
    const index_t last_row = s.rows.count - s.group_rows;
    prefetcher::cursor ahead(shared, s.groups, cost);
    for (index_t plane = 0; plane < s.planes.count; ++plane) {
        for (index_t row = 0;; row = lesser(row + s.group_rows, last_row)) {
            const offsets first = stepped(stepped({}, plane, s.planes.step), row, s.rows.step);
            for (index_t j = 0;; j = lesser(j + group_length, last)) {
                ahead.advance();
                visit(offsets{first.source + j, first.target + j, HasBeside ? first.beside + j : 0});
                if (j == last) break;
            }
            if (row == last_row) break;
        }
    }
}

template <index_t Slots, class Fold, class Count>
[[gnu::noinline]] void merge_groups(const sweep& s, const sweep_memory& memory, const Count count, traffic& shared) {
    const Fold fold(s, memory, shared);
    const tap* const first = s.taps;
    const tap* const end = first + s.tap_count;
    index_t source_slots[Slots]{};
    POOLX_DETAIL_UNROLL
    for (index_t i = 1; i < Slots; ++i) source_slots[i] = s.slots[i].source;

    host::for_each_group<Fold::has_beside>(s, Slots * (s.tap_count + 2), shared, [&](const offsets& at) POOLX_DETAIL_INLINED {
        const auto beside = [&](index_t i) POOLX_DETAIL_INLINED { return at.beside + (i == 0 ? 0 : s.slots[i].beside); };
        const auto read = [&](const tap& t, index_t i) POOLX_DETAIL_INLINED {
            return fold.read(fold.source + at.source + t.offset + source_slots[i], t.number, beside(i), count);
        };
        typename Fold::vector v[Slots];
        const tap* t = first;
        if (t == end) {
            POOLX_DETAIL_UNROLL
            for (index_t i = 0; i < Slots; ++i) v[i] = typename Fold::vector{};
        } else {
            POOLX_DETAIL_UNROLL
            for (index_t i = 0; i < Slots; ++i) v[i] = read(*t, i);
            for (++t; end - t >= 2; t += 2) {
                POOLX_DETAIL_UNROLL
                for (index_t i = 0; i < Slots; ++i) v[i] = fold.merge(v[i], read(t[0], i), read(t[1], i));
            }
            if (t != end) {
                POOLX_DETAIL_UNROLL
                for (index_t i = 0; i < Slots; ++i) v[i] = fold.merge(v[i], read(*t, i));
            }
        }
        index_t targets[Slots];
        index_t besides[Slots];
        POOLX_DETAIL_UNROLL
        for (index_t i = 0; i < Slots; ++i) {
            targets[i] = at.target + (i == 0 ? 0 : s.slots[i].target);
            besides[i] = beside(i);
        }
        fold.write(targets, besides, v, count);
    });
}

template <class Fold>
void merge_taps(const sweep& s, const sweep_memory& memory, traffic& shared) {
    if constexpr (Fold::lanes == 1) {
        host::merge_groups<1, Fold>(s, memory, all_lanes{}, shared);
    } else if (s.length < Fold::lanes) {
        host::merge_groups<1, Fold>(s, memory, s.length, shared);
    } else {
        host::merge_groups<group_slots, Fold>(s, memory, all_lanes{}, shared);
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

public:
    using vector = typename Algebra::vector;
    using element = std::conditional_t<Lifts, typename Algebra::input, state>;
    static constexpr index_t lanes = traits.lanes;
    static constexpr bool has_beside = traits.divides || traits.numbered;

    const element* source;

    POOLX_DETAIL_INLINE pooling_fold(const sweep& s, const sweep_memory& memory, traffic& shared)
        : source(static_cast<const element*>(memory.source)), algebra_(memory.op), target_(memory.target),
          beside_(memory.beside), part_distance_(memory.part_distance), common_(s.divisor),
          divisor_(algebra_.divisor(s.divisor)), finishes_(s.finishes), has_counts_(s.has_counts),
          streamed_(lanes > 1 && host::streams_target(s, memory.target, sizeof(state), shared)) {}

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

    template <std::size_t N, class Count>
    POOLX_DETAIL_INLINE void write(const index_t (&targets)[N], const index_t (&besides)[N], const vector (&v)[N],
                                   Count count) const {
        if (traits.plain_output || !finishes_) {
            POOLX_DETAIL_UNROLL
            for (std::size_t i = 0; i < N; ++i)
                algebra_.store(static_cast<state*>(target_) + targets[i], part_distance_, v[i], count, streamed_);
        } else if constexpr (!traits.plain_output) {
            POOLX_DETAIL_UNROLL
            for (std::size_t i = 0; i < N; ++i) {
                auto divisor = divisor_;
                if constexpr (traits.divides && lanes > 1) {
                    if (has_counts_)
                        divisor = algebra_.divisors(common_, static_cast<const typename Algebra::count*>(beside_) + besides[i], count);
                }
                algebra_.finish(static_cast<output*>(target_) + targets[i], beside_, besides[i], v[i], divisor, count, streamed_);
            }
        }
    }

private:
    Algebra algebra_;
    void* target_;
    void* beside_;
    index_t part_distance_;
    index_t common_;
    decltype(std::declval<Algebra>().divisor(1)) divisor_;
    bool finishes_;
    bool has_counts_;
    bool streamed_;
};

template <class Algebra>
void pool_sweep(const sweep& s, const sweep_memory& memory, traffic& shared) {
    if constexpr (!Algebra::traits.plain_input) {
        if (s.lifts) return host::merge_taps<pooling_fold<Algebra, true>>(s, memory, shared);
    }
    host::merge_taps<pooling_fold<Algebra, false>>(s, memory, shared);
}

} // namespace poolx::detail::inline POOLX_DETAIL_BUILD::host
