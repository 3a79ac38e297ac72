// What nvcc's output must do without a GPU. CTest hides any that there is.
#include "link.hpp"

#include <poolx/cuda/cuda.hpp>

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include <numeric>

namespace px = poolx;

TEST_CASE("a .cu file and a .cpp file each keep their own CPU kernels") {
    px::tensor<float, px::nwc> x({1, 2, 40});
    std::iota(x.begin(), x.end(), 0.0F);
    const auto here = px::eval(px::max_pool(x, {.size = 2}));
    const auto there = pool_in_cpp(x);
    CHECK(std::equal(here.begin(), here.end(), x.begin() + 40, x.end()));
    CHECK(std::equal(there.begin(), there.end(), x.begin() + 40, x.end()));
    CHECK(std::string(px::instruction_set()) == "scalar");
    CHECK(std::string(host_instruction_set()) != "scalar");
}

// Its ops call host-only code here, which nvcc must not warn about.
TEST_CASE("a .cu file evaluates positions on the CPU") {
    px::tensor<float, px::plain<1>> x({4});
    std::iota(x.begin(), x.end(), 1.0F);
    const px::window<1> w{.size = 2};
    const auto kept = px::eval(px::max_unpool(px::max_pool(x, w), px::argmax_pool(x, w), x.shape(), w));
    CHECK(std::vector(kept.begin(), kept.end()) == std::vector<float>{0, 2, 0, 4});
}

TEST_CASE("without a device, allocations and launches throw CUDA's message") {
    int devices = 0;
    const cudaError_t status = cudaGetDeviceCount(&devices);
    REQUIRE(status != cudaSuccess);
    const auto message = Catch::Matchers::ContainsSubstring(cudaGetErrorString(status));
    using tensor = px::cuda::tensor<float, px::plain<1>>;
    CHECK_THROWS_AS(tensor({4}), px::cuda::error);
    CHECK_THROWS_WITH(tensor({4}), message);

    alignas(16) float never_read[4]{};
    const auto x = px::cuda::view<px::plain<1>>(never_read, {4});
    CHECK_THROWS_WITH(px::assign(x, px::relu(x)), message);
}
