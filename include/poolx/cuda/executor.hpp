#pragma once

#include <poolx/cuda/lower/evaluate.hpp>

namespace poolx {
namespace cuda {

/// Evaluates on the current device, in stream order. `assign` returns without waiting.
struct executor {
    /// A `cudaStream_t`; the default stream if omitted.
    detail::gpu::stream_t stream{};
    /// The cap on each scratch buffer. Work that needs more is done in pieces.
    index_t workspace_bytes = index_t{64} << 20;
};

} // namespace cuda

namespace detail {

template <class E>
inline constexpr bool uses_long_double = std::same_as<value_of<E>, long double>;
template <class Op, class... X>
inline constexpr bool uses_long_double<expression<Op, X...>> =
    std::same_as<value_of<Op>, long double> || (uses_long_double<X> || ...);

inline gpu::context context_of(const poolx::cuda::executor& executor) {
    if (executor.workspace_bytes < 1)
        detail::fail("cuda::executor", "workspace_bytes is ", executor.workspace_bytes, " but must be at least 1");
    return {executor.stream, executor.workspace_bytes};
}

template <class T, class L, class E>
void evaluate_into(const tensor_view<T, L, device_space>& destination, const E& e,
                   const poolx::cuda::executor& executor) {
    static_assert(!uses_long_double<E>, "poolx: a GPU has no long double; use double");
    if constexpr (!uses_long_double<E>)
        gpu::evaluate(e, detail::whole(e.shape()), detail::context_of(executor), gpu::elements_of(destination));
}

template <class T, class Tap, class L, class E>
void evaluate_with_winners(const tensor_view<T, L, device_space>& y, const tensor_view<Tap, L, device_space>& winners,
                           const E& e, const poolx::cuda::executor& executor) {
    static_assert(!uses_long_double<E>, "poolx: a GPU has no long double; use double");
    gpu::evaluate(e, detail::whole(e.shape()), detail::context_of(executor), gpu::elements_of(winners),
                  gpu::elements_of(y));
}

} // namespace detail
} // namespace poolx
