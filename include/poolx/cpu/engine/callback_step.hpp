// A step that typed code fills.
#pragma once

#include <poolx/cpu/engine/frame.hpp>

namespace poolx::detail::host::inline POOLX_DETAIL_ENGINE {

class callback_step final : public step {
public:
    callback_step(const callback& how, const axis_order& order)
        : step(how.name, how.result, how.rank, order.sorted(how.rank, how.extents)), how_(how), order_(order) {
        effort = how.effort;
        why_one_at_a_time = how.why_one_at_a_time;
    }

    region reads(std::size_t operand, const region& part) const override {
        return order_.sorted(operands[operand]->rank, how_.reads(how_.op, operand, order_.named(rank, part)));
    }

    POOLX_DETAIL_BOOKKEEPING void fill(frame& worker, const region& part, const cells& target) const override {
        placed_cells sources[most_callback_operands];
        for (std::size_t i = 0; i < arity; ++i) {
            const region read = reads(i, part);
            sources[i].elements = worker.read(*operands[i], read);
            sources[i].elements.strides = order_.named(operands[i]->rank, sources[i].elements.strides);
            sources[i].origin = order_.named(operands[i]->rank, read.origin);
        }
        how_.fill(how_.op, order_.named(rank, part), {target.first, order_.named(rank, target.strides)}, sources);
    }

private:
    callback how_;
    axis_order order_;
};

} // namespace poolx::detail::host::inline POOLX_DETAIL_ENGINE
