// The most frequent value of each window.
#pragma once

#include <poolx/detail/cpu/kernels/merge.hpp>
#include <poolx/detail/cpu/simd/lane_ops.hpp>
#include <poolx/detail/ops/reducers.hpp>

#include <algorithm>

namespace poolx::detail::inline POOLX_DETAIL_BUILD::host {

/// Sorts each window.
template <class T>
[[gnu::noinline]] void sort_for_modes(const sweep& s, const sweep_memory& memory, traffic& shared) {
    const auto before = [](const T& a, const T& b) { return ranking<false, true>::beats(a, b); };
    T* values = static_cast<T*>(memory.workspace);
    if (s.tap_count == 0) return;
    host::for_each_group<false>(s, 8 * s.tap_count, shared, [&](const offsets& at) {
        for (index_t t = 0; t < s.tap_count; ++t)
            values[t] = static_cast<const T*>(memory.source)[at.source + s.taps[t].offset];
        std::sort(values, values + s.tap_count, before);
        index_t mode = 0;
        index_t most = 0;
        for (index_t first = 0, end = 0; first < s.tap_count; first = end) {
            while (end < s.tap_count && !before(values[first], values[end])) ++end;
            if (end - first > most) {
                most = end - first;
                mode = first;
            }
        }
        static_cast<T*>(memory.target)[at.target] = values[mode];
    });
}

#ifdef POOLX_DETAIL_LANES

/// Counts, for each tap, its equals among the earlier ones; so a value's last tap has its full count. All NaNs are one
/// value, the largest. `Taps` is their number if that is known, so that they stay in registers, and else 0.
template <class T, class Lane, index_t Taps, class Count>
[[gnu::noinline]] void compare_for_modes(const sweep& s, const sweep_memory& memory, const Count count,
                                         traffic& shared) {
    using counts = raw<sized_integer<sizeof(Lane), true>>;
    const T* source = static_cast<const T*>(memory.source);
    const index_t taps = Taps > 0 ? Taps : s.tap_count;
    const index_t slots = std::same_as<Count, all_lanes> ? group_slots : 1;
    host::for_each_group<false>(s, slots * taps * taps, shared, [&](const offsets& group) POOLX_DETAIL_INLINED {
        for (index_t slot = 0; slot < slots && (slot == 0 || s.slots[slot].target != s.slots[slot - 1].target);
             ++slot) {
            const offsets at = slot == 0 ? group : stepped(group, 1, s.slots[slot]);
            raw<Lane> registers[Taps > 0 ? Taps : 1];
            raw<Lane>* values = Taps > 0 ? registers : static_cast<raw<Lane>*>(memory.workspace);
            raw<Lane> mode{};
            counts most{};
            const auto add_tap = [&](index_t t) POOLX_DETAIL_INLINED {
                const raw<Lane> v = values[t] = host::load_lanes<Lane>(source + at.source + s.taps[t].offset, count);
                counts equals = counts{} + 1;
                for (index_t earlier = 0; earlier < t; ++earlier) {
                    const raw<Lane> other = values[earlier];
                    if constexpr (std::integral<Lane>) {
                        equals -= other == v;
                    } else {
                        equals -= (other == v) | ((other != other) & (v != v)); // NOLINT(misc-redundant-expression)
                    }
                }
                // A true comparison is -1, so a smaller value wins a tie.
                const auto wins = equals - host::beats<false, true>(v, mode) > most;
                mode = wins ? v : mode;
                most = wins ? equals : most;
            };
            if constexpr (Taps > 0) {
                POOLX_DETAIL_UNROLL
                for (index_t t = 0; t < Taps; ++t) add_tap(t);
            } else {
                for (index_t t = 0; t < taps; ++t) add_tap(t);
            }
            host::store_lanes<Lane>(static_cast<T*>(memory.target) + at.target, mode, count);
        }
    });
}

template <class T, class Lane>
void count_for_modes(const sweep& s, const sweep_memory& memory, traffic& shared) {
    if (s.length < lanes_of<Lane>) return host::compare_for_modes<T, Lane, 0>(s, memory, s.length, shared);
    // Halving a label volume is what mode pooling is mostly for.
    if (s.tap_count == 8) return host::compare_for_modes<T, Lane, 8>(s, memory, all_lanes{}, shared);
    host::compare_for_modes<T, Lane, 0>(s, memory, all_lanes{}, shared);
}

#endif

} // namespace poolx::detail::inline POOLX_DETAIL_BUILD::host
