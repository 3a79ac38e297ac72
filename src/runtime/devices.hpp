// The functions that hold kernels, as templates of a memory space. typed/ defines them, and devices.cpp chooses.
#pragma once

#include "checks.hpp"

/// With the signature of the public function.
#define POOLX_DETAIL_PER_SPACE(name)                                                                                   \
    using name##_signature = decltype(name);                                                                           \
    template <class Space>                                                                                             \
    name##_signature name

namespace poolx::runtime::inline POOLX_DETAIL_ENGINE {

POOLX_DETAIL_PER_SPACE(input);
POOLX_DETAIL_PER_SPACE(constant);
POOLX_DETAIL_PER_SPACE(assign);
POOLX_DETAIL_PER_SPACE(explain);
POOLX_DETAIL_PER_SPACE(variable);
POOLX_DETAIL_PER_SPACE(slice);
POOLX_DETAIL_PER_SPACE(placed);
POOLX_DETAIL_PER_SPACE(input_region);

POOLX_DETAIL_PER_SPACE(max_pool);
POOLX_DETAIL_PER_SPACE(min_pool);
POOLX_DETAIL_PER_SPACE(avg_pool);
POOLX_DETAIL_PER_SPACE(sum_pool);
POOLX_DETAIL_PER_SPACE(channel_pool);
POOLX_DETAIL_PER_SPACE(nan_max_pool);
POOLX_DETAIL_PER_SPACE(nan_min_pool);

POOLX_DETAIL_PER_SPACE(nan_avg_pool);
POOLX_DETAIL_PER_SPACE(lp_pool);
POOLX_DETAIL_PER_SPACE(var_pool);
POOLX_DETAIL_PER_SPACE(std_pool);
POOLX_DETAIL_PER_SPACE(mode_pool);
POOLX_DETAIL_PER_SPACE(quantile_pool);
POOLX_DETAIL_PER_SPACE(weighted_avg_pool);
POOLX_DETAIL_PER_SPACE(correlate);

POOLX_DETAIL_PER_SPACE(winners);
POOLX_DETAIL_PER_SPACE(max_pool_with_winners);
POOLX_DETAIL_PER_SPACE(indices_of_winners);
POOLX_DETAIL_PER_SPACE(at_winners);
POOLX_DETAIL_PER_SPACE(max_pool_grad_from_winners);
POOLX_DETAIL_PER_SPACE(max_pool_grad);
POOLX_DETAIL_PER_SPACE(max_unpool);
POOLX_DETAIL_PER_SPACE(indices_are_taps);

POOLX_DETAIL_PER_SPACE(cast);
template <class Space>
expression map(unary function, const expression& x);
template <class Space>
expression map(binary function, const argument& a, const argument& b);
POOLX_DETAIL_PER_SPACE(where);

POOLX_DETAIL_PER_SPACE(resize);
POOLX_DETAIL_PER_SPACE(extend);
POOLX_DETAIL_PER_SPACE(space_to_depth);
POOLX_DETAIL_PER_SPACE(depth_to_space);
POOLX_DETAIL_PER_SPACE(with_layout);
/// The same tensor, as a node that has the channels in their other place.
template <class Space>
expression with_channels_turned(const expression& x);
POOLX_DETAIL_PER_SPACE(concat_channels);
POOLX_DETAIL_PER_SPACE(broadcast);
POOLX_DETAIL_PER_SPACE(per_channel);

} // namespace poolx::runtime::inline POOLX_DETAIL_ENGINE
