// Lowers the ops that carry each window's value back to the input's positions.
#pragma once

#include <poolx/cpu/lower/lower_pools.hpp>

namespace poolx::detail::host::inline POOLX_DETAIL_BUILD {

/// Divides each window's value first, so that spreading only adds.
template <class T>
step& add_spread(graph& steps, const axis_geometry* windows, bool mean, bool count_padding, typed<T> dy) {
    using share = accumulator_t<T>;
    static constexpr share_reducer<T> divide{};
    static constexpr shares_sum_reducer<T> add{};
    step& shares =
        mean ? host::add_passes(steps, {"shares", windows, &divide, count_padding, direction::counted, no_vectors},
                                host::kernels<key::passes<share_reducer<T>>>(), host::element_of<share>(), {&dy.s})
             : host::add_cast<share>(steps, dy).s;
    return host::add_passes(steps, call_of("spread", windows, &add, direction::spread),
                            host::kernels<key::passes<shares_sum_reducer<T>>>(), host::element_of<T>(), {&shares});
}

template <class T, class L>
step& lower_op(graph& steps, const spread_op<T, L>& op, typed<T> dy) {
    return host::add_spread(steps, op.windows.axes, op.mean, op.count_padding, dy);
}

template <class T, class L, bool Overwrite, class Tap>
step& lower_op(graph& steps, const route_op<T, L, Overwrite>& op, typed<Tap> taps, typed<T> dy) {
    using sum = typename route_op<T, L, Overwrite>::accumulator;
    using gather = key::gather<T, Tap>;
    if constexpr (!Overwrite && (is_compiled<gather> || (float_lanes<T> && sizeof(Tap) <= sizeof(sum)))) {
        const reducer_kernels& table = host::kernels<gather>();
        if (host::gathering_pays(L::rank, op.windows.axes, table.traits.lanes))
            return host::add_passes(steps, call_of("gather", op.windows.axes, nullptr, direction::spread), table,
                                    host::element_of<T>(), {&dy.s, &taps.s});
    }
    const follow_terms terms{host::element_of<sum>(), op.windows.axes,
                             host::kernels<key::scatter<T, Tap, Overwrite>>().run};
    return host::add_cast<T>(steps,
                             typed<sum>{host::add_scatter(steps, terms, host::keep_element<sum>(steps), taps.s, dy.s)})
        .s;
}

template <class T, class L>
step& lower_op(graph& steps, const ties_op<T, L>& op, typed<T> x, typed<T> maxima, typed<T> dy) {
    if constexpr (is_compiled<key::ties<T>> || float_lanes<T>) {
        return host::add_passes(steps, call_of("ties", op.windows.axes, &op.tolerance, direction::spread),
                                host::kernels<key::ties<T>>(), host::element_of<T>(), {&dy.s, &maxima.s, &x.s});
    } else {
        return host::add_each_element(steps, "ties", no_vectors, op, x, maxima, dy);
    }
}

/// A spread between two maps, and the op's own formula wherever those leave their range.
template <class T, class L>
step& lower_op(graph& steps, const norm_grad_op<T, L>& op, typed<T> x, typed<T> norms, typed<T> dy) {
    const auto by_ratios = [](graph& again, const void* kept, step* const* operands) -> step& {
        return host::add_each_element(again, "gradient of a norm", "its exponent is large",
                                      *static_cast<const norm_grad_op<T, L>*>(kept), typed<T>{*operands[0]},
                                      typed<T>{*operands[1]}, typed<T>{*operands[2]});
    };
    const std::initializer_list<step*> operands{&x.s, &norms.s, &dy.s};
    if (!detail::is_finite(op.p) || op.p > most_quick_exponent) return by_ratios(steps, &op, operands.begin());
    const typed<T> factors{
        host::add_function<T>(steps, "factors", host::keep(steps, norm_fn<norm_factor_fn>{{{}, op.p - 1}}), norms, dy)};
    const typed<T> sums{host::add_spread(steps, op.windows.axes, false, false, factors)};
    step& slopes =
        host::add_function<T>(steps, "slopes", host::keep(steps, norm_fn<norm_slope_fn>{{{}, op.p - 1}}), x, sums);
    return host::with_rescue(steps, slopes, {by_ratios, &op, all_finite<T>, false}, operands);
}

} // namespace poolx::detail::host::inline POOLX_DETAIL_BUILD
