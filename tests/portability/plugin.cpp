// What plugin_host.cpp loads.
#include <poolx/poolx.hpp>

extern "C" bool pools(int side) {
    poolx::tensor<float, poolx::plain<2>> x({side, side});
    x(side - 1, side - 1) = 7;
    return poolx::eval(poolx::max_pool(x, {.size = 2}), poolx::cpu{.threads = 2})(side / 2 - 1, side / 2 - 1) == 7;
}
