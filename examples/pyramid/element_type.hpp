// The element types that the pyramid handles, chosen at run time.
#pragma once

#include <cstdint>
#include <string_view>

namespace pyramid {

struct element_type {
    /// NumPy's letter: 'u', 'i' or 'f'.
    char kind = 'u';
    int bytes = 1;
    std::string_view name = "uint8";

    constexpr bool is_floating() const { return kind == 'f'; }
    constexpr bool holds_only_labels() const { return kind == 'u' && bytes >= 4; }
    friend constexpr bool operator==(const element_type&, const element_type&) = default;
};

inline constexpr element_type uint8{'u', 1, "uint8"};
inline constexpr element_type uint16{'u', 2, "uint16"};
inline constexpr element_type int16{'i', 2, "int16"};
inline constexpr element_type uint32{'u', 4, "uint32"};
inline constexpr element_type uint64{'u', 8, "uint64"};
inline constexpr element_type float32{'f', 4, "float32"};
inline constexpr element_type float64{'f', 8, "float64"};
inline constexpr element_type element_types[] = {uint8, uint16, int16, uint32, uint64, float32, float64};

/// Calls f with a zero of the C++ type.
template <class F>
auto with_type(const element_type& type, F&& f) {
    if (type == uint8) return f(std::uint8_t{});
    if (type == uint16) return f(std::uint16_t{});
    if (type == int16) return f(std::int16_t{});
    if (type == uint32) return f(std::uint32_t{});
    if (type == uint64) return f(std::uint64_t{});
    if (type == float32) return f(float{});
    return f(double{});
}

} // namespace pyramid
