// Steps that follow one tap of each window. Their first operand holds the taps' numbers, or positions.
#pragma once

#include <poolx/cpu/engine/reductions.hpp>

#include <bit>

namespace poolx::detail::host::inline POOLX_DETAIL_ENGINE {

class follow_step : public step {
public:
    follow_step(const char* what, const follow_terms& terms, std::size_t axes, bool gives_input)
        : step(what, terms.result, axes, {}), windows_(widened_geometry(axes, terms.windows)), kernel_(terms.kernel) {
        extents = gives_input ? windows_.input() : windows_.output();
        effort = 16 * static_cast<double>(detail::volume(windows_.output())) /
                 static_cast<double>(greater(detail::volume(extents), 1));
        why_one_at_a_time = "each window names a tap of its own";
    }

protected:
    struct tools {
        staging padded;
        copier* zeros = nullptr;
        room list;
        index_t* tap_offsets = nullptr;
        dims listed_strides;
    };

    /// The arrays of a call, each at the first window or at that window's start.
    struct arrays {
        cells input;
        index_t input_size;
        cells values;
        index_t value_size;
        cells numbers;
    };

    /// Whether a box that reaches over the padding is small enough to hold, so that no tap needs a bounds check.
    POOLX_DETAIL_BOOKKEEPING bool is_modest(const region& padded, index_t needed, index_t windows) const {
        double size = 1;
        for (std::size_t axis = 0; axis < rank; ++axis) size *= static_cast<double>(padded.extents[axis]);
        // Working out one window's tap takes as long as moving a hundred elements.
        return size <= 4 * static_cast<double>(needed) + 4096 + static_cast<double>(64 * lesser(windows, 8192));
    }

    POOLX_DETAIL_BOOKKEEPING const index_t* tap_offsets(frame& worker, const dims& strides) const {
        tools& mine = worker.memo<tools>(*this);
        if (mine.tap_offsets != nullptr && strides == mine.listed_strides) return mine.tap_offsets;
        if (mine.tap_offsets == nullptr) mine.tap_offsets = worker.memory.list<index_t>(windows_.tap_count());
        mine.listed_strides = strides;
        loop_nest nest;
        for (std::size_t axis = rank; axis-- > 0;)
            nest.add(windows_[axis].size, {windows_[axis].dilation * strides[axis], 0, 0});
        odometer turns(nest.loops, nest.depth);
        index_t* next = mine.tap_offsets;
        do {
            *next++ = turns.at.source;
        } while (turns.next());
        return mine.tap_offsets;
    }

    /// Visits windows that share a cell in row-major order.
    POOLX_DETAIL_BOOKKEEPING void follow(frame& worker, const region& part, const arrays& a, const index_t* list,
                                         index_t list_length, index_t position = 0) const {
        loop_nest nest;
        dims uneven = filled<most_axes>(1);
        const auto add = [&](std::size_t axis) {
            nest.add(part.extents[axis],
                     {windows_[axis].stride * a.input.strides[axis], a.values.strides[axis], a.numbers.strides[axis]});
        };
        // Where a plane has too few windows for a call, the kernel runs across the planes.
        std::size_t across = rank - 1;
        while (across > 0 && (windows_[across].pools() || part.extents[across] == 1)) --across;
        if (windows_[across].pools() || product(part.extents, across + 1, rank) >= lesser(part.extents[across], 32))
            across = rank;
        if (across < rank) add(across);
        for (std::size_t axis = rank; axis-- > 0;) {
            if (windows_[axis].adaptive) {
                uneven[axis] = part.extents[axis];
            } else if (axis != across) {
                add(axis);
            }
        }
        nest.join();
        const loop inner = nest.remove(0);
        const loop outer = nest.remove(0);
        dims bin;
        do {
            offsets first{};
            for (std::size_t axis = 0; axis < rank; ++axis) {
                if (bin[axis] == 0) continue;
                const index_t moved =
                    windows_[axis].start(part.origin[axis] + bin[axis]) - windows_[axis].start(part.origin[axis]);
                first = {first.source + moved * a.input.strides[axis],
                         first.target + bin[axis] * a.values.strides[axis],
                         first.beside + bin[axis] * a.numbers.strides[axis]};
            }
            odometer turns(nest.loops, nest.depth);
            do {
                const offsets at = stepped(first, 1, turns.at);
                kernel_({a.input.first + at.source * a.input_size, a.values.first + at.target * a.value_size,
                         a.numbers.first + at.beside * operands[0]->type.size, list,
                         static_cast<std::uint64_t>(list_length), inner, outer, position + at.source},
                        worker.shared);
            } while (turns.next());
        } while (detail::advance(bin, uneven, rank));
    }

    /// Works each tap's position out, for windows that are few or reach far. Calls use(window, cell, found).
    template <class Use>
    void for_each_tap(const region& part, const cells& numbers, const Use& use) const {
        dims position;
        do {
            std::uint64_t named = 0;
            std::memcpy(&named, operands[0]->from(numbers, {}, position).first,
                        static_cast<std::size_t>(operands[0]->type.size));
            if constexpr (std::endian::native == std::endian::big) named >>= 64 - 8 * operands[0]->type.size;
            dims cell;
            const bool found = locate(detail::plus(part.origin, position), named, cell);
            use(position, cell, found);
        } while (detail::advance(position, part.extents, rank));
    }

    /// The kernel on one window, whose tap is at `cell` or nowhere.
    void follow_one(frame& worker, void* cell, void* value, index_t position = 0) const {
        static constexpr index_t zero = 0;
        static constexpr std::byte no_number[8]{};
        kernel_({cell, value, no_number, &zero, cell != nullptr ? 1U : 0U, once, once, position}, worker.shared);
    }

    any_geometry windows_;

private:
    /// As geometry::locate, but only the axes that pool cost anything.
    bool locate(const dims& window, std::uint64_t tap_number, dims& cell) const {
        cell = window;
        for (std::size_t axis = rank; axis-- > 0;) {
            const axis_geometry& g = windows_[axis];
            if (!g.pools()) continue;
            const auto size = static_cast<std::uint64_t>(g.size);
            const std::uint64_t outer = tap_number < size ? 0 : tap_number / size;
            cell[axis] = g.start(window[axis]) + static_cast<index_t>(tap_number - outer * size) * g.dilation;
            if (cell[axis] < 0 || cell[axis] >= g.input) return false;
            tap_number = outer;
        }
        return tap_number == 0;
    }

    follow_kernel* kernel_;
};

/// Puts each window's value, its second operand, into the cell that it names.
class scatter_step final : public follow_step {
public:
    scatter_step(const follow_terms& terms, std::size_t axes, std::byte* zero)
        : follow_step("scatter", terms, axes, true), zero_(zero) {}

    POOLX_DETAIL_BOOKKEEPING region reads(std::size_t /*operand*/, const region& part) const override {
        return windows_.output_region(part);
    }

    /// A piece of a short axis would meet nearly all its windows.
    index_t grain(std::size_t axis) const override {
        const index_t stride = lesser(windows_[axis].stride, 16);
        return extents[axis] < 3 * stride && stride > 1 ? extents[axis] : stride;
    }

    double work(const region& part) const override { return 16 * static_cast<double>(size_of(reads(0, part))); }

    /// All that its windows reach is cleared.
    POOLX_DETAIL_BOOKKEEPING index_t own_scratch(const region& part) const override {
        const region read = reads(0, part);
        if (size_of(read) == 0) return 0;
        const region padded = windows_.padded_region(read);
        return is_modest(padded, size_of(part) + size_of(read), size_of(read)) ? size_of(padded) : 0;
    }

    POOLX_DETAIL_BOOKKEEPING void fill(frame& worker, const region& part, const cells& target) const override {
        tools& mine = worker.memo<tools>(*this);
        const region read = reads(0, part);
        const cells numbers = worker.read(*operands[0], read);
        const cells values = worker.read(*operands[1], read);
        if (numbers.first == nullptr) return worker.copy(*this, part, {zero_, {}}, target, mine.zeros);
        const region padded = windows_.padded_region(read);
        if (!is_modest(padded, size_of(part) + size_of(read), size_of(read)) || size_of(read) < size_of(part) / 256) {
            worker.copy(*this, part, {zero_, {}}, target, mine.zeros);
            return for_each_tap(read, numbers, [&](const dims& window, const dims& cell, bool found) {
                if (found && detail::contains(part, {cell, filled<most_axes>(1)}))
                    follow_one(worker, from(target, part.origin, cell).first,
                               operands[1]->from(values, {}, window).first);
            });
        }
        const region all = detail::hull(padded, part);
        const bool is_direct = all == part && !worker.shared.may_stream_to(target.first);
        const cells sums = is_direct ? target : worker.dense(*this, all, mine.padded.space);
        worker.copy(*this, all, {zero_, {}}, sums, mine.zeros);
        follow(worker, read,
               {from(sums, all.origin, padded.origin), type.size, values, operands[1]->type.size, numbers},
               tap_offsets(worker, sums.strides), windows_.tap_count());
        if (!is_direct) worker.copy(*this, part, from(sums, all.origin, part.origin), target, mine.padded.copies);
    }

private:
    std::byte* zero_;
};

/// Gives each window the element of its second operand that it names, or else zero.
class pick_step final : public follow_step {
public:
    pick_step(const follow_terms& terms, std::size_t axes, std::byte* zero)
        : follow_step("pick", terms, axes, false), zero_(zero) {}

    POOLX_DETAIL_BOOKKEEPING region reads(std::size_t operand, const region& part) const override {
        return operand == 0 ? part : windows_.input_region(part);
    }

    POOLX_DETAIL_BOOKKEEPING void fill(frame& worker, const region& part, const cells& target) const override {
        tools& mine = worker.memo<tools>(*this);
        const region read = reads(1, part);
        const cells numbers = worker.read(*operands[0], part);
        cells input = worker.read(*operands[1], read);
        const region padded = windows_.padded_region(part);
        if (!is_modest(padded, size_of(read), size_of(part))) {
            return for_each_tap(part, numbers, [&](const dims& window, const dims& cell, bool found) {
                follow_one(worker, found ? from(input, read.origin, cell).first : nullptr,
                           from(target, {}, window).first);
            });
        }
        // Winners are inside the input; other numbers may name the padding.
        const index_t* list = nullptr;
        if (padded != read && (operands[0]->passes == nullptr || !operands[0]->passes->traits.numbered)) {
            const cells all = worker.dense(*this, padded, mine.padded.space);
            worker.copy(*this, padded, {zero_, {}}, all, mine.zeros);
            worker.copy(*this, read, input, from(all, padded.origin, read.origin), mine.padded.copies);
            input = all;
            list = tap_offsets(worker, input.strides);
        } else {
            list = tap_offsets(worker, input.strides);
            input = from(input, read.origin, padded.origin);
        }
        follow(worker, part, {input, type.size, target, type.size, numbers}, list, windows_.tap_count());
    }

private:
    std::byte* zero_;
};

/// Turns tap numbers into positions among the spatial axes, which are offsets with the strides that number them.
class position_step final : public follow_step {
public:
    position_step(const follow_terms& terms, std::size_t axes, const dims& strides)
        : follow_step("positions of taps", terms, axes, false), strides_(strides) {}

    POOLX_DETAIL_BOOKKEEPING void fill(frame& worker, const region& part, const cells& target) const override {
        const cells numbers = worker.read(*operands[0], part);
        const region padded = windows_.padded_region(part);
        // No box is held here, so the padding only has to keep the offsets in range.
        if (!is_modest(padded, index_t{1} << 40, 0) || windows_.tap_count() > 8 * detail::volume(extents) + 256) {
            return for_each_tap(part, numbers, [&](const dims& window, const dims& cell, bool /*found*/) {
                follow_one(worker, nullptr, from(target, {}, window).first, detail::dot(cell, strides_));
            });
        }
        follow(worker, part, {{nullptr, strides_}, 0, target, type.size, numbers}, tap_offsets(worker, strides_),
               windows_.tap_count(), detail::dot(padded.origin, strides_));
    }

private:
    dims strides_;
};

/// The inverse, for windows that span no more than the input. A position that is no tap gives a number that names none.
class number_step final : public follow_step {
public:
    number_step(const follow_terms& terms, std::size_t axes, const dims& strides)
        : follow_step("taps of positions", terms, axes, false), strides_(strides) {}

    POOLX_DETAIL_BOOKKEEPING void fill(frame& worker, const region& part, const cells& target) const override {
        tools& mine = worker.memo<tools>(*this);
        const bool is_listed = mine.tap_offsets != nullptr;
        const index_t* distances = tap_offsets(worker, strides_);
        const index_t length = distances[windows_.tap_count() - 1] + 1;
        auto* list = reinterpret_cast<index_t*>(mine.list.reserve(worker.memory, type, length));
        for (index_t distance = 0; distance < length && !is_listed; ++distance) list[distance] = -1;
        for (index_t t = 0; t < windows_.tap_count() && !is_listed; ++t) list[distances[t]] = t;
        follow(worker, part, {{nullptr, strides_}, 0, target, type.size, worker.read(*operands[0], part)}, list, length,
               detail::dot(windows_.padded_region(part).origin, strides_));
    }

private:
    dims strides_;
};

} // namespace poolx::detail::host::inline POOLX_DETAIL_ENGINE
