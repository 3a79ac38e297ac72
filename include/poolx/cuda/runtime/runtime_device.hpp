// All the code that only a GPU can run. Included by runtime.hpp.
#pragma once

#include <poolx/cuda/error.hpp>

#include <cuda_runtime.h>

#include <cstddef>

#define POOLX_DETAIL_DEVICE __device__ __forceinline__
#ifdef __CUDA_ARCH__
#define POOLX_DETAIL_DEVICE_UNROLL(...) _Pragma(POOLX_DETAIL_STRING(unroll __VA_ARGS__))
#else
#define POOLX_DETAIL_DEVICE_UNROLL(...)
#endif

namespace poolx::detail::gpu {

using stream_t = cudaStream_t;

inline void check(const char* call, cudaError_t status) {
    if (status == cudaSuccess) return;
    // The exception reports it; left in place, it would also be blamed on the caller's next launch.
    static_cast<void>(cudaGetLastError());
    message out;
    out.print("%s: %s (%s)", call, cudaGetErrorString(status), cudaGetErrorName(status));
    detail::raise<poolx::cuda::error>(out.text());
}

inline void* allocate(std::size_t bytes) {
    void* memory = nullptr;
    check("cudaMalloc", cudaMalloc(&memory, bytes));
    return memory;
}

/// Some virtual GPUs have none.
inline bool has_memory_pools() {
    int device = 0;
    int supported = 0;
    return cudaGetDevice(&device) == cudaSuccess &&
           cudaDeviceGetAttribute(&supported, cudaDevAttrMemoryPoolsSupported, device) == cudaSuccess && supported != 0;
}

inline void* allocate(std::size_t bytes, stream_t stream) {
    if (!has_memory_pools()) return allocate(bytes);
    void* memory = nullptr;
    check("cudaMallocAsync", cudaMallocAsync(&memory, bytes, stream));
    return memory;
}

// Destructors call these. They fail only in a broken context, which the next checked call reports.
inline void release(void* memory) noexcept { static_cast<void>(cudaFree(memory)); }
inline void release(void* memory, stream_t stream) noexcept {
    if (has_memory_pools()) return static_cast<void>(cudaFreeAsync(memory, stream));
    static_cast<void>(cudaStreamSynchronize(stream));
    release(memory);
}

inline void copy_bytes(void* to, const void* from, std::size_t bytes, stream_t stream) {
    check("cudaMemcpyAsync", cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream));
}

inline void wait_for(stream_t stream) { check("cudaStreamSynchronize", cudaStreamSynchronize(stream)); }

// __grid_constant__ lets a body index its own arrays without a copy in local memory.
template <class Body>
__global__ void __launch_bounds__(block_threads) run_threads(const __grid_constant__ Body body, int threads) {
    const auto thread = static_cast<int>(blockIdx.x * block_threads + threadIdx.x);
    if (thread < threads) body(thread);
}

POOLX_DETAIL_DEVICE void count_turn(int /*depth*/) {}

template <class Body>
void launch(Body body, int threads, stream_t stream) {
    void* arguments[] = {&body, &threads};
    const dim3 blocks(static_cast<unsigned>((threads - 1) / block_threads + 1));
    check("cudaLaunchKernel", cudaLaunchKernel(run_threads<Body>, blocks, dim3(block_threads), arguments, 0, stream));
}

} // namespace poolx::detail::gpu
