// Gradients at zeros, at infinities and near the ends of the range, against formulas in long double.
#include "support/small.hpp"

#include <cmath>

using namespace test;

namespace {

using real = long double;

struct slopes {
    real first;
    real second;
};

/// Within 8 units in the last place, or beyond the range on the same side.
template <class T>
bool is_near(T found, real expected) {
    const real rounded = static_cast<T>(expected);
    if (std::isnan(rounded) || std::isinf(rounded))
        return std::isnan(expected) ? std::isnan(real{found}) : found == rounded;
    return std::abs(found - expected) <= 8 * real{std::numeric_limits<T>::epsilon()} * std::abs(expected) +
                                             real{std::numeric_limits<T>::denorm_min()};
}

/// Every pair of x and dy, in vectors and one by one, to second order.
template <class T, class F, class Formula>
void check_slopes(const char* name, const F& f, const Formula& formula, bool takes_negatives = true) {
    const real most = std::numeric_limits<T>::max();
    const real least = std::numeric_limits<T>::min();
    std::vector<T> points;
    std::vector<T> weights;
    for (const real x :
         {0.0L, least, std::sqrt(least), 1e-4L, 0.75L, 3.0L, 12.0L, 60.0L, 100.0L, std::sqrt(most), most, real{inf}}) {
        for (const real dy : {0.0L, least, -1.0L, most}) {
            points.insert(points.end(), {static_cast<T>(x), static_cast<T>(takes_negatives && x > 0 ? -x : x)});
            weights.insert(weights.end(), 2, static_cast<T>(dy));
        }
    }
    const auto v = px::variable<0>(row(points));
    const auto dy = px::variable<1>(row(weights));
    const auto ones = filled<T, px::plain<1>>(v.shape(), 1);
    const auto gradient = px::grad(f(v), v, dy);
    const auto first = values(gradient);
    const auto second = values(px::grad(gradient, v, ones));
    const auto by_dy = values(px::grad(gradient, dy, ones));
    for (std::size_t i = 0; i < points.size(); ++i) {
        const real weight = weights[i];
        const slopes right = formula(real{points[i]});
        CAPTURE(name, sizeof(T), real{points[i]}, weight, real{first[i]}, real{second[i]}, real{by_dy[i]}, right.first,
                right.second);
        CHECK(is_near(first[i], weight == 0 ? 0 : weight * right.first));
        CHECK(is_near(second[i], weight == 0 ? 0 : weight * right.second));
        CHECK(is_near(by_dy[i], right.first));
    }
}

/// The sigmoid's first derivative, and 1 - 2 sigmoid.
slopes logistic(real x) {
    const real first = 1 / (2 + 2 * std::cosh(x));
    return {first, -first * std::tanh(x / 2)};
}

template <class T>
void check_all_slopes() {
    check_slopes<T>(
        "sqrt", [](const auto& v) { return px::sqrt(v); },
        [](real x) { return slopes{0.5L / std::sqrt(x), -0.25L / (x * std::sqrt(x))}; }, false);
    check_slopes<T>(
        "log", [](const auto& v) { return px::log(v); }, [](real x) { return slopes{1 / x, -1 / (x * x)}; }, false);
    check_slopes<T>(
        "3 / x", [](const auto& v) { return 3 / v; }, [](real x) { return slopes{-3 / (x * x), 6 / (x * x * x)}; });
    check_slopes<T>(
        "exp", [](const auto& v) { return px::exp(v); }, [](real x) { return slopes{std::exp(x), std::exp(x)}; });
    check_slopes<T>(
        "cube", [](const auto& v) { return px::pow(v, 3); }, [](real x) { return slopes{3 * x * x, 6 * x}; });
    check_slopes<T>("first power", [](const auto& v) { return px::pow(v, 1); }, [](real) { return slopes{1, 0}; });
    check_slopes<T>("sigmoid", [](const auto& v) { return px::sigmoid(v); }, logistic);
    check_slopes<T>(
        "tanh", [](const auto& v) { return px::tanh(v); },
        [](real x) { return slopes{4 * logistic(2 * x).first, 8 * logistic(2 * x).second}; });
    check_slopes<T>(
        "silu", [](const auto& v) { return px::silu(v); },
        [](real x) {
            if (std::isinf(x)) return slopes{x > 0 ? 1.0L : 0.0L, 0};
            return slopes{1 / (1 + std::exp(-x)) + x * logistic(x).first,
                          2 * logistic(x).first + x * logistic(x).second};
        });
}

template <class F, class T>
std::vector<T> gradient_at(const F& f, const std::vector<T>& x, const std::vector<T>& dy) {
    const auto v = px::variable<0>(row(x));
    return values(px::grad(f(v), v, row(dy)));
}

using floats = std::vector<float>;
using doubles = std::vector<double>;

} // namespace

TEST_CASE("slopes hold to second order over the whole range") {
    check_all_slopes<float>();
    check_all_slopes<px::half>();
    if constexpr (sizeof(real) > sizeof(double)) check_all_slopes<double>();
}

TEST_CASE("a dy of 0 gives 0, whatever the slope") {
    CHECK(gradient_at([](const auto& v) { return px::where(px::less(0, v), px::sqrt(v), 0); }, floats{-1, 0, 4},
                      {1, 1, 1}) == floats{0, 0, 0.25});
    const floats x{inf, not_a_number, 0};
    const floats none{0, 0, 0};
    CHECK(gradient_at([](const auto& v) { return v * v * inf / v / 0; }, x, none) == none);
    const px::window<1> w{.size = 2, .stride = 1, .padding = px::same};
    CHECK(gradient_at([&](const auto& v) { return px::lp_pool(v, w, 2); }, x, none) == none);
    const auto variance = [&](const auto& v) { return px::var_pool(v, w, {.ddof = 1}); };
    CHECK(gradient_at(variance, x, none) == none);
    CHECK(gradient_at(variance, doubles{inf, 1, 3}, {0, 1, 0}) == doubles{0, -2, 2});
}

TEST_CASE("no step of a quotient's gradient leaves the range") {
    const auto by_divisor = []<class T>(T a, T b, T dy) -> float {
        return gradient_at([&](const auto& v) { return row<T>({a}) / v; }, std::vector{b}, {dy})[0];
    };
    CHECK(by_divisor(px::half(0x1p-10F), px::half(0x1p-7F), px::half(1024)) == -16384);
    CHECK(by_divisor(0x1p-100F, 0x1p-70F, 0x1p80F) == -0x1p120F);
    CHECK(by_divisor(0x1p100F, 0x1p90F, 0x1p100F) == -0x1p20F);
}

TEST_CASE("the second order of a norm holds at 0 and at any scale") {
    for (const float scale : {1.0F, 0x1p100F, 0x1p-100F}) {
        const auto v = px::variable<0>(row<float>({0, 3 * scale, 4 * scale}));
        const auto slope = px::grad(px::lp_pool(v, {.size = 3}, 2), v, row<float>({1}));
        CHECK(values(px::grad(slope, v, row<float>({1, 0, 0}))) == floats{0.2F / scale, 0, 0});
        const auto across = values(px::grad(slope, v, row<float>({0, 1, 0})));
        CHECK((is_near(across[1], 0.128L / scale) && is_near(across[2], -0.096L / scale)));
    }
    CHECK(gradient_at([](const auto& v) { return px::lp_pool(v, {.size = 3}, 2); }, floats{1, -inf, 0}, {1}) ==
          floats{0, -1, 0});
}

TEST_CASE("the gradient of a variance does not cancel on a large offset") {
    const auto dx =
        gradient_at([](const auto& v) { return px::var_pool(v, {.size = 3}); }, doubles{1e15, 1e15 + 1, 1e15 + 3}, {1});
    CHECK((is_near(dx[0], -8.0L / 9) && is_near(dx[1], -2.0L / 9) && is_near(dx[2], 10.0L / 9)));
}

TEST_CASE("the sums of gradients are blocked") {
    constexpr px::index_t many = 1 << 14;
    const float tenth = 0.1F;
    const auto v = px::variable<0>(row<float>({1}));
    const auto sum_through = [&](const auto& e) {
        return px::eval(px::grad(e, v, px::view<px::plain<1>>(&tenth, e.shape(), {0})))(0);
    };
    const px::window<1> w{.size = many, .stride = 1, .padding = px::pad(many - 1)};
    const auto is_right = [&](float sum) { return std::abs(sum / (tenth * many) - 1) < 1e-5; };
    // One after another, they would be off by 1.5e-4.
    CHECK(is_right(sum_through(px::extend(v, px::pad(0, many - 1), px::border::edge))));
    CHECK(is_right(sum_through(px::max_pool(v, w))));
    CHECK(is_right(sum_through(px::adaptive_avg_pool(v, many))));
    CHECK(is_right(px::sum_pool_grad({1}, px::view<px::plain<1>>(&tenth, {many}, {0}), w)(0)));
}

TEST_CASE("a scalar that would become an element is refused beyond its type's range") {
    const auto x = row<std::uint16_t>({1, 2});
    CHECK_REFUSED("extend: the scalar -1 is beyond the range of the value type",
                  px::extend(x, px::pad(1), px::constant(-1)));
    CHECK_REFUSED("where: the scalar 65536 is beyond the range of the value type", px::where(px::less(x, 2), x, 65536));
    CHECK_REFUSED("minimum: the scalar -1 is beyond the range of the value type", px::minimum(x, -1));
    CHECK_REFUSED("maximum: the scalar 70000 is beyond the range of the value type", px::maximum(70000, x));
    const auto halves = row<px::half>({1});
    CHECK_REFUSED("extend: the scalar 1e+06 is beyond the range of the value type",
                  px::extend(halves, px::pad(1), px::constant(1e6)));
    CHECK(px::extend(halves, px::pad(1), px::constant(-inf))(0) == -inf);
}
