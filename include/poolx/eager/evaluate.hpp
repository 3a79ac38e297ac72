// The eager calls.
#pragma once

#include <poolx/cpu/evaluate.hpp>
#include <poolx/detail/check_assign.hpp>
#include <poolx/detail/ops/window_ops.hpp>
#include <poolx/eager/executor.hpp>

namespace poolx {
namespace detail {

template <class E>
using executor_for = typename space_traits<space_of<E>>::executor;

template <class Executor, class E>
constexpr void require_executor() {
    static_assert(std::same_as<Executor, executor_for<E>>,
                  "poolx: the executor is for another memory space than the operands");
}

template <class Destination, class E, class Executor>
constexpr auto require_assignable() {
    static_assert(operand<Destination>, "poolx: a destination must be a tensor or a view");
    if constexpr (operand<Destination>) {
        using target = decltype(detail::writable_view(std::declval<Destination&>()));
        detail::require_same_type<Destination, E>();
        detail::require_same_space<Destination, E>();
        detail::require_executor<Executor, E>();
        return std::same_as<target, tensor_view<value_of<E>, layout_of<E>, space_of<E>>> &&
               std::same_as<Executor, executor_for<E>>;
    } else {
        return false;
    }
}

} // namespace detail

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
        const auto target = detail::writable_view(destination);
        const auto source = detail::hold(e);
        detail::check_destination("assign", "the destination", target, source);
        detail::check_tiles_cover("assign", source, detail::whole(source.shape()));
        using detail::evaluate_into;
        evaluate_into(target, source, executor);
    }
}

/// Evaluates e into a new tensor, in the memory space of its operands.
template <detail::operand E, class Executor = detail::executor_for<E>>
[[nodiscard]] auto eval(const E& e, const Executor& executor = {}) {
    detail::require_executor<Executor, E>();
    const auto source = detail::hold(e);
    detail::check_tiles_cover("eval", source, detail::whole(source.shape()));
    using space = detail::space_traits<detail::space_of<E>>;
    auto result = space::template allocate<detail::value_of<E>, detail::layout_of<E>>(e.shape(), executor);
    using detail::evaluate_into;
    evaluate_into(result.view(), source, executor);
    return result;
}

/// Fills y with the maxima and, in the same pass, `winners` with each winner's tap number.
template <class Y, class Winners, detail::operand X, class Executor = detail::executor_for<X>>
void max_pool_with_winners(Y&& y, Winners&& winners, const X& x, const detail::window_for<X>& w,
                           const Executor& executor = {}) {
    constexpr const char* op = "max_pool_with_winners";
    const auto maxima = detail::writable_view(y);
    const auto taps = detail::writable_view(winners);
    detail::require_same_type<Y, X>();
    detail::require_same_layout<Winners, X>();
    detail::require_same_space<Y, X>();
    detail::require_same_space<Winners, X>();
    detail::require_executor<Executor, X>();
    const auto source =
        detail::make_winners<detail::max_ranking, detail::value_of<Winners>>(op, detail::geometry_for(op, x, w), x);
    detail::check_destination(op, "y", maxima, source);
    detail::check_destination(op, "winners", taps, source);
    if (taps.size() > 0 && detail::share_memory(taps, maxima)) detail::fail(op, "winners overlaps y");
    detail::check_tiles_cover(op, source, detail::whole(source.shape()));
    using detail::evaluate_with_winners;
    evaluate_with_winners(maxima, taps, source, executor);
}

} // namespace POOLX_DETAIL_BUILD
} // namespace poolx
