// Lowers quantiles, modes, footprints and weighted windows.
#pragma once

#include <poolx/cuda/folds/weighted_folds.hpp>
#include <poolx/cuda/kernels/masked_kernel.hpp>
#include <poolx/cuda/kernels/select_kernel.hpp>
#include <poolx/cuda/lower/overlapping.hpp>
#include <poolx/kinds/masked.hpp>
#include <poolx/kinds/rank.hpp>
#include <poolx/kinds/weighted.hpp>

namespace poolx::detail::gpu {

template <int Size, class L, class T, class Source, class Sink>
bool try_median_tiles(const quantile_selector<T>& selector, const Source& source, const Sink& sink,
                      const local_windows<L::rank>& windows, const context& limits) {
    using kernel = median_tile_kernel<Size, L, Source, Sink>;
    if (selector.rule.rank_among(Size * Size) != Size * Size / 2) return false;
    const auto plan = gpu::plan_tiles(kernel::numbers(), windows, {}, {});
    if (plan) gpu::launch(kernel{selector, source, sink, *plan}, plan->threads.size(), limits);
    return plan.has_value();
}

template <int Capacity, class L, class Selector, class Source, class Sink>
bool try_in_registers(const Selector& selector, const Source& source, const Sink& sink,
                      const local_windows<L::rank>& windows, const context& limits) {
    shape<L::spatial_rank> sizes;
    for (std::size_t s = 0; s < L::spatial_rank; ++s) sizes[s] = windows[L::first_spatial_axis + s].size;
    if (detail::volume(sizes) > Capacity) return false;
    select_kernel<Capacity, L, Selector, Source, Sink> body{
        selector, source, sink, windows, grid<L::rank>(windows.template targets<false>()), {}};
    for (int t = 0; t < Capacity; ++t) {
        const auto place = detail::unflatten(t, sizes);
        for (std::size_t s = 0; s < L::spatial_rank; ++s) {
            body.offsets[t][s] = t < detail::volume(sizes)
                                     ? narrow(place[s]) * windows[L::first_spatial_axis + s].dilation.value()
                                     : -narrow(index_limit);
        }
    }
    gpu::launch(body, body.targets.size(), limits);
    return true;
}

template <class Selector, class E, std::size_t R, class Sink, int... Capacity>
bool try_selecting(const Selector& selector, const E& e, const box<R>& part, const with_access<Sink, R>& to,
                   const context& limits, std::integer_sequence<int, Capacity...> /*capacities*/) {
    using L = layout_of<E>;
    const auto& x = detail::get<0>(e.operands);
    const box<R> region = gpu::sources_for<false>(e.op.windows, part);
    const auto local = gpu::localise_for<false>(e.op.windows, part, region, false, limits, x);
    if (!local) return gpu::try_last_resort(e, part, to, limits);
    workspace scratch(limits);
    auto source = gpu::source_of(x, region, scratch).operand;
    if constexpr (std::same_as<Selector, quantile_selector<value_of<E>>> && L::spatial_rank > 1) {
        if (gpu::try_median_tiles<3, L>(selector, source, to.operand, *local, limits) ||
            gpu::try_median_tiles<5, L>(selector, source, to.operand, *local, limits))
            return true;
    }
    if ((gpu::try_in_registers<Capacity, L>(selector, source, to.operand, *local, limits) || ...)) return true;
    const grid<R> targets(gpu::narrow(part.extents));
    gpu::launch(scan_kernel<Selector, decltype(source), Sink, R>{selector, source, to.operand, *local, targets},
                targets.size(), limits);
    return true;
}

template <class T>
concept is_selectable = builtin<T> && sizeof(T) <= 8;

template <is_selectable T, class L, class X, class Sink>
bool try_launch(const expression<quantile_op<T, L>, X>& e, const box<L::rank>& part,
                const with_access<Sink, L::rank>& to, const context& limits) {
    return gpu::try_selecting(quantile_selector<T>{e.op.rule}, e, part, to, limits,
                              typename quantile_selector<T>::capacities{});
}

template <is_selectable T, class L, class X, class Sink>
bool try_launch(const expression<mode_op<T, L>, X>& e, const box<L::rank>& part, const with_access<Sink, L::rank>& to,
                const context& limits) {
    return gpu::try_selecting(mode_selector<T>{e.op.rule}, e, part, to, limits,
                              typename mode_selector<T>::capacities{});
}

template <class Op>
auto selector_of(const Op& op) {
    if constexpr (is_pool<Op>) {
        return reducing_selector<decltype(op.reducer)>{op.reducer, op.count_padding};
    } else if constexpr (std::same_as<decltype(op.rule), quantile_rule>) {
        return quantile_selector<value_of<Op>>{op.rule};
    } else {
        return mode_selector<value_of<Op>>{op.rule};
    }
}

template <class Op, class X, class List, std::size_t R, class Sink>
    requires is_selectable<value_of<X>>
bool try_launch(const expression<masked_op<Op>, X, List>& e, const box<R>& part, const with_access<Sink, R>& to,
                const context& limits) {
    const X& x = detail::get<0>(e.operands);
    const geometry<R>& windows = e.op.windows;
    const box<R> region = windows.input_region(part);
    const box<R> padded = windows.padded_region(part);
    bool fits = gpu::can_read(x, region, limits) && windows.tap_count() < index_limit;
    for (const index_t extent : padded.extents) fits = fits && extent < index_limit;
    if (!fits) return gpu::try_last_resort(e, part, to, limits);
    workspace scratch(limits);
    const auto source = gpu::source_of(x, region, scratch).operand;
    const auto selector = gpu::selector_of<Op>(e.op);
    masked_kernel<layout_of<Op>, std::remove_const_t<decltype(selector)>, std::remove_const_t<decltype(source)>, Sink>
        body{selector,   source,
             to.operand, grid<R>(gpu::narrow(part.extents)),
             {},         gpu::in_memory(detail::get<1>(e.operands), detail::operand_region<1>(e, part), scratch).data,
             e.op.runs,  narrow(windows.tap_count())};
    for (std::size_t a = 0; a < R; ++a) {
        const axis_geometry& g = windows[a];
        body.axes[a] = {narrow(g.size),
                        narrow(padded.origin[a] - region.origin[a]),
                        part.extents[a] > 1 ? narrow(g.stride) : 0,
                        divisor(narrow(g.dilation)),
                        narrow(region.extents[a]),
                        narrow(lesser(g.input + g.after, padded.origin[a] + padded.extents[a]) - region.origin[a])};
    }
    gpu::launch(body, body.targets.size(), limits);
    return true;
}

/// The weights travel as kernel arguments, so a call is still one launch.
template <bool Transposed, bool Mean, class E, std::size_t R, class Sink>
bool try_weighing(const E& e, const value_of<E>& empty, const box<R>& part, const with_access<Sink, R>& to,
                  const context& limits) {
    using T = value_of<E>;
    const auto& x = detail::get<0>(e.operands);
    const box<R> region = gpu::sources_for<Transposed>(e.op.windows, part);
    const auto local = gpu::localise_for<Transposed>(e.op.windows, part, region, false, limits, x);
    if (!local) return gpu::try_last_resort(e, part, to, limits);
    const auto shares = tap_shares<T, R>::from(std::span(*detail::get<1>(e.operands).op.list), e.op.windows,
                                               Transposed ? part : region, Transposed ? region : part, *local, Mean);
    if (!shares) return gpu::try_general(e, part, to, limits);
    workspace scratch(limits);
    const auto from = gpu::source_of(x, region, scratch);
    const weighted_fold<T, R, Transposed, Mean, false> without_zeros{{}, *shares, empty};
    if (!shares->has_zeros() && gpu::launch_of<layout_of<E>>(without_zeros, from, to, *local, limits).try_tiles())
        return true;
    const weighted_fold<T, R, Transposed, Mean, true> fold{{}, *shares, empty};
    const auto launch = gpu::launch_of<layout_of<E>>(fold, from, to, *local, limits);
    const auto blocks = launch.plan_blocks(e.op.windows.tap_count());
    if (blocks.empty()) return gpu::try_general(e, part, to, limits);
    return launch.try_blocks(blocks) || gpu::try_last_resort(e, part, to, limits);
}

template <class T, class L, bool Mean, class X, class Table, class Sink>
bool try_launch(const expression<weighted_op<T, L, Mean>, X, Table>& e, const box<L::rank>& part,
                const with_access<Sink, L::rank>& to, const context& limits) {
    return gpu::try_weighing<false, Mean>(e, e.op.value, part, to, limits);
}

template <class T, class L, bool Mean, class Dy, class Table, class Sink>
bool try_launch(const expression<weighted_spread_op<T, L, Mean>, Dy, Table>& e, const box<L::rank>& part,
                const with_access<Sink, L::rank>& to, const context& limits) {
    return gpu::try_weighing<true, Mean>(e, T{}, part, to, limits);
}

/// The values travel as kernel arguments, so nothing waits for a copy, and a captured graph holds them.
template <class T>
bool try_box(const expression<list_op<T, device_space>>& e, const box<1>& part, const context& limits,
             const strided<T, 1>& target) {
    constexpr int most_values = 256;
    for (index_t done = 0; done < part.extents[0]; done += most_values) {
        list_source<T, most_values> source{};
        const index_t count = lesser(part.extents[0] - done, most_values);
        std::copy_n(e.op.list->begin() + part.origin[0] + done, count, source.values);
        gpu::write_out(source, count, target.data + done, limits);
    }
    return true;
}

} // namespace poolx::detail::gpu
