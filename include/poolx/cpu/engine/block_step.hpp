// Space-to-depth or its inverse, as one copy of whole blocks.
#pragma once

#include <poolx/cpu/engine/frame.hpp>

namespace poolx::detail::host::inline POOLX_DETAIL_ENGINE {

/// A box that cuts some blocks is cropped from scratch, and one that could not be streamed directly is streamed from
/// there.
class block_step final : public step {
public:
    block_step(const block_move& how, const axis_order& order, const element_type& element, std::size_t axes)
        : step(how.to_depth ? "space to depth" : "depth to space", element, axes, order.sorted(axes, how.extents)),
          how_(how), order_(order), cell_numbers_(order.sorted(axes, row_major_strides(axes, how.block))) {
        how_.block = order.sorted(axes, how.block);
        how_.channel = order.place_of(axes, how.channel);
    }

    region reads(std::size_t /*operand*/, const region& part) const override { return across(part, how_.to_depth); }

    index_t grain(std::size_t axis) const override {
        if (!how_.to_depth) return how_.block[axis];
        return axis != how_.channel ? 1 : how_.channel_step > 1 ? how_.channel_step : extents[axis];
    }

    POOLX_DETAIL_BOOKKEEPING void fill(frame& worker, const region& part, const cells& target) const override {
        tools& mine = worker.memo<tools>(*this);
        const region read = reads(0, part);
        region rounded = across(read, !how_.to_depth);
        if (!how_.to_depth) {
            rounded.origin[how_.channel] = part.origin[how_.channel];
            rounded.extents[how_.channel] = part.extents[how_.channel];
        }
        const cells source = worker.read(*operands[0], read);
        const dims& space_extents = (how_.to_depth ? read : rounded).extents;
        if (rounded == part) {
            const copier& direct = prepare(worker, space_extents, source, target, mine.direct);
            if (direct.writes_lines() || !worker.shared.may_stream_to(target.first))
                return direct.run(source.first, target.first, worker.shared);
        }
        const cells made = worker.dense(*this, rounded, mine.cropped.space);
        prepare(worker, space_extents, source, made, mine.to_scratch).run(source.first, made.first, worker.shared);
        worker.copy(*this, part, from(made, rounded.origin, part.origin), target, mine.cropped.copies);
    }

private:
    struct tools {
        copier* direct = nullptr;
        copier* to_scratch = nullptr;
        staging cropped;
    };

    region across(const region& part, bool to_space) const {
        return order_.sorted(rank, how_.across(how_.blocks, order_.named(rank, part), to_space));
    }

    POOLX_DETAIL_BOOKKEEPING const copier& prepare(frame& worker, const dims& space_extents, const cells& source,
                                                   const cells& target, copier*& copies) const {
        const dims& space = how_.to_depth ? source.strides : target.strides;
        const dims& depth = how_.to_depth ? target.strides : source.strides;
        loop_nest nest;
        const auto add = [&](index_t count, index_t space_step, index_t depth_step) {
            nest.add(count, how_.to_depth ? offsets{space_step, depth_step, 0} : offsets{depth_step, space_step, 0});
        };
        for (std::size_t axis = rank; axis-- > 0;) {
            const index_t size = how_.block[axis];
            add(size, space[axis], cell_numbers_[axis] * how_.cell_step * depth[how_.channel]);
            add(space_extents[axis] / size, space[axis] * size,
                depth[axis] * (axis == how_.channel ? how_.channel_step : 1));
        }
        return worker.prepare(type, nest, source, copies);
    }

    block_move how_;
    axis_order order_;
    dims cell_numbers_;
};

} // namespace poolx::detail::host::inline POOLX_DETAIL_ENGINE
