// What kernels write to. A sink is the counterpart of a source:
//
//     write<N>(cells, values, wanted)    N elements at each cell that is wanted; the others too lie inside the box
#pragma once

#include <poolx/cuda/operands/sources.hpp>

namespace poolx::detail::gpu {

template <class T, std::size_t R>
struct memory_sink {
    T* data;
    point<R> strides;

    template <int N, int M>
    POOLX_DETAIL_DEVICE void write(const cells<R, M>& at, const packet<T, N * M>& values,
                                   const packet<bool, M>& wanted) const {
        const int base = at.base.dot(strides);
        POOLX_DETAIL_DEVICE_UNROLL()
        for (int m = 0; m < M; ++m) {
            if (wanted.lane[m])
                gpu::store(data + (base + at.along[m] * strides[at.axis]), gpu::lanes_from<N>(values, m * N));
        }
    }
};

/// Runs the chain that follows a window op.
template <class Chain, class Sink>
struct chain_sink {
    Chain chain;
    Sink sink;

    template <int N, std::size_t R, int M, class T>
    POOLX_DETAIL_DEVICE void write(const cells<R, M>& at, const packet<T, N * M>& made,
                                   const packet<bool, M>& wanted) const {
        sink.template write<N>(at, chain.template read<N>(at, made), wanted);
    }
};

template <class Chain, class Sink>
inline constexpr bool is_chain<chain_sink<Chain, Sink>> = true;

/// For winners and their values. The second destination may be null.
template <class A, class B, std::size_t R>
struct both_sink {
    memory_sink<A, R> first;
    memory_sink<B, R> second;

    template <int N, int M>
    POOLX_DETAIL_DEVICE void write(const cells<R, M>& at, const packet<both<A, B>, N * M>& values,
                                   const packet<bool, M>& wanted) const {
        first.template write<N>(at, gpu::each_lane([](const both<A, B>& each) { return each.first; }, values), wanted);
        if (second.data == nullptr) return;
        second.template write<N>(at, gpu::each_lane([](const both<A, B>& each) { return each.second; }, values),
                                 wanted);
    }
};

template <class Sink, std::size_t R, class T, int N>
POOLX_DETAIL_DEVICE void write_at(const Sink& sink, const point<R>& position, const packet<T, N>& values) {
    sink.template write<N>(gpu::cell_at(position), values, packet<bool, 1>{{true}});
}

/// Which of the positions first, first + step, ... lie in [begin, end).
template <int M>
POOLX_DETAIL_DEVICE packet<bool, M> those_within(int first, int step, int begin, int end) {
    packet<bool, M> found;
    POOLX_DETAIL_DEVICE_UNROLL()
    for (int m = 0; m < M; ++m) found.lane[m] = first + m * step >= begin && first + m * step < end;
    return found;
}

} // namespace poolx::detail::gpu
