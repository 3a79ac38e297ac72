// Functors on vectors. Most take them as they are; these need another formula, to be exact or fast.
#pragma once

#include <poolx/cpu/kernels/exponentials.hpp>
#include <poolx/functors/derivatives.hpp>
#include <poolx/functors/norms.hpp>

#include <limits>

namespace poolx::detail::host::inline POOLX_DETAIL_BUILD {

/// Whether no scalar in a functor needs the rare, wide formula.
template <class F>
POOLX_DETAIL_INLINE bool has_usual_scalars([[maybe_unused]] const F& function) {
    if constexpr (requires { function.is_usual; }) {
        return function.is_usual;
    } else if constexpr (requires { function.has_usual_scalars(); }) {
        return function.has_usual_scalars();
    } else {
        return true;
    }
}

#ifdef POOLX_DETAIL_LANES

template <class F, class... V>
POOLX_DETAIL_INLINE auto apply_to_lanes(const F& function, const V&... v) {
    return function(v...);
}

/// Rounds lanes to T's precision, and hides their origin so that a product and a sum stay two roundings.
template <class T, class Lane>
POOLX_DETAIL_INLINE batch<Lane> rounded_to(const batch<Lane>& v) {
    if constexpr (short_float<T>) return host::to_batch<Lane>(host::decode<T>(host::encode<T>(host::to_raw(v))));
    return host::to_batch<Lane>(host::in_register(host::to_raw(v)));
}

template <class Lane, class Mask>
POOLX_DETAIL_INLINE batch<Lane> one_where(const Mask& mask) {
    return host::to_batch<Lane>(mask ? host::splat(Lane{1}) : raw<Lane>{});
}

template <class F, class Lane>
batch<Lane> lane_by_lane(const F& function, const batch<Lane>& v) {
    raw<Lane> results = host::to_raw(v);
    for (index_t lane = 0; lane < lanes_of<Lane>; ++lane) results[lane] = function(Lane{results[lane]});
    return host::to_batch<Lane>(results);
}

#ifdef __aarch64__
// xsimd only estimates square roots of floats here, and makes NaN of infinity.
POOLX_DETAIL_INLINE batch<float> apply_to_lanes(const sqrt_fn& /*function*/, const batch<float>& v) {
    return vsqrtq_f32(v);
}
#endif

template <class Lane>
POOLX_DETAIL_INLINE batch<Lane> apply_to_lanes(const relu_fn& /*function*/, const batch<Lane>& v) {
    return host::to_batch<Lane>(host::extreme_or_first<true>(host::to_raw(v), raw<Lane>{}));
}

template <bool Greatest, class Lane>
POOLX_DETAIL_INLINE batch<Lane> apply_to_lanes(const extreme_fn<Greatest>& /*function*/, const batch<Lane>& a,
                                               const batch<Lane>& b) {
    const raw<Lane> second = host::to_raw(b);
    return host::to_batch<Lane>(host::extreme_or_nan<Greatest>(host::to_raw(a), second, second, second));
}

template <class Lane>
POOLX_DETAIL_INLINE batch<Lane> apply_to_lanes(const less_fn& /*function*/, const batch<Lane>& a,
                                               const batch<Lane>& b) {
    return host::one_where<Lane>(host::to_raw(a) < host::to_raw(b));
}

template <class Lane>
POOLX_DETAIL_INLINE batch<Lane> apply_to_lanes(const less_equal_fn& /*function*/, const batch<Lane>& a,
                                               const batch<Lane>& b) {
    return host::one_where<Lane>(host::to_raw(a) <= host::to_raw(b));
}

template <class Lane>
POOLX_DETAIL_INLINE batch<Lane> apply_to_lanes(const blend_fn& /*function*/, const batch<Lane>& a, const batch<Lane>& b,
                                               const batch<Lane>& share) {
    return xsimd::select(a == b, a, host::rounded_to<Lane>((1 - share) * a) + host::rounded_to<Lane>(share * b));
}

template <class Lane>
POOLX_DETAIL_INLINE batch<Lane> apply_to_lanes(const equal_fn& /*function*/, const batch<Lane>& a,
                                               const batch<Lane>& b) {
    return host::one_where<Lane>(host::to_raw(a) == host::to_raw(b));
}

template <bool Greatest, class Lane>
POOLX_DETAIL_INLINE batch<Lane> apply_to_lanes(const second_wins_fn<Greatest>& /*function*/, const batch<Lane>& a,
                                               const batch<Lane>& b) {
    return host::one_where<Lane>(host::beats<Greatest, false>(host::to_raw(b), host::to_raw(a)));
}

template <class Lane>
POOLX_DETAIL_INLINE batch<Lane> apply_to_lanes(const where_fn& /*function*/, const batch<Lane>& condition,
                                               const batch<Lane>& a, const batch<Lane>& b) {
    return host::to_batch<Lane>(host::to_raw(condition) > 0 ? host::to_raw(a) : host::to_raw(b));
}

/// An integer stays in its floating-point lane, which holds it exactly.
template <class T, class Lane>
POOLX_DETAIL_INLINE batch<Lane> apply_to_lanes(const cast_fn<T>& /*function*/, const batch<Lane>& v) {
    const raw<Lane> x = host::to_raw(v);
    if constexpr (std::same_as<T, bool>) {
        return host::one_where<Lane>((x != 0) | host::unordered(x, x));
    } else if constexpr (integer<T>) {
        using limits = std::numeric_limits<T>;
        const raw<Lane> number = host::unordered(x, x) ? raw<Lane>{} : x;
        const raw<Lane> inside =
            host::extreme_or_first<false>(host::extreme_or_first<true>(number, host::splat<Lane>(limits::lowest())),
                                          host::splat<Lane>(limits::max()));
        return host::to_batch<Lane>(
            __builtin_convertvector(__builtin_convertvector(inside, raw<std::int32_t, lanes_of<Lane>>), raw<Lane>));
    } else {
        return v;
    }
}

/// The exponentials of vectors are accurate up to this magnitude. Beyond it, they round to 0 and infinity too early.
template <class Lane>
inline constexpr Lane tame_exponent = sizeof(Lane) == 4 ? 80 : 700;

template <class Lane>
POOLX_DETAIL_INLINE auto has_tame_exp(const batch<Lane>& x) {
    return xsimd::abs(x) < batch<Lane>(tame_exponent<Lane>);
}

template <class F, class Lane, class Mask, class Tame>
[[gnu::noinline, gnu::cold]] batch<Lane> partly_tame(F function, batch<Lane> x, Mask tame, Tame formula) {
    return xsimd::select(tame, formula(xsimd::select(tame, x, batch<Lane>(1))), host::lane_by_lane(function, x));
}

/// Lanes that are not tame take the formula for single values. No lane depends on its neighbours.
template <class F, class Lane, class Mask, class Tame>
POOLX_DETAIL_INLINE batch<Lane> where_tame(const F& function, const batch<Lane>& x, const Mask& tame,
                                           const Tame& formula) {
    if (xsimd::all(tame)) [[likely]]
        return formula(x);
    return host::partly_tame(function, x, tame, formula);
}

/// xsimd's is wrong for subnormal doubles.
template <class Lane>
POOLX_DETAIL_INLINE batch<Lane> apply_to_lanes(const log_fn& function, const batch<Lane>& v) {
    const auto is_subnormal = (v > batch<Lane>(0)) & (v < batch<Lane>(std::numeric_limits<Lane>::min()));
    return host::where_tame(function, v, ~is_subnormal,
                            [](const batch<Lane>& x) POOLX_DETAIL_INLINED { return xsimd::log(x); });
}

template <class F, class Lane>
POOLX_DETAIL_INLINE batch<Lane> where_exp_is_tame(const F& function, const batch<Lane>& v) {
    return host::where_tame(function, v, host::has_tame_exp(v), [](const batch<Lane>& x) POOLX_DETAIL_INLINED {
        if constexpr (std::same_as<Lane, float>) {
            return host::through_exp<F>(x);
        } else if constexpr (std::same_as<F, exp_fn>) {
            return xsimd::exp(x);
        } else {
            return detail::divide(std::same_as<F, silu_fn> ? x : batch<Lane>(1),
                                  1 + host::rounded_to<Lane>(xsimd::exp(-x)));
        }
    });
}

template <class Lane>
POOLX_DETAIL_INLINE batch<Lane> apply_to_lanes(const exp_fn& function, const batch<Lane>& v) {
    return host::where_exp_is_tame(function, v);
}

template <class Lane>
POOLX_DETAIL_INLINE batch<Lane> apply_to_lanes(const sigmoid_fn& function, const batch<Lane>& v) {
    return host::where_exp_is_tame(function, v);
}

template <class Lane>
POOLX_DETAIL_INLINE batch<Lane> apply_to_lanes(const silu_fn& function, const batch<Lane>& v) {
    return host::where_exp_is_tame(function, v);
}

POOLX_DETAIL_INLINE batch<float> apply_to_lanes(const tanh_fn& /*function*/, const batch<float>& v) {
    return host::through_exp<tanh_fn>(v);
}

/// It is 1 in every precision from 20 on, and xsimd would cast a huge exponent to an integer.
template <class Lane>
POOLX_DETAIL_INLINE batch<Lane> apply_to_lanes(const tanh_fn& /*function*/, const batch<Lane>& v) {
    const auto is_number = v == v; // NOLINT(misc-redundant-expression)
    const batch<Lane> bounded =
        xsimd::clip(xsimd::select(is_number, v, batch<Lane>(0)), batch<Lane>(-20), batch<Lane>(20));
    return xsimd::select(is_number, xsimd::tanh(bounded), v);
}

POOLX_DETAIL_INLINE auto is_positive_and_normal(const batch<float>& x) {
    return (x >= batch<float>(std::numeric_limits<float>::min())) &
           (x <= batch<float>(std::numeric_limits<float>::max()));
}

/// x to the power `coarse` + `fine`, of which the first is a multiple of 2^-12. exp(p log x) multiplies the logarithm's
/// error by its own size. So x is split into 2^k and a part near 1, and p k is formed exactly.
POOLX_DETAIL_INLINE batch<float> tame_power(const batch<float>& x, const batch<float>& coarse,
                                            const batch<float>& fine) {
    using bits = raw<std::int32_t>;
    constexpr int root_of_a_half = 0x3f3504f3;
    const bits k = (host::as<bits>(x.data) - root_of_a_half) >> 23;
    const batch<float> near_one = host::to_batch<float>(host::as<raw<float>>(host::as<bits>(x.data) - k * (1 << 23)));
    const batch<float> twos = host::to_batch<float>(__builtin_convertvector(k, raw<float>));
    const batch<float> whole = xsimd::nearbyint(twos * coarse);
    const batch<float> rest = (twos * coarse - whole) + twos * fine;
    const batch<float> part =
        host::through_exp<exp_fn>(rest * 0.693147180559945F + (coarse + fine) * xsimd::log(near_one));
    // In two factors, so that each is a normal float.
    const bits n =
        __builtin_convertvector(host::to_raw(xsimd::clip(whole, batch<float>(-250), batch<float>(250))), bits);
    return host::to_batch<float>(host::to_raw(part) * host::as<raw<float>>(((n >> 1) + 127) << 23) *
                                 host::as<raw<float>>((n - (n >> 1) + 127) << 23));
}

template <class Lane>
[[gnu::noinline]] batch<Lane> raised(const pow_fn& function, const batch<Lane>& v,
                                     [[maybe_unused]] double most_exponent = 8) {
    if constexpr (std::same_as<Lane, float>) {
        const auto formula = [p = function.exponent](const batch<float>& x) POOLX_DETAIL_INLINED {
            const auto coarse = static_cast<float>(static_cast<int>(p * 4096)) / 4096;
            return host::tame_power(x, batch<float>(coarse), batch<float>(static_cast<float>(p - coarse)));
        };
        if (std::abs(function.exponent) <= most_exponent)
            return host::where_tame(function, v, host::is_positive_and_normal(v), formula);
    }
    return host::lane_by_lane(function, v);
}

/// Whole exponents take the formula for single values, whose small powers are exact where they can be.
template <class Lane>
[[gnu::noinline]] batch<Lane> apply_to_lanes(const power_fn& function, const batch<Lane>& x, const batch<Lane>& p) {
    raw<Lane> results{};
    std::uint64_t made = 0;
    if constexpr (std::same_as<Lane, float>) {
        const auto tame =
            host::is_positive_and_normal(x) & (xsimd::abs(p) <= batch<float>(8)) & (xsimd::nearbyint(p) != p);
        const batch<float> exponent = xsimd::select(tame, p, batch<float>(1));
        const batch<float> coarse = xsimd::nearbyint(exponent * 4096) * (1.0F / 4096);
        results = host::to_raw(host::tame_power(xsimd::select(tame, x, batch<float>(1)), coarse, exponent - coarse));
        if (xsimd::all(tame)) return host::to_batch<float>(results);
        made = tame.mask();
    }
    for (index_t lane = 0; lane < lanes_of<Lane>; ++lane) {
        if ((made >> lane & 1) == 0) results[lane] = function(Lane{host::to_raw(x)[lane]}, Lane{host::to_raw(p)[lane]});
    }
    return host::to_batch<Lane>(results);
}

template <class Lane>
POOLX_DETAIL_INLINE batch<Lane> apply_to_lanes(const pow_fn& function, const batch<Lane>& v) {
    // The tests are made for each vector, so the usual powers have the shortest.
    if (function.exponent == 2) return pow_fn::by_products(v, 2);
    if (function.exponent == 3) return pow_fn::by_products(v, 3);
    const int factors = function.factors();
    return factors > 0 ? pow_fn::by_products(v, factors) : host::raised(function, v);
}

/// A root undoes the error that a large exponent adds.
template <class Lane>
[[gnu::noinline]] batch<Lane> raised_magnitude(double exponent, const batch<Lane>& v) {
    const auto is_zero = v == batch<Lane>(0);
    const batch<Lane> base = xsimd::select(is_zero, batch<Lane>(1), xsimd::abs(v));
    const batch<Lane> power = sizeof(Lane) == 4 ? host::raised(pow_fn{{}, exponent}, base, most_quick_exponent)
                                                : magnitude_power{exponent}.of<Lane>(base);
    return xsimd::select(is_zero, batch<Lane>(0), power);
}

template <class Step, class Lane, class... More>
POOLX_DETAIL_INLINE batch<Lane> apply_to_lanes(const norm_fn<Step>& function, const batch<Lane>& first,
                                               const More&... more) {
    const auto raise = [p = function.exponent](const batch<Lane>& v) POOLX_DETAIL_INLINED -> batch<Lane> {
        if (p == 2) return v * v;
        if (p == 0.5) return host::apply_to_lanes(sqrt_fn{}, xsimd::abs(v));
        if (p == 3) return v * v * xsimd::abs(v);
        return p == 1 ? xsimd::abs(v) : host::raised_magnitude(p, v);
    };
    return function.template formula<Lane>(raise, first, more...);
}

template <class Function, class Lane, std::size_t N>
[[gnu::noinline, gnu::cold]] batch<Lane> derivative_by_lanes(const Function& function, const batch<Lane> (&v)[N]) {
    raw<Lane> results{};
    for (index_t lane = 0; lane < lanes_of<Lane>; ++lane) {
        Lane operands[N];
        for (std::size_t i = 0; i < N; ++i) operands[i] = host::to_raw(v[i])[lane];
        results[lane] = function.in_wider_type(operands);
    }
    return host::to_batch<Lane>(results);
}

template <class Slope, std::size_t Factors, class Lane, class... More>
POOLX_DETAIL_INLINE batch<Lane> apply_to_lanes(const derivative_fn<Slope, Factors>& function, const batch<Lane>& first,
                                               const More&... more) {
    const auto apply = [](const auto& f, const batch<Lane>& x)
                           POOLX_DETAIL_INLINED { return host::apply_to_lanes(f, x); };
    const batch<Lane> operands[]{first, more...};
    batch<Lane> result;
    const auto in_range = function.template formula<Lane>(apply, operands, result);
    if (xsimd::all(in_range)) [[likely]]
        return result;
    const batch<Lane> spilt[]{first, more...};
    return xsimd::select(in_range, result, host::derivative_by_lanes(function, spilt));
}

template <class F, class Lane, class... More>
POOLX_DETAIL_INLINE batch<Lane> apply_to_lanes(const vectorized_fn<F>& function, const batch<Lane>& first,
                                               const More&... more) {
#ifdef POOLX_DETAIL_AVX512
    // As for reducers: `if` and `?:` compile for these masks, and would take one branch for all lanes.
    [[maybe_unused]] const auto must_compile = [&](const narrow_batch<Lane>& v) {
        return function.generic(v, std::conditional_t<true, narrow_batch<Lane>, More>(v)...);
    };
#endif
    const auto result = function.generic(first, more...);
    if constexpr (requires { typename decltype(result)::batch_type; }) {
        return xsimd::select(result, batch<Lane>(1), batch<Lane>(0));
    } else {
        return result;
    }
}

template <class F, class T, std::size_t Side>
[[gnu::noinline, gnu::cold]] batch<float> with_wide_scalar(double scalar, batch<float> v) {
    return host::lane_by_lane([&](float x) { return with_scalar<F, T, Side>::with_wide_scalar(x, scalar); }, v);
}

template <class F, class T, std::size_t Side, class Lane>
POOLX_DETAIL_INLINE batch<Lane> apply_to_lanes(const with_scalar<F, T, Side>& function, const batch<Lane>& v) {
    if constexpr (std::same_as<Lane, float>) {
        if (!function.is_usual) [[unlikely]]
            return host::with_wide_scalar<F, T, Side>(function.scalar, v);
    }
    const batch<Lane> scalar(function.usual);
    // A NaN is no usual scalar, and a comparison with any other passes a NaN on by itself.
    if constexpr (std::same_as<Lane, float> &&
                  (std::same_as<F, extreme_fn<true>> || std::same_as<F, extreme_fn<false>>))
        return host::to_batch<Lane>(
            host::extreme_or_first<std::same_as<F, extreme_fn<true>>>(host::to_raw(v), host::to_raw(scalar)));
    return Side == 0 ? host::apply_to_lanes(F{}, scalar, v) : host::apply_to_lanes(F{}, v, scalar);
}

#else

// Only named, by templates that are never instantiated without vectors.
template <class T, class V>
V rounded_to(const V& v);
template <class F, class V, class... More>
V apply_to_lanes(const F& function, const V& first, const More&... more);

#endif

} // namespace poolx::detail::host::inline POOLX_DETAIL_BUILD
