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

/// Makes a device the current one, for as long as it lives.
class device_scope {
public:
    explicit device_scope(int device) : device_(device) {
        check("cudaGetDevice", cudaGetDevice(&before_));
        if (device_ != before_) check("cudaSetDevice", cudaSetDevice(device_));
    }
    device_scope(const device_scope&) = delete;
    device_scope& operator=(const device_scope&) = delete;
    ~device_scope() {
        if (device_ != before_) static_cast<void>(cudaSetDevice(before_));
    }

private:
    int device_;
    int before_ = 0;
};

struct thread_block {
    POOLX_DETAIL_DEVICE int index() const { return static_cast<int>(blockIdx.x); }

    template <class T>
    POOLX_DETAIL_DEVICE T* shared() const {
        static_assert(alignof(T) <= 128, "poolx: a reducer's state on the GPU can be aligned to at most 128 bytes");
        extern __shared__ __align__(128) unsigned char shared_bytes[];
        return reinterpret_cast<T*>(shared_bytes);
    }

    template <class F>
    POOLX_DETAIL_DEVICE void each(const F& f) const {
        f(static_cast<int>(threadIdx.x));
        __syncthreads();
    }
    template <class F>
    POOLX_DETAIL_DEVICE bool any(const F& f) const {
        return __syncthreads_or(f(static_cast<int>(threadIdx.x))) != 0;
    }
};

/// Unless it is told how few blocks will do, ptxas spills to fit more.
template <class Body>
inline constexpr int fewest_blocks = requires { requires Body::is_prone_to_spill; } ? 3 : 0;

// __grid_constant__ lets a body index its own arrays without a copy in local memory.
template <class Body>
__global__ void __launch_bounds__(threads_per_block, fewest_blocks<Body>)
    run_threads(const POOLX_DETAIL_GRID_CONSTANT Body body, int threads) {
    const auto thread = static_cast<int>(blockIdx.x * threads_per_block + threadIdx.x);
    if (thread < threads) body(thread);
}

template <class Body>
__global__ void __launch_bounds__(most_block_threads) run_blocks(const POOLX_DETAIL_GRID_CONSTANT Body body) {
    body(thread_block{});
}

inline void launch_kernel(const void* kernel, void** arguments, const block_launch& size, stream_t stream) {
    check("cudaLaunchKernel",
          cudaLaunchKernel(kernel, dim3(static_cast<unsigned>(size.blocks)), dim3(static_cast<unsigned>(size.threads)),
                           arguments, static_cast<std::size_t>(size.shared_bytes), stream));
}

template <class Body>
void launch(const Body& body, int threads, stream_t stream) {
    void* arguments[] = {const_cast<Body*>(&body), &threads};
    gpu::launch_kernel(reinterpret_cast<const void*>(run_threads<Body>), arguments,
                       {(threads - 1) / threads_per_block + 1, threads_per_block, 0}, stream);
}

template <class Body>
void launch_blocks(const Body& body, const block_launch& size, stream_t stream) {
    void* arguments[] = {const_cast<Body*>(&body)};
    gpu::launch_kernel(reinterpret_cast<const void*>(run_blocks<Body>), arguments, size, stream);
}

} // namespace poolx::detail::gpu
