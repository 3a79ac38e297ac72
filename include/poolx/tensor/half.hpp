// The two 16-bit floating-point types. Arithmetic on them happens in float.
#pragma once

#include <poolx/support/config.hpp>

#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>

namespace poolx {
namespace detail {

template <class To, class From>
POOLX_HOST_DEVICE To bit_copy(const From& from) {
    static_assert(sizeof(To) == sizeof(From));
    To to;
    memcpy(static_cast<void*>(&to), &from, sizeof to);
    return to;
}

/// Keeps the compiler from reasoning about a value where -ffast-math would let it reason wrongly.
template <class T>
POOLX_HOST_DEVICE T as_computed(T value) {
#if defined(POOLX_DETAIL_FAST_MATH) && !defined(__CUDA_ARCH__)
    asm("" : "+m"(value));
#endif
    return value;
}

/// Rounds to odd, so that a second rounding to 16 bits gives what a single one would.
template <class Wide>
POOLX_HOST_DEVICE float narrow_to_odd(Wide value) {
    if constexpr (std::is_integral_v<Wide>) {
        // The bits that a double would round away become one sticky bit.
        if constexpr (sizeof(Wide) > 4) {
            const bool is_long = static_cast<std::uint64_t>((value >> 53) + (std::is_signed_v<Wide> ? 1 : 0)) >
                                 (std::is_signed_v<Wide> ? 1U : 0U);
            if (is_long && (value & 0x7ff) != 0) value = (value & ~Wide{0x7ff}) | 0x800;
        }
        return detail::narrow_to_odd(detail::as_computed(static_cast<double>(value)));
    } else {
        const float nearest = detail::as_computed(static_cast<float>(value));
        const auto back = static_cast<Wide>(nearest);
        if (!(back < value || back > value)) return nearest;
        const bool overshot = value < 0 ? back < value : back > value;
        return bit_copy<float>((bit_copy<std::uint32_t>(nearest) - (overshot ? 1U : 0U)) | 1U);
    }
}

// A namespace without functions, so that a user's call with such an argument finds none of ours.
namespace bare {

struct binary16_format {
    static constexpr int fraction_bits = 10;

    POOLX_HOST_DEVICE static std::uint16_t encode(float value) {
#ifdef __CUDA_ARCH__
        std::uint16_t result;
        asm("cvt.rn.f16.f32 %0, %1;" : "=h"(result) : "f"(value));
        return result;
#else
        const auto bits = bit_copy<std::uint32_t>(value);
        const std::uint32_t magnitude = bits & 0x7fffffffU;
        std::uint32_t result = 0;
        if (magnitude > 0x7f800000U) {
            result = 0x7e00U;
        } else if (magnitude >= 0x47800000U) {
            result = 0x7c00U;
        } else if (magnitude < 0x38800000U) {
            // The last place of 0.5f is the subnormals' spacing, so the addition rounds for us.
            result = bit_copy<std::uint32_t>(bit_copy<float>(magnitude) + 0.5F) - 0x3f000000U;
        } else {
            result = (magnitude - 0x38000000U + 0xfffU + ((magnitude >> 13) & 1U)) >> 13;
        }
        return static_cast<std::uint16_t>(result | ((bits >> 16) & 0x8000U));
#endif
    }

    POOLX_HOST_DEVICE static float decode(std::uint16_t bits) {
#ifdef __CUDA_ARCH__
        float result;
        asm("cvt.f32.f16 %0, %1;" : "=f"(result) : "h"(bits));
        return result;
#else
        const std::uint32_t magnitude = bits & 0x7fffU;
        std::uint32_t result = (magnitude << 13) + 0x38000000U;
        if (magnitude >= 0x7c00U) result |= 0x7f800000U;
        if (magnitude < 0x400U) result = bit_copy<std::uint32_t>(static_cast<float>(magnitude) * 0x1p-24F);
        return bit_copy<float>(result | ((bits & 0x8000U) << 16));
#endif
    }
};

struct bfloat16_format {
    static constexpr int fraction_bits = 7;

    POOLX_HOST_DEVICE static std::uint16_t encode(float value) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
        // Converting two is quicker than converting one.
        std::uint32_t both;
        asm("cvt.rn.bf16x2.f32 %0, %1, %1;" : "=r"(both) : "f"(value));
        return static_cast<std::uint16_t>(both);
#else
        const auto bits = bit_copy<std::uint32_t>(value);
        const bool nan = (bits & 0x7fffffffU) > 0x7f800000U;
        return static_cast<std::uint16_t>((nan ? bits | 0x400000U : bits + 0x7fffU + ((bits >> 16) & 1U)) >> 16);
#endif
    }

    POOLX_HOST_DEVICE static float decode(std::uint16_t bits) {
        return bit_copy<float>(static_cast<std::uint32_t>(bits) << 16);
    }
};

template <class Format>
class float16 {
public:
    float16() = default;

    template <class Number>
        requires std::is_arithmetic_v<Number>
    POOLX_HOST_DEVICE float16(Number value) {
        if constexpr (std::is_same_v<Number, float> || sizeof(Number) < 4) {
            bits_ = Format::encode(static_cast<float>(value));
        } else {
            bits_ = Format::encode(narrow_to_odd(value));
        }
    }

    template <class Other>
    POOLX_HOST_DEVICE explicit float16(float16<Other> other) : float16(static_cast<float>(other)) {}

    POOLX_HOST_DEVICE operator float() const { return Format::decode(bits_); }

    POOLX_HOST_DEVICE static constexpr float16 from_bits(std::uint16_t bits) {
        float16 result{};
        result.bits_ = bits;
        return result;
    }
    POOLX_HOST_DEVICE constexpr std::uint16_t bits() const { return bits_; }

    POOLX_HOST_DEVICE constexpr float16 operator-() const {
        return from_bits(static_cast<std::uint16_t>(bits_ ^ 0x8000U));
    }
    POOLX_HOST_DEVICE float16& operator+=(float other) { return *this = static_cast<float>(*this) + other; }
    POOLX_HOST_DEVICE float16& operator-=(float other) { return *this = static_cast<float>(*this) - other; }
    POOLX_HOST_DEVICE float16& operator*=(float other) { return *this = static_cast<float>(*this) * other; }
    POOLX_HOST_DEVICE float16& operator/=(float other) { return *this = static_cast<float>(*this) / other; }

private:
    std::uint16_t bits_;
};

} // namespace bare

using bare::bfloat16_format;
using bare::binary16_format;
using bare::float16;

} // namespace detail

/// IEEE 754 binary16.
using half = detail::float16<detail::binary16_format>;
/// The upper half of a float.
using bfloat16 = detail::float16<detail::bfloat16_format>;

} // namespace poolx

template <class Format>
struct std::numeric_limits<poolx::detail::float16<Format>> : std::numeric_limits<float> {
private:
    using type = poolx::detail::float16<Format>;
    static constexpr int unit = 1 << Format::fraction_bits;
    static constexpr int bias = 0x3fff >> Format::fraction_bits;
    static constexpr type make(int bits) { return type::from_bits(static_cast<std::uint16_t>(bits)); }

public:
    static constexpr bool is_iec559 = Format::fraction_bits == 10;
    static constexpr int digits = Format::fraction_bits + 1;
    static constexpr int digits10 = Format::fraction_bits * 301 / 1000;
    static constexpr int max_digits10 = digits * 301 / 1000 + 2;
    static constexpr int min_exponent = 2 - bias;
    static constexpr int max_exponent = bias + 1;
    static constexpr int min_exponent10 = (1 - bias) * 301 / 1000;
    static constexpr int max_exponent10 = max_exponent * 301 / 1000;

    static constexpr type min() noexcept { return make(unit); }
    static constexpr type max() noexcept { return make(0x7fff - unit); }
    static constexpr type lowest() noexcept { return -max(); }
    static constexpr type epsilon() noexcept { return make((bias - Format::fraction_bits) * unit); }
    static constexpr type round_error() noexcept { return make((bias - 1) * unit); }
    static constexpr type infinity() noexcept { return make(0x8000 - unit); }
    static constexpr type quiet_NaN() noexcept { return make(0x8000 - unit / 2); }
    static constexpr type signaling_NaN() noexcept { return make(0x8001 - unit); }
    static constexpr type denorm_min() noexcept { return make(1); }
};
