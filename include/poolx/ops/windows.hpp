// The windows of an expression as a range, for loops and for Thrust's algorithms. The ops do not use it.
#pragma once

#include <poolx/eager/evaluate.hpp>
#include <poolx/support/indexed_range.hpp>

#include <memory>

namespace poolx {
namespace detail {

/// Whether a kernel of the user's can read its elements.
template <class E>
inline constexpr bool is_readable_on_device = false;
template <class Op, class... X>
inline constexpr bool is_readable_on_device<expression<Op, X...>> =
    Op::has_elements && !requires { &Op::list; } && (is_readable_on_device<X> && ...);

/// What a range keeps of an operand: its expression or, where the GPU cannot read that, its elements.
template <class X, class Build = this_build>
auto hold_for_reading(X&& x) {
    if constexpr (std::same_as<space_of<X>, host_space> || is_readable_on_device<held_t<X>>) {
        return detail::hold(std::forward<X>(x));
    } else {
        return detail::hold(poolx::eval(x));
    }
}

template <class X>
struct windowed {
    X x;
    geometry<rank_of<X>> windows;

    POOLX_HOST_DEVICE const windowed* operator->() const { return this; }
};

/// A range, its windows and their iterators may each outlive the others. On the host they share their operand, and on
/// the GPU each has a copy.
template <class X>
using windowed_handle =
    std::conditional_t<std::same_as<space_of<X>, host_space>, std::shared_ptr<const windowed<X>>, windowed<X>>;

template <class X>
struct window_elements {
    using memory_space = space_of<X>;

    windowed_handle<X> source;
    shape_of<X> place;
    lattice<rank_of<X>> taps;

    /// Where the window's result goes in the pooled tensor.
    POOLX_HOST_DEVICE shape_of<X> position() const { return place; }

    POOLX_HOST_DEVICE index_t size() const { return taps.size(); }

    POOLX_DETAIL_ANY_SPACE
    POOLX_HOST_DEVICE value_of<X> operator[](index_t number) const {
        shape_of<X> cell = detail::unflatten(number, taps.count);
        for (std::size_t axis = 0; axis < rank_of<X>; ++axis)
            cell[axis] = taps.first[axis] + cell[axis] * taps.step[axis];
        return source->x[cell];
    }
};

template <class X>
struct window_list {
    using memory_space = space_of<X>;

    windowed_handle<X> source;
    shape_of<X> extents;

    POOLX_HOST_DEVICE index_t size() const { return detail::volume(extents); }

    POOLX_DETAIL_ANY_SPACE
    POOLX_HOST_DEVICE indexed_range<window_elements<X>> operator[](index_t number) const {
        const shape_of<X> place = detail::unflatten(number, extents);
        return {{source, place, source->windows.taps(place)}};
    }
};

} // namespace detail

/// A random-access range of x's windows, in the row-major order of the pooled tensor. Each has a
/// `position()` there, and is a range of the values of its elements inside the input.
template <detail::operand X>
auto windows(X&& x, const detail::window_for<X>& w) {
    using held = decltype(detail::hold_for_reading(std::forward<X>(x)));
    using range = detail::indexed_range<detail::window_list<held>>;
    const auto geometry = detail::geometry_for("windows", x, w);
    detail::windowed<held> source{detail::hold_for_reading(std::forward<X>(x)), geometry};
    if constexpr (std::same_as<detail::space_of<X>, detail::host_space>) {
        return range{{std::make_shared<const detail::windowed<held>>(std::move(source)), geometry.output()}};
    } else {
        return range{{std::move(source), geometry.output()}};
    }
}

} // namespace poolx
