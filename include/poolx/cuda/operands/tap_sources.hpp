// Sources that follow one tap of each window: second order, the last step of argmax, and the first of max_unpool.
#pragma once

#include <poolx/cuda/operands/sources.hpp>
#include <poolx/cuda/plan/local_windows.hpp>

namespace poolx::detail::gpu {

/// f(window, the operand's element there).
template <class F, class Source>
struct per_window_source {
    using value_type = typename F::value_type;

    F function;
    Source source;

    template <int N, std::size_t R, int M>
    POOLX_DETAIL_DEVICE packet<value_type, N * M> read(const cells<R, M>& at) const {
        const auto given = source.template read<N>(at);
        packet<value_type, N * M> found;
        POOLX_DETAIL_DEVICE_UNROLL()
        for (int l = 0; l < N * M; ++l) {
            point<R> window = at[l / N];
            window[R - 1] += l % N;
            found.lane[l] = function(window, given.lane[l]);
        }
        return found;
    }
};

/// The element of a source at the tap that has a number, or zero if none inside has it.
template <class Source, std::size_t R>
struct element_at_tap {
    using value_type = value_of<Source>;

    Source source;
    local_windows<R> windows;
    divisor sizes[R];
    /// The taps that a lone window has lost.
    point<R> skipped;

    POOLX_DETAIL_DEVICE value_type operator()(const point<R>& window, std::uint64_t named) const {
        int number = static_cast<int>(named < index_limit ? named : index_limit);
        point<R> position;
        bool is_inside = true;
        POOLX_DETAIL_DEVICE_UNROLL()
        for (std::size_t back = 1; back <= R; ++back) {
            const std::size_t a = R - back;
            const int place = sizes[a].remainder(number) - skipped[a];
            number = sizes[a].quotient(number);
            is_inside &= gpu::is_within(place, windows[a].size);
            position[a] = windows[a].start(window[a]) + (is_inside ? place : 0) * windows[a].dilation.value();
            is_inside &= gpu::is_within(position[a], windows[a].positions);
        }
        return is_inside && number == 0 ? source.template read<1>(gpu::cell_at(position)).lane[0] : value_type{};
    }
};

/// Each element is its own number among the spatial positions.
template <std::size_t R>
struct index_source {
    using value_type = index_t;

    shape<R> origin;
    shape<R> strides;

    template <int N>
    POOLX_DETAIL_DEVICE packet<index_t, 1> read(const cells<R, 1>& at) const {
        return {{detail::dot(gpu::in_whole(at[0], origin), strides)}};
    }
};

/// The inverse: the number of a window's tap that has an index. See `index_to_tap_op`.
template <class L>
struct tap_at_index {
    using value_type = std::uint64_t;

    /// Their positions are all of the input's, along the spatial axes.
    local_windows<L::rank> windows;
    grid<L::spatial_rank> positions;

    POOLX_DETAIL_DEVICE value_type operator()(const point<L::rank>& window, index_t index) const {
        bool is_inside = index >= 0 && index < positions.size();
        const auto position = positions(is_inside ? static_cast<int>(index) : 0);
        index_t number = windows.first_tap;
        POOLX_DETAIL_DEVICE_UNROLL()
        for (std::size_t s = 0; s < L::spatial_rank; ++s) {
            const local_axis& axis = windows[L::first_spatial_axis + s];
            const int offset = position[s] - axis.start(window[L::first_spatial_axis + s]);
            const int place = axis.dilation.quotient(most(offset, 0));
            is_inside &= offset == place * axis.dilation.value() && place < axis.size;
            number += place * axis.tap_step;
        }
        return is_inside ? static_cast<value_type>(number) : ~value_type{0};
    }
};

} // namespace poolx::detail::gpu
