#include "support/differences.hpp"

#include <atomic>
#include <span>

using namespace test;

namespace {

/// Each element of e against a plain formula of its position.
template <class E, class Formula>
void check_elements(const E& e, const Formula& formula) {
    const auto result = px::eval(e);
    auto position = decltype(e.shape()){};
    do {
        if (result[position] != formula(position)) FAIL("at " << position << " of " << e.shape());
    } while (px::detail::advance(position, e.shape()));
    SUCCEED();
}

template <class L>
void check_broadcasts(const px::shape<4>& extents) {
    const auto x = distinct<float, L>(extents);
    const auto scale = distinct<float, px::plain<1>>({extents[L::channel_axis]}, 5);
    const auto shift = values(-scale);
    check_elements(px::maximum(x * px::per_channel(scale), px::per_channel(shift)), [&](const px::shape<4>& p) {
        return std::max(x[p] * scale(p[L::channel_axis]), -scale(p[L::channel_axis]));
    });
    for (unsigned repeated = 0; repeated < 16; ++repeated) {
        const auto squeezed = [&](px::shape<4> p, px::index_t to) {
            for (std::size_t axis = 0; axis < 4; ++axis) p[axis] = (repeated >> axis & 1U) != 0 ? to : p[axis];
            return p;
        };
        const auto gate = distinct<float, L>(squeezed(extents, 1), 3);
        check_elements(x * px::broadcast(-gate, extents),
                       [&](const px::shape<4>& p) { return x[p] * -gate[squeezed(p, 0)]; });
    }
}

template <class L>
void check_channel_pools(const px::shape<4>& extents, px::index_t size) {
    auto x = distinct<float, L>(extents);
    for (float& element : x) element = std::round(64 * element);
    const auto group = [&](px::shape<4> p) {
        std::vector<float> all;
        for (p[L::channel_axis] *= size; std::ssize(all) < size; ++p[L::channel_axis]) all.push_back(x[p]);
        return all;
    };
    check_elements(px::channel_max_pool(x, size), [&](const px::shape<4>& p) { return std::ranges::max(group(p)); });
    check_elements(px::channel_avg_pool(x, size), [&](const px::shape<4>& p) {
        float sum = 0;
        for (const float value : group(p)) sum += value;
        return sum / static_cast<float>(size);
    });
}

} // namespace

TEST_CASE("broadcasts along every set of axes") {
    for (const px::shape<4>& extents : {px::shape<4>{2, 5, 7, 3}, {1, 30, 20, 70}, {3, 2, 2, 1100}}) {
        check_broadcasts<px::nhwc>(extents);
        check_broadcasts<px::nchw>(extents);
    }
}

TEST_CASE("a broadcast operand is computed once") {
    const auto x = filled<float, px::nchw>({2, 8, 200, 200}, 3);
    std::atomic<int> calls = 0;
    const auto gate = px::map([&](float mean) { return ++calls, mean; }, px::global_avg_pool(x));
    CHECK(px::eval(x * px::broadcast(gate, x.shape()))(1, 7, 199, 199) == 9);
    CHECK(calls == 16);
}

TEST_CASE("pooling over channels") {
    for (const px::index_t size : {1, 2, 3, 12, 60}) {
        check_channel_pools<px::nhwc>({2, 5, 9, 60}, size);
        check_channel_pools<px::nchw>({2, 60, 5, 9}, size);
    }
    const auto x = filled<std::uint8_t, px::channels_last<0>>({2, 3}, 7);
    CHECK(values(px::channel_max_pool(x)) == std::vector<std::uint8_t>{7, 7});
    CHECK(px::channel_avg_pool(x).shape() == px::shape<2>{2, 1});
}

TEST_CASE("channels gives a writable view, or an expression") {
    auto x = filled<float, px::nwc>({1, 2, 4}, 1);
    px::assign(px::channels(x, 2, 2), px::channels(x, 0, 2) * 5);
    CHECK(values(x) == std::vector<float>{1, 1, 5, 5, 1, 1, 5, 5});
    CHECK(values(px::channels(-x, 1, 2)) == std::vector<float>{-1, -5, -1, -5});
    static_assert(std::same_as<decltype(px::channels(std::as_const(x), 0, 1)), px::tensor_view<const float, px::nwc>>);
}

TEST_CASE("the rules of broadcasts, slices and channels") {
    const auto x = distinct<double, px::ncw>({2, 4, 3});
    const auto gate = distinct<double, px::ncw>({1, 4, 1});
    check_to_second_order([&](const auto& v) { return x * px::broadcast(v, x.shape()); }, gate);
    check_to_second_order([&](const auto& v) { return x * px::per_channel(v); }, row<double>({1, 2, 3, 4}));
    check_to_second_order([](const auto& v) { return px::channel_max_pool(px::channels(v, 1, 2)); }, x);
    check_to_second_order([](const auto& v) { return px::channel_avg_pool(v, 2); }, x);
    CHECK(px::check_gradient(
        [](const auto& v) { return px::slice(px::placed(v, {1, 0, 2}, {4, 4, 9}), {{1, 1, 3}, {2, 2, 2}}); }, x));

    const auto v = px::variable<0>(gate);
    const px::tensor<double, px::ncw> nothing({0, 4, 3});
    CHECK(values(px::grad(px::broadcast(v, nothing.shape()), v, nothing)) == std::vector<double>(4, 0));
}

TEST_CASE("a window takes lists whose length is known at run time") {
    const auto x = distinct<float, px::plain<2>>({6, 7});
    const std::vector<std::int64_t> sizes{2, 3};
    const std::vector<int> one{1};
    CHECK(values(
              px::max_pool(x, {.size = sizes, .stride = std::span(one), .padding = px::pad(one, std::vector{0, 1})})) ==
          values(px::max_pool(x, {.size = {2, 3}, .stride = 1, .padding = px::pad(1, {0, 1})})));
    CHECK_REFUSED("window: a list has 3 values but must have 1, or one for each of the 2 spatial axes",
                  px::max_pool(x, {.size = std::vector{2, 2, 2}}));
}

TEST_CASE("bad arguments of broadcasts and channels") {
    const px::tensor<float, px::nwc> x({1, 2, 4});
    const std::vector<float> three(3);
    CHECK_REFUSED("operator*: an operand has the shape (1, 1, 4) but must have (1, 2, 4); to repeat an axis of extent "
                  "1, use broadcast",
                  x * px::global_max_pool(x));
    CHECK_REFUSED("broadcast: axis 1: the shape (1, 2, 4) cannot become (3, 4, 4), as only an extent of 1 is repeated",
                  px::broadcast(x, {3, 4, 4}));
    CHECK_REFUSED("per_channel: axis C: there are 3 values but the other operand has 4 channels",
                  x + px::per_channel(three));
    CHECK_REFUSED("channels: axis C: 3 channels from 2 on are not among the 4", px::channels(x, 2, 3));
    CHECK_REFUSED("channel_max_pool: axis C: a group of 3 does not divide the 4 channels", px::channel_max_pool(x, 3));
}
