// One line for a call that fits no overload, in place of the compiler's list. An ellipsis loses to any other function,
// a user's own too.
#pragma once

#include <poolx/support/error.hpp>

#define POOLX_DETAIL_USAGE(op, arguments)                                                                              \
    template <class Never = void>                                                                                      \
    auto op(...) {                                                                                                     \
        static_assert(detail::never<Never>,                                                                            \
                      "poolx: write " #op "(" arguments "), where x is a tensor, a view or an expression");            \
    }
#define POOLX_DETAIL_WINDOW "x, {.size = 3, .stride = 2}"

namespace poolx {

POOLX_DETAIL_USAGE(max_pool, POOLX_DETAIL_WINDOW)
POOLX_DETAIL_USAGE(min_pool, POOLX_DETAIL_WINDOW)
POOLX_DETAIL_USAGE(sum_pool, POOLX_DETAIL_WINDOW)
POOLX_DETAIL_USAGE(argmax_pool, POOLX_DETAIL_WINDOW)
POOLX_DETAIL_USAGE(median_pool, POOLX_DETAIL_WINDOW)
POOLX_DETAIL_USAGE(avg_pool, POOLX_DETAIL_WINDOW "[, {.count_padding = true}]")
POOLX_DETAIL_USAGE(var_pool, POOLX_DETAIL_WINDOW "[, {.ddof = 1}]")
POOLX_DETAIL_USAGE(std_pool, POOLX_DETAIL_WINDOW "[, {.ddof = 1}]")
POOLX_DETAIL_USAGE(mode_pool, POOLX_DETAIL_WINDOW "[, {.ignore = 0}]")
POOLX_DETAIL_USAGE(lp_pool, POOLX_DETAIL_WINDOW ", p")
POOLX_DETAIL_USAGE(quantile_pool, POOLX_DETAIL_WINDOW ", q[, method]")
POOLX_DETAIL_USAGE(global_avg_pool, "x")
POOLX_DETAIL_USAGE(global_max_pool, "x")
POOLX_DETAIL_USAGE(adaptive_avg_pool, "x, {7, 7}")
POOLX_DETAIL_USAGE(adaptive_max_pool, "x, {7, 7}")
POOLX_DETAIL_USAGE(resize, "x, {height, width}[, {.method = interpolation::linear}]")
POOLX_DETAIL_USAGE(extend, "x, pad(1), border::edge")

} // namespace poolx

#undef POOLX_DETAIL_WINDOW
#undef POOLX_DETAIL_USAGE
