// Built with --extended-lambda.
#include <poolx/cuda/cuda.hpp>

#include <catch2/catch_test_macros.hpp>

namespace px = poolx;

template <class F>
struct doubled {
    F inner;
    POOLX_HOST_DEVICE float operator()(float v) const { return 2 * inner(v); }
};

float mapped_zero(float scale, char shift) {
    const px::cuda::tensor<float, px::plain<1>> zero({1});
    const auto affine = [scale, shift] POOLX_HOST_DEVICE(float v) { return scale * v + static_cast<float>(shift); };
    return px::cuda::to_host(px::map(doubled<decltype(affine)>{affine}, px::map(affine, zero)))(0);
}

TEST_CASE("a lambda takes its captures to the GPU, also inside a functor") {
    int devices = 0;
    if (const cudaError_t status = cudaGetDeviceCount(&devices); status != cudaSuccess)
        SKIP("no GPU: " << cudaGetErrorString(status));
    CHECK(mapped_zero(3, 5) == 40);
}
