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
        const index_t column = column_taps(call.windows, axis);
        if (behind < 2 * lanes || !g.pools() || g.adaptive || g.dilation > 1 || g.size > most_taps ||
            g.size > (most_carried + 1) * g.stride || column * lesser(g.size, g.stride) > most_taps)
            return nullptr;
        // A packed patch may have windows of nothing but padding.
        if (g.before >= g.size || g.start(g.output - 1) >= g.input) return nullptr;
        // Passes share the work of long columns too, and take few channels as one long row.
        if (g.size > 3 * g.stride && (column > most_carried + 1 || behind < 2 * group_slots * lanes)) return nullptr;
        const auto make = [&](index_t columns) -> row_slide_step& {
            return steps.memory.make<row_slide_step>(call, kernels, result, x.rank, axis, columns);
        };
        const map_step* map = loaded_map(call, kernels.slides, x, [axis](std::size_t other) { return other <= axis; });
        if (map != nullptr && g.size <= (most_carried_with(chained::on_loading) + 1) * g.stride)
            return make(lesser(g.size, g.stride)).load(steps, *map, call.loading->loading);
        // Passes read fewer rows at once.
        const index_t streams = is_beyond_cache(x) ? machine::most_streams_from_memory : machine::most_streams;
        if (behind == 2 * lanes || g.output == 1 || column * lesser(g.size, g.stride) > streams) return nullptr;
        step* const operand = &x;
        // A column of one tap is loaded again as quickly as it is carried.
        return &steps.link(make(column == 1 ? g.size : lesser(g.size, g.stride)), &operand, 1);
    }

    row_slide_step(const pool_call& call, const reducer_kernels& kernels, const element_type& element, std::size_t axes,
                   std::size_t along, index_t columns)
        : slide_step(call, kernels.slides, kernels.traits.lanes, element, axes, along) {
        load_columns(columns);
    }

    index_t grain(std::size_t axis) const override { return axis + 1 == rank ? group_slots * lanes_ : 1; }

    bool can_finish_with(const finishing_kernel& kernel) const override {
        return slide_step::can_finish_with(kernel) && carried() <= most_carried_with(chained::on_finishing);
    }

private:
    struct tools {
        staging sources[most_parameters + 1];
        staging target;
    };

    void slide_box(frame& worker, const region& part, const cells& target,
                   const chained_kernel& kernel) const override {
        const region read = reads(0, part);
        cells sources[most_parameters + 1];
        for (std::size_t i = 0; i <= kernel.parameter_count; ++i) {
            const step& x = i == 0 ? *operands[0] : *kernel.parameters[i - 1];
            const region own = i == 0 ? read : parameter_box(kernel, i - 1, part);
            sources[i] = worker.read(x, own);
            if (has_rows(part, sources[i])) continue;
            staging& staged = worker.memo<tools>(*this).sources[i];
            const cells copy = with_rows(worker, x, own, staged);
            worker.copy(x, own, std::exchange(sources[i], copy), copy, staged.copies);
            // A loader's parameter is one row, for all.
            if (i > 0) sources[i].strides = {};
        }
        const cells made =
            has_rows(part, target) ? target : with_rows(worker, *this, part, worker.memo<tools>(*this).target);
        slide rows;
        place(axis_, part, read, rows.windows, rows.counted);
        rows.length = greater(product(part.extents, axis_ + 1, rank), 2 * lanes_);
        rows.carried = carried();
        stretch stretches[most_stretches];
        rows.stretches = {stretches, list_stretches(rows, stretches)};
        for_rows_alike(rows, part, read, kernel, sources, made,
                       [&](const std::byte* from, std::byte* to) { kernel.run(rows, from, to, worker.shared); });
        if (made.first != target.first) worker.copy(*this, part, made, target, worker.memo<tools>(*this).target.copies);
    }

    bool suits_finisher(const region& part, const cells& operand) const override { return has_rows(part, operand); }
    bool suits_finished(const frame& /*worker*/, const region& part, const cells& target) const override {
        // Of its four tracks, only the last may start early.
        return product(part.extents, axis_ + 1, rank) >= 3 * lanes_ && has_rows(part, target);
    }

    /// Those before the first window, those at either border, and the interior.
    static constexpr index_t most_stretches = most_carried + 2 * (most_carried + 2) + 1;

    /// Gives their end.
    stretch* list_stretches(const slide& rows, stretch* next) const {
        const axis_geometry& g = rows.windows;
        axis_geometry loaded = g;
        loaded.size = rows.carried * g.stride + columns_;
        const progression interior = loaded.interior();
        index_t oldest = 0;
        for (index_t o = -rows.carried; o < g.output; o += next++->windows) {
            const index_t start = o * g.stride - g.before;
            const index_t head = start + rows.carried * g.stride;
            const auto inside = [&](index_t column) {
                return lesser(greater(lesser(column, g.input - head), greater(-head, 0)), columns_);
            };
            *next = {o,
                     o == interior.first ? greater(interior.count, 1) : 1,
                     head,
                     oldest,
                     inside(0),
                     inside(start + g.size - head),
                     inside(columns_),
                     greater(lesser(start + g.size, rows.counted.end) - greater(start, rows.counted.begin), 1)};
            if (rows.carried > 1) oldest = (oldest + next->windows) % rows.carried;
        }
        return next;
    }

    /// Whether the channels of a box are adjacent, and enough for the kernel.
    bool has_rows(const region& part, const cells& elements) const {
        const index_t behind = product(part.extents, axis_ + 1, rank);
        return behind >= 2 * lanes_ && contiguous_length(rank, part.extents, elements.strides) >= behind;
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
