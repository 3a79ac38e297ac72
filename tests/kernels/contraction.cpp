// Built at -O3, where a compiler turns a * b + c into one fused multiply-add unless it is stopped.
#include "support/small.hpp"

using namespace test;

TEST_CASE("a product is rounded before the next node adds to it", "[map]") {
    // The exact square is 1 + 2^-11 + 2^-24, and float drops the last term.
    const auto a = filled<float, px::nwc>({1, 74, 3}, 1 + 0x1p-12F);
    const auto c = filled<float, px::nwc>(a.shape(), -(1 + 0x1p-11F));
    const std::vector<float> b(3, c(0, 0, 0));
    const std::vector<float> zeros(static_cast<std::size_t>(a.size()));
    CHECK(values(a * a + c) == zeros);
    CHECK(values(px::map([](float value) { return value * value; }, a) + c) == zeros);
    CHECK(values(px::max_pool(px::bias_add(a * a, b), {.size = 2, .stride = 1, .padding = px::same})) == zeros);
    CHECK((a * a + c)(0, 0, 0) == 0);

    auto alternating = a;
    for (px::index_t i = 0; i < a.size(); ++i) alternating.data()[i] *= i / 3 % 2 == 0 ? 1.0F : -1.0F;
    CHECK(values(px::sum_pool(a * alternating, {.size = 2})) == std::vector<float>(zeros.size() / 2));
}
