// Comparisons and shuffles of vectors, where xsimd has none that is exact or fast enough.
#pragma once

#include <poolx/detail/cpu/lanes.hpp>

#ifdef POOLX_DETAIL_LANES

#pragma GCC diagnostic push
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#pragma GCC diagnostic ignored "-Wuninitialized"
#endif

namespace poolx::detail::inline POOLX_DETAIL_BUILD::host {

/// Rounds lanes to T's precision, and hides their origin so that a product and a sum stay two roundings.
template <class T, class Lane>
POOLX_DETAIL_INLINE batch<Lane> rounded_to(batch<Lane> v) {
    if constexpr (short_float<T>) return host::to_batch<Lane>(host::decode<T>(host::encode<T>(host::to_raw(v))));
#ifdef __aarch64__
    asm("" : "+w"(v.data));
#else
    asm("" : "+v"(v.data));
#endif
    return v;
}

/// The greater or the lesser of each pair; a if they tie or either is NaN. xsimd::max's rule changes between versions.
template <bool Greatest, std::floating_point T>
POOLX_DETAIL_INLINE batch<T> extreme_or_first(const batch<T>& a, const batch<T>& b) {
#ifdef __SSE2__
    if constexpr (std::same_as<T, float>) {
        return Greatest ? POOLX_DETAIL_X86(max_ps)(b, a) : POOLX_DETAIL_X86(min_ps)(b, a);
    } else {
        return Greatest ? POOLX_DETAIL_X86(max_pd)(b, a) : POOLX_DETAIL_X86(min_pd)(b, a);
    }
#else
    return xsimd::select(Greatest ? b > a : b < a, b, a);
#endif
}

/// The greater or the lesser of each pair; NaN if either is.
template <bool Greatest, std::floating_point T>
POOLX_DETAIL_INLINE batch<T> extreme_or_nan(const batch<T>& a, const batch<T>& b) {
#ifdef POOLX_DETAIL_AVX512
    if constexpr (std::same_as<T, float>) {
        const __mmask16 number = _mm512_cmp_ps_mask(b, b, _CMP_ORD_Q);
        return Greatest ? _mm512_mask_max_ps(b, number, b, a) : _mm512_mask_min_ps(b, number, b, a);
    }
#endif
#ifdef __aarch64__
    return Greatest ? xsimd::max(a, b) : xsimd::min(a, b);
#else
    return host::extreme_or_first<Greatest>(a, b) | xsimd::bitwise_cast(xsimd::isnan(b));
#endif
}

/// The same for three, with one test for NaN.
template <bool Greatest, std::floating_point T>
POOLX_DETAIL_INLINE batch<T> extreme_or_nan(const batch<T>& a, const batch<T>& b, const batch<T>& c) {
#ifdef __aarch64__
    return host::extreme_or_nan<Greatest>(host::extreme_or_nan<Greatest>(a, b), c);
#else
    const batch<T> later = host::extreme_or_first<Greatest>(b, c);
#ifdef POOLX_DETAIL_AVX512
    if constexpr (std::same_as<T, float>) {
        const __mmask16 numbers = _mm512_cmp_ps_mask(b, c, _CMP_ORD_Q);
        const batch<T> nan(std::numeric_limits<T>::quiet_NaN());
        return Greatest ? _mm512_mask_max_ps(nan, numbers, later, a) : _mm512_mask_min_ps(nan, numbers, later, a);
    }
#elif defined(__AVX2__)
    if constexpr (std::same_as<T, float>)
        return host::extreme_or_first<Greatest>(a, later) | batch<T>(_mm256_cmp_ps(b, c, _CMP_UNORD_Q));
#endif
    return host::extreme_or_first<Greatest>(a, later) | xsimd::bitwise_cast(xsimd::isnan(b) | xsimd::isnan(c));
#endif
}

/// On NEON, xsimd only estimates the quotients of floats.
template <class T>
POOLX_DETAIL_INLINE batch<T> exact_quotient(const batch<T>& a, const batch<T>& b) {
    return host::to_batch<T>(host::to_raw(a) / host::to_raw(b));
}

/// relu in one instruction. Keeps NaN.
template <class T>
POOLX_DETAIL_INLINE batch<T> rectified(const batch<T>& v) {
    return host::extreme_or_first<true>(v, batch<T>(T{}));
}

/// Where a is strictly ahead of b. NaN is ahead of every number, or with `SkipNan` behind.
template <bool Greatest, bool SkipNan, class T>
POOLX_DETAIL_INLINE xsimd::batch_bool<T, arch> beats(const batch<T>& a, const batch<T>& b) {
    const batch<T>& high = Greatest ? a : b;
    const batch<T>& low = Greatest ? b : a;
    const batch<T>& must_be_number = SkipNan ? a : b;
#ifdef POOLX_DETAIL_AVX512
    if constexpr (std::same_as<T, float>)
        return _mm512_mask_cmp_ps_mask(_mm512_cmp_ps_mask(must_be_number, must_be_number, _CMP_ORD_Q), high, low,
                                       _CMP_NLE_UQ);
#endif
    if constexpr (std::integral<T>) {
        return high > low;
    } else {
        return ~((high <= low) | xsimd::isnan(must_be_number));
    }
}

/// Lane i of the result is lane `Choose(i)` of a and b, end to end.
template <auto Choose, class T>
POOLX_DETAIL_INLINE batch<T> shuffled(const batch<T>& a, const batch<T>& b) {
    return [&]<int... I>(std::integer_sequence<int, I...>) POOLX_DETAIL_INLINED {
        return host::to_batch<T>(
            __builtin_shufflevector(host::to_raw(a), host::to_raw(b), Choose(I, int{sizeof...(I)})...));
    }(std::make_integer_sequence<int, static_cast<int>(lanes_of<T>)>{});
}

constexpr int evens(int lane, int /*lanes*/) { return 2 * lane; }
constexpr int odds(int lane, int /*lanes*/) { return 2 * lane + 1; }
/// `evens`, where b was loaded one element early so as not to read past the last even one.
constexpr int evens_tight(int lane, int lanes) { return 2 * lane + (2 * lane >= lanes ? 1 : 0); }
constexpr int from_second(int lane, int /*lanes*/) { return lane + 1; }
constexpr int from_last(int lane, int lanes) { return lane + lanes - 1; }
constexpr int zip_low(int lane, int lanes) { return lane / 2 + (lane % 2) * lanes; }
constexpr int zip_high(int lane, int lanes) { return zip_low(lane, lanes) + lanes / 2; }

/// The bits of a where the mask's are set, and else those of b.
template <class T>
POOLX_DETAIL_INLINE batch<T> blended(const batch<T>& mask, const batch<T>& a, const batch<T>& b) {
    using bits = raw<std::uint32_t>;
    return host::to_batch<T>(host::as<raw<T>>(
        ((host::as<bits>(a.data) ^ host::as<bits>(b.data)) & host::as<bits>(mask.data)) ^ host::as<bits>(b.data)));
}

/// v in the first `count` lanes, `rest` in the others.
template <class T>
POOLX_DETAIL_INLINE batch<T> first_lanes(const batch<T>& v, index_t count, const batch<T>& rest) {
    using number = sized_integer<sizeof(T), true>;
    const auto lane = []<int... I>(std::integer_sequence<int, I...>) {
        return raw<number>{I...};
    }(std::make_integer_sequence<int, static_cast<int>(lanes_of<T>)>{});
    return host::to_batch<T>(lane < static_cast<number>(count) ? host::to_raw(v) : host::to_raw(rest));
}

} // namespace poolx::detail::inline POOLX_DETAIL_BUILD::host

#pragma GCC diagnostic pop

#endif
