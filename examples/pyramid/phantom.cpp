#include "phantom.hpp"

#include "file.hpp"

#include <algorithm>
#include <cmath>

namespace pyramid {
namespace {

/// In coordinates (z, y, x) that run from -1 to 1 across the volume.
struct ellipsoid {
    double centre[3];
    double radius[3];
    std::uint16_t intensity;
};

// Each is painted over those before it.
constexpr ellipsoid head[] = {
    {{0, 0, 0}, {0.94, 0.94, 0.90}, 1500},          // scalp
    {{0, 0, 0}, {0.90, 0.90, 0.85}, 4000},          // skull
    {{0, 0.01, 0}, {0.85, 0.85, 0.79}, 300},        // fluid
    {{0, 0.02, 0}, {0.81, 0.81, 0.75}, 1700},       // grey matter
    {{0, 0.02, -0.31}, {0.62, 0.66, 0.29}, 2500},   // white matter, left
    {{0, 0.02, 0.31}, {0.62, 0.66, 0.29}, 2500},    // and right
    {{0, -0.02, -0.14}, {0.22, 0.30, 0.07}, 300},   // ventricle, left
    {{0, -0.02, 0.14}, {0.22, 0.33, 0.08}, 300},    // and right
    {{0, 0.42, 0.33}, {0.09, 0.08, 0.09}, 3500},    // lesions, down to one that only the
    {{0, -0.45, -0.30}, {0.03, 0.025, 0.03}, 3800}, // maximum keeps in the coarse levels
    {{0, 0.50, -0.28}, {0.012, 0.01, 0.012}, 4000},
};

void paint_row(const ellipsoid& part, double z, double y, std::span<std::uint16_t> row) {
    const double dz = (z - part.centre[0]) / part.radius[0];
    const double dy = (y - part.centre[1]) / part.radius[1];
    const double room = 1 - dz * dz - dy * dy;
    if (room <= 0) return;
    const double reach = part.radius[2] * std::sqrt(room);
    const auto at = [&](double x) { return row.begin() + std::lround((x + 1) / 2 * static_cast<double>(row.size())); };
    std::fill(at(part.centre[2] - reach), at(part.centre[2] + reach), part.intensity);
}

double coordinate(index_t position, index_t extent) {
    return static_cast<double>(2 * position + 1) / static_cast<double>(extent) - 1;
}

} // namespace

npy_array phantom_array() { return new_npy_array(uint16, {255, 333, 281}, false); }

void write_phantom(const std::filesystem::path& path) {
    const npy_array array = phantom_array();
    const std::vector<index_t>& n = array.extents;
    const auto target = open_local_file(path, access::write);
    for (index_t z = 0; z < n[0]; ++z) {
        std::vector<std::uint16_t> plane(static_cast<std::size_t>(n[1] * n[2]));
        for (index_t y = 0; y < n[1]; ++y) {
            const std::span row(plane.data() + y * n[2], static_cast<std::size_t>(n[2]));
            for (const ellipsoid& part : head) paint_row(part, coordinate(z, n[0]), coordinate(y, n[1]), row);
        }
        write_box(*target, array, {{0, 0, z, 0, 0}, {1, 1, 1, n[1], n[2]}}, std::as_bytes(std::span(plane)).data());
    }
    target->close();
}

} // namespace pyramid
