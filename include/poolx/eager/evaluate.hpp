// The eager calls.
#pragma once

#include <poolx/cpu/back_end.hpp>
#include <poolx/eager/evaluation.hpp>
#include <poolx/kinds/taps.hpp>
#include <poolx/ops/elementwise.hpp>

namespace poolx {
inline namespace POOLX_DETAIL_BUILD {

/// What the CPU kernels are built for: "avx512", "avx2", "neon", "scalar", ...
#ifdef POOLX_COMPILED
inline const char* instruction_set() { return detail::host::chosen_instruction_set(); }
#else
constexpr const char* instruction_set() { return POOLX_DETAIL_STRING(POOLX_DETAIL_ISA); }
#endif

/// Evaluates e into a tensor or view of exactly its shape, type and layout.
template <class Destination, detail::operand E, class Executor = detail::executor_for<E>>
void assign(Destination&& destination, const E& e, const Executor& executor = {}) {
    if constexpr (detail::require_assignable<Destination, E, Executor>()) {
        detail::check_same_shape("assign", "the destination", destination.shape(), e.shape());
        detail::evaluate_box("assign", detail::writable_view(destination), e, {}, executor);
    }
}

/// Fills a tensor or view.
template <detail::operand Destination, detail::scalar_for<Destination> Scalar,
          class Executor = detail::executor_for<Destination>>
void assign(Destination&& destination, const Scalar& scalar, const Executor& executor = {}) {
    poolx::assign(destination, detail::filled_like<Destination>("assign", destination.shape(), scalar), executor);
}

/// Evaluates e into a new tensor, in the memory space of its operands.
template <detail::operand E, class Executor = detail::executor_for<E>>
[[nodiscard]] auto eval(const E& e, const Executor& executor = {}) {
    detail::require_executor<Executor, E>();
    detail::tensor_for<E> result(detail::uninitialized{}, e.shape());
    detail::evaluate_box("eval", result.view(), e, {}, executor);
    return result;
}

/// Fills y with the maxima and, in the same pass, `winners` with each winner's tap number.
template <class Y, class Winners, detail::operand X, class Executor = detail::executor_for<X>,
          class W = detail::window_for<X>>
void max_pool_with_winners(Y&& y, Winners&& winners, const X& x, const W& w, const Executor& executor = {}) {
    constexpr const char* op = "max_pool_with_winners";
    const auto maxima = detail::writable_view(y);
    const auto taps = detail::writable_view(winners);
    detail::require_same_type<Y, X>();
    detail::require_same_layout<Winners, X>();
    detail::require_same_space<Y, X>();
    detail::require_same_space<Winners, X>();
    detail::require_executor<Executor, X>();
    const auto e =
        detail::make_winners<detail::max_ranking, detail::value_of<Winners>>(op, detail::geometry_for(op, x, w), x);
    detail::check_same_shape(op, "y", maxima.shape(), e.shape());
    detail::check_same_shape(op, "winners", taps.shape(), e.shape());
    detail::evaluate_with_winners(op, maxima, taps, e, executor);
}

/// For people to read: the stages by which e would be evaluated. On the CPU it gives their tiles, steps and passes, and
/// which steps would go one element at a time, and why; on the GPU, each launch and buffer. Computes nothing, and needs
/// no GPU. The wording may change.
template <detail::operand E, class Executor = detail::executor_for<E>>
[[nodiscard]] std::string explain(const E& e, const Executor& executor = {}) {
    detail::require_executor<Executor, E>();
    std::string text = e.size() == 0 ? "The result is empty.\n" : "";
    detail::evaluation<detail::space_of<E>> call("explain");
    // Aligned as a tensor's elements are, and never touched.
    auto* const somewhere = reinterpret_cast<detail::value_of<E>*>(std::uintptr_t{1} << 62);
    const detail::writable_view_of<E> target(somewhere, e.shape());
    detail::arena& home = call.nodes.memory;
    const detail::node_list order = detail::in_order(home, call.write(call.record(e), target));
    detail::back_end<detail::space_of<E>>::explain(home, call.with_parts_in_place(order, target), executor, text);
    return text;
}

} // namespace POOLX_DETAIL_BUILD

template <class E>
detail::shared_handle detail::this_build::hide(E e) {
    auto* fresh = new shared_value<E>(std::move(e));
    fresh->record = [](graph& nodes, const shared_expression& hidden) -> node& {
        // Gradients of integers are rare, and would double the time to compile.
        using wanted = any_variable<std::integral<value_of<E>> ? 0 : 1>;
        return recorder<wanted>{nodes}.record(static_cast<const shared_value<E>&>(hidden).value);
    };
    return shared_expression::own(fresh);
}

template <class E>
detail::value_of<E> detail::this_build::element(const E& e, const shape_of<E>& position) {
    value_of<E> value{};
    const writable_view_of<E> alone(&value, filled<rank_of<E>>(1));
    detail::evaluate_box("operator()", alone, e, position, executor_for<E>{});
    return value;
}

} // namespace poolx
