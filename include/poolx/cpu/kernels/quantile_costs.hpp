// What each way to a quantile takes in lanes. The kernel chooses among them by this, and the engine between it and
// sliding.
#pragma once

#include <poolx/tensor/index_math.hpp>

namespace poolx::detail::host::inline POOLX_DETAIL_ENGINE {

/// Sorting networks find the middle of up to so many taps.
inline constexpr index_t largest_network = 27;

// For longer windows, what a vector of results takes by dropping extremes, and by searching for its bits.
constexpr index_t dropping_cycles(index_t taps, index_t rank) {
    const index_t rounds = lesser(rank, taps - 1 - rank) + 1;
    return rounds * (2 * taps - 3 * rounds + 12) + 3 * taps;
}
constexpr index_t searching_cycles(index_t taps, index_t bits) { return taps * (3 + 5 * bits / 8); }

} // namespace poolx::detail::host::inline POOLX_DETAIL_ENGINE
