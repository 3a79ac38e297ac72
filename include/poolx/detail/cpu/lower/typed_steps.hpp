// The steps that keep their op's types.
#pragma once

#include <poolx/detail/cpu/engine/reductions.hpp>
#include <poolx/detail/ops/remap_ops.hpp>

namespace poolx::detail::inline POOLX_DETAIL_BUILD::host {

template <std::size_t R>
region to_region(const box<R>& part) {
    return {host::to_dims(part.origin, 0), host::to_dims(part.extents, 1)};
}

template <std::size_t R>
box<R> to_box(const region& part) {
    return {host::from_dims<R>(part.origin), host::from_dims<R>(part.extents)};
}

/// Any op, through its own `at`. All operands have its rank.
template <class Op, class... Operand>
class element_step final : public step {
    static constexpr std::size_t R = rank_of<Op>;

public:
    element_step(const char* what, const char* why, const Op& op)
        : step(what, element_type_of<value_of<Op>>, R, host::to_dims(op.shape(), 1)), op_(op) {
        effort = 256;
        why_one_at_a_time = why;
    }

    POOLX_DETAIL_BOOKKEEPING region reads(std::size_t operand, const region& part) const override {
        return reads(operand, host::to_box<R>(part), std::index_sequence_for<Operand...>{});
    }

    void fill(frame& worker, const region& part, const cells& target) const override {
        [&]<std::size_t... I>(std::index_sequence<I...>) {
            fill(host::to_box<R>(part), target, placed<Operand>(worker, *operands[I], reads(I, part))...);
        }(std::index_sequence_for<Operand...>{});
    }

private:
    template <std::size_t... I>
    region reads(std::size_t operand, const box<R>& part, std::index_sequence<I...> /*operands*/) const {
        const box<R> all[]{op_.template region<I>(part)...};
        return host::to_region(all[operand]);
    }

    template <class T>
    struct placed {
        using value_type = T;

        placed(frame& worker, const step& s, const region& part) : origin(host::from_dims<R>(part.origin)) {
            const cells all = worker.read(s, part);
            first = reinterpret_cast<const T*>(all.first);
            strides = host::from_dims<R>(all.strides);
        }
        const T& operator[](const shape<R>& position) const {
            return first[detail::dot(detail::minus(position, origin), strides)];
        }

        const T* first;
        shape<R> origin;
        shape<R> strides;
    };

    void fill(const box<R>& part, const cells& target, const placed<Operand>&... x) const {
        const shape<R> strides = host::from_dims<R>(target.strides);
        shape<R> position;
        do {
            reinterpret_cast<value_of<Op>*>(target.first)[detail::dot(position, strides)] =
                op_.at(detail::plus(part.origin, position), x...);
        } while (detail::advance(position, part.extents));
    }

    const Op& op_;
};

/// The winner among the winners of a window's chunks. Their numbers leave out the axes before the one that is cut.
template <class T, class Ranking, class Tap>
class chunk_winner_step final : public chunked_step {
public:
    chunk_winner_step(std::size_t axes, const axis_geometry* windows, const chunking& chunks)
        : chunked_step("winners of chunks", element_type_of<Tap>, axes, windows, chunks) {}

    POOLX_DETAIL_BOOKKEEPING void fill(frame& worker, const region& part, const cells& target) const override {
        const step& operand = *operands[0];
        const region read = reads(0, part);
        const cells numbers = worker.read(operand, read);
        dims position;
        do {
            const dims window = detail::plus(part.origin, position);
            const auto [winner, value] = first_best(chunks_of(window), operand.second_result);
            index_t outer = 0;
            for (std::size_t axis = 0; axis < rank; ++axis)
                outer = outer * windows_[axis].size +
                        (axis < chunks_.axis ? windows_[axis].tap_at(window[axis], winner[axis]) : 0);
            const Tap inner = *reinterpret_cast<const Tap*>(operand.from(numbers, read.origin, winner).first);
            *reinterpret_cast<Tap*>(from(target, {}, position).first) =
                static_cast<Tap>(static_cast<Tap>(outer) + inner);
            if (second_result.first != nullptr)
                reinterpret_cast<T*>(second_result.first)[detail::dot(window, second_result.strides)] = *value;
        } while (detail::advance(position, part.extents, rank));
    }

private:
    [[gnu::noinline]] static std::pair<dims, const T*> first_best(const lattice<most_axes>& all, const cells& values) {
        const auto at = [&](const dims& chunk) {
            return reinterpret_cast<const T*>(values.first) + detail::dot(chunk, values.strides);
        };
        std::pair<dims, const T*> best{all.first, at(all.first)};
        for (dims chunk = all.first; all.next(chunk);) {
            if (Ranking::beats(detail::same_bits<storage_t<T>>(*at(chunk)),
                               detail::same_bits<storage_t<T>>(*best.second)))
                best = {chunk, at(chunk)};
        }
        return best;
    }
};

/// Space-to-depth or its inverse, as one copy of whole blocks. A box that cuts some is cropped from scratch,
/// and one that could not be streamed directly is streamed from there.
template <class L>
class block_step final : public step {
    static constexpr std::size_t R = L::rank;
    static constexpr std::size_t channel = L::channel_axis;

public:
    block_step(const element_type& element, const block_map<L>& blocks, bool to_depth)
        : step(to_depth ? "space to depth" : "depth to space", element, R,
               host::to_dims(to_depth ? blocks.depth() : blocks.space, 1)),
          blocks_(blocks), to_depth_(to_depth) {}

    POOLX_DETAIL_BOOKKEEPING region reads(std::size_t /*operand*/, const region& part) const override {
        return across(part, to_depth_);
    }

    index_t grain(std::size_t axis) const override {
        if (!to_depth_) return blocks_.block[axis];
        return axis != channel ? 1 : blocks_.order == depth_order::crd ? blocks_.cells() : extents[channel];
    }

    POOLX_DETAIL_BOOKKEEPING void fill(frame& worker, const region& part, const cells& target) const override {
        tools& mine = worker.memo<tools>(*this);
        const region read = reads(0, part);
        region rounded = across(read, !to_depth_);
        if (!to_depth_) {
            rounded.origin[channel] = part.origin[channel];
            rounded.extents[channel] = part.extents[channel];
        }
        const cells source = worker.read(*operands[0], read);
        const dims& space_extents = (to_depth_ ? read : rounded).extents;
        if (rounded == part) {
            const copier& direct = prepare(worker, space_extents, source, target, mine.direct);
            if (direct.writes_lines() || !worker.shared.may_stream_to(target.first))
                return direct.run(source.first, target.first, worker.shared);
        }
        const cells made = worker.dense(*this, rounded, mine.cropped.space);
        prepare(worker, space_extents, source, made, mine.to_scratch).run(source.first, made.first, worker.shared);
        worker.copy(*this, part, from(made, rounded.origin, part.origin), target, mine.cropped.copies);
    }

private:
    struct tools {
        copier* direct = nullptr;
        copier* to_scratch = nullptr;
        staging cropped;
    };

    POOLX_DETAIL_BOOKKEEPING const copier& prepare(frame& worker, const dims& space_extents, const cells& source,
                                                   const cells& target, copier*& copies) const {
        const dims& space = to_depth_ ? source.strides : target.strides;
        const dims& depth = to_depth_ ? target.strides : source.strides;
        const shape<R> cell_numbers = detail::dense_strides(blocks_.block);
        loop_nest nest;
        const auto add = [&](index_t count, index_t space_step, index_t depth_step) {
            nest.add(count, to_depth_ ? offsets{space_step, depth_step, 0} : offsets{depth_step, space_step, 0});
        };
        for (std::size_t axis = R; axis-- > 0;) {
            const index_t size = blocks_.block[axis];
            add(size, space[axis], cell_numbers[axis] * blocks_.cell_step() * depth[channel]);
            add(space_extents[axis] / size, space[axis] * size,
                depth[axis] * (axis == channel ? blocks_.channel_step() : 1));
        }
        return worker.prepare(type, nest, source, copies);
    }

    POOLX_DETAIL_BOOKKEEPING region across(const region& part, bool to_space) const {
        return host::to_region(to_space ? blocks_.space_region(host::to_box<R>(part))
                                        : blocks_.depth_region(host::to_box<R>(part)));
    }

    const block_map<L>& blocks_;
    bool to_depth_;
};

} // namespace poolx::detail::inline POOLX_DETAIL_BUILD::host
