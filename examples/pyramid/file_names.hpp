// The paths within an output folder.
#pragma once

#include "options.hpp"

namespace pyramid {

inline constexpr const char* phantom_name = "phantom.npy";

/// A file, or the folder of a Zarr array. Among .npy levels, only the phantom is a level 0.
inline std::string level_name(format written_as, std::size_t level) {
    if (written_as != format::npy) return std::to_string(level);
    return level > 0 ? "level_" + std::to_string(level) + ".npy" : phantom_name;
}

// Zarr readers take all that a group holds for its members, but look only for chunks in an array.
inline std::string preview_name(format written_as) {
    return written_as == format::npy ? "preview.png" : "0/preview.png";
}
inline std::string record_name(format written_as) {
    return written_as == format::npy ? "pyramid.json" : "0/pyramid.json";
}

inline std::string array_metadata_name(format version, std::size_t level) {
    return std::to_string(level) + (version == format::ome_zarr ? "/zarr.json" : "/.zarray");
}
inline std::string group_attributes_name(format version) {
    return version == format::ome_zarr ? "zarr.json" : ".zattrs";
}

/// The levels from `first` to `last`, and all that goes with them but the chunks. What opens a group comes last.
inline std::vector<std::string> pyramid_names(format written_as, std::size_t first, std::size_t last) {
    std::vector<std::string> names;
    for (std::size_t level = first; level <= last; ++level) {
        names.push_back(level_name(written_as, level));
        if (written_as != format::npy) names.push_back(array_metadata_name(written_as, level));
    }
    names.push_back(preview_name(written_as));
    names.push_back(record_name(written_as));
    if (written_as != format::npy) names.push_back(group_attributes_name(written_as));
    if (written_as == format::ome_zarr_0_4) names.emplace_back(".zgroup");
    return names;
}

} // namespace pyramid
