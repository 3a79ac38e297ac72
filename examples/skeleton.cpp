// Finds the centre line of a rod with a soft skeleton, and the gradient of that with a tape.
#include "skeleton.hpp"

#include <iostream>
#include <numeric>

namespace px = poolx;

int main() {
    px::tensor<float, px::ncdhw> rod({1, 1, 32, 21, 21});
    const auto inside = px::view<px::ncdhw>(&rod(0, 0, 0, 6, 6), {1, 1, 32, 9, 9}, rod.strides());
    const float certainty = 0.75F;
    px::assign(inside, px::view<px::ncdhw>(&certainty, inside.shape(), {0, 0, 0, 0, 0}));

    const auto v = px::variable<0>(rod);
    auto skeleton = rod;
    auto gradient = rod;
    const auto tape = px::forward(skeleton, soft_skeleton(v, 50));
    px::backward(tape, skeleton, px::into(v, gradient)); // of half the sum of squares

    const float length = std::accumulate(skeleton.begin(), skeleton.end(), 0.0F) / certainty;
    // The skeleton is proportional to the rod, so by Euler's theorem this is its sum of squares.
    const float squares = std::inner_product(rod.begin(), rod.end(), gradient.begin(), 0.0F);
    std::cout << "The skeleton has " << length << " cells, and its squares add up to " << squares << ".\n";
    return length == 32 && skeleton(0, 0, 7, 10, 10) == certainty && squares == 32 * certainty * certainty ? 0 : 1;
}
