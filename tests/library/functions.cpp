// The mathematical functions against long double, and the rules for scalars, comparisons and selection.
#include "support/differences.hpp"

#include <random>

using namespace test;

namespace {

/// Every magnitude and both signs, many of them near 1, and the values that are not numbers.
template <class T>
std::vector<T> samples() {
    using limits = std::numeric_limits<T>;
    std::vector<T> all{T(0),
                       -T(0),
                       T(1),
                       T(-1),
                       limits::infinity(),
                       -limits::infinity(),
                       limits::quiet_NaN(),
                       limits::max(),
                       limits::lowest(),
                       limits::denorm_min()};
    std::mt19937_64 generator(3);
    for (int i = 0; i < 6000; ++i) {
        const long double unit = static_cast<long double>(generator() >> 11) * 0x1p-52L - 1;
        const int scale = static_cast<int>(generator() % (2 * limits::max_exponent)) - limits::max_exponent;
        all.push_back(static_cast<T>(i % 3 == 0   ? std::ldexp(unit, scale)
                                     : i % 3 == 1 ? 4 * unit
                                                  : 0.75L * limits::max_exponent * unit));
    }
    return all;
}

template <class T, class Function, class Exact>
void check_function(const char* name, double most_ulps, const Function& function, const Exact& exact) {
    using limits = std::numeric_limits<T>;
    const auto x = row<T>(samples<T>());
    const auto found = values(function(x));
    const auto shifted = values(function(px::slice(x, {3, x.size() - 3})));
    for (std::size_t i = 0; i < found.size(); ++i) {
        const long double truth = exact(static_cast<long double>(x.data()[i]));
        const auto value = static_cast<long double>(found[i]);
        const long double ulp = std::max(std::ldexp(static_cast<long double>(limits::epsilon()),
                                                    truth == 0 || !std::isfinite(truth) ? -9999 : std::ilogb(truth)),
                                         static_cast<long double>(limits::denorm_min()));
        const bool is_close = std::isnan(truth) ? std::isnan(value)
                                                : value == static_cast<long double>(static_cast<T>(truth)) ||
                                                      std::abs(value - truth) <= most_ulps * ulp;
        const bool is_steady = i < 3 || std::isnan(value) || value == static_cast<long double>(shifted[i - 3]);
        if (!is_close || !is_steady)
            FAIL(name << " of " << static_cast<double>(x.data()[i]) << " is " << value << ", not " << truth);
    }
    SUCCEED();
}

template <class T>
void check_functions() {
    using real = long double;
    check_function<T>("sqrt", 1, [](const auto& x) { return px::sqrt(x); }, [](real x) { return std::sqrt(x); });
    check_function<T>("exp", 4, [](const auto& x) { return px::exp(x); }, [](real x) { return std::exp(x); });
    check_function<T>("log", 4, [](const auto& x) { return px::log(x); }, [](real x) { return std::log(x); });
    check_function<T>("tanh", 4, [](const auto& x) { return px::tanh(x); }, [](real x) { return std::tanh(x); });
    check_function<T>(
        "sigmoid", 4, [](const auto& x) { return px::sigmoid(x); }, [](real x) { return 1 / (1 + std::exp(-x)); });
    check_function<T>(
        "silu", 4, [](const auto& x) { return px::silu(x); },
        [](real x) { return x < -1e4L ? 0 : x / (1 + std::exp(-x)); });
    check_function<T>("round", 0, [](const auto& x) { return px::round(x); }, [](real x) { return std::nearbyint(x); });
    check_function<T>("abs", 0, [](const auto& x) { return px::abs(x); }, [](real x) { return std::abs(x); });
    for (const double p : {0.0, 1.0, 2.0, 3.0, -1.0, 0.5, 2.7, -7.9, 8.0, 40.0})
        check_function<T>(
            "pow", 16, [&](const auto& x) { return px::pow(x, p); },
            [&](real x) { return std::pow(x, static_cast<real>(p)); });
}

struct squared_gap {
    template <class V>
    V operator()(const V& a, const V& b) const {
        return (a - b) * (a - b);
    }
};

} // namespace

template <>
struct px::gradient_rule<squared_gap> {
    template <std::size_t I>
    static auto backward(squared_gap /*f*/, const auto& dy, const auto& a, const auto& b) {
        return dy * (a - b) * (I == 0 ? 2 : -2);
    }
};

TEST_CASE("the functions are accurate over the whole range") {
    check_functions<float>();
    check_functions<double>();
    check_functions<px::half>();
}

TEST_CASE("a scalar is not narrowed before it is used") {
    const auto halves = row<px::half>({1.0F / 128, 65504});
    CHECK(values(px::cast<float>(halves * 65536)) == std::vector<float>{512, inf});
    CHECK(values(px::cast<float>(halves / 65536)) == std::vector<float>{0x1p-23F, 65504.0F / 65536});
    CHECK(values(px::equal(halves, 65505)) == std::vector<bool>{false, false});
    const auto bytes = row<std::uint8_t>({200, 0});
    CHECK(values(bytes / 300) == std::vector<std::uint8_t>{0, 0});
    CHECK(values(1000 / bytes) == std::vector<std::uint8_t>{5, 0});
    CHECK(values(bytes / -2) == std::vector<std::uint8_t>{156, 0});
    CHECK(values(px::less(bytes, 300)) == std::vector<bool>{true, true});
    CHECK(values(px::equal(bytes, 256)) == std::vector<bool>{false, false});
    CHECK(values(px::clamp(bytes, -5, 300)) == values(bytes));
    const auto words = row<std::int64_t>({-1});
    CHECK(values(px::less(words, UINT64_MAX)) == std::vector<bool>{true});
}

TEST_CASE("minimum, maximum and clamp keep NaN") {
    const auto a = row<float>({1, not_a_number, 3, -2});
    const auto b = row<float>({2, 0, not_a_number, -2});
    const auto shown = [](const auto& e) { return values(px::where(px::equal(e, e), e, 99)); };
    CHECK(shown(px::minimum(a, b)) == std::vector<float>{1, 99, 99, -2});
    CHECK(shown(px::maximum(a, b)) == std::vector<float>{2, 99, 99, -2});
    CHECK(shown(px::maximum(2, a)) == std::vector<float>{2, 99, 3, 2});
    CHECK(shown(px::clamp(a, 0, 2)) == std::vector<float>{1, 99, 2, 0});
    const auto bytes = row<std::int8_t>({-128, -3, 4});
    CHECK(values(px::abs(bytes)) == std::vector<std::int8_t>{-128, 3, 4});
}

TEST_CASE("where selects operands and scalars") {
    const auto x = row<int>({1, 5, 3});
    CHECK(values(px::where(px::less(x, 3), x, -x)) == std::vector<int>{1, -5, -3});
    CHECK(values(px::where(px::equal(x, 5), 0.5, 2)) == std::vector<double>{2, 0.5, 2});
    const auto y = row<float>({300, -1, not_a_number, 2.5});
    CHECK(values(px::cast<std::uint8_t>(px::round(y))) == std::vector<std::uint8_t>{255, 0, 0, 2});
    CHECK(values(px::cast<float>(px::cast<std::int8_t>(y * 1.5)) + 1) == std::vector<float>{128, 0, 1, 4});
}

TEST_CASE("a vectorized functor sees only its operands' values") {
    const auto over = px::vectorized([](const auto& v) { return std::remove_cvref_t<decltype(v)>(1000) / v; });
    for (const px::index_t length : {1, 3, 37, 300}) {
        const auto fives = filled<int, px::plain<1>>({length}, 5);
        CHECK(values(px::map(over, fives)) == std::vector<int>(static_cast<std::size_t>(length), 200));
    }
    const auto x = row<float>({1, 4, -2});
    CHECK(values(px::map(px::vectorized(squared_gap{}), x, -x) + 1) == std::vector<float>{5, 65, 17});
    CHECK(values(px::map(px::vectorized([](auto a, auto b) { return a < b; }), x, -x)) ==
          std::vector<bool>{false, false, true});
    const std::vector<float> owned{3};
    const auto scaled = px::vectorized([owned](const auto& v) { return v * owned[0]; });
    CHECK(values(px::relu(px::map(scaled, x))) == std::vector<float>{3, 12, 0});
}

TEST_CASE("the rules of the functions") {
    const auto x = row<double>({-1.5, 0.75, 2});
    const auto c = row<double>({3, -2, 0.5});
    check_to_second_order([](const auto& v) { return px::sqrt(px::abs(v)); }, x);
    check_to_second_order([](const auto& v) { return px::log(px::exp(v) + 1); }, x);
    check_to_second_order([](const auto& v) { return px::tanh(v); }, x);
    check_to_second_order([](const auto& v) { return px::silu(v); }, x);
    check_to_second_order([](const auto& v) { return px::pow(v + 2, 2.7); }, x);
    check_to_second_order(
        [&](const auto& v) { return px::where(px::less(v, c), px::minimum(c, v), px::clamp(v, 0, 1)); }, x);
    CHECK(px::check_gradient(
        [&](const auto& v) { return px::round(v * 0.9) + px::map(px::vectorized(squared_gap{}), c, v); }, x));
}

TEST_CASE("gradients at ties and corners") {
    const auto x = row<float>({0, 1, 6});
    const auto dy = row<float>({inf, 1, 2});
    const auto v = px::variable<0>(x);
    CHECK(values(px::grad(px::abs(v), v, dy)) == std::vector<float>{0, 1, 2});
    CHECK(values(px::grad(px::clamp(v, 0, 6), v, dy)) == values(dy));
    CHECK(values(px::grad(px::maximum(x, v), v, dy)) == std::vector<float>(3, 0));
    CHECK(values(px::grad(px::minimum(v, x), v, dy)) == values(dy));
    CHECK(values(px::grad(px::pow(v, 0), v, x)) == std::vector<float>(3, 0));
}

namespace {

bool equal(const px::tensor<float, px::plain<1>>& a, const px::tensor<float, px::plain<1>>& b) {
    return a.shape() == b.shape();
}

} // namespace

TEST_CASE("an unqualified call finds the user's own equal") {
    px::tensor<float, px::plain<1>> x({3});
    STATIC_CHECK(std::same_as<decltype(equal(x, x)), bool>);
    CHECK(equal(x, x));
}
