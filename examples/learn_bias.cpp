// Recovers a hidden bias by gradient descent through a fused 3-D pooling chain.
#include <poolx/poolx.hpp>

#include <cmath>
#include <iostream>
#include <random>

namespace px = poolx;

int main() {
    px::tensor<float, px::ndhwc> x({2, 8, 16, 16, 4});
    std::mt19937 random(1);
    for (float& value : x) value = std::normal_distribution<float>()(random);

    const auto model = [&](const auto& bias) {
        const auto peaks = px::max_pool(px::relu(px::bias_add(x, bias)), {.size = 2});
        return px::avg_pool(peaks, {.size = 3, .stride = 1, .padding = px::same});
    };
    const std::vector<float> hidden{0.5F, -1, 2, -0.25F};
    const auto target = px::eval(model(hidden));

    // The expression borrows b, so it is built once and sees each update.
    px::tensor<float, px::plain<1>> b({4});
    px::tensor<float, px::plain<1>> db({4});
    const auto v = px::variable<0>(b);
    const auto prediction = model(v);
    px::tensor<float, px::ndhwc> y(target.shape());
    const auto count = static_cast<float>(y.size());

    // The tape keeps the winners of the max pool, and each later step reuses its memory.
    auto tape = px::forward(y, prediction);
    for (int step = 0; step <= 30; ++step) {
        if (step % 5 == 0) {
            float loss = 0;
            for (const float r : px::eval(y - target)) loss += r * r / count;
            std::cout << "step " << step << ": loss " << loss << '\n';
        }
        px::backward(tape, (y - target) * (2 / count), px::into(v, db));
        px::assign(b, b - db);
        px::forward(tape, y, prediction);
    }

    std::cout << "b = " << b(0) << ' ' << b(1) << ' ' << b(2) << ' ' << b(3) << '\n';
    return std::equal(b.begin(), b.end(), hidden.begin(), [](float p, float q) { return std::abs(p - q) < 0.01F; }) ? 0
                                                                                                                    : 1;
}
