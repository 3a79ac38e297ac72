// The algebra of a reducer that is written for vectors too.
#pragma once

#include <poolx/cpu/kernels/algebras.hpp>
#include <poolx/cpu/simd/shuffles.hpp>
#include <poolx/reducers/custom.hpp>

namespace poolx::detail::host::inline POOLX_DETAIL_BUILD {

#ifdef POOLX_DETAIL_LANES

template <class User, class T, class State, class V = batch<accumulator_t<T>>,
          class States = typename state_layout<State>::template of<V>>
concept takes_lanes = requires(const User& user, const V& v, const States& states) {
    user.identity();
    { user.merge(states, states) } -> std::convertible_to<States>;
    requires(!requires(const T& x) { user.lift(x); }) || requires {
        { user.lift(v) } -> std::convertible_to<States>;
    };
};

/// A count is kept in a lane, so parts narrower than 32 bits cannot have a `finish`.
template <class User, class T, class State = typename custom_reducer<T, User>::accumulator>
concept written_for_lanes =
    has_lanes<T> && std::same_as<typename state_layout<State>::part, lane_t<accumulator_t<T>>> &&
    sizeof(State) <= most_identity_bytes &&
    (sizeof(accumulator_t<T>) >= 4 || !requires(const User& user, State a) { user.finish(a, index_t{1}); }) &&
    takes_lanes<User, T, State>;

template <class T, class User>
class custom_algebra {
    using reducer = custom_reducer<T, User>;
    using layout = state_layout<typename reducer::accumulator>;
    static constexpr std::size_t parts = layout::count;

public:
    using input = T;
    using state = accumulator_t<T>;
    using output = typename reducer::result;
    using chunk = typename reducer::accumulator;
    using vector = state_array<raw<state>, parts>;
    using count = sized_integer<sizeof(state), true>;
    static constexpr index_t lanes = lanes_of<state>;
    static constexpr bool finishes = requires(const User& user, chunk a) { user.finish(a, index_t{1}); };
    static constexpr index_t capacity = finishes ? std::numeric_limits<count>::max() : unlimited;
    static constexpr reducer_traits traits{.lanes = lanes,
                                           .state_bytes = sizeof(state),
                                           .state_parts = parts,
                                           .commutative = reducer::commutative,
                                           .has_identity = true,
                                           .input_fits_part = std::same_as<T, state>,
                                           .output_fits_part = std::same_as<output, state>,
                                           .divides = finishes};

    explicit custom_algebra(const void* op) : reducer_(*static_cast<const reducer*>(op)) {
#ifdef POOLX_DETAIL_AVX512
        // These masks convert to bool, so `if`, `?:` and std::max would take one branch for all lanes. With narrower
        // vectors they do not compile; select with px::choose instead.
        [[maybe_unused]] const auto must_compile = [this](const narrow_batch<state>& v) {
            const typename layout::template of<narrow_batch<state>> a = lifter().lift(v);
            return reducer_.merge(a, a);
        };
#endif
    }

    template <class Count>
    POOLX_DETAIL_INLINE vector lift(const T* from, Count n) const {
        return to_vector(lifter().lift(host::to_batch<state>(host::load_real_lanes<state>(from, n))));
    }
    template <class Count>
    POOLX_DETAIL_INLINE static vector load(const state* from, index_t part_distance, Count n) {
        return each_part<vector>([&](std::size_t i) POOLX_DETAIL_INLINED {
            return host::load_real_lanes<state>(from + static_cast<index_t>(i) * part_distance, n);
        });
    }
    template <class Count>
    POOLX_DETAIL_INLINE static void store(state* to, index_t part_distance, const vector& v, Count n,
                                          bool /*streamed*/) {
        POOLX_DETAIL_UNROLL
        for (std::size_t i = 0; i < parts; ++i)
            host::store_lanes<state>(to + static_cast<index_t>(i) * part_distance, v[i], n);
    }
    POOLX_DETAIL_INLINE static vector numbered(const vector& v, index_t /*number*/) { return v; }
    POOLX_DETAIL_INLINE vector merge(const vector& a, const vector& b) const {
        return to_vector(reducer_.merge(to_batches(a), to_batches(b)));
    }
    auto identity() const {
        const auto given = reducer_.user.identity();
        return each_part<state_array<state, parts>>(
            [&](std::size_t i) { return static_cast<state>(part_of(given, i)); });
    }
    vector identity_lanes() const {
        return each_part<vector>([all = identity()](std::size_t i) { return host::splat<state>(all[i]); });
    }

    POOLX_DETAIL_INLINE static raw<count> divisor(index_t n) { return host::splat(static_cast<count>(n)); }
    template <class Count>
    POOLX_DETAIL_INLINE static raw<count> divisors(index_t n, const count* counts, Count used) {
        return host::load_real_lanes<count>(counts, used) * static_cast<count>(n);
    }
    template <class Count>
    POOLX_DETAIL_INLINE void finish(output* to, void* /*beside*/, index_t /*offset*/, const vector& v,
                                    [[maybe_unused]] const raw<count>& counts, Count n, bool /*streamed*/) const {
        if constexpr (reducer::degree > 0) {
            const batch<state> taps = host::to_batch<state>(__builtin_convertvector(counts, raw<state>));
            host::store_lanes<state>(to, host::to_raw<state>(reducer_.user.value(to_batches(v), taps)), n);
        } else if constexpr (!finishes && std::same_as<output, std::array<state, 2>> &&
                             std::same_as<Count, all_lanes>) {
            host::store_lanes<state>(to->data(), host::interleaved<0>(v[0], v[1]), n);
            host::store_lanes<state>(to[lanes / 2].data(), host::interleaved<lanes / 2>(v[0], v[1]), n);
        } else if constexpr (finishes || array_state<chunk>) {
            finish_each(to, v, counts, n);
        } else {
            host::store_lanes<state>(to, v[0], n);
        }
    }
    [[gnu::noinline]] static void store_chunks(chunk* to, const vector v, index_t n) {
        for (index_t lane = 0; lane < n; ++lane)
            to[lane] = each_part<chunk>([&](std::size_t i) { return state{v[i][lane]}; });
    }
    static chunk total(const chunk& whole) { return whole; }

private:
    using batches = typename layout::template of<batch<state>>;

    POOLX_DETAIL_INLINE const typename reducer::base& lifter() const { return reducer_; }

    template <class Whole, class Part>
    POOLX_DETAIL_INLINE static Whole each_part(const Part& part) {
        return [&]<std::size_t... I>(std::index_sequence<I...>) POOLX_DETAIL_INLINED {
            if constexpr (array_state<Whole>) {
                return Whole{{part(I)...}};
            } else {
                return part(0);
            }
        }(std::make_index_sequence<parts>{});
    }
    template <class Whole>
    POOLX_DETAIL_INLINE static auto part_of(const Whole& whole, [[maybe_unused]] std::size_t i) {
        if constexpr (array_state<Whole>) {
            return whole[i];
        } else {
            return whole;
        }
    }
    POOLX_DETAIL_INLINE static batches to_batches(const vector& v) {
        return each_part<batches>([&](std::size_t i) POOLX_DETAIL_INLINED { return host::to_batch<state>(v[i]); });
    }
    POOLX_DETAIL_INLINE static vector to_vector(const batches& b) {
        return each_part<vector>([&](std::size_t i)
                                     POOLX_DETAIL_INLINED { return host::to_raw<state>(part_of(b, i)); });
    }

    /// A plain loop over local arrays, which the compiler vectorises where `finish` allows.
    template <class Count>
    [[gnu::noinline]] void finish_each(output* __restrict to, const vector v, const raw<count> counts, Count n) const {
        const auto values = host::as<state_array<state_array<state, lanes>, parts>>(v);
        const auto taps = host::as<state_array<count, lanes>>(counts);
        for (std::size_t lane = 0; lane < static_cast<std::size_t>(host::lane_count<lanes>(n)); ++lane) {
            to[lane] = reducer_.finish(
                each_part<chunk>([&](std::size_t i) POOLX_DETAIL_INLINED { return values[i][lane]; }), taps[lane]);
        }
    }

    const reducer& reducer_;
};

#endif

} // namespace poolx::detail::host::inline POOLX_DETAIL_BUILD
