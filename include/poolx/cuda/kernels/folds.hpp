// What the window kernels compute. A fold adapts a reducer, or the search for a winner, with
//
//     lift(x), merge(a, b)        as a reducer's; a comes before b unless the fold is `commutative`
//     moved(a, taps)              a, as seen from a window that starts that many taps earlier
//     idempotent                  merging an element again, after it, changes nothing
//     write(index, packet, count) finishes adjacent results and stores them
#pragma once

#include <poolx/cuda/kernels/device_checks.hpp>
#include <poolx/cuda/kernels/packet.hpp>
#include <poolx/kinds/pool.hpp>

namespace poolx::detail::gpu {

/// Max or min, on floats so that 16-bit values are converted once.
template <class T, class Ranking>
struct float_extreme_reducer {
    using accumulator = float;
    using total = float;
    using result = T;
    static constexpr bool commutative = true;

    POOLX_DETAIL_DEVICE float lift(const T& x) const { return x; }
    POOLX_DETAIL_DEVICE float merge(float a, float b) const {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
        float extreme;
        if constexpr (Ranking::greatest) {
            asm("max.NaN.f32 %0, %1, %2;" : "=f"(extreme) : "f"(a), "f"(b));
        } else {
            asm("min.NaN.f32 %0, %1, %2;" : "=f"(extreme) : "f"(a), "f"(b));
        }
        return extreme;
#else
        return Ranking::beats(b, a) ? b : a;
#endif
    }
    POOLX_DETAIL_DEVICE T finish(float a, index_t /*count*/) const { return a; }
};

/// No kernel puts more than 2^12 taps in one accumulator, so 32 bits hold their sum with room to spare.
template <class T>
struct short_mean_reducer : mean_reducer<T> {
    using accumulator = std::int32_t;

    POOLX_DETAIL_DEVICE accumulator lift(const T& x) const { return detail::same_bits<storage_t<T>>(x); }

    using mean_reducer<T>::finish;
    POOLX_DETAIL_DEVICE T finish(accumulator sum, index_t count) const {
        // Only padding makes a count larger, and the mean is 0 either way.
        const int n = count < index_limit ? static_cast<int>(count) : static_cast<int>(index_limit);
        const int raised = (sum < 0 ? -sum : sum) + (this->rounding == poolx::rounding::toward_zero ? 0 : n / 2);
        // A little too small, so the estimate is the quotient or one less.
        int mean = static_cast<int>(static_cast<float>(raised) * (gpu::reciprocal_of(n) * (1 - 0x1p-20F)));
        int rest = raised - mean * n;
        mean += rest >= n ? 1 : 0;
        rest -= rest >= n ? n : 0;
        if (this->rounding == poolx::rounding::nearest_even && rest == 0 && n % 2 == 0) mean &= ~1;
        return detail::same_bits<T>(static_cast<storage_t<T>>(sum < 0 ? -mean : mean));
    }
};

/// The reducer itself, or one with the same results that costs a GPU less.
template <class Reducer>
auto tuned(const Reducer& reducer) {
    return detail::safe_from_overflow(reducer);
}
template <class T, bool Greatest>
    requires(short_float<T> || std::same_as<T, float>)
auto tuned(const extreme_reducer<T, ranking<Greatest, false>>& /*reducer*/) {
    return float_extreme_reducer<T, ranking<Greatest, false>>{};
}
template <class T>
    requires(integer<storage_t<T>> && sizeof(T) <= 2)
auto tuned(const mean_reducer<T>& reducer) {
    return short_mean_reducer<T>{reducer};
}

template <class Reducer>
inline constexpr bool is_extreme = false;
template <class T, class Ranking>
inline constexpr bool is_extreme<extreme_reducer<T, Ranking>> = true;
template <class T, class Ranking>
inline constexpr bool is_extreme<float_extreme_reducer<T, Ranking>> = true;

template <class Reducer>
struct reducer_fold {
    using accumulator = typename Reducer::accumulator;
    using total = typename Reducer::total;
    static constexpr bool commutative = Reducer::commutative;
    static constexpr bool idempotent = is_extreme<Reducer>;

    Reducer reducer;
    typename Reducer::result* target;

    reducer_fold from_tap(index_t /*first*/) const { return *this; }

    template <class T>
    POOLX_DETAIL_DEVICE accumulator lift(const T& x) const {
        gpu::require_device_reducer(reducer, x);
        return reducer.lift(x);
    }
    template <class A>
    POOLX_DETAIL_DEVICE A merge(const A& a, const A& b) const {
        return reducer.merge(a, b);
    }
    template <class A>
    POOLX_DETAIL_DEVICE A moved(const A& a, index_t /*taps*/) const {
        return a;
    }
    template <class A, int N>
    POOLX_DETAIL_DEVICE void write(int index, const packet<A, N>& results, index_t count) const {
        using result = typename Reducer::result;
        gpu::store(target + index,
                   gpu::each_lane([&](const A& a) -> result { return reducer.finish(a, count); }, results));
    }
};

template <class T, class Ranking, class Tap>
struct winner_fold {
    using number = std::conditional_t<(sizeof(Tap) > 4), std::uint64_t, std::uint32_t>;
    struct accumulator {
        storage_t<T> value;
        number tap;
    };
    using total = accumulator;
    static constexpr bool commutative = false;
    static constexpr bool idempotent = true;

    Tap* taps;
    /// May be null.
    T* maxima;
    number first_tap = 0;

    winner_fold from_tap(index_t first) const { return {taps, maxima, static_cast<number>(first)}; }

    POOLX_DETAIL_DEVICE accumulator lift(const T& x) const { return {detail::same_bits<storage_t<T>>(x), first_tap}; }
    POOLX_DETAIL_DEVICE accumulator merge(const accumulator& a, const accumulator& b) const {
        bool later = false;
        if constexpr (std::floating_point<storage_t<T>> && Ranking::greatest && !Ranking::skip_nan) {
            // Two comparisons, and no branch.
            later = !(b.value <= a.value) && !detail::is_nan(a.value);
        } else {
            later = Ranking::beats(b.value, a.value);
        }
        return {later ? b.value : a.value, later ? b.tap : a.tap};
    }
    POOLX_DETAIL_DEVICE accumulator moved(const accumulator& a, index_t by) const {
        return {a.value, a.tap + static_cast<number>(by)};
    }
    template <int N>
    POOLX_DETAIL_DEVICE void write(int index, const packet<accumulator, N>& winners, index_t /*count*/) const {
        gpu::store(taps + index, gpu::each_lane([](const accumulator& a) { return static_cast<Tap>(a.tap); }, winners));
        if (maxima == nullptr) return;
        gpu::store(maxima + index,
                   gpu::each_lane([](const accumulator& a) { return detail::same_bits<T>(a.value); }, winners));
    }
};

/// Lifts each lane as the given tap of its window.
template <class Fold, class T, int N>
POOLX_DETAIL_DEVICE auto lift_lanes(const Fold& fold, const packet<T, N>& values, index_t tap) {
    return gpu::each_lane([&](const T& x) { return fold.moved(fold.lift(x), tap); }, values);
}

template <class Fold, class A, int N>
POOLX_DETAIL_DEVICE packet<A, N> move_lanes(const Fold& fold, const packet<A, N>& a, index_t taps) {
    return gpu::each_lane([&](const A& each) { return fold.moved(each, taps); }, a);
}

template <class Fold, class A, int N>
POOLX_DETAIL_DEVICE packet<A, N> merge_lanes(const Fold& fold, const packet<A, N>& a, const packet<A, N>& b) {
    return gpu::each_lane([&](const A& first, const A& second) { return fold.merge(first, second); }, a, b);
}

} // namespace poolx::detail::gpu
