// The gradient rules of the element-wise functors.
#pragma once

#include <poolx/detail/ops/family_maps.hpp>
#include <poolx/expression/gradient_rule.hpp>
#include <poolx/ops/elementwise.hpp>

namespace poolx {

template <>
struct gradient_rule<detail::plus_fn> {
    template <std::size_t I>
    static auto backward(detail::plus_fn /*f*/, const auto& dy, const auto&... /*x*/) {
        return dy;
    }
};

template <>
struct gradient_rule<detail::minus_fn> {
    template <std::size_t I>
    static auto backward(detail::minus_fn /*f*/, const auto& dy, const auto&... /*x*/) {
        if constexpr (I == 0) {
            return dy;
        } else {
            return -dy;
        }
    }
};

template <>
struct gradient_rule<detail::times_fn> {
    template <std::size_t I>
    static auto backward(detail::times_fn /*f*/, const auto& dy, const auto& a, const auto& b) {
        if constexpr (I == 0) {
            return dy * b;
        } else {
            return a * dy;
        }
    }
};

template <>
struct gradient_rule<detail::over_fn> {
    template <std::size_t I>
    static auto backward(detail::over_fn /*f*/, const auto& dy, const auto& a, const auto& b) {
        if constexpr (I == 0) {
            return dy / b;
        } else {
            return -(dy / b) * (a / b); // b * b could overflow
        }
    }
};

template <class F, class T, std::size_t Side>
struct gradient_rule<detail::with_scalar<F, T, Side>> {
    static auto backward(const detail::with_scalar<F, T, Side>& f, const auto& dy, const auto& x) {
        if constexpr (Side == 0) {
            return gradient_rule<F>::template backward<1>(F{}, dy, f.scalar, x);
        } else {
            return gradient_rule<F>::template backward<0>(F{}, dy, x, f.scalar);
        }
    }
};

template <>
struct gradient_rule<detail::negate_fn> {
    static auto backward(detail::negate_fn /*f*/, const auto& dy, const auto& /*x*/) { return -dy; }
};

template <class To>
struct gradient_rule<detail::cast_fn<To>> {
    template <class X>
    static auto backward(detail::cast_fn<To> /*f*/, const auto& dy, const X& /*x*/) {
        static_assert(!std::integral<To> && !std::integral<detail::value_of<X>>,
                      "poolx: a cast to or from an integer has no gradient rule");
        return poolx::cast<detail::value_of<X>>(dy);
    }
};

namespace detail {

/// For a functor that passes its first operand on, or gives zero, depending on the second.
template <class F>
struct selection_rule {
    template <std::size_t I>
    static auto backward(F f, const auto& dy, const auto& /*value*/, const auto& condition) {
        if constexpr (I == 0) {
            return poolx::map(f, dy, condition);
        } else {
            return no_gradient{};
        }
    }
};

} // namespace detail

template <>
struct gradient_rule<detail::relu_fn> {
    static auto backward(detail::relu_fn /*f*/, const auto& dy, const auto& x) {
        return poolx::map(detail::relu_grad_fn{}, dy, x);
    }
};

template <>
struct gradient_rule<detail::relu_grad_fn> : detail::selection_rule<detail::relu_grad_fn> {};

template <>
struct gradient_rule<detail::nan_to_zero_fn> {
    static auto backward(detail::nan_to_zero_fn /*f*/, const auto& dy, const auto& x) {
        return poolx::map(detail::unless_nan_fn{}, dy, x);
    }
};

template <>
struct gradient_rule<detail::unless_nan_fn> : detail::selection_rule<detail::unless_nan_fn> {};

template <>
struct gradient_rule<detail::one_unless_nan_fn> {
    static no_gradient backward(const auto&... /*arguments*/) { return {}; }
};

template <bool Odd>
struct gradient_rule<detail::power_fn<Odd>> {
    static auto backward(const detail::power_fn<Odd>& f, const auto& dy, const auto& x) {
        return dy * poolx::map(detail::power_fn<!Odd>{{}, f.exponent - 1, f.scale * f.exponent}, x);
    }
};

template <>
struct gradient_rule<detail::either_fn> {
    template <std::size_t I>
    static auto backward(detail::either_fn f, const auto& dy, const auto&... /*x*/) {
        return poolx::map(detail::either_fn{{}, f.first == (I == 0)}, dy, detail::zeros_like(dy));
    }
};

} // namespace poolx
