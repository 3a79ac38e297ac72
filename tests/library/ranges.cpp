// Ordinary results whose steps leave the range of their type.
#include "support/small.hpp"

#include <complex>
#include <random>

using namespace test;

namespace {

bool is_close(long double got, long double expected, long double tolerance = 1e-5) {
    return std::abs(got - expected) <= tolerance * std::abs(expected);
}

/// Checks pool(2^k x) against 2^(degree k) pool(x), whole and for one element, at each k where both can be held.
template <class T, class Pool>
void check_scaling(int degree, const Pool& pool) {
    using limits = std::numeric_limits<T>;
    std::mt19937 random(3);
    px::tensor<T, px::plain<2>> x({5, 21});
    for (T& value : x) value = static_cast<T>(1 + static_cast<double>(random() % 128) / 128);
    const auto y = px::eval(pool(x));
    const long double tolerance = 8.0L * limits::epsilon();
    for (int k = limits::min_exponent;
         k<limits::max_exponent; k += k> limits::max_exponent - 40 ? 1 : limits::max_exponent / 32) {
        auto scaled = x;
        for (T& value : scaled) value = static_cast<T>(std::ldexp(static_cast<double>(value), k));
        const auto e = pool(scaled);
        const auto got = px::eval(e);
        for (px::index_t i = 0; i < y.size(); ++i) {
            const long double expected = std::ldexp(static_cast<long double>(y.data()[i]), degree * k);
            if (expected < 4.0L * limits::min() || expected > limits::max()) continue;
            if (is_close(got.data()[i], expected, tolerance) && (i > 0 || is_close(e(0, 0), expected, 2 * tolerance)))
                continue;
            FAIL("at k = " << k << ", element " << i << " is " << +got.data()[i] << " but must be " << expected);
        }
    }
    SUCCEED();
}

template <class T>
void check_all_scaling() {
    const px::window<2> w{.size = 3, .stride = {1, 2}, .padding = px::same};
    check_scaling<T>(1, [&](const auto& x) { return px::avg_pool(x, w); });
    check_scaling<T>(1, [&](const auto& x) { return px::nan_avg_pool(x, w); });
    check_scaling<T>(1, [&](const auto& x) { return px::weighted_avg_pool(x, w, std::array{1, 3, 2}); });
    check_scaling<T>(2, [&](const auto& x) { return px::var_pool(x, w); });
    for (const double p : {1.0, 2.0, 3.0, 16.0, 200.0}) {
        CAPTURE(p);
        check_scaling<T>(1, [&](const auto& x) { return px::lp_pool(x, w, p); });
    }
}

struct sum_of_quotients {
    [[maybe_unused]] static constexpr bool commutative = true;
    int identity() const { return 0; }
    template <class V>
    V lift(const V& x) const {
        return V(1000) / x;
    }
    template <class V>
    V merge(const V& a, const V& b) const {
        return a + b;
    }
    int finish(int sum, px::index_t count) const { return sum + 400 / sum / static_cast<int>(count); }
};

struct generic_sum {
    float identity() const { return 0; }
    template <class V>
    V lift(const V& x) const {
        return x;
    }
    template <class V>
    V merge(const V& a, const V& b) const {
        return a + b;
    }
};

} // namespace

TEST_CASE("means, norms and variances scale with their data") {
    check_all_scaling<float>();
    check_all_scaling<px::bfloat16>();
}

TEST_CASE("means and norms of doubles scale too") {
    check_scaling<double>(1, [&](const auto& x) { return px::global_avg_pool(x); });
    check_scaling<double>(1, [&](const auto& x) { return px::lp_pool(x, {.size = 2}, 2); });
}

TEST_CASE("a norm comes out although its powers overflow") {
    const auto x = row<float>({200, -255});
    CHECK(is_close(values(px::lp_pool(x, {.size = 2}, 16))[0], 255.3237));
    CHECK(values(px::lp_pool(x, {.size = 2}, inf)) == std::vector<float>{255});
    CHECK(px::lp_pool(x, {.size = 2}, inf)(0) == 255);
}

TEST_CASE("the gradient of a norm does not depend on the scale") {
    for (const float scale : {1e-36F, 1e-12F, 1.0F, 1e12F, 1e36F}) {
        for (const double p : {2.0, 3.0, 16.0}) {
            CAPTURE(scale, p);
            const auto x = row<float>({3 * scale, -4 * scale, 0});
            const auto v = px::variable<0>(x);
            const auto dy = row<float>({2});
            const auto dx = values(px::grad(px::lp_pool(v, {.size = 3}, p), v, dy));
            const double norm = std::pow(std::pow(3, p) + std::pow(4, p), 1 / p);
            CHECK(is_close(dx[0], 2 * std::pow(3 / norm, p - 1)));
            CHECK(is_close(dx[1], -2 * std::pow(4 / norm, p - 1)));
            CHECK(dx[2] == 0);
        }
    }
    const auto x = row<float>({1, -4, 4});
    const auto v = px::variable<0>(x);
    const auto dy = row<float>({2});
    CHECK(values(px::grad(px::lp_pool(v, {.size = 3}, inf), v, dy)) == std::vector<float>{0, -2, 0});
}

TEST_CASE("the mean of a no-data value is that value, and its neighbours keep their bits") {
    constexpr float lowest = std::numeric_limits<float>::lowest();
    auto x = distinct<float, px::plain<2>>({700, 900});
    const px::window<2> w{.size = 3};
    auto expected = px::eval(px::avg_pool(px::relu(x) - x, w));
    for (int i = 0; i < 9; ++i) x(600 + i / 3, 30 + i % 3) = lowest;
    const auto y = px::eval(px::avg_pool(px::relu(x) - x, w));
    CHECK(is_close(y(200, 10), -lowest));
    expected(200, 10) = y(200, 10);
    CHECK(std::equal(y.begin(), y.end(), expected.begin()));

    const auto flat = filled<float, px::plain<1>>({100'000}, lowest);
    CHECK(is_close(values(px::global_avg_pool(flat))[0], lowest));
    CHECK(values(px::avg_pool(flat, {.size = 2}))[0] == lowest);
    const auto waves = row<std::complex<float>>({{lowest, 1}, {lowest, 3}});
    CHECK(values(px::avg_pool(waves, {.size = 2}))[0] == std::complex<float>(lowest, 2));
}

TEST_CASE("a scalar is not narrowed out of its range") {
    const auto halves = row<px::half>({1.0F / 128});
    CHECK(values(halves * 65536)[0] == 512);
    const auto bytes = row<std::uint8_t>({200});
    CHECK(values(bytes / 300)[0] == 0);
    CHECK(values(1000 / bytes)[0] == 5);
    CHECK(values(px::less(bytes, 256))[0]);
    const auto floats = row<float>({0x1p100F, 0});
    CHECK(values(px::relu(floats) * 0x1p-200) == std::vector<float>{0x1p-100F, 0});
    CHECK(values(floats / 0x1p200) == std::vector<float>{0x1p-100F, 0});
    CHECK((floats * 0x1p200)(1) == 0);
}

TEST_CASE("a conversion rounds once") {
    constexpr std::int64_t above_a_tie = (std::int64_t{1} << 60) + (std::int64_t{1} << 52) + 1;
    const auto x = row<std::int64_t>({above_a_tie, -above_a_tie, above_a_tie - 1});
    const auto y = values(px::cast<px::bfloat16>(x));
    CHECK(std::vector<float>(y.begin(), y.end()) == std::vector<float>{0x1.02p60F, -0x1.02p60F, 0x1p60F});
    CHECK(px::bfloat16(std::uint64_t{above_a_tie} * 8 - 7) == 0x1.02p63F);
    if (std::numeric_limits<long double>::digits > 60) CHECK(px::half(1 + 0x1p-11L + 0x1p-60L) == 1 + 0x1p-10F);
}

TEST_CASE("spare lanes repeat a real value") {
    for (const px::index_t length : {2, 3, 7, 19}) {
        const auto fives = filled<int, px::plain<1>>({length}, 5);
        CHECK(values(px::pool(fives, {.size = 2}, sum_of_quotients{}))[0] == 400);
        CHECK(values(px::map(px::vectorized([]<class V>(const V& v) { return V(10) / v; }), fives))[0] == 2);
    }
}

TEST_CASE("a generic reducer on 16-bit floats gets vectors, and merges in float") {
    const auto ones = filled<px::half, px::plain<1>>({4100}, 1);
    const auto e = px::pool(ones, {.size = 4100}, generic_sum{});
    STATIC_CHECK(std::same_as<decltype(e)::value_type, px::half>);
    CHECK(values(e)[0] == 4100);
    CHECK(e(0) == 4100);
#ifdef POOLX_DETAIL_LANES
    CHECK(px::explain(e).find("one element at a time") == std::string::npos);
#endif
}
