// Times contestants in turns, so that a noisy machine slows all of them alike.
#pragma once

#include <algorithm>
#include <chrono>
#include <functional>
#include <vector>

namespace bench {

inline double milliseconds_of(const std::function<void()>& call) {
    const auto start = std::chrono::steady_clock::now();
    call();
    return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
}

inline double median(std::vector<double> values) {
    std::ranges::sort(values);
    return values[values.size() / 2];
}

/// Each contestant's median time. A turn is one call to warm the caches, then calls for about 10 ms.
inline std::vector<double> time_in_turns(const std::vector<std::function<void()>>& contestants, int turns) {
    std::vector<std::vector<double>> times(contestants.size());
    for (int turn = 0; turn < turns; ++turn) {
        for (std::size_t c = 0; c < contestants.size(); ++c) {
            const bool slow = !times[c].empty() && times[c].back() > 50;
            if (slow && turn >= 3) continue;
            if (!slow) contestants[c]();
            std::vector<double> calls;
            for (double spent = 0; spent < 10; spent += calls.back()) calls.push_back(milliseconds_of(contestants[c]));
            times[c].push_back(median(calls));
        }
    }
    std::vector<double> medians;
    medians.reserve(times.size());
    for (const auto& samples : times) medians.push_back(median(samples));
    return medians;
}

} // namespace bench
