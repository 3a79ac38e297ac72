// The most frequent value of each window.
#pragma once

#include <poolx/detail/cpu/evaluator.hpp>
#include <poolx/detail/cpu/winner_kernels.hpp>
#include <poolx/detail/ops/window_ops.hpp>

#include <algorithm>

namespace poolx::detail::inline POOLX_DETAIL_BUILD::host {

/// Comparing every pair of taps beats sorting them up to here.
inline constexpr index_t most_compared_taps = 64;

#ifdef POOLX_DETAIL_LANES
/// Where two vectors hold the same value, or a smaller one. All NaNs are one value, the largest.
template <class Lane>
POOLX_DETAIL_INLINE auto same_value(const raw<Lane>& a, const raw<Lane>& b) {
    if constexpr (std::integral<Lane>) {
        return a == b;
    } else {
        return (a == b) | ((a != a) & (b != b)); // NOLINT(misc-redundant-expression)
    }
}
template <class Lane>
POOLX_DETAIL_INLINE auto smaller_value(const raw<Lane>& a, const raw<Lane>& b) {
    if constexpr (std::integral<Lane>) {
        return a < b;
    } else {
        return ~(a >= b) & (a == a); // NOLINT(misc-redundant-expression)
    }
}

/// Counts, for each tap, its equals among the earlier ones; so a value's last tap has its full count.
/// `Taps` is their number if that is known, so that they stay in registers, and else 0.
template <index_t Step, index_t Taps, class T>
[[gnu::noinline]] void find_modes(const T* source, T* target, const run& r, traffic& ahead) {
    using lane = std::conditional_t<short_float<T>, float, lane_t<T>>;
    using counts = raw<sized_integer<sizeof(lane), true>>;
    constexpr index_t lanes = lanes_of<lane>;
    const index_t taps = Taps > 0 ? Taps : r.tap_count;
    const auto find = [&](auto count) POOLX_DETAIL_INLINED {
        r.for_each_piece<lanes, Step>(
            ahead, taps * taps, [&](index_t from, index_t to, index_t /*extra*/) POOLX_DETAIL_INLINED {
                raw<lane> values[Taps > 0 ? Taps : most_compared_taps];
                raw<lane> mode{};
                counts most{};
                const auto add_tap = [&](index_t t) POOLX_DETAIL_INLINED {
                    values[t] = host::to_raw(host::load_stepped<lane, Step>(source + from + r.taps[t].offset, count));
                    counts equals = counts{} + 1;
                    for (index_t earlier = 0; earlier < t; ++earlier)
                        equals -= host::same_value<lane>(values[earlier], values[t]);
                    // A true comparison is -1, so a smaller value wins a tie.
                    const auto wins = equals - host::smaller_value<lane>(values[t], mode) > most;
                    mode = wins ? values[t] : mode;
                    most = wins ? equals : most;
                };
                if constexpr (Taps > 0) {
                    POOLX_DETAIL_UNROLL
                    for (index_t t = 0; t < Taps; ++t) add_tap(t);
                } else {
                    for (index_t t = 0; t < taps; ++t) add_tap(t);
                }
                host::store_lanes(target + to, host::to_batch<lane>(mode), count);
            });
    };
    r.length < lanes ? find(r.length) : find(all_lanes{});
}
#endif

template <class T, class L, class X>
class evaluator<expression<mode_op<T, L>, X>> : public node_evaluator<expression<mode_op<T, L>, X>> {
    static constexpr std::size_t R = L::rank;

public:
    using evaluator::node_evaluator::node_evaluator;

    POOLX_DETAIL_BOOKKEEPING void fill(const box<R>& part, const block<T, R>& target) {
        const geometry<R>& windows = this->op().windows;
        const box<R> region = windows.input_region(part);
        const source_of<X> source = this->template read_box<0>(region);
        walker_.strides[source_stream] = source.strides;
        walker_.strides[target_stream] = walker_.strides[extra_stream] = target.strides;
        host::walk_axes(walker_, axis_walk::pooled, windows, part, region.origin, true);
        walker_.walk([&](const run& r) { find(source.data, target.data, r); });
    }

private:
    void find(const T* source, T* target, const run& r) {
#ifdef POOLX_DETAIL_LANES
        if constexpr (has_lanes<T>) {
            traffic& ahead = this->owner().ahead;
            // Halving a label volume is what mode pooling is mostly for.
            if (r.row_step == 2 && r.tap_count == 8) return host::find_modes<2, 8>(source, target, r, ahead);
            if (r.tap_count <= most_compared_taps)
                return r.row_step == 2 ? host::find_modes<2, 0>(source, target, r, ahead)
                                       : host::find_modes<1, 0>(source, target, r, ahead);
        }
#endif
        T* values = values_.reserve(r.tap_count);
        r.for_each_row([&](index_t from, index_t to, index_t /*extra*/) {
            for (index_t j = 0; j < r.length; ++j) {
                for (index_t t = 0; t < r.tap_count; ++t) values[t] = source[from + j * r.row_step + r.taps[t].offset];
                target[to + j] = most_frequent(values, r.tap_count);
            }
        });
    }

    [[gnu::noinline]] static const T& most_frequent(T* values, index_t count) {
        const auto before = [](const T& a, const T& b) { return mode_op<T, L>::before(a, b); };
        std::sort(values, values + count, before);
        index_t mode = 0;
        index_t most = 0;
        for (index_t first = 0, end = 0; first < count; first = end) {
            while (end < count && !before(values[first], values[end])) ++end;
            if (end - first > most) {
                most = end - first;
                mode = first;
            }
        }
        return values[mode];
    }

    run_walker<R> walker_;
    scratch<T> values_;
};

} // namespace poolx::detail::inline POOLX_DETAIL_BUILD::host
