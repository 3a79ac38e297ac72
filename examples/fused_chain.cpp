// Bias, ReLU and two pools in one pass over the input, with no tensor in between.
#include <poolx/poolx.hpp>

#include <cmath>
#include <iostream>
#include <vector>

namespace px = poolx;

int main() {
    px::tensor<float, px::ndhwc> x({2, 16, 56, 56, 8});
    for (px::index_t i = 0; i < x.size(); ++i) x.data()[i] = static_cast<float>(i * 37 % 101 - 70);
    const std::vector<float> bias{0, 1, 2, 3, -4, -5, -6, -7};

    // These lines check the shapes and compute nothing.
    const auto activated = px::relu(px::bias_add(x, bias));
    const auto peaks = px::max_pool(activated, {.size = 3, .stride = 2, .padding = px::same});
    const auto smoothed = px::avg_pool(peaks, {.size = 2});

    const auto y = px::eval(smoothed);
    std::cout << x.shape() << " -> " << peaks.shape() << " -> " << y.shape() << '\n';

    // An expression also gives single elements, so one result can be checked against its window.
    float sum = 0;
    for (int tap = 0; tap < 8; ++tap) sum += peaks(1, tap / 4, tap / 2 % 2, tap % 2, 5);
    std::cout << "y(1, 0, 0, 0, 5) is " << y(1, 0, 0, 0, 5) << "; the mean of its window is " << sum / 8 << '\n';
    return std::abs(y(1, 0, 0, 0, 5) - sum / 8) < 1e-4F ? 0 : 1;
}
