// All of the example's calls to poolx. No block crosses a seam, so a tile is pooled as a volume of its own; overlapping
// windows would need px::placed. Tiles run side by side, so each call keeps to one thread.
#pragma once

#include "pooling.hpp"

#include <poolx/poolx.hpp>

namespace pyramid {

namespace px = poolx;
using layout = px::plain<axis_count>;

template <class T>
auto view_of(T* elements, const shape& extents) {
    return px::view<layout>(elements, extents);
}

/// Ceil mode keeps the partial blocks at the far edges.
inline px::window<axis_count> window_of(const shape& block, const shape& extents) {
    return {.size = clipped(block, extents), .ceil_mode = true};
}

inline shape reversed(const shape& s) { return {s[4], s[3], s[2], s[1], s[0]}; }

template <class T>
auto reversed(const px::tensor_view<T, layout>& x) {
    return px::view<layout>(x.data(), reversed(x.shape()), reversed(x.strides()));
}

/// One member of each of the dense partial means, given that of the first.
template <class T>
auto member_view(T& first, const shape& extents) {
    const shape strides = row_major_strides(extents);
    return px::view<layout>(&first, extents, each_axis([&](std::size_t a) { return 2 * strides[a]; }));
}

template <class T>
void pooling<T>::reduce(const tile& input, const shape& block, const rule& by, T* output) {
    const auto x = view_of(static_cast<const T*>(input.elements), input.extents);
    const auto y = view_of(output, blocks_in(input.extents, block));
    const auto w = window_of(block, input.extents);
    const px::cpu cpu{.threads = 1};
    if (by.how == method::mean) return px::assign(y, px::nan_avg_pool(x, w), cpu);
    if (by.how == method::max) return px::assign(y, px::nan_max_pool(x, w), cpu);
    if (by.how == method::min) return px::assign(y, px::nan_min_pool(x, w), cpu);
    if (by.how == method::median) return px::assign(y, px::median_pool(x, w), cpu);

    px::mode_options<T> options{.ties = by.first_wins ? px::ties::first : px::ties::smallest};
    if (by.ignore) options.ignore = static_cast<T>(*by.ignore);
    if (!by.first_wins || !by.is_reversed) return px::assign(y, px::mode_pool(x, w, options), cpu);
    px::assign(reversed(y), px::mode_pool(reversed(x), window_of(reversed(block), reversed(x.shape())), options), cpu);
}

template <class T>
void pooling<T>::add_up(const tile& input, const shape& block, sum_of<T>* output) {
    const auto x = view_of(static_cast<const T*>(input.elements), input.extents);
    const auto* earlier = static_cast<const sum_of<T>*>(input.elements);
    const shape blocks = blocks_in(input.extents, block);
    const auto w = window_of(block, input.extents);
    const px::cpu cpu{.threads = 1};
    if constexpr (std::is_integral_v<T>) {
        const auto y = view_of(output, blocks);
        if (input.type == sums) {
            px::assign(y, px::sum_pool(view_of(earlier, input.extents), w), cpu);
        } else if constexpr (sizeof(T) < 8) {
            px::assign(y, px::cast<int128>(px::sum_pool(x, w)), cpu);
        } else {
            px::assign(y, px::sum_pool(px::cast<int128>(x), w), cpu);
        }
    } else {
        const auto means = member_view(output->mean, blocks);
        const auto counts = member_view(output->count, blocks);
        if (input.type == sums) {
            const auto values = px::cast<long double>(member_view(earlier->mean, input.extents));
            const auto weights = px::cast<long double>(member_view(earlier->count, input.extents));
            px::assign(means, px::cast<double>(px::sum_pool(values * weights, w) / px::sum_pool(weights, w)), cpu);
            px::assign(counts, px::cast<double>(px::sum_pool(weights, w)), cpu);
        } else {
            const auto values = px::cast<double>(x);
            px::assign(means, px::nan_avg_pool(values, w), cpu);
            px::assign(counts, px::sum_pool(px::where(px::equal(values, values), 1.0, 0.0), w), cpu);
        }
        std::for_each_n(output, volume(blocks), [](partial_mean& each) { each.mean = each.count > 0 ? each.mean : 0; });
    }
}

template <class T>
void pooling<T>::copy(const shape& extents, const T* from, const shape& from_strides, T* to, const shape& to_strides) {
    px::assign(px::view<layout>(to, extents, to_strides), px::view<layout>(from, extents, from_strides),
               {.threads = 1});
}

} // namespace pyramid
