// Faults that users have met in other pooling libraries. Each is a 1-D case, which is laid along
// every axis of each layout family, with 1 to 33 equal channels.
#include "support/small.hpp"
#include "support/trial.hpp"

#include <catch2/catch_message.hpp>

using namespace test;

namespace {

constexpr double infinite = std::numeric_limits<double>::infinity();
constexpr double qnan = std::numeric_limits<double>::quiet_NaN();

enum class op : std::uint8_t { max, argmax, avg, int8_avg, adaptive_avg, max_grad, max_grad_grad, avg_grad };

struct edge_case {
    const char* fault;
    op kind;
    std::vector<double> input;
    reference::window_axis window;
    /// Empty where an error is right.
    std::vector<double> result;
    /// dy, or v for the second order.
    std::vector<double> second{};
    reference::padding mode = reference::padding::listed;
    bool ceil_mode = false;
    bool count_padding = false;
};

constexpr auto listed = reference::padding::listed;
constexpr auto same = reference::padding::same;

// Windows are {size, stride, dilation, before, after}.
const edge_case cases[] = {
    {"vector lanes and the tail disagree on NaN", op::max, {1, qnan, 3}, {3, 3}, {qnan}},
    {"NaN never wins", op::max, {qnan, qnan, 0, qnan}, {2, 2}, {qnan, qnan}},
    {"the fold starts from the lowest finite value", op::max, {5, 1, -infinite, -infinite}, {2, 2}, {5, -infinite}},
    {"no winner among -inf", op::argmax, {5, 1, -infinite, -infinite}, {2, 2}, {0, 2}},
    {"a running sum spreads NaN", op::avg, {1, qnan, 1, 1, 1}, {2, 1}, {qnan, qnan, 1, 1}},
    {"each tie gets the gradient", op::max_grad, {7, 7, 7, 7}, {4, 4}, {1, 0, 0, 0}, {1}},
    {"overlaps are not summed", op::max_grad, {1, 9, 2}, {2, 1}, {0, 30, 0}, {10, 20}},
    {"second order has another tie rule", op::max_grad_grad, {4, 4, 4, 4}, {3, 1}, {10, 20}, {10, 20, 30, 40}},
    {"backward has another divisor", op::avg_grad, {0, 0, 0}, {2, 2}, {0.5, 0.5, 1}, {1, 1}, listed, true, true},
    {"a window past the data is kept", op::max, {1, 2, 3, 4}, {1, 2}, {1, 3}, {}, listed, true},
    {"the overhang is counted", op::avg, {1, 2, 3, 4}, {3, 2, 1, 1, 1}, {1, 3, 2}, {}, listed, true, true},
    {"padding enters the mean", op::avg, {3, 6, 9, 12}, {3, 2}, {6, 10.5}, {}, same},
    {"same pads by a negative amount", op::max, {0, 1, 2, 3, 4, 5, 6, 7, 8, 9}, {2, 5}, {1, 6}, {}, same},
    {"padding acts as zero", op::max, {-5, -2, -7}, {2, 1, 1, 1, 1}, {-5, -2, -2, -7}},
    {"a window of padding alone", op::max, {4, 6}, {2, 2, 1, 2, 2}, {}},
    {"same ignores dilation", op::max, {1, 2, 3, 4, 5}, {3, 2, 2}, {3, 5, 5}, {}, same},
    {"a window that does not fit", op::max, {1, 2, 3, 4}, {5, 2}, {}},
    {"integer rounding", op::int8_avg, {1, 2, 2, 3, -1, -2, -2, -3}, {2, 2}, {2, 2, -2, -2}},
    {"adaptive bins end early", op::adaptive_avg, {1, 2, 3, 4, 5}, {3, 3}, {1.5, 3, 4.5}},
    {"a partial block darkens the edge", op::avg, {10, 10, 10, 10, 10}, {2, 2}, {10, 10, 10}, {}, listed, true},
    {"a running sum loses small values to a huge one", op::avg, {0x1p100, 0, 1, 3, 5}, {2, 1}, {0x1p99, 0.5, 2, 4}},
    {"a mask turns an infinite dy into NaN", op::max_grad, {1, 2, 4, 3}, {2, 2}, {0, infinite, 1, 0}, {infinite, 1}},
};

template <class L>
void check(const edge_case& c, std::size_t axis, index_t channels) {
    constexpr std::size_t S = L::spatial_rank;
    CAPTURE(c.fault, layout_of<L>().name(), axis, channels);
    const std::size_t along = L::first_spatial_axis + axis;
    const auto laid = [&]<class T>(T /*type*/, const std::vector<double>& numbers) {
        extents size(S + 2, 1);
        size[1] = channels;
        size[axis + 2] = std::ssize(numbers);
        px::tensor<T, L> x(shape_in<L>(size));
        for (index_t i = 0; i < x.size(); ++i) {
            x.data()[i] = static_cast<T>(numbers[static_cast<std::size_t>(i / x.strides()[along]) % numbers.size()]);
        }
        return x;
    };
    const auto expect = [&](const auto& e) {
        const auto got = px::eval(e);
        const auto right = laid(0.0, c.result);
        REQUIRE(got.shape() == right.shape());
        REQUIRE(std::equal(got.begin(), got.end(), right.begin(), [](auto a, double b) {
            return std::isnan(b) ? std::isnan(a) : static_cast<double>(a) == b;
        }));
    };

    sliding w{{std::vector<reference::window_axis>(S), c.mode, c.ceil_mode}};
    w.spec.axes[axis] = c.window;
    const px::window<S> window = w;
    const auto x = laid(0.0F, c.input);
    const auto second = laid(0.0F, c.second);
    const px::avg_options options{.count_padding = c.count_padding};
    if (c.result.empty()) {
        REQUIRE_THROWS_AS(px::max_pool(x, w), px::error);
        return;
    }
    switch (c.kind) {
    case op::max:
        return expect(px::max_pool(x, w));
    case op::argmax:
        return expect(px::argmax_pool(x, w));
    case op::avg:
        return expect(px::avg_pool(x, w, options));
    case op::adaptive_avg:
        return expect(px::adaptive_avg_pool(x, window.size));
    case op::max_grad:
        return expect(px::max_pool_grad(x, second, w));
    case op::max_grad_grad:
        return expect(px::max_pool_grad_grad(x, second, w));
    case op::avg_grad:
        return expect(px::avg_pool_grad(x.shape(), second, w, options));
    case op::int8_avg: {
        const auto bytes = laid(std::int8_t{}, c.input);
        return expect(px::avg_pool(bytes, w));
    }
    }
}

template <class L>
void check_all(index_t most_channels) {
    for (const edge_case& c : cases) {
        for (std::size_t axis = 0; axis < L::spatial_rank; ++axis) {
            for (index_t channels = 1; channels <= most_channels; ++channels) check<L>(c, axis, channels);
        }
    }
}

} // namespace

TEST_CASE("edge cases, channels last") { check_all<px::ndhwc>(33); }
TEST_CASE("edge cases, channels first") { check_all<px::ncdhw>(33); }
TEST_CASE("edge cases, plain") { check_all<px::plain<3>>(1); }

TEST_CASE("argmax counts the positions along an axis that it does not pool") {
    const auto x = filled<float, px::plain<2>>({2, 2}, 1);
    CHECK(values(px::slice(px::argmax_pool(x, {.size = {1, 2}}), {{1, 0}, {1, 1}})) == std::vector<px::index_t>{2});
}

TEST_CASE("dividing by false gives false") {
    const auto x = row<bool>({true, false});
    CHECK(values(x / x) == std::vector{true, false});
}
