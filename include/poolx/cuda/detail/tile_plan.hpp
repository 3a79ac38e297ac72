// Chooses the tiles of the tile kernel, and lays them out in shared memory.
#pragma once

#include <poolx/cuda/detail/local_windows.hpp>

namespace poolx::detail::gpu {

/// The most shared memory that a kernel gets without asking.
inline constexpr int tile_bytes = 48 * 1024;
/// The lines that a thread folds side by side, to share its index arithmetic.
inline constexpr int tile_lines = 4;

/// Folds a tile along one axis.
struct tile_pass {
    int axis = 0;
    /// A thread's lines lie `line_step` apart along `line_axis`, which has `line_extent` positions.
    int line_axis = 0;
    int line_step = 1;
    int line_extent = 1;
    grid<5> items;
    point<5> from_strides;
    point<5> to_strides;
    /// Byte offsets into shared memory.
    int from = 0;
    int to = 0;
};

struct tile_plan {
    volume_windows windows;
    /// Every tile has these extents: the last one along an axis moves back to fit.
    point<5> outputs;
    point<5> inputs;
    grid<5> tiles;
    /// The input tile is made of contiguous runs. The last axis of `loads` counts a run's packets.
    grid<5> loads;
    int run = 0;
    int input_size = 0;
    point<5> input_strides;
    divisor input_steps[5];
    tile_pass passes[3];
    int pass_count = 0;
    int shared_bytes = 0;
};

struct tile_elements {
    int lanes;
    int input_bytes;
    int accumulator_bytes;
};

/// One candidate for the extents of a tile.
class tile_layout {
public:
    tile_layout(const volume_windows& windows, const point<5>& counts, const tile_elements& elements)
        : windows_(&windows), elements_(elements), global_(windows.input().dense_strides()) {
        const int inner = windows.axes[volume_windows::inner].input;
        for (int a = 0; a < 5; ++a) {
            const local_axis& axis = windows.axes[a];
            outputs_[a] = groups_of(counts[a], axis.output);
            if (a == volume_windows::inner && inner % elements.lanes == 0)
                outputs_[a] = groups_of(elements.lanes, outputs_[a]) * elements.lanes;
            tiles_[a] = groups_of(outputs_[a], axis.output);
            inputs_[a] = axis.reach(outputs_[a]);
            if (inputs_[a] < axis.input) run_axis_ = a;
        }
        run_ = inputs_[run_axis_] * global_[run_axis_];
        aligned_ = (run_axis_ == volume_windows::inner ? inner : global_[run_axis_]) % elements.lanes == 0;
        if (inputs_.volume() <= tile_bytes && outputs_.volume() <= tile_bytes) place_buffers();
    }

    bool fits() const { return second_buffer_ > 0 && bytes_ <= tile_bytes; }
    index_t blocks() const { return tiles_.volume(); }
    index_t loaded() const { return inputs_.volume(); }

    /// In elements read. A run wastes the rest of its sectors, and each block has its set-up.
    double cost() const {
        constexpr int sector = 32;
        constexpr double set_up = 1024;
        const int run_bytes = run_ * elements_.input_bytes;
        const double waste =
            1 + static_cast<double>(aligned_ && run_bytes % sector == 0 ? sector / 8 : sector) / run_bytes;
        return static_cast<double>(blocks()) * (static_cast<double>(loaded()) * waste + set_up);
    }

    tile_plan plan() const {
        tile_plan result;
        result.windows = *windows_;
        result.outputs = outputs_;
        result.inputs = inputs_;
        result.tiles = grid<5>(tiles_);
        point<5> loads = inputs_;
        for (int a = run_axis_; a < 5; ++a) loads[a] = 1;
        loads[4] = groups_of(elements_.lanes, run_ + slack());
        result.loads = grid<5>(loads);
        result.run = run_;
        result.input_size = narrow(windows_->input().volume());
        result.input_strides = global_;
        for (int a = 0; a < 5; ++a) result.input_steps[a] = divisor(global_[a]);
        result.shared_bytes = narrow(bytes_);

        point<5> extents = inputs_;
        point<5> strides = shared_;
        for (int a = volume_windows::width; a > 0; --a) {
            if (!folds(a)) continue;
            extents[a] = outputs_[a];
            tile_pass& pass = result.passes[result.pass_count] = pass_over(a, extents);
            pass.from_strides = strides;
            pass.to_strides = strides = extents.dense_strides();
            (result.pass_count++ % 2 == 0 ? pass.to : pass.from) = narrow(second_buffer_);
        }
        result.passes[result.pass_count - 1].to_strides = windows_->output().dense_strides();
        return result;
    }

private:
    /// The width is always folded, so that there is a pass to write the results.
    bool folds(int axis) const { return axis == volume_windows::width || !windows_->axes[axis].is_untouched(); }

    /// A run that starts inside a packet brings this many neighbours along, at most.
    int slack() const { return aligned_ ? 0 : elements_.lanes - 1; }

    void place_buffers() {
        // Strides equal the input's modulo the lanes, so a packet is aligned in both memories.
        const int lanes = elements_.lanes;
        shared_ = global_;
        int span = run_;
        for (int a = run_axis_ - 1; a >= 0; --a) {
            const int shortest = span + slack();
            shared_[a] = shortest + (global_[a] % lanes + lanes - shortest % lanes) % lanes;
            span += (inputs_[a] - 1) * shared_[a];
        }
        index_t buffers[2] = {index_t{span + 2 * slack()} * elements_.input_bytes, 0};
        point<5> extents = inputs_;
        for (int a = volume_windows::width, passes = 0; a > 0; --a) {
            if (!folds(a)) continue;
            if (passes > 0)
                buffers[passes % 2] = greater(buffers[passes % 2], extents.volume() * elements_.accumulator_bytes);
            extents[a] = outputs_[a];
            ++passes;
        }
        second_buffer_ = ceil_div(buffers[0], 16) * 16;
        bytes_ = second_buffer_ + buffers[1];
    }

    /// Lines go along the outermost axis that leaves few of them idle.
    static tile_pass pass_over(int axis, point<5> extents) {
        tile_pass pass;
        pass.axis = axis;
        double best = 0;
        for (int a = 0; a < 5; ++a) {
            const double busy = extents[a] / static_cast<double>(groups_of(tile_lines, extents[a]) * tile_lines);
            if (a == axis || busy <= best + 0.125) continue;
            best = busy;
            pass.line_axis = a;
        }
        pass.line_extent = extents[pass.line_axis];
        pass.line_step = extents[pass.line_axis] = groups_of(tile_lines, pass.line_extent);
        pass.items = grid<5>(extents);
        return pass;
    }

    const volume_windows* windows_;
    tile_elements elements_;
    point<5> global_;
    point<5> outputs_;
    point<5> inputs_;
    point<5> tiles_;
    point<5> shared_;
    int run_axis_ = 0;
    int run_ = 0;
    bool aligned_ = false;
    index_t second_buffer_ = 0;
    index_t bytes_ = 0;
};

/// Grows a tile from one window, each time along the axis that saves the most. Nothing if the
/// windows are too large for tiles to pay.
inline std::optional<tile_plan> plan_tiles(const volume_windows& windows, const tile_elements& elements) {
    constexpr int longest_window = 64;
    constexpr index_t most_taps = 4096;
    constexpr index_t most_rereads = 6;
    constexpr index_t few_blocks = 256;
    constexpr index_t busy_block = 2048;
    for (const local_axis& axis : windows.axes) {
        if (axis.size > longest_window) return std::nullopt;
    }
    if (windows.sizes().volume() > most_taps) return std::nullopt;

    point<5> counts = windows.output();
    tile_layout best(windows, counts, elements);
    if (!best.fits()) return std::nullopt;
    // Rounding a tile up to whole packets hides the gain of the first steps along the inner axis.
    int& inner = counts[volume_windows::inner];
    if (inner % elements.lanes == 0) inner /= elements.lanes;
    while (best.blocks() > few_blocks || best.loaded() < busy_block) {
        std::optional<point<5>> next;
        for (int a = 4; a >= 0; --a) {
            if (counts[a] == 1) continue;
            point<5> fewer = counts;
            fewer[a] = groups_of(2, counts[a]);
            tile_layout grown(windows, fewer, elements);
            if (!grown.fits()) {
                fewer[a] = counts[a] - groups_of(4, counts[a]);
                grown = tile_layout(windows, fewer, elements);
            }
            if (!grown.fits() || (next && grown.cost() >= best.cost())) continue;
            best = grown;
            next = fewer;
        }
        if (!next) break;
        counts = *next;
    }
    if (best.blocks() * best.loaded() > most_rereads * windows.input().volume()) return std::nullopt;
    return best.plan();
}

} // namespace poolx::detail::gpu
