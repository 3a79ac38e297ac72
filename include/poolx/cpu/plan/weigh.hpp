// Gives the taps of a weighted sweep their weights, as `weighted_fold` takes them.
#pragma once

#include <poolx/cpu/kernels/long_sum.hpp>
#include <poolx/cpu/plan/pool_plan.hpp>
#include <poolx/window/weight_places.hpp>

#include <bit>
#include <cmath>
#include <limits>

namespace poolx::detail::host::inline POOLX_DETAIL_ENGINE {

inline index_t bits_of_weight(const pool_plan& plan, double weight) {
    return plan.traits.state_bytes == sizeof(float) ? std::bit_cast<std::int32_t>(static_cast<float>(weight))
                                                    : std::bit_cast<index_t>(weight);
}

/// For a sum: the taps are those of `along`, on one axis. Drops those of weight 0. The axes of one tap have no pass of
/// their own, so the first that has takes their weights along.
POOLX_DETAIL_BOOKKEEPING inline void weigh_for_sum(const pool_plan& plan, std::size_t axis, const segment& along,
                                                   tap* taps, index_t& count) {
    const double* weights = nullptr;
    double factor = 1;
    bool is_first = true;
    index_t end = 0;
    for (std::size_t other = 0; other < plan.rank; end = weight_places(plan.lines[other++].windows, end).end()) {
        if (other == axis) weights = plan.weights + end;
        if (!plan.lines[other].merges()) factor *= plan.weights[end];
        is_first = is_first && (other >= axis || !plan.lines[other].merges());
    }
    index_t kept = 0;
    for (index_t t = 0; t < count; ++t) {
        const double weight =
            (weights == nullptr ? 1 : weights[along.first_number + t * along.number_step]) * (is_first ? factor : 1);
        if (weight != 0) taps[kept++] = {taps[t].offset, bits_of_weight(plan, weight)};
    }
    count = kept;
}

/// The first of the heaviest of so many taps.
template <class Weight>
index_t heaviest_tap(index_t count, const Weight& weight) {
    index_t heaviest = 0;
    for (index_t t = 1; t < count; ++t) heaviest = weight(t) > weight(heaviest) ? t : heaviest;
    return heaviest;
}

/// A mean divides last, and so its weights are only scaled by a power of two, which rounds nothing.
inline double unit_of_mean(double heaviest) { return std::ldexp(1.0, std::ilogb(heaviest)); }

/// As `weigh_for_sum`, for a mean. It drops those of weight 0, and puts the heaviest first.
POOLX_DETAIL_BOOKKEEPING inline sweep_weights weigh(const pool_plan& plan, std::size_t axis, const segment& along,
                                                    tap* taps, index_t& count) {
    weight_places places;
    index_t end = 0;
    for (std::size_t other = 0; other < plan.rank; ++other) {
        const weight_places those(plan.lines[other].windows, end);
        // An axis of one tap has no pass of its own.
        if (!plan.lines[other].merges() && plan.weights[end] == 0) count = 0;
        if (other == axis) places = those;
        end = those.end();
    }
    const bool merges = axis < plan.rank;
    const bool spreads = plan.lines[0].way == direction::spread;
    const auto weight = [&](index_t t) {
        return merges ? plan.weights[places.weight(along.first_number + t * along.number_step)] : 1;
    };
    const index_t heaviest = host::heaviest_tap(count, weight);
    if (count == 0 || weight(heaviest) == 0) {
        count = 0;
        return {};
    }

    const double power = unit_of_mean(weight(heaviest));
    const auto unit = [&](index_t t) {
        return spreads && merges ? plan.weights[places.total(along.taps.first + t * along.taps.step)] : power;
    };
    const bool is_float = plan.traits.state_bytes == sizeof(float);
    const double least = is_float ? std::numeric_limits<float>::min() : std::numeric_limits<double>::min();
    bool are_roots = false;
    for (index_t t = 0; t < count; ++t) are_roots = are_roots || (weight(t) > 0 && weight(t) / unit(t) < least);

    long_sum<double> total;
    index_t kept = 0;
    for (index_t t = 0; t < count; ++t) {
        if (weight(t) == 0) continue;
        total.add(weight(t) / unit(t));
        const double share =
            std::fmax(are_roots ? std::sqrt(weight(t)) / std::sqrt(unit(t)) : weight(t) / unit(t), least);
        taps[kept] = {taps[t].offset, bits_of_weight(plan, share)};
        for (index_t place = kept; t == heaviest && place > 0; --place) std::swap(taps[place - 1], taps[place]);
        ++kept;
    }
    count = kept;
    return {spreads ? 1 : total.total(), !spreads, are_roots};
}

/// The weighted taps of a mean, listed from one end of the window. A window that a border clips at the other end is the
/// start of that list, if it keeps the heaviest tap. A list for each would take time and memory of the size squared.
class weights_from_one_end {
public:
    /// `step` is from one tap to the next. Offsets count from tap 0.
    POOLX_DETAIL_BOOKKEEPING weights_from_one_end(const pool_plan& plan, std::size_t axis, bool from_last, index_t step,
                                                  arena& memory) {
        const index_t size = plan.lines[axis].windows.size;
        segment whole{};
        whole.first_number = from_last ? size - 1 : 0;
        whole.number_step = from_last ? -1 : 1;
        const auto number = [&whole](index_t t) { return whole.first_number + t * whole.number_step; };
        taps = memory.list<tap>(size);
        for (index_t t = 0; t < size; ++t) taps[t].offset = number(t) * step;
        index_t count = size;
        if (weigh(plan, axis, whole, taps, count).are_roots || count == 0) return;

        index_t first = 0;
        for (std::size_t other = 0; other < axis; ++other)
            first = weight_places(plan.lines[other].windows, first).end();
        const double* const weights = plan.weights + first;
        const index_t heaviest = host::heaviest_tap(size, [&](index_t t) { return weights[number(t)]; });
        const double unit = unit_of_mean(weights[number(heaviest)]);
        least_ = heaviest + 1;
        starts_ = memory.list<start>(size);
        long_sum<double> total;
        for (index_t t = 0, kept = 0; t < size; ++t) {
            total.add(weights[number(t)] / unit);
            starts_[t] = {kept += weights[number(t)] == 0 ? 0 : 1, total.total()};
        }
    }

    struct start {
        index_t taps;
        double total;
    };

    /// Null unless the list serves a window that has so many taps inside.
    const start* serves(index_t inside) const {
        return starts_ != nullptr && inside >= least_ ? starts_ + inside - 1 : nullptr;
    }

    tap* taps;

private:
    start* starts_ = nullptr;
    index_t least_ = 0;
};

} // namespace poolx::detail::host::inline POOLX_DETAIL_ENGINE
