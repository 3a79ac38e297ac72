// A winner is a state of two parts: a value and the number of its tap. Merging keeps the first of equals, so it is not
// commutative. Finishing writes the number, and the value beside it where that is wanted.
#pragma once

#include <poolx/cpu/kernels/algebras.hpp>
#include <poolx/reducers/custom.hpp>

namespace poolx::detail::host::inline POOLX_DETAIL_BUILD {

template <class T, class Ranking, class Tap>
struct scalar_winner_algebra {
    struct state {
        storage_t<T> value;
        index_t number;
    };
    using input = T;
    using output = Tap;
    using vector = state;
    static constexpr index_t capacity = unlimited;
    static constexpr reducer_traits traits{.state_bytes = sizeof(state), .numbered = true};

    explicit scalar_winner_algebra(const void* /*op*/) {}
    static state lift(const T* from, all_lanes /*count*/) { return {detail::same_bits<storage_t<T>>(*from), 0}; }
    static const state& load(const state* from, index_t /*part_distance*/, all_lanes /*count*/) { return *from; }
    static void store(state* to, index_t /*part_distance*/, const state& v, all_lanes /*count*/, bool /*streamed*/) {
        *to = v;
    }
    static state numbered(const state& v, index_t number) { return {v.value, v.number + number}; }
    static state merge(const state& a, const state& b) { return Ranking::beats(b.value, a.value) ? b : a; }
    static bool divisor(index_t /*n*/) { return false; }
    static void finish(Tap* to, void* values, index_t offset, const state& v, bool /*divisor*/, all_lanes /*count*/,
                       bool /*streamed*/) {
        *to = static_cast<Tap>(v.number);
        if (values != nullptr) static_cast<T*>(values)[offset] = detail::same_bits<T>(v.value);
    }
};

#ifdef POOLX_DETAIL_LANES

template <class T>
using winner_lane =
    std::conditional_t<floating<T>, accumulator_t<T>, std::conditional_t<(sizeof(T) < 4), std::int32_t, lane_t<T>>>;

template <class T, class Ranking, class Tap>
struct unordered_winner_algebra;

template <class T, class Ranking, class Tap>
struct winner_algebra {
    using unordered = unordered_winner_algebra<T, Ranking, Tap>;
    using input = T;
    using state = winner_lane<T>;
    using output = Tap;
    using number = sized_integer<sizeof(state), true>;
    struct vector {
        raw<state> values;
        raw<number> numbers;
    };
    static constexpr index_t capacity = std::numeric_limits<number>::max();
    static constexpr reducer_traits traits{.lanes = lanes_of<state>,
                                           .state_bytes = sizeof(state),
                                           .state_parts = 2,
                                           .has_identity = true,
                                           .input_fits_part = sizeof(T) == sizeof(state),
                                           .numbered = true,
                                           .orders_by_numbers = true,
                                           .fixes_nans = true};

    explicit winner_algebra(const void* /*op*/) {}

    template <class Count>
    POOLX_DETAIL_INLINE static vector lift(const T* from, Count n) {
        return {host::in_register(host::load_lanes<state>(from, n)), raw<number>{}};
    }
    template <class Count>
    POOLX_DETAIL_INLINE static vector load(const state* from, index_t part_distance, Count n) {
        return {host::load_lanes<state>(from, n), host::load_raw<number, lanes_of<state>>(from + part_distance, n)};
    }
    template <class Count>
    POOLX_DETAIL_INLINE static void store(state* to, index_t part_distance, const vector& v, Count n,
                                          bool /*streamed*/) {
        host::store_lanes<state>(to, v.values, n);
        host::store_raw<number, lanes_of<state>>(to + part_distance, v.numbers, n);
    }
    POOLX_DETAIL_INLINE static vector numbered(const vector& v, index_t tap_number) {
        return {v.values, v.numbers + static_cast<number>(tap_number)};
    }

    /// Padding has a negative number, and gives way even to a value that only ties with it.
    POOLX_DETAIL_INLINE static vector merge(const vector& a, const vector& b) {
        return chosen((host::beats<Ranking::greatest, Ranking::skip_nan>(b.values, a.values) | a.numbers) < 0, a, b);
    }
    POOLX_DETAIL_INLINE static vector merge_lifted(const vector& a, const vector& b) {
        return chosen(host::beats<Ranking::greatest, Ranking::skip_nan>(b.values, a.values), a, b);
    }

    static state_array<number, 2> identity() {
        return {static_cast<number>(extreme_algebra<state, Ranking>::identity()),
                std::numeric_limits<number>::lowest()};
    }
    POOLX_DETAIL_INLINE static bool divisor(index_t /*n*/) { return false; }
    template <class Count>
    POOLX_DETAIL_INLINE static void finish(Tap* to, void* values, index_t offset, const vector& v, bool /*divisor*/,
                                           Count n, bool /*streamed*/) {
        host::store_lanes<number>(to, v.numbers, n);
        if (values != nullptr) host::store_lanes<state>(static_cast<T*>(values) + offset, v.values, n);
    }

protected:
    template <class Mask>
    POOLX_DETAIL_INLINE static vector chosen(const Mask& second, const vector& a, const vector& b) {
        return {second ? b.values : a.values, second ? b.numbers : a.numbers};
    }
};

/// Of equals it keeps the lower number. Without a sign, that of padding is the highest.
template <class T, class Ranking, class Tap>
struct unordered_winner_algebra : winner_algebra<T, Ranking, Tap> {
    using base = winner_algebra<T, Ranking, Tap>;
    using typename base::vector;

    using base::base;

    POOLX_DETAIL_INLINE static vector merge(const vector& a, const vector& b) {
        using numbers = raw<std::make_unsigned_t<typename base::number>>;
        const auto beats = [](const vector& first, const vector& second) POOLX_DETAIL_INLINED {
            return host::beats<Ranking::greatest, Ranking::skip_nan>(first.values, second.values);
        };
        const auto is_earlier = host::as<numbers>(b.numbers) < host::as<numbers>(a.numbers);
        return base::chosen(beats(b, a) | (is_earlier & ~beats(a, b)), a, b);
    }
};

#endif

} // namespace poolx::detail::host::inline POOLX_DETAIL_BUILD
