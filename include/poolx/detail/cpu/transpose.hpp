// Copies that change the order of axes.
#pragma once

#include <poolx/detail/cpu/copy.hpp>

#include <bit>

namespace poolx::detail::inline POOLX_DETAIL_BUILD::host {

#ifdef POOLX_DETAIL_LANES

/// Moves `Ways` interleaved sequences to a row each (`Split`), or back. `packed` is the distance between the
/// vectors of the interleaved side, and `apart` between the rows.
template <class Bits, index_t Ways, bool Split>
[[gnu::noinline]] void weave(const Bits* from, Bits* to, index_t length, index_t packed, index_t apart,
                             traffic& shared) {
    constexpr index_t lanes = lanes_of<Bits>;
    constexpr index_t half = Ways / 2;
    const index_t pitch = packed * Ways / lanes;
    constexpr auto size = static_cast<index_t>(sizeof(Bits));
    // Lines that are streamed in pieces must be few at a time.
    const bool streamed = (!Split || Ways <= 2 || vector_bytes == cache_line) &&
                          shared.streams_lines(to, length * size, Split ? apart * size : 0);
    prefetcher::cursor ahead(shared, (length + lanes - 1) / lanes, 3 * Ways);
    for (index_t next = 0; next < length; next += lanes) {
        const index_t j = lesser(next, length - lanes);
        ahead.advance();
        batch<Bits> v[Ways];
        POOLX_DETAIL_UNROLL
        for (index_t i = 0; i < Ways; ++i)
            v[i] = host::load_lanes<Bits>(from + (Split ? j * pitch + i * packed : j + i * apart));
        POOLX_DETAIL_UNROLL
        for (index_t round = 1; round < Ways; round *= 2) {
            batch<Bits> w[Ways];
            POOLX_DETAIL_UNROLL
            for (index_t i = 0; i < half; ++i) {
                if constexpr (Split) {
                    w[i] = host::shuffled<evens>(v[2 * i], v[2 * i + 1]);
                    w[half + i] = host::shuffled<odds>(v[2 * i], v[2 * i + 1]);
                } else {
                    w[2 * i] = host::shuffled<zip_low>(v[i], v[half + i]);
                    w[2 * i + 1] = host::shuffled<zip_high>(v[i], v[half + i]);
                }
            }
            POOLX_DETAIL_UNROLL
            for (index_t i = 0; i < Ways; ++i) v[i] = w[i];
        }
        POOLX_DETAIL_UNROLL
        for (index_t i = 0; i < Ways; ++i)
            host::store_or_stream(to + (Split ? j + i * apart : j * pitch + i * packed), v[i], all_lanes{}, streamed);
    }
}

/// Transposes with vectors if it can. `writing` is the loop along the target's rows, `reading` along the source's.
template <class Bits, index_t Ways = 2>
bool transpose_by_lanes(const Bits* from, Bits* to, const copy_loop& writing, const copy_loop& reading,
                        traffic& ahead) {
    constexpr index_t lanes = lanes_of<Bits>;
    if (Ways == lanes && writing.count >= lanes && reading.count >= lanes) {
        for (index_t next = 0; next < reading.count; next += lanes) {
            const index_t i = lesser(next, reading.count - lanes);
            host::weave<Bits, Ways, true>(from + i, to + i * reading.step[1], writing.count, writing.step[0],
                                          reading.step[1], ahead);
        }
    } else if (reading.count == Ways && writing.step[0] == Ways && writing.count >= lanes) {
        host::weave<Bits, Ways, true>(from, to, writing.count, lanes, reading.step[1], ahead);
    } else if (writing.count == Ways && reading.step[1] == Ways && reading.count >= lanes) {
        host::weave<Bits, Ways, false>(from, to, reading.count, lanes, writing.step[0], ahead);
    } else if constexpr (Ways < lanes && Ways < 16) {
        return host::transpose_by_lanes<Bits, 2 * Ways>(from, to, writing, reading, ahead);
    } else {
        return false;
    }
    return true;
}

#endif

inline constexpr index_t staging_bytes = 8192;

/// Streams groups of short rows that are neighbours in the target, by way of a buffer in the nearest cache.
POOLX_DETAIL_BOOKKEEPING inline void stream_groups(const std::byte* from, std::byte* to, index_t bytes, copy_loop rows,
                                                   copy_loop groups, traffic& ahead) {
    alignas(cache_line) std::byte staged[staging_bytes];
    // A power of two keeps the batches on cache lines.
    const auto batch = static_cast<index_t>(std::bit_floor(static_cast<std::size_t>(staging_bytes / groups.step[1])));
    for (index_t first = 0; first < groups.count; first += batch) {
        const copy_loop some{lesser(batch, groups.count - first), {groups.step[0], groups.step[1]}};
        const copy_loop& inner = some.count > rows.count ? some : rows;
        const copy_loop& outer = some.count > rows.count ? rows : some;
        for (index_t i = 0; i < outer.count; ++i)
            copy_rows(from + first * groups.step[0] + i * outer.step[0], staged + i * outer.step[1], bytes, inner,
                      false, ahead);
        copy_rows(staged, to + first * groups.step[1], some.count * groups.step[1], {}, false, ahead);
    }
}

/// Copies along these axes, in whichever order suits memory.
template <class T, std::size_t R>
POOLX_DETAIL_BOOKKEEPING void copy_axes(const T* from, T* to, copy_loop (&axes)[R], traffic& ahead) {
    for (std::size_t i = 1; i < R; ++i) {
        for (std::size_t j = i; j > 0 && axes[j].step[1] < axes[j - 1].step[1]; --j) std::swap(axes[j], axes[j - 1]);
    }
    loop_nest<2, R> nest;
    for (const copy_loop& axis : axes) nest.wrap(axis);

    copy_loop* loops = nest.loops;
    if constexpr (std::is_trivially_copyable_v<T>) {
        constexpr auto size = static_cast<index_t>(sizeof(T));
        const index_t length = loops[0].count;
        const index_t group = length * loops[1].count;
        if (ahead.streams_to(to) && length > 1 && length * size % cache_line != 0 && loops[1].step[1] == length &&
            loops[2].step[1] == group && group * size <= staging_bytes / 4) {
            const auto in_bytes = [](const copy_loop& l) {
                return copy_loop{l.count, {l.step[0] * size, l.step[1] * size}};
            };
            return nest.for_each_outer(3, [&](const index_t* at) {
                host::stream_groups(reinterpret_cast<const std::byte*>(from + at[0]),
                                    reinterpret_cast<std::byte*>(to + at[1]), length * size, in_bytes(loops[1]),
                                    in_bytes(loops[2]), ahead);
            });
        }
    }
    std::size_t reading = 2;
    while (reading < nest.depth && loops[reading].step[0] != 1) ++reading;
    if (loops[0].count > 1 || loops[1].step[1] != 1 || reading >= nest.depth)
        return host::copy_nest(from, to, nest, ahead);

    for (; reading > 2; --reading) std::swap(loops[reading], loops[reading - 1]);
    loop_nest<2, 0> plane;
    plane.wrap(loops[1]);
    plane.wrap(loops[2]);
    nest.for_each_outer(3, [&](const index_t* at) {
#ifdef POOLX_DETAIL_LANES
        if constexpr (std::is_trivially_copyable_v<T> && std::has_single_bit(sizeof(T)) && sizeof(T) <= 8) {
            using bits = sized_integer<sizeof(T), false>;
            if (host::transpose_by_lanes(reinterpret_cast<const bits*>(from + at[0]),
                                         reinterpret_cast<bits*>(to + at[1]), loops[1], loops[2], ahead))
                return;
        }
#endif
        host::copy_nest(from + at[0], to + at[1], plane, ahead, loops[1].step[0] == loops[2].count);
    });
}

} // namespace poolx::detail::inline POOLX_DETAIL_BUILD::host
