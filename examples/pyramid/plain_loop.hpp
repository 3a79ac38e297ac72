// The same step as halve.hpp, written as one would without a library: to check against, and to time.
#pragma once

#include "halve.hpp"

#include <optional>

namespace pyramid {

void halve_by_plain_loop(const tile& input, method how, void* output);

/// The first output position at which two results differ by more than the order of a float sum explains.
std::optional<poolx::shape<3>> first_difference(const tile& input, method how, const void* a, const void* b);

} // namespace pyramid
