// A bias and a relu join the pool that reads them, and must still give what the separate steps give.
#include "support/trial.hpp"

#include <algorithm>
#include <cmath>

using namespace test;
using enum sizes;

namespace {

template <class T, class L>
void check_activated_pools(sizes reach = modest) {
    for_trials<T, L>("max_pool and avg_pool of relu(bias_add(x, b))", reach, [](trial& t) {
        const auto x = t.make<T, L>(t.shape);
        const auto b = t.make<T, px::plain<1>>(extents{1, 1, t.shape[1]});
        const auto active = reference::relu(rounded<T>(reference::bias_add(x.values, b.values)));
        const auto e = px::relu(px::bias_add(x.view, b.view));
        t.expect(px::max_pool(e, t.window), reference::max_pool(active, t.window.plan));
        t.expect(px::avg_pool(e, t.window), reference::avg_pool(active, t.window.plan), 16);
    });
}

} // namespace

TEST_CASE("pools of an activation", "[fusion]") {
    check_activated_pools<float, px::ndhwc>(also_large);
    check_activated_pools<float, px::nchw>(also_large);
    check_activated_pools<px::half, px::nhwc>();
}

TEST_CASE("an infinite bias meets the opposite infinity in a window", "[fusion]") {
    constexpr float inf = std::numeric_limits<float>::infinity();
    const float values[] = {-inf, 1, inf, 1};
    const auto x = px::view<px::nchw>(values, {1, 1, 2, 2});
    const px::window<2> rows{.size = {1, 2}};
    const std::vector<float> high{inf};
    const std::vector<float> low{-inf};

    const auto raised = px::eval(px::max_pool(px::relu(px::bias_add(x, high)), rows));
    CHECK(std::isnan(raised(0, 0, 0, 0)));
    CHECK(raised(0, 0, 1, 0) == inf);
    const auto lowered = px::eval(px::max_pool(px::relu(px::bias_add(x, low)), rows));
    CHECK(lowered(0, 0, 0, 0) == 0);
    CHECK(std::isnan(lowered(0, 0, 1, 0)));
}

// The order of a sum may depend on its chain, so these sums are exact.
TEST_CASE("a fused mean is the unfused one", "[fusion]") {
    const auto check = []<class L>(L /*layout*/, const px::shape<L::rank>& shape) {
        px::tensor<float, L> x(shape);
        for (index_t i = 0; i < x.size(); ++i) x.data()[i] = static_cast<float>(i * 7919 % 1009) / 1024 - 0.25F;
        const std::vector<float> b(static_cast<std::size_t>(shape[L::channel_axis]), 0.125F);
        const auto active = px::eval(px::relu(px::bias_add(x, b)));
        for (const index_t size : {2, 3, 5}) {
            for (const index_t stride : {1, 2}) {
                const px::window<L::spatial_rank> w{.size = size, .stride = stride, .padding = px::same};
                const auto fused = px::eval(px::avg_pool(px::relu(px::bias_add(x, b)), w));
                const auto steps = px::eval(px::avg_pool(active, w));
                INFO("shape " << shape << ", size " << size << ", stride " << stride);
                CHECK(std::equal(fused.begin(), fused.end(), steps.begin(), steps.end()));
            }
        }
    };
    check(px::ndhwc{}, {1, 9, 14, 20, 80});
    check(px::nchw{}, {2, 90, 28, 35});
}
