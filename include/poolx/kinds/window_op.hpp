// What the kinds that work on windows share.
#pragma once

#include <poolx/expression/gradient_rule.hpp>
#include <poolx/kinds/input.hpp>
#include <poolx/window/footprint.hpp>
#include <poolx/window/make_geometry.hpp>
#include <poolx/window/options.hpp>
#include <poolx/window/tap_cursors.hpp>

namespace poolx::detail {

template <class X>
using window_for = window<layout_of<X>::spatial_rank>;

/// Takes a window, its size alone, or if the op `Masks` a footprint.
template <class L, bool Masks = false, class W>
auto geometry_on(const char* op, const shape<L::rank>& input, const W& w) {
    constexpr std::size_t S = L::spatial_rank;
    if constexpr (std::convertible_to<const W&, window<S>>) {
        return detail::make_geometry<L>(op, input, w);
    } else if constexpr (is_footprint<W>) {
        static_assert(Masks,
                      "poolx: this op takes no footprint; only max, min, sum, mean, median, quantile and mode do");
        return detail::geometry_on<L>(op, input, w.bounds());
    } else if constexpr (std::convertible_to<const W&, per_axis<S>>) {
        return detail::make_geometry<L>(op, input, {.size = w});
    } else {
        static_assert(
            never<W>,
            "poolx: the window must be a size, or a window<S> whose S is the number of the operand's spatial axes");
        return geometry<L::rank>{};
    }
}

template <bool Masks = false, class X, class W>
auto geometry_for(const char* op, const X& x, const W& w) {
    return detail::geometry_on<layout_of<X>, Masks>(op, x.shape(), w);
}

/// Has one result for each window.
template <class T, class L>
struct window_op : op_base<T, L> {
    geometry<L::rank> windows;

    POOLX_HOST_DEVICE poolx::shape<L::rank> shape() const { return windows.output(); }

    template <std::size_t>
    box<L::rank> region(const box<L::rank>& part) const {
        return windows.input_region(part);
    }
};

/// The same, with a first operand that has one element for each window too.
template <class T, class L>
struct per_window_op : window_op<T, L> {
    template <std::size_t I>
    box<L::rank> region(const box<L::rank>& part) const {
        return I == 0 ? part : this->windows.input_region(part);
    }
};

/// Carries one value for each window back to the input's positions.
template <class T, class L>
struct transposed_op : op_base<T, L> {
    geometry<L::rank> windows;

    POOLX_HOST_DEVICE poolx::shape<L::rank> shape() const { return windows.input(); }

    template <std::size_t>
    box<L::rank> region(const box<L::rank>& part) const {
        return windows.output_region(part);
    }
};

/// Up to so many windows may add to one cell in a kernel's own accumulator.
inline constexpr index_t most_unblocked_readers = 4096;

} // namespace poolx::detail
