// Short windows with vectors of channels behind them, in one pass. The kernel slides along a row, a stride at a time,
// and carries what the next windows share in the first-level cache. So it reads each row of the source in order.
#pragma once

#include <poolx/cpu/kernels/algebras.hpp>
#include <poolx/cpu/kernels/slide_chains.hpp>

#ifdef POOLX_DETAIL_LANES

namespace poolx::detail::host::inline POOLX_DETAIL_BUILD {

/// Some channels of a slide's rows.
template <class Algebra, class Chain>
struct channel_block {
    const typename Chain::input* source;
    typename Algebra::output* target;
    // The channels at which the first and the last group of tracks start.
    index_t first;
    index_t last;
    index_t groups;
    /// For each group, a ring of the strides that it carries.
    typename Algebra::vector* rings;
    bool streamed;
};

/// What a kernel knows of its windows when it is compiled: the strides that they carry, or `most_carried` for any
/// number over 2; and unless they are 0, the taps of their heads and of the rest of those strides.
template <index_t Carried, index_t Head = 0, index_t Rest = 0>
struct windows_with {
    static constexpr index_t carried = Carried;
    static constexpr index_t head_taps = Head;
    static constexpr index_t taps = Head + Rest;

    static bool have_these_taps(const slide& s, const stretch& now) {
        return now.first >= 0 && now.begin == 0 && now.middle * s.column_taps == Head &&
               now.end * s.column_taps == taps;
    }
};

/// The tracks T share the loops over the taps, which are unrolled if those are known.
template <class Algebra, class Chain, class Windows, index_t... T>
[[gnu::noinline]] void slide_stretches(const slide& s, const channel_block<Algebra, Chain>& block, interval rows,
                                       std::span<const stretch> stretches, traffic& shared) {
    using vector = typename Algebra::vector;
    constexpr index_t lanes = Algebra::traits.lanes;
    constexpr index_t tracks = sizeof...(T);
    const Algebra algebra(s.op);
    const Chain chain(s);
    // Copies, which no store can change.
    const index_t first = block.first;
    const index_t last = block.last;
    const offsets step{s.windows.stride * s.step.source, s.step.target, 0};
    const bool streamed = sizeof(*block.target) == sizeof(typename Algebra::state) && block.streamed;
    const index_t carried = Windows::carried < most_carried ? Windows::carried : s.carried;
    // In a row that is shorter than a group, the last track starts early.
    const index_t places[]{(T + 1 < tracks ? T * lanes : lesser(s.length, tracks * lanes) - lanes)...};

    const index_t row_windows = stretches.back().first + stretches.back().windows - stretches.front().first;
    // Windows that share nothing need their memory so fast that it must be asked for evenly.
    constexpr bool paces_by_groups = Windows::carried == 0;
    prefetcher::cursor ahead(shared, (rows.end - rows.begin) * row_windows * (paces_by_groups ? block.groups : 1),
                             (paces_by_groups ? 1 : block.groups) * tracks * (s.column_taps * s.windows.stride + 2));
    const auto slide_over = [&](index_t row, const stretch& now, const index_t* begin, const index_t* middle,
                                const index_t* end) POOLX_DETAIL_INLINED {
        const auto divisor = algebra.divisor(now.counted * s.column_count);
        const bool has_targets = Windows::taps > 0 || now.first >= 0;
        const index_t first_window = greater(now.first, 0);
        const auto* head = block.source + row * s.rows.step.source + now.head * s.step.source;
        auto* target = block.target + row * s.rows.step.target + first_window * step.target;
        index_t oldest = carried > 1 ? now.oldest : 0;
        for (index_t window = first_window, stop = window + now.windows; window < stop; ++window) {
            if constexpr (!paces_by_groups) ahead.advance();
            const auto finish = chain.template finisher<false>(algebra, row, window);
            index_t by_age[Windows::carried + 1]{};
            for (index_t age = 0; age < carried && carried > 1; ++age)
                by_age[age] = (oldest + age - (oldest + age < carried ? 0 : carried)) * tracks;
            vector* ring = block.rings;
            for (index_t j = first;; j = lesser(j + tracks * lanes, last), ring += carried * tracks) {
                if constexpr (paces_by_groups) ahead.advance();
                const auto* const source = host::opaque(head + j);
                const decltype(chain.map_for_channels(0)) maps[]{chain.map_for_channels(j + places[T])...};
                const auto tap = [&](const index_t* offset) POOLX_DETAIL_INLINED {
                    return [&, from = host::opaque(source + *offset)](index_t t)
                               POOLX_DETAIL_INLINED { return maps[t](Chain::lift(from + places[t])); };
                };
                vector v[]{(static_cast<void>(T), host::identity_lanes<Algebra>())...};
                if (begin < middle) [[likely]] {
                    const auto load = tap(begin);
                    ((v[T] = load(T)), ...);
                    host::merge_each<Algebra>(v, begin + 1, middle, tap);
                }
                if (has_targets) {
                    vector all[]{v[T]...};
                    host::merge_each<Algebra>(all, index_t{0}, carried, [&](index_t age) POOLX_DETAIL_INLINED {
                        return [own = ring + by_age[age]](index_t t) POOLX_DETAIL_INLINED { return own[t]; };
                    });
                    const auto write = [&](bool past_cache) POOLX_DETAIL_INLINED {
                        (finish(target + j + places[T], j + places[T], all[T], divisor, all_lanes{}, past_cache), ...);
                    };
                    streamed ? write(true) : write(false);
                }
                if (carried > 0) {
                    host::merge_each<Algebra>(v, middle, end, tap);
                    ((ring[by_age[0] + T] = v[T]), ...);
                }
                if (j == last) break;
            }
            head += step.source;
            target += step.target;
            oldest = oldest + 1 < carried ? oldest + 1 : 0;
        }
    };

    if constexpr (Windows::taps > 0) {
        index_t taps[Windows::taps];
        POOLX_DETAIL_UNROLL
        for (index_t t = 0; t < Windows::taps; ++t) taps[t] = s.taps[t];
        slide_over(rows.begin, stretches.front(), taps, taps + Windows::head_taps, taps + Windows::taps);
    } else {
        const auto taps_from = [&s](index_t column) POOLX_DETAIL_INLINED { return s.taps + column * s.column_taps; };
        for (index_t row = rows.begin; row < rows.end; ++row) {
            for (const stretch& now : stretches)
                slide_over(row, now, taps_from(now.begin), taps_from(now.middle), taps_from(now.end));
        }
    }
}

template <class Algebra, class Chain, index_t Carried, index_t... T>
void slide_block(const slide& s, const channel_block<Algebra, Chain>& block, traffic& shared) {
    const auto slide_any = host::slide_stretches<Algebra, Chain, windows_with<Carried>, T...>;
    const std::span<const stretch> all = s.stretches;
    // Other types spend more of their time on their taps, and would take as long again to compile.
    if constexpr (std::same_as<typename Chain::input, float> && (Carried == 1 || Carried == 2)) {
        using squares_of_3 = windows_with<Carried, 3, Carried == 1 ? 3 : 0>;
        // Fewer groups do not make up for the calls.
        constexpr index_t least_groups = 16;
        std::size_t i = 0;
        while (i + 1 < all.size() && all[i].windows == 1) ++i;
        if (all[i].windows * block.groups >= least_groups && squares_of_3::have_these_taps(s, all[i])) {
            for (interval row{0, 1}; row.begin < s.rows.count; row.begin = row.end++) {
                slide_any(s, block, row, all.first(i), shared);
                host::slide_stretches<Algebra, Chain, squares_of_3, T...>(s, block, row, all.subspan(i, 1), shared);
                if (i + 1 < all.size()) slide_any(s, block, row, all.subspan(i + 1), shared);
            }
            return;
        }
    }
    slide_any(s, block, {0, s.rows.count}, all, shared);
}

template <class Algebra, class Chain, index_t... T>
void slide_tracks(const slide& s, const void* source, void* target, traffic& shared) {
    using output = typename Algebra::output;
    constexpr index_t tracks = sizeof...(T);
    constexpr index_t width = tracks * Algebra::traits.lanes;
    // Of a row's channels at a time, so that what is carried stays in the first-level cache.
    constexpr index_t ring_vectors = 12288 / vector_bytes;
    typename Algebra::vector rings[ring_vectors];
    const index_t groups = (s.length + width - 1) / width;
    const index_t most_groups =
        groups * tracks * s.carried <= ring_vectors ? groups : ring_vectors / (tracks * s.carried);
    const bool streamed =
        shared.takes_streamed(target, (s.length | s.step.target | s.rows.step.target) * index_t{sizeof(output)});
    // The last group starts early.
    const auto start_of = [&s](index_t group) { return lesser(group * width, greater(s.length - width, 0)); };
    for (index_t done = 0; done < groups; done += most_groups) {
        const index_t count = lesser(most_groups, groups - done);
        const channel_block<Algebra, Chain> block{static_cast<const typename Chain::input*>(source),
                                                  static_cast<output*>(target),
                                                  start_of(done),
                                                  start_of(done + count - 1),
                                                  count,
                                                  rings,
                                                  streamed};
        constexpr index_t most = most_carried_with(Chain::where);
        (s.carried == 0   ? host::slide_block<Algebra, Chain, 0, T...>
         : s.carried == 1 ? host::slide_block<Algebra, Chain, 1, T...>
         : s.carried == 2 ? host::slide_block<Algebra, Chain, 2, T...>
                          : host::slide_block<Algebra, Chain, most, T...>)(s, block, shared);
    }
}

template <class Algebra, class Chain>
void slide_rows(const slide& s, const void* source, void* target, traffic& shared) {
    if constexpr (Chain::where == chained::on_loading) {
        // A loader needs registers for its operands.
        host::slide_tracks<Algebra, Chain, 0, 1>(s, source, target, shared);
    } else if constexpr (Chain::where == chained::on_finishing) {
        host::slide_tracks<Algebra, Chain, 0, 1, 2, 3>(s, source, target, shared);
    } else {
        // Starting on a group takes as long as a track does.
        const index_t vectors = (s.length + Algebra::traits.lanes - 1) / Algebra::traits.lanes;
        if ((vectors + 2) / 3 * 4 < (vectors + 3) / 4 * 5)
            return host::slide_tracks<Algebra, Chain, 0, 1, 2>(s, source, target, shared);
        host::slide_tracks<Algebra, Chain, 0, 1, 2, 3>(s, source, target, shared);
    }
}

} // namespace poolx::detail::host::inline POOLX_DETAIL_BUILD

#endif
