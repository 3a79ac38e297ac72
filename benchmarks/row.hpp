// One row of a workload table.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace bench {

using index = std::int64_t;
using extents = std::vector<index>;

struct row {
    std::string name;
    std::string op;
    std::string dtype;
    bool channels_last = true;
    index batch = 1;
    index channels = 1;
    extents spatial;
    /// The block of a remap, or the bins of an adaptive pool. Empty where the op has none.
    extents window;
    extents stride;
    extents before;
    extents after;
    /// The spatial extents of the result.
    extents pooled;

    std::string label() const { return op + "/" + name + (channels_last ? "/last" : "/first"); }
    index element_size() const;
    index input_size() const;
    index pooled_size() const;
    bool overlaps() const;
};

index product(const extents& values);

/// Throws std::runtime_error if the file is missing or malformed.
std::vector<row> read_rows(const std::string& path);

} // namespace bench
