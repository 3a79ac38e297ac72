// Lowers the transposes of pools, and the other ops that gradients are made of.
#pragma once

#include <poolx/cuda/folds/gradient_folds.hpp>
#include <poolx/cuda/lower/overlapping.hpp>
#include <poolx/kinds/pairwise.hpp>
#include <poolx/kinds/rank.hpp>

namespace poolx::detail::gpu {

/// For a fold of the elements of some operands, side by side if there are two.
template <class Fold, class E, std::size_t R, class Sink, class... X>
POOLX_DETAIL_BOOKKEEPING bool try_transposed(const Fold& fold, const E& e, bool count_padding, const box<R>& part,
                                             const with_access<Sink, R>& to, const context& limits, const X&... x) {
    const box<R> region = e.op.windows.output_region(part);
    const auto local = gpu::localise_for<true>(e.op.windows, part, region, count_padding, limits, x...);
    if (!local) return gpu::try_last_resort(e, part, to, limits);
    const bool is_long = local->template most_taps<true>() > most_unblocked_readers;
    if (is_long && !Fold::separable) return gpu::try_general(e, part, to, limits);
    workspace scratch(limits);
    const auto from = gpu::source_of(x..., region, scratch);
    auto launch = gpu::launch_of<layout_of<E>>(fold, from, to, *local, limits);
    if (launch.try_tiles()) return true;
    if constexpr (Fold::separable) {
        if (launch.overlaps_much()) {
            if (const auto blocks = launch.plan_blocks(e.op.windows.tap_count()); !blocks.empty())
                return launch.try_blocks(blocks);
        }
        if (is_long) return gpu::try_general(e, part, to, limits);
    }
    launch.join_axes();
    launch.has_channel_packets() ? launch.template run_direct<decltype(launch)::lanes>()
                                 : launch.template run_direct<1>();
    return true;
}

/// Where each window is a whole plane, spreading is a broadcast.
template <class T, class L, class Dy, class Sink>
bool try_launch(const expression<spread_op<T, L>, Dy>& e, const box<L::rank>& part,
                const with_access<Sink, L::rank>& to, const context& limits) {
    constexpr std::size_t R = L::rank;
    const Dy& dy = detail::get<0>(e.operands);
    const geometry<R>& windows = e.op.windows;
    const auto is_whole = [](const axis_geometry& g) { return g.output == 1 && g.taps(0).count == g.input; };
    if (!std::all_of(windows.axes, windows.axes + R, [&](const axis_geometry& g) { return !g.pools() || is_whole(g); }))
        return gpu::try_transposed(spread_fold<T>{{}, e.op.mean}, e, e.op.count_padding, part, to, limits, dy);

    const box<R> region = windows.output_region(part);
    if (!gpu::can_index_in_memory(dy, region, limits)) return false;
    workspace scratch(limits);
    auto values = gpu::in_memory(dy, region, scratch);
    for (std::size_t a = 0; a < R; ++a) values.strides[a] = windows[a].pools() ? 0 : values.strides[a];
    using shares = map_source<share_fn, T, memory_source<T, R, true>>;
    access<R> memory;
    const shares source{{e.op.mean ? windows.divisor({}, e.op.count_padding) : 1},
                        {{source_builder<R>(scratch, memory).template of_memory<true>(values, part.extents)}}};
    gpu::launch_map(with_access<shares, R>{source, memory}, to, part.extents, limits);
    return true;
}

template <class T, class L, bool Overwrite, class Taps, class Dy, class Sink>
bool try_launch(const expression<scatter_op<T, L, Overwrite>, Taps, Dy>& e, const box<L::rank>& part,
                const with_access<Sink, L::rank>& to, const context& limits) {
    return gpu::try_transposed(scatter_fold<T, value_of<Taps>, Overwrite>{}, e, false, part, to, limits,
                               detail::get<0>(e.operands), detail::get<1>(e.operands));
}

template <class T, class L, class Dy, class Sink>
bool try_launch(const expression<retract_op<T, L>, Dy>& e, const box<L::rank>& part,
                const with_access<Sink, L::rank>& to, const context& limits) {
    constexpr std::size_t R = L::rank;
    const box<R> region = detail::operand_region<0>(e, part);
    if (!gpu::can_read(detail::get<0>(e.operands), region, limits)) return gpu::try_last_resort(e, part, to, limits);
    workspace scratch(limits);
    const auto dy = gpu::source_of(detail::get<0>(e.operands), region, scratch);
    with_access<retracted_source<retract_op<T, L>, decltype(dy.operand), R>, R> from{
        {e.op, dy.operand, part.origin, region.origin, {}, {}, {}}, dy.memory};
    for (std::size_t a = 0; a < R; ++a) {
        const auto in_part = [&](index_t position) {
            return narrow(lesser(greater(position - part.origin[a], 0), part.extents[a]));
        };
        from.operand.shift[a] = narrow(part.origin[a] + e.op.borders.axes[a].before - region.origin[a]);
        from.operand.first_alone[a] = in_part(e.op.unrepeated.origin[a]);
        from.operand.alone[a] =
            in_part(e.op.unrepeated.origin[a] + e.op.unrepeated.extents[a]) - from.operand.first_alone[a];
    }
    from.memory.forbid_joins();
    const bool keeps_packets = from.operand.alone[R - 1] == part.extents[R - 1] && from.operand.shift[R - 1] == 0;
    if (!keeps_packets || !dy.memory.allows_packets(lanes_of<T>, gpu::narrow(region.extents)))
        from.memory.forbid_packets();
    gpu::launch_map(from, to, part.extents, limits);
    return true;
}

/// For a fold that reads `own` at each target too. make_fold(own's source, the source of x...) gives it.
template <bool Transposed, class E, std::size_t R, class Sink, class MakeFold, class Own, class... X>
bool try_with_own(const E& e, const box<R>& part, const with_access<Sink, R>& to, const context& limits,
                  const MakeFold& make_fold, const Own& own, const X&... x) {
    const box<R> region = gpu::sources_for<Transposed>(e.op.windows, part);
    const auto local = gpu::localise_for<Transposed>(e.op.windows, part, region, false, limits, x...);
    if (!local || !gpu::can_read(own, part, limits)) return gpu::try_last_resort(e, part, to, limits);
    if (local->template most_taps<Transposed>() > most_unblocked_readers) return gpu::try_general(e, part, to, limits);
    workspace scratch(limits);
    const auto from = gpu::source_of(x..., region, scratch);
    const auto fold = make_fold(gpu::source_of(own, part, scratch).operand, from.operand);
    gpu::launch_of<layout_of<E>>(fold, from, to, *local, limits).template run_direct<1>();
    return true;
}

template <class Term, class T, class L, bool Transposed, class X, class M, class V, class Sink>
bool try_launch(const expression<pairwise_op<Term, T, L, Transposed>, X, M, V>& e, const box<L::rank>& part,
                const with_access<Sink, L::rank>& to, const context& limits) {
    const auto make_fold = [&](auto own, auto pairs) {
        return pairwise_fold<Term, T, Transposed, decltype(own), value_of<decltype(pairs)>>{{}, e.op.term, own};
    };
    return gpu::try_with_own<Transposed>(e, part, to, limits, make_fold, detail::get<Transposed ? 0 : 1>(e.operands),
                                         detail::get<Transposed ? 1 : 0>(e.operands), detail::get<2>(e.operands));
}

template <class L, class Chosen, class X, class Sink>
bool try_launch(const expression<matching_tap_op<L>, Chosen, X>& e, const box<L::rank>& part,
                const with_access<Sink, L::rank>& to, const context& limits) {
    const auto make_fold = [](auto own, auto /*x*/) { return matching_fold<decltype(own)>{{}, own}; };
    return gpu::try_with_own<false>(e, part, to, limits, make_fold, detail::get<0>(e.operands),
                                    detail::get<1>(e.operands));
}

} // namespace poolx::detail::gpu
