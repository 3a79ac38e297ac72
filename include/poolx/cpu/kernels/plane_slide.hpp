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

public:
    [[gnu::noinline]] static void run(const slide& s, const void* source, void* target, traffic& shared) {
        plane_slider(s).slide_all(static_cast<const input*>(source), static_cast<output*>(target), shared);
    }

private:
    POOLX_DETAIL_INLINE explicit plane_slider(const slide& s) : s_(s), algebra_(s.op), loader_(s) {}

    /// The last track starts early.
    POOLX_DETAIL_INLINE index_t first_window(index_t number) const {
        return greater(lesser(number * lanes, s_.across.output - lanes), 0);
    }

    POOLX_DETAIL_INLINE void slide_all(const input* source, output* target, traffic& shared) const {
        const index_t tracks = (s_.across.output + lanes - 1) / lanes;
        // Only the first track and the last two can meet a side.
        sides kinds[4];
        const index_t alike = greater(tracks - 4, 0);
        for (index_t k = 0; k < tracks - alike; ++k) find_sides(s_, first_window(k < 2 ? k : k + alike), kinds[k]);
        std::uint8_t rows_left_out[most_block_windows];
        prefetcher::cursor ahead(shared, s_.rows.count * s_.windows.output * tracks,
                                 Stride * Size * s_.column_taps + 2);
        for (index_t plane = 0; plane < s_.rows.count; plane += s_.block_rows) {
            const index_t planes = lesser(s_.block_rows, s_.rows.count - plane);
            for (index_t top = 0; top < s_.windows.output; top += s_.block_windows) {
                const index_t windows = lesser(s_.block_windows, s_.windows.output - top);
                const index_t row = top * Stride - s_.windows.before;
                if (Algebra::traits.divides && (plane == 0 || windows < s_.windows.output)) {
                    for (index_t o = 0, at = row; o < windows; ++o, at += Stride)
                        rows_left_out[o] = static_cast<std::uint8_t>(greater(at + Size - s_.counted.end, 0) +
                                                                     greater(s_.counted.begin - at, 0));
                }
                const input* const from =
                    source + plane * s_.rows.step.source + row * s_.step.source - s_.across.before;
                output* const to = target + plane * s_.rows.step.target + top * s_.step.target;
                auto next_block = reinterpret_cast<std::uintptr_t>(from + planes * windows * Stride * s_.step.source);
                for (index_t t = 0; t < tracks; ++t) {
                    const index_t j = first_window(t);
                    track now{from + j * Stride, to + j,        row,
                              windows,           rows_left_out, kinds[t < 2 ? t : greater(t - alike, 1)]};
                    const auto slide_each = [&](auto masks) POOLX_DETAIL_INLINED {
                        for (index_t p = plane; p < plane + planes; ++p) {
                            slide_down<masks>(now, loader_.map_for_plane(s_.first_row + p), ahead, next_block, taps{});
                            now.source += s_.rows.step.source;
                            now.target += s_.rows.step.target;
                        }
                    };
                    Stride == 1 || now.borders.are_met ? slide_each(std::true_type{}) : slide_each(std::false_type{});
                }
            }
        }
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
        }
    }

    /// The windows of one track in one block.
    struct track {
        const input* source;
        output* target;
        /// That of the source.
        index_t row;
        index_t windows;
        const std::uint8_t* rows_left_out;
        const sides& borders;
    };

    template <bool Masks, class Map, std::size_t... Tap>
    POOLX_DETAIL_INLINE void slide_down(const track& t, const Map& map, prefetcher::cursor& ahead, std::uintptr_t& next_block,
                                        std::index_sequence<Tap...> all) const {
        const raw<count> inside[]{t.borders.inside[Tap]...};
        const input* from = t.source;
        index_t rows_left = s_.windows.input - t.row;
        const auto next_row = [&](bool is_padding) POOLX_DETAIL_INLINED {
            const input* const row = std::exchange(from, from + s_.step.source);
            if (--rows_left < 0 || is_padding) [[unlikely]]
                return host::identity_lanes<Algebra>();
            return merged_row<Masks>(row, map, inside, all);
        };
        vector rows[Size];
        POOLX_DETAIL_UNROLL
        for (index_t i = 0; i + Stride < Size; ++i) rows[i + Stride] = next_row(t.row + i < 0);
        output* to = t.target;
        output* const last = to + (t.windows - 1) * s_.step.target;
        for (const std::uint8_t* left_out = t.rows_left_out;; ++left_out, to += s_.step.target) {
            ahead.advance();
            if constexpr (Stride == 2 && !Layers) prefetch(next_block);
            POOLX_DETAIL_UNROLL
            for (index_t i = 0; i < Size; ++i) rows[i] = i + Stride < Size ? rows[i + Stride] : next_row(false);
            const vector windows = in_order(host::merge_all<Algebra>(rows[Tap]...));
            const auto finish = [&](auto used) POOLX_DETAIL_INLINED {
                if constexpr (Algebra::traits.divides) {
                    algebra_.finish(to, nullptr, 0, windows, t.borders.divisors[*left_out], used, false);
                } else {
                    algebra_.finish(to, nullptr, 0, windows, algebra_.divisor(1), used, false);
                }
            };
            // A row that is shorter than a vector runs over into the next one.
            if (to == last) [[unlikely]]
                return s_.across.output < lanes ? finish(s_.across.output) : finish(all_lanes{});
            finish(all_lanes{});
        }
    }

    /// The windows' taps in one row of every layer. The middle tap is never padding.
    template <bool Masks, class Map, std::size_t... Tap>
    POOLX_DETAIL_INLINE vector merged_row(const input* row, const Map& map, const raw<count>* inside,
                                          std::index_sequence<Tap...> /*taps*/) const {
        // At stride 2, a pair of vectors holds two taps.
        constexpr index_t loads = (Size + Stride - 1) / Stride * Stride;
        const auto start_of = [](index_t i) { return lesser(i / Stride * Stride, Size - Stride); };
        const auto load = [&](const input* layer, index_t i) POOLX_DETAIL_INLINED {
            const vector lifted = Loader::lift(layer + start_of(i) + i % Stride * lanes);
            return Layers ? map(lifted) : lifted;
        };
        vector v[loads];
        const input* const second = Layers ? host::opaque(row + s_.taps[1]) : row;
        const input* const third = Layers ? host::opaque(row + s_.taps[s_.column_taps - 1]) : row;
        if (Layers && s_.column_taps == 3) {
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

    /// A copy, which no store can change.
    const slide s_;
    const Algebra algebra_;
    const Loader loader_;
};

/// A loader that maps has only stride 2, since at stride 1 it would map each element again for every tap.
template <class Algebra, class Loader>
void slide_planes(const slide& s, const void* source, void* target, traffic& shared) {
    const auto run = [&]<index_t Size, index_t Stride>() {
        if (s.column_taps == 1) return plane_slider<Algebra, Loader, Size, Stride, false>::run(s, source, target, shared);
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
