// Short windows with vectors of channels behind them, in one pass. The kernel slides along a row, a stride at a time,
// and carries what the next windows share in the first-level cache. So it reads each row of the source in order.
#pragma once

#include <poolx/cpu/kernels/algebras.hpp>
#include <poolx/cpu/kernels/loaders.hpp>

#ifdef POOLX_DETAIL_LANES

namespace poolx::detail::host::inline POOLX_DETAIL_BUILD {

/// A window is `Carried` whole strides of columns, and then its head. `Tracks` adjacent vectors share the loop over
/// the taps.
template <class Algebra, class Loader, index_t Tracks, index_t Carried>
class row_slider {
    using vector = typename Algebra::vector;
    using input = typename Loader::input;
    using output = typename Algebra::output;
    static constexpr index_t lanes = Algebra::traits.lanes;
    static constexpr index_t group = Tracks * lanes;
    /// Of a row's channels at a time, so that what is carried stays in the first-level cache.
    static constexpr index_t most_groups = 6144 / (Tracks * static_cast<index_t>(sizeof(vector)));

public:
    [[gnu::noinline]] static void run(const slide& s, const void* source, void* target, traffic& shared) {
        for (index_t done = 0; done < s.length; done += most_groups * group) {
            const index_t first = greater(lesser(done, s.length - group), 0);
            row_slider(s, first, lesser(s.length - first, most_groups * group))
                .slide_all(static_cast<const input*>(source), static_cast<output*>(target), shared);
        }
    }

private:
    /// The taps of a stride that lie inside: those of a window's head, and then the others.
    struct stride_taps {
        const index_t* begin;
        const index_t* middle;
        const index_t* end;
    };

    POOLX_DETAIL_INLINE row_slider(const slide& s, index_t first, index_t length)
        : s_(s), algebra_(s.op), loader_(s), first_(first), last_(first + greater(length - group, 0)),
          last_track_(lesser(length, group) - lanes) {}

    /// In a row that is shorter than a group, the last track starts early.
    POOLX_DETAIL_INLINE index_t place(index_t track) const { return track + 1 == Tracks ? last_track_ : track * lanes; }

    POOLX_DETAIL_INLINE stride_taps taps_from(index_t position) const {
        const axis_geometry& g = s_.windows;
        const index_t columns = lesser(g.size, g.stride);
        const auto before = [&](index_t column) POOLX_DETAIL_INLINED {
            const index_t inside = greater(lesser(column, g.input - position), greater(-position, 0));
            return s_.taps + lesser(inside, columns) * s_.column_taps;
        };
        return {before(0), before(g.size - Carried * g.stride), before(columns)};
    }

    POOLX_DETAIL_INLINE void slide_all(const input* source, output* target, traffic& shared) const {
        const axis_geometry& g = s_.windows;
        const bool streamed = shared.takes_streamed(target, (s_.length | s_.step.target | s_.rows.step.target) *
                                                                static_cast<index_t>(sizeof(output)));
        prefetcher::cursor ahead(shared,
                                 s_.rows.count * (g.output + Carried) * ((last_ - first_ + group - 1) / group + 1),
                                 Tracks * (lesser(g.size, g.stride) * s_.column_taps + 2));
        vector carried[greater(Carried, 1)][most_groups * Tracks];
        vector* older = carried[0];
        vector* newer = carried[greater(Carried - 1, 0)];
        auto divisor = algebra_.divisor(1);
        for (index_t row = 0; row < s_.rows.count; ++row) {
            const input* from = source + row * s_.rows.step.source - g.before * s_.step.source;
            output* to = target + row * s_.rows.step.target;
            // Each turn takes windows that have the same taps and divisor.
            for (index_t o = -Carried; o < g.output;) {
                const index_t start = o * g.stride - g.before;
                const stride_taps taps = taps_from(start + Carried * g.stride);
                const bool writes = o >= 0;
                if (Algebra::traits.divides && writes)
                    divisor = algebra_.divisor(
                        s_.column_count * (lesser(start + g.size, s_.counted.end) - greater(start, s_.counted.begin)));
                index_t left = o >= s_.interior.begin && o < s_.interior.end ? s_.interior.end - o : 1;
                for (o += left; left > 0; --left, from += g.stride * s_.step.source) {
                    // The last group starts early.
                    for (index_t j = first_, kept = 0;; j = lesser(j + group, last_), kept += Tracks) {
                        ahead.advance();
                        const auto finish = [&](index_t t, const vector& head, bool streams) POOLX_DETAIL_INLINED {
                            vector all = head;
                            if constexpr (Carried == 1) all = Algebra::merge(older[kept + t], head);
                            if constexpr (Carried == 2)
                                all = host::merge_all<Algebra>(older[kept + t], newer[kept + t], head);
                            algebra_.finish(to + j + place(t), nullptr, 0, all, divisor, all_lanes{}, streams);
                        };
                        merge_group(from, j, taps, older + kept, writes, streamed, finish,
                                    std::make_integer_sequence<index_t, Tracks>{});
                        if (j == last_) break;
                    }
                    if (writes) to += s_.step.target;
                    if constexpr (Carried == 2) std::swap(older, newer);
                }
            }
        }
    }

    template <class Finish, index_t... T>
    POOLX_DETAIL_INLINE void merge_group(const input* from, index_t channel, const stride_taps& taps, vector* kept,
                                         bool writes, bool streamed, const Finish& finish,
                                         std::integer_sequence<index_t, T...> /*tracks*/) const {
        const input* const source = host::opaque(from + channel);
        const decltype(loader_.map_for_channels(0)) maps[]{loader_.map_for_channels(channel + place(T))...};
        const auto load = [&](index_t t, const input* tap)
                              POOLX_DETAIL_INLINED { return maps[t](Loader::lift(tap + place(t))); };
        vector v[Tracks];
        const auto merge_taps = [&](const index_t* tap, const index_t* end) POOLX_DETAIL_INLINED {
            for (; tap < end - 1; tap += 2) {
                const input* const a = host::opaque(source + tap[0]);
                const input* const b = host::opaque(source + tap[1]);
                ((v[T] = host::merge_all<Algebra>(v[T], load(T, a), load(T, b))), ...);
            }
            if (tap == end) return;
            const input* const a = host::opaque(source + *tap);
            ((v[T] = Algebra::merge(v[T], load(T, a))), ...);
        };
        if (taps.begin < taps.middle) [[likely]] {
            const input* const a = host::opaque(source + *taps.begin);
            ((v[T] = load(T, a)), ...);
            merge_taps(taps.begin + 1, taps.middle);
        } else {
            ((v[T] = host::identity_lanes<Algebra>()), ...);
        }
        if (writes && !streamed) [[likely]] {
            (finish(T, v[T], false), ...);
        } else if (writes) {
            (finish(T, v[T], true), ...);
        }
        if constexpr (Carried > 0) {
            if (taps.middle < taps.end) merge_taps(taps.middle, taps.end);
            ((kept[T] = v[T]), ...);
        }
    }

    /// A copy, which no store can change.
    const slide s_;
    const Algebra algebra_;
    const Loader loader_;
    const index_t first_;
    const index_t last_;
    const index_t last_track_;
};

template <class Algebra, class Loader, index_t Carried>
slide_kernel* row_kernel(const slide& s) {
    constexpr index_t lanes = Algebra::traits.lanes;
    const index_t vectors = (s.length + lanes - 1) / lanes;
    const bool takes_three = (vectors + 2) / 3 * 4 < (vectors + 3) / 4 * 5;
    return takes_three ? row_slider<Algebra, Loader, 3, Carried>::run : row_slider<Algebra, Loader, 4, Carried>::run;
}

template <class Algebra, class Loader>
void slide_rows(const slide& s, const void* source, void* target, traffic& shared) {
    const index_t carried = ceil_div(s.windows.size, s.windows.stride) - 1;
    slide_kernel* const run = carried == 0   ? host::row_kernel<Algebra, Loader, 0>(s)
                              : carried == 1 ? host::row_kernel<Algebra, Loader, 1>(s)
                                             : host::row_kernel<Algebra, Loader, 2>(s);
    run(s, source, target, shared);
}

} // namespace poolx::detail::host::inline POOLX_DETAIL_BUILD

#endif
