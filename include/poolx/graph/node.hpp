// A node of the run-time graph: a fused region of an expression, with its types and its rank erased.
#pragma once

#include <poolx/support/arena.hpp>
#include <poolx/tensor/overlap.hpp>

namespace poolx::detail {

class graph;
class node;

enum class node_role : std::uint8_t {
    /// Its elements are in memory from the start.
    input,
    /// Another name for its one input.
    alias,
    /// It only moves or repeats elements.
    view,
    /// Each element takes a few operations.
    map,
    /// Each element merges many.
    window
};

/// All that the passes know of an op, beyond its shapes.
struct op_facts {
    const char* name;
    node_role role;
    /// Element p of the result reads only element p of each operand.
    bool is_pointwise = false;
    /// A map that takes longer than loading its operands.
    bool is_costly = false;
    /// Many positions read each element of its operand.
    bool repeats = false;
    /// It may differ from an op that computes the same.
    bool is_opaque = false;
    /// Only the part that its operand holds may be read.
    bool is_placed = false;
    /// It may read the destination unnoticed, and so is made whole before that is written.
    bool reads_unseen_memory = false;
    /// Its inputs lie side by side along the channels.
    bool joins_channels = false;
    /// For slices and placed tiles: what they add to a position.
    const index_t* shift = nullptr;
    /// For winners: the node of their values, which their kernel can write in the same pass.
    node* values = nullptr;
};

/// Adds the nodes that carry `dy`, the gradient of `reader`, to one of its inputs, and add that to `sum` if there is
/// one. Gives the new sum, which is null if no gradient has arrived.
using pull_back = node*(graph&, node& reader, node& dy, node* sum);

struct edge {
    node* from = nullptr;
    /// Null unless it has been compiled. Its result can be differentiated again if `order` is over 1.
    pull_back* gradient = nullptr;
    int order = 0;
    bool is_pointwise = true;
    bool repeats = false;
    /// The elements that were last requested through it.
    index_t requested = 0;

    node& source() const;
    /// Adds a box to what is needed of the source.
    void request(const index_t* origin, const index_t* extents);
};

class node {
public:
    /// One number for each axis.
    using numbers = index_t*;

    POOLX_DETAIL_BOOKKEEPING node(arena& home, const op_facts& what, const element_storage& type, std::size_t axes,
                                  const index_t* shape, std::size_t input_count)
        : facts(what), element(type), rank(axes), inputs(home.array<edge>(input_count)),
          extents(home.list<index_t>(static_cast<index_t>(5 * axes))), needed_origin(extents + axes),
          needed_extents(extents + 2 * axes), memory_origin(extents + 3 * axes), strides(extents + 4 * axes) {
        for (std::size_t axis = 0; axis < axes; ++axis) extents[axis] = shape[axis];
    }
    node(const node&) = delete;
    node& operator=(const node&) = delete;

    /// Requests through each edge what the needed box reads.
    virtual void request_inputs() {}

    /// Asked only of nodes with the same `signature` and inputs.
    virtual bool computes_as(const node& other) const {
        return facts.role != node_role::input ||
               (memory == other.memory && addresses_in_memory().coincides(other.addresses_in_memory()));
    }

    /// Whether it reads memory by itself, and not through an input, that a destination may share.
    virtual bool may_read(const address_set& /*destination*/) const { return false; }

    /// Hands its typed kernel to the back end, which passes a context of its own.
    virtual void emit(void* /*context*/) const { fail("grad", "a gradient rule cannot evaluate dy for a tape"); }

    node& source() {
        node* found = this;
        while (found->facts.role == node_role::alias) found = found->inputs[0].from;
        return *found;
    }

    index_t volume(const index_t* of) const {
        index_t product = 1;
        for (std::size_t axis = 0; axis < rank; ++axis) product *= of[axis];
        return product;
    }
    index_t size() const { return volume(extents); }
    index_t needed_size() const { return is_needed ? volume(needed_extents) : 0; }

    POOLX_DETAIL_BOOKKEEPING void need(const index_t* origin, const index_t* box_extents) {
        for (std::size_t axis = 0; axis < rank; ++axis) {
            needed_origin[axis] = origin == nullptr ? 0 : origin[axis];
            needed_extents[axis] = box_extents[axis];
        }
        is_needed = volume(box_extents) > 0;
    }

    /// Says where the needed box lies, or is to go: at these strides, or else densely.
    POOLX_DETAIL_BOOKKEEPING void place(const void* first, const index_t* given_strides = nullptr) {
        memory = static_cast<std::byte*>(const_cast<void*>(first));
        is_placed_in_memory = true;
        holds_all = needed_size() == size();
        index_t dense = 1;
        for (std::size_t axis = rank; axis-- > 0; dense *= needed_extents[axis]) {
            memory_origin[axis] = needed_origin[axis];
            strides[axis] = given_strides == nullptr ? dense : given_strides[axis];
        }
    }

    /// The address that the element at a position has, or would have.
    std::byte* address(const index_t* position) const {
        index_t offset = 0;
        for (std::size_t axis = 0; axis < rank; ++axis)
            offset += (position[axis] - memory_origin[axis]) * strides[axis];
        return memory + offset * element.size;
    }

    /// For a node that `holds_all`.
    address_set addresses_in_memory() const { return {memory, element.size, rank, extents, strides}; }

    // What it is.
    op_facts facts;
    const element_storage& element;
    std::size_t rank;
    std::span<edge> inputs;
    numbers extents;
    /// Stands for its type: the ops of its region, or the element type and layout of an input.
    const void* signature = nullptr;
    /// Stands for its layout.
    const void* layout = nullptr;
    int op_count = 0;
    /// In the order in which a graph's nodes were added.
    std::size_t number = 0;
    bool is_variable = false;
    int variable_name = 0;

    // The box that the outputs need of it.
    bool is_needed = false;
    numbers needed_origin;
    numbers needed_extents;

    // Where its elements are, if it `is_made`, or else where they go.
    bool is_placed_in_memory = false;
    bool is_made = false;
    bool holds_all = false;
    std::byte* memory = nullptr;
    numbers memory_origin;
    numbers strides;

    /// Its place in the latest list that has it.
    std::size_t index = 0;
    bool is_listed = false;

    enum class storing : std::uint8_t { never, if_there_is_room, always };
    /// Whether it gets a stage and a buffer of its own.
    storing stored = storing::never;

protected:
    ~node() = default;
};

/// A node that computes nothing.
class bare_node final : public node {
public:
    using node::node;
};

inline node& edge::source() const { return from->source(); }

POOLX_DETAIL_BOOKKEEPING inline void edge::request(const index_t* origin, const index_t* extents) {
    node& input = source();
    requested = input.volume(extents);
    if (requested == 0) return;
    if (!input.is_needed) return input.need(origin, extents);
    for (std::size_t axis = 0; axis < input.rank; ++axis) {
        index_t& first = input.needed_origin[axis];
        const index_t end = greater(first + input.needed_extents[axis], origin[axis] + extents[axis]);
        first = lesser(first, origin[axis]);
        input.needed_extents[axis] = end - first;
    }
}

using node_list = std::span<node* const>;

/// An array of a node's numbers, as messages print a shape.
struct listed_numbers {
    std::size_t rank;
    const index_t* values;
};

inline void append(message& out, const listed_numbers& list) {
    for (std::size_t axis = 0; axis < list.rank; ++axis)
        out.print(axis == 0 ? "(%lld" : ", %lld", static_cast<long long>(list.values[axis]));
    out.print("%s", ")");
}

} // namespace poolx::detail
