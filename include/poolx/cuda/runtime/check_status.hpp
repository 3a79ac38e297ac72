#pragma once

#include <poolx/cuda/error.hpp>

#include <cuda_runtime.h>

namespace poolx::detail::gpu {

inline void check(const char* call, cudaError_t status) {
    if (status == cudaSuccess) return;
    // The exception reports it; left in place, it would also be blamed on the caller's next launch.
    static_cast<void>(cudaGetLastError());
    message out;
    out.print("%s: %s (%s)", call, cudaGetErrorString(status), cudaGetErrorName(status));
    detail::raise<poolx::cuda::error>(out.text());
}

} // namespace poolx::detail::gpu
