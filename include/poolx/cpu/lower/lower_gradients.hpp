// Lowers the ops that carry each window's value back to the input's positions.
#pragma once

#include <poolx/cpu/lower/lower_pools.hpp>
#include <poolx/kinds/pairwise.hpp>

namespace poolx::detail::host::inline POOLX_DETAIL_BUILD {

/// At stride 1, the windows that cover a position are a window themselves. Turns short ones into those, which can
/// slide.
inline bool try_mirroring(std::span<axis_geometry> windows) {
    for (axis_geometry& g : windows) {
        if (g.stride > 1 || g.dilation > 1 || g.adaptive || g.size > most_carried + 1 || g.input == 0) return false;
        g = {g.output, g.input, g.size, 1, 1, g.size - 1 - g.before, g.size - 1 - g.after};
    }
    return true;
}

/// Divides each window's value first, so that spreading only adds.
template <class T, std::size_t R>
step& add_spread(pipeline& steps, const geometry<R>& all, bool mean, bool count_padding, typed<T> dy) {
    const axis_geometry* windows = all.axes;
    using share = accumulator_t<T>;
    static constexpr share_reducer<T> divide{};
    static constexpr shares_sum_reducer<T> add{};
    step& shares =
        mean ? host::add_passes(steps, {"shares", windows, &divide, count_padding, direction::counted, no_vectors},
                                host::kernels<key::passes<share_reducer<T>>>(), host::element_of<share>(), {&dy.s})
             : host::add_cast<share>(steps, dy).s;
    dims follows = same_axes<most_axes>();
    bool is_broadcast = std::same_as<share, T>;
    for (std::size_t axis = 0; axis < R; ++axis) {
        const axis_geometry& g = windows[axis];
        if (g.pools()) follows[axis] = no_axis;
        is_broadcast = is_broadcast && (g.pools() ? g.output == 1 && g.taps(0).count == g.input : g.output == g.input);
    }
    if (is_broadcast) return host::add_reindex(steps, {"broadcast", R, host::to_dims(all.input(), 1), follows}, shares);
    if constexpr (std::floating_point<T> && has_lanes<T>) {
        static constexpr sum_reducer<T> sum{};
        if (geometry<R> mirrored = all; host::try_mirroring(mirrored.axes))
            return host::add_pool(steps, {"spread", host::keep(steps, mirrored).axes}, sum, shares);
    }
    return host::add_passes(steps, call_of("spread", windows, &add, direction::spread),
                            host::kernels<key::passes<shares_sum_reducer<T>>>(), host::element_of<T>(), {&shares});
}

template <class T, class L>
step& lower_op(pipeline& steps, const spread_op<T, L>& op, typed<T> dy) {
    return host::add_spread(steps, op.windows, op.mean, op.count_padding, dy);
}

template <bool Overwrite, class T, class Tap>
typed<deposited_t<T, Overwrite>> add_deposits(pipeline& steps, const axis_geometry* windows, typed<Tap> taps,
                                              typed<T> dy) {
    using sum = deposited_t<T, Overwrite>;
    const follow_terms terms{host::element_of<sum>(), windows, host::kernels<key::scatter<T, Tap, Overwrite>>().run};
    return {host::add_scatter(steps, terms, host::keep_element<sum>(steps), taps.s, dy.s)};
}

template <class T, class L, bool Overwrite, class Tap>
step& lower_op(pipeline& steps, const scatter_op<T, L, Overwrite>& op, typed<Tap> taps, typed<T> dy) {
    using sum = deposited_t<T, Overwrite>;
    using gather = key::gather<T, Tap>;
    if constexpr (!Overwrite && (is_compiled<gather> || (float_lanes<T> && sizeof(Tap) <= sizeof(sum)))) {
        const reducer_kernels& table = host::kernels<gather>();
        if (host::gathering_pays(steps, L::rank, op.windows.axes, table.traits.lanes))
            return host::add_passes(steps, call_of("gather", op.windows.axes, nullptr, direction::spread), table,
                                    host::element_of<T>(), {&dy.s, &taps.s});
    }
    if constexpr (!Overwrite && std::same_as<sum, float> && sizeof(Tap) > 1) {
        if (op.windows.most_readers() > most_unblocked_readers) {
            const typed<double> wide = host::add_cast<double>(steps, dy);
            return host::add_cast<T>(steps, host::add_deposits<false>(steps, op.windows.axes, taps, wide)).s;
        }
    }
    return host::add_cast<T>(steps, host::add_deposits<Overwrite>(steps, op.windows.axes, taps, dy)).s;
}

template <class T, class L>
step& lower_op(pipeline& steps, const pairwise_op<tie_term, T, L, true>& op, typed<T> x, typed<T> maxima, typed<T> dy) {
    if constexpr (is_compiled<key::ties<T>> || float_lanes<T>) {
        return host::add_passes(steps, call_of("ties", op.windows.axes, &op.term.tolerance, direction::spread),
                                host::kernels<key::ties<T>>(), host::element_of<T>(), {&dy.s, &maxima.s, &x.s});
    } else {
        return host::add_each_element(steps, no_vectors, op, x, maxima, dy);
    }
}

/// A spread between two maps, and the op's own formula wherever those leave their range.
template <class T, class L>
step& lower_op(pipeline& steps, const pairwise_op<ratio_term, T, L, true>& op, typed<T> x, typed<T> norms,
               typed<T> dy) {
    const auto by_ratios = [](pipeline& again, const void* kept, step* const* operands) -> step& {
        return host::add_each_element(again, "its exponent is large, or it is of the second order",
                                      *static_cast<const pairwise_op<ratio_term, T, L, true>*>(kept),
                                      typed<T>{*operands[0]}, typed<T>{*operands[1]}, typed<T>{*operands[2]});
    };
    const std::initializer_list<step*> operands{&x.s, &norms.s, &dy.s};
    const double exponent = op.term.exponent;
    if (op.term.divisions > 0 || exponent >= most_quick_exponent) return by_ratios(steps, &op, operands.begin());
    const typed<T> factors{
        host::add_function<T>(steps, "factors", host::keep(steps, norm_fn<norm_factor_fn>{{{}, exponent}}), norms, dy)};
    const typed<T> sums{host::add_spread(steps, op.windows, false, false, factors)};
    step& slopes =
        host::add_function<T>(steps, "slopes", host::keep(steps, norm_fn<norm_slope_fn>{{{}, exponent}}), x, sums);
    return host::with_rescue(steps, slopes, {by_ratios, &op, all_finite<T>, false}, operands);
}

} // namespace poolx::detail::host::inline POOLX_DETAIL_BUILD
