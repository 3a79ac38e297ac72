#include "plain_loop.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace pyramid {
namespace {

template <class T, class F>
void for_each_in_block(const tile& input, const poolx::shape<3>& block, F f) {
    const T* elements = static_cast<const T*>(input.elements);
    const poolx::shape<3> n = input.extents;
    for (index_t z = 2 * block[0]; z < std::min(2 * block[0] + 2, n[0]); ++z) {
        for (index_t y = 2 * block[1]; y < std::min(2 * block[1] + 2, n[1]); ++y) {
            for (index_t x = 2 * block[2]; x < std::min(2 * block[2] + 2, n[2]); ++x)
                f(elements[(z * n[1] + y) * n[2] + x]);
        }
    }
}

template <class T>
T mean_of(const tile& input, const poolx::shape<3>& block) {
    double sum = 0;
    int count = 0;
    for_each_in_block<T>(input, block, [&](T value) {
        sum += static_cast<double>(value);
        ++count;
    });
    return static_cast<T>(std::integral<T> ? std::nearbyint(sum / count) : sum / count);
}

template <class T>
T max_of(const tile& input, const poolx::shape<3>& block) {
    using limits = std::numeric_limits<T>;
    T best = limits::has_infinity ? -limits::infinity() : limits::lowest();
    for_each_in_block<T>(input, block, [&](T value) { best = value > best || std::isnan(value) ? value : best; });
    return best;
}

template <class T>
T mode_of(const tile& input, const poolx::shape<3>& block) {
    T values[8];
    T* end = values;
    for_each_in_block<T>(input, block, [&](T value) { *end++ = value; });
    T best{};
    std::ptrdiff_t best_count = 0;
    for (const T* value = values; value != end; ++value) {
        const std::ptrdiff_t count = std::count(values, end, *value);
        if (count > best_count || (count == best_count && *value < best)) {
            best = *value;
            best_count = count;
        }
    }
    return best;
}

template <class T, T (*reduce)(const tile&, const poolx::shape<3>&)>
void reduce_blocks(const tile input, T* output) {
    const poolx::shape<3> blocks = halved(input.extents);
    for (index_t z = 0; z < blocks[0]; ++z) {
        for (index_t y = 0; y < blocks[1]; ++y) {
            for (index_t x = 0; x < blocks[2]; ++x) *output++ = reduce(input, {z, y, x});
        }
    }
}

template <std::floating_point T>
bool means_agree(const tile& input, const poolx::shape<3>& block, T a, T b) {
    using limits = std::numeric_limits<T>;
    T magnitude = 0;
    for_each_in_block<T>(input, block, [&](T value) { magnitude += std::isfinite(value) ? std::abs(value) : 0; });
    // Whether a sum this large overflows depends on its order.
    if (magnitude > limits::max() / 2) return true;
    return std::abs(a - b) <= 2 * limits::epsilon() * magnitude + limits::denorm_min();
}

} // namespace

void halve_by_plain_loop(const tile& input, method how, void* output) {
    with_type(input.type, [&]<class T>(T /*zero*/) {
        T* result = static_cast<T*>(output);
        if (how == method::mean) reduce_blocks<T, mean_of<T>>(input, result);
        if (how == method::max) reduce_blocks<T, max_of<T>>(input, result);
        if (how == method::mode) reduce_blocks<T, mode_of<T>>(input, result);
    });
}

std::optional<poolx::shape<3>> first_difference(const tile& input, method how, const void* a, const void* b) {
    return with_type(input.type, [&]<class T>(T /*zero*/) -> std::optional<poolx::shape<3>> {
        const poolx::shape<3> blocks = halved(input.extents);
        for (index_t i = 0; i < volume(blocks); ++i) {
            const T first = static_cast<const T*>(a)[i];
            const T second = static_cast<const T*>(b)[i];
            if (first == second || (std::isnan(first) && std::isnan(second))) continue;
            const poolx::shape<3> block{i / blocks[2] / blocks[1], i / blocks[2] % blocks[1], i % blocks[2]};
            if constexpr (std::floating_point<T>) {
                if (how == method::mean && means_agree(input, block, first, second)) continue;
            }
            return block;
        }
        return std::nullopt;
    });
}

} // namespace pyramid
