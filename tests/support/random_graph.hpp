// Seeded random graphs, built through px::lazy, beside the reference's values and its own reverse pass. All values are
// small integers, so ties and kinks fall the same way in both.
#pragma once

#include "reference.hpp"

#include <poolx/poolx.hpp>

#include <catch2/catch_test_macros.hpp>

#include <functional>
#include <random>

namespace test {

/// `Lazy` holds floats in the layout nchw.
template <class Lazy>
class random_graph {
public:
    using array = reference::array<double>;
    using index = reference::index;

    random_graph(unsigned seed, const reference::extents& shape) : generator_(seed), shape_(shape) {}

    index between(index low, index high) {
        return low + static_cast<index>(generator_() % static_cast<unsigned>(high - low + 1));
    }

    array integers() {
        array made(shape_);
        for (double& value : made.values) value = static_cast<double>(between(-4, 4));
        return made;
    }

    void add_input(const Lazy& x, const array& values) { nodes_.push_back({x, values, array(shape_), {}}); }

    /// Adds an op on earlier nodes, most often recent ones.
    void grow() {
        const std::size_t a = pick();
        const std::size_t b = pick();
        switch (between(0, 7)) {
        case 0:
            return add_extreme(a, true);
        case 1:
            return add_extreme(a, false);
        case 2:
            return add_sums(a);
        case 3:
            return add_shift(a);
        case 4:
            return add_centred(a, b);
        case 5:
            return add_product(a, b);
        default:
            return add_difference(a, b);
        }
    }

    const Lazy& result() const { return nodes_.back().lazy; }
    const array& values() const { return nodes_.back().values; }

    /// The gradients by all nodes, of which the first are the inputs.
    void differentiate(const array& dy) {
        nodes_.back().gradient = dy;
        for (std::size_t i = nodes_.size(); i-- > 0;) {
            for (const double value : nodes_[i].gradient.values) largest_ = std::max(largest_, std::abs(value));
            if (nodes_[i].pull_back) nodes_[i].pull_back(nodes_[i].gradient);
        }
    }
    const array& gradient(std::size_t input) const { return nodes_[input].gradient; }

    /// Sums of floats are exact up to 2^24.
    bool agrees(const poolx::tensor<float, poolx::nchw>& found, const array& expected) const {
        const double tolerance = largest_ * static_cast<double>(expected.size()) < 0x1p24 ? 0 : largest_ * 1e-4;
        return std::equal(found.begin(), found.end(), expected.values.begin(), expected.values.end(),
                          [&](double a, double b) { return std::abs(a - b) <= tolerance; });
    }

private:
    struct node {
        Lazy lazy;
        array values;
        array gradient;
        std::function<void(const array& dy)> pull_back;
    };

    std::size_t pick() {
        const auto last = static_cast<index>(nodes_.size()) - 1;
        return static_cast<std::size_t>(between(between(0, 3) == 0 ? 0 : std::max<index>(last - 1, 0), last));
    }

    void add(const Lazy& lazy, const array& values, std::function<void(const array&)> pull_back) {
        nodes_.push_back({lazy, values, array(shape_), std::move(pull_back)});
    }
    void give(std::size_t to, const array& more) {
        nodes_[to].gradient = reference::map(std::plus<>{}, nodes_[to].gradient, more);
    }
    static array negated(const array& x) { return reference::map(std::negate<>{}, x); }

    std::pair<poolx::window<2>, reference::plan> window() {
        const index height = between(1, 4);
        const index width = between(1, 4);
        return {{.size = {height, width}, .stride = 1, .padding = poolx::same},
                *reference::place({{{height}, {width}}, reference::padding::same}, shape_)};
    }

    void add_extreme(std::size_t a, bool greatest) {
        const auto [w, plan] = window();
        const array x = greatest ? nodes_[a].values : negated(nodes_[a].values);
        const array maxima = reference::max_pool(x, plan);
        add(greatest ? Lazy(poolx::max_pool(nodes_[a].lazy, w)) : Lazy(poolx::min_pool(nodes_[a].lazy, w)),
            greatest ? maxima : negated(maxima),
            [=, this, p = plan](const array& dy) { give(a, reference::max_pool_grad(x, dy, p)); });
    }

    /// Keeps the values small.
    void add_clamped(const Lazy& lazy, const array& values, const std::function<void(const array&)>& pull_back) {
        add(poolx::clamp(lazy, -9, 9), reference::map([](double v) { return std::clamp(v, -9.0, 9.0); }, values),
            [=](const array& dy) {
                pull_back(reference::map([](double d, double v) { return std::abs(v) <= 9 ? d : 0; }, dy, values));
            });
    }

    void add_sums(std::size_t a) {
        const auto [w, plan] = window();
        add_clamped(poolx::sum_pool(nodes_[a].lazy, w), reference::sum_pool(nodes_[a].values, plan),
                    [=, this, p = plan](const array& dy) {
                        array dx(shape_);
                        reference::for_each_window(p, shape_, [&](const auto& taps, index o, index plane) {
                            for (const reference::tap& t : taps.taps) dx[plane + t.position] += dy[o];
                        });
                        give(a, dx);
                    });
    }

    /// Moves the rows up, and repeats the last.
    void add_shift(std::size_t a) {
        const index rows = between(0, shape_[2] - 1);
        const auto source = [=, this](index i) {
            return i + std::min(rows, shape_[2] - 1 - i / shape_[3] % shape_[2]) * shape_[3];
        };
        array moved(shape_);
        for (index i = 0; i < moved.size(); ++i) moved[i] = nodes_[a].values[source(i)];
        const auto lower =
            poolx::slice(nodes_[a].lazy, {{0, 0, rows, 0}, {shape_[0], shape_[1], shape_[2] - rows, shape_[3]}});
        add(poolx::extend(lower, poolx::pad(0, {rows, 0}), poolx::border::edge), moved, [=, this](const array& dy) {
            array dx(shape_);
            for (index i = 0; i < dx.size(); ++i) dx[source(i)] += dy[i];
            give(a, dx);
        });
    }

    /// a, less the maximum of each plane of b.
    void add_centred(std::size_t a, std::size_t b) {
        const reference::plan whole = reference::place_bins({1, 1}, shape_);
        const array maxima = reference::max_pool(nodes_[b].values, whole);
        const index plane = shape_[2] * shape_[3];
        array centred = nodes_[a].values;
        for (index i = 0; i < centred.size(); ++i) centred[i] -= maxima[i / plane];
        const Lazy& x = nodes_[a].lazy;
        add_clamped(
            x - poolx::broadcast(poolx::global_max_pool(nodes_[b].lazy), x.shape()), centred,
            [=, this](const array& dy) {
                give(a, dy);
                give(b, reference::max_pool_grad(nodes_[b].values, negated(reference::sum_pool(dy, whole)), whole));
            });
    }

    void add_product(std::size_t a, std::size_t b) {
        add_clamped(nodes_[a].lazy * nodes_[b].lazy,
                    reference::map(std::multiplies<>{}, nodes_[a].values, nodes_[b].values),
                    [=, this](const array& dy) {
                        give(a, reference::map(std::multiplies<>{}, dy, nodes_[b].values));
                        give(b, reference::map(std::multiplies<>{}, dy, nodes_[a].values));
                    });
    }

    void add_difference(std::size_t a, std::size_t b) {
        const array active = reference::relu(nodes_[b].values);
        add_clamped(nodes_[a].lazy - poolx::relu(nodes_[b].lazy),
                    reference::map(std::minus<>{}, nodes_[a].values, active), [=, this](const array& dy) {
                        give(a, dy);
                        give(b, reference::map([](double d, double v) { return v > 0 ? -d : 0; }, dy, active));
                    });
    }

    std::mt19937 generator_;
    reference::extents shape_;
    std::vector<node> nodes_;
    double largest_ = 0;
};

/// `Device` has `lazy`, `upload`, `download` and `executor(workspace_bytes)`.
template <class Device>
void check_random_graph(unsigned seed, const reference::extents& shape, int ops, poolx::index_t workspace_bytes) {
    namespace px = poolx;
    CAPTURE(seed, shape, ops, workspace_bytes);
    random_graph<typename Device::lazy> graph(seed, shape);
    const auto upload = [&](const reference::array<double>& values) {
        px::tensor<float, px::nchw> host({shape[0], shape[1], shape[2], shape[3]});
        std::transform(values.values.begin(), values.values.end(), host.begin(),
                       [](double v) { return static_cast<float>(v); });
        return Device::upload(host);
    };
    const reference::array<double> given[]{graph.integers(), graph.integers(), graph.integers()};
    const auto u = px::variable<0>(upload(given[0]));
    const auto v = px::variable<1>(upload(given[1]));
    const auto dy = upload(given[2]);
    graph.add_input(u, given[0]);
    graph.add_input(v, given[1]);
    for (int i = 0; i < ops; ++i) graph.grow();

    const auto executor = Device::executor(workspace_bytes);
    const auto agrees = [&](const auto& e, const auto& expected) {
        return graph.agrees(Device::download(px::eval(e, executor)), expected);
    };
    CHECK(agrees(graph.result(), graph.values()));
    auto y = dy;
    const auto tape = px::forward(y, graph.result(), executor);
    CHECK(agrees(y, graph.values()));

    graph.differentiate(given[2]);
    CHECK(agrees(px::grad(graph.result(), v, dy), graph.gradient(1)));
    auto du = dy;
    auto dv = dy;
    px::backward(tape, dy, px::into(u, du), px::add_into(v, dv));
    CHECK(agrees(du, graph.gradient(0)));
    CHECK(agrees(dv, reference::map(std::plus<>{}, given[2], graph.gradient(1))));
}

/// Small ones with many ops, and larger ones that outgrow their workspace.
template <class Device>
void check_random_graphs(unsigned count) {
    for (unsigned seed = 0; seed < count; ++seed) {
        const auto n = static_cast<reference::index>(seed);
        if (seed % 8 == 7) {
            check_random_graph<Device>(seed, {2, 2, 70 + n % 50, 90}, 5, 100'000);
        } else {
            check_random_graph<Device>(seed, {1 + n % 2, 1 + n % 3, 1 + n * 7 % 23, 1 + n * 5 % 19},
                                       1 + static_cast<int>(seed * 11 % 40), seed % 3 == 0 ? 2000 : 1 << 26);
        }
    }
}

} // namespace test
