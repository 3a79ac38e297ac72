// Short, uneven bins along a narrow axis. No two lanes need have the same pattern of taps, so each tap is gathered.
#pragma once

#include <poolx/cpu/kernels/algebras.hpp>
#include <poolx/cpu/one_pass_calls.hpp>
#include <poolx/cpu/traffic.hpp>

#ifdef POOLX_DETAIL_LANES

namespace poolx::detail::host::inline POOLX_DETAIL_BUILD {

template <class Algebra>
void merge_bins(const bins& given, const void* source, void* target, traffic& shared) {
    using input = typename Algebra::input;
    using count = typename Algebra::count;
    constexpr index_t lanes = Algebra::traits.lanes;
    const bins b = given;
    const Algebra algebra(b.op);
    prefetcher::cursor ahead(shared, b.targets / lanes, lanes * b.most_taps);
    for (index_t j = 0; j < b.targets; j += lanes) {
        ahead.advance();
        const auto counts = host::load_lanes<count>(b.counts + j);
        auto all = host::identity_lanes<Algebra>();
        for (index_t tap = 0; tap < b.most_taps; ++tap) {
            const index_t distance = tap * b.step;
            // A bin that has ended reads its first tap again.
            const auto gathered = [&]<index_t... I>(std::integer_sequence<index_t, I...>) POOLX_DETAIL_INLINED {
                const auto* const from = static_cast<const lane_t<input>*>(source);
                const auto at = [&](index_t lane) POOLX_DETAIL_INLINED {
                    return from + b.firsts[j + lane] + (tap < b.counts[j + lane] ? distance : 0);
                };
                return raw<lane_t<input>, lanes>{host::load_raw<lane_t<input>, 1>(at(I), all_lanes{})[0]...};
            }(std::make_integer_sequence<index_t, lanes>{});
            const auto lifted = Algebra::lift(reinterpret_cast<const input*>(&gathered), all_lanes{});
            all = Algebra::merge(all, host::or_identity<Algebra>(lifted, counts > static_cast<count>(tap)));
        }
        auto divisor = algebra.divisor(1);
        if constexpr (Algebra::traits.divides)
            divisor = algebra.divisors(1, reinterpret_cast<const count*>(&counts), all_lanes{});
        algebra.finish(static_cast<typename Algebra::output*>(target) + j, nullptr, 0, all, divisor,
                       lesser(lanes, b.targets - j), false);
    }
}

} // namespace poolx::detail::host::inline POOLX_DETAIL_BUILD

#endif
