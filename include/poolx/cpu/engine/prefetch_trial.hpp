// Whether prefetching pays depends on the processor as much as on the kernels, so a worker times a few tiles each way.
// Results never depend on it.
#pragma once

#include <poolx/cpu/calls.hpp>

#include <ctime>

namespace poolx::detail::host::inline POOLX_DETAIL_ENGINE {

class prefetch_trial {
public:
    /// Called before each tile, with its size. Whether to prefetch during it.
    bool prefetches(index_t elements) {
        const index_t turn = tiles_ / tiles_a_turn;
        const index_t tile = tiles_++ % tiles_a_turn;
        if (turn > 2 || (turn == 2 && tile > 0)) return pace_[0] < pace_[1];
        if (turn > 0 && tile == 0) pace_[turn - 1] = (now() - start_) / static_cast<double>(elements_);
        if (tile == settling_tiles) {
            start_ = now();
            elements_ = 0;
        }
        elements_ += elements;
        return turn == 0 || (turn == 2 && pace_[0] < pace_[1]);
    }

private:
    static constexpr index_t tiles_a_turn = 7;
    static constexpr index_t settling_tiles = 2;

    static double now() {
        std::timespec time{};
        std::timespec_get(&time, TIME_UTC);
        return static_cast<double>(time.tv_sec % 65536) + 1e-9 * static_cast<double>(time.tv_nsec);
    }

    index_t tiles_ = 0;
    index_t elements_ = 0;
    double start_ = 0;
    /// The seconds for each element, with prefetching and without.
    double pace_[2]{};
};

} // namespace poolx::detail::host::inline POOLX_DETAIL_ENGINE
