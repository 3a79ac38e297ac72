// Fills the tables through which the engine reaches the kernels of each key.
#pragma once

#include <poolx/cpu/kernels/bins.hpp>
#include <poolx/cpu/kernels/custom_algebra.hpp>
#include <poolx/cpu/kernels/follow.hpp>
#include <poolx/cpu/kernels/global_fold.hpp>
#include <poolx/cpu/kernels/keys.hpp>
#include <poolx/cpu/kernels/maps.hpp>
#include <poolx/cpu/kernels/modes.hpp>
#include <poolx/cpu/kernels/moves.hpp>
#include <poolx/cpu/kernels/plane_slide.hpp>
#include <poolx/cpu/kernels/quantiles.hpp>
#include <poolx/cpu/kernels/resample.hpp>
#include <poolx/cpu/kernels/row_slide.hpp>
#include <poolx/cpu/kernels/scans.hpp>
#include <poolx/cpu/kernels/selections.hpp>
#include <poolx/cpu/kernels/weighted_fold.hpp>
#include <poolx/cpu/kernels/winners.hpp>

namespace poolx::detail::host::inline POOLX_DETAIL_BUILD {

template <class Algebra>
void pool_sweep(const sweep& s, const sweep_memory& memory, traffic& shared) {
    if constexpr (Algebra::traits.merges_dearly()) {
        if (s.scans != scanning::none)
            return (s.lifts ? scan_taps<Algebra, true> : scan_taps<Algebra, false>)(s, memory, shared);
    }
    if constexpr (Algebra::traits.orders_by_numbers) {
        if (s.is_unordered)
            return host::merge_placed<pooling_fold<typename Algebra::unordered, false>>(s, memory, shared);
    }
    if constexpr (!Algebra::traits.plain_input) {
        if (s.lifts) return host::merge_taps<pooling_fold<Algebra, true>>(s, memory, shared);
    }
    host::merge_taps<pooling_fold<Algebra, false>>(s, memory, shared);
}

template <class Algebra>
void make_identity([[maybe_unused]] const void* op, [[maybe_unused]] void* state_parts) {
    if constexpr (Algebra::traits.has_identity) {
        const auto identity = Algebra(op).identity();
        static_assert(sizeof identity == Algebra::traits.state_bytes * Algebra::traits.state_parts);
        std::memcpy(state_parts, &identity, sizeof identity);
    }
}

template <class Algebra, bool InOnePass = false>
inline constexpr reducer_kernels kernels_of = [] {
    reducer_kernels all{Algebra::traits, &element_type_of<typename Algebra::state>, pool_sweep<Algebra>,
                        make_identity<Algebra>, Algebra::capacity};
#ifdef POOLX_DETAIL_LANES
    if constexpr (InOnePass && requires { requires Algebra::is_one_vector; }) {
        all.folds = fold_globally<Algebra>;
        all.merges_bins = merge_bins<Algebra>;
        if constexpr (Algebra::slides) {
            all.slides = slide_rows<Algebra, no_chain<Algebra>>;
            all.slides_planes = slide_planes<Algebra, no_chain<Algebra>>;
        }
    }
#endif
    return all;
}();

template <class Reducer, class Algebra>
void add_totals(const void* op, const void* states, index_t step, void* totals, index_t count, bool first) {
    using total = typename Reducer::total;
    const auto* from = static_cast<const typename Algebra::chunk*>(states);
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

#ifdef POOLX_DETAIL_LANES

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
struct algebras_for<wrapping_sum_reducer<T>> : decltype(sum_algebras<wrapping_sum_reducer<T>, false>()) {};

template <class T>
    requires has_lanes<storage_t<T>>
struct algebras_for<mean_reducer<T>> : decltype(sum_algebras<mean_reducer<T>, true>()) {};

template <float_lanes T>
struct algebras_for<share_reducer<T>> : algebra_choice<float_sum_algebra<T, accumulator_t<T>, true>> {};

template <float_lanes T>
struct algebras_for<shares_sum_reducer<T>> : algebra_choice<float_sum_algebra<accumulator_t<T>, T, false>> {};

template <class T, class User>
    requires written_for_lanes<User, T>
struct algebras_for<custom_reducer<T, User>> : algebra_choice<custom_algebra<T, User>> {};

#endif

template <class Reducer>
constexpr reduction_kernels make_table(key::reduction<Reducer> /*key*/) {
    using widest = typename algebras_for<Reducer>::widest;
    using fastest = typename algebras_for<Reducer>::fastest;
    using chunked = std::conditional_t<(fastest::capacity >= longest_chunk), fastest, widest>;
    constexpr const reducer_kernels& widest_kernels = kernels_of<widest, std::same_as<widest, fastest>>;
    return {kernels_of<fastest, true>,
            widest_kernels,
            element_type_of<typename Reducer::result>,
            std::same_as<chunked, fastest> ? kernels_of<fastest, true> : widest_kernels,
            element_type_of<typename chunked::chunk>,
            element_type_of<typename Reducer::total>,
            add_totals<Reducer, chunked>,
            finish_totals<Reducer>};
}

template <class Reducer>
constexpr reducer_kernels make_table(key::passes<Reducer> /*key*/) {
    return kernels_of<typename algebras_for<Reducer>::widest>;
}

template <class T, class Ranking, class Tap>
constexpr winner_kernels make_table(key::winners<T, Ranking, Tap> /*key*/) {
    using algebras = winner_algebras<T, Ranking, Tap>;
    return {kernels_of<typename algebras::fastest>,
            kernels_of<typename algebras::widest>,
            element_type_of<Tap>,
            element_type_of<T>,
            [](const void* challenger, const void* best) {
                return Ranking::beats(*static_cast<const T*>(challenger), *static_cast<const T*>(best));
            },
            [](const void* tap, index_t amount, void* sum) {
                *static_cast<Tap*>(sum) = static_cast<Tap>(*static_cast<const Tap*>(tap) + static_cast<Tap>(amount));
            }};
}

template <class T, sweep_kernel* Kernel, index_t Lanes, index_t Capacity>
inline constexpr reducer_kernels whole_window_kernels{{.lanes = Lanes,
                                                       .state_bytes = sizeof(T),
                                                       .commutative = true,
                                                       .separable = false,
                                                       .plain_input = true,
                                                       .plain_output = true,
                                                       .halves_all = true},
                                                      &element_type_of<T>,
                                                      Kernel,
                                                      nullptr,
                                                      Capacity};

/// A lane also holds a count of taps. Comparing every pair of taps beats sorting them up to some hundred for each lane.
template <class T, bool Modes>
constexpr ranking_kernels make_ranking_table() {
    const reducer_kernels* sorted = nullptr;
    if constexpr (Modes) {
        sorted = &whole_window_kernels<T, sort_for_modes<T>, 1, unlimited>;
    } else {
        sorted = &whole_window_kernels<T, partition_for_quantiles<T>, 1, unlimited>;
    }
#ifdef POOLX_DETAIL_LANES
    if constexpr (has_lanes<T>) {
        const auto in_lanes = []<class Lane>(Lane /*lane*/) {
            constexpr index_t lanes = lanes_of<Lane>;
            constexpr index_t capacity = sizeof(Lane) == 1 ? 126 : Modes ? 128 * lanes : 16384;
            if constexpr (Modes) {
                return &whole_window_kernels<T, count_for_modes<T, Lane>, lanes, capacity>;
            } else {
                return &whole_window_kernels<T, select_quantiles<T, Lane>, lanes, capacity>;
            }
        };
        using lane = accumulator_t<T>;
        return {{in_lanes(lane{}), in_lanes(std::conditional_t < sizeof(T) == 1, std::int16_t, lane > {}), sorted}};
    }
#endif
    return {{sorted, sorted, sorted}};
}

template <class T>
constexpr ranking_kernels make_table(key::modes<T> /*key*/) {
    return make_ranking_table<T, true>();
}

template <class T>
constexpr ranking_kernels make_table(key::quantiles<T> /*key*/) {
    ranking_kernels table = make_ranking_table<T, false>();
    if constexpr (short_float<T>) {
        table.format = {true, true, std::numeric_limits<T>::infinity().bits()};
    } else if constexpr (fits_lanes<T> && floating<T>) {
        table.format = {true, true, float_bits<T>::infinity};
    } else {
        table.format = {fits_lanes<T>, std::is_signed_v<T>};
    }
    return table;
}

template <class T, class Tap, bool Overwrite>
constexpr follow_kernels make_table(key::scatter<T, Tap, Overwrite> /*key*/) {
    follow_kernel* const run = scatter<T, Tap, Overwrite>;
    return follow_kernels{run};
}

template <class F, class T, class... From>
constexpr map_kernels make_table(key::map<F, T, From...> /*key*/) {
    return {map_strip<F, T, From...>, is_lane_function<F, T, From...>};
}

template <class T>
constexpr element_type make_table(key::element<T> /*key*/) {
    return describe_element<T>();
}

template <index_t Sources = 1>
constexpr byte_kernels make_table(key::bytes /*key*/) {
    return describe_bytes<Sources>();
}

#ifdef POOLX_DETAIL_LANES

/// The kernels of a fold whose taps have numbers.
template <class T, class Fold>
constexpr reducer_kernels make_fold_table(sweep_kernel* kernel = merge_taps<Fold>) {
    return {{.lanes = Fold::lanes,
             .state_bytes = sizeof(T),
             .commutative = true,
             .separable = Fold::separable,
             .plain_input = Fold::separable,
             .plain_output = Fold::separable,
             .numbered = true,
             .weighted = Fold::separable,
             .fixes_nans = !Fold::separable},
            &element_type_of<T>,
            kernel,
            nullptr,
            unlimited};
}

template <class T, class Tap>
constexpr reducer_kernels make_table(key::gather<T, Tap> /*key*/) {
    return make_fold_table<T, routing_fold<T, Tap>>();
}

template <class T>
constexpr reducer_kernels make_table(key::ties<T> /*key*/) {
    return make_fold_table<T, tying_fold<T>>();
}

template <class T>
constexpr reducer_kernels make_table(key::weighted<T, true> /*key*/) {
    reducer_kernels table = make_fold_table<T, weighted_fold<T, false>>(weighted_sweep<T>);
    table.traits.normalises = true;
    return table;
}

template <class T>
constexpr reducer_kernels make_table(key::weighted<T, false> /*key*/) {
    reducer_kernels table = make_fold_table<T, product_fold<T>>();
    table.traits.has_identity = true;
    table.make_identity = [](const void* /*op*/, void* state) { std::memset(state, 0, sizeof(T)); };
    return table;
}

template <class T, combining How>
constexpr resampling_kernels make_table(key::resampled<T, How> /*key*/) {
    return {resample_wide<T, How>, resample_narrow<T, How>, lanes_of<T>, sizeof(T)};
}

#endif

template <class Key>
inline constexpr typename Key::table table_of = host::make_table(Key{});

} // namespace poolx::detail::host::inline POOLX_DETAIL_BUILD
