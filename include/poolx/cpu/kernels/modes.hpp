// The most frequent value of each window.
#pragma once

#include <poolx/cpu/kernels/whole_windows.hpp>

#include <algorithm>

namespace poolx::detail::host::inline POOLX_DETAIL_BUILD {

template <class T>
[[gnu::noinline]] void sort_for_modes(const sweep& s, const sweep_memory& memory, traffic& shared) {
    const auto& rule = *static_cast<const mode_rule<T>*>(memory.op);
    const auto before = [](const T& a, const T& b) { return detail::comes_before(a, b); };
    host::choose_in_each_window<T>(s, memory, shared, [&](T* values, const T* source) -> T {
        T* const end = values + s.tap_count;
        std::sort(values, end, before);
        const T* mode = values;
        index_t most = 0;
        for (T *first = values, *next = values; first != end; first = next) {
            while (next != end && !before(*first, *next)) ++next;
            if (next - first <= most || rule.is_ignored(*first)) continue;
            most = next - first;
            mode = first;
        }
        for (index_t t = 0; rule.first_wins && t < s.tap_count; ++t) {
            const T& value = source[s.taps[t].offset];
            const auto equals = std::equal_range(values, end, value, before);
            if (equals.second - equals.first == most && !rule.is_ignored(value)) return value;
        }
        return *mode;
    });
}

#ifdef POOLX_DETAIL_LANES

/// Counts, for each tap from the last to the first, its equals among the later ones; so a value's first tap has its
/// full count. `Taps` is their number if that is known, so that they stay in registers, and else 0.
template <class T, class Lane, index_t Taps>
[[gnu::noinline]] void compare_for_modes(const sweep& s, const sweep_memory& memory, traffic& shared) {
    using count = sized_integer<sizeof(Lane), true>;
    const auto& rule = *static_cast<const mode_rule<T>*>(memory.op);
    const index_t taps = Taps > 0 ? Taps : s.tap_count;
    const raw<Lane> ignored = host::splat(static_cast<Lane>(rule.ignored));
    const raw<count> handicap = host::splat(static_cast<count>(rule.ignores ? -taps - 1 : 0));
    const raw<count> earlier_wins = host::splat(static_cast<count>(rule.first_wins ? -1 : 0));
    host::for_each_vector<T>(s, memory, taps * taps, shared, [&](const T* source, T* target) POOLX_DETAIL_INLINED {
        raw<Lane> registers[Taps > 0 ? Taps : 1];
        raw<Lane>* values = Taps > 0 ? registers : static_cast<raw<Lane>*>(memory.workspace);
        raw<Lane> mode = ignored;
        // One less than the count, like `equals`.
        raw<count> most = raw<count>{} - 1;
        const auto add_tap = [&](index_t t) POOLX_DETAIL_INLINED {
            const raw<Lane> v = values[t];
            raw<count> equals = host::alike(v, ignored) & handicap;
            for (index_t later = t + 1; later < taps; ++later) equals -= host::alike(values[later], v);
            // A true comparison is -1, which breaks a tie.
            const auto wins = equals - (host::beats<false, true>(v, mode) | earlier_wins) > most;
            mode = wins ? v : mode;
            most = wins ? equals : most;
        };
        if constexpr (Taps > 0) {
            POOLX_DETAIL_UNROLL
            for (index_t t = Taps - 1; t >= 0; --t) {
                const T* from = source + s.taps[t].offset;
                values[t] = s.row_step.source == 2 ? host::load_every_other<Lane>(from) : host::load_lanes<Lane>(from);
                add_tap(t);
            }
        } else {
            host::load_taps<Lane>(s, source, values);
            for (index_t t = taps - 1; t >= 0; --t) add_tap(t);
        }
        host::store_result<Lane>(s, target, mode);
    });
}

template <class T, class Lane>
void count_for_modes(const sweep& s, const sweep_memory& memory, traffic& shared) {
    // Halving a label volume is what mode pooling is mostly for.
    if constexpr (std::same_as<T, Lane> && std::integral<T>) {
        if (s.tap_count == 8 && s.length >= lanes_of<Lane>)
            return host::compare_for_modes<T, Lane, 8>(s, memory, shared);
    }
    host::compare_for_modes<T, Lane, 0>(s, memory, shared);
}

#endif

} // namespace poolx::detail::host::inline POOLX_DETAIL_BUILD
