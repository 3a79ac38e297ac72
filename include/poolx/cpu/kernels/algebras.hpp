// The reducers as `pooling_fold` uses them: on a vector of states at a time.
#pragma once

#include <poolx/cpu/simd/lane_ops.hpp>
#include <poolx/reducers/reducers.hpp>

#include <limits>

namespace poolx::detail::host::inline POOLX_DETAIL_BUILD {

inline constexpr index_t unlimited = std::numeric_limits<index_t>::max();
/// A float counts exactly up to here.
inline constexpr index_t float_capacity = index_t{1} << 24;

/// Any reducer, one element at a time.
template <class Reducer>
struct scalar_algebra {
    using input = typename Reducer::input;
    using state = typename Reducer::accumulator;
    using output = typename Reducer::result;
    using vector = state;
    using chunk = state;
    static constexpr index_t capacity = std::same_as<state, typename Reducer::total> ? unlimited : float_capacity;
    static constexpr reducer_traits traits{
        .state_bytes = sizeof(state), .commutative = Reducer::commutative, .divides = true};
    static constexpr bool adds = std::floating_point<state> && std::same_as<Reducer, shares_sum_reducer<output>>;

    const Reducer& reducer;

    explicit scalar_algebra(const void* op) : reducer(*static_cast<const Reducer*>(op)) {}
    state lift(const input* from, all_lanes /*count*/) const { return reducer.lift(*from); }
    const state& load(const state* from, index_t /*part_distance*/, all_lanes /*count*/) const { return *from; }
    void store(state* to, index_t /*part_distance*/, const state& v, all_lanes /*count*/, bool /*streamed*/) const {
        *to = v;
    }
    const state& numbered(const state& v, index_t /*number*/) const { return v; }
    state merge(const state& a, const state& b) const { return reducer.merge(a, b); }
    index_t divisor(index_t n) const { return n; }
    void finish(output* to, void* /*beside*/, index_t /*offset*/, const state& v, index_t n, all_lanes /*count*/,
                bool /*streamed*/) const {
        *to = reducer.finish(v, n);
    }
    static auto total(const state& v) { return static_cast<typename Reducer::total>(v); }
};

#ifdef POOLX_DETAIL_LANES

template <class Input, class State, class Output>
struct lane_algebra {
    using input = Input;
    using state = State;
    using output = Output;
    using vector = raw<State>;
    using chunk = State;
    using count = sized_integer<sizeof(State), true>;
    static constexpr index_t capacity = unlimited;
    static constexpr index_t lanes = lanes_of<State>;
    static constexpr bool is_one_vector = true;
    /// Sliding kernels double the time to compile, so the types that images and networks seldom have do without.
    static constexpr bool slides = floating<Input> || sizeof(Input) <= 2;

    template <class Count>
    POOLX_DETAIL_INLINE static vector lift(const Input* from, Count n) {
        return host::load_lanes<State>(from, n);
    }
    template <class Count>
    POOLX_DETAIL_INLINE static vector load(const State* from, index_t /*part_distance*/, Count n) {
        return host::load_lanes<State>(from, n);
    }
    template <class Count>
    POOLX_DETAIL_INLINE static void store(State* to, index_t /*part_distance*/, const vector& v, Count n,
                                          bool streamed) {
        host::store_lanes<State>(to, v, n, streamed);
    }
    POOLX_DETAIL_INLINE static vector numbered(const vector& v, index_t /*number*/) { return v; }
    POOLX_DETAIL_INLINE static bool divisor(index_t /*n*/) { return false; }
    /// What `finish` writes, where that has the type of a state.
    POOLX_DETAIL_INLINE static vector result(const vector& v, bool /*divisor*/) { return v; }
    template <class Count>
    POOLX_DETAIL_INLINE static void finish(Output* to, void* /*beside*/, index_t /*offset*/, const vector& v,
                                           bool /*divisor*/, Count n, bool streamed) {
        host::store_lanes<State>(to, v, n, streamed);
    }
    static State total(State v) { return v; }
};

template <class Algebra, class V>
POOLX_DETAIL_INLINE V merge_all(const V& only) {
    return only;
}

/// Three at a time, which some algebras do in fewer instructions.
template <class Algebra, class V, class... More>
POOLX_DETAIL_INLINE V merge_all(const V& a, const V& b, const More&... more) {
    if constexpr (sizeof...(More) > 0 && requires { Algebra::merge(a, b, b); }) {
        return [&](const V& c, const auto&... rest)
                   POOLX_DETAIL_INLINED { return host::merge_all<Algebra>(Algebra::merge(a, b, c), rest...); }(more...);
    } else {
        return host::merge_all<Algebra>(Algebra::merge(a, b), more...);
    }
}

/// Merges tap(each)(i) into v[i], for each from `next` to `end`, two at a time.
template <class Algebra, class V, std::size_t Vectors, class Place, class Tap>
POOLX_DETAIL_INLINE void merge_each(V (&v)[Vectors], Place next, Place end, const Tap& tap) {
    constexpr auto vectors = static_cast<index_t>(Vectors);
    for (; end - next > 1; next += 2) {
        const auto a = tap(next);
        const auto b = tap(next + 1);
        POOLX_DETAIL_UNROLL
        for (index_t i = 0; i < vectors; ++i) v[i] = host::merge_all<Algebra>(v[i], a(i), b(i));
    }
    if (next == end) return;
    const auto a = tap(next);
    POOLX_DETAIL_UNROLL
    for (index_t i = 0; i < vectors; ++i) v[i] = Algebra::merge(v[i], a(i));
}

template <class Algebra>
POOLX_DETAIL_INLINE typename Algebra::vector identity_lanes() {
    return host::as<typename Algebra::vector>(host::splat(Algebra::identity()));
}

/// v, where the mask is all ones.
template <class Algebra, class V, class Mask>
POOLX_DETAIL_INLINE V or_identity(const V& v, const Mask& mask) {
    if (Algebra::identity() == 0) return host::as<V>(host::as<Mask>(v) & mask);
    return mask < 0 ? v : host::identity_lanes<Algebra>();
}

/// Max and min.
template <class T, class Ranking>
struct extreme_algebra : lane_algebra<lane_t<T>, lane_t<T>, lane_t<T>> {
    using state = lane_t<T>;
    using vector = raw<state>;
    static constexpr bool greatest = Ranking::greatest;
    static constexpr bool slides = !Ranking::skip_nan && extreme_algebra::lane_algebra::slides;
    static constexpr reducer_traits traits{.lanes = lanes_of<state>,
                                           .state_bytes = sizeof(state),
                                           .commutative = true,
                                           .has_identity = true,
                                           .plain_input = true,
                                           .plain_output = true,
                                           .idempotent = true,
                                           .fixes_nans = true};

    explicit extreme_algebra(const void* /*op*/) {}

    POOLX_DETAIL_INLINE static vector merge(const vector& a, const vector& b) {
        if constexpr (std::integral<state>) {
            return host::extreme_or_first<greatest>(a, b);
        } else if constexpr (Ranking::skip_nan) {
            return host::is_number(a) ? host::extreme_or_first<greatest>(a, b) : b;
        } else {
            const vector later = host::in_register(b);
            return host::extreme_or_nan<greatest>(a, later, later, later);
        }
    }
    POOLX_DETAIL_INLINE static vector merge(const vector& a, const vector& b, const vector& c)
        requires(std::floating_point<state> && !Ranking::skip_nan)
    {
        const vector second = host::in_register(b);
        const vector third = host::in_register(c);
        return host::extreme_or_nan<greatest>(a, second, third, host::extreme_or_first<greatest>(second, third));
    }

    static auto identity() {
        if constexpr (std::floating_point<state> && Ranking::skip_nan) {
            return float_bits<state>::nan;
        } else {
            return bound_bits<state, !greatest>;
        }
    }
    static T total(state v) { return static_cast<T>(v); }
};

/// 16-bit floats are compared as integer keys, twice as many to a vector as floats.
template <short_float T, class Ranking>
struct extreme_algebra<T, Ranking> : extreme_algebra<std::int16_t, Ranking> {
    using base = extreme_algebra<std::int16_t, Ranking>;
    using vector = raw<std::int16_t>;
    static constexpr reducer_traits traits{.lanes = lanes_of<std::int16_t>,
                                           .state_bytes = 2,
                                           .commutative = true,
                                           .has_identity = true,
                                           .input_fits_part = true,
                                           .output_fits_part = true,
                                           .idempotent = true,
                                           .fixes_nans = true};

    using base::base;

    template <class Count>
    POOLX_DETAIL_INLINE static vector lift(const std::int16_t* from, Count n) {
        return rotated(flip_negatives(host::load_lanes<std::int16_t>(from, n)), nan_rotation);
    }
    template <class Count>
    POOLX_DETAIL_INLINE static void finish(std::int16_t* to, void* /*beside*/, index_t /*offset*/, const vector& v,
                                           bool /*divisor*/, Count n, bool streamed) {
        host::store_lanes<std::int16_t>(to, flip_negatives(rotated(v, -nan_rotation)), n, streamed);
    }
    static T total(std::int16_t key) {
        return T::from_bits(static_cast<std::uint16_t>(flip_negatives(rotated(host::splat(key), -nan_rotation))[0]));
    }

private:
    POOLX_DETAIL_INLINE static vector flip_negatives(const vector& v) { return v ^ ((v >> 15) & 0x7fff); }
    POOLX_DETAIL_INLINE static vector rotated(const vector& v, int by) {
        return host::as<vector>(host::as<raw<std::uint16_t>>(v) + static_cast<std::uint16_t>(by));
    }

    /// NaNs lie beyond both infinities. Adding this wraps them all round to the end where they win, or lose.
    static constexpr int nans = (1 << (std::numeric_limits<T>::digits - 1)) - 1;
    static constexpr int nan_rotation = Ranking::greatest != Ranking::skip_nan ? -nans : nans;
};

/// Sums and means of floating-point values.
template <class Input, class Output, bool Mean, class State = accumulator_t<Input>>
struct float_sum_algebra : lane_algebra<Input, State, Output> {
    using vector = raw<State>;
    using count = sized_integer<sizeof(State), true>;
    static constexpr index_t capacity = std::same_as<State, float> ? float_capacity : unlimited;
    static constexpr reducer_traits traits{.lanes = lanes_of<State>,
                                           .state_bytes = sizeof(State),
                                           .commutative = true,
                                           .has_identity = true,
                                           .plain_input = std::same_as<Input, State>,
                                           .plain_output = std::same_as<Output, State> && !Mean,
                                           .output_fits_part = std::same_as<Output, State> && Mean,
                                           .divides = Mean,
                                           .fixes_nans = true};

    explicit float_sum_algebra(const void* /*op*/) {}

    POOLX_DETAIL_INLINE static vector merge(const vector& a, const vector& b) { return host::ordered_sum(a, b); }
    static constexpr bool adds = true;
    static State identity() { return 0; }

    POOLX_DETAIL_INLINE static divider<vector> divisor(index_t n) {
        return divider<vector>(host::splat(static_cast<State>(n)));
    }
    template <class Count>
    POOLX_DETAIL_INLINE static divider<vector> divisors(index_t n, const count* counts, Count used) {
        return divider<vector>(host::load_real_lanes<State>(counts, used) * static_cast<State>(n));
    }
    POOLX_DETAIL_INLINE static vector result(const vector& sum, const divider<vector>& divide) {
        return Mean ? divide(sum) : sum;
    }
    template <class Count>
    POOLX_DETAIL_INLINE static void finish(Output* to, void* /*beside*/, index_t /*offset*/, const vector& sum,
                                           const divider<vector>& divide, Count n, bool streamed) {
        host::store_lanes<State>(to, result(sum, divide), n, streamed);
    }
    static double total(State sum) { return sum; }
};

/// Sums and exact means of integers, in lanes just wide enough.
template <class Reducer, std::size_t StateBytes, bool Mean, class Stored = storage_t<typename Reducer::input>>
struct integer_sum_algebra : lane_algebra<lane_t<Stored>, sized_integer<StateBytes, true>, typename Reducer::result> {
    using state = sized_integer<StateBytes, true>;
    using vector = raw<state>;
    using bits = raw<sized_integer<StateBytes, false>>;
    using real = std::conditional_t<StateBytes == 8, double, float>;
    static constexpr bool slides = Mean && sizeof(Stored) <= 2;
    /// A 64-bit sum may wrap.
    static constexpr index_t capacity =
        StateBytes == 8 && !Mean ? unlimited : index_t{1} << (8 * (StateBytes - sizeof(Stored)) - 1);
    static constexpr reducer_traits traits{.lanes = lanes_of<state>,
                                           .state_bytes = StateBytes,
                                           .commutative = true,
                                           .has_identity = true,
                                           .plain_input = sizeof(Stored) == StateBytes,
                                           .divides = Mean,
                                           .fixes_nans = true};

    struct quotient {
        vector count;
        /// Added first, so that rounding down gives the nearest.
        vector half;
        /// The lowest bit, where a tie goes to the even neighbour.
        vector tie_bit;
        std::conditional_t<StateBytes == 2, vector, raw<real>> reciprocal;
    };

    poolx::rounding rounding = poolx::rounding::toward_zero;

    explicit integer_sum_algebra([[maybe_unused]] const void* op) {
        if constexpr (Mean) rounding = static_cast<const Reducer*>(op)->rounding;
    }

    POOLX_DETAIL_INLINE static vector merge(const vector& a, const vector& b) {
        return host::as<vector>(host::as<bits>(a) + host::as<bits>(b));
    }
    static state identity() { return 0; }

    POOLX_DETAIL_INLINE quotient divisor(index_t n) const { return prepared(host::splat(static_cast<state>(n))); }
    template <class Count>
    POOLX_DETAIL_INLINE quotient divisors(index_t n, const state* counts, Count used) const {
        return prepared(host::load_real_lanes<state>(counts, used) * static_cast<state>(n));
    }

    template <class Count>
    POOLX_DETAIL_INLINE static void finish(typename Reducer::result* to, void* /*beside*/, index_t /*offset*/,
                                           vector sum, const quotient& q, Count n, bool /*streamed*/) {
        if constexpr (Mean && std::is_signed_v<Stored>) {
            const vector negative = sum < 0;
            sum = (divided((sum ^ negative) - negative, q) ^ negative) - negative;
        } else if constexpr (Mean) {
            sum = divided(sum, q);
        }
        host::store_lanes<state>(to, sum, n);
    }
    static auto total(state sum) { return static_cast<typename Reducer::total>(sum); }

private:
    POOLX_DETAIL_INLINE quotient prepared(const vector& counts) const {
        quotient q{counts, {}, {}, {}};
        if constexpr (Mean) {
            if (rounding != poolx::rounding::toward_zero) q.half = counts >> 1;
            if (rounding == poolx::rounding::nearest_even) q.tie_bit = ~counts & 1;
            // A little too small, so that an estimate is never too large, even where division is approximate.
            if constexpr (StateBytes == 2) {
                const bits low = host::as<bits>(scaled_reciprocals(host::as<raw<std::int32_t>>(counts) & 0xffff));
                q.reciprocal = host::as<vector>(
                    low | host::as<bits>(scaled_reciprocals(host::as<raw<std::int32_t>>(counts) >> 16) << 16));
            } else {
                constexpr auto nearly_one = static_cast<real>(StateBytes == 8 ? 1 - 0x1p-40 : 1 - 0x1p-19);
                q.reciprocal = nearly_one / __builtin_convertvector(counts, raw<real>);
            }
        }
        return q;
    }

    POOLX_DETAIL_INLINE static raw<std::uint32_t> scaled_reciprocals(const raw<std::int32_t>& counts) {
        return host::as<raw<std::uint32_t>>(
            __builtin_convertvector(65535.0F / __builtin_convertvector(counts, raw<float>), raw<std::int32_t>));
    }

    /// The estimate is the quotient or one less, and the remainder tells which.
    POOLX_DETAIL_INLINE static vector divided(const vector& magnitude, const quotient& q) {
        const vector sum = magnitude + q.half;
        vector estimate;
        if constexpr (StateBytes == 2) {
            estimate = host::multiply_high_unsigned(sum, q.reciprocal);
        } else {
            estimate = __builtin_convertvector(__builtin_convertvector(sum, raw<real>) * q.reciprocal, vector);
        }
        const vector rest = sum - estimate * q.count;
        const vector too_small = rest >= q.count;
        const vector ties = rest == (too_small & q.count);
        return (estimate - too_small) & ~(ties & q.tie_bit);
    }
};

#endif

} // namespace poolx::detail::host::inline POOLX_DETAIL_BUILD
