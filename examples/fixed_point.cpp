// A fixed-point type opts in to vector lanes, and so pools at the speed of the integer inside it.
#include <poolx/poolx.hpp>

#include <chrono>
#include <iostream>

namespace px = poolx;

/// Eight bits before the point and eight after.
struct q8_8 {
    std::int16_t raw;
};

template <>
struct px::dtype_traits<q8_8> {
    using lanes = std::int16_t; // stored, ordered and added as this type is
};

/// Returns the shortest time of a few runs, in milliseconds.
template <class Tensor>
double pool_timed(Tensor& y, const Tensor& x) {
    std::chrono::duration<double, std::milli> best = std::chrono::hours(1);
    for (int run = 0; run < 10; ++run) {
        const auto start = std::chrono::steady_clock::now();
        px::assign(y, px::avg_pool(px::max_pool(x, {.size = 2}), {.size = 2}));
        best = std::min<decltype(best)>(best, std::chrono::steady_clock::now() - start);
    }
    return best.count();
}

int main() {
    px::tensor<q8_8, px::nhwc> x({4, 256, 256, 32});
    px::tensor<std::int16_t, px::nhwc> integers(x.shape());
    for (px::index_t i = 0; i < x.size(); ++i)
        x.data()[i].raw = integers.data()[i] = static_cast<std::int16_t>(i * 7919);

    px::tensor<q8_8, px::nhwc> y({4, 64, 64, 32});
    px::tensor<std::int16_t, px::nhwc> expected(y.shape());
    std::cout << "q8_8:    " << pool_timed(y, x) << " ms\n";
    std::cout << "int16_t: " << pool_timed(expected, integers) << " ms\n";

    return std::equal(y.begin(), y.end(), expected.begin(), [](q8_8 a, std::int16_t b) { return a.raw == b; }) ? 0 : 1;
}
