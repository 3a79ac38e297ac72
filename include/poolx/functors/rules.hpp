// The gradient rules of the library's own functors.
#pragma once

#include <poolx/functors/derivatives.hpp>
#include <poolx/kinds/constant.hpp>
#include <poolx/ops/functions.hpp>

namespace poolx {
namespace detail {

template <class X>
concept negatable = requires(const value_of<X>& a) { -a; };

/// dy times a factor, which may be a scalar.
template <bool FactorIsGradient = false, class Dy>
auto scaled(const Dy& dy, const auto& factor) {
    return detail::binary<std::conditional_t<floating<value_of<Dy>>, scale_fn<FactorIsGradient>, times_fn>>(dy, factor);
}

template <class Dy>
auto unscaled(const Dy& dy, const auto& divisor) {
    return detail::binary<std::conditional_t<floating<value_of<Dy>>, unscale_fn, over_fn>>(dy, divisor);
}

template <class Dy>
auto negated([[maybe_unused]] const Dy& dy) {
    if constexpr (negatable<Dy>) {
        return -dy;
    } else {
        return missing_rule<lacking::arithmetic>{};
    }
}

/// The product of all operands but the last, and of the slope at that.
template <class Slope, class... X>
auto sloped(const Slope& slope, const X&... x) {
    return detail::mapped(derivative_fn<Slope, sizeof...(X) - 1>{{}, slope}, x...);
}

template <class Slope>
struct slope_rule {
    static auto backward(const auto& /*f*/, const auto& dy, const auto& x) { return detail::sloped(Slope{}, dy, x); }
};

/// For a functor that passes its first operand on, or gives zero, depending on the second.
struct mask_rule {
    template <std::size_t I>
    static auto backward([[maybe_unused]] auto f, const auto& dy, const auto& /*value*/, const auto& condition) {
        if constexpr (I == 0) {
            return detail::mapped(f, dy, condition);
        } else {
            return no_gradient{};
        }
    }
};

template <bool FactorIsGradient, bool FirstIsGradient>
struct product_rule {
    template <std::size_t I>
    static auto backward(const auto& /*f*/, const auto& dy, const auto& a, const auto& b) {
        if constexpr (I == 0) {
            return detail::scaled<FactorIsGradient>(dy, b);
        } else {
            return detail::scaled<FirstIsGradient>(dy, a);
        }
    }
};

struct quotient_rule {
    template <std::size_t I, class Dy, class A>
    static auto backward(const auto& /*f*/, const Dy& dy, const A& a, const auto& b) {
        if constexpr (I == 0) {
            return detail::unscaled(dy, b);
        } else if constexpr (floating<value_of<Dy>> && operand<A>) {
            return detail::sloped(reciprocal_slope<4>{{-1}}, dy, a, b);
        } else if constexpr (floating<value_of<Dy>>) {
            return detail::sloped(reciprocal_slope<4>{{-static_cast<double>(a)}}, dy, b);
        } else if constexpr (negatable<Dy> && times_fn::takes<value_of<Dy>>) {
            return -(dy / b) * (a / b); // b * b could overflow
        } else {
            return missing_rule<lacking::arithmetic>{};
        }
    }
};

} // namespace detail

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
            return detail::negated(dy);
        }
    }
};

template <>
struct gradient_rule<detail::negate_fn> {
    static auto backward(detail::negate_fn /*f*/, const auto& dy, const auto& /*x*/) { return -dy; }
};

template <>
struct gradient_rule<detail::times_fn> : detail::product_rule<false, false> {};
template <bool FactorIsGradient>
struct gradient_rule<detail::scale_fn<FactorIsGradient>> : detail::product_rule<FactorIsGradient, true> {};
template <>
struct gradient_rule<detail::over_fn> : detail::quotient_rule {};
template <>
struct gradient_rule<detail::unscale_fn> : detail::quotient_rule {};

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

template <class To>
struct gradient_rule<detail::cast_fn<To>> {
    template <class X, class From = detail::value_of<X>>
    static auto backward(detail::cast_fn<To> /*f*/, [[maybe_unused]] const auto& dy, const X& /*x*/) {
        if constexpr (std::integral<To> || std::integral<From>) {
            return detail::missing_rule<detail::lacking::integer_cast>{};
        } else if constexpr (std::is_constructible_v<From, To> || detail::short_float<To>) {
            return poolx::cast<From>(dy);
        } else {
            return detail::missing_rule<detail::lacking::arithmetic>{};
        }
    }
};

template <>
struct gradient_rule<detail::sqrt_fn> {
    static auto backward(detail::sqrt_fn /*f*/, const auto& dy, const auto& x) {
        return detail::sloped(detail::reciprocal_slope<1>{{0.5}}, dy, x);
    }
};

template <>
struct gradient_rule<detail::log_fn> {
    static auto backward(detail::log_fn /*f*/, const auto& dy, const auto& x) { return detail::unscaled(dy, x); }
};

template <>
struct gradient_rule<detail::pow_fn> {
    static auto backward(const detail::pow_fn& f, const auto& dy, const auto& x) {
        return detail::sloped(detail::power_slope{{}, f.exponent}.next(), dy, x);
    }
};

template <>
struct gradient_rule<detail::power_fn> {
    template <std::size_t I>
    static auto backward(detail::power_fn f, const auto& dy, const auto& x, const auto& p) {
        if constexpr (I == 0) {
            return detail::scaled(detail::scaled(dy, p), detail::mapped(f, x, p - 1));
        } else {
            // A power of 0 stays 0 as its exponent moves.
            return detail::scaled(detail::scaled(dy, detail::mapped(f, x, p)),
                                  poolx::log(poolx::where(poolx::equal(x, 0) && p >= 0, 1, x)));
        }
    }
};

template <>
struct gradient_rule<detail::blend_fn> {
    template <std::size_t I>
    static auto backward(detail::blend_fn /*f*/, const auto& dy, const auto& /*a*/, const auto& /*b*/,
                         const auto& share) {
        if constexpr (I == 0) {
            return detail::scaled<true>(dy, 1 - share);
        } else if constexpr (I == 1) {
            return detail::scaled<true>(dy, share);
        } else {
            return no_gradient{};
        }
    }
};

template <>
struct gradient_rule<detail::exp_fn> : detail::slope_rule<detail::exp_slope> {};
template <>
struct gradient_rule<detail::tanh_fn> : detail::slope_rule<detail::tanh_slope<1>> {};
template <>
struct gradient_rule<detail::sigmoid_fn> : detail::slope_rule<detail::sigmoid_slope<1>> {};
template <>
struct gradient_rule<detail::silu_fn> : detail::slope_rule<detail::silu_slope<1>> {};

template <class Slope, std::size_t Factors>
struct gradient_rule<detail::derivative_fn<Slope, Factors>> {
    template <std::size_t I, class Dy, class... X>
    static auto backward(const detail::derivative_fn<Slope, Factors>& f, const Dy& dy, const X&... x) {
        if constexpr (I == Factors) {
            return detail::sloped(f.slope.next(), dy, x...);
        } else {
            return [&]<std::size_t... All>(std::index_sequence<All...>) {
                return detail::mapped(f, first_if < All == I > (dy, x)...);
            }(std::index_sequence_for<X...>{});
        }
    }

private:
    template <bool First, class A, class B>
    static const std::conditional_t<First, A, B>& first_if([[maybe_unused]] const A& a, [[maybe_unused]] const B& b) {
        if constexpr (First) {
            return a;
        } else {
            return b;
        }
    }
};

template <>
struct gradient_rule<detail::relu_fn> {
    static auto backward(detail::relu_fn /*f*/, const auto& dy, const auto& x) {
        return detail::mapped(detail::relu_grad_fn{}, dy, x);
    }
};

template <>
struct gradient_rule<detail::abs_fn> {
    template <class X>
    static auto backward(detail::abs_fn /*f*/, const auto& dy, const X& x) {
        return poolx::where(poolx::less(x, detail::value_of<X>{}), -dy, detail::mapped(detail::relu_grad_fn{}, dy, x));
    }
};

template <>
struct gradient_rule<detail::relu_grad_fn> : detail::mask_rule {};
template <>
struct gradient_rule<detail::unless_nan_fn> : detail::mask_rule {};

template <class F>
    requires std::same_as<F, detail::round_fn> || std::same_as<F, detail::one_unless_nan_fn> ||
             std::same_as<F, detail::quantile_share_fn> || std::derived_from<F, detail::comparison>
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
            return detail::mapped(f, condition, dy, detail::zeros_like(dy));
        } else {
            return detail::mapped(f, condition, detail::zeros_like(dy), dy);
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

} // namespace poolx
