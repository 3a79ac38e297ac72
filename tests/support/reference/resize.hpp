#pragma once

#include "windows.hpp"

#include <cmath>
#include <string_view>

namespace reference {

/// Calls f(the output's flat position, the input's, its weight) for each pair that has one. The method is "nearest",
/// "nearest_exact", "linear" or "corners".
template <class F>
void for_each_resized_pair(const extents& from, const extents& to, std::string_view method, F f) {
    extents position(to.size());
    for (index o = 0; o < product(to); ++o, next(position, to)) {
        std::vector<std::pair<index, double>> sources{{0, 1}};
        for (std::size_t axis = 0; axis < to.size(); ++axis) {
            const auto in = static_cast<long double>(from[axis]);
            const auto out = static_cast<long double>(to[axis]);
            const auto own = static_cast<long double>(position[axis]);
            const long double place = method == "nearest"         ? std::floor(own * in / out)
                                      : method == "nearest_exact" ? std::floor((own + 0.5) * in / out)
                                      : method == "linear" ? std::clamp((own + 0.5) * in / out - 0.5, 0.0L, in - 1)
                                                           : own * (in - 1) / std::max(out - 1, 1.0L);
            const auto share = static_cast<double>(place - std::floor(place));
            std::vector<std::pair<index, double>> longer;
            for (const auto& [flat, weight] : sources) {
                longer.emplace_back(flat * from[axis] + static_cast<index>(place), weight * (1 - share));
                if (share > 0) longer.emplace_back(longer.back().first + 1, weight * share);
            }
            sources = longer;
        }
        for (const auto& [flat, weight] : sources) f(o, flat, weight);
    }
}

template <class T>
array<T> resize(const array<T>& x, const extents& space, std::string_view method) {
    array<T> y(with_spatial(x.shape, space));
    for_each_resized_pair(x.shape, y.shape, method,
                          [&](index o, index i, double weight) { y[o] += static_cast<T>(weight) * x[i]; });
    return y;
}

inline array<double> resize_grad(const array<double>& dy, const extents& shape, std::string_view method) {
    array<double> dx(shape);
    for_each_resized_pair(shape, dy.shape, method, [&](index o, index i, double weight) { dx[i] += weight * dy[o]; });
    return dx;
}

template <class T>
array<T> concat_channels(const std::vector<array<T>>& parts) {
    array<T> all(parts[0].shape);
    all.shape[1] = 0;
    all.values.clear();
    for (const array<T>& part : parts) all.shape[1] += part.shape[1];
    for (index item = 0; item < all.shape[0]; ++item) {
        for (const array<T>& part : parts) {
            const index each = part.size() / all.shape[0];
            all.values.insert(all.values.end(), part.values.begin() + item * each,
                              part.values.begin() + (item + 1) * each);
        }
    }
    return all;
}

} // namespace reference
