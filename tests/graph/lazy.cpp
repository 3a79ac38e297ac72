// Sharing, depth and lifetimes.
#include "support/cpu_device.hpp"
#include "support/random_graph.hpp"
#include "support/small.hpp"

#include <catch2/matchers/catch_matchers_string.hpp>

#include <pthread.h>

#include <atomic>

using namespace test;

namespace {

using series = px::lazy<float, px::plain<1>>;

const px::window<1> neighbours{.size = 3, .stride = 1, .padding = px::same};

struct counted_copy {
    std::atomic<px::index_t>* calls;

    float operator()(float x) const { return ++*calls, x; }
};

template <class X>
auto smoothed(const X& x) {
    return px::min_pool(x, neighbours) * 0.5F + x * 0.5F;
}

template <int Rounds, class X>
auto smoothed_in_types(const X& x) {
    if constexpr (Rounds == 0) {
        return x;
    } else {
        return smoothed(smoothed_in_types<Rounds - 1>(x));
    }
}

void on_a_small_stack(std::function<void()> work) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, std::size_t{512} << 10);
    const auto call = [](void* f) -> void* { return (*static_cast<std::function<void()>*>(f))(), nullptr; };
    pthread_t thread{};
    REQUIRE(pthread_create(&thread, &attributes, call, &work) == 0);
    pthread_join(thread, nullptr);
    pthread_attr_destroy(&attributes);
}

} // namespace

TEST_CASE("random graphs have the reference's values and gradients") { check_random_graphs<cpu_device>(48); }

TEST_CASE("a lazy is a value: empty at first, assigned, kept in vectors and read by elements") {
    series sum;
    CHECK(px::eval(sum).size() == 0);
    const auto x = row<float>({1, 5, 2});
    const std::vector<series> terms{x, x.view(), px::max_pool(x, neighbours), x * 2};
    sum = terms[0];
    for (std::size_t i = 1; i < terms.size(); ++i) sum = sum + terms[i];
    const series copy = sum;
    sum = -sum;
    CHECK(values(copy) == std::vector<float>{9, 25, 13});
    CHECK((sum(1) == -25 && px::max_pool(sum, neighbours)(2) == -13));
    STATIC_CHECK_FALSE(std::is_convertible_v<px::tensor<double, px::plain<1>>, series>);
    STATIC_CHECK_FALSE(std::is_convertible_v<px::tensor<float, px::plain<2>>, series>);
}

TEST_CASE("no depth overflows a small stack") {
    std::vector<float> found[3];
    on_a_small_stack([&] {
        const auto x = row<float>({4, 4, 4});
        const auto v = px::variable<0>(x);
        series image = v;
        for (int round = 0; round < 2000; ++round) image = smoothed(image);
        auto y = px::eval(image);
        auto dx = x;
        px::backward(px::forward(y, image), x, px::into(v, dx));
        found[0] = values(y);
        found[1] = values(dx);
        found[2] = values(px::grad(image, v, x));
    });
    CHECK(found[0] == std::vector<float>{4, 4, 4});
    // Ties go to the first tap, so all of dy drains to the left.
    CHECK(std::abs(found[1][0] - 12) + found[1][1] + found[1][2] < 1e-5);
    CHECK(found[2] == found[1]);
}

TEST_CASE("an expression that uses each result twice stays small in auto too") {
    const auto x = row<float>({0, 4096, 4096, 4096});
    const auto v = px::variable<0>(x);
    const auto typed = smoothed_in_types<12>(v);
    STATIC_CHECK(sizeof typed < 8192);
    series looped = v;
    for (int round = 0; round < 12; ++round) looped = smoothed(looped);
    // The binomial distribution's sums.
    CHECK(values(typed) == std::vector<float>{0, 1, 13, 79});
    CHECK(typed(3) == 79);
    CHECK(values(px::grad(typed, v, x)) == values(px::grad(looped, v, x)));
}

TEST_CASE("a node under a broadcast, or far apart in two slices, is made once") {
    const auto x = filled<float, px::nchw>({1, 2, 300, 300}, 3);
    std::atomic<px::index_t> calls = 0;
    const px::lazy<float, px::nchw> e = px::map(counted_copy{&calls}, x);
    CHECK(px::eval(e - px::broadcast(px::global_avg_pool(e), x.shape()))(0, 1, 7, 7) == 0);
    CHECK(calls.exchange(0) == x.size());
    const auto line = [&](px::index_t at) { return px::slice(e, {{0, 0, at, 0}, {1, 2, 1, 300}}); };
    CHECK(px::eval(line(0) + line(299))(0, 1, 0, 7) == 6);
    CHECK(calls == 2 * 2 * 300);
}

TEST_CASE("what a lazy hides is still checked") {
    auto x = row<float>({1, 2, 3});
    const auto v = px::variable<0>(x);
    const series cube = v * v * v;
    CHECK_THROWS_WITH(px::grad(px::grad(cube, v, x), v, x), Catch::Matchers::ContainsSubstring("first order only"));
    const series slope = px::grad(v * v * v, v, x);
    CHECK(values(px::grad(slope, v, x)) == std::vector<float>{6, 48, 162});
    CHECK_REFUSED("grad: mode_pool has no gradient rule", px::grad(series(px::mode_pool(v, neighbours)), v, x));
    CHECK_THROWS_WITH(px::grad(cube + px::variable<0>(px::eval(x)), v, x),
                      Catch::Matchers::ContainsSubstring("two tensors"));
    CHECK_THROWS_WITH(px::assign(x, series(px::max_pool(x, neighbours))),
                      Catch::Matchers::ContainsSubstring("overlaps"));
    px::assign(x, cube);
    CHECK(values(x) == std::vector<float>{1, 8, 27});

    const series pooled = px::max_pool(px::placed(x, {4}, {10}), neighbours);
    CHECK(px::input_region(pooled, {{5}, {2}}) == px::box<1>{{4}, {4}});
    CHECK(values(px::slice(pooled, {{5}, {1}})) == std::vector<float>{27});
    CHECK_THROWS_WITH(px::eval(pooled), Catch::Matchers::ContainsSubstring("the placed tile is at (4)"));
}

TEST_CASE("an expression keeps the elements of its tensors alive") {
    const auto of_a_local = [] {
        const auto local = row<float>({1, 2});
        return local * 2;
    };
    auto x = row<float>({5, 6});
    const auto of_the_old = of_a_local() + x + row<float>({10, 10});
    x(0) = 7;
    x = row<float>({0, 0, 0});
    CHECK(values(of_the_old) == std::vector<float>{19, 20});
    CHECK(values(px::channels(filled<float, px::nwc>({1, 1, 3}, 4), 1, 2)) == std::vector<float>{4, 4});
}

TEST_CASE("backward refuses a tape whose tensors poolx has written") {
    auto x = filled<float, px::nwc>({1, 2, 2}, 3);
    const auto v = px::variable<0>(px::channels(x, 0, 1));
    auto y = px::eval(v);
    auto dx = y;
    auto tape = px::forward(y, v * v);
    const auto backward = [&] { return refusal([&] { px::backward(tape, y, px::into(v, dx)); }); };
    px::assign(px::channels(x, 1, 1), y);
    CHECK(backward() == "no error");
    px::assign(px::view<px::plain<1>>(x.data() + 2, {1}), row<float>({5}));
    CHECK(backward() == "backward: a tensor that the tape reads has been written since forward; call forward again");
    px::forward(tape, y, v * v);
    CHECK(backward() == "no error");
    CHECK(values(dx) == std::vector<float>{54, 250});
}

TEST_CASE("a tape outlives the tensor that was assigned anew, and add_into adds") {
    auto x = row<float>({1, 2});
    const auto v = px::variable<0>(x);
    const auto unused = px::variable<1>(x);
    auto y = x;
    const auto tape = px::forward(y, v * v);
    x = row<float>({100, 100});
    auto other = x;
    for (int pass = 0; pass < 2; ++pass) px::backward(tape, y, px::add_into(v, x), px::add_into(unused, other));
    CHECK(values(x) == std::vector<float>{104, 132});
    CHECK(values(other) == std::vector<float>{100, 100});
}

TEST_CASE("gradients of more axes than the engine has") {
    auto x = filled<float, px::plain<9>>({2, 1, 1, 1, 1, 1, 1, 1, 2}, 1);
    x.data()[1] = 3;
    const auto v = px::variable<0>(x);
    const auto e = px::max_pool(v * v, {.size = {1, 1, 1, 1, 1, 1, 1, 1, 2}});
    auto y = px::eval(e);
    auto dx = x;
    px::backward(px::forward(y, e), y, px::into(v, dx));
    CHECK(values(dx) == std::vector<float>{0, 54, 2, 0});
    CHECK(values(px::grad(e, v, y)) == values(dx));
}

TEST_CASE("a long sum gives the same bits when the nodes behind it are stored in slabs") {
    const auto x = distinct<float, px::nhwc>({1, 300, 200, 64});
    const px::window<2> w{.size = 5, .stride = 1, .padding = px::same};
    const auto e = px::bias_add_grad(px::max_pool_grad(x, px::max_pool(x, w), w));
    const px::cpu in_slabs{.workspace_bytes = 4 << 20};
    CHECK(px::explain(e, in_slabs).find("Slabs") != std::string::npos);
    CHECK(values(px::eval(e, in_slabs)) == values(px::eval(e, {.workspace_bytes = 0})));
}
