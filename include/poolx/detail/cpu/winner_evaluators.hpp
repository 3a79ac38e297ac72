// Finds each window's winner, in passes over its axes.
#pragma once

#include <poolx/detail/cpu/evaluator.hpp>
#include <poolx/detail/cpu/winner_kernels.hpp>
#include <poolx/detail/ops/window_ops.hpp>

namespace poolx::detail::inline POOLX_DETAIL_BUILD::host {

/// A longer list of taps would crowd the data out of the cache.
inline constexpr index_t most_listed_taps = 32767;

template <class Ranking, class Tap, class L, class X>
class evaluator<expression<winner_op<Ranking, Tap, L>, X>>
    : public node_evaluator<expression<winner_op<Ranking, Tap, L>, X>> {
    static constexpr std::size_t R = L::rank;

public:
    using evaluator::node_evaluator::node_evaluator;

    POOLX_DETAIL_BOOKKEEPING void fill(const box<R>& part, const block<Tap, R>& winners,
                                       const target_of<X>& values = {}) {
        const geometry<R>& windows = this->op().windows;
        const box<R> region = windows.input_region(part);
        const source_of<X> source = this->template read_box<0>(region);
        if (!fits_passes()) {
            this->fill_by_elements(part, winners);
            if (values.data != nullptr) fetch_values(part, winners, source, region.origin, values);
            return;
        }
        // Inner axes go first, so that the first of equals in row-major order wins.
        box<R> held = region;
        winner_pass<value_of<X>, Tap> pass{source.data, nullptr, nullptr, nullptr};
        walker_.strides[source_stream] = source.strides;
        for (std::size_t end = R, turn = 0; end > 0; turn = 1 - turn) {
            const std::size_t first = first_axis_of_pass(end);
            const shape<R> source_origin = held.origin;
            for (std::size_t axis = first; axis < end; ++axis) {
                held.origin[axis] = part.origin[axis];
                held.extents[axis] = part.extents[axis];
            }
            const block<Tap, R> numbers = first == 0 ? winners : numbers_[turn].dense(held.extents);
            const target_of<X> best = first == 0 ? values : best_[turn].dense(held.extents);
            pass.winners = numbers.data;
            pass.values = best.data;
            walker_.strides[target_stream] = numbers.strides;
            walker_.strides[extra_stream] = best.data != nullptr ? best.strides : numbers.strides;
            host::walk_axes(walker_, axis_walk::pooled, windows, held, source_origin, end == R, first, end);
            walker_.walk([&](const run& r) { host::find_winners<Ranking>(pass, r, this->owner().ahead); });
            pass = {best.data, numbers.data, nullptr, nullptr};
            walker_.strides[source_stream] = numbers.strides;
            end = first;
        }
    }

private:
    /// Tap numbers must fit lanes as wide as the values, and a pass lists all the taps of an axis.
    bool fits_passes() const {
        using stored = storage_t<value_of<X>>;
        using number = std::conditional_t<sizeof(stored) <= 2 && !short_float<stored>, std::int16_t, std::int32_t>;
        for (const axis_geometry& g : this->op().windows.axes) {
            if (lesser(g.size, g.input) > 32 * most_listed_taps) return false;
        }
        return this->op().windows.tap_count() <= std::numeric_limits<number>::max();
    }

    /// A pass takes further axes while their taps cost less than storing what it has found.
    std::size_t first_axis_of_pass(std::size_t end) const {
        index_t taps = 1;
        for (std::size_t axis = end; axis-- > 0;) {
            const axis_geometry& g = this->op().windows[axis];
            if (taps > 1 && g.size > 1 &&
                (taps * g.size > most_listed_taps || taps * g.size > (taps + 2) * ceil_div(g.input, g.output) + g.size))
                return axis + 1;
            taps *= g.size;
        }
        return 0;
    }

    void fetch_values(const box<R>& part, const block<Tap, R>& winners, const source_of<X>& source,
                      const shape<R>& source_origin, const target_of<X>& values) const {
        shape<R> o;
        do {
            shape<R> position;
            this->op().windows.locate(detail::plus(part.origin, o), *winners.from(o).data, position);
            *values.from(o).data = *source.from(detail::minus(position, source_origin)).data;
        } while (detail::advance(o, part.extents));
    }

    run_walker<R> walker_;
    scratch<Tap> numbers_[2];
    scratch<value_of<X>> best_[2];
};

} // namespace poolx::detail::inline POOLX_DETAIL_BUILD::host
