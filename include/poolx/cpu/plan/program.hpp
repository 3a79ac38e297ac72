// A program makes one strip of a pool: a list of sweeps and copies, with all their offsets worked out. It serves every
// strip of the same kind.
#pragma once

#include <poolx/cpu/calls.hpp>

namespace poolx::detail::host::inline POOLX_DETAIL_ENGINE {

class copier;

enum class buffer : std::uint8_t {
    source,
    target,
    scratch,
    identity,
    // These are `scratch` too, where it holds no states but a copy of the source, or what is to be copied to the
    // target.
    elements,
    results
};

constexpr bool takes_results(buffer which) { return which == buffer::target || which == buffer::results; }
constexpr bool holds_elements(buffer which) { return which == buffer::source || which == buffer::elements; }

struct instruction {
    instruction* next;
    buffer from;
    buffer to;
    offsets first;
    /// Around the sweep, or of the copy.
    const loop* loops;
    std::size_t depth;
    /// Null for a copy.
    const sweep* merge;
    /// What the `beside` stream of a sweep with counts reads: integers as wide as a state.
    const void* counts;
    /// A copy may write the identity between its targets.
    bool fills_gaps;
    /// The engine's, one for each part of a state.
    copier* copiers;
};

struct program {
    /// Writes the padding, which then lasts until another program uses the scratch.
    instruction* prologue = nullptr;
    instruction* body = nullptr;
    index_t scratch = 0;
};

} // namespace poolx::detail::host::inline POOLX_DETAIL_ENGINE
