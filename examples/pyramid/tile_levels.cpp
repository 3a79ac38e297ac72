#include "tile_levels.hpp"

#include "plain_loop.hpp"
#include "pooling.hpp"

#include <cmath>
#include <limits>

namespace pyramid {
namespace {

/// A mean of smaller blocks is quicker to take straight from the input than from sums.
constexpr index_t least_summed_block = 256;

/// To the nearest, and a tie to the even one.
template <class T>
T mean_of(sum_of<T> sum, index_t count) {
    if constexpr (std::is_integral_v<T>) {
        const int128 rest = (sum % count + count) % count;
        const int128 below = (sum - rest) / count;
        return static_cast<T>(below + (2 * rest + (below & 1) > count ? 1 : 0));
    } else {
        return static_cast<T>(sum.count > 0 ? sum.mean : std::numeric_limits<double>::quiet_NaN());
    }
}

template <class T>
void reduce(const tile& input, const shape& block, const rule& by, T* output) {
    pooling<T>::reduce(input, block, by, output);
    if constexpr (!std::is_integral_v<T>) {
        // poolx has no median that skips NaN.
        const T* end = output + volume(blocks_in(input.extents, block));
        if (by.how == method::median && std::any_of<const T*>(output, end, [](T value) { return std::isnan(+value); }))
            reduce_by_plain_loop(input, block, by, output);
    }
}

} // namespace

void tile_levels::make(std::size_t first, std::size_t last, const box& part, const tile& source, const sink& take) {
    const element_type type = plan_.input().type;
    const bool is_mean = plan_.by.how == method::mean;
    const shape beneath = each_axis([&, whole = plan_.input().stored_shape()](std::size_t a) {
        const index_t size = plan_.levels[first].block[a];
        return std::min(part.extents[a] * size, whole[a] - part.origin[a] * size);
    });
    tile from = source;
    std::size_t from_level = first;
    for (std::size_t number = first + 1; number <= last; ++number) {
        const shape whole_block = plan_.block_between(first, number);
        const box place{blocks_in(part.origin, whole_block), blocks_in(part.extents, whole_block)};
        const shape block = plan_.block_between(from_level, number);
        const bool hands_on = number == last && last + 1 < plan_.levels.size();
        const bool uses_sums =
            is_mean && (from.type == sums || hands_on || volume(clipped(block, part.extents)) >= least_summed_block);
        std::byte* made = made_[number % 2].reserve(volume(place.extents) * type.bytes);
        std::byte* totals = uses_sums ? sums_[number % 2].reserve(volume(place.extents) * sums.bytes) : nullptr;
        const double seconds = seconds_of([&] {
            with_type(type, [&]<class T>(T /*zero*/) {
                T* result = reinterpret_cast<T*>(made);
                if (!uses_sums) return reduce(from, block, plan_.by, result);
                auto* exact = reinterpret_cast<sum_of<T>*>(totals);
                pooling<T>::add_up(from, block, exact);
                for_each_count(beneath, plan_.levels[number].block,
                               [&](index_t i, index_t count) { result[i] = mean_of<T>(exact[i], count); });
            });
        });
        spent.poolx += seconds;
        if (number == 1) spent.first_by_poolx += seconds;
        if (check_ && source.type != sums) check(number, is_mean ? source : from, is_mean ? whole_block : block, made);

        const tile result{type, place.extents, made};
        take(number, place, result);
        if (uses_sums || !(is_mean || plan_.from_source)) {
            from = uses_sums ? tile{sums, place.extents, totals} : result;
            from_level = number;
        }
        if (uses_sums && hands_on) take(number, place, from);
    }
}

void tile_levels::check(std::size_t number, const tile& source, const shape& block, const void* made) {
    std::byte* expected = expected_.reserve(volume(blocks_in(source.extents, block)) * source.type.bytes);
    const double seconds = seconds_of([&] { reduce_by_plain_loop(source, block, plan_.by, expected); });
    if (number == 1) spent.first_by_plain_loop += seconds;
    if (const auto place = first_difference(source, block, plan_.by.how, made, expected)) {
        throw std::logic_error("level " + std::to_string(number) + ": poolx and the plain loop differ at element " +
                               std::to_string(*place) + " of a tile");
    }
}

} // namespace pyramid
