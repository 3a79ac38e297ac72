// A step is a node of an expression with its types and its rank erased.
#pragma once

#include <poolx/cpu/engine/plan_store.hpp>
#include <poolx/cpu/pipeline.hpp>

namespace poolx::detail::host::inline POOLX_DETAIL_ENGINE {

class frame;
class map_step;

/// Looks over each box that a step has made.
class step_guard {
public:
    virtual void check(const step& s, const region& part, const cells& made, bool may_have_overflowed) const = 0;

protected:
    ~step_guard() = default;
};

class step {
public:
    step(const char* step_name, const element_type& result_type, std::size_t result_rank, const dims& result_extents)
        : name(step_name), type(result_type), rank(result_rank), extents(result_extents) {}

    /// The box of an operand that a box of the result reads. It may be empty.
    virtual region reads(std::size_t /*operand*/, const region& part) const { return part; }

    /// What a tile makes of that beforehand. Where the box is mostly gaps, the step has the rest made apart.
    virtual region holds(std::size_t operand, const region& part) const { return reads(operand, part); }

    /// Writes a box of the result. The frame has what that holds.
    virtual void fill(frame& worker, const region& part, const cells& target) const = 0;

    /// Steps that only give their operand's elements other positions have these without being filled.
    virtual cells view(frame& /*worker*/, const region& /*part*/) const { return {}; }

    /// Whether it would make an operand itself, piece by piece, if no other step read that.
    virtual bool absorbs(std::size_t /*operand*/) const { return false; }

    /// Whether that kernel can stand in for its own.
    virtual bool can_finish_with(const finishing_kernel& /*kernel*/) const { return false; }

    /// Writes a box of a map that has absorbed it. False if the map must do that itself, though some may be written.
    virtual bool try_finishing(frame& /*worker*/, const region& /*part*/, const cells& /*target*/,
                               const map_step& /*map*/) const {
        return false;
    }

    /// Whether its elements are the same all along an axis.
    virtual bool repeats_along(std::size_t /*axis*/) const { return false; }

    /// Tiles' extents along an axis should be multiples of this.
    virtual index_t grain(std::size_t /*axis*/) const { return 1; }

    /// What making a box takes beyond moving it and its operands, as bytes that take as long to move.
    virtual double work(const region& part) const { return effort * static_cast<double>(size_of(part)); }

    /// The elements that it fills beside a box, in scratch of its own.
    virtual index_t own_scratch(const region& /*part*/) const { return 0; }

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
    /// The one step that reads it makes it piece by piece: a map its maps or a sliding pool, and a pool its extension.
    bool absorbed = false;
    /// Its kernels suffer where few elements of the target are adjacent.
    bool needs_rows = false;
    /// Not even a NaN's bits depend on the box in which it is made.
    bool fixes_nans = false;
    /// The `work` for each element.
    double effort = 0;

    /// The box in which an extension is its operand.
    const region* in_place = nullptr;
    const step_guard* guard = nullptr;

    /// Where the values of winners go, if they are wanted: the whole array, and the size of an element.
    cells second_result;
    index_t second_size = 0;

    /// For `explain`.
    const char* why_one_at_a_time = nullptr;
    const char* manner = nullptr;
    const pool_plan* passes = nullptr;

    /// Set for tensors, and for stored steps once they are made.
    cells memory;
    dims memory_origin;
    /// The memory holds all of its extents.
    bool is_whole_array = false;

protected:
    ~step() = default;
};

/// By number.
using step_list = step* const*;

/// The steps of one call.
class pipeline {
public:
    pipeline() {} // NOLINT(modernize-use-equals-default): a defaulted one lets `{}` clear the arena

    template <class Step, class... Arguments>
    step& add(std::initializer_list<step*> operands, Arguments&&... arguments) {
        return link(memory.make<Step>(std::forward<Arguments>(arguments)...), operands.begin(), operands.size());
    }

    [[gnu::noinline]] step& link(step& added, step* const* operands, std::size_t count) {
        step** list = memory.list<step*>(static_cast<index_t>(count));
        added.operands = list;
        added.arity = count;
        for (std::size_t i = 0; i < count; ++i) {
            step& operand = *(list[i] = operands[i]);
            operand.absorbed = ++operand.uses == 1 && added.absorbs(i);
        }
        if (count_ == capacity_) {
            capacity_ = 2 * capacity_ + 8;
            step** longer = memory.list<step*>(static_cast<index_t>(capacity_));
            for (std::size_t i = 0; i < count_; ++i) longer[i] = steps_[i];
            steps_ = longer;
        }
        added.number = count_;
        return *(steps_[count_++] = &added);
    }

    std::size_t size() const { return count_; }
    step_list all() const { return steps_; }
    step& operator[](std::size_t number) const { return *steps_[number]; }
    /// Room for a box of every step.
    region* new_parts() const { return memory.list<region>(static_cast<index_t>(count_)); }

    /// The entries sort the axes of all that they are given.
    axis_order order;
    /// Some step has found that this would change its result.
    bool needs_named_order = false;
    bool has_far_taps = false;
    plan_store::lease plans;
    /// Workers only read the steps, but the caller's thread may take more memory.
    mutable local_arena<4 * 1024> memory;

private:
    step** steps_ = nullptr;
    std::size_t count_ = 0;
    std::size_t capacity_ = 0;
};

inline bool is_needed(const region& part) { return part.extents[0] > 0; }

/// What a box of `root` needs of every step up to it. A step that is used twice is needed once, for the hull. A
/// stored step must cover all that is read of it, so ask for that with `&step::reads`.
[[gnu::noinline]] inline void find_parts(step_list steps, const step& root, const region& part, region* parts,
                                         decltype(&step::reads) needs = &step::holds) {
    for (std::size_t number = 0; number < root.number; ++number) parts[number].extents[0] = 0;
    parts[root.number] = part;
    for (std::size_t number = root.number + 1; number-- > 0;) {
        const step& s = *steps[number];
        if (!is_needed(parts[number]) || s.in_memory()) continue;
        for (std::size_t i = 0; i < s.arity; ++i) {
            const step& operand = *s.operands[i];
            const region read = (s.*needs)(i, parts[number]);
            region& all = parts[operand.number];
            if (operand.size_of(read) > 0) all = is_needed(all) ? detail::hull(all, read) : read;
        }
    }
}

} // namespace poolx::detail::host::inline POOLX_DETAIL_ENGINE
