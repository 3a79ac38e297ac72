#pragma once

#include "tile.hpp"

#include <filesystem>
#include <span>
#include <stdexcept>
#include <vector>

namespace pyramid {

enum class format : std::uint8_t { npy, ome_zarr, ome_zarr_0_4 };

/// Halving a 64-bit extent takes no more.
inline constexpr int most_levels = 64;

struct options {
    /// None means the phantom.
    std::optional<std::filesystem::path> input;
    std::filesystem::path output = "pyramid_output";
    bool overwrite = false;
    format written_as = format::npy;
    /// None means the mode for bool, and the mean for floats and the phantom.
    std::optional<method> how;
    std::optional<long double> ignore;
    std::optional<bool> first_wins;
    bool from_source = false;
    /// These may be empty.
    std::string axes;
    std::vector<index_t> factors;
    std::vector<index_t> chunks;
    std::vector<double> voxel_size;
    std::string unit;
    index_t levels = most_levels;
    int threads = 0;
    index_t tile_bytes = 16 << 20;
    bool check = false;
    /// The text to show in place of a run.
    std::optional<std::string> help;
};

struct usage_error : std::runtime_error {
    explicit usage_error(const std::string& cause) : std::runtime_error(cause + "; see --help") {}
};

/// The arguments are those after the program's name. Throws usage_error.
options parse_options(const std::string& command, std::span<const char* const> arguments);

} // namespace pyramid
