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
        if (across == 0) return nullptr;
        const axis_geometry& down = call.windows[across - 1];
        const axis_geometry& g = call.windows[across];
        const index_t lanes = kernels.traits.lanes;
        const bool has_kernel = g.stride <= 2 && (g.size == 2 || g.size == 3 || (g.size == 5 && g.stride == 1));
        const index_t most_layers = g.stride == 2 || g.size == 3 ? 3 : 1;
        const auto is_alike = [&g](const axis_geometry& a) {
            return a.size == g.size && a.stride == g.stride && a.dilation == 1 && !a.adaptive && a.input > 0 &&
                   a.before <= a.size - a.stride;
        };
        // The kernel takes for granted that the middle tap is no padding.
        const bool is_centred = g.size == 2 || (g.before <= g.size / 2 && g.start(g.output - 1) + g.size / 2 < g.input);
        if (!has_kernel || !is_alike(down) || !is_alike(g) || !is_centred || column_taps(call.windows, across - 1) > most_layers)
            return nullptr;
        if (2 * g.output <= lanes || g.input * x.type.size > widest_row) return nullptr;
        return &steps.add<plane_slide_step>({&x}, call, kernels.slides_planes, lanes, result, x.rank, across - 1);
    }

    plane_slide_step(const pool_call& call, slide_kernel* kernel, index_t lanes, const element_type& element,
                     std::size_t axes, std::size_t along)
        : slide_step(call, kernel, lanes, element, axes, along) {
        effort *= 2;
    }

    index_t grain(std::size_t axis) const override { return axis == axis_ + 1 ? extents[axis] : 1; }

    void fill(frame& worker, const region& part, const cells& target) const override {
        const step& x = *operands[0];
        const region read = reads(0, part);
        cells source = worker.read(x, read);
        const bool is_usable = source.solid && has_planes(source);
        if (!is_usable) source = worker.dense_copy(x, read, source, worker.memo<tools>(*this).source);
        const readable_bytes readable = is_usable && x.is_whole_array ? bytes_of(x.memory, x.extents)
                                                                      : bytes_of(source, read.extents);
        const index_t width = part.extents[axis_ + 1];
        if (2 * width > lanes_ && target.strides[axis_ + 1] == 1 &&
            (width >= lanes_ ? target.strides[axis_] != 0 : target.strides[axis_] == width))
            return run(worker, part, read, source, target, readable);
        staging& staged = worker.memo<tools>(*this).target;
        region padded = part;
        padded.extents[axis_ + 1] = greater(width, lanes_);
        const cells made = worker.dense(*this, padded, staged.space);
        run(worker, part, read, source, made, readable);
        worker.copy(*this, part, made, target, staged.copies);
    }

private:
    /// Longer rows are as fast in passes, which read them in order.
    static constexpr index_t widest_row = 1024;

    struct tools {
        staging source;
        staging target;
        room edge;
    };

    struct readable_bytes {
        const std::byte* begin;
        const std::byte* end;
    };

    bool has_planes(const cells& source) const {
        bool ascends = true;
        for (std::size_t axis = 0; axis <= axis_; ++axis) ascends = ascends && source.strides[axis] >= 0;
        return ascends && source.strides[axis_ + 1] == 1;
    }

    readable_bytes bytes_of(const cells& source, const dims& lengths) const {
        index_t last = 0;
        for (std::size_t axis = 0; axis < rank; ++axis) last += (lengths[axis] - 1) * source.strides[axis];
        return {source.first, source.first + (last + 1) * operands[0]->type.size};
    }

    [[gnu::noinline]] void run(frame& worker, const region& part, const region& read, const cells& source,
                               const cells& target, const readable_bytes& readable) const {
        const index_t size = operands[0]->type.size;
        slide planes;
        place(axis_, part, read, planes.windows, planes.counted);
        place(axis_ + 1, part, read, planes.across, planes.across_counted);
        const axis_geometry& across = planes.across;
        const index_t row_bytes = across.input * size;
        const index_t block = static_cast<index_t>(this_machine().first_level) / 3 / row_bytes / across.stride;
        planes.block_windows = even_pieces(part.extents[axis_], lesser(greater(block, 12), most_block_windows), 1);
        planes.block_rows = greater(block / 2 / part.extents[axis_], 1);
        // From a row's first element, and beyond its last.
        const index_t lead = across.before * size;
        const index_t overrun =
            ((greater(across.output, lanes_) - 1) * across.stride + across.size - across.before - across.input) * size;
        for_each_stretch(planes, part, read, source, target, [&](const std::byte* first, std::byte* to) {
            const index_t count = planes.rows.count;
            const index_t pitch = planes.rows.step.source * size;
            const index_t length =
                (planes.taps[planes.column_taps - 1] + (planes.windows.input - 1) * planes.step.source) * size +
                row_bytes;
            const auto is_safe = [&](index_t plane) {
                return first + plane * pitch - readable.begin >= lead &&
                       readable.end - (first + plane * pitch + length) >= overrun;
            };
            index_t safe_end = count;
            while (safe_end > 0 && !is_safe(safe_end - 1)) --safe_end;
            for (index_t plane = 0; plane < count; plane += planes.rows.count) {
                const std::byte* from = first + plane * pitch;
                planes.rows.count = is_safe(plane) ? safe_end - plane : 1;
                if (!is_safe(plane)) from = with_margins(worker, from, length, lead, greater(overrun, 0));
                kernel_(planes, from, to + plane * planes.rows.step.target * type.size, worker.shared);
            }
            planes.rows.count = count;
        });
    }

    const std::byte* with_margins(frame& worker, const std::byte* first, index_t bytes, index_t before,
                                  index_t after) const {
        std::byte* copy = worker.memo<tools>(*this).edge.reserve(worker.memory, {1, 1}, before + bytes + after);
        std::memset(copy, 0, static_cast<std::size_t>(before));
        std::memcpy(copy + before, first, static_cast<std::size_t>(bytes));
        std::memset(copy + before + bytes, 0, static_cast<std::size_t>(after));
        return copy + before;
    }
};

} // namespace poolx::detail::host::inline POOLX_DETAIL_ENGINE
