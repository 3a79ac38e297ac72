// What the kernels share that take a whole window at once: those of medians and modes.
#pragma once

#include <poolx/cpu/kernels/merge.hpp>
#include <poolx/cpu/simd/lane_ops.hpp>
#include <poolx/reducers/ranks.hpp>

namespace poolx::detail::host::inline POOLX_DETAIL_BUILD {

/// Calls visit(source, target) for each vector, or for each element.
template <class T, class Visit>
POOLX_DETAIL_INLINE void for_each_vector(const sweep& s, const sweep_memory& memory, index_t cost, traffic& shared,
                                         const Visit& visit) {
    index_t slots = 1;
    while (slots < group_slots && s.slots[slots].target != s.slots[slots - 1].target) ++slots;
    const auto visit_group = [&](const T* source, std::byte* target, index_t /*beside*/) POOLX_DETAIL_INLINED {
        for (const offsets* at = s.slots; at != s.slots + slots; ++at)
            visit(source + at->source, reinterpret_cast<T*>(target) + at->target);
    };
    host::for_each_group(s, static_cast<const T*>(memory.source), static_cast<std::byte*>(memory.target),
                         index_t{sizeof(T)}, slots * cost, shared, visit_group);
}

/// Gives each window's values to choose(values, source), which may reorder them.
template <class T, class Choose>
POOLX_DETAIL_INLINE void choose_in_each_window(const sweep& s, const sweep_memory& memory, traffic& shared,
                                               const Choose& choose) {
    T* values = static_cast<T*>(memory.workspace);
    if (s.tap_count == 0) return;
    host::for_each_vector<T>(s, memory, 8 * s.tap_count, shared, [&](const T* source, T* target) {
        for (index_t t = 0; t < s.tap_count; ++t) values[t] = source[s.taps[t].offset];
        *target = choose(values, source);
    });
}

#ifdef POOLX_DETAIL_LANES

/// A whole vector of a row that takes every other source.
template <class Lane, class T>
POOLX_DETAIL_INLINE raw<Lane> load_every_other(const T* from) {
    const raw<Lane> both[]{host::load_lanes<Lane>(from), host::load_lanes<Lane>(from + lanes_of<Lane> - 1)};
    return host::lanes_at_stride<2>(both);
}

/// One vector for each tap of a sweep.
template <class Lane, class T>
[[gnu::noinline]] void load_taps(const sweep& s, const T* source, raw<Lane>* values) {
    const tap* const taps = s.taps;
    const index_t count = s.tap_count;
    if (const index_t length = s.length; length < lanes_of<Lane>) {
        for (index_t t = 0; t < count; ++t) values[t] = host::load_lanes<Lane>(source + taps[t].offset, length);
    } else if (s.row_step.source == 2) {
        for (index_t t = 0; t < count; ++t) values[t] = host::load_every_other<Lane>(source + taps[t].offset);
    } else {
        for (index_t t = 0; t < count; ++t) values[t] = host::load_lanes<Lane>(source + taps[t].offset);
    }
}

template <class Lane, class T>
POOLX_DETAIL_INLINE void store_result(const sweep& s, T* target, const raw<Lane>& v) {
    if (s.length >= lanes_of<Lane>) [[likely]]
        return host::store_lanes<Lane>(target, v);
    host::store_lanes<Lane>(target, v, s.length);
}

#endif

} // namespace poolx::detail::host::inline POOLX_DETAIL_BUILD
