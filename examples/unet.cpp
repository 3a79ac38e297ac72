// The steps of a 3-D U-Net between its convolutions, down and up, as one graph with its gradient.
#include <poolx/poolx.hpp>

#include <cmath>
#include <iostream>
#include <numeric>
#include <random>

namespace px = poolx;

using volume = px::tensor<double, px::ncdhw>;
using features = px::lazy<double, px::ncdhw>;

namespace {

features unet(const features& x, int levels) {
    if (levels == 0) return x;
    const features skip = px::relu(x);
    const features below = unet(px::max_pool(skip, {.size = 2, .ceil_mode = true}), levels - 1);
    const auto shape = skip.shape();
    const auto up = px::resize(below, {shape[2], shape[3], shape[4]}, {.method = px::interpolation::linear});
    // Where a convolution would halve the channels.
    return px::channel_avg_pool(px::concat_channels(skip, up), 2);
}

double dot(const volume& a, const volume& b) { return std::inner_product(a.begin(), a.end(), b.begin(), 0.0); }

} // namespace

int main() {
    const px::shape<5> shape{1, 3, 11, 20, 22};
    volume x(shape), dy(shape), direction(shape), y(shape), dx(shape);
    std::mt19937 random(1);
    for (volume* each : {&x, &dy, &direction}) {
        for (double& value : *each) value = std::normal_distribution<double>()(random);
    }

    const auto v = px::variable<0>(x);
    auto tape = px::forward(y, unet(v, 3));
    px::backward(tape, dy, px::into(v, dx));

    const double step = 1e-7;
    const double slope = dot(px::eval((unet(px::eval(x + direction * step), 3) - y) / step), dy);
    std::cout << "slope by the gradient: " << dot(dx, direction) << ", by a small step: " << slope << '\n';
    return std::abs(dot(dx, direction) / slope - 1) < 1e-5 ? 0 : 1;
}
