// Prints the instruction set, or what went wrong. It does not compile its own kernels.
#include <poolx/poolx.hpp>

#include <cstdio>

int main() try {
    poolx::tensor<float, poolx::nhwc> x({1, 9, 9, 40});
    x(0, 8, 8, 39) = 3;
    const auto y = poolx::eval(poolx::max_pool(poolx::relu(x * 2 + 1), {.size = 3}));
    std::puts(poolx::instruction_set());
    return y(0, 0, 0, 0) == 1 && y(0, 2, 2, 39) == 7 ? 0 : 1;
} catch (const poolx::error& failure) {
    std::puts(failure.what());
    return 1;
}
