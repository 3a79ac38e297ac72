// Large windows, channel sums and any number of axes: sweeps through the workspace, each along one
// axis. Many threads share a long window, and further sweeps merge their totals in a fixed order.
#pragma once

#include <poolx/cuda/kernels/folds.hpp>
#include <poolx/cuda/kernels/local_windows.hpp>
#include <poolx/cuda/lower/sources.hpp>
#include <poolx/cuda/runtime/workspace.hpp>

#include <numeric>

namespace poolx::detail::gpu {

/// Folds (outer, positions, inner) into (outer, windows, parts, inner).
struct sweep {
    local_axis axis;
    int outer = 1;
    int inner = 1;
    int lanes = 1;
    /// The parts that the sweep before left of each window; 0 if this is the axis's first.
    int held = 0;
    int parts = 1;
    /// The most taps in a held part, and in a new one. A clipped window leaves its last parts unused.
    divisor held_taps{};
    divisor part_taps{};
    /// The most items that a thread folds.
    int share = 1;

    index_t results() const { return index_t{outer} * axis.output * parts * inner; }
};

/// With `Lift`, the source gives elements; without, totals.
template <class Fold, class Source, int N, bool Lift>
struct sweep_kernel {
    using total = typename Fold::total;
    static constexpr const char* name = !Lift ? "sweep totals" : N > 1 ? "sweep packets" : "sweep";

    Fold fold;
    Source source;
    sweep plan;
    grid<4> items;
    total* target;

    POOLX_DETAIL_DEVICE void operator()(int thread) const {
        const point<4> item = items(thread);
        const int part = item[2];
        const tap_run taps = plan.axis.taps(item[1]);
        const int parts = plan.part_taps.quotient_up(taps.count);
        if (part >= parts) return;
        const int count = plan.held_taps.quotient_up(taps.count);
        const bool resumed = plan.held > 0;
        const int row =
            resumed ? (item[0] * plan.axis.output + item[1]) * plan.held : item[0] * plan.axis.input + taps.first;
        const int first = row * plan.inner + item[3] * N;
        const int stride = (resumed ? 1 : plan.axis.dilation.value()) * plan.inner;
        const index_t tap_step = resumed ? 0 : plan.axis.tap_step;

        // Where order is free, neighbouring threads take neighbouring items.
        const int begin = Fold::commutative ? part : part * plan.share;
        const int step = Fold::commutative ? parts : 1;
        const int end = Fold::commutative ? count : least(begin + plan.share, count);
        auto partial = read(first + begin * stride, (taps.skipped + begin) * tap_step);
        constexpr int ahead = N == 1 ? 4 : 2;
        POOLX_DETAIL_DEVICE_UNROLL(1)
        for (int next = begin + step; next < end; next += ahead * step) {
            decltype(partial) more[ahead];
            POOLX_DETAIL_DEVICE_UNROLL()
            for (int t = 0; t < ahead; ++t) {
                const int j = next + t * step < end ? next + t * step : next;
                more[t] = read(first + j * stride, (taps.skipped + j) * tap_step);
            }
            POOLX_DETAIL_DEVICE_UNROLL()
            for (int t = 0; t < ahead; ++t) {
                if (next + t * step < end) partial = gpu::merge_lanes(fold, partial, more[t]);
            }
        }
        POOLX_DETAIL_DEVICE_UNROLL()
        for (int l = 0; l < N; ++l) target[thread * N + l] = static_cast<total>(partial.lane[l]);
    }

    POOLX_DETAIL_DEVICE auto read(int index, index_t tap) const {
        if constexpr (Lift) {
            return gpu::lift_lanes(fold, source.template read<N>(index), tap);
        } else {
            return packet<total, 1>{{fold.moved(source.template read<1>(index).lane[0], tap)}};
        }
    }
};

template <class Fold, std::size_t R>
struct finish_kernel {
    static constexpr const char* name = "finish";

    Fold fold;
    const typename Fold::total* totals;
    geometry<R> windows;
    bool count_padding;
    box_grid<R> positions;

    POOLX_DETAIL_DEVICE void operator()(int thread) const {
        fold.write(thread, gpu::load<1>(totals + thread), windows.divisor(positions(thread), count_padding));
    }
};

/// Adds the sweeps that fold one axis. False if a result would not fit the indices.
inline bool plan_axis(sweep next, int lanes, std::vector<sweep>& sweeps) {
    constexpr index_t shortest_share = 32;
    // A float sum of this many taps keeps its precision; totals are wider.
    constexpr index_t longest_share = 256;
    constexpr int threads_in_line = 8;
    for (int items = next.axis.size;; items = next.held = next.parts) {
        next.lanes = sweeps.empty() && next.inner % lanes == 0 ? lanes : 1;
        const int across = next.inner / next.lanes;
        const index_t windows = index_t{next.outer} * next.axis.output * across;
        if (windows > index_limit) return false;
        index_t share = lesser(greater(windows * items / busy_threads, shortest_share), longest_share);
        if (across < threads_in_line) share = lesser(share, greater(items * across / threads_in_line, shortest_share));
        next.share = narrow(share);
        next.parts = groups_of(next.share, items);
        next.held_taps = next.part_taps;
        next.part_taps = divisor(narrow(lesser(share * next.held_taps.value(), next.axis.size)));
        if (next.results() > index_limit) return false;
        sweeps.push_back(next);
        if (next.parts == 1) return true;
    }
}

/// Innermost axis first, which is row-major order. Empty if a result would not fit the indices.
inline std::vector<sweep> plan_sweeps(const local_windows& windows, int lanes, bool commutative) {
    std::vector<sweep> sweeps;
    int outer = 1;
    int inner = 1;
    for (const local_axis& axis : windows.axes) outer *= axis.input;
    for (auto axis = windows.axes.rbegin(); axis != windows.axes.rend(); ++axis) {
        outer /= axis->input;
        // Rows of a few channels are taken several at a time, to fill packets.
        const int rows = lanes / std::gcd(inner, lanes);
        if (sweeps.empty() && commutative && axis->is_whole() && rows > 1 && axis->size % rows == 0) {
            gpu::plan_axis({local_axis::whole(axis->size / rows), outer, inner * rows}, lanes, sweeps);
            gpu::plan_axis({local_axis::whole(rows), outer, inner}, lanes, sweeps);
        } else if (!axis->is_untouched() && !gpu::plan_axis({*axis, outer, inner}, lanes, sweeps)) {
            return {};
        }
        inner *= axis->output;
    }
    if (sweeps.empty()) gpu::plan_axis({local_axis{}, 1, inner}, lanes, sweeps);
    return sweeps;
}

template <int N, bool Lift, class Fold, class Source>
void launch_sweep(const Fold& fold, const Source& source, const sweep& plan, typename Fold::total* target,
                  const context& limits) {
    const grid<4> items(point<4>{{plan.outer, plan.axis.output, plan.parts, plan.inner / N}});
    gpu::launch(sweep_kernel<Fold, Source, N, Lift>{fold, source, plan, items, target}, items.size(), limits);
}

template <class Fold, class Source>
void launch_sweeps(const Fold& fold, const Source& source, const std::vector<sweep>& sweeps,
                   typename Fold::total* totals, workspace& scratch) {
    using total = typename Fold::total;
    const context& limits = scratch.limits();
    const total* before = nullptr;
    for (const sweep& plan : sweeps) {
        total* target = &plan == &sweeps.back() ? totals : scratch.take<total>(plan.results());
        if (before != nullptr) {
            gpu::launch_sweep<1, false>(fold, packed_source<total>{before}, plan, target, limits);
        } else if (plan.lanes > 1) {
            gpu::launch_sweep<lanes_of<typename Source::value_type>, true>(fold, source, plan, target, limits);
        } else {
            gpu::launch_sweep<1, true>(fold, source, plan, target, limits);
        }
        before = target;
    }
}

} // namespace poolx::detail::gpu
