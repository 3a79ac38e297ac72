#include <xtensor/containers/xtensor.hpp>
#include <xtensor/core/xmath.hpp>

void maxima(xt::xtensor<float, 2>& y, const xt::xtensor<float, 5>& x) { y = xt::amax(x, {1, 2, 3}); }
