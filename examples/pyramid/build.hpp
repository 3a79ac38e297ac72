#pragma once

#include "team.hpp"
#include "tile_levels.hpp"

#include <ostream>

namespace pyramid {

struct summary {
    plan made;
    int processes = 1;
    /// Added up over all threads and processes.
    timings spent;
    double total_seconds = 0;
};

/// Writes the whole pyramid, or throws and writes nothing.
summary build_pyramid(const options& settings, team& members);

void print_summary(std::ostream& out, const options& settings, const summary& result);

} // namespace pyramid
