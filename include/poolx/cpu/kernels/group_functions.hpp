// Functors on groups of vectors. Those with an exponential gain by it.
#pragma once

#include <poolx/cpu/kernels/lane_functions.hpp>

namespace poolx::detail::host::inline POOLX_DETAIL_BUILD {

#ifdef POOLX_DETAIL_LANES

/// Whether a functor, or some link of a chain, does. Groups would only cost the others registers.
template <class F>
inline constexpr bool takes_groups = takes_one_exp<F> || requires { requires F::takes_groups; };

template <class T, class Lane>
POOLX_DETAIL_INLINE lane_group<batch<Lane>> rounded_to(const lane_group<batch<Lane>>& v) {
    return host::for_each_vector([](const batch<Lane>& x) POOLX_DETAIL_INLINED { return host::rounded_to<T>(x); }, v);
}

template <class F>
[[gnu::noinline, gnu::cold]] batch<float> apply_to_untame(F function, batch<float> v) {
    return host::apply_to_lanes(function, v);
}

POOLX_DETAIL_INLINE bool all_have_tame_exp(const lane_group<batch<float>>& v) {
    auto are_tame = host::has_tame_exp(v.vectors[0]);
    POOLX_DETAIL_UNROLL
    for (index_t i = 1; i < group_slots; ++i) are_tame = are_tame & host::has_tame_exp(v.vectors[i]);
    return xsimd::all(are_tame);
}

template <class F, class... V>
POOLX_DETAIL_INLINE auto apply_to_lanes(const F& function, const lane_group<V>&... operands) {
    if constexpr (takes_one_exp<F>) {
        if (std::same_as<F, tanh_fn> || host::all_have_tame_exp(operands...)) [[likely]]
            return host::through_exp<F>(operands...);
        return host::for_each_vector([&](const batch<float>& x)
                                         POOLX_DETAIL_INLINED { return host::apply_to_untame(function, x); },
                                     operands...);
    } else if constexpr (takes_groups<F>) {
        return function(operands...);
    } else {
        return host::for_each_vector(
            [&](const V&... v) POOLX_DETAIL_INLINED { return host::apply_to_lanes(function, v...); }, operands...);
    }
}

#else

template <class F>
inline constexpr bool takes_groups = false;

#endif

} // namespace poolx::detail::host::inline POOLX_DETAIL_BUILD
