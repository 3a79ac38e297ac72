#include "support/trial.hpp"

using namespace test;
using enum sizes;

namespace {

template <class T, class L>
void check_bias(sizes reach = modest) {
    for_trials<T, L>("bias_add", reach, [](trial& t) {
        const auto x = t.make<T, L>(t.shape);
        const auto b = t.make<T, px::plain<1>>(extents{1, 1, t.shape[1]});
        t.expect(px::bias_add(x.view, b.view), reference::bias_add(x.values, b.values));
    });
}

integer over(integer a, integer b) { return b == 0 ? 0 : a / b; }
double over(double a, double b) { return a / b; }

/// Uses every operator, and would differ if a product were not rounded before its sum.
template <class T, class L>
void check_arithmetic(sizes reach = modest) {
    for_trials<T, L>("relu(a * b + a) / b - 3 * -a", reach, [](trial& t) {
        const auto a = t.make<T, L>(t.shape);
        const auto b = t.make<T, L>(t.shape);
        const auto expected = reference::map(
            [](wide<T> p, wide<T> q) {
                const auto narrow = [](wide<T> value) {
                    const volatile wide<T> kept = static_cast<T>(value);
                    return kept;
                };
                const wide<T> sum = narrow(narrow(p * q) + p);
                return narrow(over(sum < 0 ? 0 : sum, q)) - narrow(3 * narrow(-p));
            },
            a.values, b.values);
        t.expect(px::relu(a.view * b.view + a.view) / b.view - 3 * -a.view, expected);
    });
}

template <class From, class To, class L>
void check_cast() {
    for_trials<From, L>("cast to " + type_of<To>().name, modest, [](trial& t) {
        auto values = t.make<From, L>(t.shape).values;
        if constexpr (!std::is_integral_v<From>) {
            const auto scale = static_cast<double>(t.one_of({1, 40, 9000, index_t{1} << 30, index_t{1} << 62}));
            for (double& value : values.values) value *= scale;
        }
        const auto x = t.make<From, L>(values);
        const auto expected = reference::map(
            [](wide<From> value) -> wide<To> {
                if constexpr (std::is_integral_v<To> && !std::is_integral_v<From>) {
                    if (std::isnan(value)) return 0;
                    return std::clamp<integer>(static_cast<integer>(std::clamp(value, -1e30, 1e30)),
                                               std::numeric_limits<To>::lowest(), std::numeric_limits<To>::max());
                } else {
                    return static_cast<wide<To>>(value);
                }
            },
            x.values);
        t.expect(px::cast<To>(x.view), expected);
    });
}

} // namespace

TEST_CASE("bias_add", "[bias]") {
    check_bias<float, px::nhwc>(also_large);
    check_bias<float, px::ncdhw>(also_large);
    check_bias<double, px::channels_last<0>>();
    check_bias<float, px::channels_first<0>>();
    check_bias<px::half, px::nwc>();
    check_bias<px::bfloat16, px::nchw>();
    check_bias<std::int8_t, px::nhwc>();
}

TEST_CASE("arithmetic rounds at every node, and integers wrap", "[map]") {
    check_arithmetic<float, px::nhwc>(also_large);
    check_arithmetic<double, px::plain<1>>();
    check_arithmetic<px::half, px::plain<2>>();
    check_arithmetic<px::bfloat16, px::plain<1>>();
    check_arithmetic<std::int8_t, px::plain<1>>();
    check_arithmetic<std::uint16_t, px::plain<1>>();
    check_arithmetic<std::int64_t, px::plain<1>>();
}

TEST_CASE("cast", "[map]") {
    check_cast<float, px::half, px::plain<1>>();
    check_cast<float, px::bfloat16, px::plain<1>>();
    check_cast<px::half, float, px::nwc>();
    check_cast<double, px::half, px::plain<1>>();
    check_cast<px::bfloat16, px::half, px::plain<1>>();
    check_cast<float, std::uint8_t, px::plain<2>>();
    check_cast<float, std::int32_t, px::plain<1>>();
    check_cast<double, std::uint64_t, px::plain<1>>();
    check_cast<px::half, std::int16_t, px::plain<1>>();
    check_cast<std::uint8_t, float, px::plain<1>>();
    check_cast<std::int32_t, std::int8_t, px::plain<1>>();
}

TEST_CASE("map takes operands of different types", "[map]") {
    for_trials<float, px::ncw>("map", modest, [](trial& t) {
        const auto mask = t.make<bool, px::ncw>(t.shape);
        const auto x = t.make<float, px::ncw>(t.shape);
        const auto y = t.make<std::int16_t, px::ncw>(t.shape);
        t.expect(px::map([](bool m, float a, std::int16_t b) { return m ? double{a} : b; }, mask.view, x.view, y.view),
                 reference::map([](integer m, double a, integer b) { return m != 0 ? a : static_cast<double>(b); },
                                mask.values, x.values, y.values));
    });
}
