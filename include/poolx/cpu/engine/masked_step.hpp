// Merges the taps of a footprint. Entry i of tier t holds 2^t taps of a row from i on, so a run of any length takes
// few.
#pragma once

#include <poolx/cpu/engine/reductions.hpp>

namespace poolx::detail::host::inline POOLX_DETAIL_ENGINE {

class masked_step final : public step {
public:
    /// The kernels have an identity, which stands in the padding.
    POOLX_DETAIL_BOOKKEEPING masked_step(const pool_call& call, const reducer_kernels& kernels,
                                         const element_type& element, std::size_t axes, arena& home)
        : step(call.name, element, axes, {}), kernels_(kernels), op_(call.op),
          windows_(widened_geometry(axes, call.windows)), count_padding_(call.count_padding) {
        extents = windows_.output();
        needs_rows = true;
        manner = "on a footprint, in tiers";
        kernels.make_identity(op_, identity_);
        for (std::size_t axis = 0; axis < rank; ++axis) along_ = windows_[axis].size > 1 ? axis : along_;
        arena_list<run> found(home);
        dims tap;
        for (std::size_t i = 0; i < call.mask.size(); ++i, detail::advance(tap, windows_.sizes(), rank)) {
            if (call.mask[i] == 0) continue;
            if (tap[along_] == 0 || call.mask[i - 1] == 0) found.push_back({tap, 0});
            ++found.back().length;
        }
        runs_ = found.all();
        double density = 1;
        for (std::size_t axis = 0; axis < rank; ++axis) density *= static_cast<double>(windows_[axis].stride);
        const auto cost = [&](index_t tiers) {
            index_t taps = 0;
            for_each_tap(tiers, [&](const dims& /*tap*/, index_t /*tier*/) { ++taps; });
            return static_cast<double>(taps) + density * static_cast<double>(tiers + 1) * (2 + price::store);
        };
        for (index_t tiers = 1; index_t{1} << tiers <= windows_[along_].size; ++tiers)
            tiers_ = cost(tiers) < cost(tiers_) ? tiers : tiers_;
        effort = price::in_bytes * cost(tiers_) / static_cast<double>(kernels.traits.lanes);
    }

    region reads(std::size_t /*operand*/, const region& part) const override { return windows_.input_region(part); }

    double work(const region& part) const override {
        return step::work(part) + static_cast<double>((tiers_ + 1) * size_of(reads(0, part)) * kernels_.state->size);
    }

    POOLX_DETAIL_BOOKKEEPING void fill(frame& worker, const region& part, const cells& target) const override {
        tools& mine = worker.memo<tools>(*this);
        const region padded = windows_.padded_region(part);
        const dims strides = row_major_strides(rank, padded.extents);
        const index_t size = size_of(padded);
        const index_t state_size = kernels_.state->size;
        std::byte* const states = mine.tiers.reserve(worker.memory, *kernels_.state, size * (tiers_ + 1));
        const auto state_at = [&](const dims& position) {
            return states + detail::dot(detail::minus(position, padded.origin), strides) * state_size;
        };
        const region read = reads(0, part);
        if (read != padded) {
            loop_nest all;
            all.add(size, {0, 1, 0});
            worker.copy(*kernels_.state, all, {const_cast<std::byte*>(identity_), {}}, states, mine.filler);
        }
        cells source = worker.read(*operands[0], read);
        if (!has_long_rows(rank, read.extents, source.strides))
            source = worker.dense_copy(*operands[0], read, source, mine.source);
        const tap itself{};
        merge(worker, nest_of(read.extents, source.strides, strides), {&itself, 1}, source.first, state_at(read.origin),
              stage::lifts);
        index_t reach = windows_[along_].dilation * strides[along_];
        for (index_t tier = 0, length = size - reach; tier < tiers_; ++tier, reach *= 2, length -= reach) {
            const tap pair[]{{0, 0}, {reach, 0}};
            loop_nest row;
            row.add(length, {1, 1, 0});
            merge(worker, row, pair, states + tier * size * state_size, states + (tier + 1) * size * state_size,
                  stage::merges);
        }
        if (mine.taps == nullptr) mine.taps = worker.memory.list<tap>(windows_.tap_count());
        tap* end = mine.taps;
        const dims dilations = windows_.each(&axis_geometry::dilation);
        for_each_tap(tiers_, [&](const dims& place, index_t tier) {
            index_t offset = tier * size;
            for (std::size_t axis = 0; axis < rank; ++axis) offset += place[axis] * dilations[axis] * strides[axis];
            *end++ = {offset, 0};
        });
        dims steps = strides;
        for (std::size_t axis = 0; axis < rank; ++axis)
            steps[axis] *= part.extents[axis] > 1 ? windows_[axis].stride : 0;
        // A mean takes the windows that have one divisor at a time.
        const auto alike = [&](std::size_t axis, index_t first) {
            const progression interior = windows_[axis].interior();
            if (!kernels_.traits.divides) return part.extents[axis];
            return first < interior.first ? 1 : greater(interior.first + interior.count - first, 1);
        };
        for_each_piece(rank, part, alike, [&](const region& piece) {
            merge(worker, nest_of(piece.extents, steps, target.strides), {mine.taps, end},
                  state_at(windows_.padded_region(piece).origin), from(target, part.origin, piece.origin).first,
                  stage::finishes, kernels_.traits.divides ? divisor_of(piece.origin) : 1);
        });
    }

private:
    enum class stage : std::uint8_t { lifts, merges, finishes };

    struct run {
        dims first;
        index_t length;
    };

    struct tools {
        room tiers;
        staging source;
        copier* filler = nullptr;
        tap* taps = nullptr;
    };

    /// Calls f(the first tap, tier) for entries that together cover the footprint.
    template <class F>
    void for_each_tap(index_t tiers, const F& f) const {
        for (const run& r : runs_) {
            index_t tier = tiers;
            for (index_t done = 0; done < r.length; done += index_t{1} << tier) {
                if (kernels_.traits.idempotent && done > 0) done = lesser(done, r.length - (index_t{1} << tier));
                while (done + (index_t{1} << tier) > r.length) --tier;
                dims place = r.first;
                place[along_] += done;
                f(place, tier);
            }
        }
    }

    index_t divisor_of(const dims& window) const {
        progression counted[most_axes];
        for (std::size_t axis = 0; axis < rank; ++axis) {
            const axis_geometry& g = windows_[axis];
            counted[axis] = {count_padding_ ? 0 : g.tap_at(window[axis], g.taps(window[axis]).first),
                             g.divisor(window[axis], count_padding_)};
        }
        index_t all = 0;
        for (const run& r : runs_) {
            index_t count = 1;
            for (std::size_t axis = 0; axis < rank; ++axis) {
                const index_t end =
                    lesser(r.first[axis] + (axis == along_ ? r.length : 1), counted[axis].first + counted[axis].count);
                count *= greater(end - greater(r.first[axis], counted[axis].first), 0);
            }
            all += count;
        }
        return all;
    }

    loop_nest nest_of(const dims& counts, const dims& source, const dims& target) const {
        loop_nest nest;
        for (std::size_t axis = rank; axis-- > 0;) nest.add(counts[axis], {source[axis], target[axis], 0});
        return nest;
    }

    POOLX_DETAIL_BOOKKEEPING void merge(frame& worker, loop_nest nest, std::span<const tap> taps,
                                        const std::byte* source, std::byte* target, stage now,
                                        index_t divisor = 1) const {
        nest.simplify();
        sweep s = make_sweep(nest, {1, 1, 0}, taps, kernels_.traits);
        s.lifts = now == stage::lifts;
        s.finishes = now == stage::finishes;
        s.divisor = divisor;
        const index_t source_size = s.lifts ? operands[0]->type.size : kernels_.state->size;
        const index_t target_size = s.finishes ? type.size : kernels_.state->size;
        odometer turns(nest.loops, nest.depth);
        do {
            kernels_.merge(s,
                           {source + turns.at.source * source_size, target + turns.at.target * target_size, nullptr,
                            nullptr, 0, op_, nullptr},
                           worker.shared);
        } while (turns.next());
    }

    const reducer_kernels& kernels_;
    const void* op_;
    any_geometry windows_;
    bool count_padding_;
    /// The axis of the runs.
    std::size_t along_ = 0;
    std::span<const run> runs_;
    index_t tiers_ = 0;
    alignas(8) std::byte identity_[most_identity_bytes]{};
};

} // namespace poolx::detail::host::inline POOLX_DETAIL_ENGINE
