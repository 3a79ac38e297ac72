// The gradient rules of norms and of the window statistics.
#pragma once

#include <poolx/functors/rules.hpp>
#include <poolx/kinds/pairwise.hpp>
#include <poolx/kinds/pool.hpp>
#include <poolx/reducers/statistics.hpp>

namespace poolx::detail {

template <class T>
struct reducer_rule<norm_reducer<T>> {
    static auto backward(const auto& op, const auto& dy, const auto& y, const auto& x) {
        return detail::sum_of_pairs<true>(op.windows, ratio_term{{}, op.reducer.p - 1}, x, y, dy);
    }
};

template <class T>
struct reducer_rule<custom_reducer<T, nan_mean<T>>> {
    static auto backward(const auto& op, const auto& dy, const auto& /*y*/, const auto& x) {
        const auto counts = detail::make_sum(op.windows, detail::mapped(one_unless_nan_fn{}, x));
        return detail::mapped(unless_nan_fn{}, detail::make_spread(op.windows, detail::unscaled(dy, counts)), x);
    }
};

/// The sum of 2 dy (x - mean) / (count - ddof) over the windows. On data with a large offset x and the mean nearly
/// cancel.
template <class T, bool IsWidened>
struct reducer_rule<custom_reducer<T, variance<T, IsWidened>>> {
    static auto backward(const auto& op, const auto& dy, const auto& /*y*/, const auto& x) {
        using wide = typename widened<T>::type;
        const auto& windows = op.windows;
        const auto values = detail::as<wide>(x);
        const auto ones = detail::constant_like<decltype(values)>(x.shape(), 1);
        const auto counts = detail::make_sum(windows, ones);
        const auto freedom = (counts - op.reducer.user.ddof) / 2;
        const auto shares = detail::unscaled(detail::as<wide>(dy),
                                             poolx::where(poolx::less(0, freedom), freedom, detail::quiet_nan<wide>()));
        const auto means = detail::make_mean(windows, values);
        if constexpr (IsWidened || sizeof(wide) > sizeof(T)) {
            // The wider type has digits to spare, and so the two terms can be spread one axis at a time.
            return detail::as<T>(detail::scaled(detail::make_spread(windows, shares), values) -
                                 detail::make_spread(windows, detail::scaled(shares, means)));
        } else {
            // Distances from the rounded means are exact, and their own means make up for that rounding.
            const auto rests = detail::sum_of_pairs<false>(windows, deviation_term{}, x, means, ones) / counts;
            return detail::sum_of_pairs<true>(windows, deviation_term{}, x, means, shares) -
                   detail::make_spread(windows, detail::scaled(shares, rests));
        }
    }
};

} // namespace poolx::detail
