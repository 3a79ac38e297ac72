#include "support/trial.hpp"

using namespace test;
using enum sizes;

namespace {

/// Generic, with an identity: it is given vectors.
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

/// Associative but not commutative, so the order of the taps shows.
struct first_positive {
    float identity() const { return 0; }
    template <class V>
    V lift(const V& x) const {
        return px::choose(V(0) < x, x, V(0));
    }
    template <class V>
    V merge(const V& a, const V& b) const {
        return px::choose(V(0) < a, a, b);
    }
};

/// Has a state and a result of its own, is not commutative either, and uses the count.
struct rise_per_tap {
    struct ends {
        std::int32_t first;
        std::int32_t last;
    };
    ends lift(std::int16_t x) const { return {x, x}; }
    ends merge(const ends& a, const ends& b) const { return {a.first, b.last}; }
    double finish(const ends& e, px::index_t count) const { return (e.last - e.first) / static_cast<double>(count); }
};

template <class T, class L, class Reducer, class Naive>
void check_reducer(const char* name, sizes reach, Reducer reducer, Naive naive) {
    for_trials<T, L>(name, reach, [&](trial& t) {
        if (t.kind == content::special) t.kind = content::small;
        const auto x = t.make<T, L>(t.shape);
        t.expect(
            px::pool(x.view, t.window, reducer),
            reference::reduce(x.values, t.window.plan, [&](const auto& values, const auto&) { return naive(values); }));
    });
}

} // namespace

TEST_CASE("a generic reducer", "[reducer]") {
    const auto naive = [](const std::vector<double>& values) {
        return std::max(*std::max_element(values.begin(), values.end()),
                        -*std::min_element(values.begin(), values.end()));
    };
    check_reducer<float, px::nhwc>("pool, largest_magnitude", also_large, largest_magnitude{}, naive);
    check_reducer<float, px::nchw>("pool, largest_magnitude", modest, largest_magnitude{}, naive);
    check_reducer<px::half, px::plain<2>>("pool, largest_magnitude", modest, largest_magnitude{}, naive);
}

TEST_CASE("a reducer that is not commutative gets its taps in row-major order", "[reducer]") {
    const auto naive = [](const std::vector<double>& values) {
        const auto found = std::find_if(values.begin(), values.end(), [](double value) { return value > 0; });
        return found == values.end() ? 0 : *found;
    };
    check_reducer<float, px::ndhwc>("pool, first_positive", modest, first_positive{}, naive);
    check_reducer<float, px::nchw>("pool, first_positive", also_large, first_positive{}, naive);
}

TEST_CASE("a reducer with a state of its own", "[reducer]") {
    check_reducer<std::int16_t, px::nhwc>(
        "pool, rise_per_tap", modest, rise_per_tap{}, [](const std::vector<integer>& values) {
            return static_cast<double>(values.back() - values.front()) / static_cast<double>(values.size());
        });
}
