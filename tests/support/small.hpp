// For tests with a few literal values.
#pragma once

#include <poolx/poolx.hpp>

#include <catch2/catch_test_macros.hpp>

#include <algorithm>
#include <vector>

namespace px = poolx;

namespace test {

inline constexpr float inf = std::numeric_limits<float>::infinity();
inline constexpr float not_a_number = std::numeric_limits<float>::quiet_NaN();

template <class T>
px::tensor<T, px::plain<1>> row(const std::vector<T>& values) {
    px::tensor<T, px::plain<1>> result({values.size()});
    std::copy(values.begin(), values.end(), result.begin());
    return result;
}

template <class T, class L>
px::tensor<T, L> filled(const px::shape<L::rank>& shape, T value) {
    px::tensor<T, L> result(shape);
    std::fill(result.begin(), result.end(), value);
    return result;
}

/// Values in (-1, 1) in a scrambled order, at least 1 / size apart from each other and half that from 0.
template <class T, class L>
px::tensor<T, L> distinct(const px::shape<L::rank>& shape, px::index_t start = 0) {
    px::tensor<T, L> result(shape);
    const px::index_t count = result.size();
    constexpr px::index_t prime = 1'000'003;
    for (px::index_t i = 0; i < count; ++i) {
        const auto place = static_cast<double>((i + start) * prime % count);
        result.data()[i] = static_cast<T>((2 * place + 0.5) / static_cast<double>(count) - 1);
    }
    return result;
}

/// The elements of the result, in row-major order.
template <class E>
auto values(const E& e, const px::cpu& executor = {}) {
    const auto result = px::eval(e, executor);
    return std::vector<typename E::value_type>(result.begin(), result.end());
}

/// The message of the px::error that `action` throws.
template <class Action>
std::string refusal(Action action) {
    try {
        action();
    } catch (const px::error& e) {
        return e.what();
    }
    return "no error";
}

} // namespace test

#define CHECK_REFUSED(message, ...) CHECK(::test::refusal([&] { (void)(__VA_ARGS__); }) == (message))
