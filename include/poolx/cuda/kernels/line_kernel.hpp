// Windows of some dozen taps along each axis: one launch for each axis, innermost first, which is row-major order.
#pragma once

#include <poolx/cuda/kernels/folds.hpp>
#include <poolx/cuda/kernels/local_windows.hpp>
#include <poolx/cuda/lower/sources.hpp>
#include <poolx/cuda/runtime/workspace.hpp>

namespace poolx::detail::gpu {

/// Folds (outer, positions, inner) into (outer, windows, inner).
struct line_pass {
    local_axis axis;
    int inner;
    /// (outer, groups of windows, packets)
    grid<3> threads;
    /// For the last pass, whose inner axis is (height, width, channels).
    local_axis height;
    local_axis width;
    grid<3> behind;
    index_t count;
};

/// A thread makes `Group` windows. Several have stride 1, and share the taps that all of them hold. With `Lift`, the
/// source gives elements; without, accumulators.
template <class Fold, class Source, int N, int Group, bool Lift>
struct line_kernel {
    static constexpr const char* name = Group > 1 ? "sliding lines" : "lines";
    using partial = packet<typename Fold::accumulator, N>;

    Fold fold;
    Source source;
    line_pass pass;
    /// Null in the last pass.
    typename Fold::accumulator* target;

    POOLX_DETAIL_DEVICE void operator()(int thread) const {
        const local_axis& axis = pass.axis;
        const point<3> at = pass.threads(thread);
        const int base = at[0] * axis.input * pass.inner + at[2] * N;
        // The last group moves back to fit, and writes only its own windows.
        const int first = least(at[1] * Group, axis.output - Group);
        partial made[Group];
        if constexpr (Group == 1) {
            const tap_run taps = axis.taps(first);
            made[0] =
                fold_run(base + taps.first * pass.inner, axis.dilation.value() * pass.inner, taps.count, taps.skipped);
        } else {
            slide(base, axis.origin + first, made);
        }
        const point<3> other = pass.behind(at[2] * N);
        const int across = pass.height.count(other[0]) * pass.width.count(other[1]);
        POOLX_DETAIL_DEVICE_UNROLL()
        for (int g = 0; g < Group; ++g) {
            const int index = (at[0] * axis.output + first + g) * pass.inner + at[2] * N;
            if (first + g < at[1] * Group) continue;
            if (target != nullptr) {
                gpu::store(target + index, made[g]);
            } else {
                fold.write(index, made[g],
                           pass.count * (across * (Group > 1 ? axis.sliding_count(first + g) : axis.count(first))));
            }
        }
    }

    POOLX_DETAIL_DEVICE partial read(int index, int tap) const {
        if constexpr (Lift) {
            return gpu::lift_lanes(fold, source.template read<N>(index), tap * pass.axis.tap_step);
        } else {
            return gpu::move_lanes(fold, source.template read<N>(index), tap * pass.axis.tap_step);
        }
    }

    POOLX_DETAIL_DEVICE partial fold_run(int index, int step, int count, int first_tap) const {
        constexpr int ahead = Group == 8 && Fold::idempotent ? 8 : 4;
        partial all{};
        POOLX_DETAIL_DEVICE_UNROLL(1)
        for (int done = 0; done < count; done += ahead) {
            partial taps[ahead];
            POOLX_DETAIL_DEVICE_UNROLL()
            for (int t = 0; t < ahead; ++t)
                taps[t] = read(index + least(done + t, count - 1) * step, first_tap + done + t);
            all = done == 0 ? taps[0] : gpu::merge_lanes(fold, all, taps[0]);
            POOLX_DETAIL_DEVICE_UNROLL()
            for (int t = 1; t < ahead; ++t) {
                if (Fold::idempotent || done + t < count) all = gpu::merge_lanes(fold, all, taps[t]);
            }
        }
        return all;
    }

    /// Each window is some taps before the shared ones, those, and some after. Taps are numbered from `start` at first.
    POOLX_DETAIL_DEVICE void slide(int base, int start, partial (&made)[Group]) const {
        const local_axis& axis = pass.axis;
        partial before[Group];
        partial after[Group];
        POOLX_DETAIL_DEVICE_UNROLL()
        for (int g = 1; g < Group; ++g) {
            before[g] = read(base + most(start + g - 1, 0) * pass.inner, g - 1);
            after[g] = read(base + least(start + axis.size + g - 1, axis.input - 1) * pass.inner, axis.size + g - 1);
        }
        const int low = most(start + Group - 1, 0);
        made[Group - 1] =
            fold_run(base + low * pass.inner, pass.inner, least(start + axis.size, axis.input) - low, low - start);
        POOLX_DETAIL_DEVICE_UNROLL()
        for (int g = Group - 1; g > 0; --g)
            made[g - 1] = start + g > 0 ? gpu::merge_lanes(fold, before[g], made[g]) : made[g];
        POOLX_DETAIL_DEVICE_UNROLL()
        for (int g = 1; g < Group; ++g) {
            if (g > 1)
                after[g] =
                    start + axis.size + g <= axis.input ? gpu::merge_lanes(fold, after[g - 1], after[g]) : after[g - 1];
            if (start + axis.size < axis.input) made[g] = gpu::merge_lanes(fold, made[g], after[g]);
            made[g] = gpu::move_lanes(fold, made[g], -g * axis.tap_step);
        }
    }
};

/// Whether any so many adjacent windows share a tap inside the input.
inline bool can_slide(const local_axis& axis, int group) {
    return axis.stride == 1 && axis.dilation.value() == 1 && !axis.adaptive && axis.size >= group &&
           axis.output >= group;
}

template <bool Lift, class Fold, class Source>
void launch_line_pass(const Fold& fold, const Source& source, line_pass pass, int outer, int channels,
                      typename Fold::accumulator* target, const context& limits) {
    const auto run = [&]<int N, int Group>(std::integer_sequence<int, N, Group> /*sizes*/) {
        pass.threads = grid<3>(point<3>{{outer, groups_of(Group, pass.axis.output), pass.inner / N}});
        gpu::launch(line_kernel<Fold, Source, N, Group, Lift>{fold, source, pass, target}, pass.threads.size(), limits);
    };
    constexpr int lanes = Lift ? lanes_of<typename Source::value_type> : 1;
    if (gpu::can_slide(pass.axis, 8)) return run(std::integer_sequence<int, 1, 8>{});
    if (gpu::can_slide(pass.axis, 4)) return run(std::integer_sequence<int, 1, 4>{});
    channels % lanes == 0 ? run(std::integer_sequence<int, lanes, 1>{}) : run(std::integer_sequence<int, 1, 1>{});
}

/// The width is always folded, so that there is a pass to write the results.
inline bool is_folded(const volume_windows& windows, int axis) {
    return axis == volume_windows::width || !windows.axes[axis].is_untouched();
}

inline int last_folded_axis(const volume_windows& windows) {
    int axis = 1;
    while (!gpu::is_folded(windows, axis)) ++axis;
    return axis;
}

/// Whether the windows are short enough, and what lies between the passes fits the workspace.
template <class Accumulator>
bool suits_lines(const volume_windows& windows, const context& limits) {
    point<5> extents = windows.input();
    for (int a = volume_windows::width; a > 0; --a) {
        extents[a] = windows.axes[a].output;
        if (windows.axes[a].size > 64 || extents.volume() > index_limit) return false;
        if (a > gpu::last_folded_axis(windows) && !limits.can_stage<Accumulator>(extents.volume())) return false;
    }
    return windows.sizes().volume() <= 4096;
}

template <class Fold, class Source>
void launch_lines(const Fold& fold, const Source& source, const volume_windows& windows, workspace& scratch) {
    using accumulator = typename Fold::accumulator;
    const int channels = windows.axes[volume_windows::inner].input;
    const int last = gpu::last_folded_axis(windows);
    point<5> extents = windows.input();
    const accumulator* before = nullptr;
    for (int a = volume_windows::width; a >= last; --a) {
        if (!gpu::is_folded(windows, a)) continue;
        extents[a] = windows.axes[a].output;
        line_pass pass{windows.axes[a],
                       extents.dense_strides()[a],
                       {},
                       a < 2 ? windows.axes[2] : local_axis{},
                       a < 3 ? windows.axes[3] : local_axis{},
                       {},
                       windows.count};
        pass.behind = grid<3>(point<3>{{pass.height.output, pass.width.output, channels}});
        const int outer = narrow(extents.volume() / extents[a] / pass.inner);
        accumulator* target = a == last ? nullptr : scratch.take<accumulator>(extents.volume());
        if (before == nullptr) {
            gpu::launch_line_pass<true>(fold, source, pass, outer, channels, target, scratch.limits());
        } else {
            gpu::launch_line_pass<false>(fold, packed_source<accumulator>{before}, pass, outer, channels, target,
                                         scratch.limits());
        }
        before = target;
    }
}

} // namespace poolx::detail::gpu
