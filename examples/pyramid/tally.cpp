#include "tally.hpp"

#include <cmath>
#include <cstring>
#include <utility>
#include <vector>

namespace pyramid {
namespace {

/// Both zeros are one value, and so are all NaNs.
template <class T>
std::uint64_t bits_of(T value) {
    if constexpr (!std::is_integral_v<T>)
        value = std::isnan(+value) ? std::numeric_limits<T>::quiet_NaN() : T(value + 0);
    std::uint64_t bits = 0;
    std::memcpy(&bits, &value, sizeof value);
    return bits;
}

} // namespace

tally::tally(const element_type& type, const rule& by, const shape& whole) : type_(type), by_(by) {
    const shape strides = row_major_strides(whole);
    order_ =
        each_axis([&](std::size_t a) { return by.is_reversed ? volume(whole) / strides[a] / whole[a] : strides[a]; });
}

void tally::add(const box& part, const void* elements) {
    with_type(type_, [&]<class T>(T /*zero*/) {
        shape rows = part.extents;
        const index_t length = std::exchange(rows[4], 1);
        const T* values = static_cast<const T*>(elements);
        shape row;
        do {
            const index_t start = offset_of(part.origin, order_) + offset_of(row, order_);
            // Labels come in runs.
            for (index_t first = 0, end = 1; first < length; first = end++) {
                while (end < length && values[end] == values[first]) ++end;
                entry& found = entries_[bits_of(values[first])];
                found = {found.count + end - first, std::min(found.first, start + first * order_[4])};
            }
            values += length;
        } while (advance(row, rows));
    });
}

void tally::write_result(void* element) const {
    with_type(type_, [&]<class T>(T /*zero*/) {
        std::vector<std::pair<T, entry>> sorted(entries_.size());
        index_t total = 0;
        std::ranges::transform(entries_, sorted.begin(), [&](const auto& found) {
            std::pair<T, entry> counted{{}, found.second};
            std::memcpy(static_cast<void*>(&counted.first), &found.first, sizeof(T));
            total += found.second.count;
            return counted;
        });
        std::ranges::sort(sorted, [](const auto& a, const auto& b) {
            return a.first < b.first || (std::isnan(+b.first) && !std::isnan(+a.first));
        });

        auto chosen = sorted.begin();
        if (by_.how == method::median) {
            for (index_t left = (total - 1) / 2; left >= chosen->second.count; ++chosen) left -= chosen->second.count;
            if (std::isnan(+sorted.back().first)) chosen = sorted.end() - 1;
        } else {
            chosen = std::ranges::max_element(sorted, {}, [&](const auto& each) {
                const bool is_ignored = by_.ignore && bits_of(each.first) == bits_of(static_cast<T>(*by_.ignore));
                return std::pair{is_ignored ? 0 : each.second.count, by_.first_wins ? -each.second.first : 0};
            });
        }
        *static_cast<T*>(element) = chosen->first;
    });
}

} // namespace pyramid
