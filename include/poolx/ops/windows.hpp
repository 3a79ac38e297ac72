// The windows of an expression as a range. For reading and prototyping; the ops do not use it.
#pragma once

#include <poolx/eager/evaluate.hpp>
#include <poolx/support/indexed_range.hpp>

#include <memory>

namespace poolx {
namespace detail {

/// Shared by a range, its windows and their iterators, so that any of them may outlive the others.
template <class X>
struct windowed {
    X x;
    geometry<rank_of<X>> windows;
};

template <class X>
class window_elements {
public:
    window_elements() = default;
    window_elements(std::shared_ptr<const windowed<X>> source, const shape_of<X>& position)
        : source_(std::move(source)), position_(position), taps_(source_->windows.taps(position)) {}

    /// Where the window's result goes in the pooled tensor.
    shape_of<X> position() const { return position_; }

    index_t size() const { return taps_.size(); }

    value_of<X> operator[](index_t number) const {
        shape_of<X> cell = detail::unflatten(number, taps_.count);
        for (std::size_t axis = 0; axis < rank_of<X>; ++axis)
            cell[axis] = taps_.first[axis] + cell[axis] * taps_.step[axis];
        return source_->x[cell];
    }

private:
    std::shared_ptr<const windowed<X>> source_;
    shape_of<X> position_;
    lattice<rank_of<X>> taps_;
};

template <class X>
class window_list {
public:
    window_list() = default;
    explicit window_list(windowed<X> source) : source_(std::make_shared<const windowed<X>>(std::move(source))) {}

    index_t size() const { return source_ ? detail::volume(source_->windows.output()) : 0; }

    indexed_range<window_elements<X>> operator[](index_t number) const {
        return {{source_, detail::unflatten(number, source_->windows.output())}};
    }

private:
    std::shared_ptr<const windowed<X>> source_;
};

} // namespace detail

/// A random-access range of x's windows, in the row-major order of the pooled tensor. Each has a
/// `position()` there, and is a range of the values of its elements inside the input.
template <detail::operand X>
auto windows(X&& x, const detail::window_for<X>& w) {
    using held = decltype(detail::hold(std::forward<X>(x)));
    const auto geometry = detail::geometry_for("windows", x, w);
    return detail::indexed_range<detail::window_list<held>>{
        detail::window_list<held>({detail::hold(std::forward<X>(x)), geometry})};
}

} // namespace poolx
