#include "support/trial.hpp"

using namespace test;
using enum sizes;

namespace {

template <class T, class L>
void check_max(sizes reach = modest) {
    for_trials<T, L>("max_pool", reach, [](trial& t) {
        const auto x = t.make<T, L>(t.shape);
        t.expect(px::max_pool(x.view, t.window), reference::max_pool(x.values, t.window.plan));
    });
}

template <class T, class L>
void check_min(sizes reach = modest) {
    for_trials<T, L>("min_pool", reach, [](trial& t) {
        const auto x = t.make<T, L>(t.shape);
        t.expect(px::min_pool(x.view, t.window), reference::min_pool(x.values, t.window.plan));
    });
}

} // namespace

TEST_CASE("max_pool, channels last", "[max]") {
    check_max<float, px::nwc>();
    check_max<float, px::nhwc>(also_large);
    check_max<float, px::ndhwc>(also_large);
    check_max<float, px::channels_last<4>>();
}

TEST_CASE("max_pool, channels first", "[max]") {
    check_max<float, px::ncw>();
    check_max<float, px::nchw>(also_large);
    check_max<float, px::ncdhw>(also_large);
}

TEST_CASE("max_pool, plain", "[max]") {
    check_max<float, px::plain<1>>(also_large);
    check_max<float, px::plain<2>>();
    check_max<float, px::plain<4>>();
}

TEST_CASE("max_pool, every pair of axes", "[max]") {
    check_max<float, px::nhwc>(every_pair);
    check_max<float, px::nchw>(every_pair);
}

TEST_CASE("max_pool, sliding", "[max]") {
    check_max<float, px::nwc>(small_squares);
    check_max<float, px::nhwc>(small_squares);
    check_max<float, px::ndhwc>(small_squares);
    check_max<px::half, px::nhwc>(small_squares);
    check_max<std::int8_t, px::nhwc>(small_squares);
    check_max<float, px::nchw>(small_squares);
    check_max<float, px::ncdhw>(small_squares);
    check_max<double, px::nchw>(small_squares);
    check_max<px::bfloat16, px::ncdhw>(small_squares);
    check_max<std::uint8_t, px::plain<3>>(small_squares);
    check_max<std::int64_t, px::nchw>(small_squares);
    check_min<std::uint8_t, px::nchw>(small_squares);
}

TEST_CASE("max_pool, other floating-point types", "[max]") {
    check_max<double, px::nchw>();
    check_max<px::half, px::nhwc>(also_large);
    check_max<px::half, px::nchw>();
    check_max<px::bfloat16, px::ncdhw>();
}

TEST_CASE("max_pool, integers", "[max]") {
    check_max<std::int8_t, px::nhwc>();
    check_max<std::uint8_t, px::plain<3>>(also_large);
    check_max<std::int16_t, px::nchw>();
    check_max<std::uint16_t, px::nhwc>();
    check_max<std::int32_t, px::nhwc>();
    check_max<std::uint32_t, px::plain<2>>();
    check_max<std::int64_t, px::nchw>();
    check_max<std::uint64_t, px::nhwc>();
    check_max<bool, px::plain<2>>();
}

TEST_CASE("min_pool", "[min]") {
    check_min<float, px::nhwc>();
    check_min<double, px::plain<2>>();
    check_min<px::bfloat16, px::nhwc>();
    check_min<std::uint8_t, px::nchw>();
    check_min<bool, px::nhwc>();
}
