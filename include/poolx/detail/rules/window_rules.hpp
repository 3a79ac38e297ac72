// The gradient rules of pooling, and of its gradients. Each op and its transpose name each other.
#pragma once

#include <poolx/detail/ops/transposed_ops.hpp>
#include <poolx/expression/gradient_rule.hpp>
#include <poolx/ops/elementwise.hpp>

namespace poolx {

template <class T, class Ranking, class L>
struct gradient_rule<detail::pool_op<detail::extreme_reducer<T, Ranking>, L>> {
    static auto backward(const auto& op, const auto& dy, const auto& x) {
        return detail::make_route(op.windows, detail::make_winners<Ranking>("grad", op.windows, x), dy);
    }
};

template <class T, class L>
struct gradient_rule<detail::pool_op<detail::mean_reducer<T>, L>> {
    static auto backward(const auto& op, const auto& dy, const auto& /*x*/) {
        return detail::make_spread(op.windows, dy, true, op.count_padding);
    }
};

template <class T, class L>
struct gradient_rule<detail::pool_op<detail::sum_reducer<T>, L>> {
    static auto backward(const auto& op, const auto& dy, const auto& /*x*/) {
        return detail::make_spread(op.windows, dy, false);
    }
};

template <class T, class User, class L>
struct gradient_rule<detail::pool_op<detail::custom_reducer<T, User>, L>> {
    static auto backward(const auto& op, const auto& dy, const auto& x) {
        return gradient_rule<User>::backward(op.reducer.user, detail::window_of<L>(op.windows), dy, x);
    }
};

template <class T, class L>
struct gradient_rule<detail::spread_op<T, L>> {
    static auto backward(const auto& op, const auto& dy, const auto& /*x*/) {
        return poolx::map(detail::either_fn{{}, op.mean}, detail::make_mean(op.windows, dy, op.count_padding),
                          detail::make_sum(op.windows, dy));
    }
};

template <class T, class L, bool Overwrite>
struct gradient_rule<detail::route_op<T, L, Overwrite>> {
    template <std::size_t I>
    static auto backward(const auto& op, const auto& dy, const auto& taps, const auto& /*values*/) {
        if constexpr (I == 0) {
            return no_gradient{};
        } else if constexpr (Overwrite) {
            return detail::make_pick(op.windows, detail::make_node(detail::surviving_tap_op<L>{{op.windows}}, taps),
                                     dy);
        } else {
            return detail::make_pick(op.windows, taps, dy);
        }
    }
};

template <class T, class L>
struct gradient_rule<detail::pick_op<T, L>> {
    template <std::size_t I>
    static auto backward(const auto& op, const auto& dy, const auto& taps, const auto& /*values*/) {
        if constexpr (I == 0) {
            return no_gradient{};
        } else {
            return detail::make_route(op.windows, taps, dy);
        }
    }
};

template <class T, class L>
struct gradient_rule<detail::ties_op<T, L>> {
    template <std::size_t I>
    static auto backward(const auto& op, const auto& dy, const auto& x, const auto& maxima, const auto& /*values*/) {
        if constexpr (I < 2) {
            return no_gradient{};
        } else {
            return detail::make_node(detail::tied_sum_op<T, L>{{{op.windows}}, op.tolerance}, maxima, x, dy);
        }
    }
};

template <class T, class L>
struct gradient_rule<detail::tied_sum_op<T, L>> {
    template <std::size_t I>
    static auto backward(const auto& op, const auto& dy, const auto& maxima, const auto& x, const auto& /*values*/) {
        if constexpr (I < 2) {
            return no_gradient{};
        } else {
            return detail::make_node(detail::ties_op<T, L>{{op.windows}, op.tolerance}, x, maxima, dy);
        }
    }
};

template <class L>
struct gradient_rule<detail::tap_to_index_op<L>> {
    static_assert(detail::never<L>, "poolx: argmax_pool has no gradient rule");
    static no_gradient backward(const auto&... /*arguments*/) { return {}; }
};

} // namespace poolx
