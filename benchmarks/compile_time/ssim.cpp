// An SSIM loss with its tape.
#include <poolx/poolx.hpp>

namespace px = poolx;
using image = px::tensor<float, px::nchw>;

void step(image& loss, image& dx, const image& x, const image& target, const image& dy) {
    const auto mean = [](const auto& e) { return px::avg_pool(e, {.size = 7, .stride = 1}); };
    const auto v = px::variable<0>(x);
    const auto mx = mean(v);
    const auto my = mean(target);
    const auto sxx = mean(v * v) - mx * mx;
    const auto syy = mean(target * target) - my * my;
    const auto sxy = mean(v * target) - mx * my;
    const auto ssim = (2 * mx * my + 1e-4F) * (2 * sxy + 9e-4F) / ((mx * mx + my * my + 1e-4F) * (sxx + syy + 9e-4F));
    const auto tape = px::forward(loss, 1 - px::global_avg_pool(ssim));
    px::backward(tape, dy, px::into(v, dx));
}
