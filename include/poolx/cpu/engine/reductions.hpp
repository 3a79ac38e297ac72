// Long windows take two steps: chunks of taps become states, which threads can share and
// scratch can hold, and then the states of each window merge in the reducer's widest type.
#pragma once

#include <poolx/cpu/engine/pool_step.hpp>

namespace poolx::detail::host::inline POOLX_DETAIL_ENGINE {

using any_geometry = geometry<most_axes>;

inline any_geometry widened_geometry(std::size_t rank, const axis_geometry* windows) {
    any_geometry all;
    for (std::size_t axis = 0; axis < rank; ++axis) all.axes[axis] = windows[axis];
    return all;
}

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
    total_step(const pool_call& call, const reduction_kernels& kernels, std::size_t axes, const chunking& chunks)
        : chunked_step("totals of chunks", kernels.result, axes, call.windows, chunks), kernels_(kernels),
          reducer_(call.op), count_padding_(call.count_padding) {}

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
        std::byte* totals = worker.memo<room>(*this).reserve(worker.memory, kernels_.total, count);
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
    const reduction_kernels& kernels_;
    const void* reducer_;
    bool count_padding_;
};

/// The winner among the winners of a window's chunks. Their numbers leave out the axes before the one that is cut.
class chunk_winner_step final : public chunked_step {
public:
    chunk_winner_step(const winner_kernels& kernels, std::size_t axes, const axis_geometry* windows,
                      const chunking& chunks)
        : chunked_step("winners of chunks", kernels.tap, axes, windows, chunks), kernels_(kernels) {}

    POOLX_DETAIL_BOOKKEEPING void fill(frame& worker, const region& part, const cells& target) const override {
        const step& operand = *operands[0];
        const region read = reads(0, part);
        const cells numbers = worker.read(operand, read);
        dims position;
        do {
            const dims window = detail::plus(part.origin, position);
            const dims winner = first_best(chunks_of(window));
            index_t outer = 0;
            for (std::size_t axis = 0; axis < rank; ++axis)
                outer = outer * windows_[axis].size +
                        (axis < chunks_.axis ? windows_[axis].tap_at(window[axis], winner[axis]) : 0);
            kernels_.add_to_tap(operand.from(numbers, read.origin, winner).first, outer,
                                from(target, {}, position).first);
            if (second_result.first == nullptr) continue;
            loop_nest one;
            worker.copy(kernels_.value, one, {value_at(operand, winner), {}}, value_at(*this, window),
                        worker.memo<staging>(*this).copies);
        } while (detail::advance(position, part.extents, rank));
    }

private:
    static std::byte* value_at(const step& s, const dims& position) {
        return s.second_result.first + detail::dot(position, s.second_result.strides) * s.second_size;
    }

    [[gnu::noinline]] dims first_best(const lattice<most_axes>& all) const {
        dims best = all.first;
        for (dims chunk = all.first; all.next(chunk);) {
            if (kernels_.beats(value_at(*operands[0], chunk), value_at(*operands[0], best))) best = chunk;
        }
        return best;
    }

    const winner_kernels& kernels_;
};

inline index_t taps_inside(std::size_t rank, const axis_geometry* windows) {
    index_t taps = 1;
    for (std::size_t axis = 0; axis < rank; ++axis) taps *= lesser(windows[axis].size, windows[axis].input);
    return taps;
}

/// Chunks share no work, so windows that overlap over `most_overlap` times are left to tiers unless `forced`.
inline chunking choose_chunks(std::size_t rank, const axis_geometry* windows, index_t most_overlap, bool forced) {
    const index_t taps = taps_inside(rank, windows);
    if (taps == 0 || (taps <= 512 && !forced)) return {};
    index_t behind = 1;
    std::size_t axis = rank - 1;
    for (; axis > 0 && !windows[axis].pools(); --axis) behind *= windows[axis].input;
    index_t room = lesser(greater(32768 / behind, 64), longest_chunk);
    if (!forced && taps <= 2 * room) return {};
    const auto inside = [&](std::size_t a) { return lesser(windows[a].size, windows[a].input); };
    for (; axis > 0 && inside(axis) <= room; --axis) room /= inside(axis);
    const axis_geometry& g = windows[axis];
    if (!forced && inside(axis) / most_overlap > g.input / g.output) return {};
    const index_t length = even_pieces(inside(axis), room, 1);
    return {axis, length, ceil_div(inside(axis), length)};
}

} // namespace poolx::detail::host::inline POOLX_DETAIL_ENGINE
