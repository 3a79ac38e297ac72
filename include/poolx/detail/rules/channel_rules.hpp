// The gradient rules of bias, and of the ops that only move elements.
#pragma once

#include <poolx/expression/gradient_rule.hpp>
#include <poolx/ops/bias.hpp>
#include <poolx/ops/remap.hpp>

namespace poolx {

template <class T, class L>
struct gradient_rule<detail::bias_op<T, L>> {
    template <std::size_t I>
    static auto backward(const auto& /*op*/, const auto& dy, const auto&... /*x*/) {
        if constexpr (I == 0) {
            return dy;
        } else {
            return poolx::bias_add_grad(dy);
        }
    }
};

template <class T, class L>
struct gradient_rule<detail::channel_sum_op<T, L>> {
    static auto backward(const auto& /*op*/, const auto& dy, const auto& x) {
        return poolx::bias_add(detail::zeros_like(x), dy);
    }
};

template <class T, class L, bool ToDepth>
struct gradient_rule<detail::block_op<T, L, ToDepth>> {
    static auto backward(const auto& op, const auto& dy, const auto& /*x*/) {
        return detail::make_node(detail::block_op<T, L, !ToDepth>{op.blocks}, dy);
    }
};

template <class T, class To, class From>
struct gradient_rule<detail::layout_op<T, To, From>> {
    static auto backward(const auto& /*op*/, const auto& dy, const auto& /*x*/) { return poolx::to_layout<From>(dy); }
};

template <int Name, class T, class L>
struct gradient_rule<detail::variable_op<Name, T, L>> {
    static auto backward(const auto& /*op*/, const auto& dy, const auto& /*x*/) { return dy; }
};

} // namespace poolx
