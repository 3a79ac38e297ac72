// Times the window statistics on a 2048 x 2048 image, a 128^3 volume and a series of 100,000 samples, and the bridges
// to xtensor. Prints milliseconds as a table. window_statistics.py says what each row is compared with.
#include "expression_rows.hpp"

#include <poolx/xtensor.hpp>

namespace {

using namespace bench;
using image = px::plain<2>;

template <std::size_t S>
px::window<S> sliding(index_t size) {
    return {.size = size, .stride = 1, .padding = px::same};
}

struct range_of_values {
    [[maybe_unused]] static constexpr bool commutative = true;

    std::array<float, 2> identity() const { return {1e38F, -1e38F}; }
    template <class V>
    std::array<V, 2> lift(const V& x) const {
        return {x, x};
    }
    template <class V>
    std::array<V, 2> merge(const std::array<V, 2>& a, const std::array<V, 2>& b) const {
        return {px::choose(b[0] < a[0], b[0], a[0]), px::choose(a[1] < b[1], b[1], a[1])};
    }
};

/// Not written for vectors.
struct welford {
    struct state {
        float count, mean, squares;
    };
    state lift(float x) const { return {1, x, 0}; }
    state merge(const state& a, const state& b) const {
        const float count = a.count + b.count;
        const float moved = (b.mean - a.mean) * b.count / count;
        return {count, a.mean + moved, a.squares + b.squares + moved * (b.mean - a.mean) * a.count};
    }
    float finish(const state& a, index_t /*count*/) const { return std::sqrt(a.squares / a.count); }
};

struct largest_magnitude {
    [[maybe_unused]] static constexpr bool commutative = true;

    float identity() const { return 0; }
    template <class V>
    V lift(const V& x) const {
        return px::choose(x < V(0), -x, x);
    }
    template <class V>
    V merge(const V& a, const V& b) const {
        return px::choose(a < b, b, a);
    }
};

void statistics(const contest& rows) {
    const auto x = noise<float, image>({2048, 2048});
    const auto bytes = noise<std::uint8_t, image>(x.shape());
    const auto halves = noise<px::half, image>(x.shape());
    const auto volume = noise<float, px::plain<3>>({128, 128, 128});
    const auto series = noise<float, px::plain<1>>({100'000});
    const auto add = [&](const std::string& label, const auto& e, const auto& compared) {
        rows.row(label, [&] { return std::vector{assigning([&] { return e; }), assigning([&] { return compared; })}; });
    };
    const auto w = sliding<2>(5);

    rows.row("min_and_max", [&] {
        const work least = assigning([&] { return px::min_pool(x, w); });
        const work most = assigning([&] { return px::max_pool(x, w); });
        return std::vector<work>{assigning([&] { return px::pool(x, w, range_of_values{}); }),
                                 [=] { least(), most(); }};
    });
    add("welford_1000", px::pool(series, sliding<1>(1000), welford{}), px::pool(series, sliding<1>(30), welford{}));
    add("reducer_on_half", px::pool(halves, w, largest_magnitude{}), px::pool(x, w, largest_magnitude{}));
    add("var_15", px::var_pool(x, sliding<2>(15)), px::avg_pool(x, sliding<2>(15)));
    add("var_51", px::var_pool(x, sliding<2>(51)), px::avg_pool(x, sliding<2>(51)));
    add("var_1000", px::var_pool(series, sliding<1>(1000)), px::var_pool(series, sliding<1>(30)));
    for (const index_t size : {3, 5, 15}) {
        const std::string label = "median_" + std::to_string(size);
        add(label + "_uint8", px::median_pool(bytes, sliding<2>(size)), px::max_pool(bytes, sliding<2>(size)));
        add(label + "_float", px::median_pool(x, sliding<2>(size)), px::max_pool(x, sliding<2>(size)));
    }
    add("median_3x3x3", px::median_pool(volume, sliding<3>(3)), px::max_pool(volume, sliding<3>(3)));
    add("median_2x2x2", px::median_pool(volume, {.size = 2}), px::max_pool(volume, {.size = 2}));
    add("extend", px::avg_pool(px::extend(x, px::pad(2), px::border::reflect), {.size = 5, .stride = 1}),
        px::avg_pool(x, w));
    const px::window<2> halving{.size = 5, .stride = 2, .padding = px::pad(2)};
    add("pyr_down", px::weighted_avg_pool(x, halving, std::array{1, 4, 6, 4, 1}), px::avg_pool(x, halving));
    const auto labels = px::slice(bytes, {{0, 0}, {500, 500}});
    add("mode_9", px::mode_pool(labels, sliding<2>(9)), px::mode_pool(labels, sliding<2>(8)));
    add("mode_first", px::mode_pool(bytes, {.size = 2}, {.ignore = 0, .ties = px::ties::first}),
        px::mode_pool(bytes, {.size = 2}));
}

void bridges(const contest& rows) {
    const xt::xtensor<float, 2> a = px::to_xtensor(noise<float, image>({2048, 2048}));
    xt::xtensor<float, 2> out = a;
    const auto e = px::max_pool(px::view<image>(a), sliding<2>(5));
    rows.row("as_xexpression", [&] {
        return std::vector<work>{[&] { out = a - px::as_xexpression(e); }, [&] { out = a - px::to_xtensor(e); }};
    });
    rows.row("from_xexpression", [&] {
        const work evaluated_first = [&] {
            out = a * a + a;
            (void)px::eval(px::max_pool(px::view<image>(out), {.size = 2}));
        };
        return std::vector<work>{
            [&] { (void)px::eval(px::max_pool(px::from_xexpression<image>(a * a + a), {.size = 2})); },
            evaluated_first};
    });
}

} // namespace

int main(int argc, char** argv) try {
    const contest rows(argc > 1 ? argv[1] : "");
    std::puts("row\tpoolx\tcompared\tfloor");
    statistics(rows);
    bridges(rows);
} catch (const std::exception& failure) {
    std::fprintf(stderr, "poolx_window_statistics: %s\n", failure.what());
    return 1;
}
