// One op on tensors leaves the graph nothing to decide, and recording it would take as long as a small pool does.
#pragma once

#include <poolx/cpu/lower/lower.hpp>
#include <poolx/graph/write_watch.hpp>

namespace poolx::detail::host::inline POOLX_DETAIL_BUILD {

template <class X>
concept is_narrow_tensor =
    std::same_as<X, expression<input_op<value_of<X>, layout_of<X>, host_space>>> && rank_of<X> <= most_axes;

template <class E>
inline constexpr bool is_lone_op = false;
template <class Op, class... X>
inline constexpr bool is_lone_op<expression<Op, X...>> = !Op::records_itself && rank_of<Op> <= most_axes &&
                                                         sizeof...(X) > 0 && (is_narrow_tensor<X> && ...);

template <class T, class L>
typed<std::remove_const_t<T>> lower_tensor(pipeline& steps, const tensor_view<T, L>& x) {
    return {host::add_tensor(steps, host::element_of<std::remove_const_t<T>>(), L::rank, host::to_dims(x.shape(), 1),
                             x.data(), host::to_dims(x.strides(), 0))};
}

/// False, with nothing written, if the graph has something to check or to choose.
template <class E, std::size_t... I>
bool try_lone_op(const tensor_view<value_of<E>, layout_of<E>>& target, const E& e, const shape_of<E>& origin,
                 const cpu& executor, std::index_sequence<I...> /*operands*/) {
    const shape_of<E> extents = target.shape();
    const shape_of<E> strides = target.strides();
    const address_set written(target.data(), sizeof(value_of<E>), rank_of<E>, extents.begin(), strides.begin());
    const auto is_unsorted = [](const auto& x) {
        return axis_order(x.shape().size(), x.shape().begin(), x.strides().begin()).moves_axes();
    };
    const auto needs_graph = [&](const auto& x) {
        return is_unsorted(x) ||
               written.meets({x.data(), sizeof(*x.data()), x.shape().size(), x.shape().begin(), x.strides().begin()});
    };
    if (written.is_empty || e.op.facts().is_placed || executor.threads < 0 || written.meets_itself() ||
        is_unsorted(target) || (needs_graph(detail::get<I>(e.operands).op.view) || ...))
        return false;
    write_watch::note_write(written);
    const auto lower = [](pipeline& steps, const void* erased) -> step& {
        const E& whole = *static_cast<const E*>(erased);
        return host::lower_op(steps, whole.op, host::lower_tensor(steps, detail::get<I>(whole.operands).op.view)...);
    };
    host::run_alone(lower, &e, {host::to_dims(origin, 0), host::to_dims(extents, 1)},
                    cells{reinterpret_cast<std::byte*>(target.data()), host::to_dims(strides, 0)}, executor);
    return true;
}

} // namespace poolx::detail::host::inline POOLX_DETAIL_BUILD
