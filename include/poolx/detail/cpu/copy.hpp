// Copies between blocks with any strides.
#pragma once

#include <poolx/detail/cpu/lane_ops.hpp>
#include <poolx/detail/cpu/streaming.hpp>

namespace poolx::detail::inline POOLX_DETAIL_BUILD::host {

/// Stream 0 is the source and stream 1 the target.
using copy_loop = loop<2>;

template <index_t Bytes>
POOLX_DETAIL_INLINE void move_piece(std::byte* to, const std::byte* from) {
#ifdef POOLX_DETAIL_LANES
    // GCC splits a memcpy of 32 bytes in two.
    if constexpr (Bytes == 32 && vector_bytes >= 32)
        return host::store_raw<float, 8>(to, host::load_raw<float, 8>(from, all_lanes{}), all_lanes{});
#endif
    std::memcpy(to, from, Bytes);
}

/// Copies each row by two moves of `Piece` bytes, which may overlap.
template <index_t Piece>
POOLX_DETAIL_BOOKKEEPING void copy_short_rows(const std::byte* from, std::byte* to, index_t bytes, copy_loop rows,
                                              traffic& shared) {
    if constexpr (Piece > 1) {
        if (bytes < Piece) return host::copy_short_rows<Piece / 2>(from, to, bytes, rows, shared);
    }
    constexpr index_t group = 8;
    const index_t second = bytes - Piece;
    prefetcher::cursor ahead(shared, (rows.count + group - 1) / group, 2 * group);
    for (index_t left = rows.count; left > 0; left -= group) {
        ahead.advance();
        for (index_t row = lesser(left, group); row > 0; --row, from += rows.step[0], to += rows.step[1]) {
            host::move_piece<Piece>(to, from);
            if (second > 0) host::move_piece<Piece>(to + second, from + second);
        }
    }
}

POOLX_DETAIL_INLINE void move_vector(std::byte* to, const std::byte* from, [[maybe_unused]] bool streamed) {
#ifdef POOLX_DETAIL_LANES
    store_or_stream(reinterpret_cast<std::uint8_t*>(to),
                    load_lanes<std::uint8_t>(reinterpret_cast<const std::uint8_t*>(from)), all_lanes{}, streamed);
#else
    std::memcpy(to, from, vector_bytes);
#endif
}

/// For rows of at least `Piece` bytes.
template <index_t Piece>
POOLX_DETAIL_BOOKKEEPING void copy_long_rows(const std::byte* from, std::byte* to, index_t bytes, copy_loop rows,
                                             traffic& shared) {
    const index_t last = bytes - Piece;
    const bool streamed = shared.streams_lines(to, bytes, rows.step[1]);
    prefetcher::cursor ahead(shared, rows.count * ((bytes + Piece - 1) / Piece), Piece / 32);
    for (index_t row = 0; row < rows.count; ++row) {
        const std::byte* source = from + row * rows.step[0];
        std::byte* target = to + row * rows.step[1];
        for (index_t j = 0;; j = lesser(j + Piece, last)) {
            ahead.advance();
            POOLX_DETAIL_UNROLL
            for (index_t i = 0; i < Piece; i += vector_bytes)
                host::move_vector(target + j + i, source + j + i, streamed);
            if (j == last) break;
        }
    }
}

#if defined(POOLX_DETAIL_LANES) && (defined(__SSSE3__) || defined(__aarch64__))

#if defined(POOLX_DETAIL_AVX512) && defined(__AVX512VBMI__)
inline constexpr index_t byte_table_size = 64;
#else
inline constexpr index_t byte_table_size = 16;
#endif
using byte_table = raw<std::uint8_t, byte_table_size>;

POOLX_DETAIL_INLINE byte_table look_up(const byte_table& table, const byte_table& indices) {
#if defined(POOLX_DETAIL_AVX512) && defined(__AVX512VBMI__)
    return as<byte_table>(_mm512_maskz_permutexvar_epi8(~__mmask64{0}, as<__m512i>(indices), as<__m512i>(table)));
#elif defined(__SSSE3__)
    return as<byte_table>(_mm_shuffle_epi8(as<__m128i>(table), as<__m128i>(indices)));
#else
    return as<byte_table>(vqtbl1q_u8(as<uint8x16_t>(table), as<uint8x16_t>(indices)));
#endif
}

/// Packs tiny rows that lie close together, several with each byte shuffle. Returns how many it did.
POOLX_DETAIL_BOOKKEEPING inline index_t pack_tiny_rows(const std::byte* from, std::byte* to, index_t bytes,
                                                       copy_loop rows, traffic& shared) {
    const index_t gap = rows.step[0];
    if (rows.step[1] != bytes || gap < bytes || gap + bytes > byte_table_size ||
        rows.count * bytes < 4 * byte_table_size)
        return 0;
    const index_t together = (byte_table_size - bytes) / gap + 1;
    std::uint8_t picks[byte_table_size]{};
    for (index_t row = 0; row < together; ++row) {
        for (index_t j = 0; j < bytes; ++j) picks[row * bytes + j] = static_cast<std::uint8_t>(row * gap + j);
    }
    const auto indices = as<byte_table>(picks);

    // Each store spills into the rows that follow, so stop while the spill is still inside them.
    const index_t last = rows.count - ceil_div(byte_table_size, bytes);
    prefetcher::cursor ahead(shared, last / together + 1, 3);
    index_t row = 0;
    for (; row <= last; row += together) {
        ahead.advance();
        const byte_table table = load_raw<std::uint8_t, byte_table_size>(from + row * gap, all_lanes{});
        store_raw<std::uint8_t, byte_table_size>(to + row * bytes, look_up(table, indices), all_lanes{});
    }
    return row;
}

#else

inline index_t pack_tiny_rows(const std::byte* /*from*/, std::byte* /*to*/, index_t /*bytes*/, copy_loop /*rows*/,
                              traffic& /*shared*/) {
    return 0;
}

#endif

/// Cuts a long row at cache lines, so that all but its ends can be streamed.
inline void stream_row(const std::byte* from, std::byte* to, index_t bytes, traffic& ahead) {
    const auto head = static_cast<index_t>(-reinterpret_cast<std::uintptr_t>(to) % cache_line);
    const index_t tail = (bytes - head) % cache_line;
    std::memcpy(to, from, static_cast<std::size_t>(head));
    std::memcpy(to + bytes - tail, from + bytes - tail, static_cast<std::size_t>(tail));
    copy_long_rows<256>(from + head, to + head, bytes - head - tail, {}, ahead);
}

/// `own_gaps`: the source's bytes between its rows may be read.
[[gnu::noinline]] inline void copy_rows(const std::byte* from, std::byte* to, index_t bytes, copy_loop rows,
                                        bool own_gaps, traffic& ahead) {
    if (bytes >= 1024 && ahead.streams_to(to)) {
        for (index_t row = 0; row < rows.count; ++row)
            stream_row(from + row * rows.step[0], to + row * rows.step[1], bytes, ahead);
        return;
    }
    if (bytes >= 1024 || bytes % 256 == 0) return copy_long_rows<256>(from, to, bytes, rows, ahead);
    if (bytes >= 64) return copy_long_rows<64>(from, to, bytes, rows, ahead);
    const index_t done = own_gaps ? pack_tiny_rows(from, to, bytes, rows, ahead) : 0;
    rows.count -= done;
    copy_short_rows<32>(from + done * rows.step[0], to + done * rows.step[1], bytes, rows, ahead);
}

template <class T, std::size_t R>
POOLX_DETAIL_BOOKKEEPING void copy_nest(const T* from, T* to, loop_nest<2, R> nest, traffic& ahead,
                                        bool own_gaps = false) {
    if (nest.loops[1].count < 8 && nest.loops[2].count > nest.loops[1].count) std::swap(nest.loops[1], nest.loops[2]);
    const index_t length = nest.loops[0].count;
    const copy_loop rows = nest.loops[1];
    nest.for_each_outer(2, [&](const index_t* at) {
        if constexpr (std::is_trivially_copyable_v<T>) {
            constexpr auto size = static_cast<index_t>(sizeof(T));
            host::copy_rows(reinterpret_cast<const std::byte*>(from + at[0]), reinterpret_cast<std::byte*>(to + at[1]),
                            length * size, {rows.count, {rows.step[0] * size, rows.step[1] * size}}, own_gaps, ahead);
        } else {
            for (index_t row = 0; row < rows.count; ++row) {
                for (index_t j = 0; j < length; ++j)
                    to[at[1] + row * rows.step[1] + j] = from[at[0] + row * rows.step[0] + j];
            }
        }
    });
}

template <class T, std::size_t R>
void copy_block(const shape<R>& extents, const std::type_identity_t<block<const T, R>>& from, const block<T, R>& to,
                traffic& ahead, bool own_gaps = false) {
    host::copy_nest(from.data, to.data, host::loops_over(extents, from.strides, to.strides), ahead, own_gaps);
}

/// The same elements with dense strides: where they lie if they have those, or else copied.
template <class T, std::size_t R>
block<const T, R> densely(const block<const T, R>& cells, const shape<R>& extents, scratch<T>& room, traffic& ahead) {
    if (host::contiguous_length(extents, cells.strides) == detail::volume(extents))
        return {cells.data, detail::dense_strides(extents)};
    const block<T, R> copy = room.dense(extents);
    host::copy_block(extents, cells, copy, ahead);
    return copy;
}

/// May write up to a vector past the end if `Spill`.
template <bool Spill = false, class T>
POOLX_DETAIL_INLINE void fill_row(T* row, index_t length, const T& value) {
#ifdef POOLX_DETAIL_LANES
    if constexpr (has_lanes<T>) {
        const batch<lane_t<T>> v(host::as<lane_t<T>>(value));
        constexpr index_t lanes = lanes_of<T>;
        index_t j = 0;
        for (; j + (Spill ? 1 : lanes) <= length; j += lanes) host::store_lanes(row + j, v);
        if (j < length) host::store_lanes(row + j, v, length - j);
        return;
    }
#endif
    for (index_t j = 0; j < length; ++j) row[j] = value;
}

template <class T, std::size_t R>
void fill_block(const shape<R>& extents, const block<T, R>& to, const T& value) {
    const auto nest = host::loops_over(extents, to.strides);
    nest.for_each_outer(1, [&](const index_t* at) { host::fill_row(to.data + at[0], nest.loops[0].count, value); });
}

} // namespace poolx::detail::inline POOLX_DETAIL_BUILD::host
