#include "support/small.hpp"

#include <atomic>
#include <string>

using namespace test;

namespace {

/// Owns heap memory, and has only `<`. Values tie without being the same.
struct word {
    std::string text;
    friend bool operator<(const word& a, const word& b) { return a.text.size() < b.text.size(); }
};

/// Counts its live objects, and has only what a mean needs.
class amount {
public:
    static inline std::atomic<long> alive = 0;

    amount() : amount(0) {}
    explicit amount(double value) : value_(std::make_unique<double>(value)) { ++alive; }
    amount(const amount& other) : amount(other.value()) {}
    amount& operator=(const amount& other) {
        *value_ = other.value();
        return *this;
    }
    ~amount() { --alive; }

    double value() const { return *value_; }
    friend amount operator+(const amount& a, const amount& b) {
        if (a.value() < 0 || b.value() < 0) throw std::domain_error("a negative amount");
        return amount(a.value() + b.value());
    }
    friend amount operator/(const amount& a, px::index_t count) {
        return amount(a.value() / static_cast<double>(count));
    }

private:
    std::unique_ptr<double> value_;
};

/// Counts additions, which in the chains below only the bias makes.
struct counted {
    static inline std::atomic<long> additions = 0;
    static inline std::atomic<long> comparisons = 0;
    float value = 0;

    friend counted operator+(counted a, counted b) {
        additions.fetch_add(1, std::memory_order_relaxed);
        return {a.value + b.value};
    }
    friend bool operator<(counted a, counted b) {
        comparisons.fetch_add(1, std::memory_order_relaxed);
        return a.value < b.value;
    }
};

/// A sum in its own type would wrap.
struct level {
    std::uint8_t value = 0;
    level() = default;
    explicit level(int v) : value(static_cast<std::uint8_t>(v)) {}
    explicit operator int() const { return value; }
};

/// Has no operators: it is pooled as its lanes are.
struct ticks {
    std::int16_t raw;
};

/// Negative values mean "unknown".
struct reading {
    int value;
    reading(int number = 0) : value(number) {}
    friend bool operator<(reading a, reading b) { return a.value < b.value; }
    friend reading operator+(reading a, reading b) { return {a.value + b.value}; }
    friend reading operator/(reading a, reading b) { return {a.value / b.value}; }
};

} // namespace

template <>
struct px::dtype_traits<level> {
    using accumulator = int;
};
template <>
struct px::dtype_traits<ticks> {
    using lanes = std::int16_t;
};
template <>
struct px::dtype_traits<reading> {
    static bool is_nan(reading r) { return r.value < 0; }
};

TEST_CASE("a type with only operator< keeps the first of equals in row-major order") {
    const std::string tail(40, '.');
    const std::vector<word> words{{"a"}, {"first" + tail}, {"later" + tail}, {"b"}};
    const auto x = px::view<px::plain<2>>(words.data(), {2, 2});
    CHECK(px::eval(px::max_pool(x, {.size = 2}))(0, 0).text == "first" + tail);
    CHECK(px::eval(px::min_pool(x, {.size = 2}))(0, 0).text == "a");
    CHECK(px::eval(px::argmax_pool(x, {.size = 2}))(0, 0) == 1);
    const auto deep = px::eval(px::space_to_depth(px::view<px::ncw>(words.data(), {1, 1, 4}), 2));
    CHECK(deep(0, 0, 1).text == "later" + tail);
}

TEST_CASE("a type that owns memory is neither leaked nor copied as bytes") {
    {
        auto x = filled<amount, px::nhwc>({1, 90, 80, 3}, amount(2));
        const auto chain = px::avg_pool(px::sum_pool(x, {.size = 2, .stride = 1}), {.size = 3, .padding = px::same});
        const auto y = px::eval(px::avg_pool_grad({1, 60, 54, 3}, chain, {.size = 2}), {.threads = 3});
        CHECK(std::all_of(y.begin(), y.end(), [](const amount& a) { return a.value() == 2; }));

        x(0, 77, 3, 1) = amount(-1);
        CHECK_THROWS_AS(px::eval(px::avg_pool_grad({1, 60, 54, 3}, chain, {.size = 2}), {.threads = 3}),
                        std::domain_error);
    }
    CHECK(amount::alive == 0);
}

TEST_CASE("a child is not computed again for each tap") {
    const px::tensor<counted, px::ndhwc> x({1, 24, 40, 40, 4});
    const std::vector<counted> b(4);
    const px::window<3> w{.size = 3, .stride = 1, .padding = px::same};
    counted::additions = 0;
    (void)px::eval(px::max_pool(px::max_pool(px::bias_add(x, b), w), w), {.threads = 2});
    // Pulling elements through would take 729 for each. Tiles overlap, so it is more than 1.
    CHECK(counted::additions >= x.size());
    CHECK(counted::additions <= 4 * x.size());
}

TEST_CASE("a gradient finds each winner about once") {
    const px::tensor<counted, px::ndhwc> x({1, 24, 40, 40, 4});
    const px::window<3> w{.size = 3, .stride = 1, .padding = px::same};
    counted::comparisons = 0;
    (void)px::eval(px::max_pool_grad(x, x, w), {.threads = 2});
    CHECK(counted::comparisons >= x.size());
    CHECK(counted::comparisons <= 3 * 26 * x.size());
}

TEST_CASE("dtype_traits names an accumulator") {
    const auto x = row<level>({level(200), level(250), level(1), level(2)});
    const auto y = px::eval(px::avg_pool(x, {.size = 2}));
    CHECK((y(0).value == 225 && y(1).value == 2));
}

TEST_CASE("dtype_traits opts in to lanes") {
    px::tensor<ticks, px::plain<1>> x({200});
    for (int i = 0; i < 200; ++i) x(i).raw = static_cast<std::int16_t>(i % 2 == 0 ? 32000 - 2 * i : -300 * (i % 7));
    const auto largest = px::eval(px::max_pool(x, {.size = 2}));
    const auto mean = px::eval(px::avg_pool(x, {.size = 2}));
    for (int i = 0; i < 100; ++i) {
        REQUIRE(largest(i).raw == x(2 * i).raw);
        REQUIRE(mean(i).raw == (x(2 * i).raw + x(2 * i + 1).raw) / 2);
    }
}

TEST_CASE("dtype_traits says what is NaN") {
    const auto x = row<reading>({{3}, {-1}, {5}});
    CHECK(px::eval(px::max_pool(x, {.size = 3}))(0).value == -1);
    CHECK(px::eval(px::nan_min_pool(x, {.size = 3}))(0).value == 3);
    CHECK(px::eval(px::nan_avg_pool(x, {.size = 3}))(0).value == 4);
}

TEST_CASE("bool has winners and modes") {
    const auto x = row<bool>({false, true, false, true, true, false});
    CHECK(values(px::argmax_pool(x, {.size = 3})) == std::vector<px::index_t>{1, 3});
    CHECK(values(px::mode_pool(x, {.size = 3})) == std::vector<bool>{false, true});
}

TEST_CASE("a type without arithmetic is unpooled") {
    const auto y = row<word>({{"left"}, {"right"}});
    const auto indices = row<int>({1, 2});
    const auto x = px::eval(px::max_unpool(y, indices, {4}, {.size = 2}));
    CHECK((x(0).text.empty() && x(1).text == "left" && x(2).text == "right"));
}
