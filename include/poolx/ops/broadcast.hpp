// Operands of another shape: repeated along axes, or some of their channels.
#pragma once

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
    return detail::repeat_to(extents, std::forward<X>(x));
}

/// `count` channels from `first` on: a view of a named tensor or of a view, which is writable if that is, or else an
/// expression.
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
    if constexpr (detail::is_expression<X> || (detail::owning<X> && !std::is_lvalue_reference_v<X>)) {
        return poolx::slice(std::forward<X>(x), part);
    } else {
        const index_t skipped = detail::volume(part.extents) == 0 ? 0 : first * x.strides()[L::channel_axis];
        return tensor_view<std::remove_pointer_t<decltype(x.data())>, L, detail::space_of<X>>(
            x.data() + skipped, part.extents, x.strides());
    }
}

} // namespace poolx
