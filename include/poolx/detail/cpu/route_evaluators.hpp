// Follows tap numbers from the windows back to the input: the gradient of max pooling, and unpooling.
#pragma once

#include <poolx/detail/cpu/map_evaluators.hpp>
#include <poolx/detail/cpu/tap_evaluators.hpp>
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
        if (windows.tap_count() > most_listed_taps ||
            detail::volume(region.extents) <= detail::volume(part.extents) / 256)
            return scatter_singly(part, region, target);
        for (const axis_geometry& g : windows.axes) {
            if (g.adaptive) return scatter_bins(part, region, target);
        }
#ifdef POOLX_DETAIL_LANES
        if constexpr (has_lanes<T> && floating<T> && !Overwrite && sizeof(value_of<Taps>) <= sizeof(accumulator)) {
            if (gathering_pays(part)) return gather(part, region, target);
        }
#endif
        has_room_for_padding(region) ? scatter_evenly(part, region, target) : scatter_singly(part, region, target);
    }

private:
#ifdef POOLX_DETAIL_LANES
    /// Gathering costs a vector for each window that covers a position; scattering, an element for each window.
    bool gathering_pays(const box<R>& part) const {
        const geometry<R>& windows = this->op().windows;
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

    bool has_room_for_padding(const box<R>& region) const {
        const geometry<R>& windows = this->op().windows;
        const box<R> padded = windows.padded_region(region);
        for (std::size_t axis = 0; axis < R; ++axis) {
            if (padded.extents[axis] > 3 * windows[axis].input + 8) return false;
        }
        return true;
    }

    /// Works each winner's position out: for few windows, or such as no list of taps serves.
    [[gnu::noinline]] void scatter_singly(const box<R>& part, const box<R>& region, const block<T, R>& target) {
        const auto taps = this->template read_box<0>(region);
        const auto dy = this->template read_box<1>(region);
        const auto add_into = [&](const block<accumulator, R>& cells) {
            host::fill_block(part.extents, cells, accumulator{});
            shape<R> o;
            do {
                box<R> cell{{}, filled<R>(1)};
                if (this->op().windows.locate(detail::plus(region.origin, o), *taps.from(o).data, cell.origin) &&
                    detail::contains(part, cell))
                    op_type::deposit(*cells.from(detail::minus(cell.origin, part.origin)).data, *dy.from(o).data);
            } while (detail::advance(o, region.extents));
            return cells;
        };
        if constexpr (std::same_as<accumulator, T>) {
            add_into(target);
        } else {
            store(add_into(cells_.dense(part.extents)), part, target);
        }
    }

    /// Adaptive windows overlap only along their uneven axes, where each has its own run, so the order holds.
    void scatter_bins(const box<R>& part, const box<R>& region, const block<T, R>& target) {
        const geometry<R>& windows = this->op().windows;
        const auto taps = this->template read_box<0>(region);
        const auto dy = this->template read_box<1>(region);
        const box<R> all = windows.input_region(region);
        const block<accumulator, R> cells = cells_.dense(all.extents);
        host::fill_block(all.extents, cells, accumulator{});
        follower_.follow(windows, region, taps, all.origin, cells.strides, dy.strides, this->owner().ahead,
                         [to = cells.data, from = dy.data](index_t o, index_t i, bool found) {
                             if (found) op_type::deposit(to[i], from[o]);
                         });
        store(cells.from(detail::minus(part.origin, all.origin)), part, target);
    }

    /// Adds into zeros that reach over the padding and the neighbouring tiles, so that no tap needs a bounds check.
    POOLX_DETAIL_BOOKKEEPING void scatter_evenly(const box<R>& part, const box<R>& region, const block<T, R>& target) {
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
        store(cells.from(detail::minus(part.origin, all.origin)), part, target);
    }

    POOLX_DETAIL_BOOKKEEPING void store(const block<const accumulator, R>& sums, const box<R>& part,
                                        const block<T, R>& target) {
        traffic& ahead = this->owner().ahead;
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
    tap_follower<R> follower_;
    scratch<accumulator> cells_;
    scratch<T> dense_dy_;
    scratch<value_of<Taps>> dense_taps_;
    scratch<index_t> offsets_;
};

} // namespace poolx::detail::inline POOLX_DETAIL_BUILD::host
