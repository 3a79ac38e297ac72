// Reducers as the pooling kernels use them: on a vector of `lanes` states at a time.
//
// An algebra has
//   input, state, output, lanes, traits
//   total(state)      the reducer's type for the partial results of a long window
//   capacity          the most taps that a state can take
// and, if it has more than one lane,
//   lift(input*, count), merge(a, b), identity()
//   finished(v, n, columns, count), or in a pass of its own finish(output*, v, n, columns, count)
// where the divisor is n, times each lane's column unless those are null.
#pragma once

#include <poolx/detail/cpu/lane_ops.hpp>
#include <poolx/detail/ops/maps.hpp>
#include <poolx/detail/ops/reducers.hpp>

#include <bit>

namespace poolx::detail::inline POOLX_DETAIL_BUILD::host {

enum class finishing : std::uint8_t { none, in_registers, in_own_pass };

struct algebra_traits {
    index_t lanes = 1;
    bool commutative = false;
    /// Merging a tap twice does no harm.
    bool idempotent = false;
    /// `finish` uses its divisor.
    bool counts = false;
    /// `lift` only copies.
    bool plain_input = false;
    finishing finish = finishing::in_registers;
    /// `lift` also takes a vector of the bias.
    bool takes_bias = false;
};

/// The most elements behind an axis that is pooled `across`, in vectors: their sums stay in the first-level cache.
inline constexpr index_t widest_group_vectors = 16384 / vector_bytes;

inline constexpr index_t unlimited = std::numeric_limits<index_t>::max();
/// A float counts exactly up to here.
inline constexpr index_t float_capacity = index_t{1} << 24;

template <class Reducer>
struct scalar_algebra {
    using input = typename Reducer::input;
    using state = typename Reducer::accumulator;
    using output = typename Reducer::result;
    static constexpr index_t lanes = 1;
    static constexpr index_t capacity = std::same_as<state, typename Reducer::total> ? unlimited : float_capacity;
    static constexpr algebra_traits traits{.commutative = Reducer::commutative, .counts = true};

    Reducer reducer;

    typename Reducer::total total(const state& v) const { return static_cast<typename Reducer::total>(v); }
};

template <class... Algebras>
struct algebra_list {};

/// The algebras for a reducer, in order of rising capacity. Each is made from the reducer.
template <class Reducer>
struct algebras_for {
    using type = algebra_list<scalar_algebra<Reducer>>;
};

/// Each window's value over its count, for the gradient of a mean.
template <class T>
struct share_reducer : adding_reducer<T, T, accumulator_t<T>> {
    using result = accumulator_t<T>;
    result finish(const result& value, index_t count) const {
        return count == 1 ? value : detail::divide_by_count(value, count);
    }
};

#ifdef POOLX_DETAIL_LANES

template <class Input, class State, class Output>
struct lane_algebra {
    using input = Input;
    using state = State;
    using output = Output;
    using vector = batch<State>;
    static constexpr index_t lanes = lanes_of<State>;

    template <class Count>
    POOLX_DETAIL_INLINE vector lift(const Input* from, Count count) const {
        return host::load_lanes<State>(from, count);
    }

    template <class Count>
    POOLX_DETAIL_INLINE static vector divisors(index_t n, const State* columns, Count count) {
        const vector common(static_cast<State>(n));
        if (columns == nullptr) return common;
        // Lanes past the count must not divide by zero.
        if constexpr (std::same_as<Count, all_lanes>) {
            return common * host::load_lanes<State>(columns);
        } else {
            return host::first_lanes(common * host::load_lanes<State>(columns, count), count, common);
        }
    }
};

/// Max and min. 16-bit floats are compared as integer keys, twice as many to a vector as floats.
template <class T, class Ranking>
struct extreme_algebra : lane_algebra<T, std::conditional_t<short_float<T>, std::int16_t, lane_t<T>>, T> {
    using lifting = extreme_algebra;
    using merging = extreme_algebra;
    using state = typename extreme_algebra::state;
    using vector = batch<state>;
    static constexpr bool keyed = short_float<T>;
    static constexpr index_t capacity = unlimited;
    static constexpr algebra_traits traits{lanes_of<state>, true,   true,
                                           false,           !keyed, keyed ? finishing::in_registers : finishing::none};

    template <class Element>
    explicit extreme_algebra(const extreme_reducer<Element, Ranking>& /*reducer*/) {}

    template <class Count>
    POOLX_DETAIL_INLINE vector lift(const T* from, Count count) const {
        const vector v = host::load_lanes<state>(from, count);
        if constexpr (keyed) return flip_negatives(v) + vector(nan_rotation());
        return v;
    }

    POOLX_DETAIL_INLINE vector merge(const vector& a, const vector& b) const {
        if constexpr (std::integral<state>) {
            return Ranking::greatest ? xsimd::max(a, b) : xsimd::min(a, b);
        } else if constexpr (Ranking::skip_nan) {
            return xsimd::select((Ranking::greatest ? a < b : b < a) | xsimd::isnan(a), b, a);
        } else {
            return host::extreme_or_nan<Ranking::greatest>(a, b);
        }
    }

    POOLX_DETAIL_INLINE vector merge(const vector& a, const vector& b, const vector& c) const
        requires(std::floating_point<state> && !Ranking::skip_nan)
    {
        return host::extreme_or_nan<Ranking::greatest>(a, b, c);
    }

    template <class Count>
    POOLX_DETAIL_INLINE vector finished(const vector& v, index_t /*n*/, const state* /*columns*/,
                                        Count /*count*/) const {
        if constexpr (keyed) return flip_negatives(v - vector(nan_rotation()));
        return v;
    }

    state identity() const {
        using limits = std::numeric_limits<state>;
        if constexpr (std::integral<state>) return Ranking::greatest ? limits::lowest() : limits::max();
        if constexpr (Ranking::skip_nan) return limits::quiet_NaN();
        return static_cast<state>(Ranking::greatest ? -limits::infinity() : limits::infinity());
    }

    T total(state v) const {
        if constexpr (!keyed) return static_cast<T>(v);
        T value{};
        host::store_lanes(&value, finished(vector(v), 1, nullptr, all_lanes{}), index_t{1});
        return value;
    }

private:
    POOLX_DETAIL_INLINE static vector flip_negatives(const vector& v) { return v ^ ((v >> 15) & vector(0x7fff)); }

    /// NaNs lie beyond both infinities. Adding this wraps them all round to the end where they win, or lose.
    static constexpr state nan_rotation() {
        constexpr int nans = 0x7fff - std::numeric_limits<T>::infinity().bits();
        return Ranking::greatest != Ranking::skip_nan ? -nans : nans;
    }
};

/// Sums and means of floating-point values.
template <class Input, class Output, bool Mean, class State = accumulator_t<Input>>
struct float_sum_algebra : lane_algebra<Input, State, Output> {
    using lifting = float_sum_algebra;
    using merging = float_sum_algebra;
    using vector = batch<State>;
    static constexpr index_t capacity = std::same_as<State, float> ? float_capacity : unlimited;
    static constexpr algebra_traits traits{lanes_of<State>,
                                           true,
                                           false,
                                           Mean,
                                           std::same_as<Input, State>,
                                           std::same_as<Output, State> && !Mean ? finishing::none
                                                                                : finishing::in_registers};

    template <class Reducer>
    explicit float_sum_algebra(const Reducer& /*reducer*/) {}

    POOLX_DETAIL_INLINE vector merge(const vector& a, const vector& b) const { return a + b; }

    template <class Count>
    POOLX_DETAIL_INLINE vector finished(const vector& sum, index_t n, const State* columns, Count count) const {
        return Mean ? host::exact_quotient(sum, this->divisors(n, columns, count)) : sum;
    }

    State identity() const { return -State{}; }
    double total(State sum) const { return sum; }
};

template <class Input, class State>
struct integer_adder : lane_algebra<Input, State, State> {
    static constexpr algebra_traits traits{.finish = finishing::none};

    POOLX_DETAIL_INLINE batch<State> merge(const batch<State>& a, const batch<State>& b) const { return a + b; }
    State identity() const { return 0; }
};

/// Sums and exact means of integers, in lanes just wide enough.
template <class Reducer, std::size_t StateBytes, bool Mean, class Stored = storage_t<typename Reducer::input>>
struct integer_sum_algebra : integer_adder<lane_t<Stored>, sized_integer<StateBytes, true>> {
    using state = sized_integer<StateBytes, true>;
    using output = typename Reducer::result;
    using lifting = integer_adder<lane_t<Stored>, state>;
    using merging = integer_adder<state, state>;
    using vector = batch<state>;
    /// A 64-bit sum may wrap. A mean is divided in floating point, where it must be exact.
    static constexpr index_t capacity = StateBytes < 8 ? index_t{1} << (8 * (StateBytes - sizeof(Stored)) - 1)
                                        : Mean         ? index_t{1} << (52 - 8 * sizeof(Stored))
                                                       : unlimited;
    static constexpr algebra_traits traits{lanes_of<state>,       true, false, Mean, sizeof(Stored) == StateBytes,
                                           finishing::in_own_pass};

    poolx::rounding rounding = poolx::rounding::toward_zero;

    explicit integer_sum_algebra(const Reducer& reducer) {
        if constexpr (Mean) rounding = reducer.rounding;
    }

    operator merging() const
        requires(!std::same_as<merging, lifting>)
    {
        return {};
    }

    template <class Count>
    POOLX_DETAIL_INLINE void finish(output* to, vector sum, index_t n, const state* columns, Count count) const {
        if constexpr (Mean) {
            const bool shifts = columns == nullptr && (n & (n - 1)) == 0;
            const vector magnitude =
                mean(std::is_signed_v<Stored> ? xsimd::abs(sum) : sum, this->divisors(n, columns, count),
                     shifts ? std::countr_zero(static_cast<std::uint64_t>(n)) : -1);
            sum = std::is_signed_v<Stored> ? xsimd::select(sum < vector(0), -magnitude, magnitude) : magnitude;
        }
        host::store_lanes(to, sum, count);
    }

    typename Reducer::total total(state sum) const { return static_cast<typename Reducer::total>(sum); }

private:
    /// `shift` is negative unless all counts are 2 to its power.
    POOLX_DETAIL_INLINE vector mean(vector sum, const vector& counts, int shift) const {
        if (rounding != poolx::rounding::toward_zero) sum += counts >> 1;
        const vector quotient = shift >= 0 ? sum >> shift : divide(sum, counts);
        if (rounding != poolx::rounding::nearest_even) return quotient;
        // Only an even count can tie, and a tie has just been rounded up.
        return xsimd::select(quotient * counts == sum, quotient & (counts | vector(-2)), quotient);
    }

    [[gnu::noinline]] static vector divide(vector sums, vector counts) {
        using real = std::conditional_t<StateBytes == 2, float, double>;
        const raw<state> numerators = host::to_raw(sums);
        const raw<state> denominators = host::to_raw(counts);
        raw<state> quotients{};
        for (index_t lane = 0; lane < lanes_of<state>; ++lane) {
            // Unused lanes hold anything, so keep them in range.
            const state numerator =
                numerators[lane] & static_cast<state>(std::numeric_limits<state>::max() >> (StateBytes == 8 ? 10 : 0));
            quotients[lane] = static_cast<state>(static_cast<real>(numerator) / static_cast<real>(denominators[lane]));
        }
        return host::to_batch<state>(quotients);
    }
};

/// A user's reducer that is written for vectors too.
template <class T, class User, class State = accumulator_t<T>>
struct custom_algebra : lane_algebra<T, State, typename custom_reducer<T, User>::result> {
    using lifting = custom_algebra;
    using merging = custom_algebra;
    using vector = batch<State>;
    static constexpr index_t capacity = unlimited;
    static constexpr bool finishes = requires(const User& user, State a) { user.finish(a, index_t{1}); };
    static constexpr algebra_traits traits{
        lanes_of<State>, custom_reducer<T, User>::commutative, false, finishes, false, finishing::in_own_pass};

    custom_reducer<T, User> reducer;

    explicit custom_algebra(const custom_reducer<T, User>& adapted) : reducer(adapted) {
#ifdef POOLX_DETAIL_AVX512
        // These masks convert to bool, so `if`, `?:` and std::max would take one branch for all lanes. With narrower
        // vectors they do not compile; select with px::choose instead.
        using narrow = xsimd::batch<State, xsimd::sse4_1>;
        [[maybe_unused]] const auto must_compile = [this](const narrow& v) {
            return reducer.merge(reducer.lift(v), v);
        };
#endif
    }

    template <class Count>
    POOLX_DETAIL_INLINE vector lift(const T* from, Count count) const {
        return reducer.lift(host::load_lanes<State>(from, count));
    }

    POOLX_DETAIL_INLINE vector merge(const vector& a, const vector& b) const { return reducer.merge(a, b); }

    template <class Count>
    POOLX_DETAIL_INLINE void finish(typename custom_algebra::output* to, const vector& v, [[maybe_unused]] index_t n,
                                    [[maybe_unused]] const State* columns, Count count) const {
        if constexpr (finishes) {
            const raw<State> states = host::to_raw(v);
            for (index_t lane = 0; lane < host::lane_count<lanes_of<State>>(count); ++lane) {
                const index_t column = columns == nullptr ? 1 : static_cast<index_t>(columns[lane]);
                to[lane] = reducer.finish(State{states[lane]}, n * column);
            }
        } else {
            host::store_lanes(to, v, count);
        }
    }

    State identity() const { return static_cast<State>(reducer.user.identity()); }
    State total(State v) const { return v; }
};

template <class T, class Ranking>
    requires has_lanes<storage_t<T>>
struct algebras_for<extreme_reducer<T, Ranking>> {
    using type = algebra_list<extreme_algebra<storage_t<T>, Ranking>>;
};

template <class Reducer, bool Mean, class Stored = storage_t<typename Reducer::input>>
auto sum_algebras() {
    if constexpr (floating<Stored>) {
        return algebra_list<float_sum_algebra<Stored, Stored, Mean>>{};
    } else if constexpr (sizeof(Stored) <= 2) {
        return algebra_list<integer_sum_algebra<Reducer, 2 * sizeof(Stored), Mean>,
                            integer_sum_algebra<Reducer, 4 * sizeof(Stored), Mean>>{};
    } else if constexpr (sizeof(Stored) == 4 || !Mean) {
        return algebra_list<integer_sum_algebra<Reducer, 8, Mean>>{};
    } else {
        return algebra_list<scalar_algebra<Reducer>>{};
    }
}

template <class T>
    requires has_lanes<storage_t<T>>
struct algebras_for<sum_reducer<T>> {
    using type = decltype(sum_algebras<sum_reducer<T>, false>());
};

template <class T>
    requires has_lanes<storage_t<T>>
struct algebras_for<mean_reducer<T>> {
    using type = decltype(sum_algebras<mean_reducer<T>, true>());
};

template <float_lanes T>
struct algebras_for<share_reducer<T>> {
    using type = algebra_list<float_sum_algebra<T, accumulator_t<T>, true>>;
};

template <float_lanes T>
struct algebras_for<shares_sum_reducer<T>> {
    using type = algebra_list<float_sum_algebra<accumulator_t<T>, T, false>>;
};

template <class User, class T, class V = batch<accumulator_t<T>>>
concept written_for_lanes = requires(const User& user, const V& v) {
    user.identity();
    { user.merge(v, v) } -> std::convertible_to<V>;
    requires(!requires(const T& x) { user.lift(x); }) || requires {
        { user.lift(v) } -> std::convertible_to<V>;
    };
};

// A column's count is kept in a state, so states narrower than 32 bits cannot have a `finish`.
template <has_lanes T, class User>
    requires std::same_as<typename custom_reducer<T, User>::accumulator, lane_t<accumulator_t<T>>> &&
             (sizeof(accumulator_t<T>) >= 4 || !requires(const User& user, T a) { user.finish(a, index_t{1}); }) &&
             written_for_lanes<User, T>
struct algebras_for<custom_reducer<T, User>> {
    using type = algebra_list<custom_algebra<T, User>>;
};

#endif

} // namespace poolx::detail::inline POOLX_DETAIL_BUILD::host
