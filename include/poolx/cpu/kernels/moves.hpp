// Kernels that only move bytes. Their loops count bytes.
#pragma once

#include <poolx/cpu/simd/shuffles.hpp>
#include <poolx/cpu/traffic.hpp>

#include <memory>

namespace poolx::detail::host::inline POOLX_DETAIL_BUILD {

template <index_t Bytes>
POOLX_DETAIL_INLINE void move_piece(std::byte* to, const std::byte* from, [[maybe_unused]] bool streamed = false) {
#ifdef POOLX_DETAIL_LANES
    // GCC splits a memcpy of a wide vector.
    if constexpr (Bytes >= vector_bytes) {
        POOLX_DETAIL_UNROLL
        for (index_t i = 0; i < Bytes; i += vector_bytes) {
            host::store_lanes<std::uint8_t>(reinterpret_cast<std::uint8_t*>(to + i),
                                            host::load_raw<std::uint8_t, vector_bytes>(from + i, all_lanes{}),
                                            all_lanes{}, streamed);
        }
        return;
    }
#endif
    std::memcpy(to, from, Bytes);
}

/// Copies rows of under two pieces by two moves, which may overlap.
template <index_t Piece>
[[gnu::noinline]] void copy_short_rows(const std::byte* from, std::byte* to, index_t bytes, const loop rows,
                                       const loop planes, traffic& shared) {
    if constexpr (Piece > 1) {
        if (bytes < Piece) return host::copy_short_rows<Piece / 2>(from, to, bytes, rows, planes, shared);
    }
    const index_t second = bytes - Piece;
    prefetcher::cursor ahead(shared, planes.count, rows.count);
    for (index_t plane = 0; plane < planes.count; ++plane) {
        ahead.advance();
        offsets at = stepped({}, plane, planes.step);
        for (index_t row = 0; row < rows.count; ++row, at = stepped(at, 1, rows.step)) {
            host::move_piece<Piece>(to + at.target, from + at.source);
            if (second > 0) host::move_piece<Piece>(to + at.target + second, from + at.source + second);
        }
    }
}

[[gnu::noinline]] inline void copy_rows(const std::byte* from, std::byte* to, index_t bytes, const loop rows,
                                        const loop planes, traffic& shared) {
    if (bytes < cache_line) return host::copy_short_rows<cache_line / 2>(from, to, bytes, rows, planes, shared);
    const bool long_rows = bytes >= 16 * cache_line && shared.may_stream_to(to);
    const bool streamed = long_rows || shared.takes_streamed(to, bytes | rows.step.target | planes.step.target);
    shared.has_streamed = shared.has_streamed || long_rows;
    prefetcher::cursor ahead(shared, planes.count * rows.count * (bytes / cache_line), 2);
    for (index_t plane = 0; plane < planes.count; ++plane) {
        offsets at = stepped({}, plane, planes.step);
        for (index_t row = 0; row < rows.count; ++row, at = stepped(at, 1, rows.step)) {
            const std::byte* source = from + at.source;
            std::byte* target = to + at.target;
            // Only whole lines are streamed.
            index_t j = long_rows ? static_cast<index_t>(-reinterpret_cast<std::uintptr_t>(target) % cache_line) : 0;
            if (j > 0) host::move_short<cache_line>(target, source, j);
            for (; j + cache_line <= bytes; j += cache_line) {
                ahead.advance();
                host::move_piece<cache_line>(target + j, source + j, streamed);
            }
            if (j < bytes) host::move_short<cache_line>(target + j, source + j, bytes - j);
        }
    }
}

#ifdef POOLX_DETAIL_LANES

template <class Bits>
[[gnu::noinline]] void repeat_along_rows(const std::byte* from, std::byte* to, const loop& row, const loop& outer,
                                         traffic& shared) {
    constexpr index_t lanes = lanes_of<Bits>;
    const index_t length = row.count;
    const loop rows = outer;
    prefetcher::cursor ahead(shared, rows.count, length / lanes + 1);
    for (index_t i = 0; i < rows.count; ++i) {
        ahead.advance();
        Bits value{};
        std::memcpy(&value, from + i * rows.step.source, sizeof value);
        const raw<Bits> v = host::splat(value);
        Bits* target = reinterpret_cast<Bits*>(to + i * rows.step.target);
        if (length < lanes) {
            host::store_lanes<Bits>(target, v, length);
            continue;
        }
        for (index_t j = 0; j < length - lanes; j += lanes) host::store_lanes<Bits>(target + j, v);
        host::store_lanes<Bits>(target + length - lanes, v);
    }
}

/// Transposes squares as wide as a granule, `Granules` of them at once. The last in each direction starts early.
template <class Bits, index_t Granules = most_granules>
[[gnu::noinline]] void transpose(const std::byte* from, std::byte* to, const loop& writing, const loop& reading,
                                 traffic& shared) {
    constexpr auto size = static_cast<index_t>(sizeof(Bits));
    constexpr index_t side = granule_bytes / size;
    if constexpr (Granules > 1) {
        if (writing.count < Granules * side) return host::transpose<Bits, 1>(from, to, writing, reading, shared);
    }
    const index_t source_pitch = writing.step.source;
    const index_t target_pitch = reading.step.target;
    const index_t last_row = writing.count - Granules * side;
    const index_t last_column = reading.count - side;
    prefetcher::cursor ahead(shared, (last_row / (Granules * side) + 1) * (last_column / side + 1), 3 * side);
    for (index_t row = 0;; row = lesser(row + Granules * side, last_row)) {
        for (index_t column = 0;; column = lesser(column + side, last_column)) {
            ahead.advance();
            granules<Bits, Granules> v[side];
            POOLX_DETAIL_UNROLL
            for (index_t i = 0; i < side; ++i) {
                const std::byte* source = from + (row + i) * source_pitch + column * size;
                v[i] = host::load_granules<Bits, Granules>(source, source + (Granules - 1) * side * source_pitch);
            }
            POOLX_DETAIL_UNROLL
            for (index_t round = 1; round < side; round *= 2) {
                granules<Bits, Granules> w[side];
                POOLX_DETAIL_UNROLL
                for (index_t i = 0; i < side / 2; ++i) {
                    w[2 * i] = host::zipped<false>(v[i], v[side / 2 + i]);
                    w[2 * i + 1] = host::zipped<true>(v[i], v[side / 2 + i]);
                }
                POOLX_DETAIL_UNROLL
                for (index_t i = 0; i < side; ++i) v[i] = w[i];
            }
            POOLX_DETAIL_UNROLL
            for (index_t i = 0; i < side; ++i)
                std::memcpy(to + (column + i) * target_pitch + row * size, &v[i], sizeof v[i]);
            if (column == last_column) break;
        }
        if (row == last_row) break;
    }
}

#endif

#ifdef POOLX_DETAIL_PICKS_BYTES

/// Makes one vector in each turn of two loops.
template <index_t Sources = 1, class Bytes = byte_vector>
[[gnu::noinline]] void pick_vectors(const picked_vector& v, const std::byte* from, std::byte* to, const loop inner,
                                    const loop outer, [[maybe_unused]] bool streamed, traffic& shared) {
    if constexpr (Sources < most_pick_sources) {
        constexpr index_t more = Sources < 4 ? Sources + 1 : most_pick_sources;
        if (v.source_count > Sources) return host::pick_vectors<more>(v, from, to, inner, outer, streamed, shared);
    }
    const auto background = host::load_raw<std::uint8_t, shuffled_bytes>(v.background, all_lanes{});
    byte_vector picks[Sources];
    index_t sources[Sources][2];
    POOLX_DETAIL_UNROLL
    for (index_t i = 0; i < Sources; ++i) {
        const pick_source& source = v.sources[lesser(i, v.source_count - 1)];
        picks[i] = host::load_raw<std::uint8_t, shuffled_bytes>(source.picks, all_lanes{});
        sources[i][0] = source.offsets[0];
        sources[i][1] = source.offsets[1];
    }
    to += v.offset;
    prefetcher::cursor ahead(shared, outer.count * inner.count, Sources + 1);
    for (index_t turn = 0; turn < outer.count; ++turn) {
        const std::byte* source = from + turn * outer.step.source;
        std::byte* target = to + turn * outer.step.target;
        for (index_t left = inner.count; left > 0; --left, source += inner.step.source, target += inner.step.target) {
            ahead.advance();
            const std::byte* first = host::opaque(source);
            Bytes made = background;
            POOLX_DETAIL_UNROLL
            for (index_t i = 0; i < Sources; ++i)
                made |= host::pick_bytes(first + sources[i][0], first + sources[i][1], picks[i]);
            if constexpr (shuffled_bytes == vector_bytes) {
                host::store_lanes<std::uint8_t>(reinterpret_cast<std::uint8_t*>(target), made, all_lanes{}, streamed);
            } else {
                host::store_raw<std::uint8_t, shuffled_bytes>(target, made, all_lanes{});
            }
        }
    }
}

#endif

/// A template, so that a file which links the kernels does not compile them.
template <index_t Sources = 1>
constexpr byte_kernels describe_bytes() {
    byte_kernels kernels{copy_rows, nullptr, granule_bytes, granule_bytes, nullptr};
#ifdef POOLX_DETAIL_PICKS_BYTES
    kernels = {copy_rows, pick_vectors<Sources>, shuffled_bytes, shuffle_reach, nullptr};
#endif
#if defined(POOLX_DETAIL_LANES) && defined(__SSE2__)
    kernels.fence = fence_streamed_stores;
#endif
    return kernels;
}

template <class T>
void assign_each(const std::byte* from, std::byte* to, const loop& inner, const loop& outer, traffic& /*shared*/) {
    for (index_t i = 0; i < outer.count; ++i) {
        offsets at = stepped({}, i, outer.step);
        for (index_t j = 0; j < inner.count; ++j, at = stepped(at, 1, inner.step))
            *reinterpret_cast<T*>(to + at.target) = *reinterpret_cast<const T*>(from + at.source);
    }
}

template <class T>
constexpr element_type describe_element() {
    element_type type{{sizeof(T), alignof(T)}, nullptr, nullptr, nullptr};
    if constexpr (!std::is_trivially_copyable_v<T>) {
        type.assign = assign_each<T>;
        type.construct = [](void* first, index_t count) {
            std::uninitialized_default_construct_n(static_cast<T*>(first), count);
        };
        type.destroy = [](void* first, index_t count) { std::destroy_n(static_cast<T*>(first), count); };
#ifdef POOLX_DETAIL_LANES
    } else if constexpr (std::integral<T> && has_lanes<T>) {
        type.repeat = repeat_along_rows<T>;
        type.transpose = transpose<T>;
#endif
    }
    return type;
}

/// Elements that fit lanes are moved as integers of their size.
template <class T>
using moved_as =
    std::conditional_t<std::is_trivially_copyable_v<T> && sizeof(T) <= 8 && (sizeof(T) & (sizeof(T) - 1)) == 0,
                       sized_integer<sizeof(T), false>, T>;

template <class T>
inline constexpr element_type element_description = describe_element<T>();

template <class T>
inline constexpr const element_type& element_type_of = element_description<moved_as<T>>;

} // namespace poolx::detail::host::inline POOLX_DETAIL_BUILD
