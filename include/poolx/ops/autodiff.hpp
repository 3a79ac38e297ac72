// Reverse-mode differentiation. A gradient is another lazy expression.
#pragma once

#include <poolx/eager/evaluate.hpp>
#include <poolx/ops/bias.hpp>
#include <poolx/reducers/rules.hpp>

namespace poolx {

/// Marks x as an operand to differentiate by. Each tensor needs a `Name` of its own.
template <int Name, detail::operand X>
auto variable(X&& x) {
    const detail::variable_op<Name, detail::value_of<X>, detail::layout_of<X>> op{{{}, x.shape()}};
    return detail::make_expression(op, std::forward<X>(x));
}

/// The same for a bias in a std::vector or a std::span.
template <int Name, class B>
    requires(!detail::operand<B>)
auto variable(B&& b) {
    return poolx::variable<Name>(detail::hold_bias(std::forward<B>(b)));
}

inline namespace POOLX_DETAIL_BUILD {

/// The gradient of y by the variable v, given dy. Uses of v add up, and no use gives zeros.
template <detail::operand Y, detail::operand V, detail::operand Dy>
auto grad(Y&& y, const V& v, Dy&& dy) {
    static_assert(std::same_as<detail::space_of<Y>, detail::space_of<Dy>>,
                  "poolx: the operands are in different memory spaces; copy with to_device or to_host");
    using root = detail::borrowed_t<Y>;
    if constexpr (detail::require_variable<V, root>() && detail::require_same_type<Y, Dy>()) {
        using by_v = detail::wanted<1, false, detail::variable_traits<V>::name>;
        if constexpr (detail::rules_checked<by_v, root>::value) {
            detail::check_same_shape("grad", "dy", dy.shape(), y.shape());
            using op = detail::gradient_op<detail::value_of<V>, detail::layout_of<V>>;
            detail::expression<op, detail::held_t<Y>, V, detail::held_t<Dy>> dv{
                {{{}, v.shape()}}, {{detail::hold(std::forward<Y>(y))}, {v}, {detail::hold(std::forward<Dy>(dy))}}};
            // Mistakes show now, as they do for any other op.
            detail::graph trial;
            detail::value_recorder{trial}.record(dv);
            return dv;
        } else {
            return detail::stand_in(v);
        }
    } else {
        return detail::stand_in(v);
    }
}

/// The same for a dy that has one value everywhere.
template <detail::operand Y, detail::operand V, detail::scalar_for<Y> Scalar>
auto grad(Y&& y, const V& v, const Scalar& dy) {
    const auto filled = detail::filled_like<Y>("grad", y.shape(), dy);
    return poolx::grad(std::forward<Y>(y), v, filled);
}

template <detail::operand Y, detail::operand V>
auto grad(const Y& /*y*/, const V& v) {
    static_assert(detail::never<Y>, "poolx: grad needs dy too; for the gradient of y's sum, write grad(y, v, 1)");
    return detail::stand_in(v);
}

} // namespace POOLX_DETAIL_BUILD
} // namespace poolx
