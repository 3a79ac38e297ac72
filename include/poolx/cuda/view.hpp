// Views of device memory that others own.
#pragma once

#include <poolx/tensor/half.hpp>
#include <poolx/tensor/view.hpp>

// Declared here to spare every user the headers of CUDA's 16-bit types.
struct __half;
struct __nv_bfloat16;

namespace poolx {
namespace detail {

/// CUDA's 16-bit floats have the bits of ours.
template <class T>
struct viewed_as {
    using type = T;
};
template <>
struct viewed_as<::__half> {
    using type = poolx::half;
};
template <>
struct viewed_as<::__nv_bfloat16> {
    using type = poolx::bfloat16;
};
template <class T>
struct viewed_as<const T> {
    using type = const typename viewed_as<T>::type;
};

/// thrust::device_ptr, by its members, so that only users of Thrust compile it.
template <class P>
concept device_pointer = requires(const P& pointer) {
    typename P::raw_pointer;
    pointer.get();
};

template <class Vector>
concept container = requires(Vector& vector) {
    vector.data();
    vector.size();
};

template <class Vector>
auto* device_data(Vector&& vector) {
    static_assert(device_pointer<decltype(vector.data())>,
                  "poolx: cuda::view needs device memory: a pointer or a thrust::device_vector");
    static_assert(std::is_lvalue_reference_v<Vector>, "poolx: a view would outlive a temporary vector; give it a name");
    return vector.data().get();
}

/// Refuses a view that reaches outside the `size` elements from its pointer on.
template <class View>
View checked_within(const View& view, std::size_t size) {
    index_t lowest = 0;
    index_t highest = 0;
    for (std::size_t axis = 0; axis < View::layout_type::rank; ++axis) {
        const index_t reach = (view.shape()[axis] - 1) * view.strides()[axis];
        (reach < 0 ? lowest : highest) += reach;
    }
    if (view.size() > 0 && (lowest < 0 || highest >= static_cast<index_t>(size))) {
        detail::fail("cuda::view", "the shape ", view.shape(), " with the strides ", view.strides(),
                     " reaches the elements ", lowest, " to ", highest, " but the vector has ", size);
    }
    return view;
}

} // namespace detail

namespace cuda {

template <class T, class L>
using tensor_view = poolx::tensor_view<T, L, detail::device_space>;

/// A view of a device pointer: dense, or with strides as in `poolx::view`.
template <class L, class T>
auto view(T* data, const shape<L::rank>& extents) {
    using element = typename detail::viewed_as<T>::type;
    return tensor_view<element, L>(reinterpret_cast<element*>(data), extents);
}

template <class L, class T>
auto view(T* data, const shape<L::rank>& extents, const shape<L::rank>& strides) {
    using element = typename detail::viewed_as<T>::type;
    return tensor_view<element, L>(reinterpret_cast<element*>(data), extents, strides);
}

template <class L, detail::device_pointer Pointer>
auto view(const Pointer& data, const shape<L::rank>& extents) {
    return poolx::cuda::view<L>(data.get(), extents);
}

template <class L, detail::device_pointer Pointer>
auto view(const Pointer& data, const shape<L::rank>& extents, const shape<L::rank>& strides) {
    return poolx::cuda::view<L>(data.get(), extents, strides);
}

/// A view of a `thrust::device_vector`, checked against its size.
template <class L, detail::container Vector>
auto view(Vector&& vector, const shape<L::rank>& extents) {
    return detail::checked_within(poolx::cuda::view<L>(detail::device_data(std::forward<Vector>(vector)), extents),
                                  vector.size());
}

template <class L, detail::container Vector>
auto view(Vector&& vector, const shape<L::rank>& extents, const shape<L::rank>& strides) {
    return detail::checked_within(
        poolx::cuda::view<L>(detail::device_data(std::forward<Vector>(vector)), extents, strides), vector.size());
}

} // namespace cuda
} // namespace poolx
