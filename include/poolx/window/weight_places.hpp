// Where a weighted mean's numbers lie in its table. Each axis in turn, the batch and channel axes too, has its weights,
// and then each window's total inside the input. The windows that no border touches share one total.
#pragma once

#include <poolx/window/geometry.hpp>

namespace poolx::detail {

class weight_places {
public:
    weight_places() = default;
    POOLX_HOST_DEVICE weight_places(const axis_geometry& g, index_t first)
        : first_(first), totals_(first + g.size), shared_(g.interior()), windows_(g.output) {}

    POOLX_HOST_DEVICE index_t weight(index_t tap) const { return first_ + tap; }
    POOLX_HOST_DEVICE index_t total(index_t window) const {
        return totals_ + window - greater(lesser(window - shared_.first, shared_.count - 1), 0);
    }
    /// Where the next axis starts.
    POOLX_HOST_DEVICE index_t end() const { return total(windows_); }

private:
    index_t first_ = 0;
    index_t totals_ = 0;
    progression shared_;
    index_t windows_ = 0;
};

} // namespace poolx::detail
