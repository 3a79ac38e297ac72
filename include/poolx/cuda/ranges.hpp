// Expressions as ranges that Thrust's algorithms accept.
#pragma once

#include <poolx/cuda/back_end.hpp>
#include <poolx/ops/windows.hpp>

#include <thrust/iterator/iterator_traits.h>

namespace poolx {
namespace detail {

template <class X>
struct element_list {
    using memory_space = device_space;

    X x;

    POOLX_HOST_DEVICE index_t size() const { return x.size(); }
    POOLX_HOST_DEVICE value_of<X> operator[](index_t number) const { return x[detail::unflatten(number, x.shape())]; }
};

} // namespace detail

namespace cuda {
// Users have functions of this name, which argument-dependent lookup must not replace with ours.
namespace element_ranges {

/// A random-access range of e's elements in row-major order, each computed where it is read. Only an expression that
/// has no single elements, such as a `lazy`, is evaluated first, on the default stream.
template <detail::operand E>
auto elements(E&& e) {
    static_assert(std::same_as<detail::space_of<E>, detail::device_space>,
                  "poolx: cuda::elements needs an operand on the device; copy it with to_device");
    using held = decltype(detail::hold_for_reading(std::forward<E>(e)));
    return detail::indexed_range<detail::element_list<held>>{{detail::hold_for_reading(std::forward<E>(e))}};
}

} // namespace element_ranges

using namespace element_ranges;

} // namespace cuda
} // namespace poolx

template <class Source>
    requires std::same_as<typename Source::memory_space, poolx::detail::device_space>
struct thrust::iterator_system<poolx::detail::indexed_iterator<Source>> {
    using type = thrust::device_system_tag;
};
