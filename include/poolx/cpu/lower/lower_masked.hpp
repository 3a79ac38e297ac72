// Lowers the ops on footprints.
#pragma once

#include <poolx/cpu/lower/lower_pools.hpp>
#include <poolx/kinds/masked.hpp>

namespace poolx::detail::host::inline POOLX_DETAIL_BUILD {

/// The steps hold the whole box that a window spans, which must be small and not mostly gaps.
template <std::size_t R>
bool is_compact(const geometry<R>& windows) {
    double cells = 1;
    for (const axis_geometry& g : windows.axes) cells *= static_cast<double>(g.span());
    return detail::volume(windows.output()) > 0 && cells <= 0x1p20 &&
           cells <= 4096 + 16 * static_cast<double>(windows.tap_count());
}

template <class L>
POOLX_DETAIL_BOOKKEEPING std::span<const double> mask_of(pipeline& steps, const geometry<L::rank>& windows,
                                                         const run_list& runs, const step& list) {
    const index_t count = windows.tap_count();
    auto* const mask =
        static_cast<double*>(host::take_bytes(steps, count * static_cast<index_t>(sizeof(double)), alignof(double)));
    std::fill_n(mask, count, 0.0);
    const placed_view<index_t, 1> listed(static_cast<const std::byte*>(host::first_of_tensor(list)), {1}, {});
    for (index_t run = 0; run < runs.count; ++run) {
        shape<L::rank> tap;
        const index_t length = runs.read<L>(listed, run, windows, tap);
        std::fill_n(mask + detail::dot(tap, detail::dense_strides(windows.sizes())), length, 1.0);
    }
    return {mask, mask + count};
}

template <class Op, class T>
step& lower_op(pipeline& steps, const masked_op<Op>& op, typed<T> x, typed<index_t> list) {
    const auto mask = [&] { return host::mask_of<layout_of<Op>>(steps, op.windows, op.runs, list.s); };
    if (!host::is_compact(op.windows))
        return host::add_each_element(steps, "its footprint spans too much", op, x, list);
    if constexpr (is_pool<Op>) {
        using shared = std::remove_cvref_t<decltype(host::canonical(op.reducer))>;
        if (!host::kernels<key::reduction<shared>>().widest.traits.has_identity)
            return host::add_each_element(steps, no_vectors, op, x, list);
        return host::add_pool(
            steps, {.name = "pool", .windows = op.windows.axes, .count_padding = op.count_padding, .mask = mask()},
            op.reducer, x.s);
    } else {
        return host::lower_op(steps, static_cast<const Op&>(op), x, mask());
    }
}

} // namespace poolx::detail::host::inline POOLX_DETAIL_BUILD
