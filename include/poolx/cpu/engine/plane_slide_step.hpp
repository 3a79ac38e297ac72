// Slides down the planes of the two innermost axes. The kernel's loads run over the ends of a row.
#pragma once

#include <poolx/cpu/engine/slide_step.hpp>

namespace poolx::detail::host::inline POOLX_DETAIL_ENGINE {

class plane_slide_step final : public slide_step {
public:
    /// Null where passes are better.
    static step* try_adding(pipeline& steps, const pool_call& call, const reducer_kernels& kernels,
                            const element_type& result, step& x) {
        std::size_t across = x.rank - 1;
        while (across > 0 && call.windows[across].input == 1 && !call.windows[across].pools()) --across;
        if (across == 0 || kernels.slides_planes == nullptr) return nullptr;
        const axis_geometry& down = call.windows[across - 1];
        const axis_geometry& g = call.windows[across];
        const index_t lanes = kernels.traits.lanes;
        const index_t layers = column_taps(call.windows, across - 1);
        const auto is_alike = [&g](const axis_geometry& a) {
            return a.size == g.size && a.stride == g.stride && a.dilation == 1 && !a.adaptive && a.input > 0 &&
                   a.before <= a.size - a.stride;
        };
        // The kernel takes for granted that the middle tap is no padding.
        const bool is_centred = g.size == 2 || (g.before <= g.size / 2 && g.start(g.output - 1) + g.size / 2 < g.input);
        if (!slides_planes(g.size, g.stride, layers, chained::nowhere) || !is_alike(down) || !is_alike(g) ||
            !is_centred)
            return nullptr;
        if (2 * g.output <= lanes || g.input * x.type.size > machine::widest_plane) return nullptr;
        const map_step* map = loaded_map(call, kernels.slides_planes, x,
                                         [&call](std::size_t axis) { return call.windows[axis].pools(); });
        if (map != nullptr && slides_planes(g.size, g.stride, layers, chained::on_loading))
            return steps.memory.make<plane_slide_step>(call, nullptr, lanes, result, x.rank, across - 1)
                .load(steps, *map, call.loading->loading);
        // Windows that share nothing take one pass anyway, which can write past the cache.
        if (g.size == g.stride && g.output >= 2 * lanes && is_beyond_cache(x)) return nullptr;
        return &steps.add<plane_slide_step>({&x}, call, kernels.slides_planes, lanes, result, x.rank, across - 1);
    }

    plane_slide_step(const pool_call& call, slide_kernel* kernel, index_t lanes, const element_type& element,
                     std::size_t axes, std::size_t along)
        : slide_step(call, kernel, lanes, element, axes, along) {
        load_columns(lesser(windows_[along].size, windows_[along].stride));
        // Each tap takes a shuffle or a mask too, and a row takes whole vectors.
        const index_t width = extents[along + 1];
        effort *= 2 * static_cast<double>(ceil_div(width, lanes) * lanes) / static_cast<double>(width);
    }

    index_t grain(std::size_t axis) const override { return axis == axis_ + 1 ? extents[axis] : 1; }

    bool can_finish_with(const finishing_kernel& kernel) const override {
        const axis_geometry& g = windows_[axis_];
        return slide_step::can_finish_with(kernel) &&
               slides_planes(g.size, g.stride, column_taps(windows_, axis_), chained::on_finishing);
    }

private:
    /// Copying so many bytes takes no longer than two more calls of the kernel.
    static constexpr index_t most_copied = 4096;

    struct tools {
        staging source;
        staging target;
        room edge;
    };

    struct readable_bytes {
        const std::byte* begin;
        const std::byte* end;
    };

    void slide_box(frame& worker, const region& part, const cells& target,
                   const chained_kernel& kernel) const override {
        const step& x = *operands[0];
        const region read = reads(0, part);
        cells sources[most_parameters + 1];
        for (std::size_t i = 0; i < kernel.parameter_count; ++i)
            sources[i + 1] = worker.read(*kernel.parameters[i], parameter_box(kernel, i, part));
        cells& source = sources[0] = worker.read(x, read);
        const bool is_usable = contiguous_length(rank, read.extents, source.strides) == x.size_of(read) ||
                               (source.solid && has_planes(source, read));
        if (!is_usable) source = worker.dense_copy(x, read, source, worker.memo<tools>(*this).source);
        const readable_bytes readable = is_usable && x.is_whole_array && x.memory.solid
                                            ? bytes_of(x.memory, x.extents)
                                            : bytes_of(source, read.extents);
        const index_t width = part.extents[axis_ + 1];
        if (writes_in_place(worker, width, target)) return run(worker, part, read, kernel, sources, target, readable);
        staging& staged = worker.memo<tools>(*this).target;
        region padded = part;
        padded.extents[axis_ + 1] = greater(width, lanes_);
        const cells made = worker.dense(*this, padded, staged.space);
        run(worker, part, read, kernel, sources, made, readable);
        worker.copy(*this, part, made, target, staged.copies);
    }

    /// The kernel writes down the columns, so only a copy can write past the cache.
    bool writes_in_place(const frame& worker, index_t width, const cells& target) const {
        return 2 * width > lanes_ && target.strides[axis_ + 1] == 1 && !worker.shared.may_stream_to(target.first) &&
               (width >= lanes_ ? target.strides[axis_] != 0 : target.strides[axis_] == width);
    }

    bool suits_finisher(const region& /*part*/, const cells& operand) const override {
        return operand.strides[axis_] == 0 && operand.strides[axis_ + 1] == 0;
    }
    bool suits_finished(const frame& worker, const region& part, const cells& target) const override {
        return writes_in_place(worker, part.extents[axis_ + 1], target);
    }

    bool has_planes(const cells& source, const region& read) const {
        bool ascends = true;
        for (std::size_t axis = 0; axis <= axis_; ++axis)
            ascends = ascends && (source.strides[axis] > 0 || read.extents[axis] == 1);
        return ascends && source.strides[axis_ + 1] == 1;
    }

    readable_bytes bytes_of(const cells& source, const dims& lengths) const {
        index_t last = 0;
        for (std::size_t axis = 0; axis < rank; ++axis) last += (lengths[axis] - 1) * source.strides[axis];
        return {source.first, source.first + (last + 1) * operands[0]->type.size};
    }

    [[gnu::noinline]] void run(frame& worker, const region& part, const region& read, const chained_kernel& kernel,
                               const cells* sources, const cells& target, const readable_bytes& readable) const {
        slide planes;
        planes.first_row = 0;
        place(axis_, part, read, planes.windows, planes.counted);
        place(axis_ + 1, part, read, planes.across, planes.across_counted);
        const index_t fitting = static_cast<index_t>(this_machine().plane_block()) /
                                (planes.across.input * operands[0]->type.size * planes.across.stride);
        planes.block_windows = even_pieces(part.extents[axis_], lesser(greater(fitting, 12), most_block_windows), 1);
        planes.block_rows = greater(fitting / 2 / part.extents[axis_], 1);
        for_rows_alike(planes, part, read, kernel, sources, target, [&](const std::byte* from, std::byte* to) {
            slide_within(worker, kernel.run, planes, from, to, readable);
        });
    }

    /// Slides down a copy, with margins, of the rows whose loads would leave the array. It splits off the planes, and
    /// then the windows, that have none.
    void slide_within(frame& worker, slide_kernel* kernel, const slide& planes, const std::byte* source,
                      std::byte* target, const readable_bytes& readable) const {
        const index_t size = operands[0]->type.size;
        const axis_geometry& down = planes.windows;
        const axis_geometry& across = planes.across;
        const index_t first = greater(down.start(0), 0) * planes.step.source * size;
        const index_t last_row = lesser(down.start(down.output - 1) + down.size, down.input) - 1;
        const index_t end = ((planes.rows.count - 1) * planes.rows.step.source + planes.taps[planes.column_taps - 1] +
                             last_row * planes.step.source + across.input) *
                            size;
        const index_t lead = across.before * size;
        const index_t overrun =
            greater(across.start(greater(across.output, lanes_) - 1) + across.size - across.input, 0) * size;
        const bool starts_inside = source + first - readable.begin >= lead;
        if (starts_inside && readable.end - (source + end) >= overrun)
            return kernel(planes, source, target, worker.shared);

        slide piece = planes;
        if (const index_t count = planes.rows.count; count > 1) {
            const index_t cut = piece.rows.count = starts_inside ? count - 1 : 1;
            slide_within(worker, kernel, piece, source, target, readable);
            piece.rows.count = count - cut;
            piece.first_row += cut;
            return slide_within(worker, kernel, piece, source + cut * planes.rows.step.source * size,
                                target + cut * planes.rows.step.target * type.size, readable);
        }
        if (down.output > 1 && planes.column_taps == 1 && end - first > most_copied) {
            const index_t cut = piece.windows.output = starts_inside ? down.output - 1 : 1;
            slide_within(worker, kernel, piece, source, target, readable);
            piece.windows.output = down.output - cut;
            piece.windows.before -= cut * down.stride;
            return slide_within(worker, kernel, piece, source, target + cut * planes.step.target * type.size, readable);
        }
        std::byte* copy = worker.memo<tools>(*this).edge.reserve(worker.memory, {1, 1}, lead + end - first + overrun);
        std::memset(copy, 0, static_cast<std::size_t>(lead));
        std::memcpy(copy + lead, source + first, static_cast<std::size_t>(end - first));
        std::memset(copy + lead + end - first, 0, static_cast<std::size_t>(overrun));
        kernel(planes, copy + lead - first, target, worker.shared);
    }
};

} // namespace poolx::detail::host::inline POOLX_DETAIL_ENGINE
