// Thrust's algorithms over expressions and windows.
#include "device_trial.hpp"

#include <thrust/copy.h>
#include <thrust/device_vector.h>
#include <thrust/reduce.h>
#include <thrust/transform.h>

using namespace test;

namespace {

struct is_positive {
    POOLX_HOST_DEVICE bool operator()(float value) const { return value > 0; }
};

struct digits_of {
    template <class Window>
    POOLX_HOST_DEVICE float operator()(const Window& window) const {
        auto number = static_cast<float>(window.position()[0]);
        for (const float value : window) number = 10 * number + value;
        return number;
    }
};

std::vector<float> on_host(const thrust::device_vector<float>& values) {
    std::vector<float> copy(values.size());
    thrust::copy(values.begin(), values.end(), copy.begin());
    return copy;
}

} // namespace

TEST_CASE("Thrust's algorithms take expressions and windows") {
    require_device();
    const float cells[] = {1, 2, 0, 1, 7, 3};
    const auto x = px::cuda::to_device(px::view<px::plain<1>>(cells, {6}));
    const auto pooled = px::cuda::elements(px::max_pool(x - 1.0F, {.size = 2}));
    REQUIRE(pooled.size() == 3);
    CHECK(thrust::reduce(pooled.begin(), pooled.end()) == 1 + 0 + 6);

    thrust::device_vector<float> found(3);
    found.erase(thrust::copy_if(pooled.begin(), pooled.end(), found.begin(), is_positive{}), found.end());
    CHECK(on_host(found) == std::vector<float>{1, 6});

    const auto windows = px::windows(x, {.size = 3, .stride = 3, .padding = px::pad(1, 0)});
    thrust::transform(windows.begin(), windows.end(), found.begin(), digits_of{});
    CHECK(on_host(found) == std::vector<float>{12, 1017});

    const px::cuda::lazy<float, px::plain<1>> hidden = x - 1.0F;
    const auto evaluated = px::cuda::elements(hidden);
    CHECK(thrust::reduce(evaluated.begin(), evaluated.end()) == 8);
    const auto blurred = px::cuda::elements(px::weighted_avg_pool(x, {.size = 2}, std::array{1, 3}));
    CHECK(thrust::reduce(blurred.begin(), blurred.end()) == 1.75F + 0.75F + 4);
}
