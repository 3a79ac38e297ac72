// Tables with an entry for each lane of a row whose windows differ: at its borders they have fewer taps.
#pragma once

#include <poolx/detail/cpu/pool_kernels.hpp>

namespace poolx::detail::inline POOLX_DETAIL_BUILD::host {

/// Serves one node, and keeps each table for as long as its tiles ask for the same.
class column_tables {
public:
    explicit column_tables(pool_kernels& kernels) : kernels_(kernels) {}

    /// The windows' counts along `last`, times those along `first` if that is the axis before it.
    POOLX_DETAIL_BOOKKEEPING const void* counts(const axis_walk* first, const axis_walk* last, index_t inner,
                                                bool count_padding) {
        const bool counts_rows = first != last && first->counted;
        const index_t rows = first == last ? 1 : first->extent;
        const shape<6> key{counts_rows, counts_rows ? first->target_origin : 0, rows, last->target_origin, last->extent,
                           inner};
        void* table = kernels_.reserve(pool_kernels::counts_buffer, rows * last->extent * inner);
        if (std::exchange(counts_key_, key) == key) return table;
        for (index_t row = 0; row < rows; ++row) {
            const index_t factor = counts_rows ? first->windows->divisor(first->target_origin + row, count_padding) : 1;
            for (index_t p = 0; p < last->extent;) {
                const segment s = host::window_segment(*last, p, count_padding);
                kernels_.fill_counts(kernels_.advanced(table, (row * last->extent + p) * inner), s.count * inner,
                                     factor * s.divisor);
                p += s.count;
            }
        }
        return table;
    }

    /// For each tap, `rows` whole rows with all bits set where that tap lies inside the row.
    POOLX_DETAIL_BOOKKEEPING const void* masks(const axis_geometry& g, index_t margin, index_t rows, index_t inner) {
        const shape<2> key{rows, inner};
        auto* table =
            static_cast<std::byte*>(kernels_.reserve(pool_kernels::masks_buffer, g.size * rows * g.input * inner));
        if (std::exchange(masks_key_, key) == key) return table;
        const auto bytes = [&](index_t positions) {
            return static_cast<std::size_t>(positions * inner * kernels_.state_size);
        };
        std::memset(table, 0, bytes(g.size * rows * g.input));
        for (index_t t = 0; t < g.size; ++t) {
            const index_t first = greater(margin - t * g.dilation, 0);
            const index_t count = lesser(g.input + margin - t * g.dilation, g.input) - first;
            for (index_t row = 0; row < rows && count > 0; ++row)
                std::memset(table + bytes((t * rows + row) * g.input + first), 0xff, bytes(count));
        }
        return table;
    }

private:
    pool_kernels& kernels_;
    shape<6> counts_key_;
    shape<2> masks_key_;
};

} // namespace poolx::detail::inline POOLX_DETAIL_BUILD::host
