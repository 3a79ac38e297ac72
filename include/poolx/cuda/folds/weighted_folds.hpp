// The fold of the weighted mean or sum, and of its transpose.
#pragma once

#include <poolx/cuda/folds/fold.hpp>
#include <poolx/window/weight_places.hpp>

#include <algorithm>
#include <span>

namespace poolx::detail::gpu {

/// The table of `weight_places` as a kernel's argument: in T, and with the reciprocals of the totals.
template <class T, std::size_t R>
class tap_shares {
public:
    /// Nothing if the table is too long, or T too narrow for its range of weights.
    template <class W>
    static std::optional<tap_shares> from(std::span<const W> table, const geometry<R>& all, const box<R>& positions,
                                          const box<R>& windows, const local_windows<R>& local, bool is_mean) {
        if (table.size() > capacity) return std::nullopt;
        tap_shares found;
        index_t first = 0;
        for (std::size_t a = 0; a < R; ++a) {
            const axis_geometry& g = all[a];
            const weight_places places(g, first);
            const auto weights = table.subspan(static_cast<std::size_t>(first), static_cast<std::size_t>(g.size));
            const W largest = is_mean ? *std::max_element(weights.begin(), weights.end()) : 1;
            // No kernel folds an axis that is untouched, so none would see its weight.
            if (g.output > index_limit || (local[a].is_untouched() && weights[0] / largest != 1)) return std::nullopt;
            for (; first < places.end(); ++first) {
                const W number = table[static_cast<std::size_t>(first)];
                if (is_mean && number > 0 && number < largest * 0x1p-60) return std::nullopt;
                found.has_zeros_ = found.has_zeros_ || number == 0;
                if (number != 0)
                    found.numbers_[first] =
                        static_cast<T>(first < places.total(0) ? number / largest : largest / number);
            }
            const bool is_cut = local[a].form == local_axis::kind::lone && local[a].size > 0;
            const index_t first_tap = is_cut ? g.tap_at(windows.origin[a], positions.origin[a] + local[a].origin) : 0;
            found.axes_[a] =
                axis_places{narrow(places.weight(first_tap)), narrow(places.total(0) + windows.origin[a]),
                            narrow(g.interior().first - windows.origin[a]), narrow(greater(g.interior().count - 1, 0))};
        }
        return found;
    }

    bool has_zeros() const { return has_zeros_; }

    /// A tap's weight over its window's total, along one axis.
    POOLX_DETAIL_DEVICE T operator()(const tap& by) const {
        const axis_places& along = axes_[by.axis];
        const int shared = clamped(by.window - along.first_interior, 0, along.more_interior);
        return numbers_[along.weights + by.place] * numbers_[along.totals + by.window - shared];
    }

private:
    static constexpr std::size_t capacity = 1536 / sizeof(T);

    struct axis_places {
        int weights;
        int totals;
        // These windows share one total.
        int first_interior;
        int more_interior;
    };

    axis_places axes_[R]{};
    T numbers_[capacity]{};
    bool has_zeros_ = false;
};

/// A tap of weight 0 must not count even if it holds NaN. Tiles take only the weights without any, and save the tests.
template <class T, std::size_t R, bool Transposed, bool Mean, bool HasZeros>
struct weighted_fold : fold_traits {
    using cell = T;
    using result = T;
    /// A mean lies among its values. Held between them, a flat window is exact and rounding cannot overflow.
    struct state {
        T sum = 0;
        T low = detail::infinite<T>();
        T high = -detail::infinite<T>();
    };
    static constexpr bool transposed = Transposed;
    static constexpr bool starts_empty = Transposed || HasZeros;
    static constexpr bool separable = true;
    static constexpr bool is_light = !HasZeros;
    static constexpr bool weighs = true;

    tap_shares<T, R> shares;
    /// The mean of a window that has no weight.
    T empty;

    POOLX_DETAIL_DEVICE T weight_of(const tap& by) const { return shares(by); }
    POOLX_DETAIL_DEVICE T lift(const T& x, index_t /*count*/) const { return x; }
    POOLX_DETAIL_DEVICE state open(const T& x, T share) const { return {share * x, x, x}; }
    POOLX_DETAIL_DEVICE state add(const state& so_far, const T& x, T share) const {
        if (HasZeros && share == 0) return so_far;
        return {so_far.sum + share * x, std::fmin(so_far.low, x), std::fmax(so_far.high, x)};
    }
    POOLX_DETAIL_DEVICE T close(const state& all) const {
        if constexpr (Transposed || !Mean) return all.sum;
        const T mean = gpu::extreme_of<false>(gpu::extreme_of<true>(all.sum, all.low), all.high);
        return HasZeros && all.high < all.low && all.sum == 0 ? empty : mean;
    }
    POOLX_DETAIL_DEVICE T finish(const state& all, index_t /*count*/) const { return close(all); }
};

} // namespace poolx::detail::gpu
