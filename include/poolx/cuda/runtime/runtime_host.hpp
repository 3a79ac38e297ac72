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

struct device_scope {
    explicit device_scope(int /*device*/) {}
};

// Not a template, so that Thrust's dispatch is compiled once.
inline void for_each_index(int count, const std::function<void(int)>& f) {
    thrust::for_each_n(thrust::device, thrust::counting_iterator<int>(0), count, [&f](int i) { f(i); });
}

template <class Body>
void launch(const Body& body, int threads, stream_t /*stream*/) {
    gpu::for_each_index(threads, std::cref(body));
}

class thread_block {
public:
    thread_block(int index, const block_launch& size)
        : index_(index), threads_(size.threads), memory_(gpu::allocate(static_cast<std::size_t>(size.shared_bytes))) {
        if (size.threads > most_block_threads || size.shared_bytes > most_shared_bytes)
            detail::fail("launch", "no GPU has such a block");
    }
    thread_block(const thread_block&) = delete;
    thread_block& operator=(const thread_block&) = delete;
    ~thread_block() { gpu::release(memory_); }

    int index() const { return index_; }

    template <class T>
    T* shared() const {
        return static_cast<T*>(memory_);
    }

    /// Every other block runs backwards, so that a thread which relies on another's turn goes wrong.
    template <class F>
    void each(const F& f) const {
        for (int turn = 0; turn < threads_; ++turn) f(index_ % 2 == 0 ? threads_ - 1 - turn : turn);
    }
    template <class F>
    bool any(const F& f) const {
        bool found = false;
        each([&](int thread) { found = f(thread) || found; });
        return found;
    }

private:
    int index_;
    int threads_;
    void* memory_;
};

template <class Body>
void launch_blocks(const Body& body, const block_launch& size, stream_t /*stream*/) {
    gpu::for_each_index(size.blocks, [&](int index) { body(thread_block(index, size)); });
}

} // namespace poolx::detail::gpu
