#pragma once

#include "pooling.hpp"

namespace reference {

/// A tap number that names no position inside the input is ignored.
template <class T>
array<T> max_pool_grad_from_winners(const array<integer>& numbers, const array<T>& dy, const plan& p) {
    array<T> dx(with_spatial(dy.shape, p.input));
    for_each_window(p, dx.shape, [&](const placed_window& w, index o, index plane) {
        for (const tap& t : w.taps) {
            if (t.number == numbers[o]) dx[plane + t.position] += dy[o];
        }
    });
    return dx;
}

template <class T>
array<T> max_pool_grad(const array<T>& x, const array<T>& dy, const plan& p) {
    return max_pool_grad_from_winners(winners(x, p), dy, p);
}

inline array<double> max_pool_grad_all_ties(const array<double>& x, const array<double>& dy, const plan& p,
                                            double tolerance) {
    const array<double> maxima = max_pool(x, p);
    array<double> dx(x.shape);
    for_each_window(p, x.shape, [&](const placed_window& w, index o, index plane) {
        for (const tap& t : w.taps) {
            const double value = x[plane + t.position];
            if (value == maxima[o] || std::abs(value - maxima[o]) < tolerance) dx[plane + t.position] += dy[o];
        }
    });
    return dx;
}

template <class T>
array<T> max_pool_grad_grad(const array<T>& x, const array<T>& v, const plan& p) {
    const array<integer> positions = argmax_pool(x, p);
    array<T> y(positions.shape);
    for_each_window(p, x.shape, [&](const placed_window&, index o, index plane) {
        y[o] = v[plane + static_cast<index>(positions[o])];
    });
    return y;
}

inline array<double> avg_pool_grad(const array<double>& dy, const plan& p, bool count_padding = false) {
    array<double> dx(with_spatial(dy.shape, p.input));
    for_each_window(p, dx.shape, [&](const placed_window& w, index o, index plane) {
        const auto divisor = static_cast<double>(count_padding ? w.padded_count : static_cast<index>(w.taps.size()));
        for (const tap& t : w.taps) dx[plane + t.position] += dy[o] / divisor;
    });
    return dx;
}

template <class T>
array<T> max_unpool(const array<T>& y, const array<integer>& indices, const plan& p) {
    array<T> x(with_spatial(y.shape, p.input));
    for_each_window(p, x.shape, [&](const placed_window& w, index o, index plane) {
        for (const tap& t : w.taps) {
            if (t.position == indices[o]) x[plane + t.position] = y[o];
        }
    });
    return x;
}

/// Of the shape {1, 1, C}, which is how a plain<1> tensor is held here.
template <class T>
array<T> bias_add_grad(const array<T>& dy) {
    const index plane = product(spatial(dy.shape));
    array<T> db({1, 1, dy.shape[1]});
    for (index i = 0; i < dy.size(); ++i) db[i / plane % dy.shape[1]] += dy[i];
    return db;
}

} // namespace reference
