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
    const auto smooth =
        px::log(px::exp(x) + 1) + px::tanh(x) + px::pow(px::sqrt(px::abs(x)), 2.7) + px::pow(x, 7) / 999;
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

TEST_CASE("means and variances of huge values come out of every kernel") {
    require_device();
    px::tensor<float, px::nchw> x({1, 1, 12, 300});
    std::ranges::fill(x, std::numeric_limits<float>::lowest());
    const auto on_device = px::cuda::to_device(x);
    for (const px::window<2>& w : {px::window<2>{.size = 2},
                                   {.size = 3, .stride = 1, .padding = px::same},
                                   {.size = {2, 3}},
                                   {.size = 9, .stride = 1, .padding = px::same},
                                   {.size = {2, 256}}})
        check_close(px::max_pool(x, w), px::avg_pool(on_device, w));
    const auto large = px::eval(varied<px::nchw>(x.shape()) * 4e18F);
    const px::window<2> w{.size = 9, .stride = 1};
    check_close(px::var_pool(large, w), px::var_pool(px::cuda::to_device(large), w));
}

TEST_CASE("windows that take several launches") {
    require_device();
    const auto x = varied<px::ncdhw>({1, 1, 20, 40, 44});
    const auto on_device = px::cuda::to_device(x);
    const px::window<3> w{.size = {17, 33, 35}, .stride = 1, .padding = px::same};
    CHECK(launches_in(px::explain(px::max_pool(on_device, w))) == std::vector<std::string>{"blocks", "blocks"});
    check_close(px::avg_pool(x, w), px::avg_pool(on_device, w));
    check_close(px::avg_pool_grad(x.shape(), x, w), px::avg_pool_grad(x.shape(), on_device, w));
    check_close(px::cast<float>(px::argmax_pool(x, w)), px::cast<float>(px::argmax_pool(on_device, w)));
    CHECK(launches_in(px::explain(px::global_avg_pool(on_device))) == std::vector<std::string>{"reduce"});

    const auto rows = varied<px::nhwc>({1, 300, 300, 3});
    const auto rows_on_device = px::cuda::to_device(rows);
    CHECK(launches_in(px::explain(px::global_avg_pool(rows_on_device))) ==
          std::vector<std::string>{"reduce", "merge totals"});
    check_close(px::global_avg_pool(rows), px::global_avg_pool(rows_on_device));
    const px::window<2> whole{.size = 300};
    check_close(px::cast<float>(px::argmax_pool(rows, whole)), px::cast<float>(px::argmax_pool(rows_on_device, whole)));
}

// Few launches, for compute-sanitizer.
TEST_CASE("a short list reaches each kernel", "[short]") {
    require_device();
    kernel_names seen;
    const auto check = [&](const auto& on_host, const auto& on_device) {
        check_close(on_host, on_device);
        for (const std::string& name : launches_in(px::explain(on_device))) seen.insert(name);
    };
    for (const index_t channels : {3, 8}) {
        const auto x = varied<px::nhwc>({2, 19, 72, channels});
        const auto on_device = px::cuda::to_device(x);
        const auto check_op = [&](const auto& op) { check(op(x), op(on_device)); };
        for (const px::window<2>& w : {px::window<2>{.size = 2},
                                       {.size = 3, .stride = 1, .padding = px::same},
                                       {.size = 9, .stride = 1},
                                       {.size = 2, .dilation = 3},
                                       {.size = {19, 72}}}) {
            check_op([&](const auto& input) { return px::avg_pool(input, w); });
            check_op([&](const auto& input) { return px::median_pool(input, w); });
            check_op([&](const auto& input) { return px::max_pool_grad_grad(input, input, w); });
            const auto dy = px::eval(px::max_pool(x, w));
            check(px::max_pool_grad(x, dy, w), px::max_pool_grad(on_device, px::cuda::to_device(dy), w));
        }
        check_op([](const auto& input) { return px::to_layout<px::nchw>(px::relu(input)); });
        check_op([](const auto& input) { return px::slice(input, {{0, 0, 0, 0}, {1, 3, 3, 1}}); });
    }
    const auto large = varied<px::nhwc>({1, 300, 300, 3});
    check(px::global_avg_pool(large), px::global_avg_pool(px::cuda::to_device(large)));
    CHECK(seen == kernel_names{"blocks", "copy", "copy packets", "direct", "direct packets", "map", "median tiles",
                               "merge totals", "reduce", "reduce packets", "scan", "select", "tiles",
                               "tiles of channel packets", "tiles of row packets"});
}
