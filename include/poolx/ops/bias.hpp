#pragma once

#include <poolx/ops/elementwise.hpp>

namespace poolx {

/// Adds b[c] to channel c. `b` is a plain<1> operand, a std::span, a std::vector or a std::array.
template <detail::operand X, class B>
auto bias_add(X&& x, B&& b) {
    using T = detail::value_of<X>;
    using L = detail::layout_of<X>;
    static_assert(detail::has_channels<L>, "poolx: bias_add needs a layout with a channel axis");
    auto bias = detail::hold_bias(std::forward<B>(b));
    static_assert(std::same_as<T, detail::value_of<decltype(bias)>>,
                  "poolx: the value types differ, and nothing is promoted; convert one with cast");
    static_assert(detail::plus_fn::takes<T> && !std::same_as<T, bool>,
                  "poolx: bias_add needs operator+ on the value type, which must not be bool");
    if constexpr (detail::has_channels<L>) {
        const index_t channels = x.shape()[L::channel_axis];
        if (bias.size() != channels) {
            detail::fail("bias_add", "axis C: the bias has ", bias.size(), " values but the input has ", channels,
                         " channels");
        }
        auto repeated = detail::over_channels<L>(std::move(bias), x.shape());
        return detail::mapped(detail::plus_fn{}, std::forward<X>(x), std::move(repeated));
    } else {
        return detail::stand_in(x);
    }
}

/// The sum over every axis but the channel; zeros for an empty batch.
template <detail::operand Dy>
auto bias_add_grad(Dy&& dy) {
    using L = detail::layout_of<Dy>;
    static_assert(detail::has_channels<L>, "poolx: bias_add_grad needs a layout with a channel axis");
    static_assert(detail::addable<detail::value_of<Dy>>, "poolx: bias_add_grad needs operator+ on the value type");
    return detail::sum_to<plain<1>>({dy.shape()[L::channel_axis]}, {L::channel_axis}, std::forward<Dy>(dy));
}

} // namespace poolx
