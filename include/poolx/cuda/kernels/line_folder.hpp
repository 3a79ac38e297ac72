// Makes a group of adjacent targets along one line of a tile in shared memory.
#pragma once

#include <poolx/cuda/folds/fold.hpp>
#include <poolx/cuda/plan/block_plan.hpp>

namespace poolx::detail::gpu {

/// Sources and targets have their numbers in the whole launch.
template <class Fold>
struct line_folder {
    static constexpr bool transposed = Fold::transposed;
    using cell = typename Fold::cell;

    const Fold& fold;
    const local_axis& axis;
    const block_pass& pass;
    const cell* sources;
    int first_source;
    cell* targets;
    int first_target;
    int count;

    POOLX_DETAIL_DEVICE void run_group() const {
        if constexpr (Fold::merges) {
            if (pass.slides) return slide();
        }
        if constexpr (!transposed && (Fold::is_light || Fold::weighs)) {
            const int last_tap = axis.start(first_target + count - 1) + (axis.size - 1) * axis.dilation.value();
            const bool is_inside = axis.start(first_target) >= 0 && last_tap < axis.positions;
            if (is_inside && count == lockstep_targets && axis.form == local_axis::kind::sliding) return in_lockstep();
        }
        POOLX_DETAIL_DEVICE_UNROLL(1)
        for (int g = 0; g < count; ++g) targets[g * pass.inner] = alone(first_target + g);
    }

private:
    POOLX_DETAIL_DEVICE const cell& at(int source) const { return sources[(source - first_source) * pass.inner]; }

    POOLX_DETAIL_DEVICE tap tap_at(int place, int window) const {
        return {place * axis.tap_step, pass.axis, place, window};
    }

    POOLX_DETAIL_DEVICE cell alone(int target) const {
        const run taps = axis.template sources_of<transposed>(target);
        const auto tap_of = [&](int source) {
            return tap_at(axis.template tap_between<transposed>(target, source), transposed ? source : target);
        };
        states_of<Fold, 1> all{};
        if (taps.count > 0) all = gpu::open_lanes(fold, cells_of<Fold, 1>{{at(taps.first)}}, tap_of(taps.first));
        POOLX_DETAIL_DEVICE_UNROLL(2)
        for (int k = 1; k < taps.count; ++k)
            all = gpu::add_lanes(fold, all, cells_of<Fold, 1>{{at(taps.first + k * taps.step)}},
                                 tap_of(taps.first + k * taps.step));
        return fold.close(all.lane[0]);
    }

    /// For windows that no border touches.
    POOLX_DETAIL_DEVICE void in_lockstep() const {
        const cell* const first = &at(axis.start(first_target));
        const auto taps_at = [&](int place) {
            cells_of<Fold, lockstep_targets> found;
            POOLX_DETAIL_DEVICE_UNROLL()
            for (int g = 0; g < lockstep_targets; ++g)
                found.lane[g] =
                    (first + g * axis.stride.value() * pass.inner)[place * axis.dilation.value() * pass.inner];
            return found;
        };
        auto all = gpu::open_lanes(fold, taps_at(0), tap_at(0, first_target));
        POOLX_DETAIL_DEVICE_UNROLL(1)
        for (int place = 1; place < axis.size; ++place)
            all = gpu::add_lanes(fold, all, taps_at(place), tap_at(place, first_target));
        POOLX_DETAIL_DEVICE_UNROLL()
        for (int g = 0; g < lockstep_targets; ++g) targets[g * pass.inner] = fold.close(all.lane[g]);
    }

    /// Van Herk's method: each target has some sources before the shared ones, those, and some after. So it takes three
    /// merges whatever the size, and nothing is ever subtracted.
    POOLX_DETAIL_DEVICE void slide() const {
        const int start = transposed ? first_target - axis.origin - axis.size + 1 : first_target + axis.origin;
        // From here on, sources count from that start.
        const int first_inside = most(-start, 0);
        const int end_inside = axis.template sources<transposed>() - start;
        const int step = pass.inner;
        const auto source = [&](int s) { return fold.moved(at(start + s), s * axis.tap_step); };

        int s = least(axis.size, end_inside) - 1;
        cell before = source(s);
        POOLX_DETAIL_DEVICE_UNROLL(1)
        while (s > most(count - 1, first_inside)) before = fold.merge(source(--s), before);
        int g = count - 1;
        POOLX_DETAIL_DEVICE_UNROLL(2)
        for (; g > first_inside; --g) {
            targets[g * step] = before;
            before = fold.merge(source(g - 1), before);
        }
        POOLX_DETAIL_DEVICE_UNROLL(1)
        for (; g >= 0; --g) targets[g * step] = before;

        const int sources_after = least(count - 1, end_inside - axis.size);
        cell after = sources_after > 0 ? source(axis.size) : before;
        POOLX_DETAIL_DEVICE_UNROLL(2)
        for (g = 1; g < sources_after; ++g) {
            targets[g * step] = fold.moved(fold.merge(targets[g * step], after), -g * axis.tap_step);
            after = fold.merge(after, source(axis.size + g));
        }
        POOLX_DETAIL_DEVICE_UNROLL(1)
        for (; g < count; ++g)
            targets[g * step] = fold.moved(sources_after > 0 ? fold.merge(targets[g * step], after) : targets[g * step],
                                           -g * axis.tap_step);
    }
};

} // namespace poolx::detail::gpu
