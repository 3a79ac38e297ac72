// Steps that compute nothing: tensors, and other positions for an operand's elements.
#pragma once

#include <poolx/detail/cpu/engine/frame.hpp>
#include <poolx/detail/ops/broadcast_ops.hpp>

namespace poolx::detail::inline POOLX_DETAIL_BUILD::host {

class tensor_step : public step {
public:
    tensor_step(const element_type& element, std::size_t axes, const dims& all, const void* first, const dims& strides)
        : step("tensor", element, axes, all) {
        sort = kind::view;
        const bool solid = contiguous_length(axes, all, strides) == product(all, 0, axes);
        memory = {static_cast<std::byte*>(const_cast<void*>(first)), strides, solid};
    }

    POOLX_DETAIL_BOOKKEEPING void fill(frame& worker, const region& part, const cells& target) const override {
        const cells source = worker.read(*this, part);
        if (source.first != target.first) worker.copy(*this, part, source, target, worker.memo<staging>(*this).copies);
    }

protected:
    using step::step;
};

/// Slices, changes of layout and broadcasts. The result repeats along any axis that none of the operand's follows.
class renaming_step final : public tensor_step {
public:
    /// In place of an axis: the operand is read at its `shift` alone.
    static constexpr index_t fixed = -1;

    /// Axis a of the operand is at `shift[a]` plus the result's position along its axis `follows[a]`.
    renaming_step(const char* what, const element_type& element, std::size_t axes, const dims& all, const dims& follows,
                  const dims& shift)
        : tensor_step(what, element, axes, all), follows_(follows), shift_(shift) {
        sort = kind::view;
    }

    POOLX_DETAIL_BOOKKEEPING region reads(std::size_t /*operand*/, const region& part) const override {
        region read{shift_, filled<most_axes>(1)};
        for (std::size_t axis = 0; axis < operands[0]->rank; ++axis) {
            if (follows_[axis] == fixed) continue;
            read.origin[axis] += part.origin[static_cast<std::size_t>(follows_[axis])];
            read.extents[axis] = part.extents[static_cast<std::size_t>(follows_[axis])];
        }
        return read;
    }

    POOLX_DETAIL_BOOKKEEPING cells view(frame& worker, const region& part) const override {
        const cells source = worker.read(*operands[0], reads(0, part));
        cells renamed{source.first, {}, source.solid};
        for (std::size_t axis = 0; axis < operands[0]->rank; ++axis) {
            if (follows_[axis] != fixed)
                renamed.strides[static_cast<std::size_t>(follows_[axis])] = source.strides[axis];
        }
        return renamed;
    }

private:
    dims follows_;
    dims shift_;
};

/// Has its operand from `origin` on, and zeros around it.
class embedding_step final : public step {
public:
    embedding_step(const element_type& element, std::size_t axes, const dims& all, const dims& origin, std::byte* zero)
        : step("zeros around", element, axes, all), origin_(origin), zero_(zero) {}

    POOLX_DETAIL_BOOKKEEPING region reads(std::size_t /*operand*/, const region& part) const override {
        return embed_op<bool, plain<most_axes>>{{extents}, {origin_, operands[0]->extents}}.region<0>(part);
    }

    POOLX_DETAIL_BOOKKEEPING void fill(frame& worker, const region& part, const cells& target) const override {
        tools& mine = worker.memo<tools>(*this);
        const region read = reads(0, part);
        if (read.extents != part.extents) worker.copy(*this, part, {zero_, {}}, target, mine.zeros);
        if (size_of(read) == 0) return;
        worker.copy(*this, read, worker.read(*operands[0], read),
                    from(target, part.origin, detail::plus(origin_, read.origin)), mine.copies);
    }

private:
    struct tools {
        copier* zeros = nullptr;
        copier* copies = nullptr;
    };

    dims origin_;
    std::byte* zero_;
};

} // namespace poolx::detail::inline POOLX_DETAIL_BUILD::host
