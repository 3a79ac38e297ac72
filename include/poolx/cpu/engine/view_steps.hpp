// Steps that compute nothing: tensors, and other positions for an operand's elements.
#pragma once

#include <poolx/cpu/engine/frame.hpp>

namespace poolx::detail::host::inline POOLX_DETAIL_ENGINE {

class tensor_step : public step {
public:
    tensor_step(const element_type& element, std::size_t axes, const dims& all, const void* first, const dims& strides)
        : step("tensor", element, axes, all) {
        sort = kind::view;
        const bool solid = contiguous_length(axes, all, strides) == product(all, 0, axes);
        memory = {static_cast<std::byte*>(const_cast<void*>(first)), strides, solid};
        is_whole_array = true;
    }

    POOLX_DETAIL_BOOKKEEPING void fill(frame& worker, const region& part, const cells& target) const override {
        const cells source = worker.read(*this, part);
        if (source.first != target.first) worker.copy(*this, part, source, target, worker.memo<staging>(*this).copies);
    }

protected:
    using step::step;
};

/// Slices, changes of layout and broadcasts.
class reindex_step final : public tensor_step {
public:
    reindex_step(const reindex_call& how, const element_type& element)
        : tensor_step(how.name, element, how.rank, how.extents), follows_(how.follows), shift_(how.shift) {
        sort = kind::view;
    }

    POOLX_DETAIL_BOOKKEEPING region reads(std::size_t /*operand*/, const region& part) const override {
        region read{shift_, filled<most_axes>(1)};
        for (std::size_t axis = 0; axis < operands[0]->rank; ++axis) {
            if (follows_[axis] == no_axis) continue;
            read.origin[axis] += part.origin[static_cast<std::size_t>(follows_[axis])];
            read.extents[axis] = part.extents[static_cast<std::size_t>(follows_[axis])];
        }
        return read;
    }

    bool repeats_along(std::size_t axis) const override {
        bool is_followed = false;
        for (std::size_t own = 0; own < operands[0]->rank; ++own)
            is_followed = is_followed || follows_[own] == static_cast<index_t>(axis);
        return !is_followed;
    }

    POOLX_DETAIL_BOOKKEEPING cells view(frame& worker, const region& part) const override {
        const cells source = worker.read(*operands[0], reads(0, part));
        cells moved{source.first, {}, source.solid};
        for (std::size_t axis = 0; axis < operands[0]->rank; ++axis) {
            if (follows_[axis] != no_axis)
                moved.strides[static_cast<std::size_t>(follows_[axis])] = source.strides[axis];
        }
        return moved;
    }

private:
    dims follows_;
    dims shift_;
};

} // namespace poolx::detail::host::inline POOLX_DETAIL_ENGINE
