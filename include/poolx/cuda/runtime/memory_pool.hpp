// Device memory, at once or in the order of a stream that is not being captured.
#pragma once

#include <poolx/cuda/runtime/check_status.hpp>

#include <cstdint>
#include <map>
#include <mutex>

namespace poolx::detail::gpu {

inline void* allocate(std::size_t bytes) {
    void* memory = nullptr;
    check("cudaMalloc", cudaMalloc(&memory, bytes));
    return memory;
}

/// Destructors release. That fails only in a broken context, which the next checked call reports.
inline void release(void* memory) noexcept { static_cast<void>(cudaFree(memory)); }

/// Some virtual GPUs have none.
inline bool has_memory_pools() {
    int device = 0;
    int supported = 0;
    return cudaGetDevice(&device) == cudaSuccess &&
           cudaDeviceGetAttribute(&supported, cudaDevAttrMemoryPoolsSupported, device) == cudaSuccess && supported != 0;
}

/// poolx's own for the current device. CUDA's default pool gives its memory back whenever the host waits.
inline cudaMemPool_t memory_pool() {
    // Never destroyed, so that a destructor that runs late may still call poolx.
    static auto& pools = *new std::map<int, cudaMemPool_t>;
    static std::mutex mutex;
    cudaMemPoolProps properties{};
    properties.allocType = cudaMemAllocationTypePinned;
    properties.location.type = cudaMemLocationTypeDevice;
    check("cudaGetDevice", cudaGetDevice(&properties.location.id));
    const std::lock_guard lock(mutex);
    cudaMemPool_t& pool = pools[properties.location.id];
    if (pool != nullptr) return pool;
    check("cudaMemPoolCreate", cudaMemPoolCreate(&pool, &properties));
    std::uint64_t kept_bytes = UINT64_MAX;
    check("cudaMemPoolSetAttribute", cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &kept_bytes));
    return pool;
}

inline void* take_from_pool(std::size_t bytes, cudaStream_t stream) {
    if (!has_memory_pools()) return allocate(bytes);
    void* memory = nullptr;
    check("cudaMallocFromPoolAsync", cudaMallocFromPoolAsync(&memory, bytes, memory_pool(), stream));
    return memory;
}

inline void return_to_pool(void* memory, cudaStream_t stream) noexcept {
    if (has_memory_pools()) return static_cast<void>(cudaFreeAsync(memory, stream));
    static_cast<void>(cudaStreamSynchronize(stream));
    release(memory);
}

} // namespace poolx::detail::gpu
