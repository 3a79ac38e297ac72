// Any windows that overlap, and their gradients. A block loads a tile's sources into shared memory, folds one axis
// after another there, innermost first, and writes the targets.
#pragma once

#include <poolx/cuda/kernels/line_folder.hpp>

namespace poolx::detail::gpu {

template <class Fold, class Source, class Sink, std::size_t R>
struct block_kernel {
    static constexpr const char* name = "blocks";
    static constexpr bool transposed = Fold::transposed;
    static constexpr int batch = 4;
    using cell = typename Fold::cell;

    Fold fold;
    Source source;
    Sink sink;
    /// Of all launches together.
    local_windows<R> windows;
    block_plan<R> plan;
    // The cells from the launch before and for the one after, which stand in for the source and the sink. Either may be
    // null.
    memory_source<cell, R> earlier;
    memory_sink<cell, R> later;

    /// The last tile along an axis moves back to fit, and writes only from its own first target on.
    struct corners {
        point<R> own;
        point<R> target;
        point<R> source;
    };

    template <class Block>
    POOLX_DETAIL_DEVICE void operator()(const Block& block) const {
        const corners first = corners_of(block.index());
        cell* from = block.template shared<cell>();
        cell* to = from + plan.second_buffer;
        const bool may_be_spoilt = block.any([&](int thread) { return load(thread, first, from); });
        POOLX_DETAIL_DEVICE_UNROLL(1)
        for (int p = 0; p < plan.pass_count; ++p) {
            block.each([&](int thread) { fold_lines(thread, plan.passes[p], first, from, to); });
            cell* const emptied = from;
            from = to;
            to = emptied;
        }
        block.each([&](int thread) { store(thread, first, from, may_be_spoilt); });
    }

private:
    POOLX_DETAIL_DEVICE corners corners_of(int tile) const {
        corners first{plan.tiles(tile), {}, {}};
        POOLX_DETAIL_DEVICE_UNROLL()
        for (unsigned a = 0; a < R; ++a) {
            const local_axis& axis = plan.windows[a];
            first.own[a] *= plan.targets.extents[a];
            first.target[a] = least(first.own[a], axis.template targets<transposed>() - plan.targets.extents[a]);
            const int wanted = transposed ? axis.first_to_reach(first.target[a]) : axis.start(first.target[a]);
            first.source[a] = clamped(wanted, 0, axis.template sources<transposed>() - plan.sources.extents[a]);
        }
        return first;
    }

    /// Calls f(cells of the launch, their offsets in shared memory, which of them are wanted) for a thread's cells from
    /// `wanted` on.
    template <class F>
    POOLX_DETAIL_DEVICE static void for_each_batch(int thread, const staged_box<R>& staged, const point<R>& origin,
                                                   const point<R>& wanted, const F& f) {
        const unsigned axis = staged.axis;
        const int first = origin.pick(axis);
        const int end = first + staged.extents[axis];
        POOLX_DETAIL_DEVICE_UNROLL(1)
        for (int item = thread; item < staged.items.size(); item += most_block_threads) {
            point<R> position = staged.items(item);
            const int line = position.with(axis, -first).dot(staged.strides);
            bool is_wanted = true;
            POOLX_DETAIL_DEVICE_UNROLL()
            for (unsigned a = 0; a < R; ++a) {
                position[a] += origin[a];
                is_wanted &= a == axis || position[a] >= wanted[a];
            }
            POOLX_DETAIL_DEVICE_UNROLL(1)
            for (int place = position.pick(axis); is_wanted && place < end; place += batch * staged.spacing) {
                const auto at = gpu::cells_from<batch>(position, axis, place, staged.spacing, end);
                packet<int, batch> offsets;
                POOLX_DETAIL_DEVICE_UNROLL()
                for (int m = 0; m < batch; ++m) offsets.lane[m] = line + at.along[m] * staged.strides[axis];
                f(at, offsets, gpu::those_within<batch>(place, staged.spacing, wanted.pick(axis), end));
            }
        }
    }

    POOLX_DETAIL_DEVICE packet<int, batch> counts_at(const cells<R, batch>& at) const {
        const auto across = static_cast<int>(windows.count_across(at.base, at.axis));
        packet<int, batch> counts;
        POOLX_DETAIL_DEVICE_UNROLL()
        for (int m = 0; m < batch; ++m) counts.lane[m] = across * windows[at.axis].count(at.along[m]);
        return counts;
    }

    /// True if a sum of the sources might overflow.
    POOLX_DETAIL_DEVICE bool load(int thread, const corners& first, cell* to) const {
        bool has_huge = earlier.data != nullptr;
        const auto lift = [&](const value_of<Source>& x, int count) {
            if constexpr (Fold::may_overflow) has_huge |= Fold::is_huge(x);
            return fold.lift(x, count);
        };
        const auto fill = [&](const cells<R, batch>& at, const packet<int, batch>& offsets,
                              const packet<bool, batch>& wanted) {
            const cells_of<Fold, batch> lifted =
                earlier.data != nullptr ? earlier.template read<1>(at)
                                        : gpu::each_lane(lift, source.template read<1>(at),
                                                         transposed ? counts_at(at) : packet<int, batch>{});
            POOLX_DETAIL_DEVICE_UNROLL()
            for (int m = 0; m < batch; ++m) {
                if (wanted.lane[m]) to[offsets.lane[m]] = lifted.lane[m];
            }
        };
        for_each_batch(thread, plan.sources, first.source, {}, fill);
        return has_huge;
    }

    POOLX_DETAIL_DEVICE void fold_lines(int thread, const block_pass& pass, const corners& first, const cell* from,
                                        cell* to) const {
        const int sources = plan.sources.extents[pass.axis];
        const int targets = plan.targets.extents[pass.axis];
        POOLX_DETAIL_DEVICE_UNROLL(1)
        for (int item = thread; item < pass.items.size(); item += most_block_threads) {
            const point<3> place = pass.items(item);
            const int skipped = place[1] * pass.group;
            line_folder<Fold>{fold,
                              plan.windows[pass.axis],
                              pass,
                              from + place[0] * sources * pass.inner + place[2],
                              first.source.pick(pass.axis),
                              to + (place[0] * targets + skipped) * pass.inner + place[2],
                              first.target.pick(pass.axis) + skipped,
                              least(pass.group, targets - skipped)}
                .run_group();
        }
    }

    POOLX_DETAIL_DEVICE void store(int thread, const corners& first, const cell* from,
                                   [[maybe_unused]] bool may_be_spoilt) const {
        const auto finish = [&](const cell& all, [[maybe_unused]] int count) {
            if constexpr (Fold::weighs) {
                return all;
            } else {
                return detail::convert<typename Fold::result>(fold.finish(all, count));
            }
        };
        const auto empty = [&](const cells<R, batch>& at, const packet<int, batch>& offsets,
                               const packet<bool, batch>& wanted) {
            const auto folded = gpu::each_lane([&](int offset) { return from[offset]; }, offsets);
            if (later.data != nullptr) return later.template write<1>(at, folded, wanted);
            auto results = gpu::each_lane(finish, folded, transposed ? packet<int, batch>{} : counts_at(at));
            if constexpr (Fold::may_overflow) {
                if (may_be_spoilt) rescue(results, at);
            }
            sink.template write<1>(at, results, wanted);
        };
        for_each_batch(thread, plan.targets, first.target, first.own, empty);
    }

    POOLX_DETAIL_DEVICE void rescue(results_of<Fold, batch>& results, const cells<R, batch>& at) const {
        const packet<int, batch> along{{at.along[0], at.along[1], at.along[2], at.along[3]}};
        gpu::replace_in_turn(results, [&](int m, const typename Fold::result& found) {
            if (!Fold::is_spoilt(found)) return found;
            const point<R> window = at.base.with(at.axis, gpu::pick(along, m));
            return gpu::rescued(fold, source, gpu::sources_of<false>(windows, window), windows.count_across(window, R));
        });
    }
};

} // namespace poolx::detail::gpu
