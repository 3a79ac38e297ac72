// Small square windows on the two innermost axes, in one pass. Lanes are neighbouring windows. The kernel slides down a
// plane, and keeps in registers the merged rows that the next windows share.
#pragma once

#include <poolx/cpu/kernels/algebras.hpp>
#include <poolx/cpu/kernels/loaders.hpp>
#include <poolx/cpu/simd/shuffles.hpp>

#ifdef POOLX_DETAIL_LANES

namespace poolx::detail::host::inline POOLX_DETAIL_BUILD {

/// With `Layers`, a window has taps in several planes.
template <class Algebra, class Loader, index_t Size, index_t Stride, bool Layers>
class plane_slider {
    using vector = typename Algebra::vector;
    using input = typename Loader::input;
    using output = typename Algebra::output;
    using count = typename Algebra::count;
    using taps = std::make_index_sequence<Size>;
    static constexpr index_t lanes = Algebra::traits.lanes;

    /// What the borders at the sides do to a track.
    struct sides {
        raw<count> inside[Size];
        bool are_met;
        /// By the rows that do not count.
        decltype(std::declval<Algebra>().divisor(1)) divisors[Size];
    };

    /// The planes and windows that all tracks slide over before any goes on.
    struct block {
        index_t first_plane;
        index_t planes;
        /// That of the source at which the first window starts.
        index_t row;
        index_t windows;
        std::uintptr_t to_prefetch;
        std::uint8_t rows_left_out[most_block_windows];
    };

public:
    [[gnu::noinline]] static void run(const slide& s, const void* source, void* target, traffic& shared) {
        const index_t tracks = (s.across.output + lanes - 1) / lanes;
        // The last track starts early.
        const auto first_window = [&s](index_t track) {
            return greater(lesser(track * lanes, s.across.output - lanes), 0);
        };
        // Only the first track and the last two can meet a side.
        sides kinds[4];
        const index_t alike = greater(tracks - 4, 0);
        for (index_t k = 0; k < tracks - alike; ++k) find_sides(s, first_window(k < 2 ? k : k + alike), kinds[k]);
        block b;
        for (b.first_plane = 0; b.first_plane < s.rows.count; b.first_plane += s.block_rows) {
            b.planes = lesser(s.block_rows, s.rows.count - b.first_plane);
            for (index_t top = 0; top < s.windows.output; top += s.block_windows) {
                b.windows = lesser(s.block_windows, s.windows.output - top);
                b.row = top * Stride - s.windows.before;
                if (Algebra::traits.divides && (b.first_plane == 0 || b.windows < s.windows.output)) count_rows(s, b);
                const input* const from = static_cast<const input*>(source) + b.first_plane * s.rows.step.source +
                                          b.row * s.step.source - s.across.before;
                output* const to =
                    static_cast<output*>(target) + b.first_plane * s.rows.step.target + top * s.step.target;
                b.to_prefetch = reinterpret_cast<std::uintptr_t>(from + b.planes * b.windows * Stride * s.step.source);
                for (index_t track = 0; track < tracks; ++track) {
                    const index_t j = first_window(track);
                    const sides& borders = kinds[track < 2 ? track : greater(track - alike, 1)];
                    // At stride 1 few tracks meet no side.
                    (borders.are_met ? slide_track<true>
                                     : slide_track < Stride == 1 >)(s, b, borders, from + j * Stride, to + j, shared);
                }
            }
        }
    }

private:
    POOLX_DETAIL_BOOKKEEPING static void count_rows(const slide& s, block& b) {
        for (index_t o = 0, at = b.row; o < b.windows; ++o, at += Stride)
            b.rows_left_out[o] =
                static_cast<std::uint8_t>(greater(at + Size - s.counted.end, 0) + greater(s.counted.begin - at, 0));
    }

    [[gnu::noinline]] static void find_sides(const slide& s, index_t first, sides& found) {
        const index_t start = first * Stride - s.across.before;
        found.are_met = start < 0 || start + (lesser(lanes, s.across.output) - 1) * Stride + Size > s.across.input;
        raw<count> counted{};
        for (index_t tap = 0; tap < Size; ++tap) {
            const auto lanes_before = [&](index_t position) POOLX_DETAIL_INLINED {
                const index_t all = lesser(greater(position - start - tap + Stride - 1, 0) / Stride, lanes);
                return host::lane_numbers<count>() < static_cast<count>(all);
            };
            found.inside[tap] = in_order(lanes_before(s.across.input) & ~lanes_before(0));
            counted -= lanes_before(s.across_counted.end) & ~lanes_before(s.across_counted.begin);
        }
        if constexpr (Algebra::traits.divides) {
            counted -= counted == 0;
            for (index_t rows = 1; rows <= Size; ++rows)
                found.divisors[Size - rows] = Algebra(s.op).divisors(
                    s.column_count * rows, reinterpret_cast<const count*>(&counted), all_lanes{});
        } else {
            found.divisors[0] = Algebra(s.op).divisor(1);
        }
    }

    /// A function of its own, or GCC would keep the outer loops' values in registers instead of its own.
    template <bool Masks>
    [[gnu::noinline]] static void slide_track(const slide& s, block& b, const sides& borders, const input* source,
                                              output* target, traffic& shared) {
        const Algebra algebra(s.op);
        const Loader loader(s);
        const offsets step = s.step;
        const index_t layers[]{s.column_taps, Layers ? s.taps[1] : 0, Layers ? s.taps[s.column_taps - 1] : 0};
        raw<count> inside[Size];
        POOLX_DETAIL_UNROLL
        for (index_t tap = 0; tap < Size; ++tap) inside[tap] = borders.inside[tap];
        std::uintptr_t to_prefetch = b.to_prefetch;
        // Windows that need no care: their rows end inside, and another follows that a short row may run over into.
        const index_t plain = lesser(greater(s.windows.input - b.row - Size + Stride, 0) / Stride,
                                     b.windows - (s.across.output < lanes ? 1 : 0));
        prefetcher::cursor ahead(shared, b.planes, b.windows * (Stride * Size * s.column_taps + 2));
        for (index_t plane = b.first_plane; plane < b.first_plane + b.planes; ++plane) {
            ahead.advance();
            const auto map = loader.map_for_plane(s.first_row + plane);
            const input* from = std::exchange(source, source + s.rows.step.source);
            output* to = std::exchange(target, target + s.rows.step.target);
            const auto next_row = [&](bool is_inside) POOLX_DETAIL_INLINED {
                const input* const row = std::exchange(from, from + step.source);
                return is_inside ? merged_row<Masks>(row, layers, map, inside, taps{})
                                 : host::identity_lanes<Algebra>();
            };
            const auto is_inside = [&](index_t row) POOLX_DETAIL_INLINED {
                return static_cast<std::size_t>(b.row + row) < static_cast<std::size_t>(s.windows.input);
            };
            vector rows[Size];
            POOLX_DETAIL_UNROLL
            for (index_t i = 0; i + Stride < Size; ++i) rows[i + Stride] = next_row(is_inside(i));
            const auto slide_to = [&](index_t window, bool is_plain) POOLX_DETAIL_INLINED {
                if constexpr (Stride == 2 && !Layers) prefetch(to_prefetch);
                POOLX_DETAIL_UNROLL
                for (index_t i = 0; i < Size; ++i)
                    rows[i] =
                        i + Stride < Size ? rows[i + Stride] : next_row(is_plain || is_inside(window * Stride + i));
                const vector windows = in_order(merged_rows(rows, taps{}));
                const auto finish = [&](auto used) POOLX_DETAIL_INLINED {
                    const auto& divisor = borders.divisors[Algebra::traits.divides ? b.rows_left_out[window] : 0];
                    algebra.finish(std::exchange(to, to + step.target), nullptr, 0, windows, divisor, used, false);
                };
                is_plain || s.across.output >= lanes ? finish(all_lanes{}) : finish(s.across.output);
            };
            for (index_t window = 0; window < plain; ++window) slide_to(window, true);
            for (index_t window = plain; window < b.windows; ++window) slide_to(window, false);
        }
        b.to_prefetch = to_prefetch;
    }

    template <std::size_t... Row>
    POOLX_DETAIL_INLINE static vector merged_rows(const vector* rows, std::index_sequence<Row...> /*rows*/) {
        return host::merge_all<Algebra>(rows[Row]...);
    }

    /// The windows' taps in one row of every layer. `layers` is their number, and where the second and the last lie.
    /// The middle tap is never padding.
    template <bool Masks, class Map, std::size_t... Tap>
    POOLX_DETAIL_INLINE static vector merged_row(const input* row, const index_t* layers, const Map& map,
                                                 const raw<count>* inside, std::index_sequence<Tap...> /*taps*/) {
        // At stride 2, a pair of vectors holds two taps.
        constexpr index_t loads = (Size + Stride - 1) / Stride * Stride;
        const auto start_of = [](index_t i) { return lesser(i / Stride * Stride, Size - Stride); };
        const auto load = [&](const input* layer, index_t i) POOLX_DETAIL_INLINED {
            const vector lifted = Loader::lift(layer + start_of(i) + i % Stride * lanes);
            return Layers ? map(lifted) : lifted;
        };
        vector v[loads];
        const input* const second = Layers ? host::opaque(row + layers[1]) : row;
        const input* const third = Layers ? host::opaque(row + layers[2]) : row;
        if (Layers && layers[0] == 3) {
            POOLX_DETAIL_UNROLL
            for (index_t i = 0; i < loads; ++i)
                v[i] = host::merge_all<Algebra>(load(row, i), load(second, i), load(third, i));
        } else {
            POOLX_DETAIL_UNROLL
            for (index_t i = 0; i < loads; ++i)
                v[i] = Layers ? Algebra::merge(load(row, i), load(second, i)) : load(row, i);
        }
        const auto tap_of = [&](index_t t) POOLX_DETAIL_INLINED {
            vector tap = v[t];
            if constexpr (Stride == 2) {
                const vector* const pair = v + t / 2 * 2;
                tap = t == start_of(t) ? host::alternate_lanes<0>(pair[0], pair[1])
                                       : host::alternate_lanes<1>(pair[0], pair[1]);
            }
            // There are fewer taps than loads.
            if constexpr (!Layers) tap = map(tap);
            return !Masks || 2 * t + 1 == Size ? tap : host::or_identity<Algebra>(tap, inside[t]);
        };
        return host::merge_all<Algebra>(tap_of(Tap)...);
    }

    /// The processor does not foresee a walk down the columns. It takes as much as a track's window has newly read.
    POOLX_DETAIL_INLINE static void prefetch(std::uintptr_t& address) {
        constexpr index_t bytes = Stride * Stride * lanes * static_cast<index_t>(sizeof(input));
        for (index_t done = 0; done < bytes; done += cache_line)
            __builtin_prefetch(reinterpret_cast<const void*>(address + done)); // NOLINT(performance-no-int-to-ptr)
        address += bytes;
    }

    /// Splitting lanes into the even and the odd ones swaps some, and this swaps them back.
    template <class V>
    POOLX_DETAIL_INLINE static V in_order(const V& v) {
        return Stride == 1 ? v : host::unscrambled(v);
    }
};

/// A loader that maps has only stride 2, since at stride 1 it would map each element again for every tap.
template <class Algebra, class Loader>
void slide_planes(const slide& s, const void* source, void* target, traffic& shared) {
    const auto run = [&]<index_t Size, index_t Stride>() {
        if (s.column_taps == 1)
            return plane_slider<Algebra, Loader, Size, Stride, false>::run(s, source, target, shared);
        if constexpr (slides_layers(Size, Loader::maps))
            plane_slider<Algebra, Loader, Size, Stride, true>::run(s, source, target, shared);
    };
    const index_t size = s.windows.size;
    if (s.windows.stride == 2) return size == 2 ? run.template operator()<2, 2>() : run.template operator()<3, 2>();
    if constexpr (!Loader::maps) {
        if (size == 2) return run.template operator()<2, 1>();
        size == 3 ? run.template operator()<3, 1>() : run.template operator()<5, 1>();
    }
}

} // namespace poolx::detail::host::inline POOLX_DETAIL_BUILD

#endif
