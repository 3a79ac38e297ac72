// Fills the tables through which the engine reaches the kernels of a reducer and an element type.
#pragma once

#include <poolx/detail/cpu/kernels/modes.hpp>
#include <poolx/detail/cpu/kernels/moves.hpp>
#include <poolx/detail/cpu/kernels/selections.hpp>
#include <poolx/detail/cpu/kernels/winners.hpp>
#include <poolx/detail/ops/channel_ops.hpp>

namespace poolx::detail::inline POOLX_DETAIL_BUILD::host {

template <class Algebra>
void make_identity([[maybe_unused]] const void* op, [[maybe_unused]] void* state_parts) {
    if constexpr (Algebra::traits.has_identity) {
        const auto identity = Algebra(op).identity();
        static_assert(sizeof identity == Algebra::traits.state_bytes * Algebra::traits.state_parts);
        std::memcpy(state_parts, &identity, sizeof identity);
    }
}

template <class Algebra>
inline constexpr reducer_kernels kernels_of{Algebra::traits, &element_type_of<typename Algebra::state>,
                                            pool_sweep<Algebra>, make_identity<Algebra>, Algebra::capacity};

template <class Reducer, class Algebra>
void add_totals(const void* op, const void* states, index_t step, void* totals, index_t count, bool first) {
    using total = typename Reducer::total;
    const auto* from = static_cast<const typename Algebra::state*>(states);
    total* to = static_cast<total*>(totals);
    for (index_t j = 0; j < count; ++j) {
        const total more = static_cast<total>(Algebra::total(from[j * step]));
        to[j] = first ? more : static_cast<const Reducer*>(op)->merge(to[j], more);
    }
}

template <class Reducer>
void finish_totals(const void* op, const void* totals, void* results, index_t step, index_t count, index_t divisor) {
    for (index_t j = 0; j < count; ++j) {
        static_cast<typename Reducer::result*>(results)[j * step] =
            static_cast<const Reducer*>(op)->finish(static_cast<const typename Reducer::total*>(totals)[j], divisor);
    }
}

template <class Reducer, class Algebra>
inline constexpr total_kernels totals_of{&element_type_of<typename Reducer::total>, add_totals<Reducer, Algebra>,
                                         finish_totals<Reducer>};

/// The faster algebra serves windows within its capacity.
template <class Fastest, class Widest = Fastest>
struct algebra_choice {
    using fastest = Fastest;
    using widest = Widest;
};

template <class Reducer>
struct algebras_for : algebra_choice<scalar_algebra<Reducer>> {};

template <class T, class Ranking, class Tap>
struct winner_algebras : algebra_choice<scalar_winner_algebra<T, Ranking, Tap>> {};

/// Each window's value over its count, for the gradient of a mean.
template <class T>
struct share_reducer : adding_reducer<T, T, accumulator_t<T>> {
    using result = accumulator_t<T>;

    result finish(const result& value, index_t count) const {
        return count == 1 ? value : detail::divide_by_count(value, count);
    }
};

/// For kernels that take a whole window at once.
template <class T>
constexpr reducer_kernels whole_window_kernels(sweep_kernel* kernel, index_t lanes, index_t capacity, bool plain,
                                               bool numbered = false) {
    return {{.lanes = lanes,
             .state_bytes = sizeof(T),
             .commutative = true,
             .separable = false,
             .plain_input = plain,
             .plain_output = plain,
             .numbered = numbered},
            &element_type_of<T>,
            kernel,
            nullptr,
            capacity};
}

template <class T>
inline constexpr reducer_kernels sorted_modes = whole_window_kernels<T>(sort_for_modes<T>, 1, unlimited, true);

#ifdef POOLX_DETAIL_LANES

/// Comparing every pair of taps beats sorting them up to some hundred for each lane.
template <class T, class Lane>
inline constexpr reducer_kernels counted_modes = whole_window_kernels<T>(
    count_for_modes<T, Lane>, lanes_of<Lane>, sizeof(Lane) == 1 ? 126 : 128 * lanes_of<Lane>, true);

template <class T, class Fold>
inline constexpr reducer_kernels selection_kernels =
    whole_window_kernels<T>(merge_taps<Fold>, Fold::lanes, unlimited, false, true);

template <class T, class Ranking>
    requires has_lanes<storage_t<T>>
struct algebras_for<extreme_reducer<T, Ranking>> : algebra_choice<extreme_algebra<storage_t<T>, Ranking>> {};

template <class T, class Ranking, class Tap>
    requires has_lanes<storage_t<T>>
struct winner_algebras<T, Ranking, Tap>
    : algebra_choice<winner_algebra<storage_t<T>, Ranking, Tap>, scalar_winner_algebra<T, Ranking, Tap>> {};

template <class Reducer, bool Mean, class Stored = storage_t<typename Reducer::input>>
auto sum_algebras() {
    if constexpr (floating<Stored>) {
        return algebra_choice<float_sum_algebra<Stored, Stored, Mean>>{};
    } else if constexpr (sizeof(Stored) <= 2) {
        return algebra_choice<integer_sum_algebra<Reducer, 2 * sizeof(Stored), Mean>,
                              integer_sum_algebra<Reducer, 4 * sizeof(Stored), Mean>>{};
    } else if constexpr (sizeof(Stored) == 4 || !Mean) {
        return algebra_choice<integer_sum_algebra<Reducer, 8, Mean>>{};
    } else {
        return algebra_choice<scalar_algebra<Reducer>>{};
    }
}

template <class T>
    requires has_lanes<storage_t<T>>
struct algebras_for<sum_reducer<T>> : decltype(sum_algebras<sum_reducer<T>, false>()) {};

template <class T>
    requires has_lanes<storage_t<T>>
struct algebras_for<channel_reducer<T>> : decltype(sum_algebras<channel_reducer<T>, false>()) {};

template <class T>
    requires has_lanes<storage_t<T>>
struct algebras_for<mean_reducer<T>> : decltype(sum_algebras<mean_reducer<T>, true>()) {};

template <float_lanes T>
struct algebras_for<share_reducer<T>> : algebra_choice<float_sum_algebra<T, accumulator_t<T>, true>> {};

template <float_lanes T>
struct algebras_for<shares_sum_reducer<T>> : algebra_choice<float_sum_algebra<accumulator_t<T>, T, false>> {};

template <class User, class T, class V = batch<accumulator_t<T>>>
concept written_for_lanes = requires(const User& user, const V& v) {
    user.identity();
    { user.merge(v, v) } -> std::convertible_to<V>;
    requires(!requires(const T& x) { user.lift(x); }) || requires {
        { user.lift(v) } -> std::convertible_to<V>;
    };
};

// A count is kept in a lane, so states narrower than 32 bits cannot have a `finish`.
template <has_lanes T, class User>
    requires std::same_as<typename custom_reducer<T, User>::accumulator, lane_t<accumulator_t<T>>> &&
             (sizeof(accumulator_t<T>) >= 4 || !requires(const User& user, T a) { user.finish(a, index_t{1}); }) &&
             written_for_lanes<User, T>
struct algebras_for<custom_reducer<T, User>> : algebra_choice<custom_algebra<T, User>> {};

#endif

} // namespace poolx::detail::inline POOLX_DETAIL_BUILD::host
