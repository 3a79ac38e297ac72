// The CPU back end's entry points. docs/architecture.md follows a call from here.
#pragma once

#include <poolx/cpu/lower/lower.hpp>

#ifndef POOLX_COMPILED
#include <poolx/cpu/engine/entries.hpp>
#endif

namespace poolx::detail::host::inline POOLX_DETAIL_BUILD {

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

template <class E>
recipe recipe_of(const E& e) {
    return {[](graph& steps, const void* given) -> step& { return host::lower(steps, *static_cast<const E*>(given)); },
            &e};
}

/// Writes the box of e that starts at `origin` and has the destination's extents.
template <class T, class L, class E>
void evaluate_box(const tensor_view<T, L>& destination, const E& e, const shape<L::rank>& origin, const cpu& executor) {
    host::check_executor(executor);
    if (destination.size() == 0) return;
    if constexpr (has_few_axes<E>) {
        host::run(host::recipe_of(e),
                  {host::to_region(box<L::rank>{origin, destination.shape()}), host::cells_of(destination)}, executor);
    } else {
        shape<L::rank> position;
        do {
            destination[position] = e[detail::plus(origin, position)];
        } while (detail::advance(position, destination.shape()));
    }
}

} // namespace poolx::detail::host::inline POOLX_DETAIL_BUILD

namespace poolx::detail::inline POOLX_DETAIL_BUILD {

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
        host::run(host::recipe_of(e),
                  {host::to_region(detail::whole(e.shape())), host::cells_of(winners), host::cells_of(y), sizeof(T)},
                  executor);
    } else {
        detail::evaluate_into(winners, e, executor);
        detail::evaluate_into(y, detail::make_pick(e.op.windows, winners, detail::get<0>(e.operands)), executor);
    }
}

} // namespace poolx::detail::inline POOLX_DETAIL_BUILD
