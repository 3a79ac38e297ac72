#include "device_trial.hpp"
#include "support/filter_trials.hpp"

using namespace test;

namespace {

struct device {
    template <class T, class L>
    static auto make(trial& t, const extents& shape) {
        return test::make<T, L>(t, shape);
    }
    static void expect(trial& t, const auto& e, const auto& expected, double magnitude) {
        test::expect(t, e, expected, magnitude);
    }
};

} // namespace

TEST_CASE("resizing and concatenation on the device") {
    on_device<float, px::nhwc>("resize", try_resize<device, float, px::nhwc>, {"resize"});
    on_device<float, px::nhwc>("concat_channels", try_concat<device, px::nhwc>);
}

TEST_CASE("quantiles and footprints on the device") {
    using volume = px::plain<3>;
    const auto quantiles = [](trial& t) {
        if (t.one_in(2)) return try_quantile<device, std::int8_t, volume>(t, t.window);
        if (const auto w = take_footprint<volume>(t)) try_quantile<device, std::int8_t, volume>(t, *w);
    };
    on_device<std::int8_t, volume>("quantile_pool", quantiles, {"select", "scan", "footprint"});
    on_device<float, px::nhwc>("footprint", try_masked_pools<device, float, px::nhwc>, {"footprint"});
    on_device<float, px::nhwc>("footprint's gradients", try_masked_gradients<device, px::nhwc>, {"footprint"});
}

TEST_CASE("correlation on the device") {
    on_device<float, px::nhwc>("correlate", try_correlate<device, px::nhwc>, {"tiles", "blocks"});
}
