// Runs a pool whose windows are the whole of the innermost axes, and not very long, in one pass.
#pragma once

#include <poolx/cpu/engine/frame.hpp>
#include <poolx/cpu/kernels/long_sum.hpp>
#include <poolx/cpu/one_pass_calls.hpp>

namespace poolx::detail::host::inline POOLX_DETAIL_ENGINE {

class global_step final : public step {
public:
    /// Null where passes are better.
    static step* try_adding(pipeline& steps, const pool_call& call, const reducer_kernels& kernels,
                            const element_type& result, step& x) {
        const auto is_whole = [](const axis_geometry& g) {
            return g.output == 1 && g.size == g.input && g.before == 0 && g.dilation == 1;
        };
        std::size_t first = x.rank;
        while (first > 0 && is_whole(call.windows[first - 1])) --first;
        const index_t taps = product(x.extents, first, x.rank);
        bool suits = taps >= kernels.traits.lanes && taps <= sum_block * kernels.traits.lanes;
        for (std::size_t axis = 0; axis < first && suits; ++axis) suits = !call.windows[axis].pools();
        return suits ? &steps.add<global_step>({&x}, call, kernels, result, x, first) : nullptr;
    }

    global_step(const pool_call& call, const reducer_kernels& kernels, const element_type& element, const step& x,
                std::size_t first)
        : step(call.name, element, x.rank, x.extents), kernels_(kernels), op_(call.op), first_pooled_(first),
          taps_(product(extents, first, rank)) {
        for (std::size_t axis = first; axis < rank; ++axis) extents[axis] = 1;
        effort = price::in_bytes * (static_cast<double>(ceil_div(taps_, kernels.traits.lanes)) + 2 * price::shuffle);
        fixes_nans = true;
        manner = "in one pass, folding";
    }

    region reads(std::size_t /*operand*/, const region& part) const override {
        region read = part;
        for (std::size_t axis = first_pooled_; axis < rank; ++axis) read.extents[axis] = operands[0]->extents[axis];
        return read;
    }

    index_t grain(std::size_t axis) const override { return axis + 1 == first_pooled_ ? kernels_.traits.lanes : 1; }

    void fill(frame& worker, const region& part, const cells& target) const override {
        const step& x = *operands[0];
        const region read = reads(0, part);
        cells source = worker.read(x, read);
        if (contiguous_length(rank, read.extents, source.strides) < taps_)
            source = worker.dense_copy(x, read, source, worker.memo<staging>(*this));
        loop_nest nest;
        for (std::size_t axis = first_pooled_; axis-- > 0;)
            nest.add(part.extents[axis], {source.strides[axis], target.strides[axis], 0});
        nest.join();
        const loop row = nest.at(0).step.target == 1 ? nest.remove(0) : once;
        odometer turns(nest.loops, nest.depth);
        do {
            kernels_.folds({taps_, row.count, row.step.source, op_}, source.first + turns.at.source * x.type.size,
                           target.first + turns.at.target * type.size, worker.shared);
        } while (turns.next());
    }

private:
    const reducer_kernels& kernels_;
    const void* op_;
    std::size_t first_pooled_;
    index_t taps_;
};

} // namespace poolx::detail::host::inline POOLX_DETAIL_ENGINE
