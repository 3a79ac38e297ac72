// One step of the pyramid, on a tile in memory. halve.cpp is the part of the example that calls poolx.
#pragma once

#include "element_type.hpp"

#include <poolx/shape.hpp>

namespace pyramid {

using poolx::index_t;

enum class method : std::uint8_t { mean, max, mode };
inline constexpr std::string_view method_names[] = {"mean", "max", "mode"};

inline std::string_view name_of(method how) { return method_names[static_cast<int>(how)]; }

/// Labels have no mean or maximum worth taking, and measurements have no mode.
inline bool supports(const element_type& type, method how) {
    return how == method::mode ? !type.is_floating() : !type.holds_only_labels();
}

inline index_t halved(index_t extent) { return extent - extent / 2; }
inline poolx::shape<3> halved(const poolx::shape<3>& s) { return {halved(s[0]), halved(s[1]), halved(s[2])}; }
inline index_t volume(const poolx::shape<3>& s) { return s[0] * s[1] * s[2]; }

/// Dense elements, which start at an even position on every axis of their level.
struct tile {
    element_type type;
    poolx::shape<3> extents;
    const void* elements;
};

/// The box of a level that a box of the next level reads.
poolx::box<3> source_of(const poolx::shape<3>& level, const poolx::box<3>& part);

void halve(const tile& input, method how, void* output, int threads);

const char* instruction_set();

} // namespace pyramid
