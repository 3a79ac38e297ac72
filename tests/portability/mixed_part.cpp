#include "mixed.hpp"

#include <poolx/poolx.hpp>

#ifndef ENTRY
#define ENTRY pool_with_sse2
#endif

pooled_image ENTRY(const poolx::tensor<float, poolx::nhwc>& x) {
    const auto maxima = poolx::max_pool(poolx::relu(x), {.size = 2});
    return {poolx::eval(poolx::avg_pool(maxima, {.size = 2})), poolx::instruction_set()};
}
