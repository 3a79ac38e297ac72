#include <poolx/xtensor.hpp>

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers.hpp>
#include <xtensor/containers/xadapt.hpp>
#include <xtensor/containers/xfixed.hpp>
#include <xtensor/core/xnoalias.hpp>
#include <xtensor/generators/xrandom.hpp>
#include <xtensor/misc/xmanipulation.hpp>
#include <xtensor/views/xstrided_view.hpp>
#include <xtensor/views/xview.hpp>

#include <atomic>
#include <numeric>
#include <thread>

namespace px = poolx;

namespace {

using image = px::plain<2>;

xt::xarray<int> counting(std::size_t rows, std::size_t columns) {
    auto a = xt::xarray<int>::from_shape({rows, columns});
    std::iota(a.data(), a.data() + a.size(), 0);
    return a;
}

template <class A>
void check_same_elements(A&& a) {
    const auto v = px::view<image>(std::forward<A>(a));
    REQUIRE(v.shape() == px::shape<2>{a.shape()[0], a.shape()[1]});
    REQUIRE(v.size() > 0);
    for (std::size_t y = 0; y < a.shape()[0]; ++y) {
        for (std::size_t x = 0; x < a.shape()[1]; ++x) CHECK(&v(y, x) == &a(y, x));
    }
}

auto pooled(const xt::xarray<int>& a) { return px::max_pool(px::view<image>(a), {.size = 2}); }

/// Unlike OpenMP's, these threads are clear to ThreadSanitizer.
void on_new_threads(int workers, const std::function<void(int)>& work) {
    std::vector<std::jthread> threads;
    for (int number = 0; number < workers; ++number) threads.emplace_back(work, number);
}

/// Gives the value that it had, after a pause in which another thread could draw the same.
struct ticket_machine {
    using result_type = std::uint32_t;
    static constexpr result_type min() { return 0; }
    static constexpr result_type max() { return ~result_type{0}; }

    result_type operator()() {
        const result_type drawn = next;
        if (drawn % 64 == 0) std::this_thread::yield();
        next = drawn + 1;
        return drawn;
    }

    result_type next = 0;
};

// The maxima of counting(4, 6).
const xt::xarray<int> maxima{{7, 9, 11}, {19, 21, 23}};

} // namespace

TEST_CASE("a view of an xtensor container or adaptor has the same addresses") {
    auto a = counting(4, 6);
    check_same_elements(a);
    check_same_elements(std::as_const(a));
    xt::xtensor<int, 2, xt::layout_type::column_major> columns = a;
    check_same_elements(columns);
    xt::xtensor_fixed<int, xt::xshape<2, 3>> fixed{};
    check_same_elements(fixed);
    check_same_elements(xt::adapt(a.data(), 24, xt::no_ownership(), std::array<std::size_t, 2>{3, 8}));
    static_assert(std::same_as<decltype(px::view<image>(std::as_const(a))), px::tensor_view<const int, image>>);
}

TEST_CASE("a view of an xtensor view follows its offset and strides") {
    auto a = counting(5, 7);
    check_same_elements(xt::view(a, xt::range(1, 4), xt::range(2, 7, 2)));
    check_same_elements(xt::view(a, xt::range(4, 0, -2), xt::all()));
    check_same_elements(xt::view(a, 3, xt::newaxis(), xt::all()));
    check_same_elements(xt::strided_view(a, {xt::range(2, 5), xt::range(6, 1, -1)}));
    check_same_elements(xt::transpose(a));
}

TEST_CASE("only arrays and views that hold one count as temporaries") {
    using px::detail::xtensor_owner;
    xt::xarray<int> a;
    STATIC_CHECK(xtensor_owner<xt::xarray<int>>);
    STATIC_CHECK(xtensor_owner<const xt::xtensor<int, 2>>);
    STATIC_CHECK(xtensor_owner<decltype(xt::view(counting(2, 2), xt::all()))>);
    STATIC_CHECK(xtensor_owner<decltype(xt::transpose(counting(2, 2)))>);
    STATIC_CHECK_FALSE(xtensor_owner<decltype(xt::view(a, xt::all()))>);
    STATIC_CHECK_FALSE(px::detail::xtensor_in_memory<decltype(a + a)>);
    STATIC_CHECK_FALSE(px::detail::xtensor_in_memory<decltype(xt::view(a, xt::keep(0, 2)))>);
}

TEST_CASE("an xtensor view is a destination, also with an axis of extent 1") {
    const auto a = counting(2, 6);
    xt::xarray<int> b{{0, 0, 0, 0, 0}, {0, 0, 0, 0, 0}};
    px::assign(px::view<image>(xt::view(b, xt::range(1, 2), xt::range(0, 5, 2))), pooled(a));
    CHECK(b == xt::xarray<int>{{0, 0, 0, 0, 0}, {7, 0, 9, 0, 11}});
}

TEST_CASE("an xarray of another rank is refused") {
    const auto a = counting(4, 6);
    CHECK_THROWS_WITH(px::view<px::nhwc>(a), "view: the array has rank 2 but the layout has rank 4");
}

TEST_CASE("to_xtensor evaluates") {
    const auto a = counting(4, 6);
    const xt::xtensor<int, 2> result = px::to_xtensor(pooled(a));
    CHECK(result == maxima);
    const auto empty = counting(0, 6);
    CHECK(px::to_xtensor(pooled(empty)).shape() == std::array<std::size_t, 2>{0, 3});
}

TEST_CASE("as_xexpression is lazy and composes") {
    auto a = counting(4, 6);
    const auto e = px::as_xexpression(pooled(a));
    CHECK(e == maxima);
    CHECK(xt::sum(e)() == 90);
    a(0, 0) = 50;
    CHECK(e(0, 0) == 50);
    CHECK(xt::xarray<int>(e + xt::xarray<int>{100, 200, 300}) == xt::xarray<int>{{150, 209, 311}, {119, 221, 323}});
    CHECK(xt::view(e, 1) == xt::xarray<int>{19, 21, 23});

    const auto row = counting(2, 6);
    CHECK(xt::xarray<int>(px::as_xexpression(pooled(row)) + maxima) == xt::xarray<int>{{14, 18, 22}, {26, 30, 34}});
}

TEST_CASE("as_xexpression may be assigned to the array that it reads") {
    auto a = counting(4, 6);
    SECTION("whole") {
        a = px::as_xexpression(pooled(a));
        CHECK(a == maxima);
    }
    SECTION("even under noalias") {
        xt::noalias(a) = px::as_xexpression(pooled(a));
        CHECK(a == maxima);
    }
    SECTION("inside a larger expression") {
        a = 1 + px::as_xexpression(pooled(a));
        CHECK(a == maxima + 1);
    }
    SECTION("into a part that is yet to be read") {
        auto corner = xt::view(a, xt::range(3, 1, -1), xt::range(3, 6));
        corner = px::as_xexpression(pooled(a));
        CHECK(corner == maxima);
    }
}

TEST_CASE("as_xexpression converts to another type and order") {
    const auto a = counting(4, 6);
    const xt::xtensor<double, 2, xt::layout_type::column_major> b = px::as_xexpression(pooled(a));
    CHECK(b == maxima);
}

TEST_CASE("an exception passes through an xtensor assignment") {
    auto a = counting(4, 6);
    const auto refuse = [](int) -> int { throw std::runtime_error("refused"); };
    CHECK_THROWS_WITH(a = px::as_xexpression(px::map(refuse, px::view<image>(a))), "refused");
    CHECK(a == counting(4, 6));
}

TEST_CASE("as_xexpression under noalias writes in place") {
    const auto a = counting(4, 6);
    auto out = counting(2, 3);
    const int* buffer = out.data();
    xt::noalias(out) = px::as_xexpression(pooled(a));
    CHECK(out.data() == buffer);
    CHECK(out == maxima);
    xt::noalias(out) =
        px::as_xexpression(px::min_pool(px::view<image>(out), {.size = 3, .stride = 1, .padding = px::same}));
    CHECK(out.data() == buffer);
    CHECK(out == xt::xarray<int>{{7, 7, 9}, {7, 7, 9}});
}

TEST_CASE("as_xexpression among dense arrays is evaluated once for each assignment") {
    auto a = counting(4, 6);
    std::atomic<int> calls = 0;
    const auto counted = [&calls](int x) { return ++calls, x; };
    const auto e = px::as_xexpression(px::max_pool(px::map(counted, px::view<image>(a)), {.size = 3, .stride = 1}));
    xt::xarray<int> out = xt::zeros<int>({2, 4});
    out += e;
    CHECK(calls == 24);
    a(0, 0) = 100;
    out = out - e;
    CHECK(out == xt::xarray<int>{{-86, 0, 0, 0}, {0, 0, 0, 0}});

    const auto refuse = [](int) -> int { throw std::runtime_error("refused"); };
    CHECK_THROWS_WITH(a += px::as_xexpression(px::map(refuse, px::view<image>(a))), "refused");
}

TEST_CASE("from_xexpression reads an unevaluated expression") {
    const auto a = counting(300, 400);
    const xt::xarray<int> row = xt::arange(400);
    const auto check = [](const auto& xe) {
        const xt::xarray<int> evaluated = xe;
        const auto e = px::max_pool(px::from_xexpression<image>(xe), {.size = 2});
        CHECK(px::to_xtensor(e) == px::to_xtensor(pooled(evaluated)));
        CHECK(e(3, 5) == pooled(evaluated)(3, 5));
    };
    check(a % 17 * 3 + a % 5);
    check(a % 17 - row);
    check(xt::transpose(a) % 11);
    const auto kept = px::from_xexpression<image>(a + 1);
    CHECK(kept(1, 2) == 403);
    CHECK_THROWS_WITH(px::from_xexpression<px::nhwc>(a + 1),
                      "from_xexpression: the array has rank 2 but the layout has rank 4");
}

TEST_CASE("threads that read an xtensor view find its strides worked out") {
    const auto a = counting(600, 400);
    const auto left = xt::view(a, xt::all(), xt::range(0, 300));
    const auto e = px::from_xexpression<image>(2 * (left + 1));
    // A view keeps all its lazy state in itself, so a write shows without a race.
    const auto bytes = [&] { return std::string(reinterpret_cast<const char*>(std::addressof(left)), sizeof left); };
    const std::string before = bytes();
    CHECK(px::eval(e, {.threads = 2, .parallel_for = on_new_threads})(599, 299) == 2 * a(599, 299) + 2);
    CHECK((bytes() == before));
}

TEST_CASE("threads take turns at xtensor's random engine") {
    ticket_machine engine;
    const auto noise = [&] { return px::from_xexpression<image>(xt::random::randint({600, 400}, 0, 256, engine)); };
    const auto e = noise() + noise();
    (void)px::eval(e, {.threads = 1});
    const auto draws = std::exchange(engine.next, 0);
    (void)px::eval(e, {.threads = 4, .parallel_for = on_new_threads});
    CHECK(engine.next == draws);
}

TEST_CASE("a destination that from_xexpression reads is refused") {
    auto a = counting(4, 6);
    const auto e = px::max_pool(px::from_xexpression<image>(2 * a), {.size = 1});
    CHECK_THROWS_AS(px::assign(px::view<image>(a), e), px::error);
}

TEST_CASE("a destination that a generator reads unseen is written only afterwards") {
    auto a = counting(600, 400);
    const auto swapped = xt::concatenate(xt::xtuple(xt::view(a, xt::range(300, 600)), xt::view(a, xt::range(0, 300))));
    const xt::xarray<int> expected = swapped;
    px::assign(px::view<image>(a), px::from_xexpression<image>(swapped));
    CHECK(a == expected);
}

TEST_CASE("a reshape_view of contiguous data is a view") {
    auto a = counting(4, 6);
    px::view<image>(xt::reshape_view(a, {3, 8}))(1, 1) = 100;
    CHECK(a(1, 3) == 100);
    auto columns = xt::view(a, xt::all(), xt::range(0, 3));
    CHECK_THROWS_WITH(px::view<image>(xt::reshape_view(columns, {2, 6})),
                      "view: the reshaped array is not contiguous in that order; assign it to an array first");
}
