// Lowers pools and winners, and cuts windows that are too large for one launch.
#pragma once

#include <poolx/cuda/kernels/reduce_kernel.hpp>
#include <poolx/cuda/lower/overlapping.hpp>

namespace poolx::detail::gpu {

template <class Fold, class X, class Sink>
class pooling {
    using L = layout_of<X>;
    static constexpr std::size_t R = L::rank;
    using safe_fold = decltype(gpu::careful(std::declval<Fold>()));
    using total = partial<typename safe_fold::total, 1>;
    static_assert(sizeof(total) <= most_shared_bytes, "poolx: a reducer's state must fit a GPU's shared memory");

public:
    pooling(const Fold& fold, const geometry<R>& windows, bool count_padding, const X& x,
            const with_access<Sink, R>& to, const context& limits)
        : fold_(fold), windows_(windows), count_padding_(count_padding), x_(x), to_(to), limits_(limits) {}

    /// False if the box must be cut.
    POOLX_DETAIL_BOOKKEEPING bool try_launch(const box<R>& part) const {
        const box<R> region = gpu::sources_for<false>(windows_, part);
        const auto local = localised(part, region);
        if (!local) return try_in_pieces(part, region);
        workspace scratch(limits_);
        const auto from = gpu::source_of(x_, region, scratch);
        auto launch = gpu::launch_of<L>(fold_, from, to_, *local, limits_);
        if (launch.try_tiles()) return true;
        launch.join_axes();
        const local_axis& row = launch.windows[R - 1];
        const index_t taps = launch.windows.template most_taps<false>();
        const bool overlaps_much = launch.overlaps_much();
        if constexpr (!decltype(launch)::has_chain && Fold::is_light) {
            // Beyond these, a thread's taps would lie too far from its neighbours'.
            const bool is_short = taps <= 32 && row.size <= 8;
            if (is_short && !overlaps_much && !launch.has_channel_packets())
                return launch.template run_direct<1>(), true;
        }
        // Short rows that fill no packets are too little for threads to share, and coalesce only if they are staged.
        const bool has_odd_rows = row.size > 1 && taps <= 512 && !has_line_packets(launch);
        if (overlaps_much || has_odd_rows) {
            if (const auto blocks = launch.plan_blocks(windows_.tap_count());
                !blocks.empty() && (blocks.size() == 1 || overlaps_much))
                return launch.try_blocks(blocks);
        }
        return try_reduce(launch, part, nullptr);
    }

private:
    std::optional<local_windows<R>> localised(const box<R>& part, const box<R>& region) const {
        return gpu::localise_for<false>(windows_, part, region, count_padding_, limits_, x_);
    }

    /// The same, with only the first tap of a lone window, which may be of any size.
    std::optional<local_windows<R>> counted(const box<R>& part) const {
        box<R> region = gpu::sources_for<false>(windows_, part);
        for (std::size_t a = 0; a < R; ++a) region.extents[a] = part.extents[a] == 1 ? 1 : region.extents[a];
        return gpu::localise(windows_, region, part, count_padding_);
    }

    /// Whether the taps along the last axis can be read in packets.
    template <class Launch>
    static bool has_line_packets(const Launch& launch) {
        constexpr int lanes = lanes_of<value_of<X>>;
        const local_axis& row = launch.windows[R - 1];
        return Fold::commutative && row.dilation.value() == 1 && row.form != local_axis::kind::bins &&
               row.size % lanes == 0 && row.origin % lanes == 0 &&
               (row.windows == 1 || row.stride.value() % lanes == 0) &&
               launch.from.memory.has_whole_packets(lanes, launch.windows.template sources<false>());
    }

    /// Writes to the sink, or else the windows' totals.
    template <class Launch>
    bool try_reduce(const Launch& launch, const box<R>& part, total* totals) const {
        return launch.has_channel_packets() ? try_reduce<Launch::lanes>(launch, part, totals)
                                            : try_reduce<1>(launch, part, totals);
    }

    template <int N, class Launch>
    POOLX_DETAIL_BOOKKEEPING bool try_reduce(const Launch& launch, const box<R>& part, total* totals) const {
        using kernel = reduce_kernel<N, safe_fold, decltype(launch.from.operand), Sink, R>;
        constexpr std::size_t state_bytes = sizeof(typename kernel::part_state);
        const auto plan = gpu::plan_reduction(launch.windows, N, has_line_packets(launch) ? kernel::line_lanes : 1,
                                              Fold::commutative, gpu::most_threads_with(state_bytes));
        const int groups = plan.threads.groups.value();
        const index_t targets = detail::volume(part.extents);
        if (groups > 1 && targets > 1 &&
            (!limits_.can_stage<total>(groups * targets) || groups * targets > index_limit))
            return false;
        workspace scratch(limits_);
        total* const of_groups = groups > 1 ? scratch.take<total>(groups * targets) : totals;
        gpu::launch_blocks(kernel{gpu::careful(launch.fold), launch.from.operand, to_.operand, plan, of_groups},
                           plan.threads.size(state_bytes), limits_);
        if (groups > 1) merge(launch.fold, of_groups, groups, part, totals);
        return true;
    }

    POOLX_DETAIL_BOOKKEEPING void merge(const Fold& fold, const total* totals, int count, const box<R>& part,
                                        total* merged) const {
        constexpr int least_share = 4;
        constexpr int most_threads = gpu::most_threads_with(sizeof(total));
        const grid<R> targets(gpu::narrow(part.extents));
        const int parts = least(groups_of(least_share, count), most_threads);
        const teams threads = teams::of(targets.size(), parts, 1, most_threads);
        gpu::launch_blocks(totals_kernel<safe_fold, Sink, R>{gpu::careful(fold), totals, count, groups_of(parts, count),
                                                             threads, merged, to_.operand, *counted(part), targets},
                           threads.size(sizeof(total)), limits_);
    }

    /// Cuts go along the outermost axis, which keeps both halves in row-major order.
    static bool cuts_windows(const box<R>& part, const box<R>& region) {
        return gpu::outermost_axis(region.extents) < gpu::outermost_axis(part.extents);
    }

    bool try_in_pieces(const box<R>& part, const box<R>& region) const {
        // Each level of cuts holds totals, so this is for boxes well under the cap.
        constexpr index_t levels = 16;
        const index_t targets = detail::volume(part.extents);
        if (targets > 1 && !(cuts_windows(part, region) && limits_.can_stage<total>(targets * levels) && counted(part)))
            return false;
        reduce_halves(part, region, nullptr);
        return true;
    }

    POOLX_DETAIL_BOOKKEEPING void reduce_halves(const box<R>& part, const box<R>& region, total* totals) const {
        const index_t targets = detail::volume(part.extents);
        workspace scratch(limits_);
        total* const both = scratch.take<total>(2 * targets);
        total* next = both;
        for (const box<R>& half : gpu::halve(region, gpu::outermost_axis(region.extents)))
            reduce_piece(part, gpu::trimmed_to_taps(windows_, part, half), std::exchange(next, both + targets));
        merge(fold_, both, 2, part, totals);
    }

    POOLX_DETAIL_BOOKKEEPING void reduce_piece(const box<R>& part, const box<R>& region, total* totals) const {
        if (const auto local = localised(part, region)) {
            workspace scratch(limits_);
            const auto from = gpu::source_of(x_, region, scratch);
            if (try_reduce(gpu::launch_of<L>(fold_, from, to_, *local, limits_), part, totals)) return;
        }
        if (cuts_windows(part, region)) return reduce_halves(part, region, totals);
        const std::size_t axis = gpu::outermost_axis(part.extents);
        for (const box<R>& half : gpu::halve(part, axis)) {
            const box<R> all = gpu::sources_for<false>(windows_, half);
            box<R> read = region;
            read.origin[axis] = all.origin[axis];
            read.extents[axis] = all.extents[axis];
            reduce_piece(half, read, std::exchange(totals, totals + detail::volume(half.extents)));
        }
    }

    Fold fold_;
    const geometry<R>& windows_;
    bool count_padding_;
    const X& x_;
    const with_access<Sink, R>& to_;
    const context& limits_;
};

template <class Reducer, class L, class X, class Sink>
bool try_launch(const expression<pool_op<Reducer, L>, X>& e, const box<L::rank>& part,
                const with_access<Sink, L::rank>& to, const context& limits) {
    using fold = decltype(gpu::fold_of(e.op.reducer));
    return pooling<fold, X, Sink>(gpu::fold_of(e.op.reducer), e.op.windows, e.op.count_padding,
                                  detail::get<0>(e.operands), to, limits)
        .try_launch(part);
}

template <class Ranking, class Tap, class L, class X>
bool try_box(const expression<winner_op<Ranking, Tap, L>, X>& e, const box<L::rank>& part, const context& limits,
             const strided<Tap, L::rank>& taps, const strided<value_of<X>, L::rank>& maxima = {}) {
    using sink = both_sink<Tap, value_of<X>, L::rank>;
    if (!taps.can_index(part.extents) || !maxima.can_index(part.extents)) return false;
    const auto to_taps = gpu::sink_of(part.extents, taps);
    with_access<sink, L::rank> to{{to_taps.operand, gpu::sink_of(part.extents, maxima).operand}, to_taps.memory};
    if (maxima.data != nullptr) to.memory.note(maxima.data, sizeof(value_of<X>), to.operand.second.strides, false);
    using fold = winner_fold<value_of<X>, Ranking, Tap>;
    return pooling<fold, X, sink>({}, e.op.windows, false, detail::get<0>(e.operands), to, limits).try_launch(part);
}

} // namespace poolx::detail::gpu
