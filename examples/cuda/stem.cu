// The stem of a convolutional network on the GPU, checked against the CPU.
#include <poolx/cuda/cuda.hpp>

#include <algorithm>
#include <iostream>

namespace px = poolx;

namespace {

// The op functions are the same for both memory spaces.
auto stem(const auto& x, const auto& bias) {
    return px::max_pool(px::relu(px::bias_add(x, bias)), {.size = 3, .stride = 2, .padding = px::same});
}

bool agrees_with_cpu() {
    px::tensor<float, px::nhwc> x({8, 112, 112, 64});
    px::tensor<float, px::plain<1>> bias({64});
    std::generate(x.begin(), x.end(), [i = 0]() mutable { return static_cast<float>(i++ % 101 - 50); });
    std::generate(bias.begin(), bias.end(), [i = 0]() mutable { return static_cast<float>(i++ % 7); });

    const auto device_x = px::cuda::to_device(x);
    const auto device_bias = px::cuda::to_device(bias);
    px::cuda::tensor<float, px::nhwc> device_y(stem(x, bias).shape());

    const px::cuda::executor on_stream{cudaStreamPerThread};
    px::assign(device_y, stem(device_x, device_bias), on_stream); // one kernel; returns at once
    const auto y = px::cuda::to_host(device_y, on_stream);        // waits for the stream

    const auto expected = px::eval(stem(x, bias));
    return std::equal(y.begin(), y.end(), expected.begin());
}

} // namespace

int main() {
    int devices = 0;
    if (const cudaError_t status = cudaGetDeviceCount(&devices); status != cudaSuccess) {
        std::cerr << "no GPU: " << cudaGetErrorString(status) << '\n';
        return 77;
    }
    const bool agrees = agrees_with_cpu();
    std::cout << (agrees ? "the GPU agrees with the CPU\n" : "the GPU differs from the CPU\n");
    return agrees ? 0 : 1;
}
