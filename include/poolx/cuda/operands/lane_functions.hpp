// Element-wise functors on packets. Where the GPU has a shorter way to a functor's result, it is here.
#pragma once

#include <poolx/cuda/operands/device_checks.hpp>
#include <poolx/cuda/operands/instructions.hpp>
#include <poolx/functors/functions.hpp>

namespace poolx::detail::gpu {

template <class T>
POOLX_DETAIL_DEVICE pair_of<T> pair_with_bits(std::uint16_t of_half, std::uint16_t of_bfloat16) {
    return gpu::repeated<2>(T::from_bits(std::same_as<T, half> ? of_half : of_bfloat16));
}

template <class T>
POOLX_DETAIL_DEVICE pair_of<T> on_pairs(plus_fn /*f*/, const pair_of<T>& a, const pair_of<T>& b) {
    const pair_of<T> one = gpu::pair_with_bits<T>(0x3c00, 0x3f80);
    return gpu::multiply_add(a, one, b);
}
template <class T>
POOLX_DETAIL_DEVICE pair_of<T> on_pairs(minus_fn /*f*/, const pair_of<T>& a, const pair_of<T>& b) {
    const pair_of<T> minus_one = gpu::pair_with_bits<T>(0xbc00, 0xbf80);
    return gpu::multiply_add(b, minus_one, a);
}
template <class T>
POOLX_DETAIL_DEVICE pair_of<T> on_pairs(times_fn /*f*/, const pair_of<T>& a, const pair_of<T>& b) {
    const pair_of<T> minus_zero = gpu::pair_with_bits<T>(0x8000, 0x8000);
    return gpu::multiply_add(a, b, minus_zero);
}
template <bool Greatest, class T>
POOLX_DETAIL_DEVICE pair_of<T> on_pairs(extreme_fn<Greatest> /*f*/, const pair_of<T>& a, const pair_of<T>& b) {
    return gpu::extreme_of<Greatest>(a, b);
}

template <class T>
POOLX_DETAIL_DEVICE pair_of<T> on_pairs(cast_fn<T> /*f*/, const packet<float, 2>& both) {
    return gpu::narrowed<T>(both);
}
POOLX_DETAIL_DEVICE packet<float, 2> on_pairs(cast_fn<float> /*f*/, const pair_of<bfloat16>& both) {
    return gpu::widened(both);
}

template <class F>
inline constexpr bool is_extreme_fn = std::same_as<F, extreme_fn<true>> || std::same_as<F, extreme_fn<false>>;

template <class F, class... T>
inline constexpr bool works_in_pairs =
    (short_float<T> && ...) &&
    (std::same_as<F, plus_fn> || std::same_as<F, minus_fn> || std::same_as<F, times_fn> || is_extreme_fn<F>);
template <class T>
inline constexpr bool works_in_pairs<cast_fn<T>, float> = short_float<T>;
template <>
inline constexpr bool works_in_pairs<cast_fn<float>, bfloat16> = true;

/// Its result is no product, which a later sum might be contracted with.
template <class F>
inline constexpr bool never_multiplies =
    std::same_as<F, plus_fn> || std::same_as<F, minus_fn> || std::same_as<F, where_fn> || std::same_as<F, relu_grad_fn>;
template <class To>
inline constexpr bool never_multiplies<cast_fn<To>> = true;

/// With one exponential and no branch. Far below 0 the sigmoid alone would underflow before the product does.
POOLX_DETAIL_DEVICE float silu_of(float x) {
    const bool is_far = x < -40;
    const float small = std::exp(is_far ? x / 2 : -::fabsf(x));
    const float factor = gpu::quotient_of(x < 0 ? small : 1, 1 + small);
    return is_far && small == 0 ? -small : gpu::product_of(is_far ? x * small : x, factor);
}

template <class T, class F, class... X>
POOLX_DETAIL_DEVICE T on_lane(const F& f, const X&... x) {
    gpu::require_device_cast(f, x...);
    if constexpr (is_extreme_fn<F> && builtin<T>) {
        return gpu::extreme_of<std::same_as<F, extreme_fn<true>>>(x...);
    } else if constexpr (std::same_as<F, times_fn> && std::same_as<T, float>) {
        return gpu::product_of(x...);
    } else if constexpr (std::same_as<F, silu_fn> && (std::same_as<T, float> || short_float<T>)) {
        return gpu::silu_of(x...);
    } else if constexpr (never_multiplies<F>) {
        return f(x...);
    } else {
        return detail::rounded<T>(f(x...));
    }
}

/// Each lane's result, rounded to T.
template <class T, class F, int N, class... X>
POOLX_DETAIL_DEVICE packet<T, N> map_lanes(const F& f, const packet<X, N>&... x) {
    packet<T, N> result;
    if constexpr (std::same_as<F, relu_fn> && floating<T>) {
        result = gpu::map_lanes<T>(extreme_fn<true>{}, x..., packet<T, N>{});
    } else if constexpr (works_in_pairs<F, X...> && N > 1) {
        POOLX_DETAIL_DEVICE_UNROLL()
        for (int l = 0; l < N; l += 2) {
            const int first = least(l, N - 2);
            gpu::set_lanes(result, first, gpu::on_pairs(f, gpu::lanes_from<2>(x, first)...));
        }
    } else {
        POOLX_DETAIL_DEVICE_UNROLL()
        for (int l = 0; l < N; ++l) result.lane[l] = gpu::on_lane<T>(f, x.lane[l]...);
    }
    return result;
}

template <class To, class From, int N>
POOLX_DETAIL_DEVICE packet<To, N> convert_lanes(const packet<From, N>& x) {
    if constexpr (std::same_as<To, From>) {
        return x;
    } else {
        return gpu::map_lanes<To>(cast_fn<To>{}, x);
    }
}

// A functor's own branches would part each lane's load from the next. These take them once for all lanes.

template <class T, class F, class X, std::size_t Side, int N>
POOLX_DETAIL_DEVICE packet<T, N> map_lanes(const with_scalar<F, X, Side>& f, const packet<X, N>& x) {
    using scalar = usual_scalar_t<X>;
    if constexpr (is_extreme_fn<F> && floating<X>) {
        // Rounding keeps the order, so the bound may as well be rounded first.
        return gpu::map_lanes<T>(F{}, x,
                                 gpu::repeated<N>(f.is_usual ? static_cast<X>(f.usual) : static_cast<X>(f.scalar)));
    } else {
        if constexpr (!std::same_as<scalar_t<X>, scalar>) {
            if (!f.is_usual) [[unlikely]] {
                return gpu::each_lane(
                    [&](const X& each) { return detail::rounded(f.with_wide_scalar(each, f.scalar)); }, x);
            }
        }
        using result = decltype(F{}(f.usual, f.usual));
        return gpu::each_lane(
            [&](const scalar& each) {
                return static_cast<T>(Side == 0 ? gpu::on_lane<result>(F{}, f.usual, each)
                                                : gpu::on_lane<result>(F{}, each, f.usual));
            },
            x);
    }
}

template <class T, int N>
POOLX_DETAIL_DEVICE packet<T, N> map_lanes(const pow_fn& f, const packet<T, N>& x) {
    using wide = accumulator_t<T>;
    if (const int factors = f.factors(); factors > 0)
        return gpu::each_lane([&](const wide& each) { return detail::rounded<T>(pow_fn::by_products(each, factors)); },
                              x);
    packet<T, N> powers = x;
    gpu::replace_in_turn(powers, [&](int /*lane*/, const T& each) { return detail::rounded<T>(f(each)); });
    return powers;
}

} // namespace poolx::detail::gpu
