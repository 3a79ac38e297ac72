#include <poolx/cuda/cuda.hpp>

int main() {
    int devices = 0;
    if (cudaGetDeviceCount(&devices) != cudaSuccess || devices == 0) return 77;

    poolx::tensor<float, poolx::plain<1>> signal({4});
    signal(1) = 5;
    signal(2) = 7;
    const auto x = poolx::cuda::to_device(signal);
    const auto y = poolx::cuda::to_host(poolx::eval(poolx::max_pool(x, {.size = 2})));
    return y(0) == 5 && y(1) == 7 ? 0 : 1;
}
