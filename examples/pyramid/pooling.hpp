// One step of the pyramid, on a tile in memory. pooling_calls.hpp has the calls to poolx.
#pragma once

#include "tile.hpp"

#include <utility>

namespace pyramid {

template <class T>
struct pooling {
    static void reduce(const tile& input, const shape& block, const rule& by, T* output);
    /// The input holds T or sums.
    static void add_up(const tile& input, const shape& block, sum_of<T>* output);
    static void copy(const shape& extents, const T* from, const shape& from_strides, T* to, const shape& to_strides);
};

/// Calls f(number, count) for each block of these extents, with the elements that it holds.
template <class F>
void for_each_count(const shape& extents, const shape& block, F f) {
    shape rows = blocks_in(extents, block);
    const index_t length = std::exchange(rows[4], 1);
    index_t number = 0;
    shape row;
    do {
        const index_t across = volume(
            each_axis([&](std::size_t a) { return a == 4 ? 1 : std::min(block[a], extents[a] - row[a] * block[a]); }));
        for (index_t j = 0; j < length; ++j) f(number++, across * std::min(block[4], extents[4] - j * block[4]));
    } while (advance(row, rows));
}

const char* instruction_set();

} // namespace pyramid
