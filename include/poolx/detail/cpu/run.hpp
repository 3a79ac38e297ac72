#pragma once

#include <poolx/detail/ops/window_ops.hpp>
#include <poolx/executor.hpp>

namespace poolx::detail {
inline namespace POOLX_DETAIL_BUILD {

template <class T, class L, class E>
void evaluate_into(const tensor_view<T, L>& destination, const E& e, const cpu& /*executor*/) {
    shape<L::rank> position;
    for (bool more = e.size() > 0; more; more = detail::advance(position, e.shape()))
        destination[position] = e[position];
}

template <class T, class Tap, class L, class E>
void evaluate_with_winners(const tensor_view<T, L>& y, const tensor_view<Tap, L>& winners, const E& e,
                           const cpu& executor) {
    evaluate_into(winners, e, executor);
    evaluate_into(y, detail::make_pick(e.op.windows, winners, detail::get<0>(e.operands)), executor);
}

} // namespace POOLX_DETAIL_BUILD
} // namespace poolx::detail
