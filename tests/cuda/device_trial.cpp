#include "device_trial.hpp"

namespace test {

namespace gpu = px::detail::gpu;

mirror::mirror(const buffer& host, void* origin) : host_(host) {
    if (reference::product(host.shape()) == 0) return;
    const auto element = static_cast<index_t>(host.type().size);
    index_t below = 0;
    index_t span = element;
    for (std::size_t axis = 0; axis < host.shape().size(); ++axis) {
        const index_t reach = host.strides()[axis] * (host.shape()[axis] - 1) * element;
        span += std::abs(reach);
        below += std::max<index_t>(-reach, 0);
    }
    bytes_ = static_cast<std::size_t>(span);
    host_begin_ = static_cast<char*>(origin) - below;
    // The allocation ends with the last element, so that a sanitizer sees any access past it.
    const std::size_t misalignment = reinterpret_cast<std::uintptr_t>(host_begin_) % 16;
    memory_.reset(gpu::allocate(misalignment + bytes_), [](void* memory) { gpu::release(memory); });
    begin_ = static_cast<char*>(memory_.get()) + misalignment;
    origin_ = begin_ + below;
    gpu::copy_bytes(begin_, host_begin_, bytes_, {});
    gpu::wait_for({});
}

void mirror::copy_back() const {
    if (bytes_ > 0) gpu::copy_bytes(host_begin_, begin_, bytes_, {});
    gpu::wait_for({});
}

px::cuda::executor random_executor(trial& t) {
    px::cuda::executor executor;
    if (t.one_in(3)) {
        // Each piece computes its own halo, so much overlap with little room would take minutes.
        const index_t elements = std::max<index_t>(reference::product(t.shape), 20);
        executor.workspace_bytes = t.window.overlap() > 12 ? 4 * elements : elements / t.one_of({1, 4, 20});
    }
    t.note("workspace", {executor.workspace_bytes});
    return executor;
}

} // namespace test
