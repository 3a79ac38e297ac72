// How medians and modes order a window's values.
#pragma once

#include <poolx/reducers/reducers.hpp>

namespace poolx::detail {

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
