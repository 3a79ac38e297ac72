// What must stay exact under -ffast-math, with which this file is compiled. It tells floats by their bits.
#include <poolx/poolx.hpp>

#include <cstdio>
#include <vector>

namespace px = poolx;

namespace {

int failures = 0;

void expect(bool holds, const char* what, px::index_t number) {
    if (holds) return;
    std::printf("wrong: %s, case %lld\n", what, static_cast<long long>(number));
    ++failures;
}

template <class T>
void check_means() {
    for (const T value : {std::numeric_limits<T>::max(), std::numeric_limits<T>::lowest(), T{3}}) {
        const std::vector<T> flat(700, value);
        for (px::index_t size = 1; size <= 600; ++size) {
            const auto y = px::eval(px::avg_pool(px::view<px::plain<1>>(flat.data(), {700}),
                                                 {.size = size, .stride = 1, .padding = px::same},
                                                 {.rounding = px::rounding::toward_zero}));
            bool all = true;
            for (const T mean : y) all = all && mean == value;
            expect(all, "a mean", size);
        }
    }
}

constexpr std::uint32_t nan_bits = 0x7fc00000;
constexpr std::uint32_t one_bits = 0x3f800000;
constexpr std::uint32_t lowest_bits = 0xff800000;

/// The pattern, 21 times over.
px::tensor<float, px::plain<1>> repeated(const std::vector<std::uint32_t>& pattern) {
    px::tensor<float, px::plain<1>> x({21 * pattern.size()});
    for (std::size_t i = 0; i < 21; ++i) std::memcpy(&x(i * pattern.size()), pattern.data(), 4 * pattern.size());
    return x;
}

void check_winners_and_modes() {
    const auto x = repeated({one_bits, nan_bits, nan_bits, lowest_bits, lowest_bits, lowest_bits});
    const auto winners = px::eval(px::argmax_pool(x, {.size = 3}));
    const auto padded = px::eval(px::argmax_pool(x, {.size = 3, .stride = 1, .padding = px::same}));
    const auto modes = px::eval(px::mode_pool(x, {.size = 3}));
    for (px::index_t o = 0; o < winners.size(); ++o) {
        expect(winners(o) == 3 * o + 1 - o % 2 && padded(3 * o + 1) == winners(o), "a winner", o);
        std::uint32_t mode = 0;
        std::memcpy(&mode, &modes(o), sizeof mode);
        expect(mode == (o % 2 == 0 ? nan_bits : lowest_bits), "a mode", o);
    }
}

void check_conversions() {
    const auto x = repeated({nan_bits, lowest_bits, 0x7f800000, 0x7fffffff});
    const auto bytes = px::eval(px::cast<std::int8_t>(x));
    const auto words = px::eval(px::cast<std::int32_t>(x));
    const auto halves = px::eval(px::cast<px::bfloat16>(x));
    for (px::index_t i = 0; i < x.size(); i += 4) {
        expect(bytes(i) == 0 && bytes(i + 1) == -128 && bytes(i + 2) == 127, "a cast to int8", i);
        expect(words(i) == 0 && words(i + 1) == INT32_MIN && words(i + 2) == INT32_MAX, "a cast to int32", i);
        expect(halves(i + 3).bits() == 0x7fff, "a cast of NaN", i);
    }
    const std::vector<double> above_a_tie(21, 1 + 0x1p-11 + 0x1p-40);
    for (const px::half y : px::eval(px::cast<px::half>(px::view<px::plain<1>>(above_a_tie.data(), {21}))))
        expect(y.bits() == 0x3c01, "a cast to half", 0);
}

} // namespace

int main() {
    check_means<std::uint8_t>();
    check_means<std::int16_t>();
    check_means<std::int32_t>();
    check_winners_and_modes();
    check_conversions();
    return failures == 0 ? 0 : 1;
}
