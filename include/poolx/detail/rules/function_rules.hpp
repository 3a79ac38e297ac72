// The gradient rules of the mathematical functions, of selection, and of broadcasts.
#pragma once

#include <poolx/detail/ops/window_ops.hpp>
#include <poolx/expression/gradient_rule.hpp>
#include <poolx/ops/broadcast.hpp>
#include <poolx/ops/functions.hpp>

namespace poolx {

template <>
struct gradient_rule<detail::abs_fn> {
    static auto backward(detail::abs_fn /*f*/, const auto& dy, const auto& x) {
        return poolx::where(poolx::less(x, 0), -dy, poolx::map(detail::relu_grad_fn{}, dy, x));
    }
};

template <>
struct gradient_rule<detail::sqrt_fn> {
    static auto backward(detail::sqrt_fn /*f*/, const auto& dy, const auto& x) { return dy / (2 * poolx::sqrt(x)); }
};

template <>
struct gradient_rule<detail::exp_fn> {
    static auto backward(detail::exp_fn /*f*/, const auto& dy, const auto& x) { return dy * poolx::exp(x); }
};

template <>
struct gradient_rule<detail::log_fn> {
    static auto backward(detail::log_fn /*f*/, const auto& dy, const auto& x) { return dy / x; }
};

/// 1 - tanh², in a form that does not cancel.
template <>
struct gradient_rule<detail::tanh_fn> {
    static auto backward(detail::tanh_fn /*f*/, const auto& dy, const auto& x) {
        return dy * (4 * poolx::sigmoid(2 * x) * poolx::sigmoid(-2 * x));
    }
};

template <>
struct gradient_rule<detail::sigmoid_fn> {
    static auto backward(detail::sigmoid_fn /*f*/, const auto& dy, const auto& x) {
        return dy * (poolx::sigmoid(x) * poolx::sigmoid(-x));
    }
};

template <>
struct gradient_rule<detail::silu_fn> {
    static auto backward(detail::silu_fn /*f*/, const auto& dy, const auto& x) {
        return dy * (poolx::sigmoid(x) * (1 - poolx::silu(-x)));
    }
};

template <>
struct gradient_rule<detail::pow_fn> {
    static auto backward(const detail::pow_fn& f, const auto& dy, const auto& x) {
        return dy * (f.exponent * poolx::pow(x, f.exponent == 0 ? 0 : f.exponent - 1));
    }
};

template <class F>
    requires std::same_as<F, detail::round_fn> || std::derived_from<F, detail::comparison>
struct gradient_rule<F> {
    template <std::size_t I>
    static no_gradient backward(const auto&... /*arguments*/) {
        return {};
    }
};

template <>
struct gradient_rule<detail::where_fn> {
    template <std::size_t I>
    static auto backward(detail::where_fn f, [[maybe_unused]] const auto& dy, [[maybe_unused]] const auto& condition,
                         const auto&... /*alternatives*/) {
        if constexpr (I == 0) {
            return no_gradient{};
        } else if constexpr (I == 1) {
            return poolx::map(f, condition, dy, detail::zeros_like(dy));
        } else {
            return poolx::map(f, condition, detail::zeros_like(dy), dy);
        }
    }
};

template <bool Greatest>
struct gradient_rule<detail::extreme_fn<Greatest>> {
    template <std::size_t I>
    static auto backward(detail::extreme_fn<Greatest> /*f*/, const auto& dy, const auto& a, const auto& b) {
        return gradient_rule<detail::where_fn>::backward<2 - I>({}, dy,
                                                                detail::binary<detail::second_wins_fn<Greatest>>(a, b));
    }
};

template <class T, class L>
struct gradient_rule<detail::broadcast_op<T, L>> {
    static auto backward(const auto& op, const auto& dy, const auto& x) {
        detail::geometry<L::rank> windows;
        for (std::size_t axis = 0; axis < L::rank; ++axis) {
            const index_t extent = op.extents[axis];
            windows.axes[axis] = op.input[axis] == 1 && extent > 1 ? detail::axis_geometry{extent, 1, extent, extent}
                                                                   : detail::axis_geometry::untouched(extent);
        }
        // Where dy is empty the sums are too, and x gets zeros.
        const auto sums = detail::make_pool(windows, detail::channel_reducer<T>{}, dy);
        return detail::make_node(detail::embed_op<T, L>{{x.shape()}, detail::whole(sums.shape())}, sums);
    }
};

template <class T, class L>
struct gradient_rule<detail::pool_op<detail::channel_reducer<T>, L>> {
    static auto backward(const auto& /*op*/, const auto& dy, const auto& x) { return poolx::broadcast(dy, x.shape()); }
};

template <class T, class L>
struct gradient_rule<detail::per_channel_op<T, L>> {
    static auto backward(const auto& /*op*/, const auto& dy, const auto& /*values*/) {
        return poolx::bias_add_grad(dy);
    }
};

template <class T, class L>
struct gradient_rule<detail::slice_op<T, L>> {
    static auto backward(const auto& op, const auto& dy, const auto& x) {
        return detail::make_node(detail::embed_op<T, L>{{x.shape()}, {op.offset, op.extents}}, dy);
    }
};

template <class T, class L>
struct gradient_rule<detail::embed_op<T, L>> {
    static auto backward(const auto& op, const auto& dy, const auto& /*x*/) { return poolx::slice(dy, op.place); }
};

template <class T, class L>
struct gradient_rule<detail::placed_op<T, L>> {
    static auto backward(const auto& op, const auto& dy, const auto& tile) {
        return poolx::slice(dy, {detail::minus({}, op.offset), tile.shape()});
    }
};

} // namespace poolx
