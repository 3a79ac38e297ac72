// Finds the peaks of a heat map with Thrust, which reads lazy expressions and windows with no temporary.
#include <poolx/cuda/cuda.hpp>

#include <thrust/copy.h>
#include <thrust/count.h>
#include <thrust/device_vector.h>
#include <thrust/iterator/counting_iterator.h>

#include <iostream>

namespace px = poolx;

namespace {

struct is_set {
    __host__ __device__ bool operator()(bool flag) const { return flag; }
};

struct is_all_cold {
    template <class Window>
    __device__ bool operator()(const Window& window) const {
        for (const float heat : window) {
            if (heat > 0) return false;
        }
        return true;
    }
};

bool finds_the_peaks() {
    px::tensor<float, px::plain<2>> host({64, 64});
    host(10, 20) = 0.9F;
    host(10, 21) = 0.6F;
    host(40, 5) = 0.7F;
    const auto heat = px::cuda::to_device(host);

    const auto highest = px::max_pool(heat, {.size = 3, .stride = 1, .padding = px::same});
    const auto is_peak = px::cuda::elements(px::equal(heat, px::maximum(highest, 0.5F)));
    thrust::device_vector<int> peaks(thrust::count(is_peak.begin(), is_peak.end(), true));
    const thrust::counting_iterator<int> cells(0);
    thrust::copy_if(cells, cells + is_peak.size(), is_peak.begin(), peaks.begin(), is_set{});
    for (const int cell : peaks) std::cout << "a peak at " << cell / 64 << ", " << cell % 64 << '\n';

    const auto tiles = px::windows(heat, {.size = 16});
    const auto cold = thrust::count_if(tiles.begin(), tiles.end(), is_all_cold{});
    std::cout << cold << " of " << tiles.size() << " tiles are cold\n";
    return peaks.size() == 2 && cold == 14;
}

} // namespace

int main() {
    try {
        return finds_the_peaks() ? 0 : 1;
    } catch (const px::cuda::error& failure) {
        std::cerr << failure.what() << '\n';
        return 77;
    }
}
