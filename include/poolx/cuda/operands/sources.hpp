// What kernels read. A source gives the elements of one box, by their positions in it:
//
//     read<N>(cells, made)    N elements at each cell, adjacent along the last axis
//
// With N over 1 the kernel has made sure, by `access`, that all memory behind the source allows that. `made` is for a
// chain after a window op, and holds that op's results at the same cells.
#pragma once

#include <poolx/cuda/operands/lane_functions.hpp>
#include <poolx/expression/expression.hpp>

namespace poolx::detail::gpu {

struct nothing {};

/// With `MayRepeat`, the last axis may have the stride 0.
template <class T, std::size_t R, bool MayRepeat = false>
struct memory_source {
    using value_type = T;

    const T* data;
    point<R> strides;

    template <int N, int M, class Made = nothing>
    POOLX_DETAIL_DEVICE packet<T, N * M> read(const cells<R, M>& at, const Made& /*made*/ = {}) const {
        packet<T, N * M> values;
        const int base = at.base.dot(strides);
        POOLX_DETAIL_DEVICE_UNROLL()
        for (int m = 0; m < M; ++m) {
            const T* first = data + (base + at.along[m] * strides[at.axis]);
            gpu::require_device_type(*first);
            const bool repeats = MayRepeat && N > 1 && strides[R - 1] == 0;
            gpu::set_lanes(values, m * N, repeats ? gpu::repeated<N>(*first) : gpu::load<N>(first));
        }
        return values;
    }
};

/// One value for each channel. The compiler sees that a window's taps share it.
template <class T, unsigned Channel>
struct channel_source {
    using value_type = T;

    const T* data;
    int stride;

    template <int N, std::size_t R, int M, class Made = nothing>
    POOLX_DETAIL_DEVICE packet<T, N * M> read(const cells<R, M>& at, const Made& /*made*/ = {}) const {
        packet<T, N * M> values;
        POOLX_DETAIL_DEVICE_UNROLL()
        for (int m = 0; m < M; ++m) {
            const T* first = data + at[m][Channel] * stride;
            gpu::set_lanes(values, m * N, Channel + 1 == R ? gpu::load<N>(first) : gpu::repeated<N>(*first));
        }
        return values;
    }
};

template <class T>
struct constant_source {
    using value_type = T;

    T value;

    template <int N, std::size_t R, int M, class Made = nothing>
    POOLX_DETAIL_DEVICE packet<T, N * M> read(const cells<R, M>& /*at*/, const Made& /*made*/ = {}) const {
        return gpu::repeated<N * M>(value);
    }
};

/// Values that travel as a kernel's arguments.
template <class T, int Capacity>
struct list_source {
    using value_type = T;

    T values[Capacity];

    template <int N, int M>
    POOLX_DETAIL_DEVICE packet<T, N * M> read(const cells<1, M>& at) const {
        packet<T, N * M> found;
        POOLX_DETAIL_DEVICE_UNROLL()
        for (int l = 0; l < N * M; ++l) found.lane[l] = values[at.along[l / N] + l % N];
        return found;
    }
};

/// The results of the window op whose kernel runs this chain.
template <class T>
struct made_source {
    using value_type = T;

    template <int N, std::size_t R, int M>
    POOLX_DETAIL_DEVICE packet<T, N * M> read(const cells<R, M>& /*at*/, const packet<T, N * M>& made) const {
        return made;
    }
};

template <class F, class T, class... Source>
struct map_source {
    using value_type = T;

    F function;
    pack<Source...> operands;

    template <int N, std::size_t R, int M, class Made = nothing>
    POOLX_DETAIL_DEVICE packet<T, N * M> read(const cells<R, M>& at, const Made& made = {}) const {
        const packet<T, N * M> values = read<N>(at, made, std::index_sequence_for<Source...>{});
        gpu::require_device_type(values.lane[0]);
        return values;
    }

    template <int N, std::size_t R, int M, class Made, std::size_t... I>
    POOLX_DETAIL_DEVICE packet<T, N * M> read(const cells<R, M>& at, const Made& made,
                                              std::index_sequence<I...> /*operands*/) const {
        return gpu::map_lanes<T>(function, detail::get<I>(operands).template read<N>(at, made)...);
    }
};

/// Several sources' elements side by side.
template <class A, class B>
struct both {
    A first;
    B second;
};

struct both_fn {
    template <class A, class B>
    POOLX_DETAIL_DEVICE both<A, B> operator()(const A& a, const B& b) const {
        return {a, b};
    }
};

template <class A, class B>
auto side_by_side(const A& a, const B& b) {
    return map_source<both_fn, both<value_of<A>, value_of<B>>, A, B>{{}, {{a}, {b}}};
}

/// Whether a source or a sink computes maps.
template <class Operand>
inline constexpr bool is_chain = false;
template <class F, class T, class... Source>
inline constexpr bool is_chain<map_source<F, T, Source...>> = !std::same_as<F, both_fn> || (is_chain<Source> || ...);

/// Whether an element takes longer to compute than to load, so that few threads should do so.
template <class Source>
inline constexpr bool is_costly = false;
template <class F, class T, class... Source>
inline constexpr bool is_costly<map_source<F, T, Source...>> =
    std::derived_from<F, costly> || (is_costly<Source> || ...);

} // namespace poolx::detail::gpu
