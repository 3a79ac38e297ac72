// Adds a pool to a graph. Long windows take two steps: chunks of taps become states, which threads can share and
// scratch can hold, and then the states of each window merge in the reducer's widest type.
#pragma once

#include <poolx/detail/cpu/engine/pool_step.hpp>

namespace poolx::detail::inline POOLX_DETAIL_BUILD::host {

using any_geometry = geometry<most_axes>;

inline any_geometry widened_geometry(std::size_t rank, const axis_geometry* windows) {
    any_geometry all;
    for (std::size_t axis = 0; axis < rank; ++axis) all.axes[axis] = windows[axis];
    return all;
}

struct reduction {
    const char* name;
    const element_type& result;
    const reducer_kernels& fastest;
    const reducer_kernels& widest;
    const total_kernels& totals;
    const void* reducer;
    bool count_padding;
};

/// The base of steps whose operand has one element for each chunk.
class chunked_step : public step {
public:
    chunked_step(const char* what, const element_type& element, std::size_t axes, const axis_geometry* windows,
                 const chunking& chunks)
        : step(what, element, axes, {}), windows_(widened_geometry(axes, windows)), chunks_(chunks) {
        extents = windows_.output();
    }

    POOLX_DETAIL_BOOKKEEPING region reads(std::size_t /*operand*/, const region& part) const override {
        region read = windows_.input_region(part);
        for (std::size_t axis = chunks_.axis; axis < rank; ++axis) {
            read.origin[axis] = part.origin[axis] * (axis == chunks_.axis ? chunks_.count : 1);
            read.extents[axis] = part.extents[axis] * (axis == chunks_.axis ? chunks_.count : 1);
        }
        return read;
    }

protected:
    /// The operand's elements that belong to one window.
    POOLX_DETAIL_BOOKKEEPING lattice<most_axes> chunks_of(const dims& window) const {
        lattice<most_axes> all{window, filled<most_axes>(1), filled<most_axes>(1)};
        for (std::size_t axis = 0; axis < chunks_.axis; ++axis) all.set(axis, windows_[axis].taps(window[axis]));
        const index_t taps = windows_[chunks_.axis].taps(window[chunks_.axis]).count;
        all.set(chunks_.axis, {window[chunks_.axis] * chunks_.count, ceil_div(taps, chunks_.taps), 1});
        return all;
    }

    any_geometry windows_;
    chunking chunks_;
};

class total_step final : public chunked_step {
public:
    total_step(const reduction& r, std::size_t axes, const axis_geometry* windows, const chunking& chunks)
        : chunked_step("totals of chunks", r.result, axes, windows, chunks), kernels_(r.totals), reducer_(r.reducer),
          count_padding_(r.count_padding) {}

    POOLX_DETAIL_BOOKKEEPING void fill(frame& worker, const region& part, const cells& target) const override {
        const step& operand = *operands[0];
        const region read = reads(0, part);
        const cells states = worker.read(operand, read);
        // The kernels run along the longest axis that is not pooled.
        std::size_t along = most_axes;
        for (std::size_t axis = 0; axis < rank; ++axis) {
            if (!windows_[axis].pools() && (along == most_axes || part.extents[axis] >= part.extents[along]))
                along = axis;
        }
        dims others = part.extents;
        const index_t count = along == most_axes ? 1 : std::exchange(others[along], 1);
        along %= most_axes;
        std::byte* totals = worker.memo<room>(*this).reserve(worker.memory, *kernels_.total, count);
        dims position;
        do {
            const dims window = detail::plus(part.origin, position);
            loop_nest nest;
            const lattice<most_axes> all = chunks_of(window);
            for (std::size_t axis = chunks_.axis + 1; axis-- > 0;) {
                if (all.count[axis] > 1)
                    nest.add(all.count[axis], {all.step[axis] * states.strides[axis] * operand.type.size, 0, 0});
            }
            const std::byte* source = operand.from(states, read.origin, all.first).first;
            odometer turns(nest.loops, nest.depth);
            for (bool is_first = true; is_first || turns.next(); is_first = false)
                kernels_.add(reducer_, source + turns.at.source, states.strides[along], totals, count, is_first);
            kernels_.finish(reducer_, totals, from(target, {}, position).first, target.strides[along], count,
                            windows_.divisor(window, count_padding_));
        } while (detail::advance(position, others, rank));
    }

private:
    const total_kernels& kernels_;
    const void* reducer_;
    bool count_padding_;
};

inline index_t taps_inside(std::size_t rank, const axis_geometry* windows) {
    index_t taps = 1;
    for (std::size_t axis = 0; axis < rank; ++axis) taps *= lesser(windows[axis].size, windows[axis].input);
    return taps;
}

/// Chunks share no work, so windows that overlap much are left to tiers unless `forced`.
inline chunking choose_chunks(std::size_t rank, const axis_geometry* windows, bool forced) {
    const index_t taps = taps_inside(rank, windows);
    if (taps == 0 || (taps <= 512 && !forced)) return {};
    index_t behind = 1;
    std::size_t axis = rank - 1;
    for (; axis > 0 && !windows[axis].pools(); --axis) behind *= windows[axis].input;
    index_t room = lesser(greater(32768 / behind, 64), 4096);
    if (!forced && taps <= 2 * room) return {};
    const auto inside = [&](std::size_t a) { return lesser(windows[a].size, windows[a].input); };
    for (; axis > 0 && inside(axis) <= room; --axis) room /= inside(axis);
    const axis_geometry& g = windows[axis];
    if (!forced && inside(axis) / 8 > g.input / g.output) return {};
    const index_t length = even_pieces(inside(axis), room, 1);
    return {axis, length, ceil_div(inside(axis), length)};
}

[[gnu::noinline]] inline step& add_reduction(graph& steps, const reduction& r, step& operand,
                                             const axis_geometry* windows) {
    const std::size_t rank = operand.rank;
    index_t counted = 1;
    for (std::size_t axis = 0; axis < rank; ++axis)
        counted *= r.count_padding ? windows[axis].size : lesser(windows[axis].size, windows[axis].input);
    const chunking chunks = choose_chunks(rank, windows, counted > r.widest.capacity);
    const reducer_kernels& kernels = chunks.count == 0 && counted <= r.fastest.capacity ? r.fastest : r.widest;
    step& pool = steps.add<pool_step>(
        {&operand}, r.name, chunks.count == 0 ? r.result : *kernels.state, steps.plans.store,
        pool_request{&kernels, rank, windows, direction::pooled, r.count_padding, chunks}, r.reducer);
    if (chunks.count == 0) return pool;
    pool.stored = true;
    return steps.add<total_step>({&pool}, r, rank, windows, chunks);
}

} // namespace poolx::detail::inline POOLX_DETAIL_BUILD::host
