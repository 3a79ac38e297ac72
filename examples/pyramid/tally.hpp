// The mode or the median of a block that is too large to hold, from counts. It is read as often as need be.
#pragma once

#include "tile.hpp"

#include <functional>

namespace pyramid {

using piece_sink = std::function<void(const box& part, const void* elements)>;

struct streamed_block {
    element_type type;
    /// The shape of the array that it lies in.
    shape whole;
    index_t cells;
    /// Gives all of it, in boxes of the array.
    std::function<void(const piece_sink&)> read;
};

/// Writes one element. A mode counts as many distinct values at a time as about `bytes` can hold.
void tally(const streamed_block& block, const rule& by, index_t bytes, void* element);

} // namespace pyramid
