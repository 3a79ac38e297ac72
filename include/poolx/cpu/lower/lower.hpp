// Turns a region into steps. Lowering is the only part that knows both the ops and the kernels.
#pragma once

#include <poolx/cpu/lower/lower_gradients.hpp>
#include <poolx/cpu/lower/lower_masked.hpp>
#include <poolx/cpu/lower/lower_resize.hpp>
#include <poolx/cpu/lower/lower_weighted.hpp>
#include <poolx/cpu/lower/sliding_chains.hpp>

namespace poolx::detail::host::inline POOLX_DETAIL_BUILD {

/// A node's memory, indexed by positions.
template <class X>
placed_view<value_of<X>, rank_of<X>> memory_of(const node& n) {
    return {n.memory, shape_at<rank_of<X>>(n.strides), shape_at<rank_of<X>>(n.memory_origin)};
}

template <class Op, class... X>
void lower_region(const expression<Op, X...>& fused, lowering& call) {
    [&]<std::size_t... I>(std::index_sequence<I...>) {
        if constexpr (rank_of<Op> > most_axes || ((rank_of<X> > most_axes) || ...)) {
            constexpr std::size_t R = rank_of<Op>;
            const node& n = *call.too_wide;
            const box<R> part{shape_at<R>(n.needed_origin), shape_at<R>(n.needed_extents)};
            host::fill_by_elements(fused.op, part, n.address(n.needed_origin), shape_at<R>(n.strides),
                                   host::memory_of<X>(n.inputs[I].source())...);
            if constexpr (finds_winners<Op>) {
                if (call.values == nullptr) return;
                host::fill_by_elements(
                    gather_op<value_of<operand_of<0, expression<Op, X...>>>, layout_of<Op>>{{{{}, fused.op.windows}}},
                    part, call.values->address(n.needed_origin), shape_at<R>(call.values->strides),
                    host::memory_of<Op>(n), host::memory_of<X>(n.inputs[I].source())...);
            }
        } else if constexpr (are_plain_references<X...>) {
            call.result = &host::lower_op(*call.steps, fused.op, typed<value_of<X>>{*call.operands[I]}...);
        } else if constexpr (is_map<Op>) {
            call.result =
                &host::add_chain(*call.steps, fused, call.operands, finishing_kernel_for<expression<Op, X...>>);
        } else {
            call.result = &host::lower_op(*call.steps, fused.op, typed<value_of<X>>{*call.operands[I]}...,
                                          loading_kernel_for<Op, typename X::op_type::likely_region>...);
        }
    }(std::index_sequence_for<X...>{});
}

} // namespace poolx::detail::host::inline POOLX_DETAIL_BUILD
