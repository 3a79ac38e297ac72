// The same step as pooling.hpp, written as one would without a library: to check against, and to time.
#pragma once

#include "tile.hpp"

namespace pyramid {

void reduce_by_plain_loop(const tile& input, const shape& block, const rule& by, void* output);

/// The first output element at which two results differ by more than the order of a float sum explains.
std::optional<index_t> first_difference(const tile& input, const shape& block, method how, const void* a,
                                        const void* b);

} // namespace pyramid
