// A cursor stands at the `position` of one of a window's taps inside the input. `next()` goes to the following one in
// row-major order, and is false after the last.
#pragma once

#include <poolx/window/geometry.hpp>

namespace poolx::detail {

/// Over all taps.
template <std::size_t R>
struct box_cursor {
    lattice<R> taps;
    shape<R> position = taps.first;

    POOLX_HOST_DEVICE bool next() { return taps.next(position); }
    POOLX_HOST_DEVICE index_t size() const { return taps.size(); }
};

/// How to read the list of a footprint's runs.
struct run_list {
    index_t count = 0;
    /// The footprint is turned round along every axis, as for a gradient.
    bool is_mirrored = false;

    friend bool operator==(const run_list&, const run_list&) = default;

    /// Sets the numbers of a run's first tap along the spatial axes, and gives its length.
    POOLX_DETAIL_ANY_SPACE
    template <class L, class List>
    POOLX_HOST_DEVICE index_t read(const List& list, index_t run, const geometry<L::rank>& windows,
                                   shape<L::rank>& tap) const {
        constexpr index_t spatial = L::spatial_rank;
        const index_t length = list[shape<1>(run * (spatial + 1) + spatial)];
        for (index_t s = 0; s < spatial; ++s) {
            const std::size_t axis = L::first_spatial_axis + static_cast<std::size_t>(s);
            const index_t listed = list[shape<1>(run * (spatial + 1) + s)];
            tap[axis] = is_mirrored ? windows[axis].size - listed - (s + 1 == spatial ? length : 1) : listed;
        }
        return length;
    }
};

/// Over the taps of a footprint.
template <class L, class List>
class run_cursor {
    static constexpr std::size_t along = L::first_spatial_axis + L::spatial_rank - 1;

public:
    /// With `takes_padding` it also visits the padding, but not the overhang of ceil mode.
    POOLX_HOST_DEVICE run_cursor(const geometry<L::rank>& windows, const shape<L::rank>& window, const run_list& runs,
                                 const List& list, bool takes_padding = false)
        : position(window), windows_(&windows), window_(window), runs_(runs), list_(&list),
          takes_padding_(takes_padding) {
        is_empty_ = !next();
    }

    POOLX_HOST_DEVICE bool next() {
        if (--left_ > 0) return position[along] += (*windows_)[along].dilation, true;
        while (left_ <= 0 && run_ < runs_.count) start_run();
        return left_ > 0;
    }

    POOLX_HOST_DEVICE bool is_empty() const { return is_empty_; }

    /// For a cursor that has not moved.
    POOLX_HOST_DEVICE index_t size() const {
        index_t count = is_empty_ ? 0 : 1;
        for (run_cursor rest = *this; rest.next();) ++count;
        return count;
    }

    shape<L::rank> position;

private:
    POOLX_DETAIL_ANY_SPACE
    POOLX_HOST_DEVICE void start_run() {
        shape<L::rank> tap;
        const index_t length = runs_.read<L>(*list_, run_++, *windows_, tap);
        for (std::size_t axis = L::first_spatial_axis; axis <= along; ++axis) {
            const axis_geometry& g = (*windows_)[axis];
            const index_t first = g.start(window_[axis]) + tap[axis] * g.dilation;
            const index_t skipped = takes_padding_ ? 0 : ceil_div(greater(-first, 0), g.dilation);
            const index_t fitting = ceil_div(greater(g.input + (takes_padding_ ? g.after : 0) - first, 0), g.dilation);
            position[axis] = first + skipped * g.dilation;
            left_ = lesser(axis == along ? length : 1, fitting) - skipped;
            if (left_ <= 0) return;
        }
    }

    const geometry<L::rank>* windows_;
    shape<L::rank> window_;
    run_list runs_;
    const List* list_;
    bool takes_padding_;
    bool is_empty_ = false;
    index_t run_ = 0;
    index_t left_ = 0;
};

} // namespace poolx::detail
