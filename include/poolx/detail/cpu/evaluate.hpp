// The CPU back end's entry points. docs/architecture.md follows a call from here.
#pragma once

#include <poolx/detail/cpu/engine/run.hpp>
#include <poolx/detail/cpu/lower/lower.hpp>

namespace poolx::detail::inline POOLX_DETAIL_BUILD {
namespace host {

template <class E>
inline constexpr bool has_few_axes = rank_of<E> <= most_axes;
template <class Op, class... X>
inline constexpr bool has_few_axes<expression<Op, X...>> = rank_of<Op> <= most_axes && (has_few_axes<X> && ...);

template <class T, class L>
cells cells_of(const tensor_view<T, L>& view) {
    return {reinterpret_cast<std::byte*>(view.data()), host::to_dims(view.strides(), 0)};
}

inline void check_executor(const cpu& executor) {
    if (executor.threads < 0) detail::fail("cpu", "threads is ", executor.threads, " but must be 0 or more");
}

/// Writes the box of e that starts at `origin` and has the destination's extents.
template <class T, class L, class E>
void evaluate_box(const tensor_view<T, L>& destination, const E& e, const shape<L::rank>& origin, const cpu& executor) {
    host::check_executor(executor);
    if (destination.size() == 0) return;
    if constexpr (has_few_axes<E>) {
        graph steps;
        const step& root = host::lower(steps, e);
        host::run_graph(steps, root, host::to_region(box<L::rank>{origin, destination.shape()}),
                        host::cells_of(destination), executor);
    } else {
        shape<L::rank> position;
        do {
            destination[position] = e[detail::plus(origin, position)];
        } while (detail::advance(position, destination.shape()));
    }
}

} // namespace host

template <class T, class L, class E>
void evaluate_into(const tensor_view<T, L>& destination, const E& e, const cpu& executor) {
    host::evaluate_box(destination, e, {}, executor);
}

template <class T, class Tap, class L, class E>
void evaluate_with_winners(const tensor_view<T, L>& y, const tensor_view<Tap, L>& winners, const E& e,
                           const cpu& executor) {
    if constexpr (host::has_few_axes<E>) {
        host::check_executor(executor);
        if (y.size() == 0) return;
        host::graph steps;
        host::step& root = host::lower(steps, e);
        root.second_result = host::cells_of(y);
        root.second_size = sizeof(T);
        host::run_graph(steps, root, {{}, root.extents}, host::cells_of(winners), executor);
    } else {
        detail::evaluate_into(winners, e, executor);
        detail::evaluate_into(y, detail::make_pick(e.op.windows, winners, detail::get<0>(e.operands)), executor);
    }
}

} // namespace poolx::detail::inline POOLX_DETAIL_BUILD
