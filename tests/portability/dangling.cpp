// clang must warn of this view.
#include <poolx/poolx.hpp>

using series = poolx::tensor<float, poolx::plain<1>>;

float dangle(const series& x) {
    const poolx::tensor_view<const float, poolx::plain<1>> converted = poolx::eval(poolx::relu(x));
    return converted(0);
}
