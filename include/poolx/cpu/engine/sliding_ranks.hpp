// Quantiles of long windows, of any shape. A block's cells are sorted once. A window is then a set of ranks, and as it
// slides only the taps that enter or leave it cost anything.
#pragma once

#include <poolx/cpu/calls.hpp>

#include <algorithm>
#include <cstring>

namespace poolx::detail::host::inline POOLX_DETAIL_ENGINE {

/// The ranks of a block's cells. It sorts by the bits of their numbers.
class ranked_cells {
public:
    ranked_cells(arena& home, index_t most_cells, const number_format& format, index_t element_size)
        : ranks(home.list<std::uint32_t>(most_cells)), items_(home.list<std::uint64_t>(most_cells)),
          spare_(home.list<std::uint64_t>(most_cells)), format_(format), size_(element_size) {}

    /// Starts on a dense block of so many cells, of which those that are not added lie in the padding.
    void start(const std::byte* values, index_t cells) {
        values_ = values;
        cells_ = cells;
        count = numbers = 0;
    }

    void add(index_t first, index_t length) {
        (this->*(size_ == 1   ? &ranked_cells::add<std::uint8_t>
                 : size_ == 2 ? &ranked_cells::add<std::uint16_t>
                 : size_ == 4 ? &ranked_cells::add<std::uint32_t>
                              : &ranked_cells::add<std::uint64_t>))(first, length);
    }

    [[gnu::noinline]] void sort() {
        for (index_t digit = 0; digit < lesser(size_, 4); ++digit) sort_by_byte(32 + 8 * digit);
        // Only the upper half of a 64-bit key has been sorted by.
        for (std::uint64_t* first = items_; size_ == 8 && first != items_ + count;) {
            std::uint64_t* const end =
                std::find_if(first, items_ + count, [&](std::uint64_t item) { return item >> 32 != *first >> 32; });
            std::sort(first, end, [&](std::uint64_t a, std::uint64_t b) {
                return key_at<std::uint64_t>(cell_in(a)) < key_at<std::uint64_t>(cell_in(b));
            });
            first = end;
        }
        if (count < cells_) std::fill_n(ranks, cells_, static_cast<std::uint32_t>(count));
        for (index_t rank = 0; rank < count; ++rank) ranks[cell_in(items_[rank])] = static_cast<std::uint32_t>(rank);
    }

    const std::byte* value_of(index_t rank) const { return values_ + cell_in(items_[rank]) * size_; }

    /// For each cell. The numbers come first, then the NaNs, and all the padding has the rank `count`.
    std::uint32_t* const ranks;
    index_t numbers = 0;
    index_t count = 0;

private:
    static index_t cell_in(std::uint64_t item) { return static_cast<std::uint32_t>(item); }

    /// Unsigned, in the order of the values. That of a NaN is all ones, as no other floating-point one is.
    template <class Word>
    Word key_at(index_t cell) const {
        constexpr auto sign = static_cast<Word>(Word{1} << (8 * sizeof(Word) - 1));
        Word bits{};
        std::memcpy(&bits, values_ + cell * static_cast<index_t>(sizeof bits), sizeof bits);
        if (format_.infinity == 0) return format_.is_signed ? bits ^ sign : bits;
        if (static_cast<Word>(bits & ~sign) > format_.infinity) return static_cast<Word>(~Word{});
        return static_cast<Word>(bits ^ (sign | static_cast<Word>(Word{} - (bits >> (8 * sizeof(Word) - 1)))));
    }

    template <class Word>
    void add(index_t first, index_t length) {
        std::uint64_t* const next = items_ + count;
        index_t nans = 0;
        for (index_t j = 0; j < length; ++j) {
            const Word key = key_at<Word>(first + j);
            nans += key == static_cast<Word>(~Word{}) ? 1 : 0;
            next[j] = std::uint64_t{key} >> (sizeof key == 8 ? 32 : 0) << 32 | static_cast<std::uint64_t>(first + j);
        }
        count += length;
        numbers += length - (format_.infinity == 0 ? 0 : nans);
    }

    void sort_by_byte(index_t shift) {
        const std::span<const std::uint64_t> all(items_, items_ + count);
        std::uint32_t places[256]{};
        for (const std::uint64_t item : all) ++places[item >> shift & 255];
        if (places[items_[0] >> shift & 255] == count) return;
        std::uint32_t before = 0;
        for (std::uint32_t& place : places) before += std::exchange(place, before);
        std::uint64_t* const sorted = spare_;
        for (const std::uint64_t item : all) sorted[places[item >> shift & 255]++] = item;
        std::swap(items_, spare_);
    }

    /// A key above a cell's number.
    std::uint64_t* items_;
    std::uint64_t* spare_;
    number_format format_;
    index_t size_;
    const std::byte* values_ = nullptr;
    index_t cells_ = 0;
};

/// The ranks in a window, as a byte for each. It keeps count of those below the latest answer.
class rank_set {
public:
    /// `flags` has room for all ranks and 16 more.
    rank_set(std::uint8_t* flags, const ranked_cells& block, bool has_padding)
        : flags_(flags), numbers_(static_cast<std::uint32_t>(block.numbers)),
          count_(static_cast<std::uint32_t>(block.count)), is_plain_(!has_padding && numbers_ == count_) {
        std::memset(flags, 0, count_ + 16);
    }

    /// Takes in the cells at these offsets from `ranks` if `Sign` is 1, or drops them if it is -1.
    template <int Sign>
    POOLX_DETAIL_INLINE void change(const std::uint32_t* ranks, std::span<const std::int32_t> offsets) {
        std::uint8_t* const flags = flags_;
        const std::uint32_t pivot = pivot_;
        index_t below = 0;
        for (const std::int32_t offset : offsets) {
            const std::uint32_t rank = ranks[offset];
            flags[rank] = Sign > 0 ? 1 : 0;
            below += rank < pivot ? 1 : 0;
        }
        below_ += Sign * below;
        size += Sign * std::ssize(offsets);
        if (is_plain_) return;
        for (const std::int32_t offset : offsets) {
            if (ranks[offset] >= numbers_) (ranks[offset] == count_ ? size : nans_) -= Sign;
        }
    }

    bool has_nan() const { return nans_ != 0; }

    /// The rank that has so many of the window's below it.
    POOLX_DETAIL_INLINE index_t select(index_t wanted) {
        while (below_ > wanted) below_ -= static_cast<index_t>(sums_at(pivot_ -= 8) >> 56);
        std::uint64_t sums = sums_at(pivot_);
        for (; below_ + static_cast<index_t>(sums >> 56) <= wanted; sums = sums_at(pivot_ += 8))
            below_ += static_cast<index_t>(sums >> 56);
        const std::uint64_t are_within =
            ((static_cast<std::uint64_t>(wanted - below_) | 0x80) * ones - sums) >> 7 & ones;
        return pivot_ + static_cast<index_t>(are_within * ones >> 56);
    }

    /// The taps inside the input.
    index_t size = 0;

private:
    static constexpr std::uint64_t ones = 0x0101010101010101;

    /// Byte i counts the flags from `first` up to `first + i`, on a little-endian machine.
    std::uint64_t sums_at(std::uint32_t first) const {
        std::uint64_t word = 0;
        std::memcpy(&word, flags_ + first, sizeof word);
        return word * ones;
    }

    std::uint8_t* flags_;
    std::uint32_t numbers_;
    std::uint32_t count_;
    bool is_plain_;
    std::uint32_t pivot_ = 0;
    index_t below_ = 0;
    index_t nans_ = 0;
};

} // namespace poolx::detail::host::inline POOLX_DETAIL_ENGINE
