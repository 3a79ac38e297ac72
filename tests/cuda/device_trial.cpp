#include "device_trial.hpp"

#include <sstream>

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
    if (!t.is_packed && t.one_in(3)) {
        // Each piece computes its own halo, so much overlap with little room would take minutes.
        const index_t elements = std::max<index_t>(reference::product(t.shape), 20);
        executor.workspace_bytes = t.window.overlap() > 12 ? 4 * elements : elements / t.one_of({1, 4, 20});
    }
    t.note("workspace", {executor.workspace_bytes});
    return executor;
}

std::vector<std::string> launches_in(const std::string& explanation) {
    std::vector<std::string> names;
    std::istringstream lines(explanation);
    for (std::string line; std::getline(lines, line);) {
        if (line.starts_with("launch: ")) names.push_back(line.substr(8, line.find(',') - 8));
    }
    return names;
}

bool take_common_case(trial& t, int number, bool has_channels) {
    struct common_case {
        index_t size, stride, before, after, channels, width;
    };
    constexpr common_case cases[]{{2, 2, 0, 0, 16, 16}, {2, 2, 0, 0, 1, 32}, {2, 2, 0, 0, 3, 16},  {2, 2, 1, 0, 5, 7},
                                  {3, 2, 1, 1, 16, 16}, {3, 2, 0, 1, 8, 16}, {3, 2, 0, 0, 3, 13},  {3, 2, 2, 2, 8, 9},
                                  {3, 1, 1, 1, 16, 16}, {3, 1, 0, 0, 3, 11}, {3, 1, 2, 1, 8, 5},   {5, 1, 2, 2, 8, 16},
                                  {5, 1, 0, 4, 2, 9},   {4, 4, 0, 0, 8, 32}, {7, 1, 3, 3, 2, 70},  {9, 1, 0, 8, 8, 20},
                                  {8, 3, 2, 1, 1, 90},  {3, 3, 0, 0, 8, 12}, {16, 16, 0, 0, 8, 16}};
    if (number >= std::ssize(cases)) return false;
    const common_case& chosen = cases[number];
    t.is_packed = true;
    t.shape[0] = has_channels ? t.between(1, 2) : 1;
    t.shape[1] = has_channels ? chosen.channels : 1;
    reference::window spec;
    for (std::size_t axis = 2; axis < t.shape.size(); ++axis) {
        const std::size_t outwards = t.shape.size() - 1 - axis;
        // Large windows stay flat, or the reference would take minutes.
        const bool is_pooled = outwards < 2 || (outwards == 2 && chosen.size <= 3 && !t.one_in(4));
        t.shape[axis] =
            outwards == 0 ? chosen.width : (is_pooled ? chosen.size : 1) + t.between(1, outwards == 1 ? 9 : 3);
        if (outwards == 1) t.shape[axis] += chosen.stride;
        spec.axes.push_back(is_pooled
                                ? reference::window_axis{chosen.size, chosen.stride, 1, chosen.before, chosen.after}
                                : reference::window_axis{});
    }
    t.window = {spec, reference::place(spec, t.shape).value()};
    t.note("but instead the shape", t.shape);
    t.note("size, stride and padding", {chosen.size, chosen.stride, chosen.before, chosen.after});
    t.note("sizes", t.window.plan.sizes);
    return true;
}

} // namespace test
