#pragma once

#include <poolx/poolx.hpp>

namespace test {

/// For random_graph.hpp.
struct cpu_device {
    using lazy = poolx::lazy<float, poolx::nchw>;
    using tensor = poolx::tensor<float, poolx::nchw>;

    static tensor upload(tensor x) { return x; }
    static tensor download(tensor x) { return x; }
    static poolx::cpu executor(poolx::index_t bytes) { return {.workspace_bytes = static_cast<std::size_t>(bytes)}; }
};

} // namespace test
