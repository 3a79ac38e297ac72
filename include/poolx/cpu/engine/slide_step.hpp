// Runs a pool whose windows are short in one pass, with no plan and no scratch.
#pragma once

#include <poolx/cpu/engine/map_step.hpp>
#include <poolx/cpu/one_pass_calls.hpp>

namespace poolx::detail::host::inline POOLX_DETAIL_ENGINE {

/// Slides along one axis. The axes before it give rows, or further taps; those behind it fill the lanes.
class slide_step : public step {
public:
    region reads(std::size_t operand, const region& part) const override {
        region read = part;
        for (std::size_t axis = 0; axis < rank; ++axis) {
            if (!windows_[axis].pools() && (operand == 0 || axis > axis_ || !operands[operand]->repeats_along(axis)))
                continue;
            const progression sources =
                operand > 0 ? progression{0, 1} : line{windows_[axis]}.reads(part.origin[axis], part.extents[axis]);
            read.origin[axis] = sources.first;
            read.extents[axis] = sources.count;
        }
        return read;
    }

    void fill(frame& worker, const region& part, const cells& target) const final {
        slide_box(worker, part, target, {kernel_, function_, operands + 1, arity - 1});
    }

    /// For a map that has absorbed it, where that cannot finish it.
    cells view(frame& worker, const region& part) const final { return worker.make_in_scratch(*this, part); }

    bool can_finish_with(const finishing_kernel& kernel) const override { return kernel.plain == kernel_; }

    POOLX_DETAIL_BOOKKEEPING bool try_finishing(frame& worker, const region& part, const cells& target,
                                                const map_step& map) const final {
        if (map.arity > most_parameters + 1) return false;
        step* others[most_parameters];
        std::size_t count = 0;
        for (std::size_t i = 0; i < map.arity; ++i) {
            if (map.operands[i] == this) continue;
            const step& other = *(others[count++] = map.operands[i]);
            if (other.absorbed && other.sort == kind::map) return false;
            // The kernels make some vectors twice, so they cannot work in place.
            const cells elements = worker.read(other, part);
            if (elements.first == target.first || !suits_finisher(part, elements)) return false;
        }
        if (!suits_finished(worker, part, target)) return false;
        slide_box(worker, part, target, {map.finishing()->finishing, map.function(), others, count, true});
        // The map would hide from a guard what has overflowed.
        return guard == nullptr || !overflow_watch::is_set();
    }

protected:
    static constexpr index_t most_taps = 64;
    static constexpr std::size_t most_parameters = 5;

    /// A kernel, and the chain that it computes if it has one.
    struct chained_kernel {
        slide_kernel* run;
        const void* function;
        step* const* parameters;
        std::size_t parameter_count;
        bool finishes = false;
    };

    virtual void slide_box(frame& worker, const region& part, const cells& target, const chained_kernel&) const = 0;
    /// Whether a finishing kernel can take a box of a further operand, or of the result, where it lies.
    virtual bool suits_finisher(const region& part, const cells& operand) const = 0;
    virtual bool suits_finished(const frame& worker, const region& part, const cells& target) const = 0;

    region parameter_box(const chained_kernel& kernel, std::size_t i, const region& part) const {
        return kernel.finishes ? part : reads(i + 1, part);
    }

    slide_step(const pool_call& call, slide_kernel* kernel, index_t lanes, const element_type& element,
               std::size_t axes, std::size_t along)
        : step(call.name, element, axes, filled<most_axes>(1)), windows_(call.windows), axis_(along), lanes_(lanes),
          kernel_(kernel), op_(call.op), count_padding_(call.count_padding) {
        for (std::size_t axis = 0; axis < rank; ++axis) extents[axis] = windows_[axis].output;
        manner = "in one pass, sliding";
        fixes_nans = true;
    }
    ~slide_step() = default;

    /// A window loads so many columns, and carries the rest.
    void load_columns(index_t columns) {
        columns_ = columns;
        const index_t loads = columns * column_taps(windows_, axis_) + carried();
        effort = price::in_bytes * (static_cast<double>(loads) + price::store) / static_cast<double>(lanes_);
    }
    /// The strides of columns that it has from the windows before it.
    index_t carried() const { return ceil_div(windows_[axis_].size - columns_, windows_[axis_].stride); }

    /// The map that the call's loading kernel is for, if x is that and its further operands repeat along these axes.
    template <class Axes>
    static const map_step* loaded_map(const pool_call& call, slide_kernel* plain, const step& x,
                                      const Axes& must_repeat) {
        if (call.loading == nullptr || call.loading->plain != plain || x.sort != kind::map ||
            x.arity > most_parameters + 1)
            return nullptr;
        const auto& map = static_cast<const map_step&>(x);
        bool suits = map.kernel() == call.loading->map && call.loading->accepts(map.function());
        for (std::size_t i = 1; i < x.arity; ++i) {
            for (std::size_t axis = 0; axis < x.rank; ++axis)
                suits = suits && (!must_repeat(axis) || x.operands[i]->repeats_along(axis));
        }
        return suits ? &map : nullptr;
    }

    /// Takes the map's place, and its operands.
    step* load(pipeline& steps, const map_step& map, slide_kernel* kernel) {
        kernel_ = kernel;
        function_ = map.function();
        fixes_nans = false;
        manner = "in one pass, sliding, with a map as it loads";
        return &steps.link(*this, map.operands, map.arity);
    }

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

    /// Completes `rows` for each run of rows that have the same taps, and calls run(its source, its target). `sources`
    /// are the pool's operand and then the chain's parameters.
    template <class Run>
    void for_rows_alike(slide& rows, const region& part, const region& read, const chained_kernel& kernel,
                        const cells* sources, const cells& target, const Run& run) const {
        const cells& source = sources[0];
        index_t taps[most_taps];
        parameter parameters[most_parameters];
        rows.function = kernel.function;
        rows.parameters = parameters;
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
        for (std::size_t axis = along; are_all_alike && kernel.parameter_count == 0 && axis-- > 0;) {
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
                repeat(columns_, rows.step.source);
                rows.rows = {are_all_alike ? row_count
                                           : rows_alike(windows_[along], part.origin[along] + row, row_count - row),
                             row_step};
                for (std::size_t i = 0; i < kernel.parameter_count; ++i) {
                    const cells& own = sources[i + 1];
                    parameters[i] = {kernel.parameters[i]->from(own, {}, position).first, own.strides[along],
                                     own.strides[axis_]};
                }
                run(source.first + first * operands[0]->type.size, from(target, {}, position).first);
            }
            position[along] = 0;
        } while (detail::advance(position, others, axis_));
    }

    const axis_geometry* windows_;
    std::size_t axis_;
    index_t lanes_;
    index_t columns_ = 0;

private:
    static index_t rows_alike(const axis_geometry& g, index_t first, index_t most) {
        const progression interior = g.interior();
        return first < interior.first ? 1 : greater(lesser(interior.first + interior.count - first, most), 1);
    }

    slide_kernel* kernel_;
    const void* op_;
    const void* function_ = nullptr;
    bool count_padding_;
};

} // namespace poolx::detail::host::inline POOLX_DETAIL_ENGINE
