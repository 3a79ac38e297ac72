// Follows tap numbers: from windows back to the input (the gradient of max pooling), and forwards.
#pragma once

#include <poolx/detail/cpu/map_evaluators.hpp>
#include <poolx/detail/cpu/winner_evaluators.hpp>
#include <poolx/detail/ops/transposed_ops.hpp>

namespace poolx::detail::inline POOLX_DETAIL_BUILD::host {

/// The offset of each tap from tap 0, by number.
template <std::size_t R>
const index_t* list_tap_offsets(scratch<index_t>& room, const geometry<R>& windows, const shape<R>& strides) {
    index_t* offsets = room.reserve(windows.tap_count());
    shape<R> steps;
    for (std::size_t axis = 0; axis < R; ++axis) steps[axis] = windows[axis].dilation * strides[axis];
    const shape<R> sizes = windows.sizes();
    shape<R> position;
    index_t number = 0;
    do {
        offsets[number++] = detail::dot(position, steps);
    } while (detail::advance(position, sizes));
    return offsets;
}

#ifdef POOLX_DETAIL_LANES
/// Each input position asks the windows that cover it whether it won. `taps` and `dy` have the same strides.
template <class T, class Tap>
[[gnu::noinline]] void gather_gradient(const Tap* taps, const T* dy, T* dx, const run& r, traffic& ahead) {
    using lane = accumulator_t<T>;
    using number = sized_integer<sizeof(lane), false>;
    const tap* const first = r.taps;
    const tap* const end = first + r.tap_count;
    const bool streamed = r.streams<T>(ahead, dx);
    const auto add_up = [&]<std::size_t N>(index_t from, index_t to, index_t /*extra*/, const index_t(&places)[N],
                                           auto count) POOLX_DETAIL_INLINED {
        raw<lane> sum[N]{};
        for (const tap* t = first; t != end; ++t) {
            POOLX_DETAIL_UNROLL
            for (std::size_t i = 0; i < N; ++i) {
                const index_t window = from + places[i] + t->offset;
                const auto won =
                    host::to_raw(host::load_lanes<number>(taps + window, count)) == static_cast<number>(t->number);
                sum[i] = won ? sum[i] + host::to_raw(host::load_lanes<lane>(dy + window, count)) : sum[i];
            }
        }
        POOLX_DETAIL_UNROLL
        for (std::size_t i = 0; i < N; ++i)
            host::store_or_stream(dx + to + places[i], host::to_batch<lane>(sum[i]), count, streamed);
    };
    host::in_pairs_of_vectors<lanes_of<lane>, 1>(r, ahead, 2 * r.tap_count + 2, add_up);
}
#endif

/// Every way adds a cell's values in the windows' row-major order, so all give the same bits.
template <class T, class L, bool Overwrite, class Taps, class Dy>
class evaluator<expression<route_op<T, L, Overwrite>, Taps, Dy>>
    : public node_evaluator<expression<route_op<T, L, Overwrite>, Taps, Dy>> {
    static constexpr std::size_t R = L::rank;
    using op_type = route_op<T, L, Overwrite>;
    using accumulator = typename op_type::accumulator;

public:
    using evaluator::node_evaluator::node_evaluator;

    POOLX_DETAIL_BOOKKEEPING void fill(const box<R>& part, const block<T, R>& target) {
        const geometry<R>& windows = this->op().windows;
        const box<R> region = windows.output_region(part);
        if (detail::volume(region.extents) == 0) return host::fill_block(part.extents, target, T{});
        if (windows.tap_count() > most_listed_taps) return this->fill_by_elements(part, target);
#ifdef POOLX_DETAIL_LANES
        if constexpr (has_lanes<T> && floating<T> && !Overwrite && sizeof(value_of<Taps>) <= sizeof(accumulator)) {
            if (gathering_pays(part)) return gather(part, region, target);
        }
#endif
        if (can_scatter(region)) return scatter(part, region, target);
        this->fill_by_elements(part, target);
    }

private:
#ifdef POOLX_DETAIL_LANES
    /// Gathering costs a vector for each window that covers a position; scattering, an element for each window.
    bool gathering_pays(const box<R>& part) const {
        const geometry<R>& windows = this->op().windows;
        for (const axis_geometry& g : windows.axes) {
            if (g.adaptive) return false; // a position's tap numbers are not evenly spaced
        }
        index_t inner = 1;
        for (std::size_t axis = R; axis-- > 0 && !windows[axis].pools();) inner *= part.extents[axis];
        return windows.tap_count() <= 2 * lesser(inner, lanes_of<accumulator>);
    }

    POOLX_DETAIL_BOOKKEEPING void gather(const box<R>& part, const box<R>& region, const block<T, R>& target) {
        auto taps = this->template read_box<0>(region);
        auto dy = this->template read_box<1>(region);
        if (taps.strides != dy.strides) {
            taps = host::densely(taps, region.extents, dense_taps_, this->owner().ahead);
            dy = host::densely(dy, region.extents, dense_dy_, this->owner().ahead);
        }
        walker_.strides[source_stream] = dy.strides;
        walker_.strides[target_stream] = walker_.strides[extra_stream] = target.strides;
        host::walk_axes(walker_, axis_walk::spread, this->op().windows, part, region.origin, false);
        walker_.walk(
            [&](const run& r) { host::gather_gradient(taps.data, dy.data, target.data, r, this->owner().ahead); });
    }

#endif

    /// Scattering needs evenly spaced windows, and room for their padding.
    bool can_scatter(const box<R>& region) const {
        const geometry<R>& windows = this->op().windows;
        const box<R> padded = windows.padded_region(region);
        for (std::size_t axis = 0; axis < R; ++axis) {
            if (windows[axis].adaptive || padded.extents[axis] > 3 * windows[axis].input + 8) return false;
        }
        return true;
    }

    /// Adds into zeros that reach over the padding and the neighbouring tiles, so that no tap needs a bounds check.
    POOLX_DETAIL_BOOKKEEPING void scatter(const box<R>& part, const box<R>& region, const block<T, R>& target) {
        const geometry<R>& windows = this->op().windows;
        const auto taps = this->template read_box<0>(region);
        const auto dy = this->template read_box<1>(region);
        const box<R> padded = windows.padded_region(region);
        const box<R> all = detail::hull(padded, part);
        const block<accumulator, R> cells = cells_.dense(all.extents);
        traffic& ahead = this->owner().ahead;
        host::fill_block(all.extents, cells, accumulator{});

        shape<R> window_strides;
        for (std::size_t axis = 0; axis < R; ++axis) window_strides[axis] = windows[axis].stride * cells.strides[axis];
        const index_t* offsets = host::list_tap_offsets(offsets_, windows, cells.strides);
        accumulator* first = cells.from(detail::minus(padded.origin, all.origin)).data;
        loop_nest<3, R> nest;
        for (std::size_t axis = 0; axis < R; ++axis) {
            if (region.extents[axis] > 1) nest.loops[0].step[2] = window_strides[axis];
        }
        for (std::size_t axis = R; axis-- > 0;)
            nest.wrap({region.extents[axis], {taps.strides[axis], dy.strides[axis], window_strides[axis]}});
        nest.for_each_outer(2, [&](const index_t* at) {
            deposit(taps.data + at[0], dy.data + at[1], first + at[2], nest.loops[0].count, nest.loops[0].step[2],
                    nest.loops[1], offsets, static_cast<std::uint64_t>(windows.tap_count()), ahead);
        });

        const block<const accumulator, R> sums = cells.from(detail::minus(part.origin, all.origin));
        if constexpr (std::same_as<accumulator, T>) {
            host::copy_block(part.extents, sums, target, ahead);
        } else {
            host::map_blocks<is_lane_function<cast_fn<T>, T, accumulator>, T>(cast_fn<T>{}, no_step{}, part.extents,
                                                                              ahead, target, sums);
        }
    }

    [[gnu::noinline]] static void deposit(const value_of<Taps>* taps, const T* dy, accumulator* cells, index_t length,
                                          index_t step, const loop<3> rows, const index_t* offsets,
                                          std::uint64_t tap_count, traffic& shared) {
        prefetcher::cursor ahead(shared, rows.count, length);
        for (index_t i = 0; i < rows.count; ++i) {
            ahead.advance();
            const value_of<Taps>* row_taps = taps + i * rows.step[0];
            const T* row_dy = dy + i * rows.step[1];
            accumulator* window = cells + i * rows.step[2];
#ifndef __CUDACC__
#pragma GCC unroll 4
#endif
            for (index_t j = 0; j < length; ++j, window += step) {
                const std::uint64_t number = row_taps[j];
                if (number < tap_count) [[likely]]
                    op_type::deposit(window[offsets[number]], row_dy[j]);
            }
        }
    }

    run_walker<R> walker_;
    scratch<accumulator> cells_;
    scratch<T> dense_dy_;
    scratch<value_of<Taps>> dense_taps_;
    scratch<index_t> offsets_;
};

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
        host::walk_axes(walker_, axis_walk::pooled, windows, part, source_origin, true);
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

} // namespace poolx::detail::inline POOLX_DETAIL_BUILD::host
