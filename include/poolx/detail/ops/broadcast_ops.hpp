// Ops whose result is larger than their operand.
#pragma once

#include <poolx/detail/ops/maps.hpp>

namespace poolx::detail {

template <class T, class L>
struct enlarging_op {
    using value_type = T;
    using layout_type = L;

    poolx::shape<L::rank> extents;

    POOLX_HOST_DEVICE poolx::shape<L::rank> shape() const { return extents; }
};

/// Repeats each axis along which its operand has extent 1.
template <class T, class L>
struct broadcast_op : enlarging_op<T, L> {
    shape<L::rank> input;

    template <std::size_t>
    box<L::rank> region(box<L::rank> part) const {
        for (std::size_t axis = 0; axis < L::rank; ++axis) {
            if (input[axis] != 1) continue;
            part.origin[axis] = 0;
            part.extents[axis] = 1;
        }
        return part;
    }

    POOLX_DETAIL_ANY_SPACE
    template <class X>
    POOLX_HOST_DEVICE T at(shape<L::rank> position, const X& x) const {
        for (std::size_t axis = 0; axis < L::rank; ++axis) position[axis] = input[axis] == 1 ? 0 : position[axis];
        return x[position];
    }
};

/// Repeats one value for each channel along all other axes.
template <class T, class L>
struct per_channel_op : enlarging_op<T, L> {
    template <std::size_t>
    box<1> region(const box<L::rank>& part) const {
        return {part.origin[L::channel_axis], part.extents[L::channel_axis]};
    }

    POOLX_DETAIL_ANY_SPACE
    template <class Values>
    POOLX_HOST_DEVICE T at(const shape<L::rank>& position, const Values& values) const {
        return values[shape<1>(position[L::channel_axis])];
    }
};

/// Has its operand in one box and zeros around it: the transpose of a slice.
template <class T, class L>
struct embed_op : enlarging_op<T, L> {
    box<L::rank> place;

    template <std::size_t>
    box<L::rank> region(box<L::rank> part) const {
        for (std::size_t axis = 0; axis < L::rank; ++axis) {
            const index_t end =
                lesser(part.origin[axis] + part.extents[axis] - place.origin[axis], place.extents[axis]);
            part.origin[axis] = lesser(greater(part.origin[axis] - place.origin[axis], 0), place.extents[axis]);
            part.extents[axis] = greater(end - part.origin[axis], 0);
        }
        return part;
    }

    POOLX_DETAIL_ANY_SPACE
    template <class X>
    POOLX_HOST_DEVICE T at(const shape<L::rank>& position, const X& x) const {
        const shape<L::rank> inside = detail::minus(position, place.origin);
        for (std::size_t axis = 0; axis < L::rank; ++axis) {
            if (inside[axis] < 0 || inside[axis] >= place.extents[axis]) return T{};
        }
        return x[inside];
    }
};

/// What `per_channel` gives. It becomes a node once another operand tells the shape.
template <class Values>
struct channel_values {
    using value_type = value_of<Values>;

    Values values;
};

template <class X>
inline constexpr bool is_channel_values = false;
template <class Values>
inline constexpr bool is_channel_values<channel_values<Values>> = true;

template <class X>
concept per_channel_operand = is_channel_values<std::remove_cvref_t<X>>;

/// The first of these arguments that is an operand.
template <class First, class... Rest>
const auto& first_operand(const First& first, [[maybe_unused]] const Rest&... rest) {
    if constexpr (operand<First>) {
        return first;
    } else {
        return detail::first_operand(rest...);
    }
}

/// An argument of an element-wise op, with `per_channel` values given the shape of `model`.
template <class X, class Model>
decltype(auto) shaped_like(X&& x, [[maybe_unused]] const Model& model) {
    if constexpr (per_channel_operand<X>) {
        using L = layout_of<Model>;
        static_assert(has_channels<L>, "poolx: per_channel needs a layout with a channel axis");
        const index_t channels = model.shape()[L::channel_axis];
        if (x.values.size() != channels)
            detail::fail("per_channel", "axis C: there are ", x.values.size(), " values but the other operand has ",
                         channels, " channels");
        return detail::make_node(per_channel_op<value_of<X>, L>{{model.shape()}}, x.values);
    } else {
        return std::forward<X>(x);
    }
}

} // namespace poolx::detail
