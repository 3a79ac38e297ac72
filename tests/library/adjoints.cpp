// For a linear op, <op(x), dy> = <x, grad(dy)>.
#include "support/trial.hpp"

#include <catch2/catch_message.hpp>

#include <numeric>

using namespace test;

namespace {

template <class A, class B>
double dot(const A& a, const B& b) {
    return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

template <class L, class Op>
void check_adjoint(const char* name, Op op) {
    for_trials<double, L>(name, sizes::modest, [&](trial& t) {
        t.kind = content::noise;
        const auto x = t.make<double, L>(t.shape);
        const auto dy = t.make<double, L>(t.window.pooled(t.shape));
        const auto v = px::variable<0>(x.view);
        const auto y = op(t, v);
        const double forward = dot(px::eval(y), px::eval(dy.view));
        const double backward = dot(px::eval(x.view), px::eval(px::grad(y, v, dy.view)));
        INFO(t.description());
        REQUIRE(std::abs(forward - backward) <= 1e-9 * (100 + std::abs(forward)));
    });
}

} // namespace

TEST_CASE("the gradient of a mean is its transpose") {
    check_adjoint<px::nhwc>(
        "avg_pool", [](trial& t, const auto& v) { return px::avg_pool(v, t.window, {.count_padding = t.one_in(2)}); });
}

TEST_CASE("the gradient of a sum is its transpose") {
    check_adjoint<px::ncdhw>("sum_pool", [](trial& t, const auto& v) { return px::sum_pool(v, t.window); });
}

TEST_CASE("max_pool_grad is the transpose of max_pool_grad_grad") {
    check_adjoint<px::nhwc>("max_pool_grad_grad", [](trial& t, const auto& v) {
        return px::max_pool_grad_grad(px::map([](double value) { return std::floor(value); }, v), v, t.window);
    });
}
