// Runs the kernels on a host back end of Thrust, where sanitizers can watch them. Included by runtime.hpp.
#pragma once

#include <poolx/cuda/error.hpp>

#include <thrust/execution_policy.h>
#include <thrust/for_each.h>
#include <thrust/iterator/counting_iterator.h>

#include <cstring>
#include <functional>
#include <new>

#if THRUST_DEVICE_SYSTEM == THRUST_DEVICE_SYSTEM_CUDA
#error "poolx: compile this file with nvcc, or set THRUST_DEVICE_SYSTEM to a host system"
#endif

#define POOLX_DETAIL_DEVICE inline
#define POOLX_DETAIL_DEVICE_UNROLL(...)

namespace poolx::detail::gpu {

using stream_t = void*;

inline constexpr std::align_val_t allocation_alignment{256};

inline void* allocate(std::size_t bytes, stream_t /*stream*/ = {}) {
    // Device memory is not cleared, so nothing may get by on zeros here.
    return std::memset(::operator new(bytes, allocation_alignment), 0x7b, bytes);
}

inline void release(void* memory, stream_t /*stream*/ = {}) noexcept {
    ::operator delete(memory, allocation_alignment);
}

inline void copy_bytes(void* to, const void* from, std::size_t bytes, stream_t /*stream*/) {
    std::memcpy(to, from, bytes);
}

inline void wait_for(stream_t /*stream*/) {}
inline void wait_for_all_streams() {}

// Not a template, so that Thrust's dispatch is compiled once.
inline void for_each_index(int count, const std::function<void(int)>& f) {
    thrust::for_each_n(thrust::device, thrust::counting_iterator<int>(0), count, [&f](int i) { f(i); });
}

/// A launch, for a test that asks which kernels it reaches.
struct observed_launch {
    const char* name;
};

/// The kernel runs only if this gives true.
inline bool (*launch_observer)(const observed_launch&) = nullptr;

template <class Body>
void launch(const Body& body, int threads, stream_t /*stream*/) {
    if (launch_observer == nullptr || launch_observer(observed_launch{Body::name}))
        gpu::for_each_index(threads, std::cref(body));
}

} // namespace poolx::detail::gpu
