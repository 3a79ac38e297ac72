// Mends the elements that a fast formula left infinite or NaN, by a careful one. Each element's own value decides, so
// none depends on its neighbours.
#pragma once

#include <poolx/cpu/engine/run.hpp>

#include <cstring>

#include <vector>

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
        if (how_.only_after_overflow && !may_have_overflowed) return;
        std::vector<dims> spoilt;
        if (find_spoilt(s, part.extents, made, spoilt)) return mend_around(s, part, made, spoilt);
        mend(s, part, made, {{}, part.extents});
    }

private:
    /// Making so many sound elements again takes about as long as starting on another box.
    static constexpr index_t least_density = 32;

    /// The positions of the elements that are not finite, from the start of `made`. False if they are too many to list.
    POOLX_DETAIL_BOOKKEEPING bool find_spoilt(const step& s, const dims& extents, const cells& made,
                                              std::vector<dims>& spoilt) const {
        constexpr index_t block = 64;
        const index_t length = contiguous_length(s.rank, extents, made.strides);
        const index_t most = lesser(product(extents, 0, s.rank) / least_density, 4096);
        dims row = filled<most_axes>(1);
        std::size_t outer_axes = s.rank;
        for (; product(row, 0, s.rank) < length; row[outer_axes] = extents[outer_axes]) --outer_axes;
        dims start;
        do {
            const auto all_finite = [&, first = s.from(made, {}, start).first](index_t j, index_t count) {
                return how_.all_finite(first + j * s.type.size, lesser(count, length - j));
            };
            if (all_finite(0, length)) continue;
            for (index_t j = 0; j < length; ++j) {
                while (j < length && j % block == 0 && all_finite(j, block)) j += block;
                if (j >= length || all_finite(j, 1)) continue;
                if (std::ssize(spoilt) == most) return false;
                spoilt.push_back(detail::plus(start, detail::unflatten(j, row)));
            }
        } while (detail::advance(start, extents, outer_axes));
        return true;
    }

    /// Halves the box of some positions until it holds little else.
    POOLX_DETAIL_BOOKKEEPING void mend_around(const step& s, const region& part, const cells& made,
                                              std::span<dims> positions) const {
        if (positions.empty()) return;
        region all{positions[0], filled<most_axes>(1)};
        for (const dims& position : positions) all = detail::hull(all, {position, filled<most_axes>(1)});
        if (s.size_of(all) <= least_density * (std::ssize(positions) + 2)) return mend(s, part, made, all);
        std::size_t longest = 0;
        for (std::size_t axis = 1; axis < s.rank; ++axis)
            longest = all.extents[axis] > all.extents[longest] ? axis : longest;
        std::size_t lower = 0;
        for (dims& position : positions) {
            if (position[longest] < all.origin[longest] + all.extents[longest] / 2)
                std::swap(position, positions[lower++]);
        }
        mend_around(s, part, made, positions.first(lower));
        mend_around(s, part, made, positions.subspan(lower));
    }

    POOLX_DETAIL_BOOKKEEPING void mend(const step& s, const region& part, const cells& made,
                                       const region& spoilt) const {
        pipeline careful;
        careful.order = steps_.order;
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
