#pragma once

#include <poolx/tensor/tensor.hpp>

#include <functional>

namespace poolx {

/// Evaluates on the CPU. The result has the same bits with any number of threads.
struct cpu {
    /// 0 means all.
    int threads = 0;
    /// Takes OpenMP's place. It calls `work(i)` once for each i below `workers`, in any order and on any threads,
    /// and returns when all have ended.
    std::function<void(int workers, const std::function<void(int)>& work)> parallel_for{};
    /// The most that the nodes of a chain may take, over all threads, which are stored rather than computed again.
    std::size_t workspace_bytes = std::size_t{256} << 20;
};

} // namespace poolx
