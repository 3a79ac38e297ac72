// Short windows with vectors of channels behind them, in one pass. The kernel slides along a row, a stride at a time,
// and carries what the next windows share in the first-level cache. So it reads each row of the source in order.
//
// A window is up to two whole strides of columns, which are carried, and then its *head*: the start of the next stride.
#pragma once

#include <poolx/cpu/kernels/algebras.hpp>
#include <poolx/cpu/kernels/loaders.hpp>

#ifdef POOLX_DETAIL_LANES

namespace poolx::detail::host::inline POOLX_DETAIL_BUILD {

/// Windows in a row that have the same taps and divisor, for some of the channels.
template <class Algebra, class Loader>
struct row_stretch {
    /// At the head of the first.
    const typename Loader::input* source;
    /// Null while the strides before a row's first head are merged.
    typename Algebra::output* target;
    index_t windows;
    index_t divisor;
    // The taps of a stride that lie inside: those of the head, and then the rest.
    const index_t* begin;
    const index_t* middle;
    const index_t* end;
    // The channels at which the first and the last group of tracks start.
    index_t first;
    index_t last;
    // The carried strides.
    typename Algebra::vector* older;
    typename Algebra::vector* newer;
    bool streamed;
};

/// Of a window of 3 x 3, a stride has three taps in the head and so many in the rest.
constexpr index_t usual_rest(index_t carried) { return carried == 1 ? 3 : 0; }

/// The tracks T share the loops over the taps, which are unrolled if those are the usual ones.
template <class Algebra, class Loader, index_t Carried, bool AreUsual, index_t... T>
void slide_stretch(const slide& s, const row_stretch<Algebra, Loader>& given, traffic& shared) {
    using vector = typename Algebra::vector;
    using input = typename Loader::input;
    constexpr index_t lanes = Algebra::traits.lanes;
    constexpr index_t tracks = sizeof...(T);
    // Copies, which no store can change.
    row_stretch<Algebra, Loader> now = given;
    const offsets step{s.windows.stride * s.step.source, s.step.target, 0};
    constexpr index_t usual_taps = 3 + usual_rest(Carried);
    index_t usual[usual_taps];
    if constexpr (AreUsual) {
        POOLX_DETAIL_UNROLL
        for (index_t t = 0; t < usual_taps; ++t) usual[t] = now.begin[t];
        now.begin = usual, now.middle = usual + 3, now.end = usual + usual_taps;
    }
    const Algebra algebra(s.op);
    const Loader loader(s);
    const auto divisor = algebra.divisor(now.divisor);
    // In a row that is shorter than a group, the last track starts early.
    const index_t places[]{(T + 1 < tracks ? T * lanes : lesser(s.length, tracks * lanes) - lanes)...};

    prefetcher::cursor ahead(shared, now.windows * ((now.last - now.first) / (tracks * lanes) + 1),
                             tracks * (now.end - now.begin + 2));
    for (; now.windows > 0; --now.windows) {
        vector* older = now.older;
        const vector* newer = now.newer;
        for (index_t j = now.first;; j = lesser(j + tracks * lanes, now.last), older += tracks, newer += tracks) {
            ahead.advance();
            const input* const source = host::opaque(now.source + j);
            const decltype(loader.map_for_channels(0)) maps[]{loader.map_for_channels(j + places[T])...};
            const auto load = [&](index_t t, const input* tap)
                                  POOLX_DETAIL_INLINED { return maps[t](Loader::lift(tap + places[t])); };
            vector v[tracks];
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
            if (now.target != nullptr) {
                constexpr bool can_stream = sizeof(*now.target) == sizeof(typename Algebra::state);
                can_stream&& now.streamed ? (finish(T, true), ...) : (finish(T, false), ...);
            }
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

template <class Algebra, class Loader, bool AreUsual, index_t... T>
auto stretch_kernel_of(index_t carried) {
    // Without a map, windows that share nothing are as fast in a pass.
    if constexpr (Loader::maps) {
        if (carried == 0) return slide_stretch<Algebra, Loader, 0, AreUsual, T...>;
    }
    return carried == 1 ? slide_stretch<Algebra, Loader, 1, AreUsual, T...>
                        : slide_stretch<Algebra, Loader, 2, AreUsual, T...>;
}

template <class Algebra, class Loader, bool AreUsual>
auto choose_stretch_kernel(index_t tracks, index_t carried) {
    if constexpr (Loader::maps) {
        return host::stretch_kernel_of<Algebra, Loader, false, 0, 1>(carried);
    } else {
        // Other types spend more of their time on their taps, and would take as long again to compile.
        constexpr bool unrolls = AreUsual && std::same_as<typename Loader::input, float>;
        return tracks == 3 ? host::stretch_kernel_of<Algebra, Loader, unrolls, 0, 1, 2>(carried)
                           : host::stretch_kernel_of<Algebra, Loader, unrolls, 0, 1, 2, 3>(carried);
    }
}

template <class Algebra, class Loader>
void slide_rows(const slide& s, const void* source, void* target, traffic& shared) {
    using output = typename Algebra::output;
    constexpr index_t lanes = Algebra::traits.lanes;
    const axis_geometry& g = s.windows;
    const index_t carried = ceil_div(g.size, g.stride) - 1;
    const index_t vectors = (s.length + lanes - 1) / lanes;
    // A map needs registers for its operands. Otherwise, starting on a group takes as long as a track does.
    const index_t tracks = Loader::maps ? 2 : (vectors + 2) / 3 * 4 < (vectors + 3) / 4 * 5 ? 3 : 4;
    const auto with_usual_taps = host::choose_stretch_kernel<Algebra, Loader, true>(tracks, carried);
    const auto with_any_taps = host::choose_stretch_kernel<Algebra, Loader, false>(tracks, carried);

    // Of a row's channels at a time, so that what is carried stays in the first-level cache.
    constexpr index_t most_vectors = 6144 / vector_bytes;
    typename Algebra::vector strides[2][most_vectors];
    row_stretch<Algebra, Loader> now;
    now.older = strides[0];
    now.newer = strides[carried == 2 ? 1 : 0];
    now.streamed = shared.takes_streamed(target, (s.length | s.step.target | s.rows.step.target) *
                                                     static_cast<index_t>(sizeof(output)));
    const auto slide_row = [&](const typename Loader::input* from, output* to) {
        const index_t columns = lesser(g.size, g.stride);
        for (index_t o = -carried; o < g.output; o += now.windows) {
            const index_t start = o * g.stride - g.before;
            const index_t head = start + carried * g.stride;
            const auto taps_before = [&](index_t column) {
                return s.taps +
                       lesser(greater(lesser(column, g.input - head), greater(-head, 0)), columns) * s.column_taps;
            };
            now.source = from + head * s.step.source;
            now.target = o < 0 ? nullptr : to + o * s.step.target;
            now.windows = o >= s.interior.begin && o < s.interior.end ? s.interior.end - o : 1;
            now.divisor =
                s.column_count * greater(lesser(start + g.size, s.counted.end) - greater(start, s.counted.begin), 1);
            now.begin = taps_before(0);
            now.middle = taps_before(g.size - carried * g.stride);
            now.end = taps_before(columns);
            const bool are_usual = now.middle - now.begin == 3 && now.end - now.middle == usual_rest(carried);
            (are_usual ? with_usual_taps : with_any_taps)(s, now, shared);
            if (now.windows % 2 != 0) std::swap(now.older, now.newer);
        }
    };
    // The last group starts early.
    const index_t last_group = greater(s.length - tracks * lanes, 0);
    for (index_t done = 0; done < s.length; done += most_vectors * lanes) {
        now.first = lesser(done, last_group);
        now.last = lesser(done + (most_vectors - tracks) * lanes, last_group);
        for (index_t row = 0; row < s.rows.count; ++row)
            slide_row(static_cast<const typename Loader::input*>(source) + row * s.rows.step.source,
                      static_cast<output*>(target) + row * s.rows.step.target);
    }
}

} // namespace poolx::detail::host::inline POOLX_DETAIL_BUILD

#endif
