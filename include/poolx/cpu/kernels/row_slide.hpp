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

    /// Of a window of 3 x 3, a stride has three taps in the head and so many more.
    static constexpr index_t usual_rest = Carried == 1 ? 3 : 0;

    /// Windows in a row that have the same taps and divisor, for some of the channels.
    struct stretch {
        /// At the last stride of the first.
        const input* source;
        /// Null while the strides before the row's first window are merged.
        output* target;
        index_t windows;
        index_t divisor;
        // The taps of a stride that lie inside: those of a window's head, and then the others.
        const index_t* begin;
        const index_t* middle;
        const index_t* end;
        // The channels at which the first and the last group start.
        index_t first;
        index_t last;
        vector* older;
        vector* newer;
        bool streamed;
    };

public:
    [[gnu::noinline]] static void run(const slide& s, const void* source, void* target, traffic& shared) {
        vector carried[greater(Carried, 1)][most_groups * Tracks];
        stretch now;
        now.older = carried[0];
        now.newer = carried[greater(Carried - 1, 0)];
        now.streamed = shared.takes_streamed(target, (s.length | s.step.target | s.rows.step.target) *
                                                         static_cast<index_t>(sizeof(output)));
        const index_t last_group = greater(s.length - group, 0);
        for (index_t done = 0; done < s.length; done += most_groups * group) {
            now.first = lesser(done, last_group);
            now.last = lesser(done + (most_groups - 1) * group, last_group);
            for (index_t row = 0; row < s.rows.count; ++row)
                slide_row(s, now, static_cast<const input*>(source) + row * s.rows.step.source,
                          static_cast<output*>(target) + row * s.rows.step.target, shared);
        }
    }

private:
    POOLX_DETAIL_INLINE static void slide_row(const slide& s, stretch& now, const input* source, output* target,
                                              traffic& shared) {
        const axis_geometry& g = s.windows;
        const index_t columns = lesser(g.size, g.stride);
        for (index_t o = -Carried; o < g.output; o += now.windows) {
            const index_t start = o * g.stride - g.before;
            const index_t position = start + Carried * g.stride;
            const auto taps_before = [&](index_t column) POOLX_DETAIL_INLINED {
                const index_t inside = greater(lesser(column, g.input - position), greater(-position, 0));
                return s.taps + lesser(inside, columns) * s.column_taps;
            };
            now.source = source + position * s.step.source;
            now.target = o < 0 ? nullptr : target + o * s.step.target;
            now.windows = o >= s.interior.begin && o < s.interior.end ? s.interior.end - o : 1;
            now.divisor =
                s.column_count * greater(lesser(start + g.size, s.counted.end) - greater(start, s.counted.begin), 1);
            now.begin = taps_before(0);
            now.middle = taps_before(g.size - Carried * g.stride);
            now.end = taps_before(columns);
            const bool is_usual = now.middle - now.begin == 3 && now.end - now.middle == usual_rest;
            const std::make_integer_sequence<index_t, Tracks> tracks;
            is_usual ? slide_stretch<!Loader::maps>(s, now, shared, tracks)
                     : slide_stretch<false>(s, now, shared, tracks);
            if (now.windows % 2 != 0) std::swap(now.older, now.newer);
        }
    }

    /// A function of its own, or GCC would keep the outer loops' values in registers instead of its own. The
    /// loops over the usual taps are unrolled.
    template <bool AreUsual, index_t... T>
    [[gnu::noinline]] static void slide_stretch(const slide& s, const stretch& given, traffic& shared,
                                                std::integer_sequence<index_t, T...> /*tracks*/) {
        // A copy, which no store can change.
        stretch now = given;
        const Algebra algebra(s.op);
        const Loader loader(s);
        const auto divisor = algebra.divisor(now.divisor);
        // In a row that is shorter than a group, the last track starts early.
        const index_t places[]{(T + 1 < Tracks ? T * lanes : lesser(s.length, group) - lanes)...};
        index_t usual[3 + usual_rest];
        if constexpr (AreUsual) {
            POOLX_DETAIL_UNROLL
            for (index_t t = 0; t < 3 + usual_rest; ++t) usual[t] = now.begin[t];
            now.begin = usual, now.middle = usual + 3, now.end = now.middle + usual_rest;
        }
        const offsets step{s.windows.stride * s.step.source, s.step.target, 0};
        prefetcher::cursor ahead(shared, now.windows * ((now.last - now.first) / group + 1),
                                 Tracks * (now.end - now.begin + 2));
        for (; now.windows > 0; --now.windows) {
            vector* older = now.older;
            const vector* newer = now.newer;
            // The last group starts early.
            for (index_t j = now.first;; j = lesser(j + group, now.last), older += Tracks, newer += Tracks) {
                ahead.advance();
                const input* const source = host::opaque(now.source + j);
                const decltype(loader.map_for_channels(0)) maps[]{loader.map_for_channels(j + places[T])...};
                const auto load = [&](index_t t, const input* tap)
                                      POOLX_DETAIL_INLINED { return maps[t](Loader::lift(tap + places[t])); };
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
                const auto finish = [&](index_t t, bool streamed) POOLX_DETAIL_INLINED {
                    vector all = v[t];
                    if constexpr (Carried == 1) all = Algebra::merge(older[t], all);
                    if constexpr (Carried == 2) all = host::merge_all<Algebra>(older[t], newer[t], all);
                    algebra.finish(now.target + j + places[t], nullptr, 0, all, divisor, all_lanes{}, streamed);
                };
                if (now.begin < now.middle) [[likely]] {
                    const input* const first = host::opaque(source + *now.begin);
                    ((v[T] = load(T, first)), ...);
                    merge_taps(now.begin + 1, now.middle);
                } else {
                    ((v[T] = host::identity_lanes<Algebra>()), ...);
                }
                if (now.target != nullptr) now.streamed ? (finish(T, true), ...) : (finish(T, false), ...);
                if constexpr (Carried > 0) {
                    if (now.middle < now.end) merge_taps(now.middle, now.end);
                    ((older[T] = v[T]), ...);
                }
                if (j == now.last) break;
            }
            now.source += step.source;
            if (now.target != nullptr) now.target += step.target;
            if constexpr (Carried == 2) std::swap(now.older, now.newer);
        }
    }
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
