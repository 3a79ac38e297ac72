// Sums whose rounding error grows only with the logarithm of their length.
#pragma once

#include <poolx/tensor/shape.hpp>

#include <functional>

namespace poolx::detail {

/// So many terms are added in turn. The sums of such blocks are added in pairs.
inline constexpr index_t sum_block = 128;

template <class V, class Add = std::plus<>>
class long_sum {
public:
    long_sum() {} // NOLINT(modernize-use-equals-default): a defaulted one lets `{}` clear all levels

    void add(const V& term) {
        latest_ = Add{}(latest_, term);
        if (++terms_ % sum_block != 0) return;
        add_block(latest_);
        latest_ = V{};
    }

    void add_block(V block) {
        int level = 0;
        for (index_t carries = blocks_++; carries % 2 != 0; carries /= 2) block = Add{}(block, levels_[level++]);
        levels_[level] = block;
    }

    V total() const {
        V all = latest_;
        for (int level = 0; blocks_ >> level != 0; ++level) {
            if ((blocks_ >> level) % 2 != 0) all = Add{}(all, levels_[level]);
        }
        return all;
    }

private:
    V latest_{};
    /// Level i holds 2^i blocks, if that bit of `blocks_` is set. No window has 2^48 taps.
    V levels_[41];
    index_t terms_ = 0;
    index_t blocks_ = 0;
};

} // namespace poolx::detail
