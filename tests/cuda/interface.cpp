// Tensors, views, streams and the limits of a launch.
#include "device_trial.hpp"

#include <catch2/matchers/catch_matchers_string.hpp>
#include <thrust/device_vector.h>

#ifndef POOLX_DETAIL_KERNELS_ON_HOST
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#endif

#include <chrono>
#include <numeric>
#include <thread>

using namespace test;
using Catch::Matchers::ContainsSubstring;

namespace {

using line = px::plain<1>;
using image = px::plain<2>;

template <class X>
auto elements(const X& x, const px::cuda::executor& executor = {}) {
    const auto host = px::cuda::to_host(x, executor);
    return std::vector(host.begin(), host.end());
}

template <class L, class T>
auto upload(const std::vector<T>& values, const px::shape<L::rank>& shape) {
    return px::cuda::to_device(px::view<L>(values.data(), shape));
}

using floats = std::vector<float>;

} // namespace

TEST_CASE("a device tensor starts as zeros, and its copies are deep") {
    require_device();
    px::cuda::tensor<float, line> a({5});
    const auto b = a;
    px::assign(a, a + 2.0F);
    CHECK(elements(a) == floats(5, 2));
    CHECK(elements(b) == floats(5, 0));
    const auto moved = std::move(a);
    CHECK(elements(moved) == floats(5, 2));
    CHECK(elements(px::cuda::tensor<float, line>({0})).empty());
}

TEST_CASE("transfers take any strides") {
    require_device();
    const floats values{1, 2, 3, 4, 5, 6};
    const auto transposed = px::cuda::to_device(px::view<image>(values.data(), {3, 2}, {1, 3}));
    CHECK(elements(transposed) == floats{1, 4, 2, 5, 3, 6});
    CHECK(elements(px::cuda::view<line>(transposed.data() + 5, {3}, {-2})) == floats{6, 5, 4});
}

TEST_CASE("a device_vector is viewed in place, within its size") {
    require_device();
    const floats values{1, 5, 2, 4};
    const thrust::device_vector<float> x(values.begin(), values.end());
    thrust::device_vector<float> y(2);
    px::assign(px::cuda::view<line>(y, {2}), px::max_pool(px::cuda::view<line>(x, {4}), {.size = 2}));
    CHECK(elements(px::cuda::view<line>(y.data(), {2})) == floats{5, 4});
    CHECK_THROWS_WITH(px::cuda::view<line>(x, {3}, {2}), ContainsSubstring("0 to 4 but the vector has 4"));
    CHECK_THROWS_AS(px::cuda::view<line>(x, {2}, {-1}), px::error);
}

TEST_CASE("bad arguments are refused before anything is written") {
    require_device();
    auto x = upload<line>(floats{1, 2, 3, 4}, {4});
    const auto pooled = px::max_pool(x, {.size = 2});
    CHECK_THROWS_WITH(px::assign(px::cuda::view<line>(x.data(), {2}), pooled), ContainsSubstring("overlaps"));
    CHECK_THROWS_WITH(px::assign(x, x + 2.0F, px::cuda::executor{.workspace_bytes = 0}),
                      ContainsSubstring("workspace_bytes is 0"));
    CHECK(elements(x) == floats{1, 2, 3, 4});
}

TEST_CASE("batches and channels may pass 65,535") {
    require_device();
    constexpr index_t many = 70'001;
    floats values(2 * many);
    std::iota(values.begin(), values.end(), 0.0F);
    floats odd(many);
    std::generate(odd.begin(), odd.end(), [next = -1.0F]() mutable { return next += 2; });
    const auto x = upload<line>(values, {2 * many});
    CHECK((elements(px::max_pool(px::cuda::view<px::ncw>(x.data(), {many, 1, 2}), {.size = 2})) == odd));
    CHECK((elements(px::max_pool(px::cuda::view<px::ncw>(x.data(), {1, many, 2}), {.size = 2})) == odd));
}

TEST_CASE("a box is evaluated from its own input region alone") {
    require_device();
    const auto tile = upload<line>(floats{4, 9, 2, 1, 3}, {5});
    const auto whole = px::max_pool(px::placed(tile, {0}, {6}), {.size = 3, .stride = 2});
    CHECK(elements(whole) == floats{9, 3});
    CHECK_THROWS_AS(px::eval(px::max_pool(px::placed(tile, {0}, {6}), {.size = 2})), px::error);
}

TEST_CASE("windows may reach past 32 bits") {
    require_device();
    const auto x = upload<line>(floats{1, 7, 3}, {3});
    constexpr index_t far = index_t{1} << 40;
    CHECK(elements(px::max_pool(x, {.size = far, .stride = 1, .padding = px::same})) == floats{7, 7, 7});
    CHECK(elements(px::max_pool(x, {.size = 2, .stride = 1, .dilation = far, .padding = px::pad(far, 0)})) ==
          floats{1, 7, 3});
    CHECK(elements(px::max_pool(x, {.size = far, .padding = px::pad(far - 1, far)})) == floats{1, 7});
}

TEST_CASE("the gradient of a mean divides") {
    require_device();
    // For each count, 5 times the rounded reciprocal is not the rounded quotient.
    for (const index_t count : {3, 6, 96}) {
        for (const index_t channels : {1, 4}) {
            const auto dy = upload<px::nwc>(floats(static_cast<std::size_t>(channels), 5), {1, 1, channels});
            for (const index_t stride : {index_t{1}, count}) {
                CAPTURE(count, channels, stride);
                CHECK(elements(
                          px::avg_pool_grad(px::shape<3>{1, count, channels}, dy, {.size = count, .stride = stride})) ==
                      floats(static_cast<std::size_t>(count * channels), 5 / static_cast<float>(count)));
            }
        }
    }
}

TEST_CASE("2^26 ones have a mean of 1", "[large]") {
    require_device();
    const auto one = upload<line>(floats{1}, {1});
    const auto ones = px::cuda::view<line>(one.data(), {(index_t{1} << 26) + 3}, {0});
    CHECK(elements(px::global_avg_pool(ones)) == floats{1});
}

TEST_CASE("a tensor may have more than 2^31 elements", "[large]") {
    require_device();
    using bytes = std::vector<std::uint8_t>;
    constexpr index_t rows = (1 << 15) + 2;
    constexpr index_t columns = 1 << 16;
    px::cuda::tensor<std::uint8_t, image> x({rows, columns});
    const auto mark = upload<line>(bytes{9}, {1});
    px::assign(px::cuda::view<line>(x.data() + x.size() - 3, {1}), mark);

    const auto halved = px::cuda::to_host(px::max_pool(x, {.size = 2}));
    CHECK(halved(rows / 2 - 1, columns / 2 - 2) == 9);
    CHECK(std::count(halved.begin(), halved.end(), 0) == halved.size() - 1);
    CHECK(elements(px::global_max_pool(x)) == bytes{9});
}

#ifndef POOLX_DETAIL_KERNELS_ON_HOST

TEST_CASE("CUDA's 16-bit floats are viewed in place") {
    require_device();
    const auto halves = upload<line>(std::vector{__float2half(1.5F), __float2half(-3.0F)}, {2});
    const auto brains = upload<line>(std::vector{__float2bfloat16(1.5F), __float2bfloat16(-3.0F)}, {2});
    CHECK(elements(px::cast<float>(px::cuda::view<line>(halves.data(), {2}))) == floats{1.5F, -3});
    CHECK(elements(px::cast<float>(px::cuda::view<line>(brains.data(), {2}))) == floats{1.5F, -3});
}

// A capture fails if anything waits, and holds only the work of its own stream.
TEST_CASE("assign queues on the caller's stream, and does not wait") {
    require_device();
    const auto x = upload<line>(floats{1, 5, 2, 4}, {4});
    px::cuda::tensor<float, line> y({1});
    cudaStream_t stream = nullptr;
    cudaGraph_t graph = nullptr;
    cudaGraphExec_t launchable = nullptr;
    REQUIRE(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking) == cudaSuccess);
    REQUIRE(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal) == cudaSuccess);
    px::assign(y, px::max_pool(px::max_pool(x, {.size = 2}), {.size = 2}), px::cuda::executor{stream});
    REQUIRE(cudaStreamEndCapture(stream, &graph) == cudaSuccess);
    CHECK(elements(y) == floats{0});
    REQUIRE(cudaGraphInstantiate(&launchable, graph, 0) == cudaSuccess);
    REQUIRE(cudaGraphLaunch(launchable, stream) == cudaSuccess);
    CHECK(elements(y, {stream}) == floats{5});
    CHECK(cudaGraphExecDestroy(launchable) == cudaSuccess);
    CHECK(cudaGraphDestroy(graph) == cudaSuccess);
    CHECK(cudaStreamDestroy(stream) == cudaSuccess);
}

TEST_CASE("a captured call with workspace can be cloned and instantiated twice") {
    require_device();
    floats values(4096);
    std::iota(values.begin(), values.end(), 0.0F);
    const auto x = upload<line>(values, {4096});
    const auto e = px::max_pool(px::max_pool(x, {.size = 2}), {.size = 2});
    px::cuda::tensor<float, line> y(e.shape());
    cudaStream_t stream = nullptr;
    cudaGraph_t graph = nullptr;
    cudaGraph_t clone = nullptr;
    cudaGraphExec_t instances[3]{};
    REQUIRE(cudaStreamCreate(&stream) == cudaSuccess);
    REQUIRE(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal) == cudaSuccess);
    px::assign(y, e, px::cuda::executor{stream, 1024});
    REQUIRE(cudaStreamEndCapture(stream, &graph) == cudaSuccess);
    REQUIRE(cudaGraphClone(&clone, graph) == cudaSuccess);
    REQUIRE(cudaGraphInstantiate(&instances[0], graph, 0) == cudaSuccess);
    REQUIRE(cudaGraphInstantiate(&instances[1], graph, 0) == cudaSuccess);
    REQUIRE(cudaGraphInstantiate(&instances[2], clone, 0) == cudaSuccess);
    CHECK(cudaGraphDestroy(graph) == cudaSuccess);
    CHECK(cudaGraphDestroy(clone) == cudaSuccess);
    for (const cudaGraphExec_t instance : instances) {
        const floats expected = elements(e);
        REQUIRE(cudaMemsetAsync(y.data(), 0, expected.size() * sizeof(float), stream) == cudaSuccess);
        REQUIRE(cudaGraphLaunch(instance, stream) == cudaSuccess);
        CHECK(elements(y, {stream}) == expected);
        CHECK(cudaGraphExecDestroy(instance) == cudaSuccess);
    }
    CHECK(cudaStreamDestroy(stream) == cudaSuccess);
}

TEST_CASE("the workspace is kept when the host waits") {
    require_device();
    if (!px::detail::gpu::has_memory_pools()) return;
    const px::cuda::tensor<float, line> x({4});
    CHECK(elements(px::max_pool(px::max_pool(x, {.size = 2}), {.size = 2})) == floats{0});
    std::uint64_t kept = 0;
    REQUIRE(cudaMemPoolGetAttribute(px::detail::gpu::memory_pool(), cudaMemPoolAttrReservedMemCurrent, &kept) ==
            cudaSuccess);
    CHECK(kept > 0);
}

TEST_CASE("a tensor's copy waits for a non-blocking stream that writes it") {
    require_device();
    px::cuda::tensor<float, line> a({5});
    // Loading a kernel may wait for the device.
    px::assign(a, a + 2.0F);
    REQUIRE(cudaDeviceSynchronize() == cudaSuccess);
    cudaStream_t stream = nullptr;
    REQUIRE(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking) == cudaSuccess);
    const cudaHostFn_t hold_up = [](void* /*nothing*/) { std::this_thread::sleep_for(std::chrono::milliseconds(50)); };
    REQUIRE(cudaLaunchHostFunc(stream, hold_up, nullptr) == cudaSuccess);
    px::assign(a, a + 2.0F, px::cuda::executor{stream});
    const auto b = a;
    CHECK(elements(b) == floats(5, 4));
    CHECK(cudaStreamDestroy(stream) == cudaSuccess);
}

#endif
