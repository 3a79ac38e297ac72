// Runs a pool whose windows are short in one pass, with no plan and no scratch.
#pragma once

#include <poolx/cpu/engine/map_step.hpp>

#include <cstring>

namespace poolx::detail::host::inline POOLX_DETAIL_ENGINE {

/// Slides along one axis. The axes before it give rows, or further taps; those behind it fill the lanes.
class slide_step : public step {
public:
    region reads(std::size_t operand, const region& part) const override {
        region read = part;
        for (std::size_t axis = 0; axis < rank; ++axis) {
            if (operand > 0 ? axis > axis_ : !windows_[axis].pools()) continue;
            const progression sources =
                operand > 0 ? progression{0, 1} : line{windows_[axis]}.reads(part.origin[axis], part.extents[axis]);
            read.origin[axis] = sources.first;
            read.extents[axis] = sources.count;
        }
        return read;
    }

protected:
    static constexpr index_t most_taps = 64;

    slide_step(const pool_call& call, slide_kernel* kernel, index_t lanes, const element_type& element,
               std::size_t axes, std::size_t along)
        : step(call.name, element, axes, filled<most_axes>(1)), kernel_(kernel), windows_(call.windows), axis_(along),
          lanes_(lanes), op_(call.op), count_padding_(call.count_padding) {
        for (std::size_t axis = 0; axis < rank; ++axis) extents[axis] = windows_[axis].output;
        const axis_geometry& g = windows_[along];
        const index_t loads = lesser(g.size, g.stride) * column_taps(windows_, along) + ceil_div(g.size, g.stride) - 1;
        effort = price::in_bytes * (static_cast<double>(loads) + price::store) / static_cast<double>(lanes);
        manner = "in one pass, sliding";
        fixes_nans = true;
    }
    ~slide_step() = default;

    static bool is_beyond_cache(const step& x) {
        return static_cast<double>(product(x.extents, 0, x.rank)) * static_cast<double>(x.type.size) >
               this_machine().cached();
    }

    /// Over `most_taps` if the axes before this one do not suit.
    static index_t column_taps(const axis_geometry* windows, std::size_t axis) {
        index_t taps = 1;
        for (const axis_geometry* g = windows; g != windows + axis && taps <= most_taps; ++g)
            taps *= g->input == 0 || g->dilation > 1 ? most_taps + 1 : lesser(lesser(g->size, g->input), most_taps + 1);
        return taps;
    }

    /// The windows of a box along an axis, and the positions that a mean counts, from the first that the box reads.
    void place(std::size_t axis, const region& part, const region& read, axis_geometry& windows,
               interval& counted) const {
        const axis_geometry& g = windows_[axis];
        const index_t skipped = read.origin[axis];
        windows = {read.extents[axis], part.extents[axis], g.size, g.stride, 1, skipped - g.start(part.origin[axis])};
        counted = {(count_padding_ ? -g.before : 0) - skipped, g.input + (count_padding_ ? g.after : 0) - skipped};
    }

    /// Completes `rows` for each stretch of rows that have the same taps, and calls run(its source, its target).
    template <class Run>
    void for_each_stretch(slide& rows, const region& part, const region& read, const cells& source, const cells& target,
                          const Run& run) const {
        index_t taps[most_taps];
        rows.taps = taps;
        rows.step = {source.strides[axis_], target.strides[axis_], 0};
        rows.op = op_;
        // Rows go in the order of memory, unless that leaves too few for a call.
        std::size_t along = 0;
        for (std::size_t axis = 1; axis < axis_; ++axis)
            along = part.extents[axis] >= lesser(part.extents[along], 4) ? axis : along;
        dims others = part.extents;
        index_t row_count = axis_ == 0 ? 1 : std::exchange(others[along], 1);
        const offsets row_step{windows_[along].stride * source.strides[along], target.strides[along], 0};
        const bool are_all_alike = rows_alike(windows_[along], part.origin[along], row_count) == row_count;
        for (std::size_t axis = along; are_all_alike && axis-- > 0;) {
            const offsets outer_step{source.strides[axis], target.strides[axis], 0};
            if (!windows_[axis].pools() && outer_step == stepped({}, row_count, row_step))
                row_count *= std::exchange(others[axis], 1);
        }
        dims position;
        do {
            for (index_t& row = position[along]; row < row_count; row += rows.rows.count) {
                index_t first = 0;
                index_t listed = rows.column_count = 1;
                taps[0] = 0;
                const auto repeat = [&](index_t count, index_t distance) {
                    const index_t before = std::exchange(listed, listed * count);
                    for (index_t t = before; t < listed; ++t) taps[t] = taps[t - before] + distance;
                };
                for (std::size_t axis = 0; axis < axis_; ++axis) {
                    const axis_geometry& g = windows_[axis];
                    const index_t window = part.origin[axis] + position[axis];
                    const progression inside = g.pools() ? g.taps(window) : progression{window, 1, 1};
                    first += (inside.first - read.origin[axis]) * source.strides[axis];
                    rows.column_count *= count_padding_ ? g.divisor(window, true) : inside.count;
                    repeat(inside.count, source.strides[axis]);
                }
                rows.column_taps = listed;
                repeat(lesser(rows.windows.size, rows.windows.stride), rows.step.source);
                rows.rows = {are_all_alike ? row_count
                                           : rows_alike(windows_[along], part.origin[along] + row, row_count - row),
                             row_step};
                run(source.first + first * operands[0]->type.size, from(target, {}, position).first);
            }
            position[along] = 0;
        } while (detail::advance(position, others, axis_));
    }

    slide_kernel* kernel_;
    const axis_geometry* windows_;
    std::size_t axis_;
    index_t lanes_;

private:
    static index_t rows_alike(const axis_geometry& g, index_t first, index_t most) {
        const progression interior = g.interior();
        return first < interior.first ? 1 : greater(lesser(interior.first + interior.count - first, most), 1);
    }

    const void* op_;
    bool count_padding_;
};

/// Channels fill the lanes.
class row_slide_step final : public slide_step {
public:
    /// Null where passes are better.
    static step* try_adding(pipeline& steps, const pool_call& call, const reducer_kernels& kernels,
                            const element_type& result, step& x) {
        std::size_t axis = x.rank - 1;
        index_t behind = 1;
        for (; axis > 0 && !call.windows[axis].pools(); --axis) behind *= call.windows[axis].input;
        const axis_geometry& g = call.windows[axis];
        const index_t lanes = kernels.traits.lanes;
        if (behind < 2 * lanes || !g.pools() || g.adaptive || g.dilation > 1 || g.size > most_taps ||
            g.size > 3 * g.stride || column_taps(call.windows, axis) * lesser(g.size, g.stride) > most_taps)
            return nullptr;
        if (const map_step* map = loaded_map(call.loading, x, axis)) {
            auto& added = steps.memory.make<row_slide_step>(call, call.loading->slides, lanes, result, x.rank, axis);
            added.function_ = map->function();
            added.fixes_nans = false;
            added.manner = "in one pass, sliding, with a map as it loads";
            return &steps.link(added, map->operands, map->arity);
        }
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
        const auto source_of = [&](std::size_t i, const region& read) {
            const cells source = worker.read(*operands[i], read);
            if (can_use(source)) return source;
            staging& staged = worker.memo<tools>(*this).sources[i];
            const cells copy = with_rows(worker, *operands[i], read, staged);
            worker.copy(*operands[i], read, source, copy, staged.copies);
            return copy;
        };
        const void* parameters[most_operands];
        for (std::size_t i = 1; i < arity; ++i) parameters[i - 1] = source_of(i, reads(i, part)).first;
        const region read = reads(0, part);
        const cells made = can_use(target) ? target : with_rows(worker, *this, part, worker.memo<tools>(*this).target);
        slide rows;
        rows.length = greater(behind, 2 * lanes_);
        rows.function = function_;
        rows.parameters = parameters;
        place(axis_, part, read, rows.windows, rows.counted);
        axis_geometry strides = rows.windows;
        if (strides.size > strides.stride) strides.size = ceil_div(strides.size, strides.stride) * strides.stride;
        const progression interior = strides.interior();
        rows.interior = {interior.first, interior.first + interior.count};
        for_each_stretch(rows, part, read, source_of(0, read), made,
                         [&](const std::byte* first, std::byte* to) { kernel_(rows, first, to, worker.shared); });
        if (made.first != target.first) worker.copy(*this, part, made, target, worker.memo<tools>(*this).target.copies);
    }

private:
    static constexpr std::size_t most_operands = 6;

    struct tools {
        staging sources[most_operands];
        staging target;
    };

    /// The map that the kernel is for, if x is that and its further operands vary only behind the axis.
    static const map_step* loaded_map(const loading_kernel* loading, const step& x, std::size_t axis) {
        if (loading == nullptr || x.sort != kind::map || x.arity > most_operands) return nullptr;
        const auto& map = static_cast<const map_step&>(x);
        bool suits = map.kernel() == loading->map && loading->accepts(map.function());
        for (std::size_t i = 1; i < x.arity; ++i) {
            for (std::size_t outer = 0; outer <= axis; ++outer) suits = suits && x.operands[i]->repeats_along(outer);
        }
        return suits ? &map : nullptr;
    }

    bool has_rows(const region& part, const cells& elements) const {
        index_t length = 1;
        for (std::size_t axis = rank - 1; axis > axis_; length *= part.extents[axis--]) {
            if (part.extents[axis] > 1 && elements.strides[axis] != length) return false;
        }
        return true;
    }

    /// Scratch for a box, whose rows are filled up with zeros if they are shorter than a vector.
    POOLX_DETAIL_BOOKKEEPING cells with_rows(frame& worker, const step& s, const region& part, staging& staged) const {
        const index_t behind = product(part.extents, axis_ + 1, rank);
        index_t length = greater(behind, 2 * lanes_);
        dims strides = row_major_strides(rank, part.extents);
        for (std::size_t axis = axis_ + 1; axis-- > 0; length *= part.extents[axis]) strides[axis] = length;
        std::byte* first = staged.space.reserve(worker.memory, s.type, length);
        if (behind < 2 * lanes_) std::memset(first, 0, static_cast<std::size_t>(length * s.type.size));
        return {first, strides, true};
    }

    const void* function_ = nullptr;
};

} // namespace poolx::detail::host::inline POOLX_DETAIL_ENGINE
