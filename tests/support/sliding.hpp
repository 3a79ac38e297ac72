#pragma once

#include "reference/windows.hpp"

#include <poolx/window/window.hpp>

namespace test {

/// A window as the reference sees it, which converts to the library's.
struct sliding {
    reference::window spec;
    reference::plan plan{};

    template <std::size_t S>
    operator poolx::window<S>() const {
        const auto each = [&](auto member) {
            std::array<poolx::index_t, S> values{};
            for (std::size_t a = 0; a < S; ++a) values[a] = spec.axes[a].*member;
            return values;
        };
        using axis = decltype(spec.axes)::value_type;
        poolx::window<S> w{.size = each(&axis::size),
                           .stride = each(&axis::stride),
                           .dilation = each(&axis::dilation),
                           .ceil_mode = spec.ceil_mode};
        if (spec.mode == reference::padding::listed) w.padding = poolx::pad(each(&axis::before), each(&axis::after));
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
