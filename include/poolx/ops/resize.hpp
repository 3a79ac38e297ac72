// Other spatial extents for a tensor.
#pragma once

#include <poolx/kinds/resize.hpp>
#include <poolx/ops/pooling_family.hpp>

namespace poolx {

namespace detail {

POOLX_DETAIL_BOOKKEEPING inline resampled_axis checked_resample(axis_name name, index_t from, index_t to,
                                                                const resize_options& options) {
    constexpr const char* op = "resize";
    if (options.align_corners && options.method != interpolation::linear)
        fail(op, "align_corners is for the method linear only");
    if (to < 1) fail(op, name, ": the output extent is ", to, " but must be at least 1");
    if (from == 0) fail(op, name, ": the input has extent 0, so there is nothing to read");
    if (from > longest_axis / to) fail(op, name, ": resizing ", from, " to ", to, " overflows");
    return resample(from, to, options.method, options.align_corners);
}

template <class L>
POOLX_DETAIL_BOOKKEEPING resampling<L::rank>
make_resampling(const shape<L::rank>& input, const per_axis<L::spatial_rank>& extents, const resize_options& options) {
    resampling<L::rank> grid;
    for (std::size_t axis = 0; axis < L::rank; ++axis)
        grid.axes[axis] = detail::resample(input[axis], input[axis], {}, false);
    for (std::size_t s = 0; s < L::spatial_rank; ++s)
        grid.axes[L::first_spatial_axis + s] =
            detail::checked_resample({s, L::spatial_rank}, input[L::first_spatial_axis + s], extents[s], options);
    detail::check_shape("resize", grid.each(&resampled_axis::output), 1);
    return grid;
}

template <class X>
auto make_resize(X&& x, const resampling<rank_of<X>>& grid, bool is_linear) {
    using T = value_of<X>;
    using L = layout_of<X>;
    const auto input = detail::hold(std::forward<X>(x));
    auto nearest = detail::make_expression(resize_op<T, L, combining::copy>{{}, grid}, input);
    if constexpr (floating<T>) {
        using wide = accumulator_t<T>;
        return detail::choose_between(!is_linear, nearest,
                                      detail::as<T>(detail::make_expression(
                                          resize_op<wide, L, combining::blend>{{}, grid}, detail::as<wide>(input))));
    } else {
        if (is_linear) detail::fail("resize", "the method linear needs a floating-point value type; convert with cast");
        return nearest;
    }
}

} // namespace detail

/// x with these spatial extents.
template <detail::operand X>
auto resize(X&& x, const detail::per_axis_for<X>& extents, const resize_options& options = {}) {
    const auto grid = detail::make_resampling<detail::layout_of<X>>(x.shape(), extents, options);
    return detail::make_resize(std::forward<X>(x), grid, options.method == interpolation::linear);
}

} // namespace poolx
