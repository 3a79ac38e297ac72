// Copies that change the order of axes.
#pragma once

#include <poolx/detail/cpu/copy.hpp>

#include <bit>

namespace poolx::detail::inline POOLX_DETAIL_BUILD::host {

#ifdef POOLX_DETAIL_LANES

/// Sorts the lanes of `Ways` vectors by their number modulo `Ways` (`Split`), or back.
template <bool Split, class V, std::size_t Ways>
POOLX_DETAIL_INLINE void weave_lanes(V (&v)[Ways]) {
    constexpr std::size_t half = Ways / 2;
    POOLX_DETAIL_UNROLL
    for (std::size_t round = 1; round < Ways; round *= 2) {
        V w[Ways];
        POOLX_DETAIL_UNROLL
        for (std::size_t i = 0; i < half; ++i) {
            if constexpr (Split) {
                w[i] = host::shuffled<evens>(v[2 * i], v[2 * i + 1]);
                w[half + i] = host::shuffled<odds>(v[2 * i], v[2 * i + 1]);
            } else {
                w[2 * i] = host::shuffled<zip_low>(v[i], v[half + i]);
                w[2 * i + 1] = host::shuffled<zip_high>(v[i], v[half + i]);
            }
        }
        POOLX_DETAIL_UNROLL
        for (std::size_t i = 0; i < Ways; ++i) v[i] = w[i];
    }
}

/// Moves `Ways` interleaved sequences to a row each (`Split`), or back, in each plane. `packed` is the distance between
/// the vectors of the interleaved side, and `apart` between the rows. `Short` is for rows of less than a vector.
template <class Bits, index_t Ways, bool Split, bool Short = false>
[[gnu::noinline]] void weave(const Bits* from, Bits* to, index_t length, index_t packed, index_t apart,
                             const copy_loop planes, traffic& shared) {
    constexpr index_t lanes = lanes_of<Bits>;
    constexpr auto size = static_cast<index_t>(sizeof(Bits));
    const index_t pitch = packed * Ways / lanes;
    // Lines that are streamed in pieces must be few at a time.
    const bool streamed = (!Split || Ways <= 2 || vector_bytes == cache_line) &&
                          shared.streams_lines(to, length * size, Split ? apart * size : 0, planes.step[1] * size);
    const auto count_of = [&]([[maybe_unused]] bool interleaved, [[maybe_unused]] index_t i) {
        if constexpr (Short) {
            return interleaved ? greater(lesser(Ways * length - i * lanes, lanes), 0) : length;
        } else {
            return all_lanes{};
        }
    };
    prefetcher::cursor ahead(shared, planes.count * ((length + lanes - 1) / lanes), 3 * Ways);
    for (index_t plane = 0; plane < planes.count; ++plane, from += planes.step[0], to += planes.step[1]) {
        for (index_t next = 0; next < length; next += lanes) {
            const index_t j = Short ? 0 : lesser(next, length - lanes);
            ahead.advance();
            batch<Bits> v[Ways];
            POOLX_DETAIL_UNROLL
            for (index_t i = 0; i < Ways; ++i)
                v[i] =
                    host::load_lanes<Bits>(from + (Split ? j * pitch + i * packed : j + i * apart), count_of(Split, i));
            host::weave_lanes<Split>(v);
            POOLX_DETAIL_UNROLL
            for (index_t i = 0; i < Ways; ++i)
                host::store_or_stream(to + (Split ? j + i * apart : j * pitch + i * packed), v[i], count_of(!Split, i),
                                      streamed);
        }
    }
}

/// Transposes with vectors if it can. `writing` is the loop along the target's rows, `reading` along the source's.
template <class Bits, index_t Ways = 2>
POOLX_DETAIL_BOOKKEEPING bool transpose_by_lanes(const Bits* from, Bits* to, const copy_loop& writing,
                                                 const copy_loop& reading, const copy_loop& planes, traffic& ahead) {
    constexpr index_t lanes = lanes_of<Bits>;
    // Only the commonest case has a kernel for short rows.
    constexpr bool has_short = Ways == 2;
    if (Ways == lanes && writing.count >= lanes && reading.count >= lanes) {
        for (index_t next = 0; next < reading.count; next += lanes) {
            const index_t i = lesser(next, reading.count - lanes);
            host::weave<Bits, Ways, true>(from + i, to + i * reading.step[1], writing.count, writing.step[0],
                                          reading.step[1], planes, ahead);
        }
    } else if (reading.count == Ways && writing.step[0] == Ways && (has_short || writing.count >= lanes)) {
        auto* split = writing.count >= lanes ? weave<Bits, Ways, true> : weave<Bits, Ways, true, has_short>;
        split(from, to, writing.count, lanes, reading.step[1], planes, ahead);
    } else if (writing.count == Ways && reading.step[1] == Ways && (has_short || reading.count >= lanes)) {
        auto* join = reading.count >= lanes ? weave<Bits, Ways, false> : weave<Bits, Ways, false, has_short>;
        join(from, to, reading.count, lanes, writing.step[0], planes, ahead);
    } else if constexpr (Ways < lanes && Ways < 16) {
        return host::transpose_by_lanes<Bits, 2 * Ways>(from, to, writing, reading, planes, ahead);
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
        copy_planes(from + first * groups.step[0], staged, bytes, rows, some, false, ahead);
        copy_rows(staged, to + first * groups.step[1], some.count * groups.step[1], {}, ahead);
    }
}

/// Fills each row of the target with one value of the source.
template <class T>
[[gnu::noinline]] void repeat_along_rows(const T* from, T* to, index_t length, const copy_loop rows) {
    for (index_t row = 0; row < rows.count; ++row)
        host::fill_row(to + row * rows.step[1], length, from[row * rows.step[0]]);
}

/// Copies along these axes, in whichever order suits memory. A step of 0 in the source repeats it.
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
            return nest.for_each_outer(3, [&](const index_t* at) {
                host::stream_groups(reinterpret_cast<const std::byte*>(from + at[0]),
                                    reinterpret_cast<std::byte*>(to + at[1]), length * size,
                                    host::in_bytes(loops[1], sizeof(T)), host::in_bytes(loops[2], sizeof(T)), ahead);
            });
        }
    }
    std::size_t reading = 2;
    while (reading < nest.depth && loops[reading].step[0] != 1) ++reading;
    if (loops[0].count > 1 || loops[1].step[1] != 1 || reading >= nest.depth)
        return host::copy_nest(from, to, nest, ahead);

    for (; reading > 2; --reading) std::swap(loops[reading], loops[reading - 1]);
    if (loops[3].count < 4 && loops[4].count > loops[3].count &&
        !ahead.streams_lines(to, loops[3].step[1] * static_cast<index_t>(sizeof(T))))
        std::swap(loops[3], loops[4]);
    loop_nest<2, 1> planes;
    for (std::size_t level = 1; level < 4; ++level) planes.wrap(loops[level]);
    nest.for_each_outer(4, [&](const index_t* at) {
#ifdef POOLX_DETAIL_LANES
        if constexpr (std::is_trivially_copyable_v<T> && std::has_single_bit(sizeof(T)) && sizeof(T) <= 8) {
            using bits = sized_integer<sizeof(T), false>;
            if (host::transpose_by_lanes(reinterpret_cast<const bits*>(from + at[0]),
                                         reinterpret_cast<bits*>(to + at[1]), loops[1], loops[2], loops[3], ahead))
                return;
        }
#endif
        if (loops[1].step[0] != 0)
            return host::copy_nest(from + at[0], to + at[1], planes, ahead, loops[1].step[0] == loops[2].count);
        for (index_t plane = 0; plane < loops[3].count; ++plane)
            host::repeat_along_rows(from + at[0] + plane * loops[3].step[0], to + at[1] + plane * loops[3].step[1],
                                    loops[1].count, loops[2]);
    });
}

} // namespace poolx::detail::inline POOLX_DETAIL_BUILD::host
