// Windows whose taps are all adjacent, as those of a global pool with channels first. Each is merged down to one
// vector, and a tree of shuffles then makes one vector of as many windows as it has lanes.
#pragma once

#include <poolx/cpu/kernels/algebras.hpp>
#include <poolx/cpu/one_pass_calls.hpp>
#include <poolx/cpu/simd/shuffles.hpp>
#include <poolx/cpu/traffic.hpp>

#ifdef POOLX_DETAIL_LANES

namespace poolx::detail::host::inline POOLX_DETAIL_BUILD {

/// Merges one window for each of `Slot`, side by side. Those beyond `last` repeat it.
template <class Algebra, class V, index_t... Slot>
POOLX_DETAIL_INLINE void merge_adjacent_taps(const typename Algebra::input* first, index_t step, index_t last,
                                             index_t taps, V* merged,
                                             std::integer_sequence<index_t, Slot...> /*slots*/) {
    using count = typename Algebra::count;
    constexpr index_t lanes = Algebra::traits.lanes;
    const typename Algebra::input* const windows[]{host::opaque(first + lesser(Slot, last) * step)...};
    const auto load = [&](index_t slot, index_t tap)
                          POOLX_DETAIL_INLINED { return Algebra::lift(windows[slot] + tap, all_lanes{}); };
    // The last vector starts early, and so leaves out what the one before it has.
    const index_t whole = (taps - 1) / lanes;
    const auto is_new = host::lane_numbers<count>() >= static_cast<count>((whole + 1) * lanes - taps);
    V v[]{host::or_identity<Algebra>(load(Slot, taps - lanes), is_new)...};
    host::merge_each<Algebra>(v, index_t{0}, whole, [&](index_t number) POOLX_DETAIL_INLINED {
        return [&load, number](index_t slot) POOLX_DETAIL_INLINED { return load(slot, number * lanes); };
    });
    ((merged[Slot] = v[Slot]), ...);
}

template <class Algebra>
void fold_globally(const global_fold& given, const void* source, void* target, traffic& shared) {
    using vector = typename Algebra::vector;
    constexpr index_t lanes = Algebra::traits.lanes;
    constexpr index_t slots = lesser(group_slots, lanes);
    const auto [taps, windows, step, op] = given;
    const Algebra algebra(op);
    const auto divisor = algebra.divisor(taps);
    prefetcher::cursor ahead(shared, (windows + slots - 1) / slots, slots * (taps / lanes + 2));
    vector v[lanes]{};
    for (index_t done = 0; done < windows; done += lanes) {
        const index_t used = lesser(lanes, windows - done);
        for (index_t i = 0; i < used; i += slots) {
            ahead.advance();
            host::merge_adjacent_taps<Algebra>(static_cast<const typename Algebra::input*>(source) + (done + i) * step,
                                               step, used - 1 - i, taps, v + i,
                                               std::make_integer_sequence<index_t, slots>{});
        }
        for (index_t i = (used + slots - 1) / slots * slots; i < lanes; ++i) v[i] = v[0];
        for (index_t left = lanes / 2; left > 0; left /= 2) {
            for (index_t i = 0; i < left; ++i)
                v[i] = host::unscrambled(Algebra::merge(host::alternate_lanes<0>(v[2 * i], v[2 * i + 1]),
                                                        host::alternate_lanes<1>(v[2 * i], v[2 * i + 1])));
        }
        const auto finish = [&](auto count) POOLX_DETAIL_INLINED {
            algebra.finish(static_cast<typename Algebra::output*>(target) + done, nullptr, 0, v[0], divisor, count,
                           false);
        };
        used == lanes ? finish(all_lanes{}) : finish(used);
    }
}

} // namespace poolx::detail::host::inline POOLX_DETAIL_BUILD

#endif
