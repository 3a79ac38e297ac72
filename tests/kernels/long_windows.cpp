#include "support/trial.hpp"

using namespace test;
using enum sizes;

namespace {

/// One window of hundreds of taps or more, with channels on both sides of each width at which the kernels change.
void make_window_long(trial& t) {
    const index_t channels =
        t.one_of({2, 3, 5, 16, 24, 48, 50, 96, 97, 192, 193, 256, 257, 513, 1024, 1025, 2049, 4096, 4097});
    const index_t taps = std::max<index_t>(t.between(70'000, 200'000) / channels, 260);
    const index_t width = t.one_in(2) ? taps : t.between(2, 90);
    t.shape = {channels < 1000 ? t.between(1, 2) : 1, channels, (taps + width - 1) / width, width};
    t.note("long shape", t.shape);
}

template <class T, bool Mean>
void check_long_windows() {
    for_trials<T, px::nhwc>(Mean ? "long means" : "long maxima", modest, [](trial& t) {
        if (!t.one_in(4)) return;
        make_window_long(t);
        const auto x = t.make<T, px::nhwc>(t.shape);
        const auto plan = reference::place_bins({1, 1}, t.shape);
        if constexpr (Mean) {
            // A chunk adds up to some thousand values in a row. Sums of small integers are exact all the same.
            const double magnitude = t.kind == content::noise ? 256 : 1;
            t.expect(px::global_avg_pool(x.view), reference::avg_pool(x.values, plan), magnitude);
        } else {
            t.expect(px::global_max_pool(x.view), reference::max_pool(x.values, plan));
        }
    });
}

/// Windows on both sides of the 32767 taps that one pass lists and that 16-bit lanes number.
template <class T, class L>
void check_long_winners() {
    for_trials<T, L>("winners of long windows", modest, [](trial& t) {
        if (!t.one_in(4)) return;
        const index_t cells = t.one_of({40, 300, 5000, 32'767, 32'768, 70'000});
        const index_t width = t.one_in(3) ? cells : t.between(4, 200);
        t.shape = {1, t.between(1, 3), (cells + width - 1) / width, width};
        t.note("long shape", t.shape);
        const extents bins = t.one_in(2) ? extents{1, 1} : extents{t.between(1, 3), t.between(1, 3)};
        t.note("bins", bins);
        const auto plan = reference::place_bins(bins, t.shape);

        // The first of many equal values would nearly always be among the first taps.
        auto values = t.make<T, L>(t.shape).values;
        const index_t rarity = t.one_of({1, cells / 20, cells / 2});
        for (auto& value : values.values) {
            if (!t.one_in(rarity)) value = -8;
        }
        const auto x = t.make<T, L>(values);
        if constexpr (std::is_integral_v<T>) {
            t.expect(px::argmax_pool(x.view, {.size = {t.shape[2], t.shape[3]}}),
                     reference::argmax_pool(x.values, reference::place_bins({1, 1}, t.shape)));
        } else {
            const auto dy = t.make<T, L>(reference::with_spatial(t.shape, bins));
            const auto v = px::variable<0>(x.view);
            t.expect(px::grad(px::adaptive_max_pool(v, to_shape<2>(bins)), v, dy.view),
                     reference::max_pool_grad(x.values, dy.values, plan), t.sum_of(9));
        }
    });
}

} // namespace

TEST_CASE("long windows over any number of channels", "[family]") {
    check_long_windows<float, true>();
    check_long_windows<float, false>();
    check_long_windows<std::uint8_t, true>();
}

TEST_CASE("winners of long windows", "[family]") {
    check_long_winners<float, px::nchw>();
    check_long_winners<px::half, px::nhwc>();
    check_long_winners<std::int8_t, px::nchw>();
}
