// Operands of another shape: repeated along axes, some of their channels, or those of several.
#pragma once

#include <poolx/kinds/concat.hpp>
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

/// The operands' channels in order. Their other axes agree.
template <detail::operand First, detail::operand... Rest>
auto concat_channels(First&& first, Rest&&... rest) {
    using L = detail::layout_of<First>;
    static_assert(detail::has_channels<L>, "poolx: concat_channels needs a layout with a channel axis");
    if constexpr (detail::has_channels<L> && (detail::require_same_type<First, Rest>() && ...)) {
        constexpr const char* name = "concat_channels";
        detail::concat_op<detail::value_of<First>, L, 1 + sizeof...(Rest)> op{{{}, first.shape()}, {}};
        index_t& all = op.extents[L::channel_axis] = 0;
        std::size_t count = 0;
        for (const shape<L::rank>& own : {first.shape(), rest.shape()...}) {
            for (std::size_t axis = 0; axis < L::rank; ++axis) {
                if (axis != L::channel_axis && own[axis] != op.extents[axis])
                    detail::fail(name, "axis ", axis, ": operand ", count, " has the shape ", own,
                                 " but the first has ", first.shape(), "; only their channels may differ");
            }
            if (__builtin_add_overflow(all, own[L::channel_axis], &all))
                detail::fail(name, "the number of channels overflows");
            op.firsts[++count] = all;
        }
        detail::check_shape(name, op.extents, 1);
        return detail::make_expression(op, std::forward<First>(first), std::forward<Rest>(rest)...);
    } else {
        return detail::stand_in(first);
    }
}

} // namespace poolx
