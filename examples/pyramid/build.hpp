#pragma once

#include "options.hpp"
#include "team.hpp"

#include <ostream>

namespace pyramid {

struct summary {
    /// The input, then each halving.
    std::vector<npy_array> levels;
    method how = method::mean;
    int processes = 1;
    double pooled_bytes = 0;
    /// The slowest process's. The first two leave out reading and writing.
    double poolx_seconds = 0;
    double plain_seconds = 0;
    double total_seconds = 0;
};

/// Writes the whole pyramid, or throws and writes nothing.
summary build_pyramid(const options& settings, team& members);

void print_summary(std::ostream& out, const options& settings, const summary& result);

} // namespace pyramid
