// Runs a step whose taps lie far apart, patch by patch, on packed copies of the blocks that it reads. The geometry
// alone decides where the patches lie, so an element has the same bits in whichever box it is made.
#pragma once

#include <poolx/cpu/engine/reductions.hpp>
#include <poolx/cpu/engine/run.hpp>
#include <poolx/cpu/engine/view_steps.hpp>
#include <poolx/cpu/plan/packed_axis.hpp>

namespace poolx::detail::host::inline POOLX_DETAIL_ENGINE {

struct packing_terms {
    pool_call call;
    const element_type& result;
    /// The call's op is a `weighting`.
    bool weighted = false;
    /// The operand that has the result's shape, if there are so many.
    std::size_t beside = 2;
};

class packed_step : public step {
public:
    packed_step(const packing_terms& terms, std::size_t axes, const dims& patch)
        : step("windows on packed blocks", terms.result, axes, {}), terms_(terms),
          windows_(widened_geometry(axes, terms.call.windows)), patch_(patch) {
        extents = spreads() ? windows_.input() : windows_.output();
    }

    POOLX_DETAIL_BOOKKEEPING region reads(std::size_t operand, const region& part) const override {
        if (operand == terms_.beside) return part;
        return spreads() ? windows_.output_region(part) : windows_.input_region(part);
    }
    region holds(std::size_t operand, const region& part) const override {
        return operand == terms_.beside ? part : region{};
    }

    index_t grain(std::size_t axis) const override { return patch_[axis]; }

    /// A sliver of a patch reads nearly as much as all of it.
    POOLX_DETAIL_BOOKKEEPING double work(const region& part) const override {
        auto bytes = static_cast<double>(2 * operands[0]->type.size);
        for (std::size_t axis = 0; axis < rank; ++axis)
            bytes *= static_cast<double>(part.extents[axis] + (windows_[axis].size - 1) * patch_[axis] *
                                                                  ceil_div(part.extents[axis], patch_[axis]));
        return bytes;
    }

    POOLX_DETAIL_BOOKKEEPING void fill(frame& worker, const region& part, const cells& target) const override {
        const auto length = [&](std::size_t axis, index_t first) { return patch_[axis] - first % patch_[axis]; };
        for_each_piece(rank, part, length, [&](const region& piece) {
            fill_patch(worker, piece, from(target, part.origin, piece.origin));
        });
    }

protected:
    ~packed_step() = default;

    /// Adds the step itself, for other windows.
    virtual step& add(pipeline& steps, const pool_call& call, step* const* sources) const = 0;

private:
    struct tools {
        room packed[most_callback_operands];
    };

    bool spreads() const { return terms_.call.way == direction::spread; }

    POOLX_DETAIL_BOOKKEEPING void fill_patch(frame& worker, const region& part, const cells& target) const {
        packed_axis axes[most_axes];
        any_geometry packed;
        dims origin;
        for (std::size_t axis = 0; axis < rank; ++axis) {
            origin[axis] = part.origin[axis] - part.origin[axis] % patch_[axis];
            axes[axis] = {windows_[axis], terms_.call.way, origin[axis],
                          lesser(patch_[axis], extents[axis] - origin[axis])};
            packed.axes[axis] = axes[axis].windows;
        }
        const region local{detail::minus(part.origin, origin), part.extents};
        const region read = spreads() ? packed.output_region(local) : packed.input_region(local);

        pipeline steps;
        step* sources[most_callback_operands];
        for (std::size_t i = 0; i < arity; ++i) {
            const step& operand = *operands[i];
            const bool is_beside = i == terms_.beside;
            const cells copy = is_beside ? worker.read(operand, part)
                                         : pack(worker, operand, axes, read, worker.memo<tools>(*this).packed[i]);
            sources[i] = &steps.add<tensor_step>({}, operand.type, rank,
                                                 spreads() == is_beside ? packed.input() : packed.output(), copy.first,
                                                 copy.strides);
            sources[i]->memory.solid = copy.solid;
            sources[i]->is_whole_array = false;
            sources[i]->memory_origin = is_beside ? local.origin : read.origin;
        }
        pool_call call = terms_.call;
        call.windows = packed.axes;
        if (terms_.weighted) call.op = pack_weights(axes, steps.memory);
        step& root = add(steps, call, sources);
        root.second_result = second_result;
        root.second_size = second_size;
        if (second_result.first != nullptr)
            root.second_result.first += detail::dot(origin, second_result.strides) * second_size;
        cpu this_thread;
        this_thread.threads = 1;
        run_whole(steps, root, local, target, this_thread);
    }

    cells pack(frame& worker, const step& operand, const packed_axis* axes, const region& read, room& space) const {
        if (operand.size_of(read) == 0) return {};
        const cells copy = worker.dense(operand, read, space);
        const auto length = [&](std::size_t axis, index_t first) { return axes[axis].run(first).count; };
        for_each_piece(rank, read, length, [&](const region& block) {
            region real = block;
            for (std::size_t axis = 0; axis < rank; ++axis)
                real.origin[axis] = axes[axis].run(block.origin[axis]).first;
            worker.make_apart(operand, real, operand.from(copy, read.origin, block.origin));
        });
        return copy;
    }

    /// A packed window keeps the total of the real one.
    POOLX_DETAIL_BOOKKEEPING const weighting* pack_weights(const packed_axis* axes, arena& home) const {
        const weighting& given = *static_cast<const weighting*>(terms_.call.op);
        index_t length = 0;
        for (std::size_t axis = 0; axis < rank; ++axis) length = weight_places(axes[axis].windows, length).end();
        double* table = home.list<double>(length);
        const double* real = given.table.data();
        double* next = table;
        for (std::size_t axis = 0; axis < rank; ++axis) {
            const weight_places old(windows_[axis], 0);
            const weight_places fresh(axes[axis].windows, 0);
            for (index_t tap = 0; tap < windows_[axis].size; ++tap) next[fresh.weight(tap)] = real[old.weight(tap)];
            // Only a spread reads the totals.
            for (index_t o = 0; o < axes[axis].windows.output; ++o)
                next[fresh.total(o)] = spreads() ? real[old.total(axes[axis].run(o).first)] : 0;
            real += old.end();
            next += fresh.end();
        }
        return &home.make<weighting>(weighting{{table, next}, given.empty_is_nan});
    }

    packing_terms terms_;
    any_geometry windows_;
    dims patch_;
};

/// Null unless packing pays. add(steps, call, operands) adds the step itself, and is kept.
template <class Add>
step* try_packed(pipeline& steps, const packing_terms& terms, std::initializer_list<step*> operands, const Add& add) {
    struct with_add final : packed_step {
        Add how;

        with_add(const packing_terms& given, std::size_t axes, const dims& patch, const Add& function)
            : packed_step(given, axes, patch), how(function) {}
        step& add(pipeline& others, const pool_call& call, step* const* sources) const override {
            return how(others, call, sources);
        }
    };
    const std::size_t rank = operands.begin()[0]->rank;
    const dims patch = choose_patch(rank, terms.call.windows, terms.call.way);
    if (patch[0] == 0) return nullptr;
    steps.has_far_taps = true;
    return &steps.add<with_add>(operands, terms, rank, patch, add);
}

template <class Add>
step& add_maybe_packed(pipeline& steps, const packing_terms& terms, std::initializer_list<step*> operands,
                       const Add& add) {
    step* packed = try_packed(steps, terms, operands, add);
    return packed != nullptr ? *packed : add(steps, terms.call, operands.begin());
}

} // namespace poolx::detail::host::inline POOLX_DETAIL_ENGINE
