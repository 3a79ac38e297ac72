// Vectors, and loads and stores that convert. The only header that includes xsimd.
#pragma once

#include <poolx/cpu/calls.hpp>
#include <poolx/tensor/dtype.hpp>

#include <cstring>

namespace poolx::detail::host::inline POOLX_DETAIL_BUILD {

template <std::size_t Bytes, bool Signed>
using sized_integer = std::conditional_t<
    Bytes == 1, std::conditional_t<Signed, std::int8_t, std::uint8_t>,
    std::conditional_t<Bytes == 2, std::conditional_t<Signed, std::int16_t, std::uint16_t>,
                       std::conditional_t<Bytes == 4, std::conditional_t<Signed, std::int32_t, std::uint32_t>,
                                          std::conditional_t<Signed, std::int64_t, std::uint64_t>>>>;

template <class T>
concept fits_lanes = builtin<T> && sizeof(T) <= 8 && !std::same_as<T, long double>;

/// In place of a count of lanes: a whole vector.
struct all_lanes {};

template <index_t Lanes>
constexpr index_t lane_count(all_lanes /*count*/) {
    return Lanes;
}
template <index_t Lanes>
constexpr index_t lane_count(index_t count) {
    return count;
}

/// Hides how a pointer came about, so that the compiler adds offsets to it rather than working each address out anew.
template <class T>
POOLX_DETAIL_INLINE T* opaque(T* pointer) {
#ifndef __CUDACC__
    asm("" : "+r"(pointer));
#endif
    return pointer;
}

/// Copies at most `Most` bytes, a power of two, by two moves that may overlap.
template <std::size_t Most>
POOLX_DETAIL_INLINE void move_short(void* to, const void* from, index_t bytes) {
    constexpr std::size_t piece = Most > 1 ? Most / 2 : 1;
    if (bytes >= static_cast<index_t>(piece)) {
        const index_t second = bytes - static_cast<index_t>(piece);
        std::memcpy(to, from, piece);
        std::memcpy(static_cast<std::byte*>(to) + second, static_cast<const std::byte*>(from) + second, piece);
    } else if constexpr (piece > 1) {
        host::move_short<piece>(to, from, bytes);
    }
}

} // namespace poolx::detail::host::inline POOLX_DETAIL_BUILD

#ifdef POOLX_DETAIL_LANES

// GCC 12 warns about the deliberately undefined operands inside its own intrinsics.
#pragma GCC diagnostic push
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#pragma GCC diagnostic ignored "-Wuninitialized"
#endif

#include <xsimd/xsimd.hpp>

#if defined(__AVX512BW__) && defined(__AVX512DQ__) && defined(__AVX512VL__)
#define POOLX_DETAIL_AVX512
#define POOLX_DETAIL_X86(name) _mm512_##name
#elif defined(__AVX2__)
#define POOLX_DETAIL_X86(name) _mm256_##name
#elif defined(__SSE2__)
#define POOLX_DETAIL_X86(name) _mm_##name
#endif

namespace poolx::detail::host::inline POOLX_DETAIL_BUILD {

#if defined(POOLX_DETAIL_AVX512)
using arch = xsimd::avx512bw;
#elif defined(__AVX2__) && defined(__FMA__) && defined(__F16C__)
using arch = xsimd::fma3<xsimd::avx2>;
#elif defined(__AVX2__)
using arch = xsimd::avx2;
#elif defined(__SSE4_1__)
using arch = xsimd::sse4_1;
#elif defined(__SSE2__)
using arch = xsimd::sse2;
#else
using arch = xsimd::neon64;
#endif

template <class T>
using batch = xsimd::batch<T, arch>;

#ifdef POOLX_DETAIL_AVX512
template <class T>
using narrow_batch = xsimd::batch<T, xsimd::sse4_1>;
#endif

inline constexpr index_t vector_bytes = sizeof(batch<float>);

template <class T>
inline constexpr index_t lanes_of = vector_bytes / static_cast<index_t>(sizeof(T));

template <class T>
concept has_lanes = fits_lanes<T>;

/// The fixed-width type that stands for T in a vector: the bits of a 16-bit float, a byte for bool.
template <class T>
using lane_t = std::conditional_t<std::floating_point<T>, T, sized_integer<sizeof(T), std::is_signed_v<T>>>;

/// The compiler's own vectors, which unlike xsimd's may be narrower than a register.
template <class T, index_t N>
struct raw_vector {
    using type [[gnu::vector_size(sizeof(T) * N)]] = T;
};
template <class T, index_t N = lanes_of<T>>
using raw = typename raw_vector<T, N>::type;

template <class To, class From>
POOLX_DETAIL_INLINE To as(const From& from) {
    return __builtin_bit_cast(To, from);
}

template <class T>
POOLX_DETAIL_INLINE batch<T> to_batch(const raw<T>& v) {
    return host::as<typename batch<T>::register_type>(v);
}

template <class T>
POOLX_DETAIL_INLINE raw<T> to_raw(const batch<T>& v) {
    return host::as<raw<T>>(v.data);
}

/// Up to 8 bytes, by two loads that may overlap. Every target with lanes is little-endian.
POOLX_DETAIL_INLINE std::uint64_t load_word(const std::byte* from, index_t bytes) {
    const auto in_two = [&]<class Piece>(Piece low) POOLX_DETAIL_INLINED {
        const index_t second = bytes - static_cast<index_t>(sizeof low);
        Piece high{};
        std::memcpy(&low, from, sizeof low);
        std::memcpy(&high, from + second, sizeof high);
        return low | std::uint64_t{high} << 8 * second;
    };
    std::uint64_t whole = 0;
    if (bytes < 8)
        return bytes >= 4 ? in_two(std::uint32_t{}) : bytes >= 2 ? in_two(std::uint16_t{}) : std::uint64_t(*from);
    std::memcpy(&whole, from, sizeof whole);
    return whole;
}

/// Touches only the first `count` elements; the other lanes are zero.
template <class T, index_t N, class Count>
POOLX_DETAIL_INLINE raw<T, N> load_raw(const void* from, Count count) {
    using result = raw<T, N>;
    result v{};
    if constexpr (std::same_as<Count, all_lanes>) {
        std::memcpy(&v, from, sizeof v);
    } else {
        const index_t bytes = count * static_cast<index_t>(sizeof(T));
#if defined(POOLX_DETAIL_AVX512)
        const std::uint64_t mask = bytes >= 64 ? ~std::uint64_t{0} : (std::uint64_t{1} << bytes) - 1;
        if constexpr (sizeof v == 64) return host::as<result>(_mm512_maskz_loadu_epi8(mask, from));
        if constexpr (sizeof v == 32)
            return host::as<result>(_mm256_maskz_loadu_epi8(static_cast<__mmask32>(mask), from));
        if constexpr (sizeof v <= 16) {
            const __m128i low = _mm_maskz_loadu_epi8(static_cast<__mmask16>(mask), from);
            std::memcpy(&v, &low, sizeof v);
            return v;
        }
#elif defined(__AVX2__)
        if (bytes % 4 == 0) {
            const auto mask = raw<int>{0, 4, 8, 12, 16, 20, 24, 28} < static_cast<int>(bytes);
            const __m256i words = _mm256_maskload_epi32(static_cast<const int*>(from), host::as<__m256i>(mask));
            std::memcpy(&v, &words, sizeof v);
            return v;
        }
#endif
        if (count == N) return host::load_raw<T, N>(from, all_lanes{});
        // In registers: a vector load would have to wait for the pieces to leave the store buffer.
        constexpr index_t words = (sizeof v + 7) / 8;
        raw<std::uint64_t, words> pieces{};
        POOLX_DETAIL_UNROLL
        for (index_t word = 0; word < words; ++word) {
            if (8 * word < bytes)
                pieces[word] = host::load_word(static_cast<const std::byte*>(from) + 8 * word, bytes - 8 * word);
        }
        std::memcpy(&v, &pieces, sizeof v);
    }
    return v;
}

template <class T, index_t N, class Count>
POOLX_DETAIL_INLINE void store_raw(void* to, const raw<T, N>& v, Count count) {
    if constexpr (std::same_as<Count, all_lanes>) {
        std::memcpy(to, &v, sizeof v);
    } else {
        const index_t bytes = count * static_cast<index_t>(sizeof(T));
#if defined(POOLX_DETAIL_AVX512)
        const std::uint64_t mask = bytes >= 64 ? ~std::uint64_t{0} : (std::uint64_t{1} << bytes) - 1;
        if constexpr (sizeof v == 64) return _mm512_mask_storeu_epi8(to, mask, host::as<__m512i>(v));
        if constexpr (sizeof v == 32)
            return _mm256_mask_storeu_epi8(to, static_cast<__mmask32>(mask), host::as<__m256i>(v));
        if constexpr (sizeof v == 16)
            return _mm_mask_storeu_epi8(to, static_cast<__mmask16>(mask), host::as<__m128i>(v));
#else
        if (count == N) return host::store_raw<T, N>(to, v, all_lanes{});
#endif
        const raw<T, N> spilled = v;
        host::move_short<sizeof v>(to, &spilled, bytes);
    }
}

#ifdef __SSE2__
POOLX_DETAIL_INLINE void store_past_cache(void* to, const raw<float>& v) {
    POOLX_DETAIL_X86(stream_ps)(static_cast<float*>(to), v);
}

inline void fence_streamed_stores() { _mm_sfence(); }
#endif

/// Converts each lane. GCC 12 makes poor code of its builtin unless the width at most doubles or halves.
template <class To, class From, index_t N>
POOLX_DETAIL_INLINE raw<To, N> convert_lanes(const raw<From, N>& v) {
    using result = raw<To, N>;
    constexpr bool integers = std::integral<To> && std::integral<From>;
#ifdef __SSE4_1__
    if constexpr (integers && sizeof(result) == vector_bytes && sizeof(From) < sizeof(To) && sizeof(To) <= 4) {
        std::conditional_t<sizeof v == 32, raw<long long, 4>, raw<long long, 2>> narrow{};
        std::memcpy(&narrow, &v, sizeof v);
        if constexpr (sizeof(From) == 2 && std::is_signed_v<From>) {
            return host::as<result>(POOLX_DETAIL_X86(cvtepi16_epi32)(narrow));
        } else if constexpr (sizeof(From) == 2) {
            return host::as<result>(POOLX_DETAIL_X86(cvtepu16_epi32)(narrow));
        } else if constexpr (sizeof(To) == 2) {
            return host::as<result>(std::is_signed_v<From> ? POOLX_DETAIL_X86(cvtepi8_epi16)(narrow)
                                                           : POOLX_DETAIL_X86(cvtepu8_epi16)(narrow));
        } else {
            return host::as<result>(std::is_signed_v<From> ? POOLX_DETAIL_X86(cvtepi8_epi32)(narrow)
                                                           : POOLX_DETAIL_X86(cvtepu8_epi32)(narrow));
        }
    }
#endif
#if defined(__AVX2__) && !defined(POOLX_DETAIL_AVX512)
    if constexpr (integers && sizeof v == 32 && sizeof(From) == 4 && sizeof(To) == 1) {
        const __m256i low_bytes = _mm256_shuffle_epi8(host::as<__m256i>(v), _mm256_set1_epi32(0x0c080400));
        return host::as<result>(_mm_cvtsi128_si64(
            _mm_unpacklo_epi32(_mm256_castsi256_si128(low_bytes), _mm256_extracti128_si256(low_bytes, 1))));
    }
#endif
#ifdef POOLX_DETAIL_AVX512
    if constexpr (integers && sizeof v == 64 && sizeof(To) < sizeof(From) && sizeof(From) <= 4) {
        const auto wide = host::as<__m512i>(v);
        if constexpr (sizeof(From) == 2) return host::as<result>(_mm512_cvtepi16_epi8(wide));
        if constexpr (sizeof(From) == 4 && sizeof(To) == 2) return host::as<result>(_mm512_cvtepi32_epi16(wide));
        if constexpr (sizeof(From) == 4 && sizeof(To) == 1) return host::as<result>(_mm512_cvtepi32_epi8(wide));
    }
#endif
    if constexpr (integers && (sizeof(To) > 2 * sizeof(From) || sizeof(From) > 2 * sizeof(To))) {
        using between =
            sized_integer<(sizeof(To) > sizeof(From) ? 2 * sizeof(From) : sizeof(From) / 2), std::is_signed_v<From>>;
        return host::convert_lanes<To, between, N>(__builtin_convertvector(v, raw<between, N>));
    } else if constexpr (!integers && (sizeof(To) < 4 || sizeof(From) < 4)) {
        return host::convert_lanes<To, std::int32_t, N>(host::convert_lanes<std::int32_t, From, N>(v));
    } else {
        return __builtin_convertvector(v, result);
    }
}

using short_floats = raw<std::uint16_t, lanes_of<float>>;

template <short_float T>
POOLX_DETAIL_INLINE raw<float> decode(const short_floats& bits) {
    if constexpr (std::same_as<T, bfloat16>) {
        return host::as<raw<float>>(host::convert_lanes<std::uint32_t, std::uint16_t, lanes_of<float>>(bits) << 16);
    } else {
#if defined(POOLX_DETAIL_AVX512) || (defined(__AVX2__) && defined(__F16C__))
        return POOLX_DETAIL_X86(cvtph_ps)(host::as<raw<long long, vector_bytes / 16>>(bits));
#elif defined(__aarch64__)
        return host::as<raw<float>>(vcvt_f32_f16(host::as<float16x4_t>(bits)));
#else
        raw<float> values{};
        for (index_t lane = 0; lane < lanes_of<float>; ++lane) values[lane] = binary16_format::decode(bits[lane]);
        return values;
#endif
    }
}

template <short_float T>
POOLX_DETAIL_INLINE short_floats encode(const raw<float>& values) {
    if constexpr (std::same_as<T, bfloat16>) {
        const auto bits = host::as<raw<std::uint32_t>>(values);
        const auto is_number = host::as<raw<std::int32_t>>(bits & 0x7fffffffU) <= 0x7f800000;
        const raw<std::uint32_t> nearest = is_number ? bits + 0x7fffU + ((bits >> 16) & 1U) : bits | 0x400000U;
        return host::convert_lanes<std::uint16_t, std::uint32_t, lanes_of<float>>(nearest >> 16);
    } else {
#if defined(POOLX_DETAIL_AVX512)
        return host::as<short_floats>(_mm512_maskz_cvtps_ph(0xffff, values, _MM_FROUND_TO_NEAREST_INT));
#elif defined(__AVX2__) && defined(__F16C__)
        return host::as<short_floats>(_mm256_cvtps_ph(values, _MM_FROUND_TO_NEAREST_INT));
#elif defined(__aarch64__)
        return host::as<short_floats>(vcvt_f16_f32(host::as<float32x4_t>(values)));
#else
        short_floats bits{};
        for (index_t lane = 0; lane < lanes_of<float>; ++lane) bits[lane] = binary16_format::encode(values[lane]);
        return bits;
#endif
    }
}

template <class Lane>
POOLX_DETAIL_INLINE raw<Lane> splat(Lane value) {
    return host::to_raw(batch<Lane>(value));
}

template <class Lane>
POOLX_DETAIL_INLINE raw<Lane> lane_numbers() {
    return []<int... I>(std::integer_sequence<int, I...>) {
        return raw<Lane>{I...};
    }(std::make_integer_sequence<int, static_cast<int>(lanes_of<Lane>)>{});
}

/// Loads elements of T into lanes of type Lane. Integer lanes take a 16-bit float's bits.
template <class Lane, class T, class Count = all_lanes>
POOLX_DETAIL_INLINE raw<Lane> load_lanes(const T* from, Count count = {}) {
    using stored = storage_t<T>;
    if constexpr (sizeof(T) > sizeof(Lane)) {
        raw<Lane> values{};
        for (index_t i = 0; i < host::lane_count<lanes_of<Lane>>(count); ++i) values[i] = static_cast<Lane>(from[i]);
        return values;
    } else {
        const auto v = host::load_raw<lane_t<stored>, lanes_of<Lane>>(from, count);
        if constexpr (short_float<stored> && std::floating_point<Lane>) {
            return host::decode<stored>(v);
        } else if constexpr (std::same_as<lane_t<stored>, Lane>) {
            return v;
        } else {
            return host::convert_lanes<Lane, lane_t<stored>, lanes_of<Lane>>(v);
        }
    }
}

/// The same for code that is not ours: the lanes past the count repeat the first, as it might trap on a zero.
template <class Lane, class T, class Count>
POOLX_DETAIL_INLINE raw<Lane> load_real_lanes(const T* from, Count count) {
    const raw<Lane> v = host::load_lanes<Lane>(from, count);
    if constexpr (std::same_as<Count, all_lanes>) {
        return v;
    } else {
        using number = sized_integer<sizeof(Lane), true>;
        return host::lane_numbers<number>() < static_cast<number>(count) ? v : host::splat<Lane>(v[0]);
    }
}

/// `streamed` is for whole vectors that are aligned.
template <class Lane, class T, class Count = all_lanes>
POOLX_DETAIL_INLINE void store_lanes(T* to, const raw<Lane>& v, Count count = {},
                                     [[maybe_unused]] bool streamed = false) {
    using stored = storage_t<T>;
    using lane = lane_t<stored>;
    constexpr index_t n = lanes_of<Lane>;
    if constexpr (short_float<stored> && std::floating_point<Lane>) {
        host::store_raw<lane, n>(to, host::encode<stored>(v), count);
    } else if constexpr (sizeof(lane) == sizeof(Lane) && std::integral<lane> == std::integral<Lane>) {
#ifdef __SSE2__
        if (std::same_as<Count, all_lanes> && streamed) [[unlikely]]
            return host::store_past_cache(to, host::as<raw<float>>(v));
#endif
        host::store_raw<Lane, n>(to, v, count);
    } else if constexpr (sizeof(lane) <= sizeof(Lane)) {
        host::store_raw<lane, n>(to, host::convert_lanes<lane, Lane, n>(v), count);
    } else {
        for (index_t i = 0; i < host::lane_count<n>(count); ++i) to[i] = static_cast<T>(v[i]);
    }
}

} // namespace poolx::detail::host::inline POOLX_DETAIL_BUILD

#pragma GCC diagnostic pop

#else

namespace poolx::detail::host::inline POOLX_DETAIL_BUILD {

inline constexpr index_t vector_bytes = 16;

template <class T>
concept has_lanes = false;

} // namespace poolx::detail::host::inline POOLX_DETAIL_BUILD

#endif

namespace poolx::detail::host::inline POOLX_DETAIL_BUILD {

template <class T>
concept float_lanes = has_lanes<T> && floating<T>;

} // namespace poolx::detail::host::inline POOLX_DETAIL_BUILD
