#include "support/trial.hpp"

using namespace test;
using enum sizes;

namespace {

template <class T, class L>
void check_argmax(sizes reach = modest) {
    for_trials<T, L>("argmax_pool", reach, [](trial& t) {
        const auto x = t.make<T, L>(t.shape);
        t.expect(px::argmax_pool(x.view, t.window), reference::argmax_pool(x.values, t.window.plan));
    });
}

template <class Tap>
bool can_number(const sliding& w) {
    return static_cast<std::uint64_t>(w.taps() - 1) <= std::numeric_limits<Tap>::max();
}

template <class T, class Tap, class L>
void check_with_winners(sizes reach = modest) {
    for_trials<T, L>("max_pool_with_winners", reach, [](trial& t) {
        while (!can_number<Tap>(t.window)) t.window = t.window_on(t.shape);
        const auto x = t.make<T, L>(t.shape);
        buffer y = t.allocate(type_of<T>(), layout_of<L>(), t.window.pooled(t.shape), "y");
        buffer winners = t.allocate(type_of<Tap>(), layout_of<L>(), y.shape(), "winners");
        t.run({&y, &winners}, [&](const px::cpu& executor) {
            px::max_pool_with_winners(y.view<T, L>(), winners.view<Tap, L>(), x.view, t.window, executor);
        });
        t.compare(y, reference::max_pool(x.values, t.window.plan));
        t.compare(winners, reference::winners(x.values, t.window.plan));
    });
}

template <class T, class Tap, class L>
void check_from_winners(sizes reach = modest) {
    for_trials<T, L>("max_pool_grad_from_winners", reach, [](trial& t) {
        while (!can_number<Tap>(t.window)) t.window = t.window_on(t.shape);
        const auto dy = t.make<T, L>(t.window.pooled(t.shape));
        // Any tap, those in the padding too, and now and then nonsense.
        reference::array<integer> numbers(dy.values.shape);
        for (integer& number : numbers.values) {
            number = t.one_in(10) ? t.one_of({-1, -2, t.window.taps(), 1 << 30, index_t{1} << 32})
                                  : t.between(0, t.window.taps() - 1);
        }
        const auto winners = t.make<Tap, L>(numbers);
        t.expect(px::max_pool_grad_from_winners(shape_in<L>(t.shape), winners.view, dy.view, t.window),
                 reference::max_pool_grad_from_winners(winners.values, dy.values, t.window.plan),
                 t.sum_of(t.window.overlap()));
    });
}

} // namespace

TEST_CASE("argmax_pool", "[argmax]") {
    check_argmax<float, px::nhwc>(also_large);
    check_argmax<float, px::ncdhw>(also_large);
    check_argmax<double, px::plain<1>>();
    check_argmax<px::half, px::channels_last<4>>();
    check_argmax<std::uint8_t, px::nchw>();
    check_argmax<std::int64_t, px::nhwc>();
}

TEST_CASE("max_pool_with_winners", "[winners]") {
    check_with_winners<float, std::uint8_t, px::ndhwc>(also_large);
    check_with_winners<float, std::uint8_t, px::nchw>();
    check_with_winners<px::bfloat16, std::uint16_t, px::nhwc>();
    check_with_winners<std::int16_t, std::uint64_t, px::plain<2>>();
}

TEST_CASE("max_pool_grad_from_winners", "[winners]") {
    check_from_winners<float, std::uint8_t, px::ndhwc>(also_large);
    check_from_winners<float, std::uint8_t, px::nchw>();
    check_from_winners<px::half, std::uint16_t, px::nhwc>();
    check_from_winners<double, std::uint64_t, px::plain<2>>();
}
