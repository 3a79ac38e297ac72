// Copies between the host and the device. Both run on the executor's stream, and wait for it.
#pragma once

#include <poolx/cuda/back_end.hpp>
#include <poolx/eager/evaluate.hpp>

namespace poolx {
namespace detail {

template <class Tensor, class X>
Tensor transferred(const X& dense, const poolx::cuda::executor& executor) {
    Tensor copy(uninitialized{}, dense.shape());
    if (copy.size() > 0) {
        gpu::copy_bytes(copy.data(), dense.data(), static_cast<std::size_t>(copy.size()) * sizeof(value_of<X>),
                        executor.stream);
        gpu::wait_for(executor.stream);
    }
    return copy;
}

} // namespace detail

namespace cuda {
inline namespace POOLX_DETAIL_BUILD {

/// A device tensor with the elements of a host tensor, view or expression.
template <detail::operand X>
auto to_device(const X& x, const executor& on = {}) {
    static_assert(std::same_as<detail::space_of<X>, detail::host_space>,
                  "poolx: to_device needs an operand on the host");
    using result = tensor<detail::value_of<X>, detail::layout_of<X>>;
    if constexpr (detail::owning<X>) {
        return detail::transferred<result>(x, on);
    } else {
        if constexpr (!detail::is_expression<X>) {
            if (detail::is_dense(x)) return detail::transferred<result>(x, on);
        }
        return detail::transferred<result>(poolx::eval(x), on);
    }
}

/// A host tensor with the elements of a device tensor, view or expression.
template <detail::operand X>
auto to_host(const X& x, const executor& on = {}) {
    static_assert(std::same_as<detail::space_of<X>, detail::device_space>,
                  "poolx: to_host needs an operand on the device");
    using result = poolx::tensor<detail::value_of<X>, detail::layout_of<X>>;
    if constexpr (detail::owning<X>) {
        return detail::transferred<result>(x, on);
    } else {
        if constexpr (!detail::is_expression<X>) {
            if (detail::is_dense(x)) return detail::transferred<result>(x, on);
        }
        return detail::transferred<result>(poolx::eval(x, on), on);
    }
}

} // namespace POOLX_DETAIL_BUILD
} // namespace cuda
} // namespace poolx
