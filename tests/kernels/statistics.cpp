#include "support/trial.hpp"

using namespace test;
using enum sizes;

namespace {

template <class T, class L>
void check_variance(sizes reach = modest) {
    for_trials<T, L>("var_pool", reach, [](trial& t) {
        const index_t ddof = t.between(0, 2);
        t.note("ddof", {ddof});
        const auto x = t.make<T, L>(t.shape);
        t.expect(px::var_pool(x.view, t.window, {.ddof = ddof}), reference::var_pool(x.values, t.window.plan, ddof),
                 128);
    });
}

template <class T, class L>
void check_median(sizes reach = modest) {
    for_trials<T, L>("median_pool", reach, [](trial& t) {
        const auto x = t.make<T, L>(t.shape);
        t.expect(px::median_pool(x.view, t.window), reference::median_pool(x.values, t.window.plan));
    });
}

template <class T, class L>
void check_mode_options() {
    for_trials<T, L>("mode_pool with options", modest, [](trial& t) {
        t.kind = content::small;
        const bool ignores = !t.one_in(3);
        const bool first = t.one_in(2);
        t.note("ignores, first", {ignores, first});
        const auto x = t.make<T, L>(t.shape);
        const px::mode_options<T> options{ignores ? std::optional<T>(1) : std::nullopt,
                                          first ? px::ties::first : px::ties::smallest};
        t.expect(
            px::mode_pool(x.view, t.window, options),
            reference::mode_pool(x.values, t.window.plan, ignores ? std::optional<wide<T>>(1) : std::nullopt, first));
    });
}

template <class T, class L>
void check_weighted(sizes reach = modest) {
    for_trials<T, L>("weighted_avg_pool", reach, [](trial& t) {
        if (t.kind == content::special) t.kind = content::noise;
        const px::window<2> w = t.window;
        reference::weights lists(2);
        const index_t least = t.one_in(2) ? 1 : -3;
        for (std::size_t axis = 0; axis < 2; ++axis) {
            for (index_t j = 0; j < w.size[axis]; ++j)
                lists[axis].push_back(static_cast<double>(std::max<index_t>(t.between(least, 9), 0)));
        }
        const auto x = t.make<T, L>(t.shape);
        const auto v = px::variable<0>(x.view);
        const auto y = px::weighted_avg_pool(v, w, lists[0], lists[1]);
        const auto expected = reference::weighted_avg_pool(x.values, t.window.plan, lists);
        t.expect(y, expected, 8);
        const auto dy = t.make<T, L>(expected.shape);
        t.expect(px::grad(y, v, dy.view), reference::weighted_avg_pool_grad(dy.values, t.window.plan, lists), 256);
    });
}

template <class T, class L>
void check_extension(sizes reach = modest) {
    for_trials<T, L>("extend", reach, [](trial& t) {
        t.kind = content::small;
        constexpr std::array names{"edge", "reflect", "symmetric", "wrap", "constant"};
        const auto kind = static_cast<std::size_t>(reference::product(t.shape) == 0 ? 4 : t.between(0, 4));
        extents before;
        extents after;
        for (extents* side : {&before, &after}) {
            for (std::size_t s = 0; s < L::spatial_rank; ++s) side->push_back(t.between(0, t.one_in(4) ? 12 : 3));
            t.note(names[kind], *side);
        }
        const auto x = t.make<T, L>(t.shape);
        const auto v = px::variable<0>(x.view);
        const auto y = kind == 4 ? px::extend(v, px::pad(before, after), px::constant(3))
                                 : px::extend(v, px::pad(before, after), static_cast<px::border>(kind));
        const auto sources = reference::border_sources(t.shape, before, after, names[kind]);
        const auto grown =
            reference::map([&](index_t source) -> wide<T> { return source < 0 ? 3 : x.values[source]; }, sources);
        t.expect(y, grown);
        const sliding w = t.window_on(grown.shape);
        t.expect(px::max_pool(y, w), reference::max_pool(grown, w.plan));
        if (kind == 3) {
            // A computed operand, whose far end is made apart.
            t.expect(px::max_pool(px::extend(x.view + x.view, px::pad(before, after), px::border::wrap), w),
                     reference::max_pool(reference::map([](wide<T> value) { return 2 * value; }, grown), w.plan));
        }
        const auto dy = t.make<T, L>(grown.shape);
        reference::array<wide<T>> dx(t.shape);
        for (index_t i = 0; i < sources.size(); ++i) {
            if (sources[i] >= 0) dx[sources[i]] += dy.values[i];
        }
        t.expect(px::grad(y, v, dy.view), dx);
    });
}

/// The first value and the largest: a state of two parts, whose merge is not commutative.
struct first_and_largest_pair {
    std::array<float, 2> identity() const { return {100, -100}; }
    template <class V>
    std::array<V, 2> lift(const V& x) const {
        return {x, x};
    }
    template <class V>
    std::array<V, 2> merge(const std::array<V, 2>& a, const std::array<V, 2>& b) const {
        return {px::choose(a[0] == V(100), b[0], a[0]), px::choose(a[1] < b[1], b[1], a[1])};
    }
};

struct first_and_largest : first_and_largest_pair {
    template <class V>
    V finish(const std::array<V, 2>& a, px::index_t count) const {
        return a[1] - a[0] + V(static_cast<float>(count % 2));
    }
};

/// The first value, the last and their count: so many parts that long windows are scanned.
struct ends {
    std::array<float, 3> identity() const { return {}; }
    template <class V>
    std::array<V, 3> lift(const V& x) const {
        return {x, x, V(1)};
    }
    template <class V>
    std::array<V, 3> merge(const std::array<V, 3>& a, const std::array<V, 3>& b) const {
        return {px::choose(a[2] == V(0), b[0], a[0]), px::choose(b[2] == V(0), a[1], b[1]), a[2] + b[2]};
    }
    float finish(const std::array<float, 3>& a, px::index_t /*count*/) const { return a[0] + 20 * a[1] + 400 * a[2]; }
};

template <class T, class L>
void check_array_state(sizes reach = modest) {
    for_trials<T, L>("pool, first_and_largest", reach, [](trial& t) {
        t.kind = content::small;
        const auto x = t.make<T, L>(t.shape);
        t.expect(px::pool(x.view, t.window, first_and_largest{}),
                 reference::reduce(x.values, t.window.plan, [](const auto& values, const auto&) {
                     return *std::max_element(values.begin(), values.end()) - values[0] +
                            static_cast<double>(values.size() % 2);
                 }));
    });
}

} // namespace

TEST_CASE("var_pool", "[statistics]") {
    check_variance<float, px::nchw>(also_large);
    check_variance<px::half, px::nhwc>();
    check_variance<float, px::plain<1>>();
}

TEST_CASE("long windows of several parts", "[statistics]") {
    check_variance<float, px::nchw>(long_overlaps);
    check_variance<px::half, px::nhwc>(long_overlaps);
    // The outer axis is scanned last here, and its clipped windows have divisors of their own.
    px::tensor<float, px::nhwc> stripes({1, 14, 18, 31});
    for (index_t i = 0; i < stripes.size(); ++i) stripes.data()[i] = static_cast<float>(i / 31 / 18 % 2);
    const auto spread = px::eval(px::var_pool(stripes, {.size = {12, 6}, .stride = {2, 8}, .padding = px::same}));
    CHECK(std::abs(spread(0, 0, 1, 0) - 12.0F / 49) < 1e-6F);
    for_trials<float, px::nchw>("pool, ends", long_overlaps, [](trial& t) {
        t.kind = content::small;
        const auto x = t.make<float, px::nchw>(t.shape);
        t.expect(px::pool(x.view, t.window, ends{}),
                 reference::reduce(x.values, t.window.plan, [](const auto& values, const auto&) {
                     return values.front() + 20 * values.back() + 400 * static_cast<double>(values.size());
                 }));
    });
}

TEST_CASE("median_pool", "[statistics]") {
    check_median<float, px::plain<2>>(long_overlaps);
    check_median<float, px::plain<2>>(also_large);
    check_median<std::uint8_t, px::plain<3>>();
    check_median<std::int8_t, px::nhwc>();
    check_median<px::half, px::ncw>();
    check_median<std::uint64_t, px::nchw>();
}

TEST_CASE("mode_pool with options", "[statistics]") {
    check_mode_options<std::uint32_t, px::plain<3>>();
    check_mode_options<std::int8_t, px::nhwc>();
    check_mode_options<float, px::nchw>();
}

TEST_CASE("weighted_avg_pool and its gradient", "[statistics]") {
    check_weighted<float, px::nchw>(also_large);
    check_weighted<float, px::nhwc>();
    check_weighted<float, px::nchw>(long_overlaps);
}

TEST_CASE("extend, a pool of it, and its gradient", "[statistics]") {
    check_extension<float, px::nchw>(also_large);
    check_extension<float, px::ndhwc>();
}

TEST_CASE("a reducer whose state is an array", "[statistics]") {
    check_array_state<float, px::nchw>(also_large);
    check_array_state<px::half, px::nhwc>();
}

TEST_CASE("without a finish, the array is the result", "[statistics]") {
    for (const index_t length : {2, 8, 17, 100}) {
        px::tensor<float, px::plain<1>> x({length});
        for (index_t i = 0; i < length; ++i) x(i) = static_cast<float>(i * 7 % 11);
        const auto y = px::eval(px::pool(x, {.size = 2, .stride = 1}, first_and_largest_pair{}));
        for (index_t i = 0; i + 1 < length; ++i) CHECK(y(i) == std::array{x(i), std::max(x(i), x(i + 1))});
    }
}
