// With headers alone, a sliding kernel computes the chain before its pool, or that after it.
#include "support/small.hpp"
#include "support/trial.hpp"

#include <algorithm>

using namespace test;

namespace {

const bool has_lanes = std::string(px::instruction_set()) != "scalar";

template <class E>
bool explains(const E& e, const char* words) {
    return px::explain(e).find(words) != std::string::npos;
}

template <class L>
void check_loaders() {
    bool is_reached = false;
    for_trials<float, L>("max_pool(minimum(relu(bias_add(x, b)), 3))", sizes::small_squares, [&](trial& t) {
        const auto x = t.make<float, L>(t.shape);
        const auto b = t.make<float, px::plain<1>>(extents{1, 1, t.shape[1]});
        const auto y = px::max_pool(px::minimum(px::relu(px::bias_add(x.view, b.view)), 3), t.window);
        is_reached = is_reached || explains(y, "as it loads");
        const auto active = reference::relu(rounded<float>(reference::bias_add(x.values, b.values)));
        t.expect(y, reference::max_pool(reference::map([](double v) { return v > 3 ? 3 : v; }, active), t.window.plan));
    });
    CHECK(is_reached == has_lanes);
}

template <class L>
void check_finishers() {
    bool is_reached = false;
    for_trials<float, L>("relu(bias_add(max_pool(x), b))", sizes::small_squares, [&](trial& t) {
        const auto x = t.make<float, L>(t.shape);
        const auto b = t.make<float, px::plain<1>>(extents{1, 1, t.shape[1]});
        const auto y = px::relu(px::bias_add(px::max_pool(x.view, t.window), b.view));
        is_reached = is_reached || explains(y, "piece by piece");
        t.expect(y, reference::relu(reference::bias_add(reference::max_pool(x.values, t.window.plan), b.values)));
    });
    CHECK(is_reached == has_lanes);
}

} // namespace

TEST_CASE("a sliding kernel computes a chain as it loads", "[fusion]") {
    check_loaders<px::ndhwc>();
    check_loaders<px::ncdhw>();
}

TEST_CASE("a sliding kernel computes a chain as it finishes", "[fusion]") {
    check_finishers<px::ndhwc>();
    check_finishers<px::ncdhw>();
    for_trials<float, px::nhwc>("z - avg_pool(x)", sizes::small_squares, [](trial& t) {
        const auto x = t.make<float, px::nhwc>(t.shape);
        const auto z = t.make<float, px::nhwc>(t.window.pooled(t.shape));
        t.expect(z.view - px::avg_pool(x.view, t.window),
                 reference::map(std::minus{}, z.values, reference::avg_pool(x.values, t.window.plan)), 32);
    });
}

TEST_CASE("a chain after a mean works in place, and after a sum that overflows", "[fusion]") {
    // The last group of these channels overlaps the one before it.
    const px::shape<4> shape{1, 5, 6, 70};
    const px::window<2> w{.size = 3, .stride = 1, .padding = px::same};
    for (const float value : {2.0F, 0x1p127F}) {
        const auto x = filled<float, px::nhwc>(shape, value);
        auto z = filled<float, px::nhwc>(shape, value / 2);
        const std::vector<float> expected(static_cast<std::size_t>(z.size()), -value / 2);
        CHECK(values(z - px::avg_pool(x, w)) == expected);
        px::assign(z, z - px::avg_pool(x, w));
        CHECK(values(z) == expected);
    }
}
