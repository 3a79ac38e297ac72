#pragma once

#include "halve.hpp"

#include <filesystem>
#include <limits>
#include <optional>
#include <span>
#include <stdexcept>

namespace pyramid {

struct options {
    /// None means the phantom.
    std::optional<std::filesystem::path> input;
    std::filesystem::path output = "pyramid_output";
    /// None means the element type's own: mode for labels, else mean.
    std::optional<method> how;
    index_t levels = std::numeric_limits<index_t>::max();
    int threads = 0;
    index_t tile_bytes = 16 << 20;
    bool check = true;
    bool help = false;
};

struct usage_error : std::runtime_error {
    explicit usage_error(const std::string& cause) : std::runtime_error(cause + "; see --help") {}
};

/// The arguments are those after the program's name. Throws usage_error.
options parse_options(std::span<const char* const> arguments);

std::string help_text(std::string_view command);

} // namespace pyramid
