// A function of single elements. The rules of the library's own functors are in functors/rules.hpp.
#pragma once

#include <poolx/expression/gradient_rule.hpp>
#include <poolx/functors/functions.hpp>
#include <poolx/kinds/input.hpp>

namespace poolx::detail {

/// What a functor's rule is registered for.
template <class F>
const F& unwrapped(const F& function) {
    return function;
}
template <class F>
const F& unwrapped(const vectorized_fn<F>& function) {
    return function.generic;
}

template <std::size_t I, class F, class... Arguments>
auto call_rule(const F& function, const Arguments&... arguments) {
    if constexpr (requires { gradient_rule<F>::template backward<I>(function, arguments...); }) {
        return gradient_rule<F>::template backward<I>(function, arguments...);
    } else {
        return gradient_rule<F>::backward(function, arguments...);
    }
}

template <class F, class T, class L>
struct map_op : shaped_op<T, L> {
    F function;

    op_facts facts() const {
        return {.name = "map",
                .role = node_role::map,
                .is_pointwise = true,
                .is_costly = !is_cheap<F>,
                .is_opaque = !has_telling_state<F>};
    }
    bool operator==(const map_op& other) const { return same_state(function, other.function); }

    template <std::size_t>
    box<L::rank> region(const box<L::rank>& part) const {
        return part;
    }

    POOLX_DETAIL_ANY_SPACE
    template <class... X>
    POOLX_HOST_DEVICE T at(const shape<L::rank>& position, const X&... x) const {
        return detail::rounded<T>(function(x[position]...));
    }

    template <std::size_t I>
    auto gradient(const auto& dy, const auto& /*y*/, const auto&... x) const {
        return detail::call_rule<I>(detail::unwrapped(function), dy, x...);
    }
};

template <class Op>
inline constexpr bool is_map = false;
template <class F, class T, class L>
inline constexpr bool is_map<map_op<F, T, L>> = true;

template <std::size_t R>
void check_operand_shape(const char* op, const shape<R>& given, const shape<R>& expected) {
    if (given == expected) return;
    bool repeats = true;
    for (std::size_t axis = 0; axis < R; ++axis)
        repeats = repeats && (given[axis] == expected[axis] || lesser(given[axis], expected[axis]) == 1);
    detail::fail(op, "an operand has the shape ", given, " but must have ", expected,
                 repeats ? "; to repeat an axis of extent 1, use broadcast" : "");
}

template <class F, class First, class... Rest>
auto make_map([[maybe_unused]] const char* op, F function, First&& first, Rest&&... rest) {
    constexpr bool callable = std::is_invocable_v<const F&, const value_of<First>&, const value_of<Rest>&...>;
    static_assert(callable, "poolx: map's function cannot be called with the operands' elements");
    if constexpr (callable && (require_same_layout<First, Rest>() && ...)) {
        using result =
            std::remove_cvref_t<std::invoke_result_t<const F&, const value_of<First>&, const value_of<Rest>&...>>;
        (detail::check_operand_shape(op, rest.shape(), first.shape()), ...);
        return detail::make_expression(map_op<F, result, layout_of<First>>{{{}, first.shape()}, std::move(function)},
                                       std::forward<First>(first), std::forward<Rest>(rest)...);
    } else {
        return detail::stand_in(first);
    }
}

/// For the library's own formulas, whose operands are known to agree.
template <class F, class... X>
auto mapped(F function, X&&... x) {
    return detail::make_map("map", std::move(function), std::forward<X>(x)...);
}

/// Casts only where the types differ.
template <class U, class X>
auto as(X&& x) {
    if constexpr (std::same_as<U, value_of<X>>) {
        return detail::hold(std::forward<X>(x));
    } else {
        return detail::mapped(cast_fn<U>{}, std::forward<X>(x));
    }
}

} // namespace poolx::detail
