// Puts its operands side by side along one axis.
#pragma once

#include <poolx/cpu/engine/frame.hpp>

namespace poolx::detail::host::inline POOLX_DETAIL_ENGINE {

class concat_step final : public step {
public:
    concat_step(std::size_t along, step* const* parts, std::size_t count, arena& home)
        : step("concatenation", parts[0]->type, parts[0]->rank, parts[0]->extents), axis_(along),
          firsts_(home.array<index_t>(count)) {
        extents[axis_] = 0;
        for (std::size_t i = 0; i < count; ++i)
            extents[axis_] = (firsts_[i] = extents[axis_]) + parts[i]->extents[axis_];
    }

    region reads(std::size_t operand, const region& part) const override {
        region read = part;
        const index_t first = part.origin[axis_] - firsts_[operand];
        read.origin[axis_] = greater(first, 0);
        read.extents[axis_] =
            greater(lesser(first + part.extents[axis_], operands[operand]->extents[axis_]) - read.origin[axis_], 0);
        return read;
    }

    POOLX_DETAIL_BOOKKEEPING void fill(frame& worker, const region& part, const cells& target) const override {
        for (std::size_t i = 0; i < arity; ++i) {
            const region read = reads(i, part);
            if (size_of(read) == 0) continue;
            dims place = read.origin;
            place[axis_] += firsts_[i];
            worker.copy(*this, read, worker.read(*operands[i], read), from(target, part.origin, place),
                        worker.memo<staging>(*this).copies);
        }
    }

private:
    std::size_t axis_;
    std::span<index_t> firsts_;
};

} // namespace poolx::detail::host::inline POOLX_DETAIL_ENGINE
