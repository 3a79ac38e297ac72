// Mends the elements that a fast formula left infinite or NaN, by a careful one. Each element's own value decides, so
// none depends on its neighbours.
#pragma once

#include <poolx/cpu/engine/run.hpp>

#include <cstring>

namespace poolx::detail::host::inline POOLX_DETAIL_ENGINE {

/// A step of another pipeline.
class borrowed_step final : public step {
public:
    borrowed_step(step_list steps, const step& original)
        : step(original.name, original.type, original.rank, original.extents), steps_(steps), original_(original) {
        memory = original.memory;
        memory_origin = original.memory_origin;
    }

    POOLX_DETAIL_BOOKKEEPING void fill(frame& /*worker*/, const region& part, const cells& target) const override {
        frame(steps_, original_).make_apart(original_, part, target);
    }

private:
    step_list steps_;
    const step& original_;
};

class rescuer final : public step_guard {
public:
    rescuer(const pipeline& steps, const rescue& how, std::initializer_list<step*> operands)
        : steps_(steps), how_(how) {
        for (const step* operand : operands) operands_[count_++] = operand;
    }

    void check(const step& s, const region& part, const cells& made, bool may_have_overflowed) const override {
        if (may_have_overflowed || !how_.only_after_overflow) mend(s, part, made);
    }

private:
    /// The box of the elements that are not finite, in positions from the start of `made`.
    POOLX_DETAIL_BOOKKEEPING region find_spoilt(const step& s, const dims& extents, const cells& made) const {
        const index_t length = contiguous_length(s.rank, extents, made.strides);
        region row{{}, filled<most_axes>(1)};
        std::size_t outer_axes = s.rank;
        for (; product(row.extents, 0, s.rank) < length; row.extents[outer_axes] = extents[outer_axes]) --outer_axes;
        region spoilt;
        do {
            if (!how_.all_finite(s.from(made, {}, row.origin).first, length)) spoilt = detail::hull(spoilt, row);
        } while (detail::advance(row.origin, extents, outer_axes));
        return spoilt;
    }

    POOLX_DETAIL_BOOKKEEPING void mend(const step& s, const region& part, const cells& made) const {
        const region spoilt = find_spoilt(s, part.extents, made);
        if (!is_needed(spoilt)) return;
        pipeline careful;
        step* operands[most_callback_operands];
        for (std::size_t i = 0; i < count_; ++i)
            operands[i] = &careful.add<borrowed_step>({}, steps_.all(), *operands_[i]);
        const cells again{careful.memory.elements(s.type, s.size_of(spoilt)),
                          row_major_strides(s.rank, spoilt.extents)};
        cpu this_thread;
        this_thread.threads = 1;
        run_whole(careful, how_.lower(careful, how_.op, operands),
                  {detail::plus(part.origin, spoilt.origin), spoilt.extents}, again, this_thread);
        replace(s, spoilt.extents, again.first, s.from(made, {}, spoilt.origin));
    }

    [[gnu::noinline]] void replace(const step& s, const dims& extents, const std::byte* next, const cells& made) const {
        loop_nest nest;
        for (std::size_t axis = s.rank; axis-- > 0;) nest.add(extents[axis], {0, made.strides[axis] * s.type.size, 0});
        odometer turns(nest.loops, nest.depth);
        for (bool more = true; more; more = turns.next(), next += s.type.size) {
            std::byte* element = made.first + turns.at.target;
            if (!how_.all_finite(element, 1)) std::memcpy(element, next, static_cast<std::size_t>(s.type.size));
        }
    }

    const pipeline& steps_;
    rescue how_;
    const step* operands_[most_callback_operands]{};
    std::size_t count_ = 0;
};

} // namespace poolx::detail::host::inline POOLX_DETAIL_ENGINE
