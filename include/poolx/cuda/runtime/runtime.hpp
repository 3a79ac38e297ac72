// Memory, streams and launches: CUDA's under nvcc, and otherwise those of a host back end of Thrust.
//
// A kernel is a functor: launch(body, threads, stream) calls body(thread) for each thread. Threads share nothing.
#pragma once

#include <poolx/support/config.hpp>

namespace poolx::detail::gpu {

inline constexpr int block_threads = 256;

} // namespace poolx::detail::gpu

#if defined(__CUDACC__) && !defined(POOLX_DETAIL_KERNELS_ON_HOST)
#include <poolx/cuda/runtime/runtime_device.hpp>
#elif defined(THRUST_DEVICE_SYSTEM)
#include <poolx/cuda/runtime/runtime_host.hpp>
#else
#error "poolx: compile this file with nvcc, or define THRUST_DEVICE_SYSTEM to run the kernels on the host"
#endif
