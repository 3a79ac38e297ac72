// What a box of an expression reads.
#pragma once

#include <poolx/detail/cpu/streaming.hpp>
#include <poolx/detail/ops/channel_ops.hpp>

namespace poolx::detail::inline POOLX_DETAIL_BUILD::host {

inline constexpr double kibibyte = 1024;
/// Work that moves fewer bytes is likely to find them in the cache, where prefetching only costs.
inline constexpr double cached_bytes = 24 * 1024 * kibibyte;

template <class Op>
struct chunking {
    static bool applies(const Op& /*op*/) { return false; }
};

/// Whether a node streams its operand in chunks, rather than holding all that a tile needs of it.
template <class Op>
bool reduces_in_chunks(const Op& op) {
    return chunking<Op>::applies(op);
}

/// Calls f(operand, region) for each operand but a bias, which is read once for all tiles.
template <node E, class F>
void for_each_tiled_operand(const E& e, const box_of<E>& part, const F& f) {
    detail::for_each_operand(e, [&]<std::size_t I>(std::integral_constant<std::size_t, I> /*operand*/) {
        if constexpr (I == 0 || !is_bias<typename E::op_type>)
            f(detail::get<I>(e.operands), detail::operand_region<I>(e, part));
    });
}

template <class E>
POOLX_DETAIL_BOOKKEEPING void prefetch_inputs(traffic& ahead, const E& e, const box_of<E>& part) {
    if constexpr (node<E>) {
        if (host::reduces_in_chunks(e.op)) return;
        host::for_each_tiled_operand(
            e, part, [&](const auto& x, const auto& region) { host::prefetch_inputs(ahead, x, region); });
    } else if (detail::volume(part.extents) > 0) {
        ahead.add(part.extents, block<const value_of<E>, rank_of<E>>{&e[part.origin], e.strides()});
    }
}

} // namespace poolx::detail::inline POOLX_DETAIL_BUILD::host
