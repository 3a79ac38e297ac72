// The stem of an image classifier with squeeze-and-excite: batch norm, SiLU, a max pool, and a gate for each channel.
// The activations are never stored at full size.
#include <poolx/poolx.hpp>

#include <cmath>
#include <iostream>
#include <vector>

namespace px = poolx;

int main() {
    constexpr px::index_t channels = 32;
    px::tensor<float, px::nhwc> x({2, 112, 112, channels});
    for (px::index_t i = 0; i < x.size(); ++i) x.data()[i] = static_cast<float>(i * 37 % 101 - 50) / 25;

    // At inference, batch norm is a scale and a shift for each channel.
    std::vector<float> scale;
    std::vector<float> shift;
    for (int c = 0; c < channels; ++c) {
        scale.push_back(1 / std::sqrt(1 + static_cast<float>(c) / 8));
        shift.push_back(static_cast<float>(c % 5 - 2) / 4);
    }

    // These lines check the shapes and compute nothing.
    const auto activated = px::silu(x * px::per_channel(scale) + px::per_channel(shift));
    const auto peaks = px::max_pool(activated, {.size = 3, .stride = 2, .padding = px::same});
    std::cout << px::explain(peaks) << '\n';

    // One pass over x. The gate needs all of a channel first, so the block's second half starts from a tensor.
    auto y = px::eval(peaks);
    const auto gate = px::eval(px::sigmoid(px::global_avg_pool(y)));
    px::assign(y, y * px::broadcast(gate, y.shape()));
    std::cout << x.shape() << " -> " << y.shape() << '\n';

    // An expression also gives single elements, so one result can be checked against its window.
    float largest = -HUGE_VALF;
    for (int tap = 0; tap < 9; ++tap) largest = std::max(largest, activated(1, 20 + tap / 3, 40 + tap % 3, 5));
    const float expected = largest * gate(1, 0, 0, 5);
    std::cout << "y(1, 10, 20, 5) is " << y(1, 10, 20, 5) << "; from its window, " << expected << '\n';
    return std::abs(y(1, 10, 20, 5) - expected) < 1e-5F ? 0 : 1;
}
