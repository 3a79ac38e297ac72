#include "support/trial.hpp"

using namespace test;
using enum sizes;

namespace {

/// Mostly fewer bins than cells, now and then more. An empty spatial axis is an error, so it gets a cell.
extents random_bins(trial& t, bool global) {
    extents bins;
    // One long axis has a kernel of its own.
    if (!global && t.one_in(5)) {
        std::fill(t.shape.begin() + 2, t.shape.end(), 1);
        t.shape[1] = std::min<index_t>(t.shape[1], 9);
        bins.assign(t.shape.size() - 2, 1);
        bins.back() = t.between(65, 400);
        t.shape.back() = t.between(40, 2000);
        t.note("instead, the shape", t.shape);
        t.note("bins", bins);
        return bins;
    }
    for (std::size_t axis = 2; axis < t.shape.size(); ++axis) {
        const index_t extent = t.shape[axis] = std::max<index_t>(t.shape[axis], 1);
        bins.push_back(global ? 1 : t.between(1, t.one_in(2) ? 7 : extent + 2));
    }
    t.note("bins", bins);
    return bins;
}

template <class T, class L>
void check_bin_means(bool global, sizes reach = modest) {
    for_trials<T, L>(global ? "global_avg_pool" : "adaptive_avg_pool", reach, [=](trial& t) {
        const extents bins = random_bins(t, global);
        const auto x = t.make<T, L>(t.shape);
        t.expect(global ? px::global_avg_pool(x.view) : px::adaptive_avg_pool(x.view, to_shape<L::spatial_rank>(bins)),
                 reference::avg_pool(x.values, reference::place_bins(bins, t.shape)), 8);
    });
}

template <class T, class L>
void check_bin_maxima(bool global, sizes reach = modest) {
    for_trials<T, L>(global ? "global_max_pool" : "adaptive_max_pool", reach, [=](trial& t) {
        const extents bins = random_bins(t, global);
        const auto x = t.make<T, L>(t.shape);
        t.expect(global ? px::global_max_pool(x.view) : px::adaptive_max_pool(x.view, to_shape<L::spatial_rank>(bins)),
                 reference::max_pool(x.values, reference::place_bins(bins, t.shape)));
    });
}

/// The gradient rules of adaptive pooling reach the transposed kernels with uneven bins.
template <class L>
void check_gradients() {
    for_trials<float, L>("gradients of adaptive pooling", modest, [](trial& t) {
        const extents bins = random_bins(t, t.one_in(5));
        const auto plan = reference::place_bins(bins, t.shape);
        const auto sides = to_shape<L::spatial_rank>(bins);
        const auto x = t.make<float, L>(t.shape);
        const auto dy = t.make<float, L>(reference::with_spatial(t.shape, bins));
        const auto v = px::variable<0>(x.view);
        const double magnitude = 8 * static_cast<double>(std::min<index_t>(reference::product(bins), 400));
        t.expect(px::grad(px::adaptive_avg_pool(v, sides), v, dy.view), reference::avg_pool_grad(dy.values, plan),
                 magnitude);
        t.expect(px::grad(px::adaptive_max_pool(v, sides), v, dy.view),
                 reference::max_pool_grad(x.values, dy.values, plan), magnitude);
    });
}

} // namespace

TEST_CASE("global pooling", "[family]") {
    check_bin_means<float, px::nhwc>(true, also_large);
    check_bin_means<float, px::ncdhw>(true, also_large);
    check_bin_means<std::uint8_t, px::plain<3>>(true, also_large);
    check_bin_means<px::half, px::nchw>(true);
    check_bin_maxima<float, px::ndhwc>(true);
    check_bin_maxima<float, px::nchw>(true, also_large);
}

TEST_CASE("adaptive pooling", "[family]") {
    check_bin_means<float, px::nhwc>(false, also_large);
    check_bin_means<float, px::ncdhw>(false);
    check_bin_means<std::uint8_t, px::plain<3>>(false);
    check_bin_means<px::half, px::nchw>(false);
    check_bin_maxima<float, px::ndhwc>(false);
    check_bin_maxima<float, px::nchw>(false, also_large);
}

TEST_CASE("gradients of adaptive pooling", "[family]") {
    check_gradients<px::nhwc>();
    check_gradients<px::nchw>();
}
