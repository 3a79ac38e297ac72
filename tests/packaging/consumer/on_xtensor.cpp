#include <poolx/xtensor.hpp>

int main() {
    const xt::xtensor<float, 1> signal{1, 5, 7, 2};
    const auto y = poolx::to_xtensor(poolx::max_pool(poolx::view<poolx::plain<1>>(signal), {.size = 2}));
    return y(0) == 5 && y(1) == 7 ? 0 : 1;
}
