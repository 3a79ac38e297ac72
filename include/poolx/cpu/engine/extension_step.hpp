// Grows its operand by a border, as one copy for each box whose sources lie evenly.
#pragma once

#include <poolx/cpu/engine/view_steps.hpp>

namespace poolx::detail::host::inline POOLX_DETAIL_ENGINE {

class extension_step final : public step {
public:
    extension_step(const element_type& element, std::size_t axes, const extended_axis* along, std::byte* filling)
        : step("extension", element, axes, filled<most_axes>(1)), inner_{{}, extents}, filling_(filling) {
        for (std::size_t axis = 0; axis < rank; ++axis) {
            axes_[axis] = along[axis];
            extents[axis] = along[axis].extent();
            inner_.origin[axis] = along[axis].before;
            inner_.extents[axis] = along[axis].input;
        }
        in_place = &inner_;
    }

    POOLX_DETAIL_BOOKKEEPING region reads(std::size_t /*operand*/, const region& part) const override {
        region read = part;
        for (std::size_t axis = 0; axis < rank; ++axis) {
            const progression sources = axes_[axis].reads(part.origin[axis], part.extents[axis]);
            read.origin[axis] = sources.first;
            read.extents[axis] = sources.count;
        }
        return read;
    }

    POOLX_DETAIL_BOOKKEEPING void fill(frame& worker, const region& part, const cells& target) const override {
        const region read = reads(0, part);
        const cells source = worker.read(*operands[0], read);
        copier*& copies = worker.memo<staging>(*this).copies;
        region piece = part;
        for (bool more = true; more; more = next_piece(piece, part)) {
            cells evenly = source;
            dims first;
            bool is_filled = false;
            for (std::size_t axis = 0; axis < rank; ++axis) {
                const progression run = axes_[axis].run(piece.origin[axis]);
                piece.extents[axis] = lesser(run.count, part.origin[axis] + part.extents[axis] - piece.origin[axis]);
                first[axis] = run.first;
                evenly.strides[axis] *= run.step;
                is_filled = is_filled || run.first == extended_axis::no_source;
            }
            if (!is_filled) evenly.first = from(source, read.origin, first).first;
            worker.copy(*this, piece, is_filled ? cells{filling_, {}} : evenly, from(target, part.origin, piece.origin),
                        copies);
        }
    }

    POOLX_DETAIL_BOOKKEEPING cells view(frame& worker, const region& part) const override {
        if (detail::contains(inner_, part)) return worker.read(*operands[0], reads(0, part));
        const cells made = worker.dense(*this, part, worker.memo<staging>(*this).space);
        fill(worker, part, made);
        return made;
    }

private:
    bool next_piece(region& piece, const region& part) const {
        for (std::size_t axis = rank; axis-- > 0;) {
            if ((piece.origin[axis] += piece.extents[axis]) < part.origin[axis] + part.extents[axis]) return true;
            piece.origin[axis] = part.origin[axis];
        }
        return false;
    }

    extended_axis axes_[most_axes];
    region inner_;
    std::byte* filling_;
};

} // namespace poolx::detail::host::inline POOLX_DETAIL_ENGINE
