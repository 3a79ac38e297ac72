#include <poolx/poolx.hpp>

static_assert(POOLX_VERSION >= 100);

int main() {
    const float signal[] = {1, 5, 7, 2};
    const auto y = poolx::eval(poolx::max_pool(poolx::view<poolx::plain<1>>(signal, {4}), {.size = 2}));
    return y(0) == 5 && y(1) == 7 ? 0 : 1;
}
