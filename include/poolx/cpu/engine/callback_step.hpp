// A step that typed code fills.
#pragma once

#include <poolx/cpu/engine/frame.hpp>

namespace poolx::detail::host::inline POOLX_DETAIL_ENGINE {

class callback_step final : public step {
public:
    explicit callback_step(const callback& how) : step(how.name, how.result, how.rank, how.extents), how_(how) {
        effort = how.effort;
        why_one_at_a_time = how.why_one_at_a_time;
    }

    region reads(std::size_t operand, const region& part) const override { return how_.reads(how_.op, operand, part); }

    POOLX_DETAIL_BOOKKEEPING void fill(frame& worker, const region& part, const cells& target) const override {
        placed_cells sources[most_callback_operands];
        for (std::size_t i = 0; i < arity; ++i) {
            const region read = reads(i, part);
            sources[i].elements = worker.read(*operands[i], read);
            sources[i].origin = read.origin;
        }
        how_.fill(how_.op, part, target, sources);
    }

private:
    callback how_;
};

} // namespace poolx::detail::host::inline POOLX_DETAIL_ENGINE
