// The tables that the compiled target holds for each instruction set. Any other is compiled in the file that needs it.
#pragma once

#include <poolx/cpu/kernels/keys.hpp>
#include <poolx/functors/derivatives.hpp>
#include <poolx/functors/norms.hpp>
#include <poolx/reducers/statistics.hpp>

namespace poolx::detail::host::inline POOLX_DETAIL_BUILD {

template <class... Key>
struct keys {
    static constexpr std::size_t count = sizeof...(Key);

    /// `count` if it is not there.
    template <class Wanted>
    static constexpr std::size_t find() {
        constexpr bool matches[]{__is_same(Key, Wanted)..., true};
        std::size_t place = 0;
        while (!matches[place]) ++place;
        return place;
    }
};

template <class... A, class... B>
keys<A..., B...> operator+(keys<A...> /*a*/, keys<B...> /*b*/);

template <template <class> class Keys, class... T>
using for_types = decltype((Keys<T>{} + ...));
template <template <class> class Keys>
using for_reals = for_types<Keys, float, double>;
template <template <class> class Keys>
using for_floats = for_types<Keys, float, double, half, bfloat16>;
template <template <class> class Keys>
using for_short_integers = for_types<Keys, std::int8_t, std::uint8_t, std::int16_t, std::uint16_t>;
template <template <class> class Keys>
using for_long_integers = for_types<Keys, std::int32_t, std::uint32_t, std::int64_t, std::uint64_t>;
template <template <class> class Keys>
using for_numbers = decltype(for_floats<Keys>{} + for_short_integers<Keys>{} + for_long_integers<Keys>{});

template <class T>
using element_keys = keys<key::element<T>>;

template <class T>
using extreme_keys =
    keys<key::reduction<extreme_reducer<T, max_ranking>>, key::reduction<extreme_reducer<T, min_ranking>>>;

template <class T>
using nan_extreme_keys = keys<key::reduction<extreme_reducer<T, ranking<true, true>>>,
                              key::reduction<extreme_reducer<T, ranking<false, true>>>>;

template <class T>
using mean_keys = keys<key::reduction<mean_reducer<T>>>;

template <class T>
using sum_keys = keys<key::reduction<sum_reducer<T>>>;

template <class T>
using spread_keys = keys<key::passes<share_reducer<T>>, key::passes<shares_sum_reducer<T>>>;

template <class T>
using winner_keys = keys<key::winners<T, max_ranking, std::uint32_t>>;

template <class T>
using training_keys =
    keys<key::winners<T, max_ranking, std::uint8_t>, key::gather<T, std::uint8_t>, key::gather<T, std::uint32_t>,
         key::scatter<T, std::uint8_t, false>, key::scatter<T, std::uint32_t, false>>;

template <class T>
using ranking_keys = keys<key::modes<T>, key::quantiles<T>>;

template <class T>
using statistic_keys = keys<key::reduction<custom_reducer<T, variance<T>>>,
                            key::reduction<custom_reducer<T, nan_mean<T>>>, key::weighted<T, true>, key::ties<T>>;

template <class T>
using copying_keys = keys<key::resampled<T, combining::copy>>;
template <class T>
using linear_keys =
    keys<key::resampled<T, combining::blend>, key::resampled<T, combining::sum>, key::weighted<T, false>>;

template <class T, class... F>
using unary_keys = keys<key::map<F, T, T>...>;
template <class T, class... F>
using binary_keys = keys<key::map<F, T, T, T>...>;
template <class T, class... Slope>
using slope_keys = binary_keys<T, derivative_fn<Slope, 1>...>;
template <class T, class... F>
using comparison_keys = keys<key::map<F, bool, T, T>...>;

/// Other functions of 16-bit floats go through float.
template <class T>
using arithmetic_keys = decltype(binary_keys<T, plus_fn, minus_fn, times_fn, extreme_fn<true>, extreme_fn<false>>{} +
                                 unary_keys<T, relu_fn>{});

template <class T>
using function_keys =
    decltype(unary_keys<T, negate_fn, abs_fn, round_fn, sqrt_fn, exp_fn, log_fn, tanh_fn, sigmoid_fn, silu_fn, pow_fn,
                        one_unless_nan_fn, norm_fn<norm_term_fn>, norm_fn<norm_root_fn>>{} +
             binary_keys<T, over_fn, relu_grad_fn, scale_fn<false>, unscale_fn, unless_nan_fn, power_fn,
                         norm_fn<norm_factor_fn>, norm_fn<norm_slope_fn>>{} +
             slope_keys<T, reciprocal_slope<1>, exp_slope, power_slope, sigmoid_slope<1>, tanh_slope<1>,
                        silu_slope<1>>{} +
             keys<key::map<derivative_fn<reciprocal_slope<4>, 2>, T, T, T, T>>{} +
             comparison_keys<T, less_fn, less_equal_fn, equal_fn, second_wins_fn<true>, second_wins_fn<false>>{} +
             keys<key::map<where_fn, T, bool, T, T>>{});

template <class T>
using cast_keys = keys<key::map<cast_fn<float>, float, T>, key::map<cast_fn<T>, T, float>>;

/// Each is compiled into an object file of its own.
template <std::size_t Group>
auto group_of_keys() {
    if constexpr (Group == 0) {
        return decltype(keys<key::bytes>{} +
                        for_types<element_keys, std::uint8_t, std::uint16_t, std::uint32_t, std::uint64_t>{} +
                        for_types<copying_keys, std::uint8_t, std::uint16_t, std::uint32_t>{} +
                        for_reals<linear_keys>{} + for_numbers<extreme_keys>{} +
                        for_types<nan_extreme_keys, float, double>{}){};
    } else if constexpr (Group == 1) {
        return decltype(for_floats<mean_keys>{} + for_short_integers<mean_keys>{} +
                        for_types<mean_keys, std::int32_t, std::uint32_t>{} + for_floats<sum_keys>{} +
                        for_types<sum_keys, std::uint8_t, std::uint16_t>{} + for_floats<spread_keys>{}){};
    } else if constexpr (Group == 2) {
        return decltype(for_floats<winner_keys>{} + for_types<winner_keys, std::uint8_t>{} +
                        for_floats<training_keys>{} + for_numbers<ranking_keys>{}){};
    } else {
        return decltype(for_types<statistic_keys, float>{} +
                        keys<key::reduction<custom_reducer<double, variance<double>>>>{} +
                        for_floats<arithmetic_keys>{} +
                        for_types<arithmetic_keys, std::int8_t, std::uint8_t, std::int32_t>{} +
                        for_reals<function_keys>{} + for_short_integers<cast_keys>{} +
                        for_types<cast_keys, double, half, bfloat16, std::int32_t>{}){};
    }
}

inline constexpr std::size_t key_groups = 4;

template <std::size_t Group>
using key_group = decltype(group_of_keys<Group>());

} // namespace poolx::detail::host::inline POOLX_DETAIL_BUILD
