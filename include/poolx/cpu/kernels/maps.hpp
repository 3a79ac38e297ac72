// One element-wise op on one strip.
#pragma once

#include <poolx/cpu/kernels/group_functions.hpp>
#include <poolx/cpu/simd/vectors.hpp>
#include <poolx/cpu/traffic.hpp>

namespace poolx::detail::host::inline POOLX_DETAIL_BUILD {

template <class T>
struct map_operand {
    const T* first;
    index_t mask;

    POOLX_DETAIL_INLINE explicit map_operand(const map_source& source)
        : first(static_cast<const T*>(source.first)), mask(source.mask) {}

    /// Up to `repeated_length` elements can be read from here.
    POOLX_DETAIL_INLINE const T* at(index_t j) const { return first + (j & mask); }
};

/// A kernel's own copy of a small functor stays in registers.
template <class F>
using copy_or_reference =
    std::conditional_t<std::is_trivially_copy_constructible_v<F> && sizeof(F) <= 64, const F, const F&>;

/// The target is either apart from a source or exactly on it, so the compiler may vectorise.
template <class F, class T, class... From>
[[gnu::noinline]] void map_elements(copy_or_reference<F> function, T* target, index_t count, traffic& shared,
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

/// The lanes of the floating-point types among these, if there is just one kind and it holds the others exactly.
template <class... T>
auto common_lanes() {
    constexpr bool has_double = (std::same_as<T, double> || ...);
    constexpr bool has_float = ((floating<T> && sizeof(T) <= 4) || ...);
    if constexpr (has_double != has_float && ((float_lanes<T> || (has_lanes<T> && sizeof(T) <= 2)) && ...)) {
        return std::conditional_t<has_double, double, float>{};
    }
}

/// The lanes in which a functor maps vectors of `From` to vectors of T; void if it takes none.
template <class F, class T, class... From>
struct lanes_of_function {
    using type = std::conditional_t<std::derived_from<F, lanewise>, decltype(host::common_lanes<T, From...>()), void>;
};
template <class T, class From>
struct lanes_of_function<cast_fn<T>, T, From> {
    using type = decltype(host::common_lanes<T, From>());
};
/// A user's functor must see its operands' own kind of number.
template <class F, class T, class... From>
struct lanes_of_function<vectorized_fn<F>, T, From...> {
    static auto choose() {
        if constexpr ((floating<From> && ...) && (floating<T> || std::same_as<T, bool>)) {
            return host::common_lanes<T, From...>();
#ifdef POOLX_DETAIL_LANES
        } else if constexpr (has_lanes<T> && integer<T> && (std::same_as<From, T> && ...)) {
            return lane_t<T>{};
#endif
        }
    }
    using type = decltype(choose());
};
template <class F, class T, class... From>
    requires requires { typename F::chain_lanes; }
struct lanes_of_function<F, T, From...> {
    using type = typename F::chain_lanes;
};

template <class F, class T, class... From>
using function_lanes = typename lanes_of_function<F, T, From...>::type;

template <class F, class T, class... From>
inline constexpr bool is_lane_function = !std::is_void_v<function_lanes<F, T, From...>>;

#ifdef POOLX_DETAIL_LANES

template <class F, class T, class... From>
[[gnu::noinline]] void map_lanes(const F function, T* target, index_t count, traffic& shared,
                                 const map_operand<From>... sources) {
    using lane = function_lanes<F, T, From...>;
    constexpr index_t lanes = lanes_of<lane>;
    constexpr index_t chunk = lesser(group_slots * lanes, repeated_length);
    const auto make = [&](index_t j, index_t i, auto n, bool streamed) POOLX_DETAIL_INLINED {
        const batch<lane> v =
            host::apply_to_lanes(function, host::to_batch<lane>(host::load_real_lanes<lane>(sources.at(j) + i, n))...);
        host::store_lanes<lane>(target + j + i, host::to_raw(v), n, streamed);
    };
    // Only whole lines are streamed.
    const auto head = static_cast<index_t>(-reinterpret_cast<std::uintptr_t>(target) % cache_line / sizeof(T));
    const bool streamed = sizeof(T) == sizeof(lane) && count >= 4 * chunk && shared.takes_streamed(target + head, 0);
    prefetcher::cursor ahead(shared, count / chunk, chunk / lanes * static_cast<index_t>(sizeof...(From) + 1));
    for (index_t j = 0, end = streamed ? head : 0;; end = count) {
        for (; j < end; j += lanes) make(j, 0, lesser(lanes, end - j), false);
        if (end == count) break;
        for (j = end; j + chunk <= count; j += chunk) {
            ahead.advance();
            if constexpr (takes_groups<F> && std::same_as<lane, float>) {
                const auto load = [](const auto* first) POOLX_DETAIL_INLINED {
                    return host::make_group([first](index_t i) POOLX_DETAIL_INLINED {
                        return host::to_batch<lane>(host::load_lanes<lane>(first + i * lanes));
                    });
                };
                const auto made = host::apply_to_lanes(function, load(sources.at(j))...);
                POOLX_DETAIL_UNROLL
                for (index_t i = 0; i < group_slots; ++i)
                    host::store_lanes<lane>(target + j + i * lanes, host::to_raw(made.vectors[i]), all_lanes{},
                                            streamed);
            } else {
                POOLX_DETAIL_UNROLL
                for (index_t i = 0; i < chunk; i += lanes) make(j, i, all_lanes{}, streamed);
            }
        }
    }
}

#endif

template <class F, class T, class... From>
void map_strip(const void* function, const map_source* sources, void* target, index_t count, traffic& shared) {
    [&]<std::size_t... I>(std::index_sequence<I...>) {
        const F& f = *static_cast<const F*>(function);
        if constexpr (!is_lane_function<F, T, From...>) {
            host::map_elements<F>(f, static_cast<T*>(target), count, shared, map_operand<From>(sources[I])...);
#ifdef POOLX_DETAIL_LANES
        } else {
            host::map_lanes(f, static_cast<T*>(target), count, shared, map_operand<From>(sources[I])...);
#endif
        }
    }(std::index_sequence_for<From...>{});
}

} // namespace poolx::detail::host::inline POOLX_DETAIL_BUILD
