// Functions, broadcasts and tapes on the device, against the CPU back end, which has references of its own.
#include "device_trial.hpp"

#include <cmath>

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
