// Moving bytes within granules. Shuffles that cross granules are slow or missing in most instruction sets.
#pragma once

#include <poolx/cpu/simd/vectors.hpp>

namespace poolx::detail::host::inline POOLX_DETAIL_BUILD {

#ifdef POOLX_DETAIL_LANES

/// The granules that a shuffle takes side by side, each from an address of its own.
inline constexpr index_t most_granules = vector_bytes >= 32 ? 2 : 1;

template <class Lane, index_t Granules>
using granules = raw<Lane, Granules * granule_bytes / static_cast<index_t>(sizeof(Lane))>;

template <class Lane, index_t Granules>
POOLX_DETAIL_INLINE granules<Lane, Granules> load_granules(const std::byte* first,
                                                           [[maybe_unused]] const std::byte* second) {
#ifdef __AVX2__
    if constexpr (Granules == 2) {
        return host::as<granules<Lane, 2>>(
            _mm256_loadu2_m128i(reinterpret_cast<const __m128i*>(second), reinterpret_cast<const __m128i*>(first)));
    }
#endif
    granules<Lane, Granules> v;
    std::memcpy(&v, first, sizeof v);
    return v;
}

/// Lanes are numbered through a and then b.
template <int... I, class V>
POOLX_DETAIL_INLINE V shuffled(const V& a, const V& b) {
#ifdef __clang__
    return __builtin_shufflevector(a, b, I...);
#else
    return __builtin_shuffle(a, b, raw<sized_integer<sizeof(a[0]), true>, sizeof...(I)>{I...});
#endif
}

/// Lane i of the result is the one that the lowest bits of `places[i]` name.
POOLX_DETAIL_INLINE raw<std::int32_t> permuted(const raw<std::int32_t>& v, const raw<std::int32_t>& places) {
#if defined(POOLX_DETAIL_AVX512)
    return host::as<raw<std::int32_t>>(
        _mm512_maskz_permutexvar_epi32(0xffff, host::as<__m512i>(places), host::as<__m512i>(v)));
#elif defined(__AVX2__)
    return host::as<raw<std::int32_t>>(_mm256_permutevar8x32_epi32(host::as<__m256i>(v), host::as<__m256i>(places)));
#else
    const raw<std::int32_t> inside = places & 3;
    return raw<std::int32_t>{v[inside[0]], v[inside[1]], v[inside[2]], v[inside[3]]};
#endif
}

/// Every other lane of a from lane `InA` on, and then of b from `InB` on. They are in order only after `unscrambled`,
/// which crosses granules and so is better left until they have been merged.
template <int InA, int InB = InA, class V>
POOLX_DETAIL_INLINE V alternate_lanes(const V& a, const V& b) {
    constexpr int lanes = sizeof(V) / sizeof(a[0]);
#if defined(__AVX2__) && !defined(POOLX_DETAIL_AVX512)
    using words = raw<long long>;
    const auto halves = []<class Pair>(const V& v, Pair /*type*/, int upper) POOLX_DETAIL_INLINED {
        constexpr int bits = 4 * sizeof(Pair);
        const auto pairs = host::as<raw<Pair>>(v);
        return host::as<words>(upper != 0 ? pairs >> bits : pairs & ((1U << bits) - 1));
    };
    if constexpr (lanes == 4) {
        return host::as<V>(host::shuffled<InA, 4 + InB, 2 + InA, 6 + InB>(host::as<words>(a), host::as<words>(b)));
    } else if constexpr (lanes == 8) {
        return host::as<V>(_mm256_shuffle_ps(host::as<__m256>(a), host::as<__m256>(b), 0x88 + 5 * InA + 0x50 * InB));
    } else if constexpr (lanes == 16) {
        return host::as<V>(_mm256_packus_epi32(halves(a, std::uint32_t{}, InA), halves(b, std::uint32_t{}, InB)));
    } else {
        return host::as<V>(_mm256_packus_epi16(halves(a, std::uint16_t{}, InA), halves(b, std::uint16_t{}, InB)));
    }
#else
    return [&]<int... I>(std::integer_sequence<int, I...>) POOLX_DETAIL_INLINED {
        return host::shuffled<(2 * I + (2 * I >= lanes ? InB : InA))...>(a, b);
    }(std::make_integer_sequence<int, lanes>{});
#endif
}

/// It is its own inverse.
template <class V>
POOLX_DETAIL_INLINE V unscrambled(const V& v) {
#if defined(__AVX2__) && !defined(POOLX_DETAIL_AVX512)
    return host::as<V>(_mm256_permute4x64_epi64(host::as<__m256i>(v), 0xd8));
#else
    return v;
#endif
}

/// Every so many lanes of `Stride` vectors, each of which starts on the last lane of the one before. A state of several
/// parts has that done to each.
template <index_t Stride, class V>
POOLX_DETAIL_INLINE V lanes_at_stride(const V* v) {
    const auto of_parts = [v](const auto& part) POOLX_DETAIL_INLINED {
        const decltype(part(*v)) parts[]{part(v[0]), part(v[1]), part(v[Stride - 1])};
        return host::lanes_at_stride<Stride>(parts);
    };
    if constexpr (requires { v->parts; }) {
        V all;
        POOLX_DETAIL_UNROLL
        for (std::size_t i = 0; i < V::count; ++i) all.parts[i] = of_parts([i](const V& s) { return s.parts[i]; });
        return all;
    } else if constexpr (std::is_class_v<V>) {
        return {of_parts([](const V& s) { return s.values; }), of_parts([](const V& s) { return s.numbers; })};
    } else if constexpr (Stride == 2) {
        return host::unscrambled(host::alternate_lanes<0, 1>(v[0], v[1]));
    } else {
        static_assert(Stride == 3);
        constexpr int lanes = sizeof(V) / sizeof(v[0][0]);
        return [&]<int... I>(std::integer_sequence<int, I...>) POOLX_DETAIL_INLINED {
            const V two = host::shuffled<(3 * I < lanes           ? 3 * I
                                          : 3 * I < 2 * lanes - 1 ? 3 * I + 1
                                                                  : 0)...>(v[0], v[1]);
            const V third = host::shuffled<(3 * I < 2 * lanes - 1 ? 0 : 3 * I - 2 * (lanes - 1))...>(v[2], v[2]);
            return host::shuffled<(3 * I < 2 * lanes - 1 ? I : I + lanes)...>(two, third);
        }(std::make_integer_sequence<int, lanes>{});
    }
}

/// Takes lanes of a and b in turn, from lane `First` on.
template <int First, class V>
POOLX_DETAIL_INLINE V interleaved(const V& a, const V& b) {
    constexpr int lanes = sizeof(V) / sizeof(a[0]);
    return [&]<int... I>(std::integer_sequence<int, I...>) POOLX_DETAIL_INLINED {
        return host::shuffled<(First + I / 2 + I % 2 * lanes)...>(a, b);
    }(std::make_integer_sequence<int, lanes>{});
}

/// Interleaves the lower or the upper halves of each granule of a and b.
template <bool Upper, class V>
POOLX_DETAIL_INLINE V zipped(const V& a, const V& b) {
    constexpr int lanes = sizeof(V) / sizeof(a[0]);
    constexpr int each = granule_bytes / sizeof(a[0]);
    return [&]<int... I>(std::integer_sequence<int, I...>) POOLX_DETAIL_INLINED {
        return host::shuffled<(I / each * each + I % each / 2 + (Upper ? each / 2 : 0) + I % 2 * lanes)...>(a, b);
    }(std::make_integer_sequence<int, lanes>{});
}

#else

template <index_t Stride, class V>
V lanes_at_stride(const V* v);

#endif

#if defined(POOLX_DETAIL_LANES) && (defined(__SSSE3__) || defined(__aarch64__))
#define POOLX_DETAIL_PICKS_BYTES

/// `pick_bytes` makes `shuffled_bytes`, and each stretch of `shuffle_reach` among them comes from one load.
#if defined(POOLX_DETAIL_AVX512) && defined(__AVX512VBMI__)
inline constexpr index_t shuffled_bytes = 64;
inline constexpr index_t shuffle_reach = 64;
#else
inline constexpr index_t shuffled_bytes = most_granules * granule_bytes;
inline constexpr index_t shuffle_reach = granule_bytes;
#endif

using byte_vector = raw<std::uint8_t, shuffled_bytes>;

POOLX_DETAIL_INLINE byte_vector pick_bytes(const std::byte* first, [[maybe_unused]] const std::byte* second,
                                           const byte_vector& picks) {
#if defined(POOLX_DETAIL_AVX512) && defined(__AVX512VBMI__)
    const auto indices = as<__m512i>(picks);
    return as<byte_vector>(
        _mm512_maskz_permutexvar_epi8(~_mm512_movepi8_mask(indices), indices, _mm512_loadu_si512(first)));
#elif defined(__AVX2__)
    return as<byte_vector>(_mm256_shuffle_epi8(load_granules<long long, 2>(first, second), as<__m256i>(picks)));
#elif defined(__SSSE3__)
    return as<byte_vector>(_mm_shuffle_epi8(load_granules<long long, 1>(first, second), as<__m128i>(picks)));
#else
    return as<byte_vector>(
        vqtbl1q_u8(as<uint8x16_t>(load_granules<std::uint8_t, 1>(first, second)), as<uint8x16_t>(picks)));
#endif
}

#endif

} // namespace poolx::detail::host::inline POOLX_DETAIL_BUILD
