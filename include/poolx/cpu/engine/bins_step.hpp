// Runs an adaptive pool of one long axis with few elements behind it. A program would need an instruction for each bin.
#pragma once

#include <poolx/cpu/engine/frame.hpp>
#include <poolx/cpu/one_pass_calls.hpp>

namespace poolx::detail::host::inline POOLX_DETAIL_ENGINE {

class bins_step final : public step {
public:
    /// Null where passes are better.
    static step* try_adding(pipeline& steps, const pool_call& call, const reducer_kernels& kernels,
                            const element_type& result, step& x) {
        std::size_t along = 0;
        while (along + 1 < x.rank && !call.windows[along].adaptive) ++along;
        const axis_geometry& g = call.windows[along];
        bool suits = g.adaptive && g.output > 64 && g.size < 128 && product(x.extents, 0, x.rank) < 32 * g.input;
        for (std::size_t axis = 0; axis < x.rank && suits; ++axis) suits = axis == along || !call.windows[axis].pools();
        return suits ? &steps.add<bins_step>({&x}, call, kernels, result, x, along) : nullptr;
    }

    bins_step(const pool_call& call, const reducer_kernels& kernels, const element_type& element, const step& x,
              std::size_t along)
        : step(call.name, element, x.rank, x.extents), kernels_(kernels), op_(call.op), windows_(call.windows[along]),
          axis_(along) {
        extents[along] = windows_.output;
        effort = price::in_bytes * static_cast<double>(2 * windows_.size + 2);
        manner = "in one pass, gathering the taps of uneven bins";
    }

    region reads(std::size_t /*operand*/, const region& part) const override {
        const progression sources = line{windows_}.reads(part.origin[axis_], part.extents[axis_]);
        region read = part;
        read.origin[axis_] = sources.first;
        read.extents[axis_] = sources.count;
        return read;
    }

    void fill(frame& worker, const region& part, const cells& target) const override {
        tools& mine = worker.memo<tools>(*this);
        const step& x = *operands[0];
        const region read = reads(0, part);
        const index_t behind = product(part.extents, axis_ + 1, rank);
        const index_t length = part.extents[axis_] * behind;
        cells source = worker.read(x, read);
        if (contiguous_length(rank, read.extents, source.strides) < behind)
            source = worker.dense_copy(x, read, source, mine.source);
        const bool is_direct = contiguous_length(rank, part.extents, target.strides) >= length;
        const cells made = is_direct ? target : worker.dense(*this, part, mine.target.space);
        const bins row = list_bins(worker, mine, part, behind, source.strides[axis_]);
        dims position;
        do {
            kernels_.merges_bins(row, x.from(source, {}, position).first, from(made, {}, position).first,
                                 worker.shared);
        } while (detail::advance(position, part.extents, axis_));
        if (!is_direct) worker.copy(*this, part, made, target, mine.target.copies);
    }

private:
    struct tools {
        staging source;
        staging target;
        room firsts;
        room counts;
    };

    /// Steps from bin to bin with a remainder, as dividing would take longer than merging.
    [[gnu::noinline]] bins list_bins(frame& worker, tools& mine, const region& part, index_t behind,
                                     index_t pitch) const {
        const index_t length = part.extents[axis_] * behind;
        const index_t filled_up = length + kernels_.traits.lanes;
        auto* firsts = reinterpret_cast<index_t*>(mine.firsts.reserve(worker.memory, {8, 8}, filled_up));
        auto* counts = reinterpret_cast<std::int8_t*>(mine.counts.reserve(worker.memory, {1, 1}, filled_up));
        const index_t outputs = windows_.output;
        const index_t whole = windows_.input / outputs;
        const index_t rest = windows_.input % outputs;
        index_t remainder = part.origin[axis_] * windows_.input % outputs;
        for (index_t j = 0, first = 0; j < length;) {
            const index_t carry = (remainder += rest) >= outputs ? 1 : 0;
            remainder -= carry * outputs;
            const auto count = static_cast<std::int8_t>(whole + carry + (remainder > 0 ? 1 : 0));
            index_t channel = 0;
            do {
                firsts[j] = first + channel;
                counts[j++] = count;
            } while (++channel < behind);
            first += (whole + carry) * pitch;
        }
        for (index_t j = length; j < filled_up; ++j) firsts[j] = 0, counts[j] = 1;
        return {firsts, counts, length, windows_.size, pitch, op_};
    }

    const reducer_kernels& kernels_;
    const void* op_;
    const axis_geometry& windows_;
    std::size_t axis_;
};

} // namespace poolx::detail::host::inline POOLX_DETAIL_ENGINE
