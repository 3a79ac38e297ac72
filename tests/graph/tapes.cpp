// Tapes and stored steps against the same chain evaluated one op at a time, with gradients worked out by hand.
#include "support/small.hpp"

#include <catch2/matchers/catch_matchers_string.hpp>

#include <atomic>
#include <random>

using namespace test;

namespace {

/// Small integers, so that every sum is exact in any order.
template <class L>
px::tensor<float, L> integers(const px::shape<L::rank>& extents, std::mt19937& generator) {
    px::tensor<float, L> x(extents);
    for (float& element : x) element = static_cast<float>(generator() % 15) - 7;
    return x;
}

struct counted_square {
    std::atomic<px::index_t>* calls;

    float operator()(float x) const { return ++*calls, x * x; }
};

struct scaled {
    float factor;

    float operator()(float x) const { return factor * x; }
};

/// y = sum_pool(s * max_pool(s)), where s = max_pool(relu(x + b)) is used twice.
template <class L>
void check_shared_chain(unsigned seed) {
    std::mt19937 generator(seed);
    const auto between = [&](px::index_t low, px::index_t high) {
        return low + static_cast<px::index_t>(generator() % static_cast<unsigned>(high - low + 1));
    };
    const auto x = integers<L>({between(1, 2), between(1, 24), between(1, 40), between(1, 24)}, generator);
    const auto b = integers<px::plain<1>>({x.shape()[L::channel_axis]}, generator);
    const px::window<2> w{.size = {between(1, 18), between(1, 18)}, .stride = between(1, 3), .padding = px::same};
    const px::window<2> u{.size = between(2, 5), .stride = 1, .padding = px::same};

    const auto biased = px::eval(px::bias_add(x, b));
    const auto active = px::eval(px::relu(biased));
    const auto s = px::eval(px::max_pool(active, w));
    const auto peaks = px::eval(px::max_pool(s, u));
    const auto product = px::eval(s * peaks);
    const auto expected = px::eval(px::sum_pool(product, u));
    const auto dy = integers<L>(expected.shape(), generator);
    const auto d_product = px::eval(px::sum_pool_grad(product.shape(), dy, u));
    const auto d_peaks = px::eval(d_product * s);
    const auto through_peaks = px::eval(px::max_pool_grad(s, d_peaks, u));
    const auto ds = px::eval(d_product * peaks + through_peaks);
    const auto d_active = px::eval(px::max_pool_grad(active, ds, w));
    const auto expected_dx = px::eval(px::map([](float d, float v) { return v > 0 ? d : 0; }, d_active, biased));

    const auto vx = px::variable<0>(x);
    const auto vb = px::variable<1>(b);
    const auto shared = px::max_pool(px::relu(px::bias_add(vx, vb)), w);
    const auto e = px::sum_pool(shared * px::max_pool(shared, u), u);
    px::tensor<float, L> y(e.shape());
    auto dx = filled<float, L>(x.shape(), 9);
    auto db = filled<float, px::plain<1>>(b.shape(), 9);
    const auto tape = px::forward(y, e, {.threads = 2});
    CAPTURE(seed);
    CHECK(values(y) == values(expected));
    for (int pass = 0; pass < 2; ++pass) {
        px::backward(tape, dy, px::into(vb, db), px::into(vx, dx));
        CHECK(values(dx) == values(expected_dx));
        CHECK(values(db) == values(px::bias_add_grad(expected_dx)));
    }
    CHECK(values(px::grad(e, vx, dy)) == values(expected_dx));
}

} // namespace

template <>
struct px::gradient_rule<counted_square> {
    static auto backward(counted_square /*f*/, const auto& dy, const auto& x) { return 2 * x * dy; }
};

TEST_CASE("a tape gives the gradients of random chains with a shared operand") {
    for (unsigned seed = 0; seed < 12; ++seed) {
        check_shared_chain<px::nhwc>(seed);
        check_shared_chain<px::nchw>(seed);
    }
}

TEST_CASE("a tape is reused, takes a user's rule, and gives zeros for a variable that is not used") {
    auto x = row<float>({1, -3, 2, 4});
    const auto other = row<float>({5, 5});
    std::atomic<px::index_t> calls = 0;
    const auto v = px::variable<0>(x);
    const auto e = px::max_pool(px::map(counted_square{&calls}, v), {.size = 2}) * 2;
    auto y = px::eval(other);
    auto tape = px::forward(y, e);
    x(0) = 6;
    px::forward(tape, y, e);
    CHECK(values(y) == std::vector<float>{72, 32});

    auto dx = px::eval(x);
    auto d_other = px::eval(other);
    px::backward(tape, other - 4, px::into(v, dx), px::into(px::variable<1>(other), d_other));
    CHECK(values(dx) == std::vector<float>{24, 0, 0, 16});
    CHECK(values(d_other) == std::vector<float>{0, 0});
    CHECK(calls == 8);
}

TEST_CASE("backward refuses bad destinations before it writes") {
    auto x = row<float>({1, 2, 3, 4});
    auto z = row<float>({1, 2, 3, 4});
    const auto v = px::variable<0>(x);
    const auto u = px::variable<1>(z);
    px::tensor<float, px::plain<1>> y({2});
    const auto tape = px::forward(y, px::avg_pool(v * u, {.size = 2}));
    auto dx = filled<float, px::plain<1>>({4}, 7);
    CHECK_THROWS_AS(px::backward(tape, y, px::into(v, dx), px::into(u, x)), px::error);
    CHECK_REFUSED("backward: the destinations of two gradients overlap",
                  px::backward(tape, y, px::into(v, dx), px::into(u, dx)));
    CHECK_REFUSED("backward: dy has the shape (4) but must have (2)", px::backward(tape, z, px::into(v, dx)));
    CHECK_REFUSED("backward: a gradient's destination has the shape (2) but must have (4)",
                  px::backward(tape, y, px::into(v, dx), px::into(u, y)));
    CHECK(values(dx) == std::vector<float>(4, 7));
}

TEST_CASE("a sub-expression is computed once, however often it is used and however far its readers reach") {
    std::mt19937 generator(1);
    const auto x = integers<px::plain<3>>({60, 70, 80}, generator);
    std::atomic<px::index_t> calls = 0;
    const auto squared = px::map(counted_square{&calls}, x);
    const px::window<3> w{.size = 15, .stride = 1, .padding = px::same};
    const auto e = px::min_pool(px::max_pool(px::min_pool(px::max_pool(squared, w), w), w), w) - squared;
    const auto found = values(e, {.threads = 3});
    CHECK(calls <= 3 * x.size() / 2);

    auto step = px::eval(squared);
    for (int round = 0; round < 2; ++round) {
        const auto grown = px::eval(px::max_pool(step, w));
        step = px::eval(px::min_pool(grown, w));
    }
    CHECK((found == values(step - squared)));
    CHECK((found == values(e, {.threads = 2, .workspace_bytes = 0})));
}

TEST_CASE("a deep chain is stored in slabs that fit the workspace") {
    const auto x = distinct<float, px::ncdhw>({2, 3, 40, 100, 100});
    const px::window<3> w{.size = 9, .stride = 1, .padding = px::same};
    const auto e = px::avg_pool(px::max_pool(px::avg_pool(px::max_pool(x, w), w), w), w);
    const px::cpu capped{.threads = 2, .workspace_bytes = 5 << 20};
    CHECK_THAT(px::explain(e, capped), Catch::Matchers::ContainsSubstring("Slabs: 6"));
    CHECK((values(e, capped) == values(e, {.threads = 1})));
}

TEST_CASE("variables that differ only in a scalar, a functor's state or a mean are told apart") {
    const auto x = row<float>({1, 2});
    const auto clash = [&](const auto& a, const auto& b) {
        const auto v = px::variable<0>(a);
        return refusal([&] { (void)px::grad(v + px::variable<0>(b), v, x); }) != "no error";
    };
    CHECK((clash(x * 2, x * 3) && !clash(x * 2, x * 2)));
    CHECK(
        (clash(px::map(scaled{2}, x), px::map(scaled{3}, x)) && !clash(px::map(scaled{2}, x), px::map(scaled{2}, x))));
    const px::window<1> w{.size = 2, .stride = 1, .padding = px::same};
    CHECK(clash(px::sum_pool_grad(x.shape(), x, w), px::avg_pool_grad(x.shape(), x, w)));
    CHECK(values(px::map(scaled{2}, x) + px::map(scaled{3}, x)) == std::vector<float>{5, 10});
}

TEST_CASE("the gradient of nan_avg_pool is 0 at a NaN") {
    const auto x = row<float>({not_a_number, not_a_number, 1, 3});
    const auto dy = row<float>({1, 1, 4});
    const auto v = px::variable<0>(x);
    CHECK(values(px::grad(px::nan_avg_pool(v, {.size = 2, .stride = 1}), v, dy)) == std::vector<float>{0, 0, 3, 2});
}
