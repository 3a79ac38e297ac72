// Turns the operands of a region into sources. Maps, broadcasts, slices and borders are computed in registers, and
// memory is read where it lies. Any other node is first staged in the workspace.
#pragma once

#include <poolx/cuda/kernels/map_kernel.hpp>
#include <poolx/cuda/operands/border_source.hpp>
#include <poolx/kinds/map.hpp>
#include <poolx/kinds/reindex.hpp>

namespace poolx::detail::gpu {

/// Writes a box of e to `target`, which starts at the box's origin. Defined in evaluate.hpp.
template <class E, std::size_t R, class... T>
POOLX_DETAIL_BOOKKEEPING void evaluate(const E& e, const box<R>& part, const context& limits,
                                       const strided<T, R>&... target);

template <class Op>
inline constexpr bool is_constant = false;
template <class T, class L, class Space>
inline constexpr bool is_constant<constant_op<T, L, Space>> = true;

template <class Op>
inline constexpr bool is_extension = false;
template <class T, class L>
inline constexpr bool is_extension<extend_op<T, L>> = true;

/// Its boxes are boxes of its operand.
template <class Op>
concept only_shifts = reindexes<reindexing::slice, Op> || reindexes<reindexing::placed, Op>;

template <class Op>
concept only_repeats = reindexes<reindexing::broadcast, Op> || reindexes<reindexing::per_channel, Op>;

template <class Op>
concept is_source = is_map<Op> || is_constant<Op> || only_repeats<Op> || is_extension<Op>;

/// A leaf that stands for the results of the kernel that runs this chain.
template <class E, bool IsChain>
concept is_made_here = IsChain && is_reference<E> && !std::is_void_v<typename E::op_type::likely_region>;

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

/// Whether `in_memory` stays within the workspace cap.
template <class E>
bool can_have_in_memory(const E& e, const box_of<E>& part, const context& limits) {
    return limits.can_stage<value_of<E>>(detail::volume(part.extents)) || gpu::find_in_memory(e, part.origin);
}

/// A box of e: where it lies, or else staged.
template <class E>
strided<const value_of<E>, rank_of<E>> in_memory(const E& e, const box_of<E>& part, workspace& scratch) {
    if (detail::volume(part.extents) == 0) return {nullptr, {}};
    if (const auto own = gpu::find_in_memory(e, part.origin)) return *own;
    const auto staged = gpu::dense(scratch.take<value_of<E>>(detail::volume(part.extents)), part.extents);
    gpu::evaluate(e, part, scratch.limits(), staged);
    return {staged.data, staged.strides};
}

template <class E>
bool can_index_in_memory(const E& e, const box_of<E>& part, const context& limits) {
    const auto own = gpu::find_in_memory(e, part.origin);
    return own ? own->can_index(part.extents) : limits.can_stage<value_of<E>>(detail::volume(part.extents));
}

/// Whether `source_of` stays within the limits.
template <bool IsChain = false, class E>
bool can_read(const E& e, const box_of<E>& part, const context& limits) {
    using Op = typename E::op_type;
    if (is_made_here<E, IsChain> || detail::volume(part.extents) == 0) return true;
    if (!limits.can_index(detail::volume(part.extents))) return false;
    if constexpr (only_shifts<Op> || is_source<Op>) {
        bool fits = true;
        detail::for_each_operand(e, [&](auto i) {
            const auto& x = detail::get<i()>(e.operands);
            const auto region = detail::operand_region<i()>(e, part);
            for (const index_t extent : region.extents)
                fits = fits && (!is_extension<Op> || extent <= border_axis::most_cells);
            fits = fits && (only_repeats<Op> ? gpu::can_index_in_memory(x, region, limits)
                                             : gpu::can_read < IsChain && is_map < Op >> (x, region, limits));
        });
        return fits;
    } else {
        return gpu::can_index_in_memory(e, part, limits);
    }
}

/// Makes sources, and notes what their memory allows.
template <std::size_t R>
class source_builder {
public:
    source_builder(workspace& scratch, access<R>& memory) : scratch_(scratch), memory_(memory) {}

    template <bool IsChain = false, class E>
    auto of(const E& e, const box<R>& part) {
        using Op = typename E::op_type;
        if constexpr (is_made_here<E, IsChain>) {
            return made_source<value_of<E>>{};
        } else if constexpr (only_shifts<Op>) {
            return of(detail::get<0>(e.operands), detail::operand_region<0>(e, part));
        } else if constexpr (is_map<Op>) {
            return of_map<IsChain>(e, part, std::make_index_sequence<E::arity>{});
        } else if constexpr (is_constant<Op>) {
            return constant_source<value_of<E>>{e.op.value};
        } else if constexpr (is_extension<Op>) {
            return of_extension(e, part);
        } else if constexpr (only_repeats<Op>) {
            const auto values =
                gpu::in_memory(detail::get<0>(e.operands), detail::operand_region<0>(e, part), scratch_);
            const strided<const value_of<E>, R> repeated{values.data, e.op.strides_over(values.strides)};
            if constexpr (reindexes<reindexing::per_channel, Op>) {
                constexpr std::size_t channel = layout_of<E>::channel_axis;
                const auto source = of_memory < channel + 1 != R > (repeated, part.extents);
                return channel_source<value_of<E>, channel>{source.data, source.strides[channel]};
            } else {
                return of_memory<true>(repeated, part.extents);
            }
        } else {
            return of_memory<false>(gpu::in_memory(e, part, scratch_), part.extents);
        }
    }

    template <bool MayRepeat, class T>
    memory_source<T, R, MayRepeat> of_memory(const strided<const T, R>& values, const shape<R>& extents) {
        memory_source<T, R, MayRepeat> source{values.data, gpu::local_strides(values, extents)};
        if (MayRepeat && values.strides[R - 1] == 0) source.strides[R - 1] = 0;
        memory_.note(source.data, sizeof(T), source.strides, MayRepeat);
        return source;
    }

private:
    template <bool IsChain, class E, std::size_t... I>
    auto of_map(const E& e, const box<R>& part, std::index_sequence<I...> /*operands*/) {
        using F = decltype(e.op.function);
        static_assert(!std::is_pointer_v<F>,
                      "poolx: a function's address means nothing on the GPU; give map a functor");
        static_assert(!owns_memory<F>, "poolx: a functor's bytes are copied to the GPU, so it cannot own memory");
        return map_source<F, value_of<E>, decltype(of<IsChain>(detail::get<I>(e.operands), part))...>{
            e.op.function, {{of<IsChain>(detail::get<I>(e.operands), part)}...}};
    }

    template <class E>
    auto of_extension(const E& e, const box<R>& part) {
        const box<R> region = detail::operand_region<0>(e, part);
        const auto inner = of(detail::get<0>(e.operands), region);
        const extended_axis* borders = e.op.borders.axes;
        border_source<std::remove_const_t<decltype(inner)>, R> source{
            inner, {}, e.op.value, borders[0].is_constant, detail::volume(region.extents) == 0};
        for (std::size_t a = 0; a < R && !source.reads_nothing; ++a)
            source.axes[a] = border_axis(borders[a], part.origin[a], {region.origin[a], region.extents[a]});
        memory_.forbid_joins();
        if (borders[R - 1].extent() > borders[R - 1].input) memory_.forbid_packets();
        return source;
    }

    workspace& scratch_;
    access<R>& memory_;
};

template <class E, std::size_t R>
auto source_of(const E& e, const box<R>& part, workspace& scratch) {
    access<R> memory;
    const auto source = source_builder<R>(scratch, memory).of(e, part);
    return with_access<std::remove_const_t<decltype(source)>, R>{source, memory};
}

/// Two operands' elements side by side.
template <class A, class B, std::size_t R>
auto source_of(const A& a, const B& b, const box<R>& part, workspace& scratch) {
    access<R> memory;
    source_builder<R> sources(scratch, memory);
    const auto first = sources.of(a, part);
    const auto source = gpu::side_by_side(first, sources.of(b, part));
    return with_access<std::remove_const_t<decltype(source)>, R>{source, memory};
}

} // namespace poolx::detail::gpu
