// Operands with one value for each channel.
#pragma once

#include <poolx/kinds/reindex.hpp>

#include <span>
#include <vector>

namespace poolx {
namespace detail {

template <class B>
auto hold_bias(B&& b) {
    if constexpr (operand<B>) {
        static_assert(std::same_as<layout_of<B>, plain<1>>, "poolx: a bias must have the layout plain<1>");
        return detail::hold(std::forward<B>(b));
    } else {
        // Other types have data() and size() too, but their elements need not be neighbours.
        static_assert(contiguous<B>,
                      "poolx: a bias must be an operand, a std::span, a std::vector or a std::array; wrap it with "
                      "view<plain<1>>");
        static_assert(
            std::is_lvalue_reference_v<B> || is_span<std::remove_cvref_t<B>>,
            "poolx: a temporary vector cannot be the operand of a lazy op, which would outlive it; give it a name");
        return detail::hold(poolx::view<plain<1>>(b.data(), {b.size()}));
    }
}

template <class L, class Values>
auto over_channels(Values&& values, const shape<L::rank>& extents) {
    return detail::reindex<reindexing::per_channel, L>(std::forward<Values>(values), extents, {L::channel_axis});
}

/// What `per_channel` gives. It becomes an expression once another operand tells the shape.
template <class Values>
struct channel_values {
    using value_type = value_of<Values>;

    Values values;
};

template <class X>
inline constexpr bool is_channel_values = false;
template <class Values>
inline constexpr bool is_channel_values<channel_values<Values>> = true;

template <class X>
concept per_channel_operand = is_channel_values<std::remove_cvref_t<X>>;

/// The first of these arguments that is an operand.
template <class First, class... Rest>
const auto& first_operand(const First& first, [[maybe_unused]] const Rest&... rest) {
    if constexpr (operand<First>) {
        return first;
    } else {
        return detail::first_operand(rest...);
    }
}

/// An argument of an element-wise op, with `per_channel` values given the shape of `model`.
template <class X, class Model>
decltype(auto) shaped_like(X&& x, [[maybe_unused]] const Model& model) {
    if constexpr (per_channel_operand<X>) {
        using L = layout_of<Model>;
        static_assert(has_channels<L>, "poolx: per_channel needs a layout with a channel axis");
        const index_t channels = model.shape()[L::channel_axis];
        if (x.values.size() != channels)
            detail::fail("per_channel", "axis C: there are ", x.values.size(), " values but the other operand has ",
                         channels, " channels");
        return detail::over_channels<L>(x.values, model.shape());
    } else {
        return std::forward<X>(x);
    }
}

} // namespace detail

/// One value for each channel, spelled as a bias is, for an element-wise op whose other operands give the shape.
template <class B>
auto per_channel(B&& b) {
    auto values = detail::hold_bias(std::forward<B>(b));
    return detail::channel_values<decltype(values)>{values};
}

} // namespace poolx
