// Carries a gradient from the root of an expression down to one variable.
#pragma once

#include <poolx/detail/ops/function_maps.hpp>
#include <poolx/detail/sameness.hpp>
#include <poolx/expression/gradient_rule.hpp>
#include <poolx/ops/elementwise.hpp>

namespace poolx::detail {

template <class E>
struct variable_traits {};
template <int Name, class T, class L, class X>
struct variable_traits<expression<variable_op<Name, T, L>, X>> {
    static constexpr int name = Name;
};

template <class E, int Name>
concept variable_named = variable_traits<E>::name == Name;

template <int Name, class E>
inline constexpr bool uses_variable = false;
template <int Name, class Op, class... X>
inline constexpr bool uses_variable<Name, expression<Op, X...>> =
    variable_named<expression<Op, X...>, Name> || (uses_variable<Name, X> || ...);

/// Whether a variable in E has V's name but another type.
template <class V, class E>
inline constexpr bool name_clashes = false;
template <class V, class Op, class... X>
inline constexpr bool name_clashes<V, expression<Op, X...>> =
    variable_named<expression<Op, X...>, variable_traits<V>::name> ? !std::same_as<V, expression<Op, X...>>
                                                                   : (name_clashes<V, X> || ...);

template <class V, class E>
constexpr auto require_variable() {
    if constexpr (requires { variable_traits<V>::name; }) {
        static_assert(!name_clashes<V, E>, "poolx: one variable number names two tensors; give each its own");
        return !name_clashes<V, E>;
    } else {
        static_assert(never<V>, "poolx: grad's second argument must come from variable<N>(x)");
        return false;
    }
}

/// Refuses a variable in e that has v's name but is not v.
template <class V, class E>
void check_name_is_unique(const V& v, const E& e) {
    constexpr int name = variable_traits<V>::name;
    if constexpr (variable_named<E, name>) {
        if (detail::same_operand(v, e) == sameness::different) {
            detail::fail("grad", "variable<", name, "> names two tensors, of the shapes ", v.shape(), " and ",
                         e.shape(), "; give each its own number");
        }
    } else if constexpr (uses_variable<name, E>) {
        detail::for_each_operand(e, [&](auto i) { detail::check_name_is_unique(v, detail::get<i()>(e.operands)); });
    }
}

template <class F>
const F& unwrapped(const vectorized_fn<F>& function) {
    return function.generic;
}

/// What a node's rule is registered for: a map's functor, or else the op.
template <class Op>
const auto& rule_key(const Op& op) {
    if constexpr (requires { detail::unwrapped(op.function); }) {
        return detail::unwrapped(op.function);
    } else if constexpr (requires { op.function; }) {
        return op.function;
    } else {
        return op;
    }
}

template <std::size_t I, class Key, class... Arguments>
auto call_rule(const Key& key, const Arguments&... arguments) {
    if constexpr (requires { gradient_rule<Key>::template backward<I>(key, arguments...); }) {
        return gradient_rule<Key>::template backward<I>(key, arguments...);
    } else {
        return gradient_rule<Key>::backward(key, arguments...);
    }
}

template <class A, class B>
auto add_gradients(const A& a, const B& b) {
    if constexpr (std::same_as<A, no_gradient>) {
        return b;
    } else if constexpr (std::same_as<B, no_gradient>) {
        return a;
    } else {
        return a + b;
    }
}

template <int Name, class E, class Dy>
auto backpropagate(const E& e, const Dy& dy);

template <int Name, std::size_t I, class E, class Dy, std::size_t... All>
auto through_operand(const E& e, const Dy& dy, std::index_sequence<All...> /*operands*/) {
    const auto& x = detail::get<I>(e.operands);
    using X = std::remove_cvref_t<decltype(x)>;
    if constexpr (!uses_variable<Name, X>) {
        return no_gradient{};
    } else {
        const auto dx = detail::call_rule<I>(detail::rule_key(e.op), dy, detail::get<All>(e.operands)...);
        if constexpr (std::same_as<decltype(dx), const no_gradient>) {
            return dx;
        } else {
            static_assert(!owning<decltype(dx)>, "poolx: a gradient rule must return a lazy expression, not a tensor");
            require_same_type<decltype(dx), X>();
            detail::check_same_shape("grad", "a rule's result", dx.shape(), x.shape());
            return detail::backpropagate<Name>(x, dx);
        }
    }
}

/// The sum over the operands from number I on.
template <int Name, std::size_t I, class E, class Dy>
auto through_operands(const E& e, const Dy& dy) {
    if constexpr (I == E::arity) {
        return no_gradient{};
    } else {
        return detail::add_gradients(detail::through_operand<Name, I>(e, dy, std::make_index_sequence<E::arity>{}),
                                     detail::through_operands<Name, I + 1>(e, dy));
    }
}

template <int Name, class E, class Dy>
auto backpropagate(const E& e, const Dy& dy) {
    if constexpr (variable_named<E, Name>) {
        return dy;
    } else if constexpr (uses_variable<Name, E>) {
        return detail::through_operands<Name, 0>(e, dy);
    } else {
        return no_gradient{};
    }
}

} // namespace poolx::detail
