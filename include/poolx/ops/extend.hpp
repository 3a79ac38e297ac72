// Borders whose cells are values, unlike a window's padding.
#pragma once

#include <poolx/ops/elementwise.hpp>

namespace poolx {
namespace detail {

template <class Scalar>
struct constant_border {
    Scalar value;
};

inline void check_border(axis_name name, const extended_axis& along) {
    check_window_numbers("extend", name, {.input = along.input, .before = along.before, .after = along.after});
    if (along.input == 0 && along.extent() > 0 && !along.is_constant)
        fail("extend", name, ": the input has extent 0, so a border has nothing to repeat");
}

template <class X, class Before, class After>
auto make_extension(X&& x, const listed_padding<Before, After>& padding, border kind, bool is_constant,
                    value_of<X> value) {
    using L = layout_of<X>;
    const per_axis<L::spatial_rank> before(padding.before);
    const per_axis<L::spatial_rank> after(padding.after);
    extend_op<value_of<X>, L> op{{}, {}, std::move(value)};
    for (std::size_t axis = 0; axis < L::rank; ++axis)
        op.borders.axes[axis] = {x.shape()[axis], 0, 0, kind, is_constant};
    for (std::size_t s = 0; s < L::spatial_rank; ++s) {
        extended_axis& along = op.borders.axes[L::first_spatial_axis + s];
        along.before = before[s];
        along.after = after[s];
        detail::check_border({s, L::spatial_rank}, along);
    }
    detail::check_shape("extend", op.shape(), 1);
    return detail::make_expression(std::move(op), std::forward<X>(x));
}

} // namespace detail

/// For `extend`: a border of one value.
template <class Scalar>
detail::constant_border<Scalar> constant(Scalar value) {
    return {std::move(value)};
}

/// x, grown on its spatial axes by a `pad(...)` of any amount.
template <detail::operand X, class Before, class After>
auto extend(X&& x, const detail::listed_padding<Before, After>& padding, border kind) {
    return detail::make_extension(std::forward<X>(x), padding, kind, false, {});
}

template <detail::operand X, class Before, class After, class Scalar>
auto extend(X&& x, const detail::listed_padding<Before, After>& padding,
            const detail::constant_border<Scalar>& filling) {
    return detail::make_extension(std::forward<X>(x), padding, border::edge, true,
                                  detail::scalar_as_element<detail::value_of<X>>("extend", filling.value));
}

} // namespace poolx
