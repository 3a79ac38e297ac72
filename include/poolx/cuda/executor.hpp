#pragma once

#include <poolx/cuda/runtime/runtime.hpp>
#include <poolx/tensor/shape.hpp>

namespace poolx {
namespace cuda {

/// Evaluates on the current device, in stream order. `assign` returns without waiting.
struct executor {
    /// A `cudaStream_t`; the default stream if omitted.
    detail::gpu::stream_t stream{};
    /// The cap on the buffers of shared nodes together, and on each other scratch buffer. Work that needs more is done
    /// in pieces.
    index_t workspace_bytes = index_t{64} << 20;
};

} // namespace cuda

} // namespace poolx
