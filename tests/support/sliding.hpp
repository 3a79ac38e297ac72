#pragma once

#include "reference/windows.hpp"

#include <poolx/window.hpp>

namespace test {

/// A window as the reference sees it, which converts to the library's.
struct sliding {
    reference::window spec;
    reference::plan plan{};

    template <std::size_t S>
    operator poolx::window<S>() const {
        poolx::window<S> w{.ceil_mode = spec.ceil_mode};
        std::array<poolx::index_t, S> before{};
        std::array<poolx::index_t, S> after{};
        for (std::size_t axis = 0; axis < S; ++axis) {
            w.size[axis] = spec.axes[axis].size;
            w.stride[axis] = spec.axes[axis].stride;
            w.dilation[axis] = spec.axes[axis].dilation;
            before[axis] = spec.axes[axis].before;
            after[axis] = spec.axes[axis].after;
        }
        if (spec.mode == reference::padding::listed) w.padding = poolx::pad(before, after);
        if (spec.mode == reference::padding::same) w.padding = poolx::same;
        if (spec.mode == reference::padding::same_lower) w.padding = poolx::same_lower;
        return w;
    }

    reference::extents pooled(const reference::extents& shape) const {
        return reference::with_spatial(shape, plan.output);
    }
    reference::index taps() const { return reference::product(plan.sizes); }
    /// A bound on the number of windows that read one position.
    reference::index overlap() const { return std::min(taps(), reference::product(plan.output)); }
};

} // namespace test
