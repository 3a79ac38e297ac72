// The half of the link test that the host compiler builds.
#include "link.hpp"

const char* host_instruction_set() { return poolx::instruction_set(); }

poolx::tensor<float, poolx::nwc> pool_in_cpp(const poolx::tensor<float, poolx::nwc>& x) {
    return poolx::eval(poolx::max_pool(x, {.size = 2}));
}
