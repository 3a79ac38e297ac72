#include "support/small.hpp"

#include <cmath>

using namespace test;

namespace {

/// The value of a bit pattern with a clear sign, from the definition; the infinity counts as the next power of two.
double magnitude_of(int bits, int fraction_bits) {
    const int bias = (1 << (14 - fraction_bits)) - 1;
    const int exponent = bits >> fraction_bits;
    const int fraction = bits % (1 << fraction_bits);
    if (exponent == 0) return std::ldexp(fraction, 1 - bias - fraction_bits);
    return std::ldexp(fraction + (1 << fraction_bits), exponent - bias - fraction_bits);
}

/// Every finite value, every midpoint and the doubles and floats next to each midpoint.
template <class T>
void check_conversions(int fraction_bits) {
    STATIC_CHECK(sizeof(T) == 2);
    const int infinity = 0x8000 - (1 << fraction_bits);
    std::vector<float> inputs;
    std::vector<int> expected;
    int wrong = 0;
    for (int bits = 0; bits < infinity; ++bits) {
        const double value = magnitude_of(bits, fraction_bits);
        const double middle = (value + magnitude_of(bits + 1, fraction_bits)) / 2;
        wrong += static_cast<float>(T::from_bits(static_cast<std::uint16_t>(bits))) != value;
        wrong += T(std::nextafter(middle, 0.0)).bits() != bits;
        wrong += T(std::nextafter(middle, 1e300)).bits() != bits + 1;
        const auto tie = static_cast<float>(middle);
        inputs.insert(inputs.end(),
                      {-static_cast<float>(value), std::nextafter(tie, 0.0F), tie, std::nextafter(tie, inf)});
        expected.insert(expected.end(), {bits + 0x8000, bits, bits + bits % 2, bits + 1});
    }
    CHECK(wrong == 0);

    const auto x = row(inputs);
    const auto in_bulk = px::eval(px::cast<T>(x));
    const auto and_back = px::eval(px::cast<float>(in_bulk));
    for (std::size_t i = 0; i < inputs.size(); ++i) {
        if (T(inputs[i]).bits() != expected[i] || in_bulk(i).bits() != expected[i] ||
            and_back(i) != static_cast<float>(in_bulk(i))) {
            FAIL(inputs[i] << " gives " << T(inputs[i]).bits() << " alone and " << in_bulk(i).bits() << " in bulk, not "
                           << expected[i]);
        }
    }

    CHECK(T(inf).bits() == infinity);
    CHECK(std::isnan(static_cast<float>(T(not_a_number))));
    CHECK(std::isnan(static_cast<float>(T::from_bits(static_cast<std::uint16_t>(infinity + 1)))));
    using limits = std::numeric_limits<T>;
    CHECK(static_cast<float>(limits::max()) == magnitude_of(infinity - 1, fraction_bits));
    CHECK(static_cast<float>(limits::min()) == magnitude_of(1 << fraction_bits, fraction_bits));
    CHECK(static_cast<float>(limits::epsilon()) == std::ldexp(1.0, -fraction_bits));
}

} // namespace

TEST_CASE("half converts as IEEE binary16 does") { check_conversions<px::half>(10); }
TEST_CASE("bfloat16 converts to the nearest, ties to even") { check_conversions<px::bfloat16>(7); }

namespace user {

template <class T>
int is_nan(const T& /*value*/) {
    return 7;
}

template <class T>
int hold(T&& /*value*/) { // NOLINT(cppcoreguidelines-missing-std-forward)
    return 8;
}

TEST_CASE("a user's functions do not meet poolx's own of the same name") {
    CHECK(is_nan(px::half(1)) == 7);
    CHECK(hold(px::tensor_view<float, px::nwc>{}) == 8);
}

} // namespace user
