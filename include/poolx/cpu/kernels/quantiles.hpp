// The value of one rank in each window. The op is a `quantile_rule`.
#pragma once

#include <poolx/cpu/kernels/quantile_costs.hpp>
#include <poolx/cpu/kernels/whole_windows.hpp>
#include <poolx/reducers/ranks.hpp>
#include <poolx/reducers/sorting_network.hpp>

#include <algorithm>

namespace poolx::detail::host::inline POOLX_DETAIL_BUILD {

template <class T>
[[gnu::noinline]] void partition_for_quantiles(const sweep& s, const sweep_memory& memory, traffic& shared) {
    host::choose_in_each_window<T>(s, memory, shared, [&](T* values, const T* /*source*/) -> T {
        T* const end = values + s.tap_count;
        for (const T* value = values; value != end; ++value) {
            if (detail::is_nan(*value)) return *value;
        }
        T* const middle = values + static_cast<const quantile_rule*>(memory.op)->rank_among(s.tap_count);
        std::nth_element(values, middle, end, [](const T& a, const T& b) { return static_cast<bool>(a < b); });
        return *middle;
    });
}

#ifdef POOLX_DETAIL_LANES

template <class V>
POOLX_DETAIL_INLINE void put_in_order(V& low, V& high) {
    const V least = host::extreme_or_first<false>(low, high);
    high = host::extreme_or_first<true>(high, low);
    low = least;
}

template <class Lane>
POOLX_DETAIL_INLINE raw<Lane> or_nan(const raw<Lane>& v, const decltype(v < v)& nans) {
    return host::as<raw<Lane>>(host::as<decltype(v < v)>(v) | nans);
}

/// The compiler drops all of the sort that the middle does not depend on.
template <class Lane, int N>
POOLX_DETAIL_INLINE raw<Lane> middle_of(const Lane* first, const index_t* offsets) {
    static constexpr sorting_network<N> network;
    raw<Lane> v[N];
    decltype(v[0] < v[0]) nans{};
    [&]<std::size_t... I>(std::index_sequence<I...>) POOLX_DETAIL_INLINED {
        ((v[I] = host::load_lanes<Lane>(first + offsets[I])), ...);
        if constexpr (std::floating_point<Lane>)
            ((nans |= I % 2 == 0 ? host::unordered(v[I], v[(I + 1) % N]) : nans), ...);
    }(std::make_index_sequence<N>{});
    [&]<std::size_t... I>(std::index_sequence<I...>) POOLX_DETAIL_INLINED {
        (host::put_in_order(v[network.low[I]], v[network.high[I]]), ...);
    }(std::make_index_sequence<network.count>{});
    return host::or_nan<Lane>(v[N / 2], nans);
}

/// A row of at least one vector.
template <class Lane, int N>
[[gnu::noinline]] void middles_of(const Lane* source, const tap* taps, Lane* target, index_t length) {
    index_t offsets[N];
    POOLX_DETAIL_UNROLL
    for (index_t t = 0; t < N; ++t) offsets[t] = taps[t].offset;
    const index_t last = length - lanes_of<Lane>;
    for (index_t j = 0;; j = lesser(j + lanes_of<Lane>, last)) {
        host::store_lanes<Lane>(target + j, host::middle_of<Lane, N>(host::opaque(source + j), offsets));
        if (j == last) return;
    }
}

/// Of more values than can lie on one side of the wanted one, the least and the greatest are not it. Drops those until
/// the wanted one is an extreme itself. Overwrites the values.
template <class Lane>
[[gnu::noinline]] raw<Lane> drop_extremes(raw<Lane>* values, index_t count, index_t wanted) {
    decltype(*values < *values) nans{};
    if constexpr (std::floating_point<Lane>) {
        for (index_t t = 0; t < count; ++t) nans |= host::unordered(values[t], values[t]);
    }
    index_t below = wanted;
    index_t above = count - 1 - wanted;
    raw<Lane>* first = values;
    for (; below + above > 0; --below, --above, first += 2) {
        raw<Lane>* const last = first + greater(below, above) + (below == 0 || above == 0 ? 0 : 1);
        raw<Lane> least = first[0];
        raw<Lane> most = first[1];
        host::put_in_order(least, most);
        for (raw<Lane>* v = first + 2; v <= last; ++v) {
            raw<Lane> between = *v;
            host::put_in_order(least, between);
            host::put_in_order(between, most);
            *v = between;
        }
        if (below == 0 || above == 0) return host::or_nan<Lane>(below == 0 ? least : most, nans);
    }
    return host::or_nan<Lane>(*first, nans);
}

/// Builds the value bit by bit: each stays set if few enough values lie below. Overwrites the values with keys, which
/// are signed integers in the same order.
template <class Lane>
[[gnu::noinline]] raw<Lane> search_bits(raw<Lane>* values, index_t count, index_t wanted, int bits) {
    using key = sized_integer<sizeof(Lane), true>;
    using word = sized_integer<sizeof(Lane), false>;
    const auto flipped = [](const raw<key>& v) POOLX_DETAIL_INLINED {
        if constexpr (std::floating_point<Lane>) return v ^ ((v < 0) & std::numeric_limits<key>::max());
        return std::is_signed_v<Lane> ? v : v ^ std::numeric_limits<key>::lowest();
    };
    raw<key> nans{};
    for (index_t t = 0; t < count; ++t) {
        if constexpr (std::floating_point<Lane>) nans |= host::unordered(values[t], values[t]);
        values[t] = host::as<raw<Lane>>(flipped(host::as<raw<key>>(values[t])));
    }
    const raw<key> rank = host::splat(static_cast<key>(wanted));
    raw<word> found = host::splat(static_cast<word>(~std::uint64_t{0} << (bits - 1)));
    for (int bit = bits; bit-- > 0;) {
        const raw<word> next = found + static_cast<word>(std::uint64_t{1} << bit);
        const auto is_below = [&](index_t t) POOLX_DETAIL_INLINED {
            return host::as<raw<key>>(values[t]) < host::as<raw<key>>(next);
        };
        raw<key> below{};
        index_t t = 0;
        for (; t + 4 <= count; t += 4) below -= (is_below(t) + is_below(t + 1)) + (is_below(t + 2) + is_below(t + 3));
        for (; t < count; ++t) below -= is_below(t);
        found = below > rank ? found : next;
    }
    return host::or_nan<Lane>(host::as<raw<Lane>>(flipped(host::as<raw<key>>(found))), nans);
}

template <class T, class Lane>
[[gnu::noinline]] void select_quantiles(const sweep& s, const sweep_memory& memory, traffic& shared) {
    constexpr index_t lanes = lanes_of<Lane>;
    constexpr index_t largest = largest_network;
    const index_t count = s.tap_count;
    const index_t rank = static_cast<const quantile_rule*>(memory.op)->rank_among(count);
    // So many values have the wanted one in their middle.
    const index_t centred = 2 * greater(rank, count - 1 - rank) + 1;
    const index_t size = centred <= 3 ? 3 : centred <= 9 ? 9 : centred <= 25 ? 25 : largest;
    const auto middles = size == 3    ? middles_of<Lane, 3>
                         : size == 9  ? middles_of<Lane, 9>
                         : size == 25 ? middles_of<Lane, 25>
                                      : middles_of<Lane, largest>;
    if constexpr (std::same_as<T, Lane>) {
        if (count == size && centred == size && s.length >= lanes && s.row_step.source == 1) {
            prefetcher::cursor ahead(shared, s.planes.count * s.rows.count, 4 * count * s.length / lanes);
            for (index_t plane = 0; plane < s.planes.count; ++plane) {
                for (index_t row = 0; row < s.rows.count; ++row) {
                    const offsets at = stepped(stepped({}, plane, s.planes.step), row, s.rows.step);
                    ahead.advance();
                    middles(static_cast<const T*>(memory.source) + at.source, s.taps,
                            static_cast<T*>(memory.target) + at.target, s.length);
                }
            }
            return;
        }
    }
    // A short window is filled up with extremes, so that the wanted value is the middle.
    raw<Lane> filled[largest];
    tap places[largest];
    for (index_t t = 0; t < size; ++t) {
        places[t] = {t * lanes, 0};
        const bool is_low = t - count < size / 2 - rank;
        filled[t] = host::as<raw<Lane>>(host::splat(is_low ? bound_bits<Lane, false> : bound_bits<Lane, true>));
    }
    host::for_each_vector<T>(s, memory, 4 * count, shared, [&](const T* source, T* target) POOLX_DETAIL_INLINED {
        raw<Lane> found;
        if (centred <= largest) {
            host::load_taps<Lane>(s, source, filled);
            middles(reinterpret_cast<const Lane*>(filled), places, reinterpret_cast<Lane*>(&found), lanes);
        } else {
            auto* values = static_cast<raw<Lane>*>(memory.workspace);
            host::load_taps<Lane>(s, source, values);
            constexpr int bits = sizeof(T) < sizeof(Lane) && sizeof(T) == 1 ? 9 : 8 * sizeof(Lane);
            found = dropping_cycles(count, rank) < searching_cycles(count, bits)
                        ? host::drop_extremes<Lane>(values, count, rank)
                        : host::search_bits<Lane>(values, count, rank, bits);
        }
        host::store_result<Lane>(s, target, found);
    });
}

#endif

} // namespace poolx::detail::host::inline POOLX_DETAIL_BUILD
