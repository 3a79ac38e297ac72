// Runs any op through its `at`, one element for each thread.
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

/// What is in memory is read in place, whatever its strides.
template <class E>
region_view<value_of<E>, layout_of<E>> region_of(const E& e, const box_of<E>& part, workspace& scratch) {
    const auto strides = detail::dense_strides(part.extents);
    if (detail::volume(part.extents) == 0) return {nullptr, strides, 0};
    if (const auto own = gpu::find_in_memory(e, part.origin))
        return {own->data, own->strides, detail::dot(part.origin, own->strides)};
    return {gpu::packed(e, part, scratch), strides, detail::dot(part.origin, strides)};
}

/// Whether `region_of` stays within the cap for every operand. One element is computed whatever it needs.
template <class E>
bool can_reach_operands(const E& e, const box_of<E>& part, const context& limits) {
    bool fits = true;
    detail::for_each_operand(e, [&](auto i) {
        const auto& x = detail::get<i()>(e.operands);
        const auto region = detail::operand_region<i()>(e, part);
        fits = fits && (detail::volume(region.extents) == 0 || gpu::find_in_memory(x, region.origin) ||
                        gpu::can_pack(x, region, limits));
    });
    return fits || detail::volume(part.extents) == 1;
}

template <class E>
struct general_kernel {
    static constexpr const char* name = "general";

    E e;
    box_grid<rank_of<E>> positions;
    value_of<E>* target;

    POOLX_DETAIL_DEVICE void operator()(int thread) const {
        gpu::require_device_type(target[thread]);
        target[thread] = e[positions(thread)];
    }
};

template <class Op, class... X, std::size_t... I>
auto on_regions(const expression<Op, X...>& e, const box_of<Op>& part, workspace& scratch,
                std::index_sequence<I...> /*operands*/) {
    return expression<Op, region_view<value_of<X>, layout_of<X>>...>{
        e.op, {{gpu::region_of(detail::get<I>(e.operands), detail::operand_region<I>(e, part), scratch)}...}};
}

template <class E>
bool try_general(const E& e, const box_of<E>& part, const context& limits, value_of<E>* target) {
    if (!gpu::can_reach_operands(e, part, limits)) return false;
    workspace scratch(limits);
    auto staged = gpu::on_regions(e, part, scratch, std::make_index_sequence<E::arity>{});
    const box_grid<rank_of<E>> positions(part);
    gpu::launch(general_kernel<decltype(staged)>{staged, positions, target}, positions.size(), limits);
    return true;
}

} // namespace poolx::detail::gpu
