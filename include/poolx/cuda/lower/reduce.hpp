// Chooses the kernel for a fold over windows, and cuts windows that are too large for one launch.
#pragma once

#include <poolx/cuda/kernels/line_kernel.hpp>
#include <poolx/cuda/kernels/sweep_kernel.hpp>
#include <poolx/cuda/kernels/walk_kernel.hpp>

#include <algorithm>

namespace poolx::detail::gpu {

template <class Fold, class X>
class reduction {
    static constexpr std::size_t rank = rank_of<X>;
    static constexpr int lanes = lanes_of<value_of<X>>;
    using total = typename Fold::total;

public:
    reduction(const Fold& fold, const geometry<rank>& windows, bool count_padding, const X& x, const context& limits)
        : fold_(fold), windows_(windows), count_padding_(count_padding), x_(x), limits_(limits) {}

    /// False, with nothing launched, if the box must be cut.
    bool try_any_kernel(const box<rank>& part) const {
        const box<rank> region = region_for(part);
        const auto local = localised(part, region);
        const auto volume = local ? gpu::as_volume(*local) : std::nullopt;
        if (!volume) return try_sweeps(part);
        const Fold fold = fold_.from_tap(local->first_tap);
        workspace scratch(limits_);
        if (const auto path = pools_channels() ? std::nullopt : gpu::plan_walk(*volume)) {
            // Sixteen lanes of a slice would not fit the registers.
            gpu::launch_walk<least(lanes, 8)>(fold, gpu::source_of(x_, region, scratch), *path, volume->axes[0].input,
                                              limits_);
        } else if (gpu::suits_lines<typename Fold::accumulator>(*volume, limits_)) {
            gpu::launch_lines(fold, gpu::source_of(x_, region, scratch), *volume, scratch);
        } else {
            return try_sweeps(part);
        }
        return true;
    }

    bool try_sweeps(const box<rank>& part) const {
        // Cutting windows holds totals for each level of cuts, so it is for boxes well under the cap.
        constexpr index_t levels = 16;
        const box<rank> region = region_for(part);
        const index_t outputs = detail::volume(part.extents);
        if (outputs > 1) {
            const bool whole = localised(part, region).has_value();
            if (!whole && !cuts_windows(part, region)) return false;
            if (!limits_.can_stage<total>(whole ? outputs : outputs * levels)) return false;
        }
        workspace scratch(limits_);
        total* totals = scratch.take<total>(outputs);
        sweep_into(totals, part, region);
        gpu::launch(finish_kernel<Fold, rank>{fold_, totals, windows_, count_padding_, box_grid<rank>(part)},
                    narrow(outputs), limits_);
        return true;
    }

private:
    /// A thread that walks takes its channels to stay the same.
    bool pools_channels() const {
        if constexpr (has_channels<layout_of<X>>)
            return windows_[layout_of<X>::channel_axis].pools() || windows_[0].pools();
        return false;
    }

    box<rank> region_for(const box<rank>& part) const {
        return gpu::region_to_read(x_, windows_, part, gpu::region_read(windows_, part));
    }

    std::optional<local_windows> localised(const box<rank>& part, const box<rank>& region) const {
        if (!gpu::can_read(x_, region, limits_)) return std::nullopt;
        return gpu::localise(windows_, part, region, count_padding_);
    }

    /// Cuts go along the outermost axis, which keeps both halves contiguous.
    static bool cuts_windows(const box<rank>& part, const box<rank>& region) {
        return gpu::outermost_axis(region.extents) < gpu::outermost_axis(part.extents);
    }

    void sweep_into(total* totals, const box<rank>& part, const box<rank>& region) const {
        if (const auto local = localised(part, region)) {
            const std::vector<sweep> sweeps = gpu::plan_sweeps(*local, lanes, Fold::commutative);
            const auto fits = [&](const sweep& plan) { return limits_.can_stage<total>(plan.results()); };
            if (!sweeps.empty() && std::all_of(sweeps.begin(), sweeps.end(), fits)) {
                workspace scratch(limits_);
                const auto source = gpu::source_of(x_, region, scratch);
                return gpu::launch_sweeps(fold_.from_tap(local->first_tap), source, sweeps, totals, scratch);
            }
        }
        if (cuts_windows(part, region)) return sweep_halves_of_windows(totals, part, region);
        const std::size_t axis = gpu::outermost_axis(part.extents);
        for (const box<rank>& half : gpu::halve(part, axis)) {
            box<rank> read = region;
            gpu::narrow_region(windows_, half, axis, read);
            sweep_into(totals, half, read);
            totals += detail::volume(half.extents);
        }
    }

    void sweep_halves_of_windows(total* totals, const box<rank>& part, const box<rank>& region) const {
        const std::size_t axis = gpu::outermost_axis(region.extents);
        const index_t step = windows_[axis].dilation;
        box<rank> taps = region;
        taps.origin[axis] = 0;
        taps.extents[axis] = ceil_div(region.extents[axis], step);

        const index_t outputs = detail::volume(part.extents);
        workspace scratch(limits_);
        total* const both = scratch.take<total>(2 * outputs);
        total* next = both;
        for (box<rank> half : gpu::halve(taps, axis)) {
            half.origin[axis] = region.origin[axis] + half.origin[axis] * step;
            half.extents[axis] = (half.extents[axis] - 1) * step + 1;
            sweep_into(next, part, half);
            next += outputs;
        }
        const sweep merge{.axis = local_axis::whole(2), .inner = narrow(outputs), .part_taps = divisor(2), .share = 2};
        gpu::launch_sweep<1, false>(fold_, packed_source<total>{both}, merge, totals, limits_);
    }

    Fold fold_;
    const geometry<rank>& windows_;
    bool count_padding_;
    const X& x_;
    const context& limits_;
};

} // namespace poolx::detail::gpu
