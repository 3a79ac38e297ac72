// A head made of ellipsoids, for a run with no input file.
#pragma once

#include "npy.hpp"

#include <filesystem>

namespace pyramid {

npy_array phantom_array();

/// Writes the elements, and leaves room for the header.
void write_phantom(const std::filesystem::path& path);

} // namespace pyramid
