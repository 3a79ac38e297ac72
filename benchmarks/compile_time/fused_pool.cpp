#include <poolx/poolx.hpp>

namespace px = poolx;

void stem(px::tensor<float, px::ndhwc>& y, const px::tensor<float, px::ndhwc>& x,
          const px::tensor<float, px::plain<1>>& b) {
    px::assign(y, px::max_pool(px::relu(px::bias_add(x, b)), {.size = 3, .stride = 2, .padding = px::same}));
}
