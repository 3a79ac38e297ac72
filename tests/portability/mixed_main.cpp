#include "mixed.hpp"

#include <cstdio>
#include <numeric>
#include <string_view>

namespace {

constexpr int side = 64;
constexpr int channels = 19;

// The input counts up, so each maximum is its block's last element, and four of those average to the one at (2, 2).
bool is_right(const pooled_image& result, const poolx::tensor<float, poolx::nhwc>& x, std::string_view built_for) {
    int wrong = 0;
    for (int h = 0; h < side / 4; ++h) {
        for (int w = 0; w < side / 4; ++w) {
            for (int c = 0; c < channels; ++c) wrong += result.y(0, h, w, c) != x(0, 4 * h + 2, 4 * w + 2, c);
        }
    }
    std::printf("%s: %d wrong\n", result.instruction_set, wrong);
    return wrong == 0 && std::string_view(result.instruction_set).starts_with(built_for);
}

} // namespace

int main() {
    poolx::tensor<float, poolx::nhwc> x({1, side, side, channels});
    std::iota(x.begin(), x.end(), 0.0F);
    if (!is_right(pool_with_sse2(x), x, "sse2")) return 1;
    return !__builtin_cpu_supports("avx2") || is_right(pool_with_avx2(x), x, "avx2") ? 0 : 1;
}
