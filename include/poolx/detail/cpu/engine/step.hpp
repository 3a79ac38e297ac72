// A step is a node of an expression with its types and its rank erased.
#pragma once

#include <poolx/detail/cpu/engine/plan_store.hpp>

#include <initializer_list>

namespace poolx::detail::inline POOLX_DETAIL_BUILD::host {

class frame;

/// Where the elements of a box lie. Strides count elements.
struct cells {
    std::byte* first = nullptr;
    dims strides;
    /// All bytes between them belong to the same array.
    bool solid = false;
};

class step {
public:
    step(const char* step_name, const element_type& result_type, std::size_t result_rank, const dims& result_extents)
        : name(step_name), type(result_type), rank(result_rank), extents(result_extents) {}

    /// The box of an operand that a box of the result reads. It may be empty.
    virtual region reads(std::size_t /*operand*/, const region& part) const { return part; }

    /// Writes a box of the result. The frame has what that reads.
    virtual void fill(frame& worker, const region& part, const cells& target) const = 0;

    /// Steps that only give their operand's elements other positions have these without being filled.
    virtual cells view(frame& /*worker*/, const region& /*part*/) const { return {}; }

    /// Tiles' extents along an axis should be multiples of this.
    virtual index_t grain(std::size_t /*axis*/) const { return 1; }

    /// What making a box takes beyond moving it and its operands, as bytes that take as long to move.
    virtual double work(const region& part) const { return effort * static_cast<double>(size_of(part)); }

    bool in_memory() const { return memory.first != nullptr; }

    /// Of an array of this step's elements that starts at `origin`, those from `position` on.
    cells from(const cells& all, const dims& origin, const dims& position) const {
        index_t offset = 0;
        for (std::size_t axis = 0; axis < rank; ++axis) offset += (position[axis] - origin[axis]) * all.strides[axis];
        return {all.first + offset * type.size, all.strides, all.solid};
    }

    index_t size_of(const region& part) const { return product(part.extents, 0, rank); }

    const char* name;
    const element_type& type;
    std::size_t rank;
    dims extents;

    step* const* operands = nullptr;
    std::size_t arity = 0;
    /// Operands have lower numbers.
    std::size_t number = 0;
    int uses = 0;

    enum class kind : std::uint8_t { kernel, map, view };
    kind sort = kind::kernel;
    /// It is made whole, once, before the steps that read it.
    bool stored = false;
    /// A map that is made strip by strip, by the one map that reads it.
    bool absorbed = false;
    /// Its kernels suffer where few elements of the target are adjacent.
    bool needs_rows = false;
    /// The `work` for each element.
    double effort = 0;

    /// Where the values of winners go, if they are wanted: the whole array, and the size of an element.
    cells second_result;
    index_t second_size = 0;

    /// For `explain`.
    const char* why_one_at_a_time = nullptr;
    const pool_plan* passes = nullptr;

    /// Set for tensors, and for stored steps once they are made.
    cells memory;
    dims memory_origin;

protected:
    ~step() = default;
};

/// By number.
using step_list = step* const*;

/// The steps of one call.
class graph {
public:
    graph() {} // NOLINT(modernize-use-equals-default): a defaulted one lets `{}` clear the arena

    template <class Step, class... Arguments>
    Step& add(std::initializer_list<step*> operands, Arguments&&... arguments) {
        Step& added = memory.make<Step>(std::forward<Arguments>(arguments)...);
        link(added, operands);
        return added;
    }

    std::size_t size() const { return count_; }
    step_list all() const { return steps_; }
    step& operator[](std::size_t number) const { return *steps_[number]; }

    /// A node that has been lowered.
    struct origin {
        const origin* next;
        const void* type;
        const void* node;
        step& made;
    };

    const origin* origins = nullptr;
    plan_store::lease plans;
    /// Workers only read the steps, but the caller's thread may take more memory.
    mutable local_arena<4 * 1024> memory;

private:
    [[gnu::noinline]] void link(step& added, std::initializer_list<step*> operands) {
        step** list = memory.list<step*>(static_cast<index_t>(operands.size()));
        added.operands = list;
        for (step* operand : operands) {
            list[added.arity++] = operand;
            ++operand->uses;
            operand->absorbed = operand->uses == 1 && added.sort == step::kind::map && operand->sort == step::kind::map;
        }
        if (count_ == capacity_) {
            capacity_ = 2 * capacity_ + 8;
            step** longer = memory.list<step*>(static_cast<index_t>(capacity_));
            for (std::size_t i = 0; i < count_; ++i) longer[i] = steps_[i];
            steps_ = longer;
        }
        added.number = count_;
        steps_[count_++] = &added;
    }

    step** steps_ = nullptr;
    std::size_t count_ = 0;
    std::size_t capacity_ = 0;
};

inline bool is_needed(const region& part) { return part.extents[0] > 0; }

/// What a box of `root` needs of every step up to it. A step that is used twice is needed once, for the hull.
[[gnu::noinline]] inline void find_parts(step_list steps, const step& root, const region& part, region* parts) {
    for (std::size_t number = 0; number < root.number; ++number) parts[number].extents[0] = 0;
    parts[root.number] = part;
    for (std::size_t number = root.number + 1; number-- > 0;) {
        const step& s = *steps[number];
        if (!is_needed(parts[number]) || s.in_memory()) continue;
        for (std::size_t i = 0; i < s.arity; ++i) {
            const step& operand = *s.operands[i];
            const region read = s.reads(i, parts[number]);
            region& all = parts[operand.number];
            if (operand.size_of(read) > 0) all = is_needed(all) ? detail::hull(all, read) : read;
        }
    }
}

} // namespace poolx::detail::inline POOLX_DETAIL_BUILD::host
