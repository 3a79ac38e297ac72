#include "device_trial.hpp"

using namespace test;

namespace {

template <class L>
void check_winners(const std::string& packets) {
    on_device<float, L>("winners",
                        [](trial& t) {
                            const auto& plan = t.window.plan;
                            const auto x = make<float, L>(t, t.shape);
                            const auto dy = make<float, L>(t, t.window.pooled(t.shape));
                            expect(t, px::argmax_pool(x.view, t.window), reference::argmax_pool(x.values, plan));
                            expect(t, px::max_pool_grad(x.view, dy.view, t.window),
                                   reference::max_pool_grad(x.values, dy.values, plan), t.sum_of(t.window.overlap()));

                            buffer y = t.allocate(type_of<float>(), layout_of<L>(), dy.values.shape, "output");
                            buffer winners =
                                t.allocate(type_of<std::uint32_t>(), layout_of<L>(), dy.values.shape, "output");
                            const px::cuda::executor executor = random_executor(t);
                            t.run({&y, &winners}, [&](const px::cpu& /*unused*/) {
                                const mirror maxima = mirror_of<float, L>(y);
                                const mirror taps = mirror_of<std::uint32_t, L>(winners);
                                px::max_pool_with_winners(maxima.view<float, L>(), taps.view<std::uint32_t, L>(),
                                                          x.view, t.window, executor);
                                maxima.copy_back();
                                taps.copy_back();
                            });
                            t.compare(y, reference::max_pool(x.values, plan));
                            t.compare(winners, reference::winners(x.values, plan));
                        },
                        {packets, "blocks", "direct"});
}

template <class T, class L>
void check_mean_gradient(const kernel_names& wanted = {}) {
    on_device<T, L>(
        "avg_pool_grad",
        [](trial& t) {
            const auto dy = make<T, L>(t, t.window.pooled(t.shape));
            const bool count_padding = t.one_in(2);
            expect(t, px::avg_pool_grad(shape_in<L>(t.shape), dy.view, t.window, {.count_padding = count_padding}),
                   reference::avg_pool_grad(dy.values, t.window.plan, count_padding),
                   8 * static_cast<double>(t.window.overlap()));
        },
        wanted);
}

using L = px::nhwc;

} // namespace

TEST_CASE("winners, and the gradient of a maximum") {
    check_winners<px::nhwc>("tiles of channel packets");
    check_winners<px::ncdhw>("tiles of row packets");
}

TEST_CASE("the gradient of a mean") {
    check_mean_gradient<float, px::nhwc>({"tiles", "tiles of channel packets", "blocks", "direct", "direct packets"});
    check_mean_gradient<float, px::ncdhw>({"tiles", "tiles of row packets", "blocks", "direct"});
    check_mean_gradient<px::half, px::nwc>();
}

TEST_CASE("second order and ties") {
    on_device<float, L>("second order", [](trial& t) {
        const auto& plan = t.window.plan;
        const auto x = make<float, L>(t, t.shape);
        const auto v = make<float, L>(t, t.shape);
        const auto dy = make<float, L>(t, t.window.pooled(t.shape));
        expect(t, px::max_pool_grad_grad(x.view, v.view, t.window),
               reference::max_pool_grad_grad(x.values, v.values, plan));
        expect(t, px::max_pool_grad(x.view, dy.view, t.window, px::all_ties{1.5}),
               reference::max_pool_grad_all_ties(x.values, dy.values, plan, 1.5), t.sum_of(t.window.overlap()));
    });
}

TEST_CASE("stored winners and indices, some of which name no tap") {
    on_device<float, L>(
        "stored winners",
        [](trial& t) {
            const auto& plan = t.window.plan;
            const auto dy = make<float, L>(t, t.window.pooled(t.shape));
            auto positions = reference::argmax_pool(t.make<float, L>(t.shape).values, plan);
            for (integer& position : positions.values)
                position += t.one_in(8) ? t.one_of({-100'000, -1, 1, 100'000}) : 0;
            const auto indices = make<index_t, L>(t, positions);
            expect(t, px::max_unpool(dy.view, indices.view, shape_in<L>(t.shape), t.window),
                   reference::max_unpool(dy.values, indices.values, plan));

            if (t.window.taps() > 256) return;
            const auto winners = make<std::uint8_t, L>(t, dy.values.shape);
            expect(t, px::max_pool_grad_from_winners(shape_in<L>(t.shape), winners.view, dy.view, t.window),
                   reference::max_pool_grad_from_winners(winners.values, dy.values, plan),
                   t.sum_of(t.window.overlap()));
        },
        {"tiles", "tiles of channel packets", "direct", "direct packets"});
}

TEST_CASE("the gradient of adaptive pooling") {
    on_device<float, L>("adaptive gradient", [](trial& t) {
        for (index_t& extent : t.shape) extent = std::max<index_t>(extent, 1);
        const extents bins = t.one_in(4) ? extents{1, 1} : extents{t.between(1, 7), t.between(1, 7)};
        t.note("bins", bins);
        const auto x = make<float, L>(t, t.shape);
        const auto dy = make<float, L>(t, reference::with_spatial(t.shape, bins));
        const auto v = px::variable<0>(x.view);
        expect(t, px::grad(px::adaptive_avg_pool(v, to_shape<2>(bins)), v, dy.view),
               reference::avg_pool_grad(dy.values, reference::place_bins(bins, t.shape)), 8 * 49);
        expect(t, px::grad(px::adaptive_max_pool(v, to_shape<2>(bins)), v, dy.view),
               reference::max_pool_grad(x.values, dy.values, reference::place_bins(bins, t.shape)), t.sum_of(49));
    });
}
