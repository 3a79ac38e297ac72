// Runs a pool whose windows are short, and have vectors of channels behind them. It needs no plan and no scratch.
#pragma once

#include <poolx/cpu/engine/map_step.hpp>

#include <cstring>

namespace poolx::detail::host::inline POOLX_DETAIL_ENGINE {

class slide_step final : public step {
public:
    /// Null where passes are better.
    static step* try_adding(pipeline& steps, const pool_call& call, const reducer_kernels& kernels,
                            const element_type& result, step& x) {
        if (kernels.slides == nullptr || x.in_place != nullptr) return nullptr;
        std::size_t axis = x.rank - 1;
        index_t behind = 1;
        for (; axis > 0 && !call.windows[axis].pools(); --axis) behind *= call.windows[axis].input;
        if (behind < kernels.traits.lanes || !are_short(call.windows, axis)) return nullptr;
        if (const map_step* map = loaded_map(call.loading, x, axis)) {
            auto& added =
                steps.memory.make<slide_step>(call, call.loading->slides, kernels.traits.lanes, result, x.rank, axis);
            added.function_ = map->function();
            added.manner = "in one pass, sliding, with a map as it loads";
            return &steps.link(added, map->operands, map->arity);
        }
        // Other windows are as fast in passes.
        index_t taps = 1;
        for (std::size_t outer = 0; outer < axis; ++outer)
            taps *= lesser(call.windows[outer].size, call.windows[outer].input);
        if (call.windows[axis].size != 3 || call.windows[axis].stride > 2 || taps < 2 || taps > 3) return nullptr;
        return &steps.add<slide_step>({&x}, call, kernels.slides, kernels.traits.lanes, result, x.rank, axis);
    }

    slide_step(const pool_call& call, slide_kernel* kernel, index_t lanes, const element_type& element,
               std::size_t axes, std::size_t along)
        : step(call.name, element, axes, filled<most_axes>(1)), kernel_(kernel), op_(call.op), windows_(call.windows),
          axis_(along), lanes_(lanes), count_padding_(call.count_padding) {
        index_t loads = lesser(windows_[along].size, windows_[along].stride);
        for (std::size_t axis = 0; axis < rank; ++axis) {
            extents[axis] = windows_[axis].output;
            if (axis < along) loads *= lesser(windows_[axis].size, windows_[axis].input);
        }
        effort = price::in_bytes * (static_cast<double>(loads) + price::store) / static_cast<double>(lanes);
        manner = "in one pass, sliding";
    }

    region reads(std::size_t operand, const region& part) const override {
        region read = part;
        for (std::size_t axis = 0; axis <= axis_; ++axis) {
            const progression sources =
                operand > 0 ? progression{0, 1} : line{windows_[axis]}.reads(part.origin[axis], part.extents[axis]);
            read.origin[axis] = sources.first;
            read.extents[axis] = sources.count;
        }
        return read;
    }

    index_t grain(std::size_t axis) const override { return axis + 1 == rank ? group_slots * lanes_ : 1; }

    void fill(frame& worker, const region& part, const cells& target) const override {
        tools& mine = worker.memo<tools>(*this);
        const index_t behind = product(part.extents, axis_ + 1, rank);
        const auto can_use = [&](const cells& elements) { return behind >= lanes_ && has_rows(part, elements); };
        cells sources[most_operands];
        for (std::size_t i = 0; i < arity; ++i) {
            const region read = reads(i, part);
            sources[i] = worker.read(*operands[i], read);
            if (can_use(sources[i])) continue;
            const cells copy = with_rows(worker, *operands[i], read, mine.sources[i]);
            worker.copy(*operands[i], read, std::exchange(sources[i], copy), copy, mine.sources[i].copies);
        }
        const cells made = can_use(target) ? target : with_rows(worker, *this, part, mine.target);
        run(worker, part, sources, made, greater(behind, lanes_));
        if (made.first != target.first) worker.copy(*this, part, made, target, mine.target.copies);
    }

private:
    static constexpr std::size_t most_operands = 6;
    static constexpr index_t most_column_taps = 16;

    struct tools {
        staging sources[most_operands];
        staging target;
    };

    static bool are_short(const axis_geometry* windows, std::size_t axis) {
        // Columns are merged anew for each row of windows that has them. Beyond this, passes load less.
        constexpr double most_readers = 3;
        const axis_geometry& g = windows[axis];
        if (!g.pools() || g.adaptive || g.dilation > 1 || g.size > greater(2 * g.stride, 3) ||
            g.size > most_column_taps)
            return false;
        double taps = 1;
        double readers = 1;
        for (const axis_geometry* outer = windows; outer != &g; ++outer) {
            if (outer->input == 0 || outer->dilation > 1) return false;
            const auto inside = static_cast<double>(lesser(outer->size, outer->input));
            taps *= inside;
            readers *= inside * static_cast<double>(outer->output) / static_cast<double>(outer->input);
        }
        return readers <= most_readers && taps <= most_column_taps;
    }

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
        index_t length = greater(behind, lanes_);
        dims strides = row_major_strides(rank, part.extents);
        for (std::size_t axis = axis_ + 1; axis-- > 0; length *= part.extents[axis]) strides[axis] = length;
        std::byte* first = staged.space.reserve(worker.memory, s.type, length);
        if (behind < lanes_) std::memset(first, 0, static_cast<std::size_t>(length * s.type.size));
        return {first, strides, true};
    }

    /// One call takes the rows, along the axis before, that no border touches.
    [[gnu::noinline]] void run(frame& worker, const region& part, const cells* sources, const cells& target,
                               index_t length) const {
        const region read = reads(0, part);
        const cells& source = sources[0];
        const void* parameters[most_operands]{};
        for (std::size_t i = 1; i < arity; ++i) parameters[i - 1] = sources[i].first;
        index_t taps[most_column_taps];
        const axis_geometry& g = windows_[axis_];
        const index_t start = g.start(part.origin[axis_]) - read.origin[axis_];
        slide rows{.column_taps = taps,
                   .column_tap_count = 0,
                   .windows = {read.extents[axis_], part.extents[axis_], g.size, g.stride, 1, -start},
                   .counted_begin = (count_padding_ ? -g.before : 0) - read.origin[axis_],
                   .counted_end = g.input + (count_padding_ ? g.after : 0) - read.origin[axis_],
                   .column_count = 1,
                   .step = {source.strides[axis_], target.strides[axis_], 0},
                   .length = length,
                   .rows = once,
                   .op = op_,
                   .function = function_,
                   .parameters = parameters};
        dims position;
        do {
            index_t first = 0;
            taps[0] = 0;
            rows.column_tap_count = rows.column_count = 1;
            for (std::size_t axis = 0; axis < axis_; ++axis) {
                const axis_geometry& outer = windows_[axis];
                const index_t window = part.origin[axis] + position[axis];
                const progression inside = outer.pools() ? outer.taps(window) : progression{window, 1, 1};
                first += (inside.first - read.origin[axis]) * source.strides[axis];
                rows.column_count *= count_padding_ ? outer.divisor(window, true) : inside.count;
                const index_t before = std::exchange(rows.column_tap_count, rows.column_tap_count * inside.count);
                for (index_t t = before; t < rows.column_tap_count; ++t)
                    taps[t] = taps[t - before] + source.strides[axis];
            }
            if (axis_ > 0) rows.rows = rows_alike(part, position, source, target);
            kernel_(rows, source.first + first * operands[0]->type.size, from(target, {}, position).first,
                    worker.shared);
            if (axis_ > 0) position[axis_ - 1] += rows.rows.count - 1;
        } while (detail::advance(position, part.extents, axis_));
    }

    loop rows_alike(const region& part, const dims& position, const cells& source, const cells& target) const {
        const std::size_t axis = axis_ - 1;
        const index_t window = part.origin[axis] + position[axis];
        const progression interior = windows_[axis].interior();
        const index_t left = lesser(interior.first + interior.count - window, part.extents[axis] - position[axis]);
        return {window >= interior.first ? greater(left, 1) : 1,
                {windows_[axis].stride * source.strides[axis], target.strides[axis], 0}};
    }

    slide_kernel* kernel_;
    const void* op_;
    const axis_geometry* windows_;
    const void* function_ = nullptr;
    std::size_t axis_;
    index_t lanes_;
    bool count_padding_;
};

} // namespace poolx::detail::host::inline POOLX_DETAIL_ENGINE
