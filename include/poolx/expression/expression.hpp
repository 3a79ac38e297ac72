// The one node type. What a node computes is its op; back ends choose kernels by the op's type.
//
// An op has
//   value_type, layout_type, shape()
//   region<I>(box)        the box of operand I that a non-empty box of the result reads
//   at(position, x...)    one element, read from the operands with []
// and `pointwise` if element p of the result reads only element p of its first-rank operands.
#pragma once

#include <poolx/tensor/dtype.hpp>
#include <poolx/tensor/tensor.hpp>

#include <utility>

namespace poolx::detail {

// std::tuple is not usable in device code.
template <std::size_t I, class T>
struct slot {
    T value;
};

template <class Indices, class... T>
struct slots;
template <std::size_t... I, class... T>
struct slots<std::index_sequence<I...>, T...> : slot<I, T>... {};

template <class... T>
using pack = slots<std::index_sequence_for<T...>, T...>;

template <std::size_t I, class T>
POOLX_HOST_DEVICE constexpr const T& get(const slot<I, T>& s) {
    return s.value;
}
template <std::size_t I, class T>
POOLX_HOST_DEVICE constexpr T& get(slot<I, T>& s) {
    return s.value;
}

template <class X>
using value_of = typename std::remove_cvref_t<X>::value_type;
template <class X>
using layout_of = typename std::remove_cvref_t<X>::layout_type;
template <class X>
using space_of = typename std::remove_cvref_t<X>::memory_space;
template <class X>
inline constexpr std::size_t rank_of = layout_of<X>::rank;
// Not by `rank_of`, which is a hard error when another library's unqualified call finds a function of ours.
template <class X>
using shape_of = shape<layout_of<X>::rank>;
template <class X>
using box_of = box<layout_of<X>::rank>;

/// A tensor, a view or an expression.
template <class X>
concept operand = requires {
    typename layout_of<X>;
    typename space_of<X>;
};

template <class Op, class... X>
struct first_space {
    using type = typename Op::memory_space;
};
template <class Op, class First, class... Rest>
struct first_space<Op, First, Rest...> {
    using type = space_of<First>;
    static_assert((std::same_as<type, space_of<Rest>> && ...),
                  "poolx: the operands are in different memory spaces; copy with to_device or to_host");
};

template <class Op, class... X>
struct [[nodiscard]] expression {
    using op_type = Op;
    using value_type = typename Op::value_type;
    using layout_type = typename Op::layout_type;
    using memory_space = typename first_space<Op, X...>::type;
    using shape_type = poolx::shape<layout_type::rank>;
    static constexpr std::size_t arity = sizeof...(X);

    Op op;
    pack<X...> operands;

    POOLX_HOST_DEVICE shape_type shape() const { return op.shape(); }
    POOLX_HOST_DEVICE index_t size() const { return detail::volume(shape()); }

    POOLX_DETAIL_ANY_SPACE
    POOLX_HOST_DEVICE value_type operator[](const shape_type& position) const {
        return element(position, std::index_sequence_for<X...>{});
    }

    POOLX_DETAIL_ANY_SPACE
    template <std::integral... I>
    POOLX_HOST_DEVICE value_type operator()(I... position) const {
        static_assert(sizeof...(I) == layout_type::rank, "poolx: give one index for each axis");
        return (*this)[shape_type(position...)];
    }

private:
    POOLX_DETAIL_ANY_SPACE
    template <std::size_t... I>
    POOLX_HOST_DEVICE value_type element(const shape_type& position, std::index_sequence<I...> /*operands*/) const {
        return op.at(position, detail::get<I>(operands)...);
    }
};

template <class X>
concept node = requires { typename X::op_type; };

template <class X>
concept owning = requires(const std::remove_cvref_t<X>& x) { x.view(); };

/// What a node keeps of an operand: expressions and views by value, tensors as views.
template <class X>
auto hold(X&& x) {
    static_assert(operand<X>, "poolx: an operand must be a tensor, a view or an expression");
    if constexpr (node<std::remove_cvref_t<X>>) {
        return std::remove_cvref_t<X>(std::forward<X>(x));
    } else if constexpr (owning<X>) {
        static_assert(
            std::is_lvalue_reference_v<X>,
            "poolx: a temporary tensor cannot be the operand of a lazy op, which would outlive it; give it a name");
        return std::as_const(x).view();
    } else {
        return tensor_view<const value_of<X>, layout_of<X>, space_of<X>>(x);
    }
}

template <class Op, class... X>
auto make_node(Op op, X&&... x) {
    return expression<Op, decltype(detail::hold(std::forward<X>(x)))...>{std::move(op),
                                                                         {{detail::hold(std::forward<X>(x))}...}};
}

/// Calls f(std::integral_constant<I>) for each operand I of a node.
template <node E, class F>
void for_each_operand(const E& /*node*/, F&& f) {
    [&]<std::size_t... I>(std::index_sequence<I...>) {
        (f(std::integral_constant<std::size_t, I>{}), ...);
    }(std::make_index_sequence<E::arity>{});
}

/// The box of operand I that a box of a node reads; an empty box reads nothing.
template <std::size_t I, node E>
auto operand_region(const E& e, const box_of<E>& part) {
    using region = decltype(e.op.template region<I>(part));
    return detail::volume(part.extents) == 0 ? region{} : e.op.template region<I>(part);
}

/// What an op returns after its static_assert has failed, so that no further errors bury that one.
template <class X>
auto stand_in(const X& x) {
    return detail::hold(x);
}

// These deduce their return type, which makes a compiler report them before what follows from them.
template <class A, class B>
constexpr auto require_same_layout() {
    static_assert(rank_of<A> == rank_of<B>, "poolx: the ranks differ");
    static_assert(rank_of<A> != rank_of<B> || std::same_as<layout_of<A>, layout_of<B>>,
                  "poolx: the layouts differ; convert one with to_layout");
    return std::same_as<layout_of<A>, layout_of<B>>;
}

template <class A, class B>
constexpr auto require_same_type() {
    static_assert(std::same_as<value_of<A>, value_of<B>>,
                  "poolx: the value types differ, and nothing is promoted; convert one with cast");
    return require_same_layout<A, B>() && std::same_as<value_of<A>, value_of<B>>;
}

} // namespace poolx::detail
