// Ops with one tap number for each window: fetching that tap, and converting to and from positions.
#pragma once

#include <poolx/detail/cpu/winner_evaluators.hpp>

namespace poolx::detail::inline POOLX_DETAIL_BUILD::host {

/// Sets a walker with its strides up for a box of windows. A row may take steps of any length in the source.
template <std::size_t R>
POOLX_DETAIL_BOOKKEEPING void walk_windows(run_walker<R>& walker, const geometry<R>& windows, const box<R>& part,
                                           const shape<R>& source_origin) {
    host::walk_axes(walker, axis_walk::pooled, windows, part, source_origin, false);
    for (std::size_t axis = 0; axis < R; ++axis) {
        const index_t stride = lesser(windows[axis].stride, windows[axis].input); // a longer one forms no row
        if (part.extents[axis] > 1) walker.row.step[source_stream] = stride * walker.strides[source_stream][axis];
    }
}

/// Calls use(target offset, source offset, found) for each window of a box, with the tap that `taps` names.
template <std::size_t R>
class tap_follower {
public:
    template <class Tap, class Use>
    void follow(const geometry<R>& windows, const box<R>& part, const block<const Tap, R>& taps,
                const shape<R>& source_origin, const shape<R>& source_strides, const shape<R>& target_strides,
                traffic& shared, const Use& use) {
        constexpr index_t absent = std::numeric_limits<index_t>::lowest();
        const auto tap_count = static_cast<std::uint64_t>(windows.tap_count());
        index_t* offsets = offsets_.reserve(windows.tap_count());
        walker_.strides[source_stream] = source_strides;
        walker_.strides[target_stream] = target_strides;
        walker_.strides[extra_stream] = taps.strides;
        host::walk_windows(walker_, windows, part, source_origin);
        walker_.walk([&](const run r) {
            for (std::uint64_t number = 0; number < tap_count; ++number) offsets[number] = absent;
            for (index_t t = 0; t < r.tap_count; ++t) offsets[r.taps[t].number] = r.taps[t].offset;
            prefetcher::cursor ahead(shared, r.row_count(), r.length);
            r.for_each_row([&](index_t source, index_t target, index_t extra) {
                ahead.advance();
                for (index_t j = 0; j < r.length; ++j) {
                    const std::uint64_t number = taps.data[extra + j];
                    const index_t offset = number < tap_count ? offsets[number] : absent;
                    use(target + j, offset == absent ? 0 : source + j * r.row_step + offset, offset != absent);
                }
            });
        });
    }

private:
    run_walker<R> walker_;
    scratch<index_t> offsets_;
};

template <class T, class L, class Taps, class V>
class evaluator<expression<pick_op<T, L>, Taps, V>> : public node_evaluator<expression<pick_op<T, L>, Taps, V>> {
public:
    using evaluator::node_evaluator::node_evaluator;

    void fill(const box<L::rank>& part, const block<T, L::rank>& target) {
        const auto& windows = this->op().windows;
        if (windows.tap_count() > most_listed_taps) return this->fill_by_elements(part, target);
        const auto region = windows.input_region(part);
        const auto taps = this->template read_box<0>(part);
        const auto v = this->template read_box<1>(region);
        follower_.follow(
            windows, part, taps, region.origin, v.strides, target.strides, this->owner().ahead,
            [to = target.data, from = v.data](index_t o, index_t i, bool found) { to[o] = found ? from[i] : T{}; });
    }

private:
    tap_follower<L::rank> follower_;
};

/// A position among the spatial axes is an offset, with the strides that number them.
template <class L, class Taps>
class evaluator<expression<tap_to_index_op<L>, Taps>> : public node_evaluator<expression<tap_to_index_op<L>, Taps>> {
public:
    using evaluator::node_evaluator::node_evaluator;

    void fill(const box<L::rank>& part, const block<index_t, L::rank>& target) {
        const auto& windows = this->op().windows;
        if (windows.tap_count() > most_listed_taps) return this->fill_by_elements(part, target);
        const auto origin = windows.input_region(part).origin;
        const auto strides = detail::spatial_strides<L>(windows.input());
        follower_.follow(windows, part, this->template read_box<0>(part), origin, strides, target.strides,
                         this->owner().ahead,
                         [to = target.data, first = detail::dot(origin, strides)](
                             index_t o, index_t i, bool /*found*/) { to[o] = first + i; });
    }

private:
    tap_follower<L::rank> follower_;
};

#ifdef POOLX_DETAIL_LANES

/// Compares each index with the positions of its window's taps, which are the source stream's offsets from `origin`.
template <class Index>
[[gnu::noinline]] void number_taps(const Index* indices, std::uint64_t* numbers, index_t origin, const run r) {
    using vector = raw<index_t>;
    constexpr index_t lanes = lanes_of<index_t>;
    vector steps{};
    for (index_t i = 0; i < lesser(lanes, r.length); ++i) steps[i] = i * r.row_step;
    r.for_each_row([&](index_t source, index_t target, index_t extra) POOLX_DETAIL_INLINED {
        const auto convert = [&](index_t j, auto count) POOLX_DETAIL_INLINED {
            const vector given = host::to_raw(host::load_lanes<index_t>(indices + extra + j, count));
            const vector first = steps + (origin + source + j * r.row_step);
            vector found = vector{} - 1;
            for (const tap* t = r.taps; t != r.taps + r.tap_count; ++t)
                found = given == first + t->offset ? vector{} + t->number : found;
            host::store_lanes(numbers + target + j, host::to_batch<index_t>(found), count);
        };
        if (r.length < lanes) return convert(0, r.length);
        for (index_t j = 0; j < r.length; j += lanes) convert(lesser(j, r.length - lanes), all_lanes{});
    });
}

template <class L, class Indices>
class evaluator<expression<index_to_tap_op<L>, Indices>>
    : public node_evaluator<expression<index_to_tap_op<L>, Indices>> {
public:
    using evaluator::node_evaluator::node_evaluator;

    void fill(const box<L::rank>& part, const block<std::uint64_t, L::rank>& target) {
        const auto& windows = this->op().windows;
        // Dividing each index is cheaper than so many comparisons.
        if (windows.tap_count() > 128) return this->fill_by_elements(part, target);
        const auto indices = this->template read_box<0>(part);
        const auto origin = windows.input_region(part).origin;
        walker_.strides[source_stream] = detail::spatial_strides<L>(windows.input());
        walker_.strides[target_stream] = target.strides;
        walker_.strides[extra_stream] = indices.strides;
        host::walk_windows(walker_, windows, part, origin);
        const index_t first = detail::dot(origin, walker_.strides[source_stream]);
        walker_.walk([&](const run& r) { host::number_taps(indices.data, target.data, first, r); });
    }

private:
    run_walker<L::rank> walker_;
};

#endif

} // namespace poolx::detail::inline POOLX_DETAIL_BUILD::host
