// One element-wise op on one strip.
#pragma once

#include <poolx/detail/cpu/simd/lane_ops.hpp>
#include <poolx/detail/cpu/simd/traffic.hpp>
#include <poolx/detail/ops/family_maps.hpp>

namespace poolx::detail::inline POOLX_DETAIL_BUILD::host {

template <class T>
struct map_operand {
    const T* first;
    index_t mask;

    POOLX_DETAIL_INLINE explicit map_operand(const map_source& source)
        : first(static_cast<const T*>(source.first)), mask(source.mask) {}

    /// Up to `repeated_length` elements can be read from here.
    POOLX_DETAIL_INLINE const T* at(index_t j) const { return first + (j & mask); }
};

/// The target is either apart from a source or exactly on it, so the compiler may vectorise.
template <class F, class T, class... From>
[[gnu::noinline]] void map_elements(const F& function, T* target, index_t count, traffic& shared,
                                    const map_operand<From>... sources) {
    prefetcher::cursor ahead(shared, count / repeated_length, 4 * static_cast<index_t>(sizeof...(From) + 1));
    index_t j = 0;
    for (; j + repeated_length <= count; j += repeated_length) {
        ahead.advance();
#if defined(__GNUC__) && !defined(__clang__) && !defined(__CUDACC__)
#pragma GCC ivdep
#endif
        for (index_t i = 0; i < repeated_length; ++i) target[j + i] = function(sources.at(j)[i]...);
    }
    for (; j < count; ++j) target[j] = function(*sources.at(j)...);
}

/// Marks a composition of functions on vectors.
struct chained {};

/// Whether a functor can map vectors of `From` to vectors of T.
template <class F, class T, class... From>
inline constexpr bool is_lane_function =
    std::derived_from<F, chained> || (float_lanes<T> && std::derived_from<F, lanewise> && (std::same_as<T, From> && ...));
template <class T, class From>
inline constexpr bool is_lane_function<cast_fn<T>, T, From> =
    float_lanes<T> && float_lanes<From> && std::same_as<accumulator_t<T>, accumulator_t<From>>;

template <class F, class T, class... From>
using function_lanes = std::conditional_t<is_lane_function<F, T, From...>, accumulator_t<T>, void>;

#ifdef POOLX_DETAIL_LANES

/// Rounds lanes to T's precision, and hides their origin so that a product and a sum stay two roundings.
template <class T, class Lane>
POOLX_DETAIL_INLINE batch<Lane> rounded_to(const batch<Lane>& v) {
    if constexpr (short_float<T>) return host::to_batch<Lane>(host::decode<T>(host::encode<T>(host::to_raw(v))));
    return host::to_batch<Lane>(host::in_register(host::to_raw(v)));
}

template <class F, class... V>
POOLX_DETAIL_INLINE auto apply_to_lanes(const F& function, const V&... v) {
    return function(v...);
}

/// On NEON, xsimd only estimates the quotients of floats.
template <class V>
POOLX_DETAIL_INLINE V apply_to_lanes(const over_fn& /*function*/, const V& a, const V& b) {
    return host::to_batch<typename V::value_type>(host::to_raw(a) / host::to_raw(b));
}

#ifdef __aarch64__
/// xsimd only estimates square roots of floats here, and makes NaN of infinity.
template <bool Odd>
POOLX_DETAIL_INLINE batch<float> apply_to_lanes(const power_fn<Odd>& function, const batch<float>& v) {
    if (function.exponent != 0.5) return function(v);
    raw<float> roots = host::to_raw(v);
    for (index_t lane = 0; lane < lanes_of<float>; ++lane) roots[lane] = function(float{roots[lane]});
    return host::to_batch<float>(roots);
}
#endif

template <class F, class T, std::size_t Side, class V>
POOLX_DETAIL_INLINE V apply_to_lanes(const with_scalar<F, T, Side>& function, const V& v) {
    const V scalar(static_cast<typename V::value_type>(function.scalar));
    return Side == 0 ? host::apply_to_lanes(F{}, scalar, v) : host::apply_to_lanes(F{}, v, scalar);
}

template <class V>
POOLX_DETAIL_INLINE V apply_to_lanes(const relu_fn& /*function*/, const V& v) {
    return host::to_batch<typename V::value_type>(host::extreme_or_first<true>(host::to_raw(v), raw<typename V::value_type>{}));
}

template <class T, class V>
POOLX_DETAIL_INLINE V apply_to_lanes(const cast_fn<T>& /*function*/, const V& v) {
    return v;
}

template <class F, class T, class... From>
[[gnu::noinline]] void map_lanes(const F function, T* target, index_t count, traffic& shared,
                                 const map_operand<From>... sources) {
    using lane = accumulator_t<T>;
    constexpr index_t lanes = lanes_of<lane>;
    constexpr index_t chunk = group_slots * lanes;
    static_assert(chunk <= repeated_length);
    const auto make = [&](index_t j, index_t i, auto n, bool streamed) POOLX_DETAIL_INLINED {
        const batch<lane> v =
            host::apply_to_lanes(function, host::to_batch<lane>(host::load_real_lanes<lane>(sources.at(j) + i, n))...);
        host::store_lanes<lane>(target + j + i, host::to_raw(v), n, streamed);
    };
    // Only whole lines are streamed.
    const auto head = static_cast<index_t>(-reinterpret_cast<std::uintptr_t>(target) % cache_line / sizeof(T));
    const bool streamed = sizeof(T) == sizeof(lane) && count >= 4 * chunk && shared.takes_streamed(target + head, 0);
    prefetcher::cursor ahead(shared, count / chunk, group_slots * static_cast<index_t>(sizeof...(From) + 1));
    for (index_t j = 0, end = streamed ? head : 0;; end = count) {
        for (; j < end; j += lanes) make(j, 0, lesser(lanes, end - j), false);
        if (end == count) break;
        for (j = end; j + chunk <= count; j += chunk) {
            ahead.advance();
            POOLX_DETAIL_UNROLL
            for (index_t i = 0; i < chunk; i += lanes) make(j, i, all_lanes{}, streamed);
        }
    }
}

#else

template <class T, class V>
V rounded_to(const V& v);
template <class F, class V, class... More>
V apply_to_lanes(const F& function, const V& first, const More&... more);

#endif

template <class F, class T, class... From>
void map_strip(const void* function, const map_source* sources, void* target, index_t count, traffic& shared) {
    [&]<std::size_t... I>(std::index_sequence<I...>) {
        const F& f = *static_cast<const F*>(function);
        if constexpr (!is_lane_function<F, T, From...>) {
            host::map_elements(f, static_cast<T*>(target), count, shared, map_operand<From>(sources[I])...);
#ifdef POOLX_DETAIL_LANES
        } else {
            host::map_lanes(f, static_cast<T*>(target), count, shared, map_operand<From>(sources[I])...);
#endif
        }
    }(std::index_sequence_for<From...>{});
}

} // namespace poolx::detail::inline POOLX_DETAIL_BUILD::host
