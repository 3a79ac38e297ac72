// Makes several levels from one tile while it is in memory.
#pragma once

#include "plan.hpp"

#include <poolx/tensor/tensor.hpp>

#include <chrono>
#include <functional>

namespace pyramid {

template <class F>
double seconds_of(F work) {
    const auto start = std::chrono::steady_clock::now();
    work();
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

/// Memory that is used again and again.
class buffer {
public:
    /// Growing loses what it holds.
    std::byte* reserve(index_t bytes) {
        if (bytes > memory_.size()) memory_ = decltype(memory_)({bytes});
        return memory_.data();
    }

private:
    poolx::tensor<std::byte, poolx::plain<1>> memory_;
};

/// Seconds of one thread.
struct timings {
    double poolx = 0;
    /// Of level 1, if it is checked.
    double first_by_poolx = 0;
    double first_by_plain_loop = 0;
};

/// One thread's.
class tile_levels {
public:
    /// Takes a box of a level. Its elements are the level's own, or sums.
    using sink = std::function<void(std::size_t number, const box& part, const tile& elements)>;

    tile_levels(const plan& what, bool check) : plan_(what), check_(check) {}

    /// From a box of level `first`, makes the boxes of the levels after it up to `last`. A mean's tile holds sums
    /// unless it is of the input, and gives the sums of `last` too if further levels need them.
    void make(std::size_t first, std::size_t last, const box& part, const tile& source, const sink& take);

    timings spent;

private:
    void check(std::size_t number, const tile& source, const shape& block, const void* made);

    const plan& plan_;
    bool check_;
    buffer made_[2];
    buffer sums_[2];
    buffer expected_;
};

} // namespace pyramid
