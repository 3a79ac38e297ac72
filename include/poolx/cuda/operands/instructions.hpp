// Single instructions of the GPU that C++ cannot name. The host has stand-ins with the same results.
#pragma once

#include <poolx/cuda/operands/packet.hpp>
#include <poolx/reducers/reducers.hpp>

#include <cmath>

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
#define POOLX_DETAIL_FROM_SM_80
#endif

namespace poolx::detail::gpu {

/// Within one unit in the last place, for a value far from both ends of the range.
POOLX_DETAIL_DEVICE float reciprocal_of(float value) {
#ifdef __CUDA_ARCH__
    float result;
    asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(value));
    return result;
#else
    return 1 / value;
#endif
}

POOLX_DETAIL_DEVICE bool is_below(float value, float bound) { return ::fabsf(value) < bound; }
POOLX_DETAIL_DEVICE bool is_below(double value, double bound) { return ::fabs(value) < bound; }

/// a / b without a division's branch, for such a b. By a whole number below 2^18 it rounds as a division does, but for
/// ties among the subnormal values. Lanes with one divisor share its reciprocal.
POOLX_DETAIL_DEVICE float quotient_of(float a, float b) {
    const float inverse = gpu::reciprocal_of(b);
    const float estimate = a * inverse;
    return gpu::is_below(a, detail::infinite<float>()) ? ::fmaf(::fmaf(-estimate, b, a), inverse, estimate) : estimate;
}

/// NaN if either is.
template <bool Greatest, class T>
POOLX_DETAIL_DEVICE T extreme_of(const T& a, const T& b) {
#ifdef POOLX_DETAIL_FROM_SM_80
    if constexpr (std::same_as<T, float>) {
        float result;
        if constexpr (Greatest) asm("max.NaN.f32 %0, %1, %2;" : "=f"(result) : "f"(a), "f"(b));
        if constexpr (!Greatest) asm("min.NaN.f32 %0, %1, %2;" : "=f"(result) : "f"(a), "f"(b));
        return result;
    } else if constexpr (short_float<T>) {
        constexpr bool is_half = std::same_as<T, half>;
        std::uint16_t bits;
        if constexpr (Greatest && is_half) asm("max.NaN.f16 %0, %1, %2;" : "=h"(bits) : "h"(a.bits()), "h"(b.bits()));
        if constexpr (Greatest && !is_half) asm("max.NaN.bf16 %0, %1, %2;" : "=h"(bits) : "h"(a.bits()), "h"(b.bits()));
        if constexpr (!Greatest && is_half) asm("min.NaN.f16 %0, %1, %2;" : "=h"(bits) : "h"(a.bits()), "h"(b.bits()));
        if constexpr (!Greatest && !is_half)
            asm("min.NaN.bf16 %0, %1, %2;" : "=h"(bits) : "h"(a.bits()), "h"(b.bits()));
        return T::from_bits(bits);
    } else
#endif
    {
        return ranking<Greatest, false>::beats(b, a) ? b : a;
    }
}

/// Two 16-bit floats, which share a register.
template <class T>
using pair_of = packet<T, 2>;

template <bool Greatest, class T>
POOLX_DETAIL_DEVICE pair_of<T> extreme_of(const pair_of<T>& a, const pair_of<T>& b) {
#ifdef POOLX_DETAIL_FROM_SM_80
    constexpr bool is_half = std::same_as<T, half>;
    const auto x = bit_copy<std::uint32_t>(a);
    const auto y = bit_copy<std::uint32_t>(b);
    std::uint32_t bits;
    if constexpr (Greatest && is_half) asm("max.NaN.f16x2 %0, %1, %2;" : "=r"(bits) : "r"(x), "r"(y));
    if constexpr (Greatest && !is_half) asm("max.NaN.bf16x2 %0, %1, %2;" : "=r"(bits) : "r"(x), "r"(y));
    if constexpr (!Greatest && is_half) asm("min.NaN.f16x2 %0, %1, %2;" : "=r"(bits) : "r"(x), "r"(y));
    if constexpr (!Greatest && !is_half) asm("min.NaN.bf16x2 %0, %1, %2;" : "=r"(bits) : "r"(x), "r"(y));
    return bit_copy<pair_of<T>>(bits);
#else
    return {{gpu::extreme_of<Greatest>(a.lane[0], b.lane[0]), gpu::extreme_of<Greatest>(a.lane[1], b.lane[1])}};
#endif
}

/// a b + c, where b is 1 or -1 or else c is -0. So it is one operation, and rounds as that would by way of float.
template <class T>
POOLX_DETAIL_DEVICE pair_of<T> multiply_add(const pair_of<T>& a, const pair_of<T>& b, const pair_of<T>& c) {
#ifdef POOLX_DETAIL_FROM_SM_80
    const auto x = bit_copy<std::uint32_t>(a);
    const auto y = bit_copy<std::uint32_t>(b);
    const auto z = bit_copy<std::uint32_t>(c);
    std::uint32_t bits;
    if constexpr (std::same_as<T, half>) {
        asm("fma.rn.f16x2 %0, %1, %2, %3;" : "=r"(bits) : "r"(x), "r"(y), "r"(z));
    } else {
        asm("fma.rn.bf16x2 %0, %1, %2, %3;" : "=r"(bits) : "r"(x), "r"(y), "r"(z));
    }
    return bit_copy<pair_of<T>>(bits);
#else
    return gpu::each_lane([](float x, float y, float z) { return T(x * y + z); }, a, b, c);
#endif
}

template <class T>
POOLX_DETAIL_DEVICE pair_of<T> narrowed(const packet<float, 2>& both) {
#ifdef POOLX_DETAIL_FROM_SM_80
    std::uint32_t bits;
    if constexpr (std::same_as<T, half>) {
        asm("cvt.rn.f16x2.f32 %0, %2, %1;" : "=r"(bits) : "f"(both.lane[0]), "f"(both.lane[1]));
    } else {
        asm("cvt.rn.bf16x2.f32 %0, %2, %1;" : "=r"(bits) : "f"(both.lane[0]), "f"(both.lane[1]));
    }
    return bit_copy<pair_of<T>>(bits);
#else
    return {{both.lane[0], both.lane[1]}};
#endif
}

POOLX_DETAIL_DEVICE packet<float, 2> widened(const pair_of<bfloat16>& both) {
    const auto bits = bit_copy<std::uint32_t>(both);
    return {{bit_copy<float>(bits << 16), bit_copy<float>(bits & 0xffff0000U)}};
}

/// Hides from the compiler that a value has not changed.
POOLX_DETAIL_DEVICE void forget([[maybe_unused]] int& value) {
#ifdef __CUDA_ARCH__
    asm volatile("" : "+r"(value));
#endif
}

/// A product that no sum is contracted with.
POOLX_DETAIL_DEVICE float product_of(float a, float b) {
#ifdef __CUDA_ARCH__
    return __fmul_rn(a, b);
#else
    return detail::rounded(a * b);
#endif
}

} // namespace poolx::detail::gpu
