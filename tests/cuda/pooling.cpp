#include "device_trial.hpp"

using namespace test;

namespace {

template <class T, class L>
void check_max(const kernel_names& wanted = {}) {
    on_device<T, L>(
        "max_pool",
        [](trial& t) {
            const auto x = make<T, L>(t, t.shape);
            expect(t, px::max_pool(x.view, t.window), reference::max_pool(x.values, t.window.plan));
        },
        wanted);
}

template <class T, class L>
void check_mean(const kernel_names& wanted = {}) {
    on_device<T, L>(
        "avg_pool",
        [](trial& t) {
            const auto x = make<T, L>(t, t.shape);
            const bool count_padding = t.one_in(2);
            const index_t rounding = t.between(0, 2);
            expect(
                t, px::avg_pool(x.view, t.window, {count_padding, static_cast<px::rounding>(rounding)}),
                reference::avg_pool(x.values, t.window.plan, count_padding, static_cast<reference::rounding>(rounding)),
                8);
        },
        wanted);
}

template <class L>
void check_bins() {
    on_device<float, L>("adaptive pooling", [](trial& t) {
        const bool global = t.one_in(3);
        extents bins;
        for (std::size_t axis = 2; axis < t.shape.size(); ++axis) {
            const index_t extent = t.shape[axis] = std::max<index_t>(t.shape[axis], 1);
            bins.push_back(global ? 1 : t.between(1, t.one_in(2) ? 7 : extent + 2));
        }
        t.note("bins", bins);
        const auto plan = reference::place_bins(bins, t.shape);
        const auto sides = to_shape<L::spatial_rank>(bins);
        const auto x = make<float, L>(t, t.shape);
        expect(t, global ? px::global_avg_pool(x.view) : px::adaptive_avg_pool(x.view, sides),
               reference::avg_pool(x.values, plan), 8);
        expect(t, global ? px::global_max_pool(x.view) : px::adaptive_max_pool(x.view, sides),
               reference::max_pool(x.values, plan));
    });
}

template <class T, class L>
void check_channel_sum() {
    on_device<T, L>("bias_add_grad", [](trial& t) {
        const auto dy = make<T, L>(t, t.shape);
        expect(t, px::bias_add_grad(dy.view), reference::bias_add_grad(dy.values),
               t.sum_of(dy.values.size() / std::max<index_t>(t.shape[1], 1)));
    });
}

} // namespace

TEST_CASE("max and min pooling") {
    check_max<float, px::nhwc>(
        {"tiles", "tiles of channel packets", "tiles of row packets", "blocks", "direct", "reduce", "reduce packets"});
    check_max<float, px::ncdhw>({"tiles", "tiles of row packets", "blocks", "direct", "reduce"});
    check_max<float, px::plain<4>>();
    check_max<px::bfloat16, px::nwc>({"tiles of channel packets"});
    on_device<double, px::ncw>("min_pool", [](trial& t) {
        const auto x = make<double, px::ncw>(t, t.shape);
        expect(t, px::min_pool(x.view, t.window), reference::min_pool(x.values, t.window.plan));
    });
}

TEST_CASE("means and sums") {
    check_mean<float, px::nhwc>({"tiles", "tiles of channel packets", "tiles of row packets", "blocks"});
    check_mean<float, px::ncdhw>();
    check_mean<px::half, px::ndhwc>({"tiles of channel packets"});
    check_mean<std::uint8_t, px::plain<3>>({"tiles of row packets"});
    check_mean<std::int64_t, px::nwc>();
    check_mean<std::int16_t, px::ncw>({"tiles of row packets"});
}

TEST_CASE("global and adaptive pooling") {
    check_bins<px::nhwc>();
    check_bins<px::ncdhw>();
}

TEST_CASE("channel sums") {
    check_channel_sum<float, px::nhwc>();
    check_channel_sum<float, px::ncdhw>();
}
