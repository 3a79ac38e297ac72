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

    /// A box that wraps round reads both ends, and holds the longer.
    POOLX_DETAIL_BOOKKEEPING region holds(std::size_t operand, const region& part) const override {
        region held = reads(operand, part);
        for (std::size_t axis = 0; axis < rank; ++axis) {
            if (held.extents[axis] <= part.extents[axis]) continue;
            const progression first = axes_[axis].run(part.origin[axis]);
            held.origin[axis] = 2 * first.count > part.extents[axis] ? first.first : 0;
            held.extents[axis] = greater(first.count, part.extents[axis] - first.count);
        }
        return held;
    }

    /// Of a border that repeats a short input many times, one period is made, and then doubled.
    POOLX_DETAIL_BOOKKEEPING void fill(frame& worker, const region& part, const cells& target) const override {
        region made = part;
        for (std::size_t axis = 0; axis < rank; ++axis) {
            const extended_axis& along = axes_[axis];
            if (along.is_periodic() && part.extents[axis] > 4 * along.period()) made.extents[axis] = along.period();
        }
        fill_by_runs(worker, holds(0, part), made, target);
        for (std::size_t axis = rank; axis-- > 0;) {
            for (index_t& done = made.extents[axis]; done < part.extents[axis];) {
                region next = made;
                next.origin[axis] += done;
                next.extents[axis] = lesser(done, part.extents[axis] - done);
                worker.copy(*this, next, {target.first, target.strides}, from(target, part.origin, next.origin),
                            worker.memo<staging>(*this).copies);
                done += next.extents[axis];
            }
        }
    }

    POOLX_DETAIL_BOOKKEEPING cells view(frame& worker, const region& part) const override {
        if (detail::contains(inner_, part)) return worker.read(*operands[0], reads(0, part));
        const cells made = worker.dense(*this, part, worker.memo<staging>(*this).space);
        fill(worker, part, made);
        return made;
    }

private:
    POOLX_DETAIL_BOOKKEEPING void fill_by_runs(frame& worker, const region& held, const region& part,
                                               const cells& target) const {
        const cells source = worker.read(*operands[0], held);
        copier*& copies = worker.memo<staging>(*this).copies;
        progression runs[most_axes];
        const auto length = [&](std::size_t axis, index_t first) {
            return (runs[axis] = axes_[axis].run(first)).count;
        };
        for_each_piece(rank, part, length, [&](const region& piece) {
            const cells place = from(target, part.origin, piece.origin);
            cells evenly = source;
            dims first;
            bool is_held = true;
            for (std::size_t axis = 0; axis < rank; ++axis) {
                first[axis] = runs[axis].first;
                if (first[axis] == extended_axis::no_source)
                    return worker.copy(*this, piece, {filling_, {}}, place, copies);
                is_held =
                    is_held && first[axis] >= held.origin[axis] && first[axis] < held.origin[axis] + held.extents[axis];
            }
            if (is_held) {
                evenly.first = from(source, held.origin, first).first;
            } else {
                evenly = worker.read(*operands[0], reads(0, piece));
            }
            for (std::size_t axis = 0; axis < rank; ++axis) evenly.strides[axis] *= runs[axis].step;
            worker.copy(*this, piece, evenly, place, copies);
        });
    }

    extended_axis axes_[most_axes];
    region inner_;
    std::byte* filling_;
};

} // namespace poolx::detail::host::inline POOLX_DETAIL_ENGINE
