// Lowers the ops that follow one tap of each window.
#pragma once

#include <poolx/cuda/lower/overlapping.hpp>
#include <poolx/cuda/operands/tap_sources.hpp>

namespace poolx::detail::gpu {

template <class F, class X, std::size_t R, class Sink>
void launch_per_window(const F& function, const X& x, const box<R>& part, const with_access<Sink, R>& to,
                       workspace& scratch) {
    const auto given = gpu::source_of(x, part, scratch);
    with_access<per_window_source<F, decltype(given.operand)>, R> from{{function, given.operand}, given.memory};
    from.memory.forbid_joins();
    gpu::launch_map(from, to, part.extents, scratch.limits());
}

/// make_source(region, scratch) gives what is read at the taps. It may read the operands v.
template <class E, std::size_t R, class Sink, class MakeSource, class... V>
bool try_following(const E& e, const box<R>& part, const with_access<Sink, R>& to, const context& limits,
                   const MakeSource& make_source, const V&... v) {
    const geometry<R>& windows = e.op.windows;
    if (windows.tap_count() >= index_limit) return gpu::try_general(e, part, to, limits);
    const auto& taps = detail::get<0>(e.operands);
    const box<R> region = gpu::sources_for<false>(windows, part);
    const bool fits = detail::volume(region.extents) <= index_limit && gpu::can_read(taps, part, limits);
    const auto local = fits ? gpu::localise_for<false>(windows, part, region, false, limits, v...) : std::nullopt;
    if (!local) return gpu::try_last_resort(e, part, to, limits);
    workspace scratch(limits);
    element_at_tap<decltype(make_source(region, scratch)), R> follow{make_source(region, scratch), *local, {}, {}};
    for (std::size_t a = 0; a < R; ++a) {
        follow.sizes[a] = divisor(narrow(windows[a].size));
        if ((*local)[a].form == local_axis::kind::lone)
            follow.skipped[a] = narrow(windows[a].tap_at(part.origin[a], region.origin[a]));
    }
    gpu::launch_per_window(follow, taps, part, to, scratch);
    return true;
}

template <class T, class L, class Taps, class V, class Sink>
bool try_launch(const expression<gather_op<T, L>, Taps, V>& e, const box<L::rank>& part,
                const with_access<Sink, L::rank>& to, const context& limits) {
    const V& v = detail::get<1>(e.operands);
    const auto values = [&](const box<L::rank>& region, workspace& scratch) {
        return gpu::source_of(v, region, scratch).operand;
    };
    return gpu::try_following(e, part, to, limits, values, v);
}

template <class L, class Taps, class Sink>
bool try_launch(const expression<tap_to_index_op<L>, Taps>& e, const box<L::rank>& part,
                const with_access<Sink, L::rank>& to, const context& limits) {
    const auto indices = [&](const box<L::rank>& region, workspace& /*scratch*/) {
        return index_source<L::rank>{region.origin, detail::spatial_strides<L>(e.op.windows.input())};
    };
    return gpu::try_following(e, part, to, limits, indices);
}

template <class L, class Indices, class Sink>
bool try_launch(const expression<index_to_tap_op<L>, Indices>& e, const box<L::rank>& part,
                const with_access<Sink, L::rank>& to, const context& limits) {
    box<L::rank> planes = part;
    shape<L::spatial_rank> extents;
    for (std::size_t s = 0, a = L::first_spatial_axis; s < L::spatial_rank; ++s, ++a) {
        planes.origin[a] = 0;
        planes.extents[a] = extents[s] = e.op.windows[a].input;
    }
    const auto local =
        detail::volume(extents) <= index_limit / 2 ? gpu::localise(e.op.windows, planes, part, false) : std::nullopt;
    if (!local) return gpu::try_general(e, part, to, limits);
    if (!gpu::can_read(detail::get<0>(e.operands), part, limits)) return false;
    workspace scratch(limits);
    gpu::launch_per_window(tap_at_index<L>{*local, grid<L::spatial_rank>(gpu::narrow(extents))},
                           detail::get<0>(e.operands), part, to, scratch);
    return true;
}

} // namespace poolx::detail::gpu
