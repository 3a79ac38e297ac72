// clang must warn of each of these views.
#include <poolx/poolx.hpp>

using series = poolx::tensor<float, poolx::plain<1>>;

float dangle(const series& x) {
    const poolx::tensor_view<const float, poolx::plain<1>> converted = poolx::eval(poolx::relu(x));
    const auto asked = poolx::eval(poolx::relu(x)).view();
    return converted(0) + asked(0);
}
