// What kernels read. A source gives the elements of one box by their row-major index, with
//
//     read<N>(index)      N adjacent elements; the index is a multiple of N
//     pinned<N>(index)    a source that is quicker for a thread which stays in the channels of these elements
//
// It knows no rank or layout, so one kernel serves them all. Element-wise nodes are computed in
// registers; any other node, and a view that is not packed, is staged in the workspace first.
#pragma once

#include <poolx/cuda/kernels/device_checks.hpp>
#include <poolx/cuda/runtime/workspace.hpp>
#include <poolx/detail/ops/broadcast_ops.hpp>
#include <poolx/detail/ops/channel_ops.hpp>
#include <poolx/detail/ops/remap_ops.hpp>

namespace poolx::detail::gpu {

/// Writes a box of e to `target`, which starts at the box's origin. Defined in evaluate.hpp.
template <class E, std::size_t R, class... T>
void evaluate(const E& e, const box<R>& part, const context& limits, const strided<T, R>&... target);

template <class T>
struct packed_source {
    using value_type = T;

    const T* data;

    template <int N>
    POOLX_DETAIL_DEVICE packet<T, N> read(int index) const {
        gpu::require_device_type(data[index]);
        return gpu::load<N>(data + index);
    }
    template <int N>
    POOLX_DETAIL_DEVICE packed_source pinned(int /*index*/) const {
        return *this;
    }
};

/// The same packet everywhere.
template <class T, int Lanes>
struct constant_source {
    using value_type = T;

    packet<T, Lanes> values;

    template <int N>
    POOLX_DETAIL_DEVICE packet<T, N> read(int /*index*/) const {
        packet<T, N> same;
        POOLX_DETAIL_DEVICE_UNROLL()
        for (int l = 0; l < N; ++l) same.lane[l] = values.lane[l % Lanes];
        return same;
    }
    template <int N>
    POOLX_DETAIL_DEVICE constant_source pinned(int /*index*/) const {
        return *this;
    }
};

template <class T, index_t Capacity>
struct list_source {
    using value_type = T;

    alignas(packet_bytes) T values[Capacity];

    template <int N>
    POOLX_DETAIL_DEVICE packet<T, N> read(int index) const {
        return gpu::load<N>(values + index);
    }
};

template <class T>
using zero_source = constant_source<T, 1>;

template <class F, class T, class... Source>
struct map_source {
    using value_type = T;

    F function;
    pack<Source...> operands;

    template <int N>
    POOLX_DETAIL_DEVICE packet<T, N> read(int index) const {
        const auto values = read<N>(index, std::index_sequence_for<Source...>{});
        gpu::require_device_type(values.lane[0]);
        return values;
    }

    template <int N, std::size_t... I>
    POOLX_DETAIL_DEVICE packet<T, N> read(int index, std::index_sequence<I...> /*operands*/) const {
        return gpu::each_lane(
            [this](const auto&... x) {
                gpu::require_device_cast(function, x...);
                return detail::rounded<T>(function(x...));
            },
            detail::get<I>(operands).template read<N>(index)...);
    }

    template <int N>
    POOLX_DETAIL_DEVICE auto pinned(int index) const {
        return pinned<N>(index, std::index_sequence_for<Source...>{});
    }
    template <int N, std::size_t... I>
    POOLX_DETAIL_DEVICE auto pinned(int index, std::index_sequence<I...> /*operands*/) const {
        return map_source<F, T, decltype(detail::get<I>(operands).template pinned<N>(index))...>{
            function, {{detail::get<I>(operands).template pinned<N>(index)}...}};
    }
};

/// One value for each channel.
template <class T>
struct channel_source {
    using value_type = T;

    const T* values;
    divisor channels;
    /// How many adjacent elements share a channel.
    divisor run;

    template <int N>
    POOLX_DETAIL_DEVICE packet<T, N> read(int index) const {
        if (N > 1 && run.value() == 1 && channels.value() % N == 0)
            return gpu::load<N>(values + channels.remainder(index));
        packet<T, N> each;
        each.lane[0] = values[channel(index)];
        POOLX_DETAIL_DEVICE_UNROLL()
        for (int l = 1; l < N; ++l) each.lane[l] = run.value() % N == 0 ? each.lane[0] : values[channel(index + l)];
        return each;
    }
    template <int N>
    POOLX_DETAIL_DEVICE constant_source<T, N> pinned(int index) const {
        return {read<N>(index)};
    }

    POOLX_DETAIL_DEVICE int channel(int index) const { return channels.remainder(run.quotient(index)); }
};

template <class Op>
inline constexpr bool is_map = false;
template <class F, class T, class L>
inline constexpr bool is_map<map_op<F, T, L>> = true;

template <class Op>
inline constexpr bool is_constant = false;
template <class T, class L, class Space>
inline constexpr bool is_constant<zeros_op<T, L, Space>> = true;
template <class T, class L, class Space>
inline constexpr bool is_constant<constant_op<T, L, Space>> = true;

template <class Op>
inline constexpr bool is_per_channel = false;
template <class T, class L>
inline constexpr bool is_per_channel<per_channel_op<T, L>> = true;

template <class E>
concept alias_node = node<E> && only_renames<typename E::op_type>;

template <class E>
concept fused_node = node<E> && (is_map<typename E::op_type> || is_bias<typename E::op_type> ||
                                 is_constant<typename E::op_type> || is_per_channel<typename E::op_type>);

/// Whether `packed` stays within the workspace cap.
template <class E>
bool can_pack(const E& e, const box_of<E>& part, const context& limits) {
    if constexpr (alias_node<E>) {
        return gpu::can_pack(detail::get<0>(e.operands), detail::operand_region<0>(e, part), limits);
    } else {
        if constexpr (!node<E>) {
            if (gpu::elements_of(e).from(part.origin).is_packed(part.extents)) return true;
        }
        return limits.can_stage<value_of<E>>(detail::volume(part.extents));
    }
}

/// A box of e as dense, aligned elements: its own, or else staged ones.
template <class E>
const value_of<E>* packed(const E& e, const box_of<E>& part, workspace& scratch) {
    if constexpr (alias_node<E>) {
        return gpu::packed(detail::get<0>(e.operands), detail::operand_region<0>(e, part), scratch);
    } else {
        if constexpr (!node<E>) {
            const auto own = gpu::elements_of(e).from(part.origin);
            if (own.is_packed(part.extents)) return own.data;
        }
        auto* staged = scratch.take<value_of<E>>(detail::volume(part.extents));
        gpu::evaluate(e, part, scratch.limits(), gpu::dense(staged, part.extents));
        return staged;
    }
}

/// Whether `source_of` stays within the limits.
template <class E>
bool can_read(const E& e, const box_of<E>& part, const context& limits) {
    if (!limits.can_index(detail::volume(part.extents))) return false;
    if constexpr (alias_node<E> || fused_node<E>) {
        bool fits = true;
        detail::for_each_operand(e, [&](auto i) {
            const auto& x = detail::get<i()>(e.operands);
            const auto region = detail::operand_region<i()>(e, part);
            const bool is_offsets = (is_bias<typename E::op_type> && i() == 1) || is_per_channel<typename E::op_type>;
            fits = fits && (is_offsets ? gpu::can_pack(x, region, limits) : gpu::can_read(x, region, limits));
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

template <std::size_t I, class E>
channel_source<value_of<E>> channels_of(const E& e, const box_of<E>& part, workspace& scratch) {
    constexpr std::size_t channel = layout_of<E>::channel_axis;
    return {gpu::packed(detail::get<I>(e.operands), detail::operand_region<I>(e, part), scratch),
            divisor(narrow(part.extents[channel])), divisor(narrow(detail::dense_strides(part.extents)[channel]))};
}

/// For a box that is not empty.
template <class E>
auto source_of(const E& e, const box_of<E>& part, workspace& scratch) {
    if constexpr (alias_node<E>) {
        return gpu::source_of(detail::get<0>(e.operands), detail::operand_region<0>(e, part), scratch);
    } else if constexpr (!fused_node<E>) {
        return packed_source<value_of<E>>{gpu::packed(e, part, scratch)};
    } else if constexpr (is_map<typename E::op_type>) {
        return gpu::map_source_of(e, part, scratch, std::make_index_sequence<E::arity>{});
    } else if constexpr (is_bias<typename E::op_type>) {
        auto operand = gpu::source_of(detail::get<0>(e.operands), part, scratch);
        return map_source<plus_fn, value_of<E>, decltype(operand), channel_source<value_of<E>>>{
            {}, {{operand}, {gpu::channels_of<1>(e, part, scratch)}}};
    } else if constexpr (is_per_channel<typename E::op_type>) {
        return gpu::channels_of<0>(e, part, scratch);
    } else {
        return constant_source<value_of<E>, 1>{{{e[part.origin]}}};
    }
}

} // namespace poolx::detail::gpu
