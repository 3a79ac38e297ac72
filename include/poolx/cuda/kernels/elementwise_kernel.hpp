// Writes a source out as it is.
#pragma once

#include <poolx/cuda/kernels/packet.hpp>
#include <poolx/cuda/runtime/workspace.hpp>

namespace poolx::detail::gpu {

template <class Source>
struct elementwise_kernel {
    using value_type = typename Source::value_type;
    static constexpr const char* name = "elementwise";
    static constexpr int lanes = lanes_of<value_type>;

    Source source;
    value_type* target;
    int count;

    POOLX_DETAIL_DEVICE void operator()(int thread) const {
        const int first = thread * lanes;
        if (first + lanes <= count) return gpu::store(target + first, source.template read<lanes>(first));
        POOLX_DETAIL_DEVICE_UNROLL(1)
        for (int i = first; i < count; ++i) {
            gpu::store(target + i, source.template read<1>(i));
        }
    }
};

template <class Source>
void write_out(const Source& source, index_t count, typename Source::value_type* target, const context& limits) {
    using kernel = elementwise_kernel<Source>;
    gpu::launch(kernel{source, target, narrow(count)}, groups_of(kernel::lanes, narrow(count)), limits);
}

} // namespace poolx::detail::gpu
