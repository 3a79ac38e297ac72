// Reverse-mode differentiation. A gradient is another lazy expression; nothing is recorded.
#pragma once

#include <poolx/detail/backpropagate.hpp>
#include <poolx/detail/rules/channel_rules.hpp>
#include <poolx/detail/rules/function_rules.hpp>
#include <poolx/detail/rules/map_rules.hpp>
#include <poolx/detail/rules/statistic_rules.hpp>
#include <poolx/detail/rules/window_rules.hpp>

namespace poolx {

/// Marks x as an operand to differentiate by. Each tensor needs a `Name` of its own.
template <int Name, detail::operand X>
auto variable(X&& x) {
    return detail::make_node(detail::variable_op<Name, detail::value_of<X>, detail::layout_of<X>>{{x.shape()}},
                             std::forward<X>(x));
}

/// The same for a bias in a std::vector or a std::span.
template <int Name, class B>
    requires(!detail::operand<B>)
auto variable(B&& b) {
    return poolx::variable<Name>(detail::hold_bias(std::forward<B>(b)));
}

/// The gradient of y by the variable v, given dy. Uses of v add up, and no use gives zeros.
template <detail::operand Y, detail::operand V, detail::operand Dy>
auto grad(Y&& y, const V& v, Dy&& dy) {
    static_assert(std::same_as<detail::space_of<Y>, detail::space_of<Dy>>,
                  "poolx: the operands are in different memory spaces; copy with to_device or to_host");
    const auto root = detail::hold(std::forward<Y>(y));
    if constexpr (detail::require_variable<V, std::remove_const_t<decltype(root)>>() &&
                  detail::require_same_type<Y, Dy>()) {
        detail::check_same_shape("grad", "dy", dy.shape(), root.shape());
        detail::check_name_is_unique(v, root);
        auto dv = detail::backpropagate<detail::variable_traits<V>::name>(root, detail::hold(std::forward<Dy>(dy)));
        if constexpr (std::same_as<decltype(dv), no_gradient>) {
            return detail::zeros_like(v);
        } else {
            return dv;
        }
    } else {
        return detail::stand_in(v);
    }
}

} // namespace poolx
