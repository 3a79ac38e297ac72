#pragma once

#include "pooling.hpp"

#include <string_view>

namespace reference {

inline array<double> var_pool(const array<double>& x, const plan& p, index ddof) {
    return reduce(x, p, [&](auto& values, const placed_window&) {
        const auto count = static_cast<index>(values.size());
        const double mean = sum(values) / static_cast<double>(count);
        for (double& value : values) value = (value - mean) * (value - mean);
        return count > ddof ? sum(values) / static_cast<double>(count - ddof)
                            : std::numeric_limits<double>::quiet_NaN();
    });
}

template <class T>
array<T> median_pool(const array<T>& x, const plan& p) {
    return reduce(x, p, [](auto& values, const placed_window&) {
        const auto nan = std::find_if(values.begin(), values.end(), is_nan<T>);
        if (nan != values.end()) return *nan;
        std::sort(values.begin(), values.end());
        return values[(values.size() - 1) / 2];
    });
}

/// As numpy.quantile.
template <class T>
array<T> quantile_pool(const array<T>& x, const plan& p, double q, std::string_view method) {
    return reduce(x, p, [&](auto& values, const placed_window&) {
        const auto nan = std::find_if(values.begin(), values.end(), is_nan<T>);
        if (nan != values.end()) return *nan;
        std::sort(values.begin(), values.end());
        const double place = q * static_cast<double>(values.size() - 1);
        const T lower = values[static_cast<std::size_t>(std::floor(place))];
        const T higher = values[static_cast<std::size_t>(std::ceil(place))];
        if (method == "nearest") return values[static_cast<std::size_t>(std::nearbyint(place))];
        if (method != "linear" || lower == higher) return method == "higher" ? higher : lower;
        return static_cast<T>((std::ceil(place) - place) * static_cast<double>(lower) +
                              (place - std::floor(place)) * static_cast<double>(higher));
    });
}

/// For values that are not NaN.
template <class T>
array<T> mode_pool(const array<T>& x, const plan& p, std::optional<T> ignored, bool first_wins) {
    return reduce(x, p, [&](auto& values, const placed_window&) {
        std::vector<T> sorted = values;
        std::sort(sorted.begin(), sorted.end());
        T mode = values[0];
        std::ptrdiff_t most = 0;
        for (const T& value : first_wins ? values : sorted) {
            const auto [first, end] = std::equal_range(sorted.begin(), sorted.end(), value);
            if (value == ignored || end - first <= most) continue;
            most = end - first;
            mode = value;
        }
        return mode;
    });
}

using weights = std::vector<std::vector<double>>;

/// Each tap's weight, or its share of its window's.
inline std::vector<double> shares(const weights& lists, const placed_window& w, bool divides = true) {
    std::vector<double> all;
    for (const tap& t : w.taps) {
        double& weight = all.emplace_back(1);
        auto number = static_cast<std::size_t>(t.number);
        for (auto list = lists.rbegin(); list != lists.rend(); number /= list++->size())
            weight *= (*list)[number % list->size()];
    }
    const double total = divides ? sum(all) : 1;
    for (double& weight : all) weight = weight == 0 ? 0 : weight / total;
    return all;
}

inline array<double> weighted_avg_pool(const array<double>& x, const plan& p, const weights& lists) {
    return reduce(x, p, [&](auto& values, const placed_window& w) {
        const std::vector<double> parts = shares(lists, w);
        for (std::size_t t = 0; t < parts.size(); ++t) values[t] *= parts[t];
        return sum(parts) == 0 ? std::nan("") : sum(values);
    });
}

inline array<double> correlate(const array<double>& x, const plan& p, const weights& lists) {
    return reduce(x, p, [&](auto& values, const placed_window& w) {
        const std::vector<double> parts = shares(lists, w, false);
        for (std::size_t t = 0; t < parts.size(); ++t) values[t] = parts[t] == 0 ? 0 : values[t] * parts[t];
        return sum(values);
    });
}

inline array<double> weighted_avg_pool_grad(const array<double>& dy, const plan& p, const weights& lists,
                                            bool divides = true) {
    array<double> dx(with_spatial(dy.shape, p.input));
    for_each_window(p, dx.shape, [&](const placed_window& w, index o, index plane) {
        const std::vector<double> parts = shares(lists, w, divides);
        for (std::size_t t = 0; t < parts.size(); ++t) dx[plane + w.taps[t].position] += dy[o] * parts[t];
    });
    return dx;
}

/// As numpy.pad. Gives the flat position that each cell repeats, or -1 in a constant border.
inline array<index> border_sources(const extents& shape, const extents& before, const extents& after,
                                   std::string_view mode) {
    extents grown = shape;
    for (std::size_t s = 0; s < before.size(); ++s) grown[s + 2] += before[s] + after[s];
    array<index> sources(grown);
    extents position(shape.size());
    for (index& source : sources.values) {
        bool is_outside = false;
        for (std::size_t axis = 0; axis < shape.size(); ++axis) {
            const index n = shape[axis];
            index i = position[axis] - (axis < 2 ? 0 : before[axis - 2]);
            is_outside = is_outside || i < 0 || i >= n;
            while (n > 0 && (i < 0 || i >= n)) {
                if (mode == "wrap")
                    i += i < 0 ? n : -n;
                else if (mode == "symmetric")
                    i = i < 0 ? -1 - i : 2 * n - 1 - i;
                else if (mode == "reflect" && n > 1)
                    i = i < 0 ? -i : 2 * n - 2 - i;
                else
                    i = i < 0 ? 0 : n - 1;
            }
            source = source * n + i;
        }
        if (is_outside && mode == "constant") source = -1;
        next(position, grown);
    }
    return sources;
}

} // namespace reference
