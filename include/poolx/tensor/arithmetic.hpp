// The element-wise rules on single values, shared by every back end.
#pragma once

#include <poolx/tensor/dtype.hpp>
#include <poolx/tensor/shape.hpp>

namespace poolx::detail {

__extension__ using int128 = __int128;

/// The bits of float or double, which keep their meaning under -ffast-math.
template <class T>
struct float_bits {
    using type = std::conditional_t<sizeof(T) == 4, std::int32_t, std::int64_t>;
    static constexpr type magnitude = std::numeric_limits<type>::max();
    static constexpr type unit = type{1} << (std::numeric_limits<T>::digits - 1);
    static constexpr type infinity = magnitude - unit + 1;
    static constexpr type nan = infinity + unit / 2;

    POOLX_HOST_DEVICE static type magnitude_of(T value) {
        return bit_copy<type>(detail::as_computed(value)) & magnitude;
    }
    POOLX_HOST_DEVICE static T value(type bits) { return detail::as_computed(bit_copy<T>(bits)); }
};

template <class T>
POOLX_HOST_DEVICE T quiet_nan() {
    return static_cast<T>(float_bits<float>::value(float_bits<float>::nan));
}

template <class T>
POOLX_HOST_DEVICE T infinite() {
    return static_cast<T>(float_bits<float>::value(float_bits<float>::infinity));
}

POOLX_DETAIL_ANY_SPACE
template <class T>
POOLX_HOST_DEVICE bool is_finite(const T& value) {
    if constexpr (complex_number<T>) {
        return detail::is_finite(value.real()) && detail::is_finite(value.imag());
    } else if constexpr (short_float<T>) {
        return detail::is_finite(static_cast<float>(value));
    } else if constexpr (sizeof(T) > 8) {
        return detail::is_finite(static_cast<double>(value - detail::as_computed(value)));
    } else {
        return float_bits<T>::magnitude_of(value) < float_bits<T>::infinity;
    }
}

POOLX_DETAIL_ANY_SPACE
template <class T>
POOLX_HOST_DEVICE bool is_nan(const T& value) {
    if constexpr (short_float<T>) {
        return detail::is_nan(static_cast<float>(value));
    } else if constexpr (std::floating_point<T>) {
#ifdef POOLX_DETAIL_FAST_MATH
        using narrow = std::conditional_t<sizeof(T) == 4, float, double>;
        return float_bits<narrow>::magnitude_of(static_cast<narrow>(value)) > float_bits<narrow>::infinity;
#else
        return value != value; // NOLINT(misc-redundant-expression)
#endif
    } else if constexpr (requires { dtype_traits<T>::is_nan(value); }) {
        return dtype_traits<T>::is_nan(value);
    } else if constexpr (!std::same_as<storage_t<T>, T>) {
        return detail::is_nan(detail::same_bits<storage_t<T>>(value));
    } else {
        return false;
    }
}

/// Unsigned and at least as wide as int, so that arithmetic wraps.
template <class T>
using wrapping_t = std::common_type_t<std::make_unsigned_t<T>, unsigned>;

POOLX_DETAIL_ANY_SPACE
template <class T>
POOLX_HOST_DEVICE T add(const T& a, const T& b) {
    if constexpr (integer<T> && sizeof(T) <= 8) {
        return static_cast<T>(static_cast<wrapping_t<T>>(a) + static_cast<wrapping_t<T>>(b));
    } else {
        return static_cast<T>(a + b);
    }
}

POOLX_DETAIL_ANY_SPACE
template <class T>
POOLX_HOST_DEVICE T subtract(const T& a, const T& b) {
    if constexpr (integer<T>) {
        return static_cast<T>(static_cast<wrapping_t<T>>(a) - static_cast<wrapping_t<T>>(b));
    } else {
        return static_cast<T>(a - b);
    }
}

POOLX_DETAIL_ANY_SPACE
template <class T>
POOLX_HOST_DEVICE T multiply(const T& a, const T& b) {
    if constexpr (integer<T>) {
        return static_cast<T>(static_cast<wrapping_t<T>>(a) * static_cast<wrapping_t<T>>(b));
    } else {
        return static_cast<T>(a * b);
    }
}

POOLX_DETAIL_ANY_SPACE
template <class T>
POOLX_HOST_DEVICE T divide(const T& a, const T& b) {
    if constexpr (std::same_as<T, bool>) {
        return a && b;
    } else if constexpr (integer<T>) {
        if (b == 0) return 0;
        if constexpr (std::is_signed_v<T>) {
            if (b == -1) return detail::subtract(T{}, a); // the lowest value would trap
        }
        return static_cast<T>(a / b);
    } else if constexpr (requires { typename T::batch_bool_type; }) {
        // On NEON, xsimd only estimates the quotients of floats.
        return T(a.data / b.data);
    } else {
        return static_cast<T>(a / b);
    }
}

/// Hides where a value came from, so that a product and its consumer's sum stay two roundings.
POOLX_DETAIL_ANY_SPACE
template <class T>
POOLX_HOST_DEVICE T rounded(T value) {
#ifdef __CUDA_ARCH__
    // Unlike a plain addition, these are never contracted; adding -0 changes no value.
    if constexpr (std::same_as<T, float>) value = __fadd_rn(value, -0.0F);
    if constexpr (std::same_as<T, double>) value = __dadd_rn(value, -0.0);
#else
    if constexpr (std::floating_point<T>) asm("" : "+m"(value));
#endif
    return value;
}

/// static_cast, except that float to integer saturates and turns NaN into 0.
POOLX_DETAIL_ANY_SPACE
template <class To, class From>
POOLX_HOST_DEVICE To convert(const From& value) {
    if constexpr (std::same_as<To, From>) {
        return value;
    } else if constexpr (short_float<From>) {
        return detail::convert<To>(static_cast<float>(value));
    } else if constexpr (integer<To> && std::floating_point<From>) {
        constexpr auto highest =
            static_cast<To>(static_cast<std::make_unsigned_t<To>>(-1) >> (std::is_signed_v<To> ? 1 : 0));
        constexpr auto lowest = static_cast<To>(~highest);
        if (detail::is_nan(value)) return To{};
        if (value >= static_cast<From>(highest)) return highest;
        return value <= static_cast<From>(lowest) ? lowest : static_cast<To>(value);
    } else if constexpr (std::same_as<To, bool> && std::floating_point<From>) {
        return detail::is_nan(value) || value != 0;
    } else {
        return static_cast<To>(value);
    }
}

template <class T, bool Overwrite>
using deposited_t = std::conditional_t<Overwrite, T, accumulator_t<T>>;

POOLX_DETAIL_ANY_SPACE
template <bool Overwrite, class T>
POOLX_HOST_DEVICE void deposit(deposited_t<T, Overwrite>& cell, const T& value) {
    if constexpr (Overwrite) {
        cell = value;
    } else {
        cell = detail::add(cell, detail::convert<accumulator_t<T>>(value));
    }
}

template <class Integer>
POOLX_HOST_DEVICE Integer rounded_quotient(Integer sum, Integer count, rounding mode) {
    const Integer quotient = sum / count;
    if (mode == rounding::toward_zero) return quotient;
    const Integer rest = sum < 0 ? quotient * count - sum : sum - quotient * count;
    const bool tie_goes_away = mode == rounding::nearest_away || (quotient & 1) != 0;
    const bool away = rest > count - rest || (rest == count - rest && tie_goes_away);
    return away ? quotient + (sum < 0 ? -1 : 1) : quotient;
}

template <class T>
concept divisible_by_count = complex_number<T> || requires(const T& sum, index_t count) { sum / count; } ||
                             requires(const T& sum, index_t count) { sum / static_cast<T>(count); };

POOLX_DETAIL_ANY_SPACE
template <class T>
POOLX_HOST_DEVICE T divide_by_count(const T& sum, index_t count) {
    if constexpr (complex_number<T>) {
        return sum / static_cast<typename T::value_type>(count);
    } else if constexpr (!std::is_arithmetic_v<T> && requires { sum / count; }) {
        return static_cast<T>(sum / count);
    } else {
        return static_cast<T>(sum / static_cast<T>(count));
    }
}

} // namespace poolx::detail
