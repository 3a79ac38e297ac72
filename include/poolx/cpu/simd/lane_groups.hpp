// Several vectors that take each step of a formula in turns. In a long one each instruction waits for the one before,
// and the processor sees too few of them to overlap two vectors by itself.
#pragma once

#include <poolx/cpu/calls.hpp>

#include <utility>

namespace poolx::detail::host::inline POOLX_DETAIL_BUILD {

template <class V>
struct lane_group {
    V vectors[group_slots];
};

/// The group of f(0), f(1) and so on.
template <class F>
POOLX_DETAIL_INLINE auto make_group(const F& f) {
    return [&]<index_t... I>(std::integer_sequence<index_t, I...>) POOLX_DETAIL_INLINED {
        return lane_group<decltype(f(0))>{{f(I)...}};
    }(std::make_integer_sequence<index_t, group_slots>{});
}

template <class V>
POOLX_DETAIL_INLINE const V& vector_at(const V& same_for_all, index_t /*i*/) {
    return same_for_all;
}
template <class V>
POOLX_DETAIL_INLINE const V& vector_at(const lane_group<V>& group, index_t i) {
    return group.vectors[i];
}

/// So that one formula serves both single vectors and groups. The first operand tells which.
template <class F, class V, class... More>
POOLX_DETAIL_INLINE auto for_each_vector(const F& f, const V& first, const More&... more) {
    return f(first, more...);
}
template <class F, class V, class... More>
POOLX_DETAIL_INLINE auto for_each_vector(const F& f, const lane_group<V>& first, const More&... more) {
    return host::make_group([&](index_t i)
                                POOLX_DETAIL_INLINED { return f(first.vectors[i], host::vector_at(more, i)...); });
}

} // namespace poolx::detail::host::inline POOLX_DETAIL_BUILD
