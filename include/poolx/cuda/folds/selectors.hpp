// How one of a window's values is chosen. A selector has
//
//     among(values, is_inside)    for a window in registers, whose taps outside hold its value `absent`
//     scan(source, taps)          for one of any size
#pragma once

#include <poolx/cuda/folds/fold.hpp>
#include <poolx/reducers/ranks.hpp>
#include <poolx/reducers/sorting_network.hpp>

namespace poolx::detail::gpu {

template <int N>
inline constexpr sorting_network<N, true> network_for{};

template <int Low, int High, class T, int N>
POOLX_DETAIL_DEVICE void put_in_order(packet<T, N>& values) {
    const T low = gpu::extreme_of<false>(values.lane[Low], values.lane[High]);
    values.lane[High] = gpu::extreme_of<true>(values.lane[High], values.lane[Low]);
    values.lane[Low] = low;
}

template <class T, int N, std::size_t... Step>
POOLX_DETAIL_DEVICE void sort(packet<T, N>& values, std::index_sequence<Step...> /*steps*/) {
    // A fold expression would nest too deeply for clang.
    [[maybe_unused]] const bool done[]{
        (gpu::put_in_order<network_for<N>.low[Step], network_for<N>.high[Step]>(values), true)...};
}

/// One NaN makes all lanes NaN. The compiler drops the steps that no result depends on.
template <class T, int N>
POOLX_DETAIL_DEVICE void sort(packet<T, N>& values) {
    gpu::sort(values, std::make_index_sequence<network_for<N>.count>{});
}

/// Unsigned numbers in the order of T's values. Those of NaN lie beyond the infinities'.
template <class T>
struct ordered_bits {
    using type = std::conditional_t<sizeof(T) == 8, std::uint64_t, std::uint32_t>;
    using real = std::conditional_t<sizeof(T) == 8, double, float>;
    static constexpr type sign = type{1} << (8 * sizeof(type) - 1);

    POOLX_DETAIL_DEVICE static type of(const T& value) {
        if constexpr (floating<T>) {
            const auto bits = bit_copy<type>(static_cast<real>(value));
            return (bits & sign) != 0 ? ~bits : bits | sign;
        } else {
            return static_cast<type>(value) ^ (std::is_signed_v<T> ? sign : 0);
        }
    }
    POOLX_DETAIL_DEVICE static T value(type bits) {
        if constexpr (floating<T>) {
            return static_cast<T>(bit_copy<real>((bits & sign) != 0 ? bits ^ sign : ~bits));
        } else {
            return static_cast<T>(bits ^ (std::is_signed_v<T> ? sign : 0));
        }
    }
};

/// The value of one rank, or NaN.
template <class T>
struct quantile_selector {
    using capacities = std::integer_sequence<int, 9, 27, 49>;

    quantile_rule rule;
    T absent =
        std::numeric_limits<T>::has_infinity ? std::numeric_limits<T>::infinity() : std::numeric_limits<T>::max();

    template <int N>
    POOLX_DETAIL_DEVICE T among(packet<T, N> values, const packet<bool, N>& is_inside) const {
        int count = 0;
        POOLX_DETAIL_DEVICE_UNROLL()
        for (int t = 0; t < N; ++t) count += is_inside.lane[t] ? 1 : 0;
        gpu::sort(values);
        return gpu::pick(values, static_cast<int>(rule.rank_among(count)));
    }

    /// Halves a range that holds the value, and draws its ends in to the nearest values each time.
    template <class Source, class Taps>
    POOLX_DETAIL_DEVICE T scan(const Source& source, const Taps& taps) const {
        using bits = ordered_bits<T>;
        using key = typename bits::type;
        key low = ~key{0};
        key high = 0;
        int count = 0;
        taps.for_each_value(source, [&](const T& x) {
            low = bits::of(x) < low ? bits::of(x) : low;
            high = bits::of(x) > high ? bits::of(x) : high;
            ++count;
        });
        if (detail::is_nan(bits::value(low))) return bits::value(low);
        if (detail::is_nan(bits::value(high))) return bits::value(high);
        const index_t rank = rule.rank_among(count);
        while (low < high) {
            const key middle = low + (high - low) / 2;
            key below = low;
            key above = high;
            int up_to_middle = 0;
            taps.for_each_value(source, [&](const T& x) {
                const key each = bits::of(x);
                up_to_middle += each <= middle ? 1 : 0;
                below = each <= middle && each > below ? each : below;
                above = each > middle && each < above ? each : above;
            });
            const bool is_lower = up_to_middle > rank;
            high = is_lower ? below : high;
            low = is_lower ? low : above;
        }
        return bits::value(low);
    }
};

/// For footprints, where a pool too takes one window at a time.
template <class Reducer>
struct reducing_selector {
    Reducer reducer;
    bool count_padding;

    template <class Source, class Taps>
    POOLX_DETAIL_DEVICE typename Reducer::result scan(const Source& source, const Taps& taps) const {
        const auto& safe = detail::safe_from_overflow(reducer);
        using total = typename std::remove_cvref_t<decltype(safe)>::total;
        total all{};
        int count = 0;
        taps.for_each_value(source, [&](const typename Reducer::input& x) {
            const auto state = static_cast<total>(safe.lift(x));
            all = count++ == 0 ? state : safe.merge(all, state);
        });
        return safe.finish(all, count_padding ? taps.count_with_padding() : count);
    }
};

/// The most frequent value. See `mode_op`.
template <class T>
struct mode_selector {
    using capacities = std::integer_sequence<int, 9, 27>;

    mode_rule<T> rule;
    T absent{};

    /// Candidates come in row-major order. An ignored one counts as 0, and so stays only if all are.
    struct leader {
        T value{};
        int count = -1;

        POOLX_DETAIL_DEVICE void challenge(const mode_rule<T>& by, const T& candidate, int found) {
            if (by.is_ignored(candidate)) found = 0;
            if (found > count || (found == count && !by.first_wins && detail::comes_before(candidate, value)))
                *this = {candidate, found};
        }
    };

    template <int N>
    POOLX_DETAIL_DEVICE T among(const packet<T, N>& values, const packet<bool, N>& is_inside) const {
        leader best;
        POOLX_DETAIL_DEVICE_UNROLL()
        for (int t = 0; t < N; ++t) {
            int count = 1;
            POOLX_DETAIL_DEVICE_UNROLL()
            for (int later = t + 1; later < N; ++later)
                count += is_inside.lane[later] && detail::ranks_equal(values.lane[later], values.lane[t]) ? 1 : 0;
            if (is_inside.lane[t]) best.challenge(rule, values.lane[t], count);
        }
        return best.value;
    }

    /// A value with most of the taps ends the search, as in the inside of a label.
    template <class Source, class Taps>
    POOLX_DETAIL_DEVICE T scan(const Source& source, const Taps& taps) const {
        leader best;
        const int all = taps.most_taps();
        taps.for_each_value(source, [&](const T& candidate) {
            if (2 * best.count > all || (best.count >= 0 && detail::ranks_equal(candidate, best.value))) return;
            int count = 0;
            taps.for_each_value(source, [&](const T& x) { count += detail::ranks_equal(x, candidate) ? 1 : 0; });
            best.challenge(rule, candidate, count);
        });
        return best.value;
    }
};

} // namespace poolx::detail::gpu
