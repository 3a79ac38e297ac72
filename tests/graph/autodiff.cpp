#include "support/small.hpp"

#include <sstream>

using namespace test;

namespace {

struct cube {
    double operator()(double x) const { return x * x * x; }
};

/// Its rule is off by a factor from 2 on.
struct badly_derived_square {
    double operator()(double x) const { return x * x; }
};

/// Scales by a step function of its second operand.
struct gate {
    double operator()(double value, double control) const { return control > 0 ? 2 * value : value; }
};

struct sum_of_squares {
    double lift(double x) const { return x * x; }
    double merge(double a, double b) const { return a + b; }
};

} // namespace

template <>
struct px::gradient_rule<cube> {
    static auto backward(cube /*f*/, const auto& dy, const auto& x) { return dy * 3 * x * x; }
};

template <>
struct px::gradient_rule<badly_derived_square> {
    static auto backward(badly_derived_square /*f*/, const auto& dy, const auto& x) {
        return dy * px::map([](double value) { return value < 2 ? 2 * value : value; }, x);
    }
};

template <>
struct px::gradient_rule<gate> {
    template <std::size_t I>
    static auto backward(gate f, const auto& dy, const auto& /*value*/, const auto& control) {
        if constexpr (I == 0) {
            return px::map(f, dy, control);
        } else {
            return px::no_gradient{};
        }
    }
};

template <>
struct px::gradient_rule<sum_of_squares> {
    static auto backward(sum_of_squares /*reducer*/, const auto& w, const auto& dy, const auto& x) {
        return 2 * x * px::sum_pool_grad(x.shape(), dy, w);
    }
};

TEST_CASE("uses of a variable add up, and no use gives zeros") {
    const auto a = row<double>({1, 2});
    const auto b = row<double>({10, 20});
    const auto dy = row<double>({1, 3});
    const auto u = px::variable<0>(a);
    const auto v = px::variable<1>(b);
    CHECK(values(px::grad(u * u + u * v, u, dy)) == std::vector<double>{12, 72});
    CHECK(values(px::grad(u * u + u * v, v, dy)) == std::vector<double>{1, 6});
    CHECK(values(px::grad(u * b, v, dy)) == std::vector<double>{0, 0});
    CHECK(values(px::grad(u, u, dy)) == values(dy));
}

TEST_CASE("a variable may stand for an expression") {
    const auto a = row<double>({1, 2});
    const auto u = px::variable<0>(a);
    const auto hidden = px::variable<1>(u * 3);
    CHECK(values(px::grad(hidden * hidden, hidden, a)) == std::vector<double>{6, 24});
    CHECK(values(px::grad(hidden * hidden, u, a)) == std::vector<double>{18, 72});
}

TEST_CASE("a variable borrows a vector") {
    const auto x = filled<double, px::nwc>({1, 3, 2}, 1);
    std::vector<double> b{0, 0};
    const auto v = px::variable<0>(b);
    const auto db = px::grad(px::relu(px::bias_add(x, v)), v, x);
    b[1] = -2;
    CHECK(values(db) == std::vector<double>{3, 0});
}

TEST_CASE("one number for two tensors is refused") {
    const auto a = row<double>({1, 2});
    const auto b = row<double>({1, 2});
    const std::string clash =
        "grad: variable<4> names two tensors, of the shapes (2) and (2); give each its own number";
    CHECK_REFUSED(clash, px::grad(px::variable<4>(a) + px::variable<4>(b), px::variable<4>(a), a));
    CHECK_REFUSED(clash, px::grad(-px::variable<4>(b), px::variable<4>(a), a));
    CHECK_REFUSED(clash, px::grad(px::variable<4>(a * 2), px::variable<4>(a * 3), a));
    const auto norm = [&](double p) { return px::variable<4>(px::lp_pool(a, {.size = 1}, p)); };
    CHECK_REFUSED(clash, px::grad(norm(2), norm(3), a));
    CHECK_REFUSED("no error", px::grad(px::variable<4>(a) + px::variable<4>(a.view()), px::variable<4>(a), a));
}

TEST_CASE("relu selects its gradient, which is 0 at 0") {
    const auto x = row<float>({-1, 0, 2, 3});
    const auto dy = row<float>({inf, not_a_number, inf, 5});
    const auto v = px::variable<0>(x);
    CHECK(values(px::grad(px::relu(v), v, dy)) == std::vector<float>{0, 0, inf, 5});
}

TEST_CASE("NaN gets no gradient from the ops that skip it, and Lp has gradient 0 at 0") {
    const auto x = row<double>({1, not_a_number, not_a_number, not_a_number, 2, 4});
    const auto dy = row<double>({2, 4, 6});
    const auto v = px::variable<0>(x);
    CHECK(values(px::grad(px::nan_avg_pool(v, {.size = 2}), v, dy)) == std::vector<double>{2, 0, 0, 0, 3, 3});
    const auto one = row<double>({5});
    CHECK(values(px::grad(px::nan_min_pool(v, {.size = 6}), v, one)) == std::vector<double>{5, 0, 0, 0, 0, 0});
    const auto zeros = row<double>({0, 0});
    const auto z = px::variable<0>(zeros);
    CHECK(values(px::grad(px::lp_pool(z, {.size = 2}, 2), z, one)) == std::vector<double>{0, 0});
}

TEST_CASE("a user's rules for functors") {
    const auto x = row<double>({-1, 2});
    const auto dy = row<double>({1, 10});
    const auto v = px::variable<0>(x);
    const auto first = px::grad(px::map(cube{}, v), v, dy);
    CHECK(values(first) == std::vector<double>{3, 120});
    CHECK(values(px::grad(first, v, dy)) == std::vector<double>{-6, 1200});
    CHECK(values(px::grad(px::map(gate{}, v, v), v, dy)) == std::vector<double>{1, 20});
}

TEST_CASE("a user's rule for a reducer is given the window") {
    const auto x = distinct<double, px::plain<2>>({7, 5});
    const px::window<2> windows[] = {
        {.size = 3, .stride = 2, .padding = px::same_lower},
        {.size = {2, 6}, .stride = {2, 9}, .ceil_mode = true},
        {.size = 2, .stride = {100, 2}, .dilation = {3, 1}, .padding = px::pad(1), .ceil_mode = true},
        {.size = 1, .stride = {50, 1}, .padding = px::pad(0, {0, 1}), .ceil_mode = true}};
    for (const auto& w : windows)
        CHECK(px::check_gradient([&](const auto& v) { return px::pool(v, w, sum_of_squares{}); }, x));
}

TEST_CASE("check_gradient catches a wrong rule and says where") {
    const auto square = [](const auto& v) { return px::map(badly_derived_square{}, v); };
    CHECK(px::check_gradient(square, row<double>({0.5, 1, -3})));
    const auto report = px::check_gradient(square, row<double>({0.5, 1, 3, -3}));
    CHECK_FALSE(report.passed);
    CHECK(report.position == px::shape<1>{2});
    CHECK(std::abs(report.largest_error - 0.5) < 1e-6);
    std::ostringstream out;
    out << report;
    CHECK(out.str().starts_with("failed: the largest error is 0.5 at (2), where the rule gives"));

    CHECK(px::check_gradient(square, row<double>({3}), {.tolerance = 0.6}));
    CHECK_FALSE(px::check_gradient(square, row<double>({not_a_number})));
    CHECK_REFUSED("check_gradient: the step is -1 and the tolerance 0, but both must be 0 or more",
                  px::check_gradient(square, row<double>({3}), {.step = -1}));
}
