// Groups of adjacent elements that move in one wide access.
#pragma once

#include <poolx/cuda/operands/indexing.hpp>

#include <cstring>

namespace poolx::detail::gpu {

inline constexpr std::size_t packet_bytes = 16;

template <class T>
inline constexpr bool packs = (sizeof(T) & (sizeof(T) - 1)) == 0 && sizeof(T) <= packet_bytes;

/// How many elements fill one access.
template <class T>
inline constexpr int lanes_of = packs<T> ? static_cast<int>(packet_bytes / sizeof(T)) : 1;

template <class T, int N>
struct packet {
    T lane[N];
};

template <std::size_t Bytes>
struct alignas(Bytes) [[gnu::may_alias]] word {
    using part =
        std::conditional_t<Bytes == 1, std::uint8_t, std::conditional_t<Bytes == 2, std::uint16_t, std::uint32_t>>;
    part parts[Bytes / sizeof(part)];
};

template <class T, int N>
inline constexpr std::size_t word_bytes = N * sizeof(T) < packet_bytes ? N * sizeof(T) : packet_bytes;

/// `from` is a multiple of N elements past a 16-byte boundary.
template <int N, class T>
POOLX_DETAIL_DEVICE packet<T, N> load(const T* from) {
    packet<T, N> values;
    if constexpr (N > 1 && packs<T>) {
        constexpr std::size_t bytes = word_bytes<T, N>;
        POOLX_DETAIL_DEVICE_UNROLL()
        for (std::size_t i = 0; i < sizeof values / bytes; ++i) {
            const word<bytes> bits = reinterpret_cast<const word<bytes>*>(from)[i];
            memcpy(static_cast<void*>(values.lane + i * (bytes / sizeof(T))), &bits, bytes);
        }
    } else {
        POOLX_DETAIL_DEVICE_UNROLL()
        for (int l = 0; l < N; ++l) values.lane[l] = from[l];
    }
    return values;
}

/// `to` is a multiple of N elements past a 16-byte boundary.
template <int N, class T>
POOLX_DETAIL_DEVICE void store(T* to, const packet<T, N>& values) {
    if constexpr (N > 1 && packs<T>) {
        constexpr std::size_t bytes = word_bytes<T, N>;
        POOLX_DETAIL_DEVICE_UNROLL()
        for (std::size_t i = 0; i < sizeof values / bytes; ++i) {
            word<bytes> bits;
            memcpy(&bits, values.lane + i * (bytes / sizeof(T)), bytes);
            reinterpret_cast<word<bytes>*>(to)[i] = bits;
        }
    } else {
        POOLX_DETAIL_DEVICE_UNROLL()
        for (int l = 0; l < N; ++l) to[l] = values.lane[l];
    }
}

/// N of the lanes, from `first` on.
template <int N, class T, int All>
POOLX_DETAIL_DEVICE packet<T, N> lanes_from(const packet<T, All>& all, int first) {
    packet<T, N> part;
    POOLX_DETAIL_DEVICE_UNROLL()
    for (int l = 0; l < N; ++l) part.lane[l] = all.lane[first + l];
    return part;
}

template <class T, int All, int N>
POOLX_DETAIL_DEVICE void set_lanes(packet<T, All>& all, int first, const packet<T, N>& part) {
    POOLX_DETAIL_DEVICE_UNROLL()
    for (int l = 0; l < N; ++l) all.lane[first + l] = part.lane[l];
}

template <int N, class T>
POOLX_DETAIL_DEVICE packet<T, N> repeated(const T& value) {
    packet<T, N> same;
    POOLX_DETAIL_DEVICE_UNROLL()
    for (int l = 0; l < N; ++l) same.lane[l] = value;
    return same;
}

/// As `lane[index]`, for an index known only at run time, which would move the packet out of registers.
template <class T, int N>
POOLX_DETAIL_DEVICE T pick(const packet<T, N>& values, int index) {
    T found = values.lane[0];
    POOLX_DETAIL_DEVICE_UNROLL()
    for (int l = 1; l < N; ++l) found = l == index ? values.lane[l] : found;
    return found;
}

/// Replaces each lane by f(its number, its value), in a loop: for an f that is long or seldom run.
template <class T, int N, class F>
POOLX_DETAIL_DEVICE void replace_in_turn(packet<T, N>& values, const F& f) {
    POOLX_DETAIL_DEVICE_UNROLL(1)
    for (int lane = 0; lane < N; ++lane) {
        const T found = f(lane, values.lane[0]);
        POOLX_DETAIL_DEVICE_UNROLL()
        for (int l = 1; l < N; ++l) values.lane[l - 1] = values.lane[l];
        values.lane[N - 1] = found;
    }
}

/// f applied to each lane.
template <class F, int N, class... T>
POOLX_DETAIL_DEVICE auto each_lane(const F& f, const packet<T, N>&... x) {
    packet<decltype(f(x.lane[0]...)), N> result;
    POOLX_DETAIL_DEVICE_UNROLL()
    for (int l = 0; l < N; ++l) result.lane[l] = f(x.lane[l]...);
    return result;
}

} // namespace poolx::detail::gpu
