// Runs the library's random trials in device memory. Each test file is built twice: for a GPU, and for
// Thrust's host back end.
#pragma once

#include "support/trial.hpp"

#include <poolx/cuda/cuda.hpp>

#include <set>

namespace test {

inline void require_device() {
#ifndef POOLX_DETAIL_KERNELS_ON_HOST
    int devices = 0;
    if (const cudaError_t status = cudaGetDeviceCount(&devices); status != cudaSuccess)
        SKIP("no GPU: " << cudaGetErrorString(status));
#endif
}

/// A copy of a buffer on the device, with its strides, its gaps and its misalignment.
class mirror {
public:
    mirror(const buffer& host, void* origin);

    template <class T, class L>
    px::cuda::tensor_view<T, L> view() const {
        return px::cuda::view<L>(reinterpret_cast<T*>(origin_), shape_in<L>(host_.shape()),
                                 shape_in<L>(host_.strides()));
    }

    void copy_back() const;

private:
    buffer host_;
    std::shared_ptr<void> memory_;
    char* host_begin_ = nullptr;
    char* begin_ = nullptr;
    char* origin_ = nullptr;
    std::size_t bytes_ = 0;
};

template <class T, class L>
mirror mirror_of(const buffer& host) {
    return {host, host.view<T, L>().data()};
}

template <class T, class L>
struct device_input {
    mirror memory;
    px::cuda::tensor_view<T, L> view;
    reference::array<wide<T>> values;
};

/// From a shape, or from values.
template <class T, class L, class Contents = extents>
device_input<T, L> make(trial& t, const Contents& contents) {
    const input<T, L> host = t.make<T, L>(contents);
    const mirror memory = mirror_of<T, L>(host.memory);
    return {memory, memory.view<T, L>(), host.values};
}

/// Often with a workspace so small that the work is cut into many pieces.
px::cuda::executor random_executor(trial& t);

/// The names of the kernels in an explanation.
std::vector<std::string> launches_in(const std::string& explanation);

using kernel_names = std::set<std::string>;
/// Those of the trials that are running.
inline kernel_names reached;

/// As trial::expect. Larger cases run several times, and must give the same bits.
template <class E, class Wide>
void expect(trial& t, const E& e, const reference::array<Wide>& expected, double magnitude = 0) {
    using T = typename E::value_type;
    using L = typename E::layout_type;
    buffer result = t.allocate(type_of<T>(), layout_of<L>(), expected.shape, "output");
    const px::cuda::executor executor = random_executor(t);
    t.run({&result}, [&](const px::cpu& /*unused*/) {
        const mirror target = mirror_of<T, L>(result);
        px::assign(target.view<T, L>(), e, executor);
        target.copy_back();
    });
    t.compare(result, expected, magnitude);
    for (const std::string& name : launches_in(px::explain(e, executor))) reached.insert(name);
}

/// Gives the trial a window and a shape such as models have, in packed memory, which chance seldom does. False after
/// the last of them.
bool take_common_case(trial& t, int number, bool has_channels);

/// Random cases and common ones. The kernels that they reach must include these.
template <class T, class L>
void on_device(const std::string& op, const std::function<void(trial&)>& body, const kernel_names& wanted = {}) {
    require_device();
    reached.clear();
    for_trials<T, L>(op, sizes::modest, body);
    int number = 0;
    for_trials<T, L>(op + ", common", sizes::modest, [&](trial& t) {
        if (take_common_case(t, number++, L::rank > L::spatial_rank)) body(t);
    });
    for (const std::string& name : wanted) {
        INFO(op << " never reached the kernel " << name);
        CHECK(reached.contains(name));
    }
}

} // namespace test
