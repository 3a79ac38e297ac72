// The folds of pools and of winners.
#pragma once

#include <poolx/cuda/folds/fold.hpp>
#include <poolx/kinds/pool.hpp>

namespace poolx::detail::gpu {

/// No kernel adds more taps in one state. Across blocks they add up in the reducer's `total`.
inline constexpr index_t most_taps_in_a_state = index_t{1} << 22;

/// The mean of floats, and of the 16-bit types as floats. Those of `half` cannot overflow.
template <int Degree>
struct float_mean_reducer : mean_reducer<float> {
    static constexpr int degree = Degree;

    using mean_reducer<float>::finish;
    POOLX_DETAIL_DEVICE float finish(float sum, index_t count) const {
        return gpu::quotient_of(sum, static_cast<float>(count));
    }
};

/// The mean of 8- and 16-bit integers, with no integer division where the sum is short.
template <class T>
struct short_mean_reducer : mean_reducer<T> {
    using accumulator = std::conditional_t<sizeof(T) == 1, std::int32_t, std::int64_t>;

    POOLX_DETAIL_DEVICE accumulator lift(const T& x) const { return detail::same_bits<storage_t<T>>(x); }

    template <class Sum>
    POOLX_DETAIL_DEVICE T finish(Sum sum, index_t count) const {
        if constexpr (sizeof(Sum) > 4) {
            if (count > 1 << 14) return mean_reducer<T>::finish(sum, count);
        }
        // Only padding makes a count larger, and the mean is 0 either way.
        const int n = static_cast<int>(lesser(count, index_t{most_count}));
        const int size = static_cast<int>(sum < 0 ? -sum : sum);
        const int raised = size + (this->rounding == poolx::rounding::toward_zero ? 0 : n / 2);
        // A little too small, so the estimate is the quotient or one less.
        const float inverse = gpu::reciprocal_of(static_cast<float>(n)) * (1 - 0x1p-20F);
        int mean = static_cast<int>(static_cast<float>(raised) * inverse);
        int rest = raised - mean * n;
        mean += rest >= n ? 1 : 0;
        rest -= rest >= n ? n : 0;
        if (this->rounding == poolx::rounding::nearest_even && rest == 0 && n % 2 == 0) mean &= ~1;
        return detail::same_bits<T>(static_cast<storage_t<T>>(sum < 0 ? -mean : mean));
    }

private:
    static constexpr int most_count = std::numeric_limits<int>::max();
};

template <class Reducer>
inline constexpr bool is_extreme = false;
template <class T, class Ranking>
inline constexpr bool is_extreme<extreme_reducer<T, Ranking>> = true;

template <class Reducer>
inline constexpr bool sums_whole_axes = false;
template <class T>
inline constexpr bool sums_whole_axes<wrapping_sum_reducer<T>> = true;

/// Runs a reducer, whose own types may be wider than the pool's.
template <class Reducer, class Result = typename Reducer::result>
struct reducer_fold : merging_fold<reducer_fold<Reducer, Result>> {
    using input = typename Reducer::input;
    using cell = typename Reducer::accumulator;
    using state = cell;
    using total = typename Reducer::total;
    using result = Result;
    static constexpr bool commutative = Reducer::commutative;
    static constexpr bool idempotent = is_extreme<Reducer>;
    static constexpr bool is_light = builtin<cell> && !is_custom<Reducer> && !sums_whole_axes<Reducer>;
    static constexpr bool widens = std::same_as<input, float>;
    static constexpr bool may_overflow = (detail::may_overflow<Reducer>);

    Reducer reducer;

    template <class T>
    POOLX_DETAIL_DEVICE cell lift(const T& x, index_t /*count*/) const {
        gpu::require_device_reducer(reducer, x);
        return reducer.lift(detail::convert<input>(x));
    }
    template <class State>
    POOLX_DETAIL_DEVICE State merge(const State& a, const State& b) const {
        return reducer.merge(a, b);
    }
    template <class State>
    POOLX_DETAIL_DEVICE typename Reducer::result finish(const State& all, index_t count) const {
        return reducer.finish(all, count);
    }

    POOLX_HOST_DEVICE auto careful() const { return reducer_fold<twofold_reducer<Reducer>, Result>{{}, {reducer}}; }

    /// Squares of smaller values, in sums of any length, stay in range.
    template <class T>
    POOLX_DETAIL_DEVICE static bool is_huge(const T& x) {
        if constexpr (floating<storage_t<input>>) {
            using wide = accumulator_t<storage_t<input>>;
            const wide value = detail::same_bits<storage_t<input>>(detail::convert<input>(x));
            return gpu::is_below(value, detail::infinite<wide>()) &&
                   !gpu::is_below(value, wide{sizeof(wide) == 4 ? 0x1p39 : 0x1p480});
        } else {
            return true;
        }
    }
    /// For a result, or a state that is a number.
    template <class T>
    POOLX_DETAIL_DEVICE static bool is_spoilt(const T& found) {
        if constexpr (floating<T>) {
            return !gpu::is_below(static_cast<accumulator_t<T>>(found), detail::infinite<accumulator_t<T>>());
        } else {
            return !detail::is_finite(detail::same_bits<storage_t<T>>(found));
        }
    }

    template <class T>
    POOLX_DETAIL_DEVICE cell lift_shrunken(const T& x) const {
        const auto value = detail::same_bits<storage_t<input>>(detail::convert<input>(x));
        return reducer.lift(detail::same_bits<input>(shrink_fn<storage_t<input>>{}(value)));
    }
    POOLX_DETAIL_DEVICE Result finish_shrunken(const state& all, index_t count) const {
        const auto found = detail::same_bits<storage_t<input>>(reducer.finish(all, count));
        return detail::convert<Result>(detail::same_bits<input>(grow_fn<storage_t<input>, Reducer::degree>{}(found)));
    }
};

/// Max or min of a built-in type, on its own bits: the 16-bit floats then go in pairs.
template <class T, bool Greatest>
struct extreme_fold : merging_fold<extreme_fold<T, Greatest>> {
    using cell = T;
    using state = T;
    using total = T;
    using result = T;
    using function = extreme_fn<Greatest>;
    static constexpr bool commutative = true;
    static constexpr bool idempotent = true;
    static constexpr bool is_light = true;

    POOLX_DETAIL_DEVICE T lift(const T& x, index_t /*count*/) const { return x; }
    POOLX_DETAIL_DEVICE T merge(const T& a, const T& b) const { return gpu::extreme_of<Greatest>(a, b); }
    POOLX_DETAIL_DEVICE T finish(const T& all, index_t /*count*/) const { return all; }
};

/// The reducer's own fold, or one with the same results that costs a GPU less.
template <class Reducer>
auto fold_of(const Reducer& reducer) {
    return reducer_fold<Reducer>{{}, reducer};
}
template <builtin T, bool Greatest>
auto fold_of(const extreme_reducer<T, ranking<Greatest, false>>& /*reducer*/) {
    return extreme_fold<T, Greatest>{};
}
template <class T>
    requires(std::same_as<T, float> || short_float<T>)
auto fold_of(const mean_reducer<T>& /*reducer*/) {
    return reducer_fold<float_mean_reducer<std::same_as<T, half> ? 0 : 1>, T>{};
}
template <class T>
    requires(integer<storage_t<T>> && sizeof(T) <= 2)
auto fold_of(const mean_reducer<T>& reducer) {
    return reducer_fold<short_mean_reducer<T>>{{}, {reducer}};
}

/// Wide enough for the numbers of taps that are stored as Tap.
template <class Tap>
using tap_number_t = std::conditional_t<(sizeof(Tap) > 4), std::uint64_t, std::uint32_t>;

/// Gives each window's winning tap, and its value.
template <class T, class Ranking, class Tap>
struct winner_fold : merging_fold<winner_fold<T, Ranking, Tap>> {
    using number = tap_number_t<Tap>;
    using compared = std::conditional_t<short_float<T>, float, storage_t<T>>;
    struct cell {
        compared value;
        number tap;
    };
    using state = cell;
    using total = cell;
    using result = both<Tap, T>;
    static constexpr bool idempotent = true;
    static constexpr bool is_light = builtin<compared>;
    static constexpr std::size_t tap_bytes = sizeof(Tap);

    number first_tap = 0;

    POOLX_DETAIL_DEVICE cell lift(const T& x, index_t /*count*/) const {
        return {detail::same_bits<storage_t<T>>(x), 0};
    }
    POOLX_DETAIL_DEVICE cell merge(const cell& a, const cell& b) const {
        bool later = false;
        if constexpr (std::floating_point<compared> && Ranking::greatest && !Ranking::skip_nan) {
            // Two comparisons, and no branch.
            later = static_cast<int>(!(b.value <= a.value)) & static_cast<int>(!detail::is_nan(a.value));
        } else {
            later = Ranking::beats(b.value, a.value);
        }
        return {later ? b.value : a.value, later ? b.tap : a.tap};
    }
    POOLX_DETAIL_DEVICE cell moved(const cell& a, index_t taps) const {
        return {a.value, a.tap + static_cast<number>(taps)};
    }
    POOLX_DETAIL_DEVICE result finish(const cell& winner, index_t /*count*/) const {
        return {static_cast<Tap>(first_tap + winner.tap),
                detail::same_bits<T>(static_cast<storage_t<T>>(winner.value))};
    }
};

} // namespace poolx::detail::gpu
