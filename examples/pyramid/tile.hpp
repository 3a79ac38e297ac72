// Every array is taken to have five axes, from the slowest in its file to the fastest. Spare ones come first.
#pragma once

#include "element_type.hpp"

#include <poolx/tensor/shape.hpp>

#include <algorithm>
#include <optional>

namespace pyramid {

using poolx::index_t;

inline constexpr std::size_t axis_count = 5;
using shape = poolx::shape<axis_count>;
using box = poolx::box<axis_count>;
inline constexpr shape ones{1, 1, 1, 1, 1};

template <class F>
shape each_axis(F f) {
    return {f(0), f(1), f(2), f(3), f(4)};
}

inline index_t volume(const shape& s) { return s[0] * s[1] * s[2] * s[3] * s[4]; }
inline index_t ceil_divide(index_t a, index_t b) { return (a + b - 1) / b; }

/// How many blocks cover these extents. Those at the far edges may be partial.
inline shape blocks_in(const shape& extents, const shape& block) {
    return each_axis([&](std::size_t a) { return ceil_divide(extents[a], block[a]); });
}

inline shape clipped(const shape& extents, const shape& most) {
    return each_axis([&](std::size_t a) { return std::min(extents[a], most[a]); });
}

inline shape row_major_strides(const shape& n) {
    return {n[1] * n[2] * n[3] * n[4], n[2] * n[3] * n[4], n[3] * n[4], n[4], 1};
}

inline index_t offset_of(const shape& position, const shape& strides) {
    index_t offset = 0;
    for (std::size_t a = 0; a < axis_count; ++a) offset += position[a] * strides[a];
    return offset;
}

/// Steps to the next position in row-major order; false after the last.
inline bool advance(shape& position, const shape& extents) {
    for (std::size_t a = axis_count; a-- > 0; position[a] = 0) {
        if (++position[a] < extents[a]) return true;
    }
    return false;
}

/// Dense elements, which start at the corner of a block.
struct tile {
    element_type type;
    shape extents;
    const void* elements;
};

enum class method : std::uint8_t { mean, max, min, mode, median };
inline constexpr std::string_view method_names[] = {"mean", "max", "min", "mode", "median"};

inline std::string_view name_of(method how) { return method_names[static_cast<int>(how)]; }

/// How a block becomes one element. Every method but the mode skips NaN.
struct rule {
    method how = method::mean;
    /// For the mode.
    std::optional<long double> ignore{};
    bool first_wins = true;
    /// "First" goes by the array's own axes, which a file in Fortran order holds in reverse.
    bool is_reversed = false;
};

} // namespace pyramid
