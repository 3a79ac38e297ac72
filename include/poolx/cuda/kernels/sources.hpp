// What kernels read. A source gives the elements of one box by their row-major index, with
//
//     read<N>(index)      N adjacent elements; the index is a multiple of N
//     pinned<N>(index)    a source that is quicker for a thread which stays in the channels of these elements
//
// It knows no layout, so one kernel serves them all.
#pragma once

#include <poolx/cuda/kernels/device_checks.hpp>
#include <poolx/cuda/kernels/packet.hpp>
#include <poolx/expression/expression.hpp>

namespace poolx::detail::gpu {

template <class T>
struct packed_source {
    using value_type = T;

    const T* data;

    template <int N>
    POOLX_DETAIL_DEVICE packet<T, N> read(int index) const {
        gpu::require_device_type(data[index]);
        return gpu::load<N>(data + index);
    }
    template <int N>
    POOLX_DETAIL_DEVICE packed_source pinned(int /*index*/) const {
        return *this;
    }
};

/// The same packet everywhere.
template <class T, int Lanes>
struct constant_source {
    using value_type = T;

    packet<T, Lanes> values;

    template <int N>
    POOLX_DETAIL_DEVICE packet<T, N> read(int /*index*/) const {
        packet<T, N> same;
        POOLX_DETAIL_DEVICE_UNROLL()
        for (int l = 0; l < N; ++l) same.lane[l] = values.lane[l % Lanes];
        return same;
    }
    template <int N>
    POOLX_DETAIL_DEVICE constant_source pinned(int /*index*/) const {
        return *this;
    }
};

template <class T, index_t Capacity>
struct list_source {
    using value_type = T;

    alignas(packet_bytes) T values[Capacity];

    template <int N>
    POOLX_DETAIL_DEVICE packet<T, N> read(int index) const {
        return gpu::load<N>(values + index);
    }
};

template <class T>
using zero_source = constant_source<T, 1>;

template <class F, class T, class... Source>
struct map_source {
    using value_type = T;

    F function;
    pack<Source...> operands;

    template <int N>
    POOLX_DETAIL_DEVICE packet<T, N> read(int index) const {
        const auto values = read<N>(index, std::index_sequence_for<Source...>{});
        gpu::require_device_type(values.lane[0]);
        return values;
    }

    template <int N, std::size_t... I>
    POOLX_DETAIL_DEVICE packet<T, N> read(int index, std::index_sequence<I...> /*operands*/) const {
        return gpu::each_lane(
            [this](const auto&... x) {
                gpu::require_device_cast(function, x...);
                return detail::rounded<T>(function(x...));
            },
            detail::get<I>(operands).template read<N>(index)...);
    }

    template <int N>
    POOLX_DETAIL_DEVICE auto pinned(int index) const {
        return pinned<N>(index, std::index_sequence_for<Source...>{});
    }
    template <int N, std::size_t... I>
    POOLX_DETAIL_DEVICE auto pinned(int index, std::index_sequence<I...> /*operands*/) const {
        return map_source<F, T, decltype(detail::get<I>(operands).template pinned<N>(index))...>{
            function, {{detail::get<I>(operands).template pinned<N>(index)}...}};
    }
};

/// One value for each channel.
template <class T>
struct channel_source {
    using value_type = T;

    const T* values;
    divisor channels;
    /// How many adjacent elements share a channel.
    divisor run;

    template <int N>
    POOLX_DETAIL_DEVICE packet<T, N> read(int index) const {
        if (N > 1 && run.value() == 1 && channels.value() % N == 0)
            return gpu::load<N>(values + channels.remainder(index));
        packet<T, N> each;
        each.lane[0] = values[channel(index)];
        POOLX_DETAIL_DEVICE_UNROLL()
        for (int l = 1; l < N; ++l) each.lane[l] = run.value() % N == 0 ? each.lane[0] : values[channel(index + l)];
        return each;
    }
    template <int N>
    POOLX_DETAIL_DEVICE constant_source<T, N> pinned(int index) const {
        return {read<N>(index)};
    }

    POOLX_DETAIL_DEVICE int channel(int index) const { return channels.remainder(run.quotient(index)); }
};

/// Packed elements that repeat along some of R axes.
template <class T, int R>
struct broadcast_source {
    using value_type = T;

    const T* values;
    grid<R> positions;
    /// 0 along an axis that repeats.
    point<R> strides;
    /// So many adjacent elements all have adjacent values, or else all have one.
    int run;
    bool run_repeats;

    template <int N>
    POOLX_DETAIL_DEVICE packet<T, N> read(int index) const {
        const T* first = values + positions(index).dot(strides);
        if (N > 1 && run % N == 0 && !run_repeats) return gpu::load<N>(first);
        packet<T, N> each;
        POOLX_DETAIL_DEVICE_UNROLL()
        for (int l = 0; l < N; ++l)
            each.lane[l] = l == 0 || run % N == 0 ? *first : values[positions(index + l).dot(strides)];
        return each;
    }
    template <int N>
    POOLX_DETAIL_DEVICE broadcast_source pinned(int /*index*/) const {
        return *this;
    }
};

} // namespace poolx::detail::gpu
