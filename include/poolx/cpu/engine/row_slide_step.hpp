// Slides along rows of windows, with the channels behind them in the lanes.
#pragma once

#include <poolx/cpu/engine/slide_step.hpp>

#include <cstring>

namespace poolx::detail::host::inline POOLX_DETAIL_ENGINE {

class row_slide_step final : public slide_step {
public:
    /// Null where passes are better.
    static step* try_adding(pipeline& steps, const pool_call& call, const reducer_kernels& kernels,
                            const element_type& result, step& x) {
        if (kernels.slides == nullptr) return nullptr;
        std::size_t axis = x.rank - 1;
        index_t behind = 1;
        for (; axis > 0 && !call.windows[axis].pools(); --axis) behind *= call.windows[axis].input;
        const axis_geometry& g = call.windows[axis];
        const index_t lanes = kernels.traits.lanes;
        if (behind < 2 * lanes || !g.pools() || g.adaptive || g.dilation > 1 || g.size > most_taps ||
            g.size > 3 * g.stride || column_taps(call.windows, axis) * lesser(g.size, g.stride) > most_taps)
            return nullptr;
        const map_step* map = loaded_map(call, x, [axis](std::size_t other) { return other <= axis; });
        if (map != nullptr && call.loading->slides != nullptr)
            return steps.memory.make<row_slide_step>(call, nullptr, lanes, result, x.rank, axis)
                .load(steps, *map, call.loading->slides);
        if (g.size <= g.stride || behind == 2 * lanes) return nullptr;
        // From memory, that many rows at once come slower than they do in passes.
        if (is_beyond_cache(x) && column_taps(call.windows, axis) * g.stride > 12) return nullptr;
        return &steps.add<row_slide_step>({&x}, call, kernels.slides, lanes, result, x.rank, axis);
    }

    row_slide_step(const pool_call& call, slide_kernel* kernel, index_t lanes, const element_type& element,
                   std::size_t axes, std::size_t along)
        : slide_step(call, kernel, lanes, element, axes, along) {}

    index_t grain(std::size_t axis) const override { return axis + 1 == rank ? group_slots * lanes_ : 1; }

    void fill(frame& worker, const region& part, const cells& target) const override {
        const index_t behind = product(part.extents, axis_ + 1, rank);
        const auto can_use = [&](const cells& elements) { return behind >= 2 * lanes_ && has_rows(part, elements); };
        cells sources[most_operands];
        for (std::size_t i = 0; i < arity; ++i) {
            const region read = reads(i, part);
            sources[i] = worker.read(*operands[i], read);
            if (can_use(sources[i])) continue;
            staging& staged = worker.memo<tools>(*this).sources[i];
            const cells copy = with_rows(worker, *operands[i], read, staged);
            worker.copy(*operands[i], read, std::exchange(sources[i], copy), copy, staged.copies);
        }
        // A copy of a parameter is one row, for all.
        for (std::size_t i = 1; i < arity; ++i) sources[i].strides = {};
        const cells made = can_use(target) ? target : with_rows(worker, *this, part, worker.memo<tools>(*this).target);
        slide rows;
        rows.length = greater(behind, 2 * lanes_);
        for_each_stretch(rows, part, reads(0, part), sources, made, [&](const std::byte* first, std::byte* to) {
            axis_geometry whole_strides = rows.windows;
            whole_strides.size = ceil_div(whole_strides.size, whole_strides.stride) * whole_strides.stride;
            const progression interior = whole_strides.interior();
            rows.interior = {interior.first, interior.first + interior.count};
            kernel_(rows, first, to, worker.shared);
        });
        if (made.first != target.first) worker.copy(*this, part, made, target, worker.memo<tools>(*this).target.copies);
    }

private:
    struct tools {
        staging sources[most_operands];
        staging target;
    };

    bool has_rows(const region& part, const cells& elements) const {
        index_t length = 1;
        for (std::size_t axis = rank - 1; axis > axis_; length *= part.extents[axis--]) {
            if (part.extents[axis] > 1 && elements.strides[axis] != length) return false;
        }
        return true;
    }

    /// Scratch for a box, whose rows are filled up with zeros if they are shorter than two vectors.
    POOLX_DETAIL_BOOKKEEPING cells with_rows(frame& worker, const step& s, const region& part, staging& staged) const {
        const index_t behind = product(part.extents, axis_ + 1, rank);
        index_t length = greater(behind, 2 * lanes_);
        dims strides = row_major_strides(rank, part.extents);
        for (std::size_t axis = axis_ + 1; axis-- > 0; length *= part.extents[axis]) strides[axis] = length;
        std::byte* first = staged.space.reserve(worker.memory, s.type, length);
        if (behind < 2 * lanes_) std::memset(first, 0, static_cast<std::size_t>(length * s.type.size));
        return {first, strides, true};
    }
};

} // namespace poolx::detail::host::inline POOLX_DETAIL_ENGINE
