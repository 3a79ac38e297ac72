// The ops without windows.
#pragma once

#include "windows.hpp"

namespace reference {

template <class F, class T, class... Rest>
auto map(F f, const array<T>& x, const array<Rest>&... rest) {
    array<decltype(f(x[0], rest[0]...))> y(x.shape);
    for (index i = 0; i < x.size(); ++i) y[i] = f(x[i], rest[i]...);
    return y;
}

template <class T>
array<T> relu(const array<T>& x) {
    return reference::map([](T value) { return value < 0 ? T{} : value; }, x);
}

template <class T>
array<T> bias_add(array<T> x, const array<T>& bias) {
    const index plane = product(spatial(x.shape));
    for (index i = 0; i < x.size(); ++i) x[i] += bias[i / plane % x.shape[1]];
    return x;
}

inline extents depth_shape(extents shape, const extents& block) {
    shape[1] *= product(block);
    for (std::size_t axis = 0; axis < block.size(); ++axis) shape[axis + 2] /= block[axis];
    return shape;
}

/// Calls f(an element's place in the array of shape `space`, its place in the deep one).
template <class F>
void for_each_move(const extents& space, const extents& block, bool crd, F f) {
    const extents deep = depth_shape(space, block);
    const index cells = product(block);
    const index count = product(space);
    extents position(space.size());
    for (index from = 0; from < count; ++from, next(position, space)) {
        index cell = 0;
        for (std::size_t axis = 0; axis < block.size(); ++axis)
            cell = cell * block[axis] + position[axis + 2] % block[axis];
        index to = position[0] * deep[1] + (crd ? position[1] * cells + cell : cell * space[1] + position[1]);
        for (std::size_t axis = 0; axis < block.size(); ++axis)
            to = to * deep[axis + 2] + position[axis + 2] / block[axis];
        f(from, to);
    }
}

template <class T>
array<T> space_to_depth(const array<T>& x, const extents& block, bool crd = false) {
    array<T> y(depth_shape(x.shape, block));
    for_each_move(x.shape, block, crd, [&](index space, index deep) { y[deep] = x[space]; });
    return y;
}

template <class T>
array<T> depth_to_space(const array<T>& x, const extents& block, bool crd = false) {
    extents shape = x.shape;
    shape[1] /= product(block);
    for (std::size_t axis = 0; axis < block.size(); ++axis) shape[axis + 2] *= block[axis];
    array<T> y(shape);
    for_each_move(shape, block, crd, [&](index space, index deep) { y[space] = x[deep]; });
    return y;
}

template <class T>
array<T> slice(const array<T>& x, const extents& origin, const extents& shape) {
    array<T> y(shape);
    extents position(shape.size());
    for (index to = 0; to < y.size(); ++to, next(position, shape)) {
        index from = 0;
        for (std::size_t axis = 0; axis < shape.size(); ++axis)
            from = from * x.shape[axis] + origin[axis] + position[axis];
        y[to] = x[from];
    }
    return y;
}

} // namespace reference
