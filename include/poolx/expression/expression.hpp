// The one type of expression: an op and its operands, by value. docs/architecture.md says what an op provides.
#pragma once

#include <poolx/graph/node.hpp>
#include <poolx/support/same_state.hpp>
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

template <class X>
concept is_expression = requires { typename std::remove_cvref_t<X>::op_type; };

template <class X>
concept owning = requires(const std::remove_cvref_t<X>& x) { x.owner(); };

template <class T, class L>
struct op_base {
    using value_type = T;
    using layout_type = L;
    /// It has an `at`. An expression with an op that has none is read through the graph.
    static constexpr bool has_elements = true;
    /// It has a `record` of its own, and never becomes a node with a kernel.
    static constexpr bool records_itself = false;
    /// The ops that its type names.
    static constexpr std::size_t named_ops = 1;
};

/// Marks an op that reads another library's expression. It has `may_read(address_set)` and `fill(box, target,
/// strides)`.
struct reads_foreign_memory {};

/// The base of ops that keep their extents.
template <class T, class L>
struct shaped_op : op_base<T, L> {
    poolx::shape<L::rank> extents;

    POOLX_HOST_DEVICE poolx::shape<L::rank> shape() const { return extents; }
};

inline namespace POOLX_DETAIL_BUILD {
/// As a template argument it keeps apart the functions whose bodies depend on the compiler's flags.
struct this_build {
    /// In eager/evaluate.hpp.
    template <class E>
    static value_of<E> element(const E& e, const shape_of<E>& position);
    /// The same. Puts e on the heap, with its gradients of the first order, and hides its type.
    template <class E>
    static shared_handle hide(E e);
};
} // namespace POOLX_DETAIL_BUILD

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
    /// Itself, also when seen from a `lazy`.
    using expression_type = expression;
    using op_type = Op;
    using value_type = typename Op::value_type;
    using layout_type = typename Op::layout_type;
    using memory_space = typename first_space<Op, X...>::type;
    using shape_type = poolx::shape<layout_type::rank>;
    static constexpr std::size_t arity = sizeof...(X);
    static constexpr bool has_elements = Op::has_elements && (X::has_elements && ...);
    static constexpr std::size_t named_ops = (Op::named_ops + ... + X::named_ops);

    Op op;
    [[no_unique_address]] pack<X...> operands;

    POOLX_DETAIL_ANY_SPACE
    POOLX_HOST_DEVICE shape_type shape() const { return op.shape(); }
    POOLX_HOST_DEVICE index_t size() const { return detail::volume(shape()); }

    POOLX_DETAIL_ANY_SPACE
    template <class Build = this_build>
    POOLX_HOST_DEVICE value_type operator[](const shape_type& position) const {
        if constexpr (has_elements) {
            return element(position, std::index_sequence_for<X...>{});
        } else {
            static_assert(
                std::same_as<memory_space, host_space> || never<Build>,
                "poolx: one element of a lazy or of grad's result cannot be read on the GPU; call eval first");
            return Build::element(*this, position);
        }
    }

    POOLX_DETAIL_ANY_SPACE
    template <class Build = this_build, std::integral... I>
    POOLX_HOST_DEVICE value_type operator()(I... position) const {
        static_assert(sizeof...(I) == layout_type::rank, "poolx: give one index for each axis");
        return this->template operator[]<Build>(shape_type(position...));
    }

private:
    POOLX_DETAIL_ANY_SPACE
    template <std::size_t... I>
    POOLX_HOST_DEVICE value_type element(const shape_type& position, std::index_sequence<I...> /*operands*/) const {
        return op.at(position, detail::get<I>(operands)...);
    }
};

template <std::size_t I, class E>
using operand_of = std::remove_cvref_t<decltype(detail::get<I>(std::declval<const E&>().operands))>;

/// Calls f(std::integral_constant<I>) for each operand I.
template <class E, class F>
void for_each_operand(const E& /*e*/, F&& f) {
    [&]<std::size_t... I>(std::index_sequence<I...>) {
        (f(std::integral_constant<std::size_t, I>{}), ...);
    }(std::make_index_sequence<E::arity>{});
}

/// The box of operand I that a box of e reads; an empty box reads nothing.
template <std::size_t I, class E>
auto operand_region(const E& e, const box_of<E>& part) {
    using region = decltype(e.op.template region<I>(part));
    return detail::volume(part.extents) == 0 ? region{} : e.op.template region<I>(part);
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
