#pragma once

#include <poolx/detail/ops/channel_ops.hpp>

#include <span>
#include <vector>

namespace poolx {
namespace detail {

template <class B>
inline constexpr bool is_span = false;
template <class T, std::size_t N>
inline constexpr bool is_span<std::span<T, N>> = true;

template <class B>
inline constexpr bool is_vector = false;
template <class T, class Allocator>
inline constexpr bool is_vector<std::vector<T, Allocator>> = true;
template <class T, std::size_t N>
inline constexpr bool is_vector<std::array<T, N>> = true;

template <class B>
auto hold_bias(B&& b) {
    if constexpr (operand<B>) {
        static_assert(std::same_as<layout_of<B>, plain<1>>, "poolx: a bias must have the layout plain<1>");
        return detail::hold(std::forward<B>(b));
    } else {
        // Other types have data() and size() too, but their elements need not be neighbours.
        static_assert(is_span<std::remove_cvref_t<B>> || is_vector<std::remove_cvref_t<B>>,
                      "poolx: a bias must be an operand, a std::span, a std::vector or a std::array; wrap it with "
                      "view<plain<1>>");
        static_assert(
            std::is_lvalue_reference_v<B> || is_span<std::remove_cvref_t<B>>,
            "poolx: a temporary vector cannot be the operand of a lazy op, which would outlive it; give it a name");
        return detail::hold(poolx::view<plain<1>>(b.data(), {b.size()}));
    }
}

} // namespace detail

/// Adds b[c] to channel c. `b` is a plain<1> operand, a std::span, a std::vector or a std::array.
template <detail::operand X, class B>
auto bias_add(X&& x, B&& b) {
    using T = detail::value_of<X>;
    using L = detail::layout_of<X>;
    static_assert(detail::has_channels<L>, "poolx: bias_add needs a layout with a channel axis");
    const auto bias = detail::hold_bias(std::forward<B>(b));
    static_assert(std::same_as<T, detail::value_of<decltype(bias)>>,
                  "poolx: the value types differ, and nothing is promoted; convert one with cast");
    static_assert(detail::plus_fn::takes<T> && !std::same_as<T, bool>,
                  "poolx: bias_add needs operator+ on the value type, which must not be bool");
    const index_t channels = x.shape()[L::channel_axis];
    if (bias.size() != channels)
        detail::fail("bias_add", "axis C: the bias has ", bias.size(), " values but the input has ", channels,
                     " channels");
    return detail::make_node(detail::bias_op<T, L>{{x.shape()}}, std::forward<X>(x), bias);
}

/// The sum over every axis but the channel; zeros for an empty batch.
template <detail::operand Dy>
auto bias_add_grad(Dy&& dy) {
    using L = detail::layout_of<Dy>;
    static_assert(detail::has_channels<L>, "poolx: bias_add_grad needs a layout with a channel axis");
    static_assert(detail::addable<detail::value_of<Dy>>, "poolx: bias_add_grad needs operator+ on the value type");
    return detail::make_node(detail::channel_sum_op<detail::value_of<Dy>, L>{dy.shape()}, std::forward<Dy>(dy));
}

} // namespace poolx
