// Elements in memory, and what an expression keeps of its operands.
#pragma once

#include <poolx/expression/shared.hpp>

namespace poolx::detail {

template <class T, class L, class Space>
struct input_op : op_base<T, L> {
    using memory_space = Space;
    static constexpr bool records_itself = true;

    tensor_view<const T, L, Space> view;
    /// Empty for elements that are borrowed.
    shared_handle owner{};

    POOLX_HOST_DEVICE poolx::shape<L::rank> shape() const { return view.shape(); }

    POOLX_DETAIL_ANY_SPACE
    POOLX_HOST_DEVICE T at(const poolx::shape<L::rank>& position) const { return view[position]; }

    node& record(const auto& recorder) const { return recorder.input(view); }
};

/// A larger operand is shared, or an expression that uses each of its results twice would double at each step.
inline constexpr std::size_t most_copied_bytes = 2048;
/// Its type would still double, in debug information and in messages, so with more ops it becomes a `lazy`.
inline constexpr std::size_t most_named_ops = 400;

/// What an expression keeps of an operand.
template <class X, class Build = this_build>
auto hold(X&& x) {
    static_assert(operand<X>, "poolx: an operand must be a tensor, a view or an expression");
    using T = value_of<X>;
    using L = layout_of<X>;
    if constexpr (is_expression<X>) {
        using held = typename std::remove_cvref_t<X>::expression_type;
        if constexpr ((sizeof(held) <= most_copied_bytes && held::named_ops <= most_named_ops) || held::arity == 0) {
            return held(std::forward<X>(x));
        } else if constexpr (held::named_ops > most_named_ops) {
            const auto extents = x.shape();
            return expression<shared_op<T, L, space_of<X>, void>>{
                {{{}, extents}, Build::hide(held(std::forward<X>(x)))}, {}};
        } else {
            const auto extents = x.shape();
            return expression<shared_op<T, L, space_of<X>, held>>{
                {{{}, extents}, shared_expression::own(new shared_value<held>(std::forward<X>(x)))}, {}};
        }
    } else if constexpr (owning<X>) {
        return expression<input_op<T, L, space_of<X>>>{{{}, std::as_const(x).view(), x.owner()}, {}};
    } else {
        return expression<input_op<T, L, space_of<X>>>{{{}, x}, {}};
    }
}

template <class X>
using held_t = decltype(detail::hold(std::declval<X>()));

/// An operand as an expression, for as long as the operand lives.
template <class X>
decltype(auto) borrow(const X& x) {
    if constexpr (is_expression<X>) {
        return static_cast<const typename X::expression_type&>(x);
    } else {
        return detail::hold(tensor_view<const value_of<X>, layout_of<X>, space_of<X>>(x));
    }
}

template <class X>
using borrowed_t = std::remove_cvref_t<decltype(detail::borrow(std::declval<X>()))>;

template <class Op, class... X>
auto make_expression(Op op, X&&... x) {
    return expression<Op, held_t<X>...>{std::move(op), {{detail::hold(std::forward<X>(x))}...}};
}

/// What an op returns after its static_assert has failed, so that no further errors bury that one.
template <class X>
auto stand_in(const X& x) {
    return detail::hold(x);
}

/// A node of the graph that is being recorded: a leaf of a region, or an operand of a gradient rule. Unless `Likely` is
/// void, the node is likely to hold a region of that type.
template <class T, class L, class Space, class Likely = void>
struct reference_op : op_base<T, L> {
    using likely_region = Likely;
    using memory_space = Space;
    static constexpr bool has_elements = false;
    static constexpr bool records_itself = true;

    node* target;

    poolx::shape<L::rank> shape() const { return detail::shape_at<L::rank>(target->extents); }
    node& record(const auto& /*recorder*/) const { return *target; }
};

template <class X, class Likely = void>
using reference_to = expression<reference_op<value_of<X>, layout_of<X>, space_of<X>, Likely>>;

template <class X, class Likely = void>
reference_to<X, Likely> refer(node& target) {
    return {{{}, &target}, {}};
}

template <class E>
concept is_reference = requires { typename E::op_type::likely_region; };

} // namespace poolx::detail
