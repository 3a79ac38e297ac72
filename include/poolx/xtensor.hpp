// xtensor arrays in and out. Needs xtensor 0.26 or later: link poolx::xtensor.
#pragma once

#include <poolx/detail/xtensor_node.hpp>
#include <poolx/poolx.hpp>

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
    static_assert(detail::xtensor_in_memory<array>,
                  "poolx: this xtensor expression has no strided elements in memory; assign it to an array first");
    constexpr std::ptrdiff_t static_rank = xt::static_dimension<typename array::shape_type>::value;
    static_assert(static_rank < 0 || static_rank == L::rank, "poolx: the ranks of the array and the layout differ");
    if constexpr (detail::xtensor_in_memory<array>) {
        detail::check_rank<L>("view", static_cast<index_t>(a.dimension()));
        return poolx::view<L>(a.size() == 0 ? nullptr : a.data() + a.data_offset(),
                              detail::shape_from<L::rank>([&](std::size_t axis) { return a.shape()[axis]; }),
                              detail::shape_from<L::rank>([&](std::size_t axis) { return a.strides()[axis]; }));
    }
}

inline namespace POOLX_DETAIL_BUILD {

/// Evaluates e into a new, row-major xt::xtensor.
template <detail::operand E>
auto to_xtensor(const E& e, const cpu& executor = {}) {
    return detail::evaluate_as_xtensor(e, executor);
}

/// e as a lazy xtensor expression, which may be assigned to an array that it reads. Assigned whole it
/// runs the kernels; inside a larger xtensor expression it is computed an element at a time.
template <detail::operand E>
auto as_xexpression(E&& e, cpu executor = {}) {
    static_assert(std::same_as<detail::space_of<E>, detail::host_space>,
                  "poolx: xtensor needs host memory; copy with to_host");
    auto held = detail::hold(std::forward<E>(e));
    return detail::xtensor_node<decltype(held)>(std::move(held), std::move(executor));
}

} // namespace POOLX_DETAIL_BUILD
} // namespace poolx
