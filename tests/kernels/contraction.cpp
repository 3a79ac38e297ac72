// Built at -O3, where a compiler turns a * b + c into one fused multiply-add unless it is stopped.
#include "support/small.hpp"
#include "support/trial.hpp"

using namespace test;

namespace {

template <class L>
void check_loaded_chains() {
    bool is_reached = false;
    for_trials<float, L>("max_pool(relu(bias_add(x, b)))", sizes::small_squares, [&](trial& t) {
        const auto x = t.make<float, L>(t.shape);
        const auto b = t.make<float, px::plain<1>>(extents{1, 1, t.shape[1]});
        const auto y = px::max_pool(px::relu(px::bias_add(x.view, b.view)), t.window);
        is_reached = is_reached || px::explain(y).find("as it loads") != std::string::npos;
        t.expect(y, reference::max_pool(reference::relu(rounded<float>(reference::bias_add(x.values, b.values))),
                                        t.window.plan));
    });
    CHECK(is_reached == (std::string(px::instruction_set()) != "scalar"));
}

} // namespace

TEST_CASE("a sliding kernel computes a chain as it loads", "[fusion]") {
    check_loaded_chains<px::ndhwc>();
    check_loaded_chains<px::ncdhw>();
}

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
