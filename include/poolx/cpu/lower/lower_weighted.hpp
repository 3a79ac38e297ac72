// Lowers the weighted mean or sum, and its transpose.
#pragma once

#include <poolx/cpu/lower/lower_pools.hpp>
#include <poolx/kinds/weighted.hpp>

namespace poolx::detail::host::inline POOLX_DETAIL_BUILD {

template <class T, bool Mean>
concept has_weighted_kernels = is_compiled<key::weighted<T, Mean>> || has_lanes<T>;

template <class T, bool Mean>
step& add_weighted(pipeline& steps, const pool_call& call, step& x) {
    return host::add_passes(steps, call, host::kernels<key::weighted<T, Mean>>(), host::element_of<T>(), {&x});
}

template <class Op>
pool_call weighted_call(pipeline& steps, const char* name, const Op& op, direction way, step& table,
                        bool empty_is_nan) {
    const auto length = static_cast<std::size_t>(op.template region<1>({}).extents[0]);
    const weighting terms{{static_cast<const double*>(host::first_of_tensor(table)), length}, empty_is_nan};
    return call_of(name, op.windows.axes, &host::keep(steps, terms), way);
}

template <class T, class L, bool Mean>
step& lower_op(pipeline& steps, const weighted_op<T, L, Mean>& op, typed<T> x, typed<weight_t<T>> table) {
    if constexpr (has_weighted_kernels<T, Mean>) {
        const pool_call call =
            host::weighted_call(steps, op.facts().name, op, direction::pooled, table.s, detail::is_nan(op.value));
        if constexpr (Mean) {
            return host::add_safe_from_overflow<T, 1, add_weighted<T, true>>(steps, call, x.s);
        } else {
            return host::add_weighted<T, false>(steps, call, x.s);
        }
    } else {
        return host::add_each_element(steps, no_vectors, op, x, table);
    }
}

template <class T, class L, bool Mean>
step& lower_op(pipeline& steps, const weighted_spread_op<T, L, Mean>& op, typed<T> dy, typed<weight_t<T>> table) {
    if constexpr (has_weighted_kernels<T, Mean>) {
        return host::add_weighted<T, Mean>(
            steps, host::weighted_call(steps, "weighted spread", op, direction::spread, table.s, false), dy.s);
    } else {
        return host::add_each_element(steps, no_vectors, op, dy, table);
    }
}

} // namespace poolx::detail::host::inline POOLX_DETAIL_BUILD
