// Operands of another shape: repeated along axes, or some of their channels.
#pragma once

#include <poolx/detail/ops/broadcast_ops.hpp>
#include <poolx/ops/bias.hpp>
#include <poolx/ops/tiles.hpp>

namespace poolx {

/// x with each axis of extent 1 repeated to the given extent.
template <detail::operand X>
auto broadcast(X&& x, const detail::shape_of<X>& extents) {
    detail::check_shape("broadcast", extents, 1);
    const auto input = x.shape();
    for (std::size_t axis = 0; axis < detail::rank_of<X>; ++axis) {
        if (input[axis] != 1 && input[axis] != extents[axis]) {
            detail::fail("broadcast", "axis ", axis, ": the shape ", input, " cannot become ", extents,
                         ", as only an extent of 1 is repeated");
        }
    }
    return detail::make_node(detail::broadcast_op<detail::value_of<X>, detail::layout_of<X>>{{extents}, input},
                             std::forward<X>(x));
}

/// One value for each channel, spelled as a bias is, for an element-wise op whose other operands give the shape.
template <class B>
auto per_channel(B&& b) {
    auto values = detail::hold_bias(std::forward<B>(b));
    return detail::channel_values<decltype(values)>{values};
}

/// `count` channels from `first` on: a view of a tensor or view, which is writable if that is, or else an expression.
template <detail::operand X>
auto channels(X&& x, index_t first, index_t count) {
    using L = detail::layout_of<X>;
    static_assert(detail::has_channels<L>, "poolx: channels needs a layout with a channel axis");
    box<L::rank> part = detail::whole(x.shape());
    const index_t all = part.extents[L::channel_axis];
    if (first < 0 || count < 0 || first > all - count)
        detail::fail("channels", "axis C: ", count, " channels from ", first, " on are not among the ", all);
    part.origin[L::channel_axis] = first;
    part.extents[L::channel_axis] = count;
    if constexpr (detail::node<std::remove_cvref_t<X>>) {
        return poolx::slice(std::forward<X>(x), part);
    } else {
        static_assert(std::is_lvalue_reference_v<X> || !detail::owning<X>,
                      "poolx: a view of a temporary tensor would outlive it; give it a name");
        const index_t skipped = detail::volume(part.extents) == 0 ? 0 : first * x.strides()[L::channel_axis];
        return tensor_view<std::remove_pointer_t<decltype(x.data())>, L, detail::space_of<X>>(
            x.data() + skipped, part.extents, x.strides());
    }
}

} // namespace poolx
