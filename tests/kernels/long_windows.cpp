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

} // namespace

TEST_CASE("long windows over any number of channels", "[family]") {
    check_long_windows<float, true>();
    check_long_windows<float, false>();
    check_long_windows<std::uint8_t, true>();
}
