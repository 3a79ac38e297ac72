// The kernel of all passes: each target is the merge of a list of taps.
//
// It runs a `fold`, which has
//   vector, lanes
//   source, read(from, tap_number, beside, count)
//   merge(a, b), merge(a, b, c)
//   write(each, count), where each(f) calls f(target, beside, v) for the vectors of a group
// and may have
//   start(from, tap_number, count), if the first tap is not read as the others are
//   sum_in(v), if it adds floating-point values, which is then done in blocks
#pragma once

#include <poolx/cpu/kernels/long_sum.hpp>
#include <poolx/cpu/simd/lane_ops.hpp>
#include <poolx/cpu/simd/shuffles.hpp>
#include <poolx/cpu/traffic.hpp>

namespace poolx::detail::host::inline POOLX_DETAIL_BUILD {

/// Calls visit(source, target, beside) for the first vector of each group of a sweep.
template <class Source, class Size, class Visit>
POOLX_DETAIL_INLINE void for_each_group(const sweep& s, const Source* source, std::byte* target, Size target_size,
                                        index_t cost, traffic& shared, const Visit& visit) {
    const auto& [inner, middle, outer] = s.groups;
    const auto next = [](const offsets& at, const group_loop& turns, index_t left)
                          POOLX_DETAIL_INLINED { return stepped(at, 1, left == 2 ? turns.last_step : turns.step); };
    prefetcher::cursor ahead(shared, inner.count * middle.count * outer.count, cost);
    offsets plane{};
    for (index_t planes = outer.count; planes > 0; plane = next(plane, outer, planes--)) {
        offsets row = plane;
        for (index_t rows = middle.count; rows > 0; row = next(row, middle, rows--)) {
            const Source* from = source + row.source;
            std::byte* to = target + row.target * target_size;
            index_t beside = row.beside;
            for (index_t left = inner.count;;) {
                ahead.advance();
                visit(from, to, beside);
                if (--left == 0) break;
                const offsets& step = *host::opaque(left == 1 ? &inner.last_step : &inner.step);
                from += step.source;
                to += step.target * target_size;
                beside += step.beside;
            }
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

struct ordered_plus {
    template <class V>
    POOLX_DETAIL_INLINE V operator()(const V& a, const V& b) const {
#ifdef POOLX_DETAIL_LANES
        if constexpr (!std::floating_point<V>) return host::ordered_sum(a, b);
#endif
        return a + b;
    }
};

/// A group of vectors that lie next to each other, so that their distances are constants. The last may start early.
template <index_t Vectors>
struct adjacent_vectors {
    static constexpr index_t vectors = Vectors;
    static constexpr index_t stride = 1;
    static constexpr bool are_adjacent = true;
};

/// A group of vectors at the sweep's slots. Each keeps every so many lanes of `Stride` vectors of sources.
template <index_t Vectors, index_t Stride = 1>
struct placed_vectors {
    static constexpr index_t vectors = Vectors;
    static constexpr index_t stride = Stride;
    static constexpr bool are_adjacent = false;
};

/// The loop over the taps is shared by a group of vectors. Every kind of group merges in the same order.
template <class Fold, class Group, bool InBlocks = false, class Count = all_lanes>
[[gnu::noinline]] void merge_groups(const sweep& s, const sweep_memory& memory, traffic& shared,
                                    const Count count = {}) {
    constexpr index_t lanes = Fold::lanes;
    constexpr index_t stride = Group::stride;
    constexpr index_t loads = Group::vectors * stride;
    const Fold fold(s, memory, shared);
    const tap* const first = s.taps;
    const tap* const end = first + s.tap_count;
    const auto slot = [&s, last = s.slots[Group::vectors - 1].source](index_t i) POOLX_DETAIL_INLINED {
        const index_t along = i > 0 && i + 1 == Group::vectors ? last : i * lanes;
        return Group::are_adjacent || i == 0 ? offsets{along, along, along} : s.slots[i];
    };
    // Loads at a stride overlap by a lane, so that the last one ends on a lane that is kept.
    index_t source_slots[loads];
    POOLX_DETAIL_UNROLL
    for (index_t i = 0; i < loads; ++i) source_slots[i] = slot(i / stride).source + i % stride * (lanes - 1);
    const bool ends_on_one = s.tap_count % 2 == 0;

    const auto merge_group = [&](const auto* source, std::byte* target, index_t first_beside) POOLX_DETAIL_INLINED {
        const auto beside = [&](index_t i) POOLX_DETAIL_INLINED { return first_beside + slot(i).beside; };
        const auto reader = [&](const tap& t) POOLX_DETAIL_INLINED {
            return [&, from = host::opaque(source + t.offset)](index_t i) POOLX_DETAIL_INLINED {
                return fold.read(from + source_slots[i], t.number, beside(i / stride), count);
            };
        };
        typename Fold::vector v[loads]{};
        const auto merge_pairs = [&](const tap*& t, const tap* stop) POOLX_DETAIL_INLINED {
            for (; t < stop - 1; t += 2) {
                const auto b = reader(t[0]);
                const auto c = reader(t[1]);
                POOLX_DETAIL_UNROLL
                for (index_t i = 0; i < loads; ++i) v[i] = fold.merge(v[i], b(i), c(i));
            }
        };
        if (Group::are_adjacent || first != end) [[likely]] {
            const auto* const from = host::opaque(source + first->offset);
            POOLX_DETAIL_UNROLL
            for (index_t i = 0; i < loads; ++i)
                v[i] = host::read_first(fold, from + source_slots[i], first->number, beside(i / stride), count);
            const tap* t = first + 1;
            if constexpr (InBlocks) {
                using sum = std::remove_reference_t<decltype(Fold::sum_in(v[0]))>;
                long_sum<sum, ordered_plus> sums[loads];
                while (end - t > 1) {
                    merge_pairs(t, t + lesser(end - t, sum_block));
                    sum blocks[loads];
                    POOLX_DETAIL_UNROLL
                    for (index_t i = 0; i < loads; ++i) blocks[i] = std::exchange(Fold::sum_in(v[i]), sum{});
                    for (index_t i = 0; i < loads; ++i) sums[i].add_block(blocks[i]);
                }
                sum totals[loads];
                for (index_t i = 0; i < loads; ++i) totals[i] = sums[i].total();
                POOLX_DETAIL_UNROLL
                for (index_t i = 0; i < loads; ++i) Fold::sum_in(v[i]) = totals[i];
            } else {
                merge_pairs(t, end);
            }
            if (ends_on_one) {
                const auto b = reader(end[-1]);
                POOLX_DETAIL_UNROLL
                for (index_t i = 0; i < loads; ++i) v[i] = fold.merge(v[i], b(i));
            }
        }
        if constexpr (stride > 1) {
            POOLX_DETAIL_UNROLL
            for (index_t i = 0; i < Group::vectors; ++i) v[i] = host::lanes_at_stride<stride>(v + i * stride);
        }
        const auto each = [&](const auto& write) POOLX_DETAIL_INLINED {
            POOLX_DETAIL_UNROLL
            for (index_t i = 0; i < Group::vectors; ++i)
                write(target + slot(i).target * fold.target_size, beside(i), v[i]);
        };
        fold.write(each, count);
    };
    host::for_each_group(s, fold.source, fold.target, fold.target_size, loads * (s.tap_count + 2), shared, merge_group);
}

template <class Fold, index_t Stride>
using placed_for = placed_vectors<slots_for(sizeof(typename Fold::vector) / vector_bytes, Stride), Stride>;

template <class Fold>
concept adds = requires(typename Fold::vector v) { Fold::sum_in(v); };

/// For any sweep whose sources are adjacent, if not at the best speed.
template <class Fold, bool InBlocks = false>
void merge_placed(const sweep& s, const sweep_memory& memory, traffic& shared) {
    if constexpr (!InBlocks && adds<Fold>) {
        if (s.tap_count > sum_block) return host::merge_placed<Fold, true>(s, memory, shared);
    }
    if constexpr (Fold::lanes == 1) {
        host::merge_groups<Fold, placed_vectors<1>, InBlocks>(s, memory, shared);
    } else if (s.length < Fold::lanes) {
        host::merge_groups<Fold, placed_vectors<1>, InBlocks>(s, memory, shared, s.length);
    } else {
        host::merge_groups<Fold, placed_for<Fold, 1>, InBlocks>(s, memory, shared);
    }
}

template <class Fold>
void merge_taps(const sweep& s, const sweep_memory& memory, traffic& shared) {
    if constexpr (Fold::lanes > 1 && Fold::separable) {
        if (s.row_step.source == 2) return host::merge_groups<Fold, placed_for<Fold, 2>>(s, memory, shared);
        if constexpr (vector_bytes / Fold::lanes >= least_bytes_at_stride_3) {
            if (s.row_step.source == 3) return host::merge_groups<Fold, placed_for<Fold, 3>>(s, memory, shared);
        }
    }
    if constexpr (Fold::lanes > 1 && placed_for<Fold, 1>::vectors == 4) {
        if (s.tap_count > 0 && (!adds<Fold> || s.tap_count <= sum_block)) {
            if (s.adjacent_slots == 4) return host::merge_groups<Fold, adjacent_vectors<4>>(s, memory, shared);
            if (s.adjacent_slots == 3) return host::merge_groups<Fold, adjacent_vectors<3>>(s, memory, shared);
        }
    }
    host::merge_placed<Fold>(s, memory, shared);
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
    static constexpr bool is_light = traits.state_parts == 1 && traits.lanes > 1;
    static constexpr bool has_one_size = sizeof(state) == sizeof(output) && !gathers_chunks;

public:
    using vector = typename Algebra::vector;
    using element = std::conditional_t<Lifts, typename Algebra::input, state>;
    static constexpr index_t lanes = traits.lanes;
    static constexpr bool separable = true;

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

    /// The tests are made once for a group, or they would take as long as its merges.
    template <class Each, class Count>
    POOLX_DETAIL_INLINE void write(const Each& each, Count count) const {
        const auto store = [&](bool streamed) POOLX_DETAIL_INLINED {
            each([&](std::byte* to, index_t /*beside*/, const vector& v) POOLX_DETAIL_INLINED {
                algebra_.store(reinterpret_cast<state*>(to), part_distance_, v, count, streamed);
            });
        };
        const auto finish = [&](bool has_counts, bool streamed) POOLX_DETAIL_INLINED {
            each([&](std::byte* to, index_t beside, const vector& v) POOLX_DETAIL_INLINED {
                auto divisor = divisor_;
                if constexpr (traits.divides && lanes > 1) {
                    using number = typename Algebra::count;
                    if (has_counts)
                        divisor = algebra_.divisors(common_, static_cast<const number*>(beside_) + beside, count);
                }
                algebra_.finish(reinterpret_cast<output*>(to), beside_, beside, v, divisor, count, streamed);
            });
        };
        if constexpr (gathers_chunks) {
            if (makes_chunks_) {
                return each([&](std::byte* to, index_t /*beside*/, const vector& v) POOLX_DETAIL_INLINED {
                    algebra_.store_chunks(reinterpret_cast<typename Algebra::chunk*>(to), v,
                                          host::lane_count<lanes>(count));
                });
            }
        }
        if (traits.plain_output || !finishes_) {
            is_light && !streamed_ ? store(false) : store(streamed_);
        } else if constexpr (!traits.plain_output) {
            is_light && !streamed_ && !has_counts_ ? finish(false, false) : finish(has_counts_, streamed_);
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

} // namespace poolx::detail::host::inline POOLX_DETAIL_BUILD
