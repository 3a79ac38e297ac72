// Adding a value to each channel, and its transpose.
#pragma once

#include <poolx/detail/ops/maps.hpp>
#include <poolx/detail/ops/window_ops.hpp>

namespace poolx::detail {

template <class T, class L>
struct bias_op : pointwise_op<T, L> {
    template <std::size_t I>
    auto region(const box<L::rank>& part) const {
        if constexpr (I == 0) {
            return part;
        } else {
            return box<1>{part.origin[L::channel_axis], part.extents[L::channel_axis]};
        }
    }

    POOLX_DETAIL_ANY_SPACE
    template <class X, class Bias>
    POOLX_HOST_DEVICE T at(const shape<L::rank>& position, const X& x, const Bias& bias) const {
        return detail::add<T>(x[position], bias[shape<1>(position[L::channel_axis])]);
    }
};

/// A sum that keeps its operand's type; integers wrap.
template <class T>
struct channel_reducer : sum_reducer<T> {
    using result = T;

    POOLX_DETAIL_ANY_SPACE
    template <class A>
    POOLX_HOST_DEVICE T finish(const A& sum, index_t count) const {
        return static_cast<T>(sum_reducer<T>::finish(sum, count));
    }
};

/// The sum over every axis of layout L but the channel.
template <class T, class L>
struct channel_sum_op {
    using value_type = T;
    using layout_type = plain<1>;

    poolx::shape<L::rank> input;

    POOLX_HOST_DEVICE poolx::shape<1> shape() const { return {input[L::channel_axis]}; }

    template <std::size_t>
    POOLX_HOST_DEVICE box<L::rank> region(const box<1>& part) const {
        box<L::rank> channels = detail::whole(input);
        channels.origin[L::channel_axis] = part.origin[0];
        channels.extents[L::channel_axis] = part.extents[0];
        return channels;
    }

    POOLX_DETAIL_ANY_SPACE
    template <class X>
    POOLX_HOST_DEVICE T at(const poolx::shape<1>& channel, const X& x) const {
        if (detail::volume(input) == 0) return T{};
        const box<L::rank> cells = region<0>({channel, 1});
        return detail::reduce_lattice(channel_reducer<T>{},
                                      lattice<L::rank>{cells.origin, cells.extents, filled<L::rank>(1)}, x, 1);
    }
};

template <class Op>
inline constexpr bool is_bias = false;
template <class T, class L>
inline constexpr bool is_bias<bias_op<T, L>> = true;

} // namespace poolx::detail
