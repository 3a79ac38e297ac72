// The mode or the median of a block that is too large to hold, from a count of each distinct value.
#pragma once

#include "tile.hpp"

#include <unordered_map>

namespace pyramid {

class tally {
public:
    /// `whole` is the shape of the array that the block lies in.
    tally(const element_type& type, const rule& by, const shape& whole);

    /// Counts a box of the array.
    void add(const box& part, const void* elements);
    void write_result(void* element) const;

private:
    struct entry {
        index_t count = 0;
        /// In the array's own row-major order.
        index_t first = std::numeric_limits<index_t>::max();
    };

    element_type type_;
    rule by_;
    shape order_;
    /// By the value's bits.
    std::unordered_map<std::uint64_t, entry> entries_;
};

} // namespace pyramid
