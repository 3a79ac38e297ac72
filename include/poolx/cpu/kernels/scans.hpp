// A sweep that keeps every state on its way through the taps. Each tap's number is where that state goes.
#pragma once

#include <poolx/cpu/kernels/merge.hpp>

namespace poolx::detail::host::inline POOLX_DETAIL_BUILD {

/// Forwards it keeps the merge of the taps before each, and backwards that of each tap and those after it.
template <class Algebra, bool Lifts, index_t Slots, class Count>
[[gnu::noinline]] void scan_groups(const sweep& s, const sweep_memory& memory, traffic& shared, const Count count) {
    using state = typename Algebra::state;
    const pooling_fold<Algebra, Lifts> fold(s, memory, shared);
    const typename Algebra::vector identity = Algebra(memory.op).identity_lanes();
    const bool goes_forwards = s.scans == scanning::forwards;
    const auto scan = [&](const auto* source, std::byte* target, index_t /*beside*/) POOLX_DETAIL_INLINED {
        typename Algebra::vector v[Slots];
        POOLX_DETAIL_UNROLL
        for (auto& each : v) each = identity;
        for (const tap t : std::span(s.taps, s.taps + s.tap_count)) {
            // The processor does not foresee a walk down the columns.
            if (Lifts && t.offset != padding_tap)
                __builtin_prefetch(reinterpret_cast<const std::byte*>(source + t.offset) + 2 * cache_line, 0, 2);
            POOLX_DETAIL_UNROLL
            for (index_t i = 0; i < Slots; ++i) {
                const auto next = [&]() POOLX_DETAIL_INLINED {
                    return fold.read(source + s.slots[i].source + t.offset, 0, 0, count);
                };
                if (!goes_forwards && t.offset != padding_tap) v[i] = fold.merge(next(), v[i]);
                Algebra::store(reinterpret_cast<state*>(target) + s.slots[i].target + t.number, memory.part_distance,
                               v[i], count, false);
                if (goes_forwards && t.offset != padding_tap) v[i] = fold.merge(v[i], next());
            }
        }
    };
    host::for_each_group(s, fold.source, fold.target, index_t{sizeof(state)}, 8 * Slots * s.tap_count, shared, scan);
}

template <class Algebra, bool Lifts>
void scan_taps(const sweep& s, const sweep_memory& memory, traffic& shared) {
    if (s.length < Algebra::traits.lanes) return host::scan_groups<Algebra, Lifts, 1>(s, memory, shared, s.length);
    host::scan_groups<Algebra, Lifts, slots_for(Algebra::traits.state_parts, 1)>(s, memory, shared, all_lanes{});
}

} // namespace poolx::detail::host::inline POOLX_DETAIL_BUILD
