// Memory, streams and launches: CUDA's under nvcc, and otherwise those of a host back end of Thrust.
//
// A kernel is a functor. `launch` calls body(thread) for each thread, and those share nothing. `launch_blocks` calls
// body(block) for each `thread_block`, which has
//
//     index()         its number
//     shared<T>()     its shared memory
//     each(f)         calls f(thread) in each of its threads, and waits for them all
//     any(f)          the same, and tells whether any call gave true
//
// Threads keep nothing of their own from one `each` to the next, so the host can run them one after another.
#pragma once

#include <poolx/support/config.hpp>

namespace poolx::detail::gpu {

/// For `launch`. Small blocks fit a multiprocessor better when threads take many registers.
inline constexpr int threads_per_block = 128;
inline constexpr int most_block_threads = 256;
/// What every GPU gives a block unasked. Four such blocks fit a multiprocessor of a large one.
inline constexpr int most_shared_bytes = 48 * 1024;

struct block_launch {
    int blocks;
    int threads;
    int shared_bytes;
};

} // namespace poolx::detail::gpu

#if defined(__CUDACC__) && !defined(POOLX_DETAIL_KERNELS_ON_HOST)
#include <poolx/cuda/runtime/runtime_device.hpp>
#elif defined(THRUST_DEVICE_SYSTEM)
#include <poolx/cuda/runtime/runtime_host.hpp>
#else
#error "poolx: compile this file with nvcc, or define THRUST_DEVICE_SYSTEM to run the kernels on the host"
#endif
