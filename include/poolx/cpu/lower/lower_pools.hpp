// Lowers the ops with one result for each window.
#pragma once

#include <poolx/cpu/lower/lower_maps.hpp>
#include <poolx/kinds/rank.hpp>
#include <poolx/reducers/statistics.hpp>

namespace poolx::detail::host::inline POOLX_DETAIL_BUILD {

/// In blocks, which the compiler vectorises.
template <class T>
bool all_finite(const void* first, index_t count) {
    constexpr index_t block = 64;
    const T* values = static_cast<const T*>(first);
    int spoilt = 0;
    index_t j = 0;
    for (; j + block <= count; j += block) {
        for (index_t i = 0; i < block; ++i) spoilt |= detail::is_finite(values[j + i]) ? 0 : 1;
    }
    for (; j < count; ++j) spoilt |= detail::is_finite(values[j]) ? 0 : 1;
    return spoilt == 0;
}

/// Adds Add(steps, call, x), and where that overflows, the same on shrunken values.
template <class T, int Degree, step& Add(pipeline&, const pool_call&, step&)>
step& add_safe_from_overflow(pipeline& steps, const pool_call& call, step& x) {
    const auto shrunken = [](pipeline& again, const void* kept, step* const* operands) -> step& {
        static constexpr shrink_fn<T> shrink{};
        static constexpr grow_fn<T, Degree> grow{};
        step& small = host::add_function<T>(again, "shrink", shrink, typed<T>{*operands[0]});
        return host::add_function<T>(again, "grow", grow,
                                     typed<T>{Add(again, *static_cast<const pool_call*>(kept), small)});
    };
    return host::with_rescue(steps, Add(steps, call, x), {shrunken, &host::keep(steps, call), all_finite<T>, true},
                             {&x});
}

template <class Reducer>
step& add_plain_pool(pipeline& steps, const pool_call& call, step& x) {
    return host::add_reduction(steps, call, host::kernels<key::reduction<Reducer>>(), x);
}

/// The reducer and the windows must outlive the pipeline.
template <class Reducer>
step& add_pool(pipeline& steps, pool_call call, const Reducer& reducer, step& x) {
    using shared = std::remove_cvref_t<decltype(host::canonical(reducer))>;
    if constexpr (std::same_as<shared, Reducer>) {
        call.op = &reducer;
    } else {
        call.op = &host::keep(steps, host::canonical(reducer));
    }
    const bool is_users = has_lanes<typename Reducer::input> && is_custom<Reducer>;
    call.why_one_at_a_time = is_users ? "its reducer is not written for vectors; see docs/extending.md" : no_vectors;
    if constexpr (may_overflow<shared>) {
        return host::add_safe_from_overflow<typename shared::input, shared::degree, add_plain_pool<shared>>(steps, call,
                                                                                                            x);
    } else {
        return host::add_plain_pool<shared>(steps, call, x);
    }
}

template <class Reducer, class L, class T>
step& lower_op(pipeline& steps, const pool_op<Reducer, L>& op, typed<T> x, const loading_kernel* loading = nullptr) {
    const char* name = std::same_as<Reducer, wrapping_sum_reducer<T>> ? "broadcast or channel sum" : "pool";
    return host::add_pool(steps,
                          {name, op.windows.axes, nullptr, op.count_padding, direction::pooled, nullptr, loading},
                          op.reducer, x.s);
}

/// A plain sum of powers, and the reducer itself wherever that leaves its range.
template <class T, class L>
step& lower_op(pipeline& steps, const pool_op<norm_reducer<T>, L>& op, typed<T> x) {
    const auto scaled = [](pipeline& again, const void* kept, step* const* operands) -> step& {
        const auto& norm = *static_cast<const pool_op<norm_reducer<T>, L>*>(kept);
        return host::add_plain_pool<norm_reducer<T>>(
            again, {"norm", norm.windows.axes, &norm.reducer, false, direction::pooled, "its exponent is large"},
            *operands[0]);
    };
    const double p = op.reducer.p;
    const pool_call call{"pool", op.windows.axes};
    step* const operand = &x.s;
    if (p > most_quick_exponent) return scaled(steps, &op, &operand);
    static constexpr sum_reducer<T> sum{};
    step& powers = host::add_function<T>(steps, "powers", host::keep(steps, norm_fn<norm_term_fn>{{{}, p}}), x);
    const norm_fn<norm_root_fn> root{{{}, 1 / p, static_cast<double>(op.windows.tap_count())}};
    step& roots = host::add_function<T>(steps, "roots", host::keep(steps, root),
                                        typed<T>{host::add_pool(steps, call, sum, powers)});
    return host::with_rescue(steps, roots, {scaled, &op, all_finite<T>, false}, {operand});
}

inline pool_call call_of(const char* name, const axis_geometry* windows, const void* op = nullptr,
                         direction way = direction::pooled) {
    return {name, windows, op, false, way, no_vectors};
}

template <class Ranking, class Tap, class L, class T>
step& lower_op(pipeline& steps, const winner_op<Ranking, Tap, L>& op, typed<T> x) {
    using winners = key::winners<canonical_t<storage_t<T>>, Ranking, canonical_t<Tap>>;
    return host::add_winners(steps, call_of("winners", op.windows.axes), host::kernels<winners>(), x.s);
}

template <class T, class L>
step& lower_op(pipeline& steps, const mode_op<T, L>& op, typed<T> x, std::span<const double> mask = {}) {
    using shared = canonical_t<T>;
    const void* rule = &op.rule;
    if constexpr (!std::same_as<shared, T>)
        rule = &host::keep(
            steps, mode_rule<shared>{static_cast<shared>(op.rule.ignored), op.rule.ignores, op.rule.first_wins});
    pool_call call = call_of("mode", op.windows.axes, rule);
    call.mask = mask;
    call.takes_taps_in_order = op.rule.first_wins;
    return host::add_ranking(steps, call, host::kernels<key::modes<shared>>(), x.s);
}

template <class T, class L>
step& lower_op(pipeline& steps, const quantile_op<T, L>& op, typed<T> x, std::span<const double> mask = {}) {
    pool_call call = call_of("quantile", op.windows.axes, &op.rule);
    call.mask = mask;
    return host::add_ranking(steps, call, host::kernels<key::quantiles<canonical_t<T>>>(), x.s);
}

template <class T, class L, class Tap>
step& lower_op(pipeline& steps, const gather_op<T, L>& op, typed<Tap> taps, typed<T> v) {
    return host::add_pick(steps, {host::element_of<T>(), op.windows.axes, pick<T, Tap>}, host::keep_element<T>(steps),
                          taps.s, v.s);
}

template <class L, class Tap>
step& lower_op(pipeline& steps, const tap_to_index_op<L>& op, typed<Tap> taps) {
    return host::add_positions(steps, {host::element_of<index_t>(), op.windows.axes, locate_taps<Tap>},
                               host::to_dims(detail::spatial_strides<L>(op.windows.input()), 0), taps.s);
}

template <class L, class Index>
step& lower_op(pipeline& steps, const index_to_tap_op<L>& op, typed<Index> indices) {
    for (const axis_geometry& g : op.windows.axes) {
        if (g.span() > g.input)
            return host::add_each_element(steps, "its windows span more than the input", op, indices);
    }
    return host::add_tap_numbers(steps, {host::element_of<std::uint64_t>(), op.windows.axes, number_positions<Index>},
                                 host::to_dims(detail::spatial_strides<L>(op.windows.input()), 0), indices.s);
}

} // namespace poolx::detail::host::inline POOLX_DETAIL_BUILD
