// Turns the operands of a region into sources. Element-wise ops and broadcasts are computed in registers; any other
// node, and memory that is not packed, is staged in the workspace first.
#pragma once

#include <poolx/cuda/kernels/sources.hpp>
#include <poolx/cuda/runtime/workspace.hpp>
#include <poolx/kinds/map.hpp>
#include <poolx/kinds/reindex.hpp>

#include <optional>

namespace poolx::detail::gpu {

/// Writes a box of e to `target`, which starts at the box's origin. Defined in evaluate.hpp.
template <class E, std::size_t R, class... T>
void evaluate(const E& e, const box<R>& part, const context& limits, const strided<T, R>&... target);

template <class Op>
inline constexpr bool is_constant = false;
template <class T, class L, class Space>
inline constexpr bool is_constant<constant_op<T, L, Space>> = true;

/// Its boxes are boxes of its operand.
template <class Op>
concept only_shifts = reindexes<reindexing::slice, Op> || reindexes<reindexing::placed, Op>;

template <class Op>
concept only_repeats = reindexes<reindexing::broadcast, Op> || reindexes<reindexing::per_channel, Op>;

template <class Op>
concept is_source = is_map<Op> || is_constant<Op> || only_repeats<Op>;

template <class E>
std::optional<strided<const value_of<E>, rank_of<E>>> find_in_memory(const E& e, const shape_of<E>& position) {
    if constexpr (is_reference<E>) {
        const node& n = e.op.target->source();
        if (n.is_made) return gpu::memory_of<const value_of<E>>(n, position);
    } else if constexpr (only_shifts<typename E::op_type>) {
        return gpu::find_in_memory(detail::get<0>(e.operands), detail::plus(position, e.op.shift));
    }
    return std::nullopt;
}

/// Whether any box of it may be read, and not only those that the graph's bounds have asked for.
inline bool can_give_all(const node& n) {
    bool can = n.is_made ? n.holds_all : !n.facts.is_placed;
    for (const edge& input : reads_of(n)) can = can && can_give_all(input.source());
    return can;
}

template <class E>
bool can_give_all(const E& e) {
    bool can = true;
    if constexpr (is_reference<E>) can = gpu::can_give_all(std::as_const(e.op.target->source()));
    detail::for_each_operand(e, [&](auto i) { can = can && gpu::can_give_all(detail::get<i()>(e.operands)); });
    return can;
}

/// Whether `packed` stays within the workspace cap.
template <class E>
bool can_pack(const E& e, const box_of<E>& part, const context& limits) {
    const auto own = gpu::find_in_memory(e, part.origin);
    return (own && own->is_packed(part.extents)) || limits.can_stage<value_of<E>>(detail::volume(part.extents));
}

/// A box of e as dense, aligned elements: its own, or else staged ones.
template <class E>
const value_of<E>* packed(const E& e, const box_of<E>& part, workspace& scratch) {
    const auto own = gpu::find_in_memory(e, part.origin);
    if (own && own->is_packed(part.extents)) return own->data;
    auto* staged = scratch.take<value_of<E>>(detail::volume(part.extents));
    gpu::evaluate(e, part, scratch.limits(), gpu::dense(staged, part.extents));
    return staged;
}

/// Whether `source_of` stays within the limits.
template <class E>
bool can_read(const E& e, const box_of<E>& part, const context& limits) {
    using Op = typename E::op_type;
    if (!limits.can_index(detail::volume(part.extents))) return false;
    if constexpr (only_shifts<Op> || is_source<Op>) {
        bool fits = true;
        detail::for_each_operand(e, [&](auto i) {
            const auto& x = detail::get<i()>(e.operands);
            const auto region = detail::operand_region<i()>(e, part);
            fits = fits && (only_repeats<Op> ? gpu::can_pack(x, region, limits) : gpu::can_read(x, region, limits));
        });
        return fits;
    } else {
        return gpu::can_pack(e, part, limits);
    }
}

template <class E>
auto source_of(const E& e, const box_of<E>& part, workspace& scratch);

template <class E, std::size_t... I>
auto map_source_of(const E& e, const box_of<E>& part, workspace& scratch, std::index_sequence<I...> /*operands*/) {
    using F = decltype(e.op.function);
    static_assert(!std::is_pointer_v<F>, "poolx: a function's address means nothing on the GPU; give map a functor");
    static_assert(!owns_memory<F>, "poolx: a functor's bytes are copied to the GPU, so it cannot own memory");
    return map_source<F, value_of<E>, decltype(gpu::source_of(detail::get<I>(e.operands), part, scratch))...>{
        e.op.function, {{gpu::source_of(detail::get<I>(e.operands), part, scratch)}...}};
}

template <class T, std::size_t R>
broadcast_source<T, R> broadcast_of(const T* values, const shape<R>& extents, const shape<R>& strides) {
    broadcast_source<T, R> source{values, {}, {}, 1, false};
    point<R> all;
    bool goes_on = true;
    for (std::size_t axis = R; axis-- > 0;) {
        all.along[axis] = narrow(extents[axis]);
        source.strides.along[axis] = narrow(strides[axis]);
        if (extents[axis] == 1) continue;
        if (source.run == 1) source.run_repeats = strides[axis] == 0;
        goes_on = goes_on && source.run_repeats == (strides[axis] == 0);
        if (goes_on) source.run *= narrow(extents[axis]);
    }
    source.positions = grid<R>(all);
    return source;
}

/// For a box that is not empty.
template <class E>
auto source_of(const E& e, const box_of<E>& part, workspace& scratch) {
    using Op = typename E::op_type;
    if constexpr (only_shifts<Op>) {
        return gpu::source_of(detail::get<0>(e.operands), detail::operand_region<0>(e, part), scratch);
    } else if constexpr (is_map<Op>) {
        return gpu::map_source_of(e, part, scratch, std::make_index_sequence<E::arity>{});
    } else if constexpr (is_constant<Op>) {
        return constant_source<value_of<E>, 1>{{{e.op.value}}};
    } else if constexpr (only_repeats<Op>) {
        const auto region = detail::operand_region<0>(e, part);
        const value_of<E>* values = gpu::packed(detail::get<0>(e.operands), region, scratch);
        if constexpr (reindexes<reindexing::broadcast, Op>) {
            return gpu::broadcast_of(values, part.extents, e.op.strides_over(detail::dense_strides(region.extents)));
        } else {
            constexpr std::size_t channel = layout_of<E>::channel_axis;
            return channel_source<value_of<E>>{values, divisor(narrow(part.extents[channel])),
                                               divisor(narrow(detail::dense_strides(part.extents)[channel]))};
        }
    } else {
        return packed_source<value_of<E>>{gpu::packed(e, part, scratch)};
    }
}

} // namespace poolx::detail::gpu
