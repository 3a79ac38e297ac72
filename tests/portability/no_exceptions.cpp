// Built with -fno-exceptions. With an argument it makes a mistake, which must print a message and abort.
#include <poolx/dlpack.hpp>
#include <poolx/mdspan.hpp>
#include <poolx/poolx.hpp>

#include <numeric>

namespace px = poolx;

int main(int argc, char** /*argv*/) {
    px::tensor<float, px::nchw> x({1, 8, 256, 256});
    std::iota(x.begin(), x.end(), 0.0F);
    const auto y = px::eval(px::max_pool(px::relu(x), {.size = argc > 1 ? 500 : 2}), px::cpu{.threads = 2});
    return y(0, 0, 0, 0) == 257 && y(0, 7, 127, 127) == 8 * 256 * 256 - 1 ? 0 : 1;
}
