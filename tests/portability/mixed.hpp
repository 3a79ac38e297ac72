// One source file, built twice with different flags, and linked into one program.
#pragma once

#include <poolx/tensor/tensor.hpp>

struct pooled_image {
    poolx::tensor<float, poolx::nhwc> y;
    const char* instruction_set;
};

pooled_image pool_with_sse2(const poolx::tensor<float, poolx::nhwc>& x);
pooled_image pool_with_avx2(const poolx::tensor<float, poolx::nhwc>& x);
