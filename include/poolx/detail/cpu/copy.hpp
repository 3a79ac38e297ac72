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
[[gnu::noinline]] void copy_short_rows(const std::byte* from, std::byte* to, index_t bytes, copy_loop rows,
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
[[gnu::noinline]] void copy_long_rows(const std::byte* from, std::byte* to, index_t bytes, copy_loop rows,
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

/// Packs tiny rows that lie close together, several with each byte shuffle. False if they do not.
[[gnu::noinline]] inline bool pack_tiny_rows(const std::byte* from, std::byte* to, index_t bytes, copy_loop rows,
                                             copy_loop planes, traffic& shared) {
    const index_t gap = rows.step[0];
    if (rows.step[1] != bytes || gap < bytes || 2 * gap + bytes > byte_table_size || rows.count < 4 ||
        rows.count * planes.count < 64)
        return false;
    const index_t together = (byte_table_size - bytes) / gap + 1;
    std::uint8_t picks[byte_table_size]{};
    for (index_t row = 0; row < together; ++row) {
        for (index_t j = 0; j < bytes; ++j) picks[row * bytes + j] = static_cast<std::uint8_t>(row * gap + j);
    }
    const auto indices = as<byte_table>(picks);
    const auto pack = [&](index_t row, auto loaded, auto stored) POOLX_DETAIL_INLINED {
        const byte_table table = load_raw<std::uint8_t, byte_table_size>(from + row * gap, loaded);
        store_raw<std::uint8_t, byte_table_size>(to + row * bytes, look_up(table, indices), stored);
    };
    // A whole store spills into the rows that follow, so it must stay inside them.
    const index_t last_whole = rows.count - ceil_div(byte_table_size, bytes);
    prefetcher::cursor ahead(shared, planes.count * ceil_div(rows.count, together), 3);
    for (index_t plane = 0; plane < planes.count; ++plane, from += planes.step[0], to += planes.step[1]) {
        for (index_t row = 0; row < rows.count; row += together) {
            ahead.advance();
            const index_t count = lesser(together, rows.count - row);
            row <= last_whole ? pack(row, all_lanes{}, all_lanes{})
                              : pack(row, (count - 1) * gap + bytes, count * bytes);
        }
    }
    return true;
}

#else

inline bool pack_tiny_rows(const std::byte* /*from*/, std::byte* /*to*/, index_t /*bytes*/, copy_loop /*rows*/,
                           copy_loop /*planes*/, traffic& /*shared*/) {
    return false;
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

POOLX_DETAIL_BOOKKEEPING inline void copy_rows(const std::byte* from, std::byte* to, index_t bytes, copy_loop rows,
                                               traffic& ahead) {
    if (bytes >= 1024 && ahead.streams_to(to)) {
        for (index_t row = 0; row < rows.count; ++row)
            stream_row(from + row * rows.step[0], to + row * rows.step[1], bytes, ahead);
        return;
    }
    if (bytes >= 1024 || bytes % 256 == 0) return copy_long_rows<256>(from, to, bytes, rows, ahead);
    if (bytes >= 64) return copy_long_rows<64>(from, to, bytes, rows, ahead);
    copy_short_rows<32>(from, to, bytes, rows, ahead);
}

inline copy_loop in_bytes(const copy_loop& elements, std::size_t size) {
    return {elements.count,
            {elements.step[0] * static_cast<index_t>(size), elements.step[1] * static_cast<index_t>(size)}};
}

/// `own_gaps`: the source's bytes between its rows may be read.
POOLX_DETAIL_BOOKKEEPING inline void copy_planes(const std::byte* from, std::byte* to, index_t bytes, copy_loop rows,
                                                 copy_loop planes, bool own_gaps, traffic& ahead) {
    if (own_gaps && pack_tiny_rows(from, to, bytes, rows, planes, ahead)) return;
    if (rows.count < 8 && planes.count > rows.count) std::swap(rows, planes);
    for (index_t plane = 0; plane < planes.count; ++plane)
        copy_rows(from + plane * planes.step[0], to + plane * planes.step[1], bytes, rows, ahead);
}

template <class T, std::size_t R>
POOLX_DETAIL_BOOKKEEPING void copy_nest(const T* from, T* to, const loop_nest<2, R>& nest, traffic& ahead,
                                        bool own_gaps = false) {
    const index_t length = nest.loops[0].count;
    if constexpr (std::is_trivially_copyable_v<T>) {
        nest.for_each_outer(3, [&](const index_t* at) {
            host::copy_planes(reinterpret_cast<const std::byte*>(from + at[0]),
                              reinterpret_cast<std::byte*>(to + at[1]), length * static_cast<index_t>(sizeof(T)),
                              host::in_bytes(nest.loops[1], sizeof(T)), host::in_bytes(nest.loops[2], sizeof(T)),
                              own_gaps, ahead);
        });
    } else {
        nest.for_each_outer(1, [&](const index_t* at) {
            for (index_t j = 0; j < length; ++j) to[at[1] + j] = from[at[0] + j];
        });
    }
}

template <class T, std::size_t R>
void copy_block(const shape<R>& extents, const std::type_identity_t<block<const T, R>>& from, const block<T, R>& to,
                traffic& ahead) {
    host::copy_nest(from.data, to.data, host::loops_over(extents, from.strides, to.strides), ahead);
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
[[gnu::noinline]] void fill_block(const shape<R>& extents, const block<T, R>& to, const T& value) {
    const auto nest = host::loops_over(extents, to.strides);
    nest.for_each_outer(1, [&](const index_t* at) { host::fill_row(to.data + at[0], nest.loops[0].count, value); });
}

} // namespace poolx::detail::inline POOLX_DETAIL_BUILD::host
