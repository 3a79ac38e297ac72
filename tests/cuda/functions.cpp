// Functions, broadcasts and tapes on the device, against the CPU back end, which has references of its own.
#include "device_trial.hpp"

#include <cmath>
#include <set>

using namespace test;

namespace {

template <class L>
px::tensor<float, L> varied(const px::shape<L::rank>& shape) {
    px::tensor<float, L> x(shape);
    for (index_t i = 0; i < x.size(); ++i) x.data()[i] = static_cast<float>(i * 37 % 101 - 50) / 16;
    return x;
}

template <class OnHost, class OnDevice>
void check_close(const OnHost& on_host, const OnDevice& on_device) {
    const auto expected = px::eval(on_host);
    const auto evaluated = px::eval(on_device);
    const auto found = px::cuda::to_host(evaluated);
    REQUIRE(found.shape() == expected.shape());
    index_t wrong = 0;
    for (index_t i = 0; i < found.size(); ++i)
        wrong += std::abs(found.data()[i] - expected.data()[i]) <= 1e-4F * (1 + std::abs(expected.data()[i])) ? 0 : 1;
    CHECK(wrong == 0);
}

template <class X, class Scale>
auto block(const X& x, const Scale& scale) {
    const auto active = px::silu(px::channels(x, 0, 6) * px::per_channel(scale));
    return px::max_pool(active, {.size = 2}) *
           px::broadcast(px::sigmoid(px::channel_avg_pool(px::global_max_pool(x))), {2, 2, 3, 6});
}

template <class X>
auto all_functions(const X& x) {
    const auto smooth = px::log(px::exp(x) + 1) + px::tanh(x) + px::pow(px::sqrt(px::abs(x)), 2.7);
    return px::channel_max_pool(
        px::where(px::less(x, 1), px::clamp(smooth, 0, 2), px::where(px::equal(px::round(x), 2), 7, x)), 2);
}

} // namespace

TEST_CASE("functions, selection and channel pools on the device") {
    require_device();
    const auto x = varied<px::nchw>({2, 6, 5, 7});
    const auto on_device = px::cuda::to_device(x);
    check_close(all_functions(x), all_functions(on_device));
}

TEST_CASE("broadcasts and a tape on the device") {
    require_device();
    const auto x = varied<px::nhwc>({2, 4, 6, 8});
    const auto scale = varied<px::plain<1>>({6});
    const auto dy = varied<px::nhwc>({2, 2, 3, 6});
    const auto vx = px::variable<0>(x);
    const auto vs = px::variable<1>(scale);

    const auto device_x = px::cuda::to_device(x);
    const auto device_scale = px::cuda::to_device(scale);
    const auto device_dy = px::cuda::to_device(dy);
    const auto ux = px::variable<0>(device_x);
    const auto us = px::variable<1>(device_scale);
    auto y = device_dy;
    auto dx = device_x;
    auto ds = device_scale;
    const auto tape = px::forward(y, block(ux, us));
    px::backward(tape, device_dy, px::into(ux, dx), px::into(us, ds));
    check_close(block(x, scale), y);
    check_close(px::grad(block(vx, vs), vx, dy), dx);
    check_close(px::grad(block(vx, vs), vs, dy), ds);
}

TEST_CASE("window statistics and their gradients on the device") {
    require_device();
    const auto x = varied<px::nchw>({1, 2, 6, 7});
    const auto on_device = px::cuda::to_device(x);
    const auto gradient = [](const auto& input) {
        const auto v = px::variable<0>(input);
        const auto blurred = px::weighted_avg_pool(px::extend(v, px::pad(2), px::border::reflect),
                                                   {.size = 3, .stride = 1}, std::array{1, 3, 2});
        return px::grad(px::median_pool(blurred, {.size = 3, .stride = 1}), v, input);
    };
    check_close(gradient(x), gradient(on_device));
    const px::window<2> w{.size = 3, .stride = 2, .padding = px::same};
    check_close(px::var_pool(x, w), px::var_pool(on_device, w));
    const px::mode_options<float> options{.ignore = x(0, 0, 0, 0), .ties = px::ties::first};
    check_close(px::mode_pool(x, w, options), px::mode_pool(on_device, w, options));
}

TEST_CASE("means of huge values come out on the device") {
    require_device();
    px::tensor<float, px::nchw> x({1, 1, 2, 300});
    for (float& value : x) value = std::numeric_limits<float>::lowest();
    const auto on_device = px::cuda::to_device(x);
    for (const int width : {2, 8, 256})
        check_close(px::max_pool(x, {.size = {2, width}}), px::avg_pool(on_device, {.size = {2, width}}));
}

// Few launches, for compute-sanitizer.
TEST_CASE("a short list reaches each kernel", "[short]") {
    require_device();
#ifdef POOLX_DETAIL_KERNELS_ON_HOST
    static std::set<std::string> reached;
    px::detail::gpu::launch_observer = [](const px::detail::gpu::observed_launch& launch) {
        return reached.insert(launch.name), true;
    };
#endif
    for (const index_t channels : {3, 8}) {
        const auto x = varied<px::nhwc>({2, 19, 70, channels});
        const auto on_device = px::cuda::to_device(x);
        const auto check = [&](const auto& op) { check_close(op(x), op(on_device)); };
        for (const px::window<2>& w : {px::window<2>{.size = 2},
                                       {.size = 3, .stride = 2, .padding = px::same},
                                       {.size = 9, .stride = 1},
                                       {.size = 2, .dilation = 3},
                                       {.size = {19, 70}}}) {
            check([&](const auto& input) { return px::avg_pool(input, w); });
            const auto dy = px::eval(px::max_pool(x, w));
            const auto device_dy = px::cuda::to_device(dy);
            check_close(px::max_pool_grad(x, dy, w), px::max_pool_grad(on_device, device_dy, w));
            check([&](const auto& input) { return px::max_pool_grad_grad(input, input, w); });
        }
        check([](const auto& input) { return px::to_layout<px::nchw>(px::relu(input)); });
        check([](const auto& input) { return px::slice(input, {{0, 0, 0, 0}, {1, 3, 3, 1}}); });
        check([](const auto& input) { return px::extend(input, px::pad(1), px::border::edge); });
    }
#ifdef POOLX_DETAIL_KERNELS_ON_HOST
    px::detail::gpu::launch_observer = nullptr;
    CHECK(reached == std::set<std::string>{"copy", "copy packets", "elementwise", "finish", "follow", "gather channels",
                                           "gather rows", "gather unevenly", "general", "lines", "sliding lines",
                                           "sweep", "sweep packets", "sweep totals", "walk", "walk packets"});
#endif
}
