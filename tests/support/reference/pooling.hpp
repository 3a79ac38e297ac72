#pragma once

#include "windows.hpp"

#include <cmath>
#include <limits>
#include <type_traits>

namespace reference {

template <class T>
bool is_nan(const T& value) {
    if constexpr (std::is_floating_point_v<T>) {
        return std::isnan(value);
    } else {
        return false;
    }
}

/// One f(the window's values, the window) for each window.
template <class T, class F>
auto reduce(const array<T>& x, const plan& p, F f) {
    std::vector<T> values;
    array<decltype(f(values, placed_window{}))> y(with_spatial(x.shape, p.output));
    for_each_window(p, x.shape, [&](const placed_window& w, index o, index plane) {
        values.clear();
        for (const tap& t : w.taps) values.push_back(x[plane + t.position]);
        y[o] = f(values, w);
    });
    return y;
}

/// The first NaN, or else the first maximum.
template <class T>
std::size_t winner(const std::vector<T>& values) {
    auto best = std::find_if(values.begin(), values.end(), is_nan<T>);
    if (best == values.end()) best = std::max_element(values.begin(), values.end());
    return static_cast<std::size_t>(best - values.begin());
}

template <class T>
T sum(const std::vector<T>& values) {
    T total{};
    for (const T& value : values) total += value;
    return total;
}

template <class T>
T quotient(T total, index count, rounding mode) {
    if constexpr (std::is_floating_point_v<T>) {
        return total / static_cast<T>(count);
    } else {
        if (total < 0) return -quotient<T>(-total, count, mode);
        if (mode == rounding::toward_zero) return total / count;
        const T up = (2 * total + count) / (2 * count);
        const bool tie = 2 * (total % count) == count;
        return tie && mode == rounding::nearest_even ? up - up % 2 : up;
    }
}

template <class T>
array<T> max_pool(const array<T>& x, const plan& p) {
    return reduce(x, p, [](auto& values, const placed_window&) { return values[winner(values)]; });
}

template <class T>
array<T> min_pool(const array<T>& x, const plan& p) {
    return reduce(x, p, [](auto& values, const placed_window&) {
        const auto nan = std::find_if(values.begin(), values.end(), is_nan<T>);
        return nan != values.end() ? *nan : *std::min_element(values.begin(), values.end());
    });
}

template <class T>
array<T> sum_pool(const array<T>& x, const plan& p) {
    return reduce(x, p, [](auto& values, const placed_window&) { return sum(values); });
}

template <class T>
array<T> avg_pool(const array<T>& x, const plan& p, bool count_padding = false,
                  rounding mode = rounding::nearest_even) {
    return reduce(x, p, [&](auto& values, const placed_window& w) {
        return quotient(sum(values), count_padding ? w.padded_count : static_cast<index>(values.size()), mode);
    });
}

template <class T>
array<integer> argmax_pool(const array<T>& x, const plan& p) {
    return reduce(x, p, [](auto& values, const placed_window& w) { return integer{w.taps[winner(values)].position}; });
}

template <class T>
array<integer> winners(const array<T>& x, const plan& p) {
    return reduce(x, p, [](auto& values, const placed_window& w) { return integer{w.taps[winner(values)].number}; });
}

inline array<double> lp_pool(const array<double>& x, const plan& p, double power) {
    return reduce(x, p, [&](auto& values, const placed_window&) {
        for (double& value : values) value = std::pow(std::abs(value), power);
        return std::pow(sum(values), 1 / power);
    });
}

template <class F>
array<double> skipping_nan(const array<double>& x, const plan& p, F f) {
    return reduce(x, p, [&](auto& values, const placed_window&) {
        std::erase_if(values, is_nan<double>);
        return values.empty() ? std::numeric_limits<double>::quiet_NaN() : f(values);
    });
}

inline array<double> nan_avg_pool(const array<double>& x, const plan& p) {
    return skipping_nan(x, p, [](auto& values) { return sum(values) / static_cast<double>(values.size()); });
}

inline array<double> nan_max_pool(const array<double>& x, const plan& p) {
    return skipping_nan(x, p, [](auto& values) { return *std::max_element(values.begin(), values.end()); });
}

inline array<double> nan_min_pool(const array<double>& x, const plan& p) {
    return skipping_nan(x, p, [](auto& values) { return *std::min_element(values.begin(), values.end()); });
}

/// NaNs count as one value, the largest.
template <class T>
array<T> mode_pool(const array<T>& x, const plan& p) {
    return reduce(x, p, [](auto& values, const placed_window&) {
        const auto nans = std::partition(values.begin(), values.end(), [](const T& value) { return !is_nan(value); });
        std::sort(values.begin(), nans);
        auto mode = values.begin();
        std::ptrdiff_t most = 0;
        for (auto run = values.begin(); run != values.end();) {
            const auto end = run == nans ? values.end() : std::upper_bound(run, nans, *run);
            if (end - run > most) {
                most = end - run;
                mode = run;
            }
            run = end;
        }
        return *mode;
    });
}

} // namespace reference
