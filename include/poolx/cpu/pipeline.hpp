// The engine's interface: adding steps to a pipeline, and running it. No element type, rank or instruction set shows
// here, so the compiled target can hold all that is behind it.
#pragma once

#include <poolx/cpu/axis_order.hpp>
#include <poolx/cpu/calls.hpp>
#include <poolx/eager/executor.hpp>
#include <poolx/graph/node.hpp>
#include <poolx/window/extended_axis.hpp>
#include <poolx/window/resampled_axis.hpp>

#include <initializer_list>
#include <string>

namespace poolx::detail::host::inline POOLX_DETAIL_ENGINE {

class pipeline;
class step;

/// Where the elements of a box lie. Strides count elements.
struct cells {
    std::byte* first = nullptr;
    dims strides;
    /// All bytes between them belong to the same array.
    bool solid = false;
};

/// What `node::emit` is given. A node from a file with other flags sees the same members.
struct lowering {
    pipeline* steps;
    /// One for each input.
    step* const* operands;
    /// Instead of those, for a node with more axes than the engine has: it writes itself at once, and winners' values.
    const node* too_wide = nullptr;
    const node* values = nullptr;
    step* result = nullptr;
};

POOLX_DETAIL_ENTRY void run(arena& home, node_list order, node* values, const cpu& executor);
/// Writes a box of the step that `lower` adds, with no graph.
POOLX_DETAIL_ENTRY void run_alone(step& lower(pipeline&, const void* e), const void* e, const region& part,
                                  const cells& target, const cpu& executor);
POOLX_DETAIL_ENTRY void explain(arena& home, node_list order, const cpu& executor, std::string& text);

#ifdef POOLX_COMPILED
/// The tables of one group of keys, for the instruction set that the first call chose.
POOLX_DETAIL_ENTRY const void* const* chosen_tables(std::size_t group);
POOLX_DETAIL_ENTRY const char* chosen_instruction_set();
#endif

/// These last as long as the pipeline. Elements are default-initialised.
POOLX_DETAIL_ENTRY void* take_bytes(pipeline&, index_t bytes, index_t alignment);
POOLX_DETAIL_ENTRY std::byte* take_elements(pipeline&, const element_type&, index_t count);

// Steps that only move elements.

POOLX_DETAIL_ENTRY step& add_tensor(pipeline&, const element_type&, std::size_t rank, const dims& extents,
                                    const void* first, const dims& strides);

POOLX_DETAIL_ENTRY const void* first_of_tensor(const step&);

/// Axis a of the operand is at `shift[a]` plus the result's position along its axis `follows[a]`. The result repeats
/// along any axis that none follows.
struct reindex_call {
    const char* name;
    std::size_t rank;
    dims extents;
    dims follows;
    dims shift{};
};

POOLX_DETAIL_ENTRY step& add_reindex(pipeline&, const reindex_call&, step& x);

/// x, grown along each axis. `filling` is the element of a constant border.
POOLX_DETAIL_ENTRY step& add_extension(pipeline&, const extended_axis* axes, std::byte* filling, step& x);

/// Space-to-depth or its inverse.
struct block_move {
    bool to_depth;
    dims extents;
    dims block;
    std::size_t channel;
    index_t cell_step;
    index_t channel_step;
    /// The box of whole blocks on one side that a box on the other meets.
    region (*across)(const void* blocks, const region& part, bool to_space);
    const void* blocks;
};

POOLX_DETAIL_ENTRY step& add_blocks(pipeline&, const block_move&, step& x);

POOLX_DETAIL_ENTRY step& add_concatenation(pipeline&, std::size_t axis, step* const* operands, std::size_t count);

// Steps that compute.

POOLX_DETAIL_ENTRY step& add_resize(pipeline&, const resampled_axis* named, combining how, const resampling_kernels&,
                                    step& x);

struct map_call {
    const char* name;
    const element_type& result;
    const map_kernels& kernels;
    const void* function;
    /// It takes about as long as loading its operands.
    bool is_cheap;
    const finishing_kernel* finishing = nullptr;
};

POOLX_DETAIL_ENTRY step& add_map(pipeline&, const map_call&, step* const* operands, std::size_t count);

struct pool_call {
    const char* name;
    const axis_geometry* windows;
    /// The reducer, or whatever else the kernel takes from its node.
    const void* op = nullptr;
    bool count_padding = false;
    direction way = direction::pooled;
    /// For `explain`, if the kernel has no lanes.
    const char* why_one_at_a_time = nullptr;
    const loading_kernel* loading = nullptr;
    /// Even though its kernels are commutative.
    bool takes_taps_in_order = false;
    /// For a footprint: whether each tap counts, in row-major order. These are doubles, as plans keep weights.
    std::span<const double> mask{};
};

POOLX_DETAIL_ENTRY step& add_reduction(pipeline&, const pool_call&, const reduction_kernels&, step& x);
POOLX_DETAIL_ENTRY step& add_winners(pipeline&, const pool_call&, const winner_kernels&, step& x);
POOLX_DETAIL_ENTRY step& add_ranking(pipeline&, const pool_call&, const ranking_kernels&, step& x);
/// One pool_step, however long the windows are.
POOLX_DETAIL_ENTRY step& add_passes(pipeline&, const pool_call&, const reducer_kernels&, const element_type& result,
                                    std::initializer_list<step*> operands);

struct follow_terms {
    const element_type& result;
    const axis_geometry* windows;
    follow_kernel* kernel;
};

/// Whether a gradient's positions should ask their windows, rather than each window write to its position.
POOLX_DETAIL_ENTRY bool gathering_pays(pipeline&, std::size_t rank, const axis_geometry* named, index_t lanes);
POOLX_DETAIL_ENTRY step& add_scatter(pipeline&, const follow_terms&, std::byte* zero, step& taps, step& values);
POOLX_DETAIL_ENTRY step& add_pick(pipeline&, const follow_terms&, std::byte* zero, step& taps, step& values);
/// `strides` are those that number the positions.
POOLX_DETAIL_ENTRY step& add_positions(pipeline&, const follow_terms&, const dims& strides, step& taps);
POOLX_DETAIL_ENTRY step& add_tap_numbers(pipeline&, const follow_terms&, const dims& strides, step& positions);

struct placed_cells {
    cells elements;
    dims origin;
};

/// A step that typed code fills.
struct callback {
    const char* name;
    const char* why_one_at_a_time;
    const element_type& result;
    std::size_t rank;
    dims extents;
    /// For each element, as bytes that take as long to move.
    double effort;
    const void* op;
    region (*reads)(const void* op, std::size_t operand, const region& part);
    void (*fill)(const void* op, const region& part, const cells& target, const placed_cells* operands);
};

inline constexpr std::size_t most_callback_operands = 3;

POOLX_DETAIL_ENTRY step& add_callback(pipeline&, const callback&, std::initializer_list<step*> operands);

/// A second formula for the elements that a step leaves infinite or NaN.
struct rescue {
    step& (*lower)(pipeline&, const void* op, step* const* operands);
    const void* op;
    bool (*all_finite)(const void* first, index_t count);
    /// Only an overflow spoils an element, and the processor notes those.
    bool only_after_overflow;
};

POOLX_DETAIL_ENTRY step& with_rescue(pipeline&, step& fast, const rescue&, std::initializer_list<step*> operands);

} // namespace poolx::detail::host::inline POOLX_DETAIL_ENGINE
