// Runs the kernels on a host back end of Thrust, where sanitizers can watch them. Included by runtime.hpp.
#pragma once

#include <poolx/cuda/error.hpp>

#include <thrust/execution_policy.h>
#include <thrust/for_each.h>
#include <thrust/iterator/counting_iterator.h>

#include <cstring>
#include <functional>
#include <memory>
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

// Not a template, so that Thrust's dispatch is compiled once.
inline void for_each_index(int count, const std::function<void(int)>& f) {
    thrust::for_each_n(thrust::device, thrust::counting_iterator<int>(0), count, [&f](int i) { f(i); });
}

/// The name of each launched kernel goes here, so that a test can tell which ones it reached.
inline void (*launch_observer)(const char* kernel) = nullptr;

template <class Body>
void launch(const Body& body, int threads, stream_t /*stream*/) {
    if (launch_observer != nullptr) launch_observer(Body::name);
    gpu::for_each_index(threads, std::cref(body));
}

template <class Body>
void launch_blocks(const Body& body, int blocks, int shared_bytes, stream_t /*stream*/) {
    if (launch_observer != nullptr) launch_observer(Body::name);
    gpu::for_each_index(blocks, [&](int block) {
        const std::unique_ptr<void, void (*)(void*)> shared(allocate(static_cast<std::size_t>(shared_bytes)),
                                                            [](void* memory) { release(memory); });
        const auto place = body.locate(block);
        for (int phase = 0; phase < body.phases(); ++phase) {
            // Alternating the order exposes a thread that relies on another within a phase.
            for (int turn = 0; turn < block_threads; ++turn) {
                const int thread = (block + phase) % 2 == 0 ? turn : block_threads - 1 - turn;
                body(phase, place, thread, static_cast<unsigned char*>(shared.get()));
            }
        }
    });
}

} // namespace poolx::detail::gpu
