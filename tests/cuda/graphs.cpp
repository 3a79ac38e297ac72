// Shared nodes, lazy loops and tapes in device memory.
#include "device_trial.hpp"
#include "support/random_graph.hpp"

#include <sstream>

using namespace test;

namespace {

struct gpu_device {
    using lazy = px::cuda::lazy<float, px::nchw>;

    static auto upload(const px::tensor<float, px::nchw>& x) { return px::cuda::to_device(x); }
    static auto download(const px::cuda::tensor<float, px::nchw>& x) { return px::cuda::to_host(x); }
    static px::cuda::executor executor(index_t bytes) { return {.workspace_bytes = bytes}; }
};

struct plan {
    int launches = 0;
    index_t largest_buffer = 0;
};

template <class E>
plan plan_of(const E& e, const px::cuda::executor& executor = {}) {
    plan found;
    std::istringstream lines(px::explain(e, executor));
    for (std::string line; std::getline(lines, line);) {
        if (line.starts_with("launch: ")) ++found.launches;
        if (line.starts_with("buffer: "))
            found.largest_buffer = std::max<index_t>(found.largest_buffer, std::stoll(line.substr(8)));
    }
    return found;
}

} // namespace

TEST_CASE("random graphs have the reference's values and gradients on the device") {
    require_device();
    check_random_graphs<gpu_device>(24);
}

TEST_CASE("explain counts launches and buffers without a device") {
    alignas(16) static float never_read[4];
    const auto x = px::cuda::view<px::nchw>(never_read, {8, 16, 64, 64});
    constexpr index_t bytes = 8 * 16 * 64 * 64 * 4;
    const px::window<2> w{.size = 3, .stride = 1, .padding = px::same};
    const auto pooled = px::max_pool(x, w);
    CHECK((plan_of(pooled).launches == 1 && plan_of(pooled).largest_buffer == 0));

    const auto shared = pooled * pooled;
    CHECK((plan_of(shared).launches == 2 && plan_of(shared).largest_buffer == bytes));
    const plan in_slabs = plan_of(shared, {.workspace_bytes = bytes / 3});
    CHECK((in_slabs.launches == 8 && in_slabs.largest_buffer == bytes / 4));

    CHECK(plan_of(x - px::broadcast(px::global_max_pool(x), x.shape())).largest_buffer < bytes / 16);

    px::cuda::lazy<float, px::nchw> image = x;
    for (int round = 0; round < 100; ++round) image = px::max_pool(image, w) * image;
    CHECK(plan_of(image).launches == 100);
}

TEST_CASE("what models write takes one launch and no workspace") {
    const auto check = []<class L>(L /*layout*/, const px::shape<4>& shape, const std::string& packets) {
        alignas(16) static float never_read[4];
        const auto x = px::cuda::view<L>(never_read, shape);
        const auto bias = px::cuda::view<px::plain<1>>(never_read, {shape[L::channel_axis]});
        const px::window<2> halving{.size = 3, .stride = 2, .padding = px::pad(1)};
        const px::window<2> same{.size = 3, .stride = 1, .padding = px::same};
        const auto kernel_of = [](const auto& e) {
            const std::vector<std::string> names = launches_in(px::explain(e));
            return names.size() == 1 && plan_of(e).largest_buffer == 0 ? names[0] : px::explain(e);
        };
        CHECK(kernel_of(px::max_pool(px::relu(px::bias_add(x, bias)), halving)) == packets);
        CHECK(kernel_of(px::max_pool(px::channels(x, 16, 32), {.size = 5, .stride = 1, .padding = px::same})) ==
              packets);
        CHECK(kernel_of(px::avg_pool_grad(shape, x, same)) == packets);
        CHECK(kernel_of(px::max_pool(x, {.size = 13, .stride = 1, .padding = px::same})) == "blocks");
        CHECK(kernel_of(px::global_avg_pool(px::slice(x, {{}, {64, 16, 16, 16}}))).starts_with("reduce"));
        CHECK(kernel_of(px::channel_max_pool(x)).starts_with("reduce"));
        CHECK(kernel_of(px::weighted_avg_pool(x, halving, std::array{1, 2, 1})).starts_with("tiles"));
        CHECK(kernel_of(px::weighted_avg_pool(x, {.size = 11, .stride = 1}, std::vector<int>(11, 1))) == "blocks");
        if constexpr (std::same_as<L, px::nhwc>) {
            CHECK(kernel_of(px::max_pool(x, same) - x) == packets);
            CHECK(kernel_of(px::max_pool(px::extend(x, px::pad(1), px::border::reflect), {.size = 3, .stride = 2})) ==
                  packets);
            CHECK(kernel_of(px::median_pool(x, same)) == "median tiles");
            CHECK(kernel_of(px::var_pool(x, {.size = 7, .stride = 1})) == "blocks");
        }
    };
    check(px::nhwc{}, {64, 56, 56, 64}, "tiles of channel packets");
    check(px::nchw{}, {64, 64, 56, 56}, "tiles of row packets");
}

TEST_CASE("the device's gradients hold at zeros and infinities") {
    require_device();
    constexpr float infinity = std::numeric_limits<float>::infinity();
    const auto gradient_at = [](const auto& f, std::array<float, 3> values) {
        const auto v = px::variable<0>(px::cuda::to_device(px::view<px::plain<1>>(values.data(), {3})));
        const auto y = f(v);
        const float one = 1;
        const auto dy = px::cuda::to_device(px::view<px::plain<1>>(&one, y.shape(), {0}));
        const auto dx = px::cuda::to_host(px::grad(y, v, dy));
        return std::vector(dx.begin(), dx.end());
    };
    CHECK(gradient_at([](const auto& v) { return px::where(px::less(0, v), px::sqrt(v), 0); }, {-1, 0, 4}) ==
          std::vector<float>{0, 0, 0.25});
    CHECK(gradient_at([](const auto& v) { return px::silu(v); }, {-infinity, 0, infinity}) ==
          std::vector<float>{0, 0.5, 1});
}
