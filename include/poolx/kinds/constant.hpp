// One value at every position.
#pragma once

#include <poolx/kinds/input.hpp>

namespace poolx::detail {

template <class T, class L, class Space>
struct constant_op : shaped_op<T, L> {
    using memory_space = Space;

    T value;

    op_facts facts() const { return {.name = "constant", .role = node_role::view, .is_opaque = !has_telling_state<T>}; }
    bool operator==(const constant_op& other) const {
        return this->extents == other.extents && same_state(value, other.value);
    }

    POOLX_DETAIL_ANY_SPACE
    POOLX_HOST_DEVICE T at(const shape<L::rank>& /*position*/) const { return value; }
};

/// Of X's value type, layout and memory space.
template <class X>
auto constant_like(const shape_of<X>& extents, value_of<X> value = {}) {
    return detail::make_expression(
        constant_op<value_of<X>, layout_of<X>, space_of<X>>{{{}, extents}, std::move(value)});
}

template <class X>
auto zeros_like(const X& x) {
    return detail::constant_like<X>(x.shape());
}

} // namespace poolx::detail
