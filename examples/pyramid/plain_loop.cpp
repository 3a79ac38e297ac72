#include "plain_loop.hpp"

#include <cmath>
#include <limits>
#include <vector>

namespace pyramid {
namespace {

/// Calls f(values) for each block. The values are in the array's own row-major order.
template <class T, class F>
void for_each_block(const tile& input, const shape& block, bool is_reversed, F f) {
    const shape strides = row_major_strides(input.extents);
    const shape blocks = blocks_in(input.extents, block);
    std::vector<index_t> offsets;
    std::vector<T> values;
    shape listed;
    shape place;
    do {
        const shape corner = each_axis([&](std::size_t a) { return place[a] * block[a]; });
        const shape extents =
            each_axis([&](std::size_t a) { return std::min(block[a], input.extents[a] - corner[a]); });
        if (extents != listed) {
            const auto in_order = [&](const shape& s) { return is_reversed ? shape{s[4], s[3], s[2], s[1], s[0]} : s; };
            offsets.clear();
            shape cell;
            do {
                offsets.push_back(offset_of(cell, in_order(strides)));
            } while (advance(cell, in_order(extents)));
            listed = extents;
        }
        values.resize(offsets.size());
        const T* first = static_cast<const T*>(input.elements) + offset_of(corner, strides);
        std::ranges::transform(offsets, values.begin(), [first](index_t offset) { return first[offset]; });
        f(values);
    } while (advance(place, blocks));
}

template <class T>
bool is_nan(T value) {
    return !std::is_integral_v<T> && std::isnan(+value);
}

template <class T>
bool is_before(T a, T b) {
    return a < b || (is_nan(b) && !is_nan(a));
}

template <class T>
T mean_of(const std::vector<T>& values) {
    if constexpr (std::is_integral_v<T> && sizeof(T) == 8) {
        int128 twice = 0;
        for (const T value : values) twice += 2 * int128{value};
        const int128 count = std::ssize(values);
        const int128 away = (twice + (twice < 0 ? -count : count)) / (2 * count);
        const bool is_tie = (twice + count) % (2 * count) == 0;
        return static_cast<T>(is_tie ? away - away % 2 : away);
    } else {
        using sum_type = std::conditional_t<(sizeof(T) > 2), long double, double>;
        sum_type sum = 0;
        for (const T value : values) sum += +value;
        const sum_type mean = sum / static_cast<sum_type>(values.size());
        return static_cast<T>(std::is_integral_v<T> ? std::nearbyint(mean) : mean);
    }
}

template <class T>
T mode_of(const std::vector<T>& values, const rule& by) {
    std::vector<T> sorted = values;
    std::ranges::sort(sorted, is_before<T>);
    T best = values[0];
    std::size_t most = 0;
    for (const T value : by.first_wins ? values : sorted) {
        const std::size_t count = std::ranges::equal_range(sorted, value, is_before<T>).size();
        const auto ignored = static_cast<T>(by.ignore.value_or(0));
        if (count <= most || (by.ignore && !is_before(value, ignored) && !is_before(ignored, value))) continue;
        best = value;
        most = count;
    }
    return best;
}

template <class T>
T reduced(std::vector<T>& values, const rule& by) {
    if (by.how == method::mode) return mode_of(values, by);
    std::erase_if(values, is_nan<T>);
    if (values.empty()) return std::numeric_limits<T>::quiet_NaN();
    if (by.how == method::mean) return mean_of(values);
    if (by.how == method::max) return std::ranges::max(values, is_before<T>);
    const auto chosen = values.begin() + (by.how == method::min ? 0 : (std::ssize(values) - 1) / 2);
    std::ranges::nth_element(values, chosen, is_before<T>);
    return *chosen;
}

template <class T>
bool means_agree(const std::vector<T>& values, long double a, long double b) {
    using limits = std::numeric_limits<T>;
    long double largest = 0;
    for (const T value : values) largest = std::max<long double>(largest, std::abs(+value));
    return std::abs(a - b) <= 8 * limits::epsilon() * largest + limits::denorm_min() && std::isfinite(a - b);
}

} // namespace

void reduce_by_plain_loop(const tile& input, const shape& block, const rule& by, void* output) {
    with_type(input.type, [&]<class T>(T /*zero*/) {
        T* next = static_cast<T*>(output);
        for_each_block<T>(input, block, by.is_reversed, [&](std::vector<T>& values) { *next++ = reduced(values, by); });
    });
}

std::optional<index_t> first_difference(const tile& input, const shape& block, method how, const void* a,
                                        const void* b) {
    std::optional<index_t> found;
    with_type(input.type, [&]<class T>(T /*zero*/) {
        const T* first = static_cast<const T*>(a);
        const T* second = static_cast<const T*>(b);
        if (std::equal(first, first + volume(blocks_in(input.extents, block)), second)) return;
        index_t i = 0;
        for_each_block<T>(input, block, false, [&](const std::vector<T>& values) {
            bool agree = first[i] == second[i] || (is_nan(first[i]) && is_nan(second[i]));
            if constexpr (!std::is_integral_v<T>)
                agree = agree || (how == method::mean && means_agree(values, +first[i], +second[i]));
            if (!agree && !found) found = i;
            ++i;
        });
    });
    return found;
}

} // namespace pyramid
