// Pools one tile, or spreads a gradient over one, as a sequence of passes: windows are separable, so a
// 3x3x3 window costs 9 merges and not 27.
#pragma once

#include <poolx/detail/cpu/column_tables.hpp>
#include <poolx/detail/cpu/pool_plan.hpp>

namespace poolx::detail::inline POOLX_DETAIL_BUILD::host {

/// What a node pools. It is the same for all of its tiles.
template <std::size_t R>
struct pool_job {
    const geometry<R>& windows;
    pool_plan<R> plan;
    bool spreading = false;
    /// Windows' counts divide the output, or when spreading the input.
    bool divides = false;
    bool count_padding = false;
};

/// Work on the values at `call_.source` is gathered in `walker_` until it must be done; `flush` then makes one pass.
template <std::size_t R>
class pool_passes {
    using cells = block<void, R>;

public:
    pool_passes(const pool_job<R>& job, pool_kernels& kernels) : job_(job), kernels_(kernels), tables_(kernels) {
        walker_.count_padding = job.count_padding;
    }

    /// For kernels that take a bias: its value for the next tile's first channel.
    void add_bias(const void* first, std::size_t channel_axis, index_t stride) {
        bias_ = first;
        bias_strides_[channel_axis] = stride;
    }

    /// `source` holds the box `held` of the input. `target` gets the box `wanted`: outputs, or else states.
    POOLX_DETAIL_BOOKKEEPING void make(const void* source, const shape<R>& source_strides, const box<R>& held,
                                       void* target, const shape<R>& target_strides, const box<R>& wanted,
                                       bool outputs = true) {
        held_ = held;
        wanted_ = wanted;
        target_strides_ = target_strides;

        begin_pass(source, source_strides);
        call_.from_input = true;
        pending_ = job_.spreading || job_.plan.count == 0;
        for (std::size_t i = 0; i < job_.plan.count; ++i) {
            const axis_plan& step = job_.plan.steps[i];
            if (step.method == axis_method::padded || step.method == axis_method::tiered) {
                add_padded_axis(step);
                continue;
            }
            if (!step.joins || must_share()) flush_pending();
            if (step.method == axis_method::across) {
                add_across_axis(step.axis);
            } else {
                add_clipped_axis(step.axis);
                walker_.axes[step.axis].slides = step.slides;
            }
        }
        if (must_share() || (outputs && kernels_.traits.finish == finishing::in_own_pass)) flush_pending();
        if (decimation_ > 1) decimate_into(target, target_strides, outputs);
        if (!done_) flush({target, target_strides}, outputs);
    }

private:
    /// A gradient is divided in a pass of its own, before anything is added.
    bool must_share() const { return job_.spreading && call_.from_input; }

    POOLX_DETAIL_BOOKKEEPING void begin_pass(const void* source, const shape<R>& strides) {
        call_ = fold_call{.source = source};
        walker_.strides[source_stream] = strides;
        for (std::size_t axis = 0; axis < R; ++axis)
            walker_.axes[axis] = axis_walk{.extent = held_.extents[axis], .target_origin = held_.origin[axis]};
        common_count_ = 1;
        common_ = &single_;
        pending_ = done_ = false;
    }

    shape<R> pass_extents() const {
        shape<R> extents;
        for (std::size_t axis = 0; axis < R; ++axis) extents[axis] = walker_.axes[axis].extent;
        return extents;
    }

    index_t inner_of(std::size_t axis) const { return detail::dense_strides(held_.extents)[axis]; }

    /// Whether the source's elements from this axis on are neighbours.
    bool is_contiguous(std::size_t axis) const {
        shape<R> row = held_.extents;
        for (std::size_t outer = 0; outer < axis; ++outer) row[outer] = 1;
        return host::contiguous_length(row, walker_.strides[source_stream]) == detail::volume(row);
    }

    void finish_axis(std::size_t axis) {
        held_.origin[axis] = walker_.axes[axis].target_origin = wanted_.origin[axis];
        held_.extents[axis] = walker_.axes[axis].extent = wanted_.extents[axis];
        pending_ = true;
    }

    POOLX_DETAIL_BOOKKEEPING cells fresh_buffer(const shape<R>& extents, index_t copies = 1) {
        buffer_ = 1 - buffer_;
        return {kernels_.reserve(buffer_, detail::volume(extents) * copies), detail::dense_strides(extents)};
    }

    POOLX_DETAIL_BOOKKEEPING void flush(const cells& target, bool outputs = false) {
        call_.target = target.data;
        call_.to_output = outputs;
        walker_.strides[target_stream] = target.strides;
        walker_.strides[extra_stream] = {};
        walker_.row = {1, {call_.mode == fold_mode::evens || call_.mode == fold_mode::pairs ? 2 : 1, 1, 0}};
        walker_.reach_step = call_.mode == fold_mode::across ? call_.inner : 0;
        if (call_.mode == fold_mode::masked) index_tables_from(narrow_axis_ - 1);
        if (call_.from_input && bias_ != nullptr) {
            call_.bias = bias_;
            call_.bias_per_lane = bias_strides_[R - 1] != 0;
            walker_.strides[extra_stream] = bias_strides_;
            walker_.row.step[extra_stream] = bias_strides_[R - 1];
        }
        if (job_.divides && (job_.spreading ? call_.from_input : outputs)) count_windows();
        // These kernels take the narrow axis's rows themselves.
        if (call_.mode == fold_mode::across || call_.mode == fold_mode::triples) {
            walker_.row.step[target_stream] = 0;
            for (std::size_t axis = narrow_axis_ + (call_.mode == fold_mode::across ? 1 : 0); axis < R; ++axis)
                walker_.axes[axis].extent = 1;
        }
        walker_.walk(common_, common_count_, [&](const run& r) { kernels_.fold(call_, r); });
        begin_pass(target.data, target.strides);
    }

    POOLX_DETAIL_BOOKKEEPING void flush_pending() {
        if (pending_) flush(fresh_buffer(pass_extents()));
        if (decimation_ > 1) decimate(fresh_buffer(held_.extents));
    }

    /// Splits the pass into runs with one divisor; a narrow axis gets a table instead, to keep its rows whole.
    POOLX_DETAIL_BOOKKEEPING void count_windows() {
        for (std::size_t i = 0; i < job_.plan.count; ++i) {
            axis_walk& walk = walker_.axes[job_.plan.steps[i].axis];
            walk.windows = &job_.windows[job_.plan.steps[i].axis];
            walk.counted = true;
        }
        for (std::size_t i = 0; i < job_.plan.count; ++i) {
            const std::size_t axis = job_.plan.steps[i].axis;
            axis_walk& walk = walker_.axes[axis];
            if (!job_.plan.steps[i].narrow || host::window_segment(walk, 0, job_.count_padding).count == walk.extent)
                continue;
            const std::size_t first = first_table_axis(axis);
            call_.columns =
                tables_.counts(walker_.axes + first, walker_.axes + axis, inner_of(axis), job_.count_padding);
            walker_.axes[first].counted = walk.counted = false;
            index_tables_from(first);
        }
    }

    /// Tables span the axis before a narrow one too if they stay small, so that a whole plane is one row.
    std::size_t first_table_axis(std::size_t axis) const {
        const bool small = axis > 0 && held_.extents[axis - 1] * inner_of(axis - 1) * kernels_.state_size <= 8192;
        return small && walker_.axes[axis - 1].how == axis_walk::copied ? axis - 1 : axis;
    }

    POOLX_DETAIL_BOOKKEEPING void index_tables_from(std::size_t first) {
        walker_.row.step[extra_stream] = 1;
        const shape<R> dense = detail::dense_strides(held_.extents);
        for (std::size_t axis = first; axis < R; ++axis) walker_.strides[extra_stream][axis] = dense[axis];
    }

    POOLX_DETAIL_BOOKKEEPING void add_clipped_axis(std::size_t axis) {
        axis_walk& walk = walker_.axes[axis];
        walk.how = job_.spreading ? axis_walk::spread : axis_walk::pooled;
        walk.windows = &job_.windows[axis];
        walk.source_origin = held_.origin[axis];
        finish_axis(axis);
    }

    POOLX_DETAIL_BOOKKEEPING void add_across_axis(std::size_t axis) {
        if (!is_contiguous(axis)) flush(fresh_buffer(pass_extents()));
        call_.mode = fold_mode::across;
        call_.inner = inner_of(axis);
        add_clipped_axis(axis);
        narrow_axis_ = axis;
    }

    POOLX_DETAIL_BOOKKEEPING void add_padded_axis(const axis_plan& step) {
        const std::size_t axis = step.axis;
        axis_geometry g = job_.windows[axis];
        index_t margin = held_.origin[axis] - g.start(wanted_.origin[axis]);
        index_t spacing = 1;
        if (job_.spreading) {
            // The transpose is a sum at stride 1, over the windows' values with zeros between them.
            margin = g.start(held_.origin[axis]) - wanted_.origin[axis] + g.span() - 1;
            spacing = std::exchange(g.stride, 1);
        }
        const index_t length = (wanted_.extents[axis] - 1) * g.stride + g.span();
        index_t tiers = 1;
        if (step.method == axis_method::tiered) {
            for (index_t taps = g.size; tiers == 1 || host::tier_pays(taps, g.stride); taps /= tier_width) ++tiers;
        }
        if (decimation_ > 1) flush_pending();
        if (host::is_triple(g) && margin <= 1 && can_join_triples(axis)) return add_triples(axis, margin);
        if (step.narrow && tiers == 1 && spacing == 1 && g.stride == 1 && masks_pay(axis, g))
            return add_masked_axis(axis, g, margin);
        if (tiers > 1 || length != held_.extents[axis] || must_share() || !is_contiguous(axis)) {
            stage_padded(axis, length, margin, spacing, tiers);
        } else if (!step.joins) {
            flush_pending();
        }
        if (tiers > 1) {
            list_tiered_taps(axis, g, tiers);
            step_along(step, g.stride, false);
        } else {
            add_plain_taps(step, g);
        }
    }

    bool can_join_triples(std::size_t axis) const {
        return inner_of(axis) == 1 && is_contiguous(axis) && target_strides_[axis] == 1 &&
               call_.mode == fold_mode::lanewise && bias_ == nullptr;
    }

    void add_triples(std::size_t axis, index_t margin) {
        call_.mode = fold_mode::triples;
        call_.width = held_.extents[axis];
        call_.length = wanted_.extents[axis];
        call_.starts_early = margin == 1;
        narrow_axis_ = axis;
        finish_axis(axis);
    }

    /// Whole short rows are better laid end to end than padded. Both merge the same taps in the same order.
    bool masks_pay(std::size_t axis, const axis_geometry& g) const {
        if (axis == 0 || held_.extents[axis] != g.input || wanted_.extents[axis] != g.input || g.output != g.input)
            return false;
        const bool writes_densely =
            (job_.spreading && job_.plan.count > 1) ||
            host::contiguous_length(wanted_.extents, target_strides_) == detail::volume(wanted_.extents);
        const index_t plane = held_.extents[axis - 1] * inner_of(axis - 1);
        return g.input > 1 && g.span() > 1 && g.size <= 16 && plane > 3 * kernels_.traits.lanes &&
               plane * kernels_.state_size <= 8192 && writes_densely;
    }

    POOLX_DETAIL_BOOKKEEPING void add_masked_axis(std::size_t axis, const axis_geometry& g, index_t margin) {
        const shape<R> extents = pass_extents();
        const index_t inner = inner_of(axis);
        // Masked taps reach past both ends.
        const index_t slack = ceil_div(g.span() * inner, kernels_.traits.lanes) * kernels_.traits.lanes;
        buffer_ = 1 - buffer_;
        flush({kernels_.advanced(kernels_.reserve(buffer_, detail::volume(extents) + 2 * slack), slack),
               detail::dense_strides(extents)});
        tap* taps = listed_.reserve(g.size);
        for (index_t t = 0; t < g.size; ++t)
            taps[t] = {(t * g.dilation - margin) * inner, t * extents[axis - 1] * g.input * inner};
        common_ = taps;
        common_count_ = g.size;
        call_.mode = fold_mode::masked;
        call_.masks = tables_.masks(g, margin, extents[axis - 1], inner);
        narrow_axis_ = axis;
        finish_axis(axis);
    }

    /// Makes the pending pass into rows of `length`, from position `margin` on, with the identity around.
    POOLX_DETAIL_BOOKKEEPING void stage_padded(std::size_t axis, index_t length, index_t margin, index_t spacing,
                                               index_t copies) {
        if (spacing > 1) flush_pending();
        shape<R> extents = pass_extents();
        const index_t filled = extents[axis];
        extents[axis] = length;
        const cells rows = fresh_buffer(extents, copies);
        const index_t inner = rows.strides[axis];
        const index_t row_count = detail::volume(extents) / (length * inner);
        cells inside{kernels_.advanced(rows.data, margin * inner), rows.strides};
        if (spacing > 1) {
            kernels_.pad(rows.data, detail::volume(extents), {});
            inside.strides[axis] *= spacing;
            copy_states(walker_.strides[source_stream], inside, false);
        } else {
            // A row's right margin and the next one's left are one piece.
            kernels_.pad(rows.data, margin * inner, {});
            kernels_.pad(kernels_.advanced(inside.data, filled * inner), (length - filled) * inner,
                         {row_count - 1, {length * inner}});
            kernels_.pad(kernels_.advanced(inside.data, ((row_count - 1) * length + filled) * inner),
                         (length - filled - margin) * inner, {});
            flush(inside);
        }
        held_.extents[axis] = length;
        begin_pass(rows.data, rows.strides);
    }

    POOLX_DETAIL_BOOKKEEPING void add_plain_taps(const axis_plan& step, axis_geometry g) {
        const std::size_t axis = step.axis;
        const auto pairs_up = [&] {
            return inner_of(axis) == 1 && g.dilation == 1 && g.size % 2 == 0 && g.stride % 2 == 0 &&
                   (g.size == 2 || kernels_.traits.commutative);
        };
        for (; pairs_up() && g.stride > 2; g.size /= 2, g.stride /= 2) {
            call_.mode = fold_mode::pairs;
            walker_.axes[axis].step = 2;
            walker_.axes[axis].extent = held_.extents[axis] /= 2;
            flush(fresh_buffer(pass_extents()));
        }
        const bool pairs = pairs_up();
        common_count_ = pairs ? g.size / 2 : g.size;
        tap* taps = listed_.reserve(common_count_);
        for (index_t t = 0; t < common_count_; ++t) taps[t] = {t * (pairs ? 2 : g.dilation) * inner_of(axis), 0};
        common_ = taps;
        step_along(step, g.stride, pairs);
    }

    /// Each tier holds merges of four neighbours in the tier below. A window is the few that tile it.
    POOLX_DETAIL_BOOKKEEPING void list_tiered_taps(std::size_t axis, const axis_geometry& g, index_t tiers) {
        const index_t size = detail::volume(held_.extents);
        const index_t spacing = g.dilation * inner_of(axis);
        void* const first_tier = kernels_.reserve(buffer_, size * tiers);
        index_t width = 1;
        for (index_t tier = 1; tier < tiers; ++tier, width *= tier_width) {
            tap taps[tier_width];
            for (index_t t = 0; t < tier_width; ++t) taps[t] = {t * width * spacing, 0};
            run whole{{(tier - 1) * size, tier * size}, size - (width * tier_width - 1) * spacing};
            whole.taps = taps;
            whole.tap_count = tier_width;
            kernels_.fold({.source = first_tier, .target = first_tier}, whole);
        }
        tap* taps = listed_.reserve(g.size / width + tier_width * tiers);
        common_ = taps;
        common_count_ = 0;
        for (index_t done = 0, tier = tiers - 1; done < g.size;) {
            if (kernels_.traits.idempotent) done = lesser(done, g.size - width);
            for (; done + width > g.size; width /= tier_width) --tier;
            taps[common_count_++] = {tier * size + done * spacing, 0};
            done += width;
        }
    }

    /// Windows start `stride` apart in rows that need no clipping.
    POOLX_DETAIL_BOOKKEEPING void step_along(const axis_plan& step, index_t stride, bool pairs) {
        const std::size_t axis = step.axis;
        finish_axis(axis);
        if (stride == 2 && inner_of(axis) == 1) call_.mode = pairs ? fold_mode::pairs : fold_mode::evens;
        if (stride == 1 || call_.mode != fold_mode::lanewise || !step.narrow) {
            walker_.axes[axis].step = stride;
        } else {
            // Pooling at every position fills the lanes; the windows in between are dropped afterwards.
            walker_.axes[axis].extent = (wanted_.extents[axis] - 1) * stride + 1;
            decimation_ = stride;
            narrow_axis_ = axis;
        }
    }

    POOLX_DETAIL_BOOKKEEPING void decimate(const cells& target) {
        shape<R> strides = walker_.strides[source_stream];
        strides[narrow_axis_] *= std::exchange(decimation_, 1);
        copy_states(strides, target, true);
        begin_pass(target.data, target.strides);
    }

    POOLX_DETAIL_BOOKKEEPING void decimate_into(void* target, const shape<R>& strides, bool outputs) {
        if (outputs && kernels_.traits.finish != finishing::none) return flush_pending();
        flush(fresh_buffer(pass_extents()));
        decimate({target, strides});
        done_ = true;
    }

    /// Only states with lanes come here, and those are plain bytes.
    POOLX_DETAIL_BOOKKEEPING void copy_states(const shape<R>& source_strides, const cells& target, bool own_gaps) {
        const index_t size = kernels_.state_size;
        loop_nest<2, R + 1> nest;
        nest.wrap({size, {1, 1}});
        for (std::size_t axis = R; axis-- > 0;)
            nest.wrap({held_.extents[axis], {source_strides[axis] * size, target.strides[axis] * size}});
        host::copy_nest(static_cast<const std::byte*>(call_.source), static_cast<std::byte*>(target.data), nest,
                        kernels_.ahead(), own_gaps);
    }

    const pool_job<R>& job_;
    pool_kernels& kernels_;
    column_tables tables_;
    run_walker<R> walker_;
    fold_call call_;
    /// The box that the source holds once the pending work is done: windows on finished axes, input on the others.
    box<R> held_;
    box<R> wanted_;
    shape<R> target_strides_;
    const void* bias_ = nullptr;
    shape<R> bias_strides_;
    bool pending_ = false;
    bool done_ = false;

    int buffer_ = 0;
    index_t decimation_ = 1;
    std::size_t narrow_axis_ = 0;
    /// The taps along a padded axis.
    const tap* common_ = nullptr;
    index_t common_count_ = 1;
    tap single_{};
    scratch<tap> listed_;
};

} // namespace poolx::detail::inline POOLX_DETAIL_BUILD::host
