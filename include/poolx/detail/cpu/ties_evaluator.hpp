// The gradient of max pooling that goes to every tap that ties with the maximum.
#pragma once

#include <poolx/detail/cpu/route_evaluators.hpp>

namespace poolx::detail::inline POOLX_DETAIL_BUILD::host {

#ifdef POOLX_DETAIL_LANES

/// `maxima` and `dy` have the source's strides, and `x` is the extra stream.
template <class T>
[[gnu::noinline]] void gather_ties(const T* x, const T* maxima, const T* dy, T* dx, accumulator_t<T> tolerance,
                                   const run& r, traffic& ahead) {
    using lane = accumulator_t<T>;
    const auto add_up = [&]<std::size_t N>(index_t from, index_t to, index_t extra, const index_t(&places)[N],
                                           auto count) POOLX_DETAIL_INLINED {
        for (const index_t place : places) {
            const batch<lane> mine = host::load_lanes<lane>(x + extra + place, count);
            batch<lane> sum(lane{});
            for (const tap* t = r.taps; t != r.taps + r.tap_count; ++t) {
                const batch<lane> maximum = host::load_lanes<lane>(maxima + from + place + t->offset, count);
                const auto ties = (mine >= maximum) | (maximum - mine < batch<lane>(tolerance));
                sum = xsimd::select(ties, sum + host::load_lanes<lane>(dy + from + place + t->offset, count), sum);
            }
            host::store_lanes(dx + to + place, sum, count);
        }
    };
    host::in_pairs_of_vectors<lanes_of<lane>, 1>(r, ahead, 2 * r.tap_count + 2, add_up);
}

template <float_lanes T, class L, class X, class Maxima, class Dy>
class evaluator<expression<ties_op<T, L>, X, Maxima, Dy>>
    : public node_evaluator<expression<ties_op<T, L>, X, Maxima, Dy>> {
    static constexpr std::size_t R = L::rank;

public:
    using evaluator::node_evaluator::node_evaluator;

    POOLX_DETAIL_BOOKKEEPING void fill(const box<R>& part, const block<T, R>& target) {
        const geometry<R>& windows = this->op().windows;
        const box<R> region = windows.output_region(part);
        if (detail::volume(region.extents) == 0) return host::fill_block(part.extents, target, T{});
        traffic& ahead = this->owner().ahead;
        const block<const T, R> x = this->template read_box<0>(part);
        const auto maxima = host::densely(this->template read_box<1>(region), region.extents, dense_maxima_, ahead);
        const auto dy = host::densely(this->template read_box<2>(region), region.extents, dense_dy_, ahead);
        const auto gather = [&](const block<const T, R>& mine, const block<T, R>& dx) {
            walker_.strides[source_stream] = dy.strides;
            walker_.strides[target_stream] = dx.strides;
            walker_.strides[extra_stream] = mine.strides;
            const auto tolerance = static_cast<accumulator_t<T>>(this->op().tolerance);
            walker_.walk([&](const run& r) {
                host::gather_ties(mine.data, maxima.data, dy.data, dx.data, tolerance, r, ahead);
            });
        };
        host::walk_axes(walker_, axis_walk::spread, windows, part, region.origin, false);
        const index_t stride = windows[R - 1].stride;
        if (stride == 1) return gather(x, target);

        // Positions a stride apart have like windows, so each such phase is packed into rows of its own.
        for (index_t phase = 0; phase < lesser(stride, part.extents[R - 1]); ++phase) {
            shape<R> extents = part.extents;
            extents[R - 1] = ceil_div(extents[R - 1] - phase, stride);
            const auto spaced = [&](auto cells) {
                cells.data += phase * cells.strides[R - 1];
                if (extents[R - 1] > 1) cells.strides[R - 1] *= stride;
                return cells;
            };
            axis_walk& walk = walker_.axes[R - 1];
            walk.extent = extents[R - 1];
            walk.step = stride;
            walk.target_origin = part.origin[R - 1] + phase;
            const block<T, R> dx = packed_dx_.dense(extents);
            gather(host::densely(spaced(x), extents, packed_x_, ahead), dx);
            host::copy_block(extents, dx, spaced(target), ahead);
        }
    }

private:
    run_walker<R> walker_;
    scratch<T> dense_maxima_;
    scratch<T> dense_dy_;
    scratch<T> packed_x_;
    scratch<T> packed_dx_;
};

#endif

} // namespace poolx::detail::inline POOLX_DETAIL_BUILD::host
