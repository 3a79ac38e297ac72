// The element types that the pyramid handles, chosen at run time.
#pragma once

#include <poolx/tensor/half.hpp>

#include <cstdint>
#include <string_view>

namespace pyramid {

struct element_type {
    /// NumPy's letter: 'b', 'u', 'i' or 'f'.
    char kind = 'u';
    int bytes = 1;
    std::string_view name = "uint8";

    constexpr bool is_floating() const { return kind == 'f'; }
    friend constexpr bool operator==(const element_type&, const element_type&) = default;
};

inline constexpr element_type boolean{'b', 1, "bool"};
inline constexpr element_type uint8{'u', 1, "uint8"};
inline constexpr element_type int8{'i', 1, "int8"};
inline constexpr element_type uint16{'u', 2, "uint16"};
inline constexpr element_type int16{'i', 2, "int16"};
inline constexpr element_type uint32{'u', 4, "uint32"};
inline constexpr element_type int32{'i', 4, "int32"};
inline constexpr element_type uint64{'u', 8, "uint64"};
inline constexpr element_type int64{'i', 8, "int64"};
inline constexpr element_type float16{'f', 2, "float16"};
inline constexpr element_type float32{'f', 4, "float32"};
inline constexpr element_type float64{'f', 8, "float64"};
inline constexpr element_type element_types[] = {boolean, uint8,  int8,  uint16,  int16,   uint32,
                                                 int32,   uint64, int64, float16, float32, float64};

__extension__ using int128 = __int128;

/// Of the cells that are not NaN. Unlike their sum, their mean cannot overflow; it is 0 if there are none.
struct partial_mean {
    double mean;
    double count;
};

/// What a mean of T carries from one level to the next. No sum of integers overflows it.
template <class T>
using sum_of = std::conditional_t<std::is_integral_v<T>, int128, partial_mean>;
inline constexpr element_type sums{'s', 16, "sums"};

/// Calls f with a zero of the C++ type. A bool is a byte.
template <class F>
auto with_type(const element_type& type, F&& f) {
    if (type == uint8 || type == boolean) return f(std::uint8_t{});
    if (type == int8) return f(std::int8_t{});
    if (type == uint16) return f(std::uint16_t{});
    if (type == int16) return f(std::int16_t{});
    if (type == uint32) return f(std::uint32_t{});
    if (type == int32) return f(std::int32_t{});
    if (type == uint64) return f(std::uint64_t{});
    if (type == int64) return f(std::int64_t{});
    if (type == float16) return f(poolx::half{});
    if (type == float32) return f(float{});
    return f(double{});
}

} // namespace pyramid
