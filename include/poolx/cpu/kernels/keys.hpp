// A key names one table of kernels. It is a type, so the compiled target can list the tables that it holds.
#pragma once

#include <poolx/cpu/simd/vectors.hpp>
#include <poolx/reducers/custom.hpp>
#include <poolx/reducers/reducers.hpp>
#include <poolx/reducers/statistics.hpp>
#include <poolx/window/resampled_axis.hpp>

namespace poolx::detail::host::inline POOLX_DETAIL_BUILD {

/// Each window's value over its count, for the gradient of a mean.
template <class T>
struct share_reducer : adding_reducer<T, T, accumulator_t<T>> {
    using result = accumulator_t<T>;

    result finish(const result& value, index_t count) const {
        return count == 1 ? value : detail::divide_by_count(value, count);
    }
};

namespace key {

template <class Table>
struct of {
    using table = Table;
};

struct bytes : of<byte_kernels> {};
template <class T>
struct element : of<element_type> {};
template <class Reducer>
struct reduction : of<reduction_kernels> {};
/// For windows that are never cut into chunks.
template <class Reducer>
struct passes : of<reducer_kernels> {};
template <class T, class Ranking, class Tap>
struct winners : of<winner_kernels> {};
template <class T>
struct modes : of<ranking_kernels> {};
template <class T>
struct quantiles : of<ranking_kernels> {};
template <class T, class Tap, bool Overwrite>
struct scatter : of<follow_kernels> {};
template <class F, class T, class... From>
struct map : of<map_kernels> {};

// These have no kernels without vectors.
template <class T, class Tap>
struct gather : of<reducer_kernels> {};
template <class T>
struct ties : of<reducer_kernels> {};
template <class T, bool Mean>
struct weighted : of<reducer_kernels> {};
template <class T, combining How>
struct resampled : of<resampling_kernels> {};

} // namespace key

/// Integers of one size and signedness share their kernels.
template <class T>
using canonical_t =
    std::conditional_t<std::integral<T> && fits_lanes<T>, sized_integer<sizeof(T), std::is_signed_v<T>>, T>;

/// A reducer that gives the same bytes, and that as many others as possible have in common with this one.
template <class Reducer>
const Reducer& canonical(const Reducer& reducer) {
    return reducer;
}
template <class T, class Ranking>
auto canonical(const extreme_reducer<T, Ranking>& /*reducer*/) {
    return extreme_reducer<canonical_t<storage_t<T>>, Ranking>{};
}
template <class T>
auto canonical(const custom_reducer<T, variance<T, true>>& reducer) {
    return custom_reducer<T, variance<T>>{{variance<T>{{}, reducer.user.ddof}}};
}

template <class T>
auto canonical(const mean_reducer<T>& reducer) {
    return mean_reducer<canonical_t<storage_t<T>>>{{}, reducer.rounding};
}
template <class T>
auto canonical(const wrapping_sum_reducer<T>& /*reducer*/) {
    using stored = canonical_t<storage_t<T>>;
    return std::conditional_t<integer<stored> && sizeof(T) < 8, wrapping_sum_reducer<stored>, sum_reducer<stored>>{};
}
template <class T>
auto canonical(const sum_reducer<T>& /*reducer*/) {
    if constexpr (integer<T>) {
        return sum_reducer<canonical_t<T>>{};
    } else {
        return host::canonical(wrapping_sum_reducer<T>{});
    }
}

} // namespace poolx::detail::host::inline POOLX_DETAIL_BUILD
