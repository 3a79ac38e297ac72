// Arithmetic on indices, shapes and boxes, for the host and the device.
#pragma once

#include <poolx/tensor/shape.hpp>

namespace poolx::detail {

/// In a list of axes: none.
inline constexpr index_t no_axis = -1;

POOLX_HOST_DEVICE constexpr index_t lesser(index_t a, index_t b) { return b < a ? b : a; }
POOLX_HOST_DEVICE constexpr index_t greater(index_t a, index_t b) { return a < b ? b : a; }

/// For a >= 0 and b > 0.
POOLX_HOST_DEVICE constexpr index_t ceil_div(index_t a, index_t b) {
    if (b <= 2) return (a + b - 1) >> (b - 1);
    return a == 0 ? 0 : (a - 1) / b + 1;
}

template <std::size_t R>
POOLX_HOST_DEVICE constexpr shape<R> filled(index_t value) {
    shape<R> result;
    for (std::size_t axis = 0; axis < R; ++axis) result[axis] = value;
    return result;
}

template <std::size_t R>
shape<R> shape_at(const index_t* values) {
    shape<R> result;
    for (std::size_t axis = 0; axis < R; ++axis) result[axis] = values[axis];
    return result;
}

template <std::size_t R>
POOLX_HOST_DEVICE constexpr index_t volume(const shape<R>& extents) {
    index_t product = 1;
    for (std::size_t axis = 0; axis < R; ++axis) product *= extents[axis];
    return product;
}

template <std::size_t R>
POOLX_HOST_DEVICE constexpr index_t dot(const shape<R>& position, const shape<R>& strides) {
    index_t offset = 0;
    for (std::size_t axis = 0; axis < R; ++axis) offset += position[axis] * strides[axis];
    return offset;
}

template <std::size_t R>
POOLX_HOST_DEVICE constexpr shape<R> plus(shape<R> a, const shape<R>& b) {
    for (std::size_t axis = 0; axis < R; ++axis) a[axis] += b[axis];
    return a;
}

template <std::size_t R>
POOLX_HOST_DEVICE constexpr shape<R> minus(shape<R> a, const shape<R>& b) {
    for (std::size_t axis = 0; axis < R; ++axis) a[axis] -= b[axis];
    return a;
}

template <std::size_t R>
POOLX_HOST_DEVICE constexpr shape<R> dense_strides(const shape<R>& extents) {
    shape<R> strides;
    index_t stride = 1;
    for (std::size_t axis = R; axis-- > 0;) {
        strides[axis] = stride;
        stride *= extents[axis];
    }
    return strides;
}

/// Steps to the next position in row-major order over the first `axes` axes; false after the last.
template <std::size_t R>
POOLX_HOST_DEVICE constexpr bool advance(shape<R>& position, const shape<R>& extents, std::size_t axes = R) {
    for (std::size_t axis = axes < R ? axes : R; axis-- > 0;) {
        if (++position[axis] < extents[axis]) return true;
        position[axis] = 0;
    }
    return false;
}

template <std::size_t R>
POOLX_HOST_DEVICE constexpr shape<R> unflatten(index_t flat, const shape<R>& extents) {
    shape<R> position;
    for (std::size_t axis = R - 1; axis > 0; --axis) {
        position[axis] = flat % extents[axis];
        flat /= extents[axis];
    }
    position[0] = flat;
    return position;
}

template <std::size_t R>
POOLX_HOST_DEVICE constexpr box<R> whole(const shape<R>& extents) {
    return {shape<R>{}, extents};
}

template <std::size_t R>
constexpr bool contains(const box<R>& outer, const box<R>& inner) {
    for (std::size_t axis = 0; axis < R; ++axis) {
        if (inner.origin[axis] < outer.origin[axis] || inner.extents[axis] < 0) return false;
        const index_t room = outer.extents[axis] - (inner.origin[axis] - outer.origin[axis]);
        if (inner.extents[axis] > room) return false;
    }
    return true;
}

/// The smallest box that holds both.
template <std::size_t R>
constexpr box<R> hull(const box<R>& a, const box<R>& b) {
    if (detail::volume(a.extents) == 0) return b;
    if (detail::volume(b.extents) == 0) return a;
    box<R> result;
    for (std::size_t axis = 0; axis < R; ++axis) {
        result.origin[axis] = lesser(a.origin[axis], b.origin[axis]);
        result.extents[axis] =
            greater(a.origin[axis] + a.extents[axis], b.origin[axis] + b.extents[axis]) - result.origin[axis];
    }
    return result;
}

/// Refuses negative extents, and shapes whose size in bytes overflows.
template <std::size_t R>
void check_shape(const char* op, const shape<R>& extents, std::size_t element_size) {
    auto bytes = static_cast<index_t>(element_size);
    for (const index_t extent : extents) {
        if (extent < 0) detail::fail(op, "the shape ", extents, " has a negative extent");
        if (__builtin_mul_overflow(bytes, greater(extent, 1), &bytes)) {
            detail::fail(op, "the size of the shape ", extents, " overflows");
        }
    }
}

template <std::size_t R>
void check_same_shape(const char* op, const char* what, const shape<R>& given, const shape<R>& expected) {
    if (given != expected) detail::fail(op, what, " has the shape ", given, " but must have ", expected);
}

} // namespace poolx::detail
