// The windows of one launch.
#pragma once

#include <poolx/cuda/plan/access.hpp>
#include <poolx/cuda/plan/local_axis.hpp>

namespace poolx::detail::gpu {

template <std::size_t R>
struct local_windows {
    local_axis axes[R];
    /// The lone windows' factor of a mean's divisor.
    index_t count = 1;
    /// What the lone windows' taps that were cut off add to every tap's number.
    index_t first_tap = 0;

    POOLX_HOST_DEVICE const local_axis& operator[](std::size_t axis) const { return axes[axis]; }

    template <bool Transposed>
    point<R> sources() const {
        point<R> extents;
        for (std::size_t a = 0; a < R; ++a) extents[a] = axes[a].template sources<Transposed>();
        return extents;
    }
    template <bool Transposed>
    point<R> targets() const {
        return sources<!Transposed>();
    }

    /// A bound on the sources of one target.
    template <bool Transposed>
    POOLX_DETAIL_BOOKKEEPING index_t most_taps() const {
        index_t product = 1;
        for (const local_axis& axis : axes) {
            const int span = (axis.size - 1) * axis.dilation.value() + 1;
            const int readers = axis.form == local_axis::kind::bins
                                    ? axis.stride.quotient_up(axis.bins.value()) + 1
                                    : least(axis.size, axis.stride.quotient_up(most(span, 0)));
            product *= least(Transposed ? readers : axis.size, axis.template sources<Transposed>());
        }
        return product;
    }

    /// What a mean divides by, but for one axis's factor.
    POOLX_DETAIL_DEVICE index_t count_across(const point<R>& window, unsigned but) const {
        index_t product = count;
        POOLX_DETAIL_DEVICE_UNROLL()
        for (unsigned a = 0; a < R; ++a) {
            if (a != but) product *= axes[a].count(window[a]);
        }
        return product;
    }

    /// Lets the last axis stand for those before it too, where the windows and the memory allow: the longer it is, the
    /// likelier are packets.
    POOLX_DETAIL_BOOKKEEPING void join_axes(const access<R>& by_position, const access<R>& by_window) {
        local_axis& last = axes[R - 1];
        for (std::size_t a = R - 1; a-- > 0;) {
            local_axis& axis = axes[a];
            if (axis.positions == 1 && axis.windows == 1 && axis.size == 1) continue;
            if (!by_position.can_join(a, last.positions) || (axis.windows > 1 && !by_window.can_join(a, last.windows)))
                return;
            if (last.is_untouched() && last.positions == 1) {
                last = axis;
            } else if (last.is_untouched() && axis.is_untouched()) {
                last = local_axis::untouched(last.positions * axis.positions);
            } else if (last.is_whole() && axis.is_whole() && axis.tap_step == last.tap_step * last.size) {
                last.size = last.positions *= axis.positions;
            } else {
                return;
            }
            axis = {};
        }
    }
};

/// Each box has at most `index_limit` elements. Nothing if the windows' positions do not fit 32 bits.
template <std::size_t R>
POOLX_DETAIL_BOOKKEEPING std::optional<local_windows<R>> localise(const geometry<R>& all, const box<R>& positions,
                                                                  const box<R>& windows, bool count_padding) {
    const shape<R> tap_steps = detail::dense_strides(all.sizes());
    local_windows<R> local;
    for (std::size_t a = 0; a < R; ++a) {
        const auto axis = gpu::localise(all[a], {positions.origin[a], positions.extents[a]},
                                        {windows.origin[a], windows.extents[a]}, count_padding);
        if (!axis) return std::nullopt;
        local.axes[a] = *axis;
        local.axes[a].tap_step = tap_steps[a];
        if (axis->form != local_axis::kind::lone || axis->size == 0) continue;
        local.count *= all[a].divisor(windows.origin[a], count_padding);
        local.first_tap += all[a].tap_at(windows.origin[a], positions.origin[a] + axis->origin) * tap_steps[a];
    }
    return local;
}

/// The sources of one target, or a thread's share of them: a run along each axis.
template <std::size_t R>
struct lattice_of_runs {
    run along[R];

    POOLX_DETAIL_DEVICE run pick(unsigned axis) const {
        run found{};
        POOLX_DETAIL_DEVICE_UNROLL()
        for (unsigned a = 0; a < R; ++a) found = a == axis ? along[a] : found;
        return found;
    }

    POOLX_DETAIL_DEVICE int most_taps() const {
        int all = 1;
        POOLX_DETAIL_DEVICE_UNROLL()
        for (unsigned a = 0; a < R; ++a) all *= along[a].count;
        return all;
    }

    /// Calls f(value) for each tap, in row-major order.
    template <class Source, class F>
    POOLX_DETAIL_DEVICE void for_each_value(const Source& source, const F& f) const {
        const run line = along[R - 1];
        for_each_line(R - 1, [&](point<R> position) {
            POOLX_DETAIL_DEVICE_UNROLL(1)
            for (int k = 0; k < line.count; ++k, position[R - 1] += line.step)
                f(source.template read<1>(gpu::cell_at(position)).lane[0]);
        });
    }

    POOLX_DETAIL_DEVICE bool is_empty() const {
        bool found = false;
        POOLX_DETAIL_DEVICE_UNROLL()
        for (unsigned a = 0; a < R; ++a) found = found || along[a].count <= 0;
        return found;
    }

    /// Calls f(position) for the start of each line along an axis, in row-major order. The lattice is not empty.
    template <class F>
    POOLX_DETAIL_DEVICE void for_each_line(unsigned axis, const F& f) const {
        point<R> done;
        POOLX_DETAIL_DEVICE_UNROLL(1)
        for (bool carries = false; !carries;) {
            point<R> position;
            POOLX_DETAIL_DEVICE_UNROLL()
            for (unsigned a = 0; a < R; ++a) position[a] = along[a].first + done[a] * along[a].step;
            f(position);
            carries = true;
            POOLX_DETAIL_DEVICE_UNROLL()
            for (unsigned back = 1; back <= R; ++back) {
                const unsigned a = R - back;
                if (!carries || a == axis) continue;
                carries = ++done[a] == along[a].count;
                if (carries) done[a] = 0;
            }
        }
    }
};

template <bool Transposed, std::size_t R>
POOLX_DETAIL_DEVICE lattice_of_runs<R> sources_of(const local_windows<R>& windows, const point<R>& target) {
    lattice_of_runs<R> found;
    POOLX_DETAIL_DEVICE_UNROLL()
    for (unsigned a = 0; a < R; ++a) found.along[a] = windows[a].template sources_of<Transposed>(target[a]);
    return found;
}

/// The number of the tap by which a target and a source meet, but for what one axis adds.
template <bool Transposed, std::size_t R>
POOLX_DETAIL_DEVICE index_t tap_across(const local_windows<R>& windows, const point<R>& target, const point<R>& source,
                                       unsigned but) {
    index_t number = 0;
    POOLX_DETAIL_DEVICE_UNROLL()
    for (unsigned a = 0; a < R; ++a) {
        if (a != but) number += windows[a].template tap_between<Transposed>(target[a], source[a]) * windows[a].tap_step;
    }
    return number;
}

} // namespace poolx::detail::gpu
