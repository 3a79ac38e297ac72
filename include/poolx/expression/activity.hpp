// What the types show of an expression's variables: which gradients to compile, and which mistakes to refuse at once.
#pragma once

#include <poolx/expression/gradient_rule.hpp>
#include <poolx/kinds/choice.hpp>
#include <poolx/kinds/variable.hpp>

namespace poolx::detail {

/// The gradients that may be asked of an expression: up to some order, by any variable or by the named ones.
template <int Order, bool Any, int... Names>
struct wanted {
    static constexpr int order = Order;
    template <int Name>
    static constexpr bool has = Order > 0 && (Any || ((Name == Names) || ...));
    template <int Name>
    using also = wanted<Order + 1, (Any && Order > 0), Names..., Name>;
};

template <int Order>
using any_variable = wanted<Order, true>;

/// Whether a wanted variable is in E. `Hidden` is the answer for a `lazy`, or for a node of the graph.
template <class Wanted, bool Hidden, class E>
inline constexpr bool has_variable = false;
template <class Wanted, bool Hidden, class Op, class... X>
inline constexpr bool has_variable<Wanted, Hidden, expression<Op, X...>> = (has_variable<Wanted, Hidden, X> || ...);
template <class Wanted, bool Hidden, int Name, class T, class L, class X>
inline constexpr bool has_variable<Wanted, Hidden, expression<variable_op<Name, T, L>, X>> =
    Wanted::template has<Name> || has_variable<Wanted, Hidden, X>;
template <class Wanted, bool Hidden, class T, class L, class Space, class E>
inline constexpr bool has_variable<Wanted, Hidden, expression<shared_op<T, L, Space, E>>> =
    std::is_void_v<E> ? Hidden : has_variable<Wanted, Hidden, E>;
template <class Wanted, bool Hidden, class T, class L, class Space>
inline constexpr bool has_variable<Wanted, Hidden, expression<reference_op<T, L, Space>>> = Hidden;

template <class Wanted, class E>
inline constexpr bool may_vary = Wanted::order > 0 && has_variable<Wanted, true, E>;

/// Whether a variable in E has V's name but another type.
template <class V, class E>
inline constexpr bool name_clashes = false;
template <class V, class Op, class... X>
inline constexpr bool name_clashes<V, expression<Op, X...>> = (name_clashes<V, X> || ...);
template <class V, class T, class L, class Space, class E>
inline constexpr bool name_clashes<V, expression<shared_op<T, L, Space, E>>> = name_clashes<V, E>;
template <class V, int Name, class T, class L, class X>
inline constexpr bool name_clashes<V, expression<variable_op<Name, T, L>, X>> =
    Name == variable_traits<V>::name ? !std::same_as<V, expression<variable_op<Name, T, L>, X>> : name_clashes<V, X>;

template <class V, class E>
constexpr auto require_variable() {
    if constexpr (is_variable<V>) {
        static_assert(!name_clashes<V, E>, "poolx: one variable number names two tensors; give each its own");
        return !name_clashes<V, E>;
    } else {
        static_assert(never<V>, "poolx: grad's second argument must come from variable<N>(x)");
        return false;
    }
}

template <class Dx, class X>
concept fits_operand = operand<Dx> && std::same_as<reference_to<Dx>, reference_to<X>>;

/// The result of the rule for operand I. It is a `missing_rule` if that operand's gradients could not add up.
template <std::size_t I, class E, class Dy, std::size_t... All>
auto gradient_through(const E& e, const Dy& dy, const auto& y, std::index_sequence<All...> /*operands*/) {
    if constexpr (addable<value_of<operand_of<I, E>>> || std::same_as<value_of<operand_of<I, E>>, bool>) {
        return e.op.template gradient<I>(dy, y, detail::get<All>(e.operands)...);
    } else {
        return missing_rule<lacking::arithmetic>{};
    }
}

/// Refuses an op without a rule between E and a wanted variable, as far as the types show one.
template <class Wanted, class E>
struct rules_checked : std::true_type {};

template <class Wanted, class T, class L, class Space, class E>
struct rules_checked<Wanted, expression<shared_op<T, L, Space, E>>> : rules_checked<Wanted, E> {};

template <class Wanted, class Op, class... X>
struct rules_checked<Wanted, expression<Op, X...>> {
private:
    template <std::size_t I, class Operand>
    static constexpr bool check() {
        if constexpr (!has_variable<Wanted, false, Operand>) {
            return true;
        } else if constexpr (Op::records_itself) {
            return rules_checked<Wanted, Operand>::value;
        } else {
            using alone = expression<Op, reference_to<X>...>;
            using Dx = decltype(detail::gradient_through<I>(std::declval<alone>(), std::declval<reference_to<alone>>(),
                                                            std::declval<reference_to<alone>>(),
                                                            std::index_sequence_for<X...>{}));
            if constexpr (is_missing_rule<Dx>) {
                return Dx::template why<true>() == nullptr;
            } else if constexpr (std::same_as<Dx, no_gradient>) {
                return true;
            } else {
                return require_same_type<Dx, Operand>() && rules_checked<Wanted, Operand>::value;
            }
        }
    }

    template <std::size_t... I>
    static constexpr bool check_all(std::index_sequence<I...> /*operands*/) {
        return (check<I, X>() && ...);
    }

public:
    static constexpr bool value = check_all(std::index_sequence_for<X...>{});
};

} // namespace poolx::detail
