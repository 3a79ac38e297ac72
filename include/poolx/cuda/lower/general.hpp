// Runs any op through its `at`, one element for each thread: kinds that have no kernel, and what is beyond their
// kernels.
#pragma once

#include <poolx/cuda/lower/sources.hpp>

namespace poolx::detail::gpu {

/// A box of an operand, indexed by positions in the whole.
template <class T, class L>
struct region_view {
    using value_type = T;
    using layout_type = L;
    using memory_space = device_space;
    static constexpr bool has_elements = true;
    static constexpr std::size_t named_ops = 1;

    const T* data;
    shape<L::rank> strides;
    index_t origin_offset;

    POOLX_HOST_DEVICE const T& operator[](const shape<L::rank>& position) const {
        return data[detail::dot(position, strides) - origin_offset];
    }
};

template <class E>
region_view<value_of<E>, layout_of<E>> view_of_region(const E& e, const box_of<E>& part, workspace& scratch) {
    const auto memory = gpu::in_memory(e, part, scratch);
    return {memory.data, memory.strides, detail::dot(part.origin, memory.strides)};
}

/// Whether `in_memory` stays within the cap for every operand. One element is computed whatever it needs.
template <class E>
bool can_reach_operands(const E& e, const box_of<E>& part, const context& limits) {
    bool fits = true;
    detail::for_each_operand(e, [&](auto i) {
        fits =
            fits && gpu::can_have_in_memory(detail::get<i()>(e.operands), detail::operand_region<i()>(e, part), limits);
    });
    return fits || detail::volume(part.extents) == 1;
}

template <class E, class Sink>
struct general_kernel {
    static constexpr const char* name = "general";

    E e;
    Sink sink;
    shape_of<E> origin;
    grid<rank_of<E>> positions;

    POOLX_DETAIL_DEVICE void operator()(int thread) const {
        const auto position = positions(thread);
        const packet<value_of<E>, 1> value{{e[gpu::in_whole(position, origin)]}};
        gpu::require_device_type(value.lane[0]);
        gpu::write_at(sink, position, value);
    }
};

template <class Op, class... X, std::size_t... I>
auto on_regions(const expression<Op, X...>& e, const box_of<Op>& part, workspace& scratch,
                std::index_sequence<I...> /*operands*/) {
    return expression<Op, region_view<value_of<X>, layout_of<X>>...>{
        e.op, {{gpu::view_of_region(detail::get<I>(e.operands), detail::operand_region<I>(e, part), scratch)}...}};
}

template <class E, class Sink, std::size_t R>
bool try_general(const E& e, const box<R>& part, const with_access<Sink, R>& to, const context& limits) {
    if (!gpu::can_reach_operands(e, part, limits)) return false;
    workspace scratch(limits);
    auto staged = gpu::on_regions(e, part, scratch, std::make_index_sequence<E::arity>{});
    const grid<R> positions(gpu::narrow(part.extents));
    gpu::launch(general_kernel<decltype(staged), Sink>{staged, to.operand, part.origin, positions}, positions.size(),
                limits);
    return true;
}

/// For a box that is too large for an op's kernels: it is cut, down to one element.
template <class E, class Sink, std::size_t R>
bool try_last_resort(const E& e, const box<R>& part, const with_access<Sink, R>& to, const context& limits) {
    return detail::volume(part.extents) == 1 && gpu::try_general(e, part, to, limits);
}

} // namespace poolx::detail::gpu
