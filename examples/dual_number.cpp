// Dual numbers carry a derivative forwards through a pooling chain. It agrees with px::grad.
#include <poolx/poolx.hpp>

#include <cmath>
#include <iostream>

namespace px = poolx;

struct dual {
    double value = 0;
    double slope = 0;

    friend bool operator<(dual a, dual b) { return a.value < b.value; }
    friend dual operator+(dual a, dual b) { return {a.value + b.value, a.slope + b.slope}; }
    friend dual operator*(dual a, dual b) { return {a.value * b.value, a.slope * b.value + a.value * b.slope}; }
    friend dual operator/(dual a, px::index_t n) {
        return {a.value / static_cast<double>(n), a.slope / static_cast<double>(n)};
    }
};

int main() {
    const auto chain = [](const auto& x) {
        return px::global_avg_pool(px::max_pool(px::relu(x) * x, {.size = 3, .stride = 2, .padding = px::same}));
    };

    px::tensor<double, px::plain<2>> x({9, 12});
    px::tensor<double, px::plain<2>> direction(x.shape());
    for (px::index_t i = 0; i < x.size(); ++i) {
        x.data()[i] = std::sin(static_cast<double>(i * i));
        direction.data()[i] = std::cos(static_cast<double>(i));
    }

    const auto duals = px::map([](double value, double slope) { return dual{value, slope}; }, x, direction);
    const double forward = px::eval(chain(duals))(0, 0).slope;

    const auto v = px::variable<0>(x);
    const double one = 1;
    const auto gradient = px::grad(chain(v), v, px::view<px::plain<2>>(&one, {1, 1}));
    double backward = 0;
    for (const double term : px::eval(gradient * direction)) backward += term;

    std::cout << "dual numbers: " << forward << "\npx::grad:     " << backward << '\n';
    return forward != 0 && std::abs(forward - backward) < 1e-12 ? 0 : 1;
}
