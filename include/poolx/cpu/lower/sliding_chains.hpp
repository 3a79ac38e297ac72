// Compiles a cheap chain into the sliding kernels of the pool beside it, as their loader or their finisher.
#pragma once

#include <poolx/cpu/lower/chains.hpp>

namespace poolx::detail::host::inline POOLX_DETAIL_BUILD {

/// A dear map would not pay: its time hides that of a pass, and windows that overlap load an element again.
template <class Pool, class Map>
inline constexpr bool can_chain = false;
template <class Reducer, has_channels L, class Operand, class F, std::floating_point T, class... X>
inline constexpr bool can_chain<expression<pool_op<Reducer, L>, Operand>, expression<map_op<F, T, L>, X...>> =
    composes_chains && L::rank <= most_axes && (L::channel_axis + 1 == L::rank || L::rank > 3) && is_cheap<F> &&
    std::same_as<function_lanes<F, T, value_of<X>...>, T> &&
    (std::same_as<Reducer, mean_reducer<T>> || std::same_as<Reducer, extreme_reducer<T, max_ranking>>);

/// A pool takes one chain, and that before it has more elements.
template <class Map, class Pool>
inline constexpr bool can_finish = false;
template <class Map, class Reducer, class L, class X>
inline constexpr bool can_finish<Map, expression<pool_op<Reducer, L>, X>> =
    can_chain<expression<pool_op<Reducer, L>, X>, Map> && !can_chain<expression<pool_op<Reducer, L>, X>, X>;

// These are null where the chain is a step of its own.
template <class Pool, class Chain>
inline constexpr const loading_kernel* loading_kernel_for = nullptr;
template <class Chain>
inline constexpr const finishing_kernel* finishing_kernel_for = nullptr;

#ifdef POOLX_DETAIL_LANES

template <class Pool>
using sliding_algebra = typename algebras_for<decltype(Pool::reducer)>::fastest;

template <class Pool, class Chain = no_chain<sliding_algebra<Pool>>>
constexpr slide_kernel* sliding_kernel() {
    if constexpr (layout_of<Pool>::channel_axis + 1 == rank_of<Pool>) {
        return slide_rows<sliding_algebra<Pool>, Chain>;
    } else {
        return slide_planes<sliding_algebra<Pool>, Chain>;
    }
}

/// The function is the one that the chain's own step has.
template <class Pool, class Op, class... X, class... From>
constexpr loading_kernel make_loading_kernel(std::type_identity<expression<Op, X...>> /*chain*/,
                                             sources<From...> /*types*/) {
    using F = std::conditional_t<are_plain_references<X...>, decltype(Op::function), chain_for<expression<Op, X...>>>;
    return {map_strip<F, value_of<Op>, From...>,
            [](const void* f) { return host::has_usual_scalars(*static_cast<const F*>(f)); },
            host::sliding_kernel<Pool>(),
            host::sliding_kernel<Pool, loading_chain<sliding_algebra<Pool>, F, From...>>()};
}

template <class Pool, class Chain>
inline constexpr loading_kernel loading_kernel_of =
    host::make_loading_kernel<Pool>(std::type_identity<Chain>{}, typename chain_for<Chain>::inputs{});

template <class Pool, class Chain>
    requires chain_for<Chain>::is_cheap
inline constexpr const loading_kernel* loading_kernel_for<Pool, Chain> = &loading_kernel_of<Pool, Chain>;

/// A chain's operands, sorted into the pools that it may finish and the others.
template <std::size_t Place, class Pools, class Others>
struct sorted_leaves {};

template <std::size_t Place, class... Pool, class... Other, class Op, class... X>
auto operator|(sorted_leaves<Place, sources<Pool...>, sources<Other...>> sorted,
               std::type_identity<expression<Op, X...>> /*more*/) {
    if constexpr (holds_a_region<expression<Op, X...>>) {
        return sorted_leaves<sizeof...(Other), sources<Pool..., typename Op::likely_region::op_type>,
                             sources<Other...>>{};
    } else if constexpr (sizeof...(X) == 0) {
        return sorted_leaves<Place, sources<Pool...>, sources<Other..., value_of<Op>>>{};
    } else {
        return (sorted | ... | std::type_identity<X>{});
    }
}

/// For a chain with just one pool, of its own type.
template <class F, std::size_t Place, class Pool, class... Other>
    requires(F::is_cheap && std::same_as<value_of<F>, value_of<Pool>>)
constexpr finishing_kernel make_finishing_kernel(sorted_leaves<Place, sources<Pool>, sources<Other...>> /*leaves*/) {
    return {Place, host::sliding_kernel<Pool>(),
            host::sliding_kernel<Pool, finishing_chain<sliding_algebra<Pool>, F, Place, Other...>>()};
}

template <class Chain>
using leaves_of = decltype(sorted_leaves<0, sources<>, sources<>>{} | std::type_identity<Chain>{});

template <class Chain>
inline constexpr finishing_kernel finishing_kernel_of =
    host::make_finishing_kernel<chain_for<Chain>>(leaves_of<Chain>{});

template <class Chain>
    requires requires { host::make_finishing_kernel<chain_for<Chain>>(leaves_of<Chain>{}); }
inline constexpr const finishing_kernel* finishing_kernel_for<Chain> = &finishing_kernel_of<Chain>;

#endif

} // namespace poolx::detail::host::inline POOLX_DETAIL_BUILD
