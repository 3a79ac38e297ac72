// The functions of floats that come down to one exponential.
#pragma once

#include <poolx/cpu/simd/lane_groups.hpp>
#include <poolx/cpu/simd/lane_ops.hpp>
#include <poolx/functors/functions.hpp>

#ifdef POOLX_DETAIL_LANES

namespace poolx::detail::host::inline POOLX_DETAIL_BUILD {

/// exp(x) is `scale` times 1 + `excess`.
struct exp_parts {
    raw<float> scale;
    raw<float> excess;

    POOLX_DETAIL_INLINE raw<float> plus(const raw<float>& scale_and_more) const {
        return host::in_register(host::multiply_add(scale, excess, scale_and_more));
    }
    POOLX_DETAIL_INLINE raw<float> whole() const { return plus(scale); }
};

/// exponent(x) gives what to raise e to, and result(x, that power) the function's value.
template <class F>
struct by_exp {};

template <>
struct by_exp<exp_fn> {
    POOLX_DETAIL_INLINE static raw<float> exponent(const raw<float>& x) { return x; }
    POOLX_DETAIL_INLINE static raw<float> result(const raw<float>& /*x*/, const exp_parts& e) { return e.whole(); }
};

template <>
struct by_exp<silu_fn> {
    POOLX_DETAIL_INLINE static raw<float> exponent(const raw<float>& x) { return -x; }
    POOLX_DETAIL_INLINE static raw<float> result(const raw<float>& x, const exp_parts& e) {
        return host::to_raw(detail::divide(host::to_batch<float>(x), host::to_batch<float>(1 + e.whole())));
    }
};

template <>
struct by_exp<sigmoid_fn> : by_exp<silu_fn> {
    POOLX_DETAIL_INLINE static raw<float> result(const raw<float>& /*x*/, const exp_parts& e) {
        return by_exp<silu_fn>::result(host::splat(1.0F), e);
    }
};

/// (exp(2x) - 1) / (exp(2x) + 1) of the magnitude, which is 1 from 10 on. So all lanes are tame.
template <>
struct by_exp<tanh_fn> {
    POOLX_DETAIL_INLINE static raw<float> exponent(const raw<float>& x) {
        const raw<float> magnitude = host::to_raw(xsimd::abs(host::to_batch<float>(x)));
        return 2 * host::extreme_or_first<false>(magnitude, host::splat(10.0F));
    }
    POOLX_DETAIL_INLINE static raw<float> result(const raw<float>& x, const exp_parts& e) {
        const batch<float> above = host::to_batch<float>(e.plus(host::in_register(e.scale - 1)));
        return host::to_raw(xsimd::copysign(detail::divide(above, above + 2), host::to_batch<float>(x)));
    }
};

template <class F>
concept takes_one_exp = requires { by_exp<F>::exponent; };

/// For tame lanes, of a batch or a group of them. The exponent is a multiple of ln 2 plus a rest r. The polynomial is
/// the best of its degree, and within 2^-26 of exp(r) - 1 in relative terms.
template <class F, class V>
POOLX_DETAIL_INLINE V through_exp(const V& v) {
    using vector = raw<float>;
    const auto fma = [](const auto&... operands) POOLX_DETAIL_INLINED {
        const auto one = [](const vector& a, const vector& b, const vector& c)
                             POOLX_DETAIL_INLINED { return host::in_register(host::multiply_add(a, b, c)); };
        return host::for_each_vector(one, operands...);
    };
    // Adding this rounds to a whole number, which the lowest bits then hold with an exponent's bias.
    constexpr float shifter = 0x1.8p23F + 127;
    const auto unshift = [](const vector& s) POOLX_DETAIL_INLINED { return host::in_register(s - shifter); };
    const auto exponent_of = [](const batch<float>& x)
                                 POOLX_DETAIL_INLINED { return by_exp<F>::exponent(host::to_raw(x)); };

    const auto exponent = host::for_each_vector(exponent_of, v);
    const auto shifted = fma(exponent, host::splat(1.44269504F), host::splat(shifter));
    const auto twos = host::for_each_vector(unshift, shifted);
    const auto rest = fma(twos, host::splat(2.12194440e-4F), fma(twos, host::splat(-0.693359375F), exponent));
    auto series = fma(rest, host::splat(0.0013882518F), host::splat(0.008366538F));
    POOLX_DETAIL_UNROLL
    for (const float coefficient : {0.0416672F, 0.16666543F, 0.49999997F})
        series = fma(series, rest, host::splat(coefficient));

    const auto finish = [](const batch<float>& x, const vector& biased, const vector& r,
                           const vector& sum) POOLX_DETAIL_INLINED {
        const auto scale = host::as<vector>(host::as<raw<std::uint32_t>>(biased) << 23);
        return host::to_batch<float>(by_exp<F>::result(host::to_raw(x), {scale, host::multiply_add(sum, r * r, r)}));
    };
    return host::for_each_vector(finish, v, shifted, rest, series);
}

} // namespace poolx::detail::host::inline POOLX_DETAIL_BUILD

#endif
