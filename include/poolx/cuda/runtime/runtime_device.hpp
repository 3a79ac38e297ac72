// Runs the kernels on a GPU. Included by runtime.hpp.
#pragma once

#include <poolx/cuda/runtime/graph_memory.hpp>

#define POOLX_DETAIL_DEVICE __device__ __forceinline__
#ifdef __CUDA_ARCH__
#define POOLX_DETAIL_DEVICE_UNROLL(...) _Pragma(POOLX_DETAIL_STRING(unroll __VA_ARGS__))
#else
#define POOLX_DETAIL_DEVICE_UNROLL(...)
#endif
// CUDA 12 compiles for sm_52 unless told otherwise.
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 700
#define POOLX_DETAIL_GRID_CONSTANT
#else
#define POOLX_DETAIL_GRID_CONSTANT __grid_constant__
#endif

namespace poolx::detail::gpu {

using stream_t = cudaStream_t;

/// In stream order. What is taken under capture lasts at least as long as the graph.
inline void* allocate(std::size_t bytes, stream_t stream) {
    graph_memory& graphs = graph_memory::of_this_process();
    if (const capture taker = capture_of(stream); taker.graph != nullptr) return graphs.take(bytes, taker);
    graphs.return_unused(stream);
    return take_from_pool(bytes, stream);
}

inline void release(void* memory, stream_t stream) noexcept {
    if (!graph_memory::of_this_process().give_back(memory)) return_to_pool(memory, stream);
}

inline void copy_bytes(void* to, const void* from, std::size_t bytes, stream_t stream) {
    check("cudaMemcpyAsync", cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream));
}

inline void wait_for(stream_t stream) { check("cudaStreamSynchronize", cudaStreamSynchronize(stream)); }
inline void wait_for_all_streams() { check("cudaDeviceSynchronize", cudaDeviceSynchronize()); }

// __grid_constant__ lets a body index its own arrays without a copy in local memory.
template <class Body>
__global__ void __launch_bounds__(block_threads) run_threads(const POOLX_DETAIL_GRID_CONSTANT Body body, int threads) {
    const auto thread = static_cast<int>(blockIdx.x * block_threads + threadIdx.x);
    if (thread < threads) body(thread);
}

template <class Body>
void launch(Body body, int threads, stream_t stream) {
    void* arguments[] = {&body, &threads};
    const dim3 blocks(static_cast<unsigned>((threads - 1) / block_threads + 1));
    check("cudaLaunchKernel", cudaLaunchKernel(run_threads<Body>, blocks, dim3(block_threads), arguments, 0, stream));
}

} // namespace poolx::detail::gpu
