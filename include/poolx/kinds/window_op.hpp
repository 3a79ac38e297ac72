// What the kinds that work on windows share.
#pragma once

#include <poolx/expression/gradient_rule.hpp>
#include <poolx/kinds/input.hpp>
#include <poolx/window/make_geometry.hpp>

namespace poolx::detail {

template <class X>
using window_for = window<layout_of<X>::spatial_rank>;

template <class X>
auto geometry_for(const char* op, const X& x, const window_for<X>& w) {
    return detail::make_geometry<layout_of<X>>(op, x.shape(), w);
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
