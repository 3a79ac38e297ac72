// Quantiles of bytes in 2-D boxes, in a time that does not grow with the window: Perreault and Hébert's method. Each
// column keeps a histogram of the window's rows. The window adds and drops whole columns: always their counts of the
// upper four bits, and only when needed those of the lower four.
#pragma once

#include <poolx/cpu/calls.hpp>
#include <poolx/reducers/ranks.hpp>

#include <cstring>

namespace poolx::detail::host::inline POOLX_DETAIL_ENGINE {

class sliding_histogram {
public:
    static constexpr index_t most_taps = 32767;

    /// `flip` is xor-ed into each byte to put them in order.
    sliding_histogram(arena& home, index_t most_columns, std::uint8_t flip)
        : pitch_(most_columns + 1), columns_(home.list<counts>((bins + 1) * pitch_)), flip_(flip) {}

    /// Takes a dense block with the padding of its windows, of which only `inside` holds values.
    [[gnu::noinline]] void run(const std::uint8_t* block, const shape<2>& extents, const box<2>& inside,
                               const shape<2>& size, const quantile_rule& rule, std::uint8_t* target,
                               const shape<2>& strides) const {
        const index_t left = inside.origin[1];
        const index_t right = left + inside.extents[1];
        for (index_t part = 0; part <= bins; ++part)
            std::memset(columns_ + part * pitch_, 0, static_cast<std::size_t>(extents[1] + 1) * sizeof(counts));
        index_t rows = 0;
        const auto has_row = [&](index_t row) {
            return row >= inside.origin[0] && row < inside.origin[0] + inside.extents[0];
        };
        for (index_t bottom = 0; bottom < extents[0]; ++bottom) {
            if (has_row(bottom - size[0])) change_row<-1>(block + (bottom - size[0]) * extents[1], left, right), --rows;
            if (has_row(bottom)) change_row<1>(block + bottom * extents[1], left, right), ++rows;
            if (bottom + 1 >= size[0])
                slide(extents[1], size[1], left, right, rows, rule, target + (bottom + 1 - size[0]) * strides[0],
                      strides[1]);
        }
    }

private:
    static constexpr index_t bins = 16;

    /// Entry i counts the values up to i. Four share a word, and none is large enough to carry into the next.
    struct counts {
        static constexpr std::uint64_t ones = 0x0001'0001'0001'0001;
        std::uint64_t words[bins / 4];

        POOLX_DETAIL_INLINE index_t up_to(index_t i) const {
            return static_cast<index_t>(words[i >> 2] >> 16 * (i & 3) & 0xffff);
        }

        template <int Sign>
        POOLX_DETAIL_INLINE void change(const counts& by) {
            const auto each = [&](int i) { return Sign > 0 ? words[i] + by.words[i] : words[i] - by.words[i]; };
            *this = {{each(0), each(1), each(2), each(3)}};
        }

        /// The entries that are at most `rank`, which are those that leave the bit above it standing.
        POOLX_DETAIL_INLINE index_t bin_of(index_t rank) const {
            const std::uint64_t limits = static_cast<std::uint64_t>(rank | 0x8000) * ones;
            const auto flags = [&](int i) { return (limits - words[i]) >> 15 & ones; };
            return static_cast<index_t>((flags(0) + flags(1) + flags(2) + flags(3)) * ones >> 48);
        }
    };

    /// The coarse histograms come after the fine ones. Column -1 is empty.
    counts* columns(index_t part) const { return columns_ + part * pitch_ + 1; }

    template <int Sign>
    void change_row(const std::uint8_t* row, index_t left, index_t right) const {
        static constexpr auto one_value = [] {
            std::array<counts, bins> all{};
            for (std::size_t value = 0; value < bins; ++value) {
                for (std::size_t i = value; i < bins; ++i) all[value].words[i / 4] |= std::uint64_t{1} << 16 * (i % 4);
            }
            return all;
        }();
        const sliding_histogram self = *this;
        for (index_t x = left; x < right; ++x) {
            const unsigned value = row[x] ^ self.flip_;
            self.columns(bins)[x].change<Sign>(one_value[value >> 4]);
            self.columns(value >> 4)[x].change<Sign>(one_value[value & 15]);
        }
    }

    void slide(index_t width, index_t size, index_t left, index_t right, index_t rows, const quantile_rule& rule,
               std::uint8_t* target, index_t step) const {
        const sliding_histogram self = *this;
        counts coarse{};
        counts fine[bins];
        // The window for which each fine histogram holds.
        index_t latest[bins];
        for (index_t& start : latest) start = -size;
        for (index_t x = 0; x + 1 < size; ++x) coarse.change<1>(columns(bins)[x]);
        index_t taps = 0;
        index_t rank = 0;
        for (index_t start = 0; start + size <= width; ++start) {
            coarse.change<1>(self.columns(bins)[start + size - 1]);
            coarse.change<-1>(self.columns(bins)[start - 1]);
            if (const index_t now = rows * (lesser(start + size, right) - greater(start, left)); now != taps)
                rank = rule.rank_among(taps = now);
            const index_t upper = coarse.bin_of(rank);
            const counts* const own = self.columns(upper);
            counts found{};
            if (const index_t last = std::exchange(latest[upper], start); 2 * (start - last) >= size) {
                for (index_t x = start; x < start + size; ++x) found.change<1>(own[x]);
            } else {
                found = fine[upper];
                for (index_t x = last; x < start; ++x) found.change<1>(own[x + size]), found.change<-1>(own[x]);
            }
            fine[upper] = found;
            const index_t lower = found.bin_of(rank - (upper > 0 ? coarse.up_to(upper - 1) : 0));
            target[start * step] = static_cast<std::uint8_t>((upper << 4 | lower) ^ self.flip_);
        }
    }

    index_t pitch_;
    counts* columns_;
    std::uint8_t flip_;
};

} // namespace poolx::detail::host::inline POOLX_DETAIL_ENGINE
