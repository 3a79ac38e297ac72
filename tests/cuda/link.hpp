#pragma once

#include <poolx/poolx.hpp>

const char* host_instruction_set();
poolx::tensor<float, poolx::nwc> pool_in_cpp(const poolx::tensor<float, poolx::nwc>& x);
