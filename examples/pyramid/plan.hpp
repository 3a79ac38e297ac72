// What is to be made, worked out from the options and the input's header.
#pragma once

#include "npy.hpp"
#include "options.hpp"

namespace pyramid {

struct level {
    npy_array array;
    /// The input's cells beneath one of its own.
    shape block = ones;
    /// For OME-Zarr, by stored axis.
    shape chunk = ones;
};

struct plan {
    /// The input, then each coarser copy.
    std::vector<level> levels;
    rule by;
    /// A letter of "tczyx" for each of the input's own axes.
    std::string axes;
    /// By stored axis.
    double voxel_size[axis_count]{1, 1, 1, 1, 1};
    /// Each level is made from the input itself.
    bool from_source = false;
    std::vector<std::string> warnings;

    const npy_array& input() const { return levels[0].array; }
    /// The stored axis with that letter, if there is one.
    std::optional<std::size_t> axis(char letter) const;
    /// The cells of one level beneath a cell of a coarser one.
    shape block_between(std::size_t fine, std::size_t coarse) const;
};

/// Throws usage_error where the options do not suit the input.
plan make_plan(const options& settings, const npy_array& input);

} // namespace pyramid
