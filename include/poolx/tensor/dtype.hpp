#pragma once

#include <poolx/tensor/half.hpp>

#include <concepts>
#include <cstdint>
#include <type_traits>

namespace poolx {

/// Specialise for an element type of your own. Every member is optional:
///
///     using accumulator = U;        sums and gradients are formed in U, then cast back
///     using lanes = std::int16_t;   T is stored, ordered and added as this arithmetic type is
///     static bool is_nan(const T&); values that win every window
template <class T>
struct dtype_traits {};

template <>
struct dtype_traits<half> {
    using accumulator = float;
};

template <>
struct dtype_traits<bfloat16> {
    using accumulator = float;
};

/// How an integer mean is rounded.
enum class rounding : std::uint8_t { nearest_even, nearest_away, toward_zero };

namespace detail {

template <class T>
concept short_float = std::same_as<T, half> || std::same_as<T, bfloat16>;

template <class T>
concept floating = std::floating_point<T> || short_float<T>;

template <class T>
concept integer = std::integral<T> && !std::same_as<T, bool>;

template <class T>
concept builtin = std::is_arithmetic_v<T> || short_float<T>;

// By its members, to spare every user the <complex> header.
template <class T>
concept complex_number = requires(const T& z) {
    requires std::floating_point<typename T::value_type>;
    T(z.real(), z.imag());
};

template <class T>
concept ordered = requires(const T& a) { static_cast<bool>(a < a); };

template <class T>
struct accumulator_of {
    using type = T;
};
template <class T>
    requires requires { typename dtype_traits<T>::accumulator; }
struct accumulator_of<T> {
    using type = typename dtype_traits<T>::accumulator;
};
template <class T>
using accumulator_t = typename accumulator_of<T>::type;

template <class T>
concept addable = !std::same_as<T, bool> && requires(const accumulator_t<T>& a) { a + a; };

template <class T>
struct storage_of {
    using type = T;
};
template <class T>
    requires requires { typename dtype_traits<T>::lanes; }
struct storage_of<T> {
    using type = typename dtype_traits<T>::lanes;
    static_assert(std::is_arithmetic_v<type> && sizeof(type) == sizeof(T) && std::is_trivially_copyable_v<T>,
                  "poolx: dtype_traits<T>::lanes must be an arithmetic type of T's size, and T trivially copyable");
};
/// The type that T is pooled as: its `lanes`, or itself.
template <class T>
using storage_t = typename storage_of<T>::type;

POOLX_DETAIL_ANY_SPACE
template <class To, class From>
POOLX_HOST_DEVICE To same_bits(const From& value) {
    if constexpr (std::same_as<To, From>) {
        return value;
    } else {
        return detail::bit_copy<To>(value);
    }
}

} // namespace detail
} // namespace poolx
