// xtensor arrays in and out. Needs xtensor 0.26 or later: link poolx::xtensor.
#pragma once

#include <poolx/interop/xtensor_node.hpp>
#include <poolx/interop/xtensor_operand.hpp>
#include <poolx/poolx.hpp>

#include <xtensor/views/xstrided_view.hpp>

namespace poolx {
namespace detail {

template <class A>
concept xtensor_expression = xt::is_xexpression<std::remove_cvref_t<A>>::value;

template <class A>
concept xtensor_in_memory = requires(A& a) {
    { a.data() } -> std::convertible_to<const typename A::value_type*>;
    a.data_offset();
    a.strides();
};

/// For a view that numbers another array's elements, as xt::reshape_view does: the order in which it does so.
template <class A>
inline constexpr xt::layout_type numbering_of = xt::layout_type::dynamic;
template <class Viewed, class Shape, xt::layout_type Order, xt::layout_type Numbering>
inline constexpr xt::layout_type
    numbering_of<xt::xstrided_view<Viewed, Shape, Order, xt::detail::flat_adaptor_getter<Viewed, Numbering>>> =
        Numbering;

template <class A>
concept xtensor_reshaped = numbering_of<std::remove_const_t<A>> != xt::layout_type::dynamic &&
                           xtensor_in_memory<std::remove_reference_t<decltype(std::declval<A&>().expression())>>;

template <class A>
auto* first_element(A& a) {
    if constexpr (xtensor_reshaped<A>) {
        auto& viewed = a.expression();
        const bool is_row_major = numbering_of<std::remove_const_t<A>> == xt::layout_type::row_major;
        index_t stride = 1;
        for (std::size_t turn = 0; turn < viewed.dimension(); ++turn) {
            const std::size_t axis = is_row_major ? viewed.dimension() - 1 - turn : turn;
            if (viewed.shape()[axis] > 1 && viewed.strides()[axis] != stride)
                detail::fail("view", "the reshaped array is not contiguous in that order; assign it to an array first");
            stride *= static_cast<index_t>(viewed.shape()[axis]);
        }
        return viewed.data() + viewed.data_offset() + a.data_offset();
    } else {
        return a.data() + a.data_offset();
    }
}

/// Whether A is an array, or a view that keeps one inside itself. What a view borrows, it holds by reference.
template <class A>
inline constexpr bool xtensor_owner = requires { requires std::same_as<A, typename A::temporary_type>; };
template <class A>
inline constexpr bool xtensor_owner<const A> = xtensor_owner<A>;
template <class Viewed, class... Slices>
inline constexpr bool xtensor_owner<xt::xview<Viewed, Slices...>> = xtensor_owner<Viewed>;
template <class Viewed, class Shape, xt::layout_type Order, class Storage>
inline constexpr bool xtensor_owner<xt::xstrided_view<Viewed, Shape, Order, Storage>> = xtensor_owner<Viewed>;

} // namespace detail

/// Borrows the elements of an xtensor container, adaptor or strided view, to read or to write.
template <class L, detail::xtensor_expression A>
auto view(A&& a) {
    using array = std::remove_reference_t<A>;
    static_assert(!detail::xtensor_owner<A>, "poolx: a view would outlive a temporary xtensor array; give it a name");
    constexpr bool in_memory = detail::xtensor_in_memory<array> || detail::xtensor_reshaped<array>;
    static_assert(in_memory, "poolx: this xtensor expression has no strided elements in memory; assign it to an array "
                             "first, or use from_xexpression");
    constexpr std::ptrdiff_t static_rank = xt::static_dimension<typename array::shape_type>::value;
    static_assert(static_rank < 0 || static_rank == L::rank, "poolx: the ranks of the array and the layout differ");
    if constexpr (in_memory) {
        detail::check_rank<L>("view", static_cast<index_t>(a.dimension()));
        return poolx::view<L>(a.size() == 0 ? nullptr : detail::first_element(a),
                              detail::shape_from<L::rank>([&](std::size_t axis) { return a.shape()[axis]; }),
                              detail::shape_from<L::rank>([&](std::size_t axis) { return a.strides()[axis]; }));
    }
}

/// An unevaluated xtensor expression as an operand, which is read a tile at a time and from several threads. One with a
/// name is borrowed, and a temporary is kept.
template <class L, detail::xtensor_expression A>
auto from_xexpression(A&& a) {
    using source = std::remove_cvref_t<A>;
    detail::xexpression_op<source, L> op;
    if constexpr (std::is_lvalue_reference_v<A>) {
        op.source = std::shared_ptr<const source>(std::shared_ptr<void>{}, std::addressof(a));
    } else {
        op.source = std::make_shared<const source>(std::forward<A>(a));
    }
    detail::check_rank<L>("from_xexpression", static_cast<index_t>(op.source->dimension()));
    op.extents = detail::shape_from<L::rank>([&](std::size_t axis) { return op.source->shape()[axis]; });
    op.is_shareable = detail::make_shareable(*op.source);
    return detail::make_expression(std::move(op));
}

inline namespace POOLX_DETAIL_BUILD {

/// Evaluates e into a new, row-major xt::xtensor.
template <detail::operand E>
[[nodiscard]] auto to_xtensor(const E& e, const cpu& executor = {}) {
    return detail::evaluate_as_xtensor(e, executor);
}

/// e as a lazy xtensor expression, which may be assigned to an array that it reads. The kernels run whenever xtensor
/// assigns it, alone or among dense arrays of its shape. Broadcasts, views and reductions compute it an element at a
/// time.
template <detail::operand E>
[[nodiscard]] auto as_xexpression(E&& e, cpu executor = {}) {
    static_assert(std::same_as<detail::space_of<E>, detail::host_space>,
                  "poolx: xtensor needs host memory; copy with to_host");
    auto held = detail::hold(std::forward<E>(e));
    return detail::xtensor_node<decltype(held)>(std::move(held), std::move(executor));
}

} // namespace POOLX_DETAIL_BUILD
} // namespace poolx
