// Turns a region into launches. Each kind of op has one of
//
//     try_launch(e, box, sink, limits)
//     try_box(e, box, limits, memory)      if it cannot run a chain after itself
//
// that writes a box, or gives false if that is too large for the indices or the workspace. `evaluate` then halves it. A
// box of one element is never refused.
#pragma once

#include <poolx/cuda/lower/gradients.hpp>
#include <poolx/cuda/lower/pools.hpp>
#include <poolx/cuda/lower/remap.hpp>
#include <poolx/cuda/lower/statistics.hpp>
#include <poolx/cuda/lower/taps.hpp>
#include <poolx/graph/region.hpp>

namespace poolx::detail::gpu {

/// Whether an op's kernels can run the maps that follow it.
template <class Op>
inline constexpr bool runs_a_chain =
    (requires(const Op& op) { op.windows; } && !finds_winners<Op>) || requires(const Op& op) { op.grid; };

template <class Op>
inline constexpr bool is_list = false;
template <class T, class Space>
inline constexpr bool is_list<list_op<T, Space>> = true;

/// Whether an op's kernels compute such an operand as they read it.
template <class Op, class Operand>
inline constexpr bool reads_in_place =
    (runs_a_chain<Op> || finds_winners<Op> || is_map<Op> || is_extension<Op> || reindexes<reindexing::slice, Op>) &&
    (is_source<Operand> || reindexes<reindexing::slice, Operand> || is_list<Operand>);

/// The leaves of a chain that may be the results of a window op.
template <class E>
inline constexpr int window_leaves = is_made_here<E, true> ? 1 : 0;
template <class F, class T, class L, class... X>
inline constexpr int window_leaves<expression<map_op<F, T, L>, X...>> = (0 + ... + window_leaves<X>);

template <std::size_t I = 0, class E>
const auto& window_leaf(const E& e) {
    if constexpr (is_reference<E>) {
        return e;
    } else if constexpr (window_leaves<operand_of<I, E>> > 0) {
        return gpu::window_leaf(detail::get<I>(e.operands));
    } else {
        return gpu::window_leaf<I + 1>(e);
    }
}

template <class E, std::size_t R, class Sink>
bool try_launch(const E& e, const box<R>& part, const with_access<Sink, R>& to, const context& limits) {
    if constexpr (is_source<typename E::op_type>) {
        // With several, most would be stored anyway, and each would cost nvcc a set of kernels.
        if constexpr (window_leaves<E> == 1) {
            const auto& leaf = gpu::window_leaf(e);
            using region = typename std::remove_cvref_t<decltype(leaf.op)>::likely_region;
            if (const node& n = leaf.op.target->source(); !n.is_made && n.signature == &type_tag<region>) {
                if (!gpu::can_read<true>(e, part, limits)) return false;
                workspace scratch(limits);
                access<R> memory = to.memory;
                const auto chain = source_builder<R>(scratch, memory).template of<true>(e, part);
                using sink = chain_sink<std::remove_const_t<decltype(chain)>, Sink>;
                return gpu::try_launch(static_cast<const region_node<region>&>(n).region, part,
                                       with_access<sink, R>{{chain, to.operand}, memory}, limits);
            }
        }
        if (!gpu::can_read(e, part, limits)) return false;
        workspace scratch(limits);
        gpu::launch_map(gpu::source_of(e, part, scratch), to, part.extents, limits);
        return true;
    } else {
        return gpu::try_general(e, part, to, limits);
    }
}

template <class E, std::size_t R, class T>
bool try_box(const E& e, const box<R>& part, const context& limits, const strided<T, R>& target) {
    if constexpr (is_reference<E>) {
        gpu::copy(part.extents, *gpu::find_in_memory(e, part.origin), target, limits);
        return true;
    } else {
        return target.can_index(part.extents) && gpu::try_launch(e, part, gpu::sink_of(part.extents, target), limits);
    }
}

/// What `node::emit` is given: a box, and where it and any winners' values go.
struct launching {
    const context& limits;
    const index_t* origin;
    const index_t* extents;
    void* target;
    const index_t* strides;
    const node* values = nullptr;
};

template <class E, std::size_t R, class... T>
POOLX_DETAIL_BOOKKEEPING void evaluate(const E& e, const box<R>& part, const context& limits,
                                       const strided<T, R>&... target) {
    const index_t count = detail::volume(part.extents);
    if (count == 0) return;
    if constexpr (only_shifts<typename E::op_type>) {
        gpu::evaluate(detail::get<0>(e.operands), detail::operand_region<0>(e, part), limits, target...);
    } else {
        if constexpr (is_reference<E>) {
            if (const node& n = e.op.target->source(); !n.is_made) {
                launching call{limits, part.origin.begin(), part.extents.begin(), target.data...,
                               target.strides.begin()...};
                return n.emit(&call);
            }
        }
        if (limits.can_index(count) && gpu::try_box(e, part, limits, target...)) return;
        for (const box<R>& half : gpu::halve(part, gpu::outermost_axis(part.extents)))
            gpu::evaluate(e, half, limits, target.from(detail::minus(half.origin, part.origin))...);
    }
}

template <class Region>
void launch_region(const Region& region, const launching& call) {
    constexpr std::size_t R = rank_of<Region>;
    const box<R> part{shape_at<R>(call.origin), shape_at<R>(call.extents)};
    const strided<value_of<Region>, R> target{static_cast<value_of<Region>*>(call.target), shape_at<R>(call.strides)};
    if constexpr (finds_winners<typename Region::op_type>) {
        using value = value_of<operand_of<0, Region>>;
        if (call.values != nullptr)
            return gpu::evaluate(region, part, call.limits, target, gpu::memory_of<value>(*call.values, part.origin));
    }
    gpu::evaluate(region, part, call.limits, target);
}

} // namespace poolx::detail::gpu
