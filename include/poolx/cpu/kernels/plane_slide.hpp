// Small square windows on the two innermost axes, in one pass. Lanes are neighbouring windows. The kernel slides down a
// plane, and keeps in registers the merged rows that the next windows share. Its loads run over the ends of a row.
#pragma once

#include <poolx/cpu/kernels/algebras.hpp>
#include <poolx/cpu/kernels/slide_chains.hpp>
#include <poolx/cpu/simd/shuffles.hpp>

#ifdef POOLX_DETAIL_LANES

namespace poolx::detail::host::inline POOLX_DETAIL_BUILD {

/// What the borders at the sides of a plane do to a track.
template <class Algebra>
struct track_sides {
    using count = typename Algebra::count;
    static constexpr index_t lanes = Algebra::traits.lanes;

    /// For each tap, the lanes where it is no padding.
    raw<count> inside[largest_plane_window];
    bool are_met;
    /// By the rows of a window that do not count.
    decltype(std::declval<Algebra>().divisor(1)) divisors[largest_plane_window];

    [[gnu::noinline]] void find(const slide& s, index_t first_window) {
        const axis_geometry& g = s.across;
        const index_t start = g.start(first_window);
        are_met = start < 0 || start + (lesser(lanes, g.output) - 1) * g.stride + g.size > g.input;
        raw<count> counted{};
        for (index_t tap = 0; tap < g.size; ++tap) {
            const auto lanes_before = [&](index_t position) POOLX_DETAIL_INLINED {
                const index_t all = lesser(ceil_div(greater(position - start - tap, 0), g.stride), lanes);
                return host::lane_numbers<count>() < static_cast<count>(all);
            };
            inside[tap] = lanes_before(g.input) & ~lanes_before(0);
            if (g.stride == 2) inside[tap] = host::unscrambled(inside[tap]);
            counted -= lanes_before(s.across_counted.end) & ~lanes_before(s.across_counted.begin);
        }
        // Lanes beyond a short row must not divide by 0.
        counted -= counted == 0;
        for (index_t left_out = 0; left_out < g.size; ++left_out) {
            if constexpr (Algebra::traits.divides) {
                divisors[left_out] = Algebra(s.op).divisors(s.column_count * (g.size - left_out),
                                                            reinterpret_cast<const count*>(&counted), all_lanes{});
            } else {
                divisors[left_out] = Algebra(s.op).divisor(1);
            }
        }
    }
};

/// The planes and windows that all tracks slide over before any goes on.
struct plane_block {
    index_t first_plane;
    index_t planes;
    /// That of the source at which the first window starts.
    index_t row;
    index_t windows;
    std::uintptr_t to_prefetch;
    std::uint8_t rows_left_out[most_block_windows];

    POOLX_DETAIL_BOOKKEEPING void count_rows(const slide& s) {
        for (index_t o = 0, at = row; o < windows; ++o, at += s.windows.stride)
            rows_left_out[o] = static_cast<std::uint8_t>(greater(at + s.windows.size - s.counted.end, 0) +
                                                         greater(s.counted.begin - at, 0));
    }
};

/// Slides one track over a block. With `Layers`, a window has taps in two or three planes.
template <class Algebra, class Chain, index_t Size, index_t Stride, bool Layers, bool MeetsSides>
class plane_track {
    using vector = typename Algebra::vector;
    using input = typename Chain::input;
    using mask = raw<typename Algebra::count>;
    using taps = std::make_index_sequence<Size>;
    static constexpr index_t lanes = Algebra::traits.lanes;

public:
    static void run(const slide& s, plane_block& block, const track_sides<Algebra>& sides, const input* source,
                    typename Algebra::output* target, traffic& shared) {
        const Algebra algebra(s.op);
        const Chain chain(s);
        const plane_track track(s, sides);
        const offsets step = s.step;
        const bool is_short = s.across.output < lanes;
        // Windows that need no care: their rows end inside, and a short row may run over into the next.
        const index_t plain = lesser(greater(s.windows.input - block.row - Size + Stride, 0) / Stride,
                                     block.windows - (is_short ? 1 : 0));
        const auto is_inside = [&](index_t row) POOLX_DETAIL_INLINED {
            return static_cast<std::size_t>(block.row + row) < static_cast<std::size_t>(s.windows.input);
        };
        std::uintptr_t to_prefetch = block.to_prefetch;
        prefetcher::cursor ahead(shared, block.planes, block.windows * (Stride * Size * s.column_taps + 2));
        for (index_t plane = block.first_plane; plane < block.first_plane + block.planes; ++plane) {
            ahead.advance();
            const auto map = chain.map_for_plane(s.first_row + plane);
            const auto finish = chain.template finisher<true>(algebra, s.first_row + plane, 0);
            const input* from = std::exchange(source, source + s.rows.step.source);
            auto* to = std::exchange(target, target + s.rows.step.target);
            const auto next_row = [&](bool is_real) POOLX_DETAIL_INLINED {
                const input* const row = std::exchange(from, from + step.source);
                return is_real ? track.merged_row(row, map, taps{}) : host::identity_lanes<Algebra>();
            };
            vector rows[Size];
            POOLX_DETAIL_UNROLL
            for (index_t i = 0; i + Stride < Size; ++i) rows[i + Stride] = next_row(is_inside(i));
            const auto slide_to = [&](index_t window, bool is_plain) POOLX_DETAIL_INLINED {
                if constexpr (Stride == 2) prefetch(to_prefetch);
                POOLX_DETAIL_UNROLL
                for (index_t i = 0; i < Size; ++i)
                    rows[i] =
                        i + Stride < Size ? rows[i + Stride] : next_row(is_plain || is_inside(window * Stride + i));
                const vector windows = merged_windows(rows, taps{});
                const auto write = [&](auto used) POOLX_DETAIL_INLINED {
                    const auto& divisor = sides.divisors[Algebra::traits.divides ? block.rows_left_out[window] : 0];
                    finish(std::exchange(to, to + step.target), 0, windows, divisor, used, false);
                };
                is_plain || !is_short ? write(all_lanes{}) : write(s.across.output);
            };
            for (index_t window = 0; window < plain; ++window) slide_to(window, true);
            for (index_t window = plain; window < block.windows; ++window) slide_to(window, false);
        }
        block.to_prefetch = to_prefetch;
    }

private:
    /// Copies what the loops need, so that no store can change it.
    POOLX_DETAIL_INLINE plane_track(const slide& s, const track_sides<Algebra>& sides)
        : has_three_layers_(s.column_taps == 3), second_layer_(s.taps[Layers ? 1 : 0]),
          last_layer_(s.taps[s.column_taps - 1]) {
        POOLX_DETAIL_UNROLL
        for (index_t tap = 0; tap < Size; ++tap) inside_[tap] = sides.inside[tap];
    }

    /// The windows' taps in one row of every layer. The middle tap is never padding.
    template <class Map, std::size_t... Tap>
    POOLX_DETAIL_INLINE vector merged_row(const input* row, const Map& map,
                                          std::index_sequence<Tap...> /*taps*/) const {
        // At stride 2, a pair of vectors holds two taps.
        constexpr index_t loads = (Size + Stride - 1) / Stride * Stride;
        const auto start_of = [](index_t i) { return lesser(i / Stride * Stride, Size - Stride); };
        const auto load = [&](const input* layer, index_t i) POOLX_DETAIL_INLINED {
            const vector lifted = Chain::lift(layer + start_of(i) + i % Stride * lanes);
            return Layers ? map(lifted) : lifted;
        };
        vector v[loads];
        const input* const second = Layers ? host::opaque(row + second_layer_) : row;
        if (Layers && has_three_layers_) {
            const input* const third = host::opaque(row + last_layer_);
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
            return !MeetsSides || 2 * t + 1 == Size ? tap : host::or_identity<Algebra>(tap, inside_[t]);
        };
        return host::merge_all<Algebra>(tap_of(Tap)...);
    }

    template <std::size_t... Row>
    POOLX_DETAIL_INLINE static vector merged_windows(const vector* rows, std::index_sequence<Row...> /*rows*/) {
        const vector all = host::merge_all<Algebra>(rows[Row]...);
        return Stride == 1 ? all : host::unscrambled(all);
    }

    /// The processor does not foresee a walk down the columns. This takes as much of the next block as a window reads.
    POOLX_DETAIL_INLINE static void prefetch(std::uintptr_t& address) {
        constexpr index_t bytes = (Layers ? Stride : 1) * Stride * Stride * lanes * static_cast<index_t>(sizeof(input));
        for (index_t done = 0; done < bytes; done += cache_line)
            __builtin_prefetch(reinterpret_cast<const void*>(address + done)); // NOLINT(performance-no-int-to-ptr)
        address += bytes;
    }

    bool has_three_layers_;
    index_t second_layer_;
    index_t last_layer_;
    mask inside_[Size];
};

template <class Algebra, class Chain>
using plane_kernel = void(const slide&, plane_block&, const track_sides<Algebra>&, const typename Chain::input*,
                          typename Algebra::output*, traffic&);

template <class Algebra, class Chain, index_t Size, index_t Stride>
plane_kernel<Algebra, Chain>* plane_track_of([[maybe_unused]] const slide& s, [[maybe_unused]] bool meets_sides) {
    if constexpr (slides_planes(Size, Stride, 2, Chain::where)) {
        if (s.column_taps > 1) return plane_track<Algebra, Chain, Size, Stride, true, true>::run;
    }
    if constexpr (slides_planes(Size, Stride, 1, Chain::where)) {
        // At stride 1 few tracks meet no side.
        constexpr bool always_masks = Stride == 1 || Chain::where == chained::on_finishing;
        if (!meets_sides) return plane_track<Algebra, Chain, Size, Stride, false, always_masks>::run;
        return plane_track<Algebra, Chain, Size, Stride, false, true>::run;
    }
    return nullptr;
}

template <class Algebra, class Chain>
plane_kernel<Algebra, Chain>* choose_plane_track(const slide& s, bool meets_sides) {
    const index_t size = s.windows.size;
    if (s.windows.stride == 1) {
        return size == 2   ? host::plane_track_of<Algebra, Chain, 2, 1>(s, meets_sides)
               : size == 3 ? host::plane_track_of<Algebra, Chain, 3, 1>(s, meets_sides)
                           : host::plane_track_of<Algebra, Chain, largest_plane_window, 1>(s, meets_sides);
    }
    return size == 2 ? host::plane_track_of<Algebra, Chain, 2, 2>(s, meets_sides)
                     : host::plane_track_of<Algebra, Chain, 3, 2>(s, meets_sides);
}

template <class Algebra, class Chain>
void slide_planes(const slide& s, const void* source, void* target, traffic& shared) {
    constexpr index_t lanes = Algebra::traits.lanes;
    const index_t stride = s.windows.stride;
    const index_t tracks = (s.across.output + lanes - 1) / lanes;
    // The last track starts early.
    const auto first_window = [&s](index_t track) {
        return greater(lesser(track * lanes, s.across.output - lanes), 0);
    };
    // Only the first track and the last two can meet a side.
    track_sides<Algebra> kinds[4];
    const index_t alike = greater(tracks - 4, 0);
    for (index_t k = 0; k < tracks - alike; ++k) kinds[k].find(s, first_window(k < 2 ? k : k + alike));
    const auto at_a_side = host::choose_plane_track<Algebra, Chain>(s, true);
    const auto in_between = host::choose_plane_track<Algebra, Chain>(s, false);

    plane_block block;
    for (block.first_plane = 0; block.first_plane < s.rows.count; block.first_plane += s.block_rows) {
        block.planes = lesser(s.block_rows, s.rows.count - block.first_plane);
        for (index_t top = 0; top < s.windows.output; top += s.block_windows) {
            block.windows = lesser(s.block_windows, s.windows.output - top);
            block.row = top * stride - s.windows.before;
            if (Algebra::traits.divides && (block.first_plane == 0 || block.windows < s.windows.output))
                block.count_rows(s);
            const auto* const from = static_cast<const typename Chain::input*>(source) +
                                     block.first_plane * s.rows.step.source + block.row * s.step.source -
                                     s.across.before;
            auto* const to = static_cast<typename Algebra::output*>(target) + block.first_plane * s.rows.step.target +
                             top * s.step.target;
            block.to_prefetch = reinterpret_cast<std::uintptr_t>(from + (block.windows < s.windows.output
                                                                             ? block.windows * stride * s.step.source
                                                                             : block.planes * s.rows.step.source));
            for (index_t track = 0; track < tracks; ++track) {
                const index_t j = first_window(track);
                const track_sides<Algebra>& sides = kinds[track < 2 ? track : greater(track - alike, 1)];
                (sides.are_met ? at_a_side : in_between)(s, block, sides, from + j * stride, to + j, shared);
            }
        }
    }
}

} // namespace poolx::detail::host::inline POOLX_DETAIL_BUILD

#endif
