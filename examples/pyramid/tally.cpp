#include "tally.hpp"

#include <bit>
#include <cmath>
#include <limits>
#include <stdexcept>
#include <tuple>
#include <unordered_map>
#include <utility>
#include <vector>

namespace pyramid {
namespace {

template <class T>
using bits_of =
    std::conditional_t<sizeof(T) == 1, std::uint8_t,
                       std::conditional_t<sizeof(T) == 2, std::uint16_t,
                                          std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>>>;

template <class T>
constexpr auto sign_bit = static_cast<bits_of<T>>(bits_of<T>{1} << (8 * sizeof(T) - 1));

/// Keys have the order of their values. Both zeros are one value, and so are all NaNs: the largest.
template <class T>
std::uint64_t key_of(T value) {
    if constexpr (std::is_integral_v<T>) {
        return static_cast<bits_of<T>>(std::bit_cast<bits_of<T>>(value) ^ (std::is_signed_v<T> ? sign_bit<T> : 0));
    } else {
        if (std::isnan(+value)) return std::numeric_limits<bits_of<T>>::max();
        const auto bits = std::bit_cast<bits_of<T>>(value);
        return static_cast<bits_of<T>>(bits > sign_bit<T> ? ~bits : bits | sign_bit<T>);
    }
}

template <class T>
T value_of(std::uint64_t key) {
    const bool is_negative_float = !std::is_integral_v<T> && key < sign_bit<T>;
    const std::uint64_t bits = std::is_unsigned_v<T> ? key : is_negative_float ? ~key : key ^ sign_bit<T>;
    return std::bit_cast<T>(static_cast<bits_of<T>>(bits));
}

/// Each reading settles the next digit of the median's key.
template <class T>
T median_of(const streamed_block& block) {
    const int digit_bits = sizeof(T) > 1 && block.cells > 1 << 16 ? 16 : 8;
    std::vector<index_t> counts(std::size_t{1} << digit_bits);
    std::uint64_t settled = 0;
    std::optional<index_t> rank;
    for (int shift = 8 * static_cast<int>(sizeof(T)) - digit_bits; shift >= 0; shift -= digit_bits) {
        std::ranges::fill(counts, 0);
        index_t total = 0;
        block.read([&](const box& part, const void* elements) {
            std::for_each_n(static_cast<const T*>(elements), volume(part.extents), [&](T value) {
                const std::uint64_t digits = key_of(value) >> shift;
                if (digits >> digit_bits != settled || std::isnan(+value)) return;
                ++counts[digits & (counts.size() - 1)];
                ++total;
            });
        });
        if (total == 0 && !rank) return std::numeric_limits<T>::quiet_NaN();
        if (!rank) rank = (total - 1) / 2;
        if (*rank >= total) throw std::runtime_error("the input changed while it was being read");
        std::size_t digit = 0;
        while (*rank >= counts[digit]) *rank -= counts[digit++];
        settled = settled << digit_bits | digit;
    }
    return value_of<T>(settled);
}

/// Calls f(key, length, place) for each run of equal values, as labels come. `order` gives the places' strides.
template <class T, class F>
void for_each_run(const box& part, const T* values, const shape& order, F f) {
    shape rows = part.extents;
    const index_t length = std::exchange(rows[4], 1);
    shape row;
    do {
        const index_t start = offset_of(part.origin, order) + offset_of(row, order);
        for (index_t first = 0, end = 1; first < length; first = end++) {
            while (end < length && values[end] == values[first]) ++end;
            f(key_of(values[first]), end - first, start + first * order[4]);
        }
        values += length;
    } while (advance(row, rows));
}

struct occurrences {
    index_t count = 0;
    /// In the array's own row-major order.
    index_t first = std::numeric_limits<index_t>::max();
};
using key_counts = std::unordered_map<std::uint64_t, occurrences>;
/// With its node and its bucket.
constexpr index_t bytes_per_count = 64;

/// Gives the largest key that is left.
std::uint64_t drop_upper_half(key_counts& counts) {
    std::vector<std::uint64_t> keys(counts.size());
    std::ranges::transform(counts, keys.begin(), [](const auto& each) { return each.first; });
    const auto middle = keys.begin() + (std::ssize(keys) - 1) / 2;
    std::ranges::nth_element(keys, middle);
    std::erase_if(counts, [&](const auto& each) { return each.first > *middle; });
    return *middle;
}

/// Each reading counts the next range of keys, which narrows whenever it holds too many.
template <class T>
T mode_of(const streamed_block& block, const rule& by, index_t bytes) {
    constexpr std::uint64_t last_key = std::numeric_limits<std::uint64_t>::max();
    const shape strides = row_major_strides(block.whole);
    const shape order = each_axis(
        [&](std::size_t a) { return by.is_reversed ? volume(block.whole) / strides[a] / block.whole[a] : strides[a]; });
    // The greatest wins: the count, then the earlier place, then the smaller key.
    std::tuple<index_t, index_t, std::uint64_t> best{-1, 0, 0};
    for (std::uint64_t low = 0, high = 0; high != last_key; low = high + 1) {
        high = last_key;
        key_counts counts;
        block.read([&](const box& part, const void* elements) {
            for_each_run(part, static_cast<const T*>(elements), order, [&](auto key, index_t length, index_t place) {
                if (key < low || key > high) return;
                occurrences& found = counts[key];
                found = {found.count + length, std::min(found.first, place)};
                if (std::ssize(counts) > std::max<index_t>(bytes / bytes_per_count, 1)) high = drop_upper_half(counts);
            });
        });
        for (const auto& [key, found] : counts) {
            const bool is_ignored = by.ignore && key == key_of(static_cast<T>(*by.ignore));
            best = std::max(best, {is_ignored ? 0 : found.count, by.first_wins ? -found.first : 0, ~key});
        }
    }
    return value_of<T>(~std::get<2>(best));
}

} // namespace

void tally(const streamed_block& block, const rule& by, index_t bytes, void* element) {
    with_type(block.type, [&]<class T>(T /*zero*/) {
        *static_cast<T*>(element) = by.how == method::median ? median_of<T>(block) : mode_of<T>(block, by, bytes);
    });
}

} // namespace pyramid
