// Overlapping windows, and rows that do not divide into packets: a block loads a tile into shared
// memory once, then folds it one axis at a time. Width, then height, then depth is row-major order.
#pragma once

#include <poolx/cuda/detail/folds.hpp>
#include <poolx/cuda/detail/tile_plan.hpp>

namespace poolx::detail::gpu {

template <class Fold, class Source>
struct tile_kernel {
    using value_type = typename Source::value_type;
    using accumulator = typename Fold::accumulator;
    using lines = packet<accumulator, tile_lines>;
    static constexpr const char* name = "tiles";
    static constexpr int lanes = lanes_of<value_type>;

    Fold fold;
    Source source;
    tile_plan plan;

    struct place {
        point<5> output;
        point<5> input;
        int input_index;
    };

    POOLX_DETAIL_DEVICE int phases() const { return 1 + plan.pass_count; }

    /// A tile that moves back repeats some of its neighbour's results, with the same bits.
    POOLX_DETAIL_DEVICE place locate(int block) const {
        const point<5> tile = plan.tiles(block);
        place at{};
        POOLX_DETAIL_DEVICE_UNROLL()
        for (int a = 0; a < 5; ++a) {
            const local_axis& axis = plan.windows.axes[a];
            at.output[a] = least(tile[a] * plan.outputs[a], axis.output - plan.outputs[a]);
            const bool pooled = a > 0 && a < volume_windows::inner;
            at.input[a] = pooled ? least(most(axis.start(at.output[a]), 0), axis.input - plan.inputs[a]) : at.output[a];
        }
        at.input_index = at.input.dot(plan.input_strides);
        return at;
    }

    POOLX_DETAIL_DEVICE void operator()(int phase, const place& at, int thread, unsigned char* shared) const {
        if (phase == 0) return load_tile(at, thread, reinterpret_cast<value_type*>(shared));
        POOLX_DETAIL_DEVICE_UNROLL(1)
        for (int item = thread; item < plan.passes[phase - 1].items.size(); item += block_threads)
            fold_item(phase, at, item, shared);
    }

    POOLX_DETAIL_DEVICE void load_tile(const place& at, int thread, value_type* tile) const {
        // A thread asks for several packets before it waits for any.
        constexpr int batch = sizeof(value_type) <= packet_bytes ? 3 : 1;
        POOLX_DETAIL_DEVICE_UNROLL(1)
        for (int first = thread; first < plan.loads.size(); first += batch * block_threads) {
            packet<value_type, lanes> values[batch]{};
            int slots[batch];
            POOLX_DETAIL_DEVICE_UNROLL()
            for (int b = 0; b < batch; ++b) {
                const int item = first + b * block_threads;
                slots[b] = -1;
                if (item >= plan.loads.size()) continue;
                point<5> run = plan.loads(item);
                const int along = run[4] * lanes;
                run[4] = 0;
                const int start = at.input_index + run.dot(plan.input_strides);
                const int offset = along - (start & (lanes - 1));
                if (offset >= plan.run || start + offset + lanes > plan.input_size) continue;
                slots[b] = (at.input_index & (lanes - 1)) + run.dot(plan.passes[0].from_strides) + offset;
                values[b] = source.template read<lanes>(start + offset);
            }
            POOLX_DETAIL_DEVICE_UNROLL()
            for (int b = 0; b < batch; ++b) {
                if (slots[b] >= 0) gpu::store(tile + slots[b], values[b]);
            }
        }
        if (thread < (plan.input_size & (lanes - 1))) load_tail(at, plan.input_size - 1 - thread, tile);
    }

    /// The input's last elements may fill no packet.
    POOLX_DETAIL_DEVICE void load_tail(const place& at, int index, value_type* tile) const {
        int slot = at.input_index & (lanes - 1);
        int rest = index;
        POOLX_DETAIL_DEVICE_UNROLL()
        for (int a = 0; a < 5; ++a) {
            const int position = plan.input_steps[a].quotient(rest);
            rest -= position * plan.input_strides[a];
            if (position < at.input[a] || position >= at.input[a] + plan.inputs[a]) return;
            slot += (position - at.input[a]) * plan.passes[0].from_strides[a];
        }
        gpu::store(tile + slot, source.template read<1>(index));
    }

    POOLX_DETAIL_DEVICE void fold_item(int phase, const place& at, int item, unsigned char* shared) const {
        const tile_pass& pass = plan.passes[phase - 1];
        const local_axis& axis = plan.windows.axes[pass.axis];
        const point<5> local = pass.items(item);
        const int window = local.pick(pass.axis);
        const tap_run taps = axis.taps(at.output.pick(pass.axis) + window);
        const int first = local.dot(pass.from_strides) +
                          (taps.first - at.input.pick(pass.axis) - window) * pass.from_strides[pass.axis];
        // Lines past the tile's edge fold its last one again, and are not stored.
        const int last_line = pass.line_extent - 1 - local.pick(pass.line_axis);
        packet<int, tile_lines> starts;
        POOLX_DETAIL_DEVICE_UNROLL()
        for (int l = 0; l < tile_lines; ++l)
            starts.lane[l] = first + least(l * pass.line_step, last_line) * pass.from_strides[pass.line_axis];

        lines results;
        if (phase == 1) {
            const value_type* tile = reinterpret_cast<value_type*>(shared) + (at.input_index & (lanes - 1));
            results = fold_lines(pass, taps, starts, [&](int slot) { return fold.lift(tile[slot]); });
        } else {
            const auto* partials = reinterpret_cast<accumulator*>(shared + pass.from);
            results = fold_lines(pass, taps, starts, [&](int slot) { return partials[slot]; });
        }

        if (phase == plan.pass_count) return write_lines(pass, at, local, last_line, results);
        accumulator* to = reinterpret_cast<accumulator*>(shared + pass.to) + local.dot(pass.to_strides);
        POOLX_DETAIL_DEVICE_UNROLL()
        for (int l = 0; l < tile_lines; ++l) {
            if (l * pass.line_step <= last_line)
                to[l * pass.line_step * pass.to_strides[pass.line_axis]] = results.lane[l];
        }
    }

    template <class Read>
    POOLX_DETAIL_DEVICE lines fold_lines(const tile_pass& pass, const tap_run& taps,
                                         const packet<int, tile_lines>& starts, const Read& read) const {
        const local_axis& axis = plan.windows.axes[pass.axis];
        const int step = axis.dilation.value() * pass.from_strides[pass.axis];
        const auto tap = [&](int j) {
            return gpu::each_lane(
                [&](int start) { return fold.moved(read(start + j * step), (taps.skipped + j) * axis.tap_step); },
                starts);
        };
        lines results = tap(0);
        POOLX_DETAIL_DEVICE_UNROLL(1)
        for (int j = 1; j < taps.count; ++j) results = gpu::merge_lanes(fold, results, tap(j));
        return results;
    }

    POOLX_DETAIL_DEVICE void write_lines(const tile_pass& pass, const place& at, point<5> o, int last_line,
                                         const lines& results) const {
        int count = 1;
        POOLX_DETAIL_DEVICE_UNROLL()
        for (int a = 0; a < 5; ++a) {
            o[a] += at.output[a];
            if (a > 0 && a < volume_windows::inner && a != pass.line_axis) count *= plan.windows.axes[a].count(o[a]);
        }
        const int index = o.dot(pass.to_strides);
        POOLX_DETAIL_DEVICE_UNROLL()
        for (int l = 0; l < tile_lines; ++l) {
            const int line = l * pass.line_step;
            if (line > last_line) break;
            const int along = plan.windows.axes[pass.line_axis].count(o.pick(pass.line_axis) + line);
            fold.write(index + line * pass.to_strides[pass.line_axis], packet<accumulator, 1>{{results.lane[l]}},
                       plan.windows.count * (count * along));
        }
    }
};

template <class Fold, class T>
std::optional<tile_plan> plan_tiles_for(const volume_windows& windows) {
    using accumulator = typename Fold::accumulator;
    if (alignof(T) > packet_bytes || alignof(accumulator) > packet_bytes) return std::nullopt;
    return gpu::plan_tiles(windows, {lanes_of<T>, sizeof(T), sizeof(accumulator)});
}

template <class Fold, class Source>
void launch_tiles(const Fold& fold, const Source& source, const tile_plan& plan, stream_t stream) {
    gpu::launch_blocks(tile_kernel<Fold, Source>{fold, source, plan}, plan.tiles.size(), plan.shared_bytes, stream);
}

} // namespace poolx::detail::gpu
