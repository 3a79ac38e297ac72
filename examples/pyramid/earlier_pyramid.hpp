// Tells a pyramid's own files from those of others. A name alone never counts as proof.
#pragma once

#include "options.hpp"

#include <functional>

namespace pyramid {

struct earlier_pyramid {
    format written_as = format::npy;
    /// Those of its `pyramid_names` that are still its own.
    std::vector<std::string> names;
    /// Its files, and the folders that hold nothing else; relative, and none within another.
    std::vector<std::filesystem::path> removable;

    bool owns(const std::string& name) const { return std::ranges::count(names, name) > 0; }
};

/// It has no names if there is none.
earlier_pyramid find_earlier_pyramid(const std::filesystem::path& folder);

/// Lists the finished levels and preview for a later run. `path_of` says where a name lies for now.
void write_record(format written_as, const std::function<std::filesystem::path(const std::string&)>& path_of);

struct in_the_way : std::runtime_error {
    explicit in_the_way(const std::filesystem::path& path)
        : std::runtime_error(path.string() + " is in the way, and is not known as part of an earlier pyramid; " +
                             "move it, or name another folder with --output") {}
};

} // namespace pyramid
