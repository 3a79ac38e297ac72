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
                             prefetcher& shared) {
    constexpr index_t lanes = lanes_of<Bits>;
    constexpr index_t half = Ways / 2;
    const index_t pitch = packed * Ways / lanes;
    prefetcher::cursor ahead(shared, 3);
    for (index_t next = 0; next < length; next += lanes) {
        const index_t j = lesser(next, length - lanes);
        ahead.advance(Ways);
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
            host::store_lanes(to + (Split ? j + i * apart : j * pitch + i * packed), v[i]);
    }
}

/// Transposes with vectors if it can. `writing` is the loop along the target's rows, `reading` along the source's.
template <class Bits, index_t Ways = 2>
bool transpose_by_lanes(const Bits* from, Bits* to, const copy_loop& writing, const copy_loop& reading,
                        prefetcher& ahead) {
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

/// Copies along these axes, in whichever order suits memory.
template <class T, std::size_t R>
POOLX_DETAIL_BOOKKEEPING void copy_axes(const T* from, T* to, copy_loop (&axes)[R], prefetcher& ahead) {
    for (std::size_t i = 1; i < R; ++i) {
        for (std::size_t j = i; j > 0 && axes[j].step[1] < axes[j - 1].step[1]; --j) std::swap(axes[j], axes[j - 1]);
    }
    loop_nest<2, R> nest;
    for (const copy_loop& axis : axes) nest.wrap(axis);

    copy_loop* loops = nest.loops;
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
