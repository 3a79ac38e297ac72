#pragma once

#include <cstddef>
#include <initializer_list>

namespace poolx::detail {

/// The pairs that Batcher's odd-even merge sort puts in order, one after another. Unless it `SortsAll`, only the
/// middle is sure to be in its place.
template <int N, bool SortsAll = false>
struct sorting_network {
    int low[N * N]{};
    int high[N * N]{};
    std::size_t count = 0;

    constexpr sorting_network() {
        // Nine take fewer: sort three rows and then the columns, and the middle is that of a diagonal.
        if constexpr (N == 9 && !SortsAll) {
            for (int row = 0; row < 3; ++row) sort_three(3 * row, 1);
            for (int column = 0; column < 3; ++column) sort_three(column, 3);
            sort_three(2, 2);
            return;
        }
        for (int run = 1; run < N; run *= 2) {
            for (int distance = run; distance > 0; distance /= 2) {
                for (int i = distance % run; i + distance < N; ++i) {
                    const bool is_low = (i - distance % run) / distance % 2 == 0;
                    if (is_low && i / (2 * run) == (i + distance) / (2 * run)) add(i, distance);
                }
            }
        }
    }

private:
    constexpr void add(int first, int distance) {
        low[count] = first;
        high[count++] = first + distance;
    }
    constexpr void sort_three(int first, int distance) {
        for (const int lower : {first, first + distance, first}) add(lower, distance);
    }
};

} // namespace poolx::detail
