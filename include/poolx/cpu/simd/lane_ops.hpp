// Arithmetic on vectors, where xsimd has none that is exact or fast enough.
#pragma once

#include <poolx/cpu/simd/vectors.hpp>
#include <poolx/tensor/arithmetic.hpp>

#ifdef POOLX_DETAIL_LANES

#pragma GCC diagnostic push
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#pragma GCC diagnostic ignored "-Wuninitialized"
#endif

namespace poolx::detail::host::inline POOLX_DETAIL_BUILD {

template <class V>
using lane_of = std::remove_cvref_t<decltype(std::declval<V>()[0])>;

/// Hides where a value came from. One that is used twice is then loaded once.
template <class V>
POOLX_DETAIL_INLINE V in_register(V v) {
#ifdef __SSE2__
    asm("" : "+v"(v));
#else
    asm("" : "+w"(v));
#endif
    return v;
}

template <class V>
POOLX_DETAIL_INLINE auto is_number(const V& v) {
#ifdef POOLX_DETAIL_FAST_MATH
    using bits = float_bits<lane_of<V>>;
    return (host::as<decltype(v < v)>(host::in_register(v)) & bits::magnitude) <= bits::infinity;
#else
    return v == v; // NOLINT(misc-redundant-expression)
#endif
}

/// All ones where either is NaN.
template <class V>
POOLX_DETAIL_INLINE auto unordered(const V& a, const V& b) {
    using mask = decltype(a < b);
#if defined(POOLX_DETAIL_FAST_MATH)
    return static_cast<mask>(~(host::is_number(a) & host::is_number(b)));
#else
#if defined(__AVX2__) && !defined(POOLX_DETAIL_AVX512)
    if constexpr (std::same_as<lane_of<V>, float>) return host::as<mask>(_mm256_cmp_ps(a, b, _CMP_UNORD_Q));
#elif defined(__SSE2__) && !defined(POOLX_DETAIL_AVX512)
    if constexpr (std::same_as<lane_of<V>, float>) return host::as<mask>(_mm_cmpunord_ps(a, b));
#endif
    return static_cast<mask>((a != a) | (b != b)); // NOLINT(misc-redundant-expression)
#endif
}

/// Equal, or both NaN.
template <class V>
POOLX_DETAIL_INLINE auto alike(const V& a, const V& b) {
    if constexpr (std::integral<lane_of<V>>) {
        return a == b;
    } else {
#ifdef POOLX_DETAIL_FAST_MATH
        return ((a == b) & ~host::unordered(a, b)) | ~(host::is_number(a) | host::is_number(b));
#else
        return (a == b) | ((a != a) & (b != b)); // NOLINT(misc-redundant-expression)
#endif
    }
}

/// The bits of the least value, or of the greatest. As a floating-point constant, -ffast-math would spoil an infinity.
template <class Lane, bool Greatest>
inline constexpr auto bound_bits = [] {
    if constexpr (std::integral<Lane>) {
        return Greatest ? std::numeric_limits<Lane>::max() : std::numeric_limits<Lane>::lowest();
    } else {
        return float_bits<Lane>::infinity | (Greatest ? 0 : ~float_bits<Lane>::magnitude);
    }
}();

/// The greater or the lesser of each pair; a if they tie or either is NaN. xsimd::max's rule changes between versions.
template <bool Greatest, class V>
POOLX_DETAIL_INLINE V extreme_or_first(const V& a, const V& b) {
    using lane = lane_of<V>;
    if constexpr (std::integral<lane>) {
        const batch<lane> x = host::to_batch<lane>(a);
        const batch<lane> y = host::to_batch<lane>(b);
        return host::to_raw(Greatest ? xsimd::max(x, y) : xsimd::min(x, y));
#ifdef __SSE2__
    } else if constexpr (std::same_as<lane, float>) {
        return Greatest ? POOLX_DETAIL_X86(max_ps)(b, a) : POOLX_DETAIL_X86(min_ps)(b, a);
    } else {
        return Greatest ? POOLX_DETAIL_X86(max_pd)(b, a) : POOLX_DETAIL_X86(min_pd)(b, a);
#else
    } else {
        return (Greatest ? b > a : b < a) ? b : a;
#endif
    }
}

/// The greatest or the least of three floating-point values; NaN if any is.
template <bool Greatest, class V>
POOLX_DETAIL_INLINE V extreme_or_nan(const V& a, const V& b, const V& c, const V& extreme_of_b_and_c) {
#ifdef POOLX_DETAIL_AVX512
    if constexpr (std::same_as<lane_of<V>, float>) {
        const __mmask16 numbers = _mm512_cmp_ps_mask(b, c, _CMP_ORD_Q);
        const V nan = host::as<V>(host::splat(float_bits<float>::nan));
        return Greatest ? _mm512_mask_max_ps(nan, numbers, extreme_of_b_and_c, a)
                        : _mm512_mask_min_ps(nan, numbers, extreme_of_b_and_c, a);
    }
#endif
    const auto nans = host::unordered(b, c);
    return host::as<V>(host::as<decltype(a < b)>(host::extreme_or_first<Greatest>(a, extreme_of_b_and_c)) | nans);
}

/// Where a is strictly ahead of b. NaN is ahead of every number, or with `SkipNan` behind.
template <bool Greatest, bool SkipNan, class V>
POOLX_DETAIL_INLINE auto beats(const V& a, const V& b) {
    const V& high = Greatest ? a : b;
    const V& low = Greatest ? b : a;
    const V& must_be_number = SkipNan ? a : b;
    if constexpr (std::integral<lane_of<V>>) {
        return high > low;
    } else {
#ifdef POOLX_DETAIL_FAST_MATH
        return ((high > low) | host::unordered(a, b)) & host::is_number(must_be_number);
#else
        return ~(high <= low) & host::is_number(must_be_number);
#endif
    }
}

/// a + b, and a where both are NaN. The compiler would swap the operands in one kernel and not in another.
template <class V>
POOLX_DETAIL_INLINE V ordered_sum(V a, const V& b) {
#ifdef __clang__
#define POOLX_DETAIL_ADDEND "v" // it would store any operand that may be in memory
#else
#define POOLX_DETAIL_ADDEND "vm"
#endif
    constexpr bool is_float = std::same_as<lane_of<V>, float>;
#if defined(__AVX__)
    if constexpr (is_float) asm("vaddps {%2, %1, %0|%0, %1, %2}" : "=v"(a) : "v"(a), POOLX_DETAIL_ADDEND(b));
    if constexpr (!is_float) asm("vaddpd {%2, %1, %0|%0, %1, %2}" : "=v"(a) : "v"(a), POOLX_DETAIL_ADDEND(b));
#elif defined(__SSE2__)
    if constexpr (is_float) asm("addps {%1, %0|%0, %1}" : "+x"(a) : "x"(b));
    if constexpr (!is_float) asm("addpd {%1, %0|%0, %1}" : "+x"(a) : "x"(b));
#else
    if constexpr (is_float) asm("fadd %0.4s, %1.4s, %2.4s" : "=w"(a) : "w"(a), "w"(b));
    if constexpr (!is_float) asm("fadd %0.2d, %1.2d, %2.2d" : "=w"(a) : "w"(a), "w"(b));
#endif
#undef POOLX_DETAIL_ADDEND
    return a;
}

/// a * b + c. It is fused everywhere or nowhere, so that all kernels give the same bits.
template <class V>
POOLX_DETAIL_INLINE V multiply_add(const V& a, const V& b, const V& c) {
#if (defined(__AVX2__) && defined(__FMA__)) || defined(__aarch64__)
    using lane = lane_of<V>;
    return host::to_raw(xsimd::fma(host::to_batch<lane>(a), host::to_batch<lane>(b), host::to_batch<lane>(c)));
#else
    return host::in_register(a * b) + c;
#endif
}

/// Divides many vectors by one, and rounds each quotient correctly.
template <class V>
class divider {
public:
    divider() = default;
    POOLX_DETAIL_INLINE explicit divider(const V& divisor) : divisor_(divisor) {}

    POOLX_DETAIL_INLINE V operator()(const V& a) const { return a / divisor_; }

private:
    V divisor_;
};

#ifdef POOLX_DETAIL_AVX512
/// A division takes as long as for two vectors of half the width. One correction makes a product the rounded quotient.
template <>
class divider<raw<float>> {
public:
    divider() = default;
    POOLX_DETAIL_INLINE explicit divider(const raw<float>& divisor) : divisor_(divisor), reciprocal_(1 / divisor) {}

    POOLX_DETAIL_INLINE raw<float> operator()(const raw<float>& a) const {
        const raw<float> estimate = host::in_register(a * reciprocal_);
        // An infinite a leaves NaN, which the maximum drops.
        const raw<float> rest =
            _mm512_max_ps(_mm512_fnmadd_ps(estimate, divisor_, a), host::splat(std::numeric_limits<float>::lowest()));
        return _mm512_fmadd_ps(rest, reciprocal_, estimate);
    }

private:
    raw<float> divisor_;
    raw<float> reciprocal_;
};
#endif

/// The upper halves of the products.
POOLX_DETAIL_INLINE raw<std::int16_t> multiply_high_unsigned(const raw<std::int16_t>& a, const raw<std::int16_t>& b) {
#ifdef __SSE2__
    return host::as<raw<std::int16_t>>(
        POOLX_DETAIL_X86(mulhi_epu16)(host::as<raw<long long>>(a), host::as<raw<long long>>(b)));
#else
    using wide = raw<std::uint32_t, lanes_of<std::int16_t>>;
    const wide products = __builtin_convertvector(host::as<raw<std::uint16_t>>(a), wide) *
                          __builtin_convertvector(host::as<raw<std::uint16_t>>(b), wide);
    return __builtin_convertvector(products >> 16, raw<std::int16_t>);
#endif
}

} // namespace poolx::detail::host::inline POOLX_DETAIL_BUILD

#pragma GCC diagnostic pop

#endif
