// How medians and modes order a window's values.
#pragma once

#include <poolx/reducers/reducers.hpp>
#include <poolx/window/options.hpp>

namespace poolx::detail {

/// By default, the lower median.
struct quantile_rule {
    double q = 0.5;
    quantile_method method = quantile_method::lower;

    friend bool operator==(const quantile_rule&, const quantile_rule&) = default;

    /// Among so many values, counted from 0. A tie for the nearest goes to the even rank.
    POOLX_HOST_DEVICE index_t rank_among(index_t count) const {
        const auto lower = static_cast<index_t>(place_among(count));
        const double rest = place_among(count) - static_cast<double>(lower);
        if (method == quantile_method::nearest) return lower + (rest > 0.5 || (rest == 0.5 && lower % 2 == 1) ? 1 : 0);
        return lower + (method == quantile_method::higher && rest > 0 ? 1 : 0);
    }

    POOLX_HOST_DEVICE double place_among(index_t count) const {
        return detail::rounded(q * static_cast<double>(count - 1));
    }
};

/// An order in which all NaNs are one value, the largest.
POOLX_DETAIL_ANY_SPACE
template <class T>
POOLX_HOST_DEVICE bool comes_before(const T& a, const T& b) {
    return ranking<false, true>::beats(a, b);
}

POOLX_DETAIL_ANY_SPACE
template <class T>
POOLX_HOST_DEVICE bool ranks_equal(const T& a, const T& b) {
    return !detail::comes_before(a, b) && !detail::comes_before(b, a);
}

template <class T>
struct mode_rule {
    T ignored{};
    bool ignores = false;
    bool first_wins = false;

    POOLX_DETAIL_ANY_SPACE
    POOLX_HOST_DEVICE bool is_ignored(const T& x) const { return ignores && detail::ranks_equal(x, ignored); }
};

} // namespace poolx::detail
