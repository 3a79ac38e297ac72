#include "support/small.hpp"

#include <sys/mman.h>

#include <sstream>

using namespace test;

static_assert(std::is_same_v<px::index_t, std::int64_t>);
static_assert(std::is_trivially_copyable_v<px::tensor_view<const float, px::ndhwc>>);
static_assert(std::is_base_of_v<std::invalid_argument, px::error>);
static_assert(px::channels_last<0>::rank == 2 && px::ncdhw::rank == 5 && px::plain<3>::rank == 3);

TEST_CASE("a shape compares, indexes and prints") {
    const px::shape<3> shape{2, 3, 4};
    CHECK(shape == px::shape<3>(std::array<px::index_t, 3>{2, 3, 4}));
    CHECK(shape != px::shape<3>{2, 4, 3});
    CHECK(shape[2] == 4);
    std::ostringstream out;
    out << shape;
    CHECK(out.str() == "(2, 3, 4)");
}

TEST_CASE("a tensor is zeroed, aligned and row-major, and copies are deep") {
    px::tensor<int, px::nwc> x({2, 3, 4});
    CHECK(std::count(x.begin(), x.end(), 0) == 24);
    CHECK(reinterpret_cast<std::uintptr_t>(x.data()) % 64 == 0);
    x(1, 2, 1) = 7;
    CHECK(x.data()[21] == 7);

    auto copy = x;
    copy(1, 2, 1) = 8;
    CHECK(x(1, 2, 1) == 7);
    const int* const memory = copy.data();
    x = std::move(copy);
    CHECK(x.data() == memory);
    CHECK(px::tensor<int, px::plain<1>>({64}).size() == 64);
}

TEST_CASE("a view follows its strides") {
    const int cells[] = {0, 1, 2, 3, 4, 5};
    CHECK(values(px::view<px::plain<2>>(cells, {2, 3})) == std::vector{0, 1, 2, 3, 4, 5});
    CHECK(values(px::view<px::plain<2>>(cells, {3, 2}, {1, 3})) == std::vector{0, 3, 1, 4, 2, 5});
    CHECK(values(px::view<px::plain<2>>(cells + 5, {2, 2}, {-3, -2})) == std::vector{5, 3, 2, 0});
    CHECK(values(px::view<px::plain<2>>(cells, {2, 2}, std::array<px::index_t, 2>{0, 1})) == std::vector{0, 1, 0, 1});
}

TEST_CASE("strides are ignored on an axis of extent 1 and in an empty view") {
    constexpr auto wild = std::numeric_limits<px::index_t>::min();
    const float cells[] = {1, 4, 2, 3};
    float out[2] = {};
    px::assign(px::view<px::nwc>(out, {1, 2, 1}, {0, 1, wild}),
               px::max_pool(px::view<px::nwc>(cells, {1, 4, 1}, {wild, 1, 0}), {.size = 2}));
    CHECK((out[0] == 4 && out[1] == 3));

    const auto empty = px::view<px::nwc>(static_cast<float*>(nullptr), {0, 4, 3}, {wild, wild, wild});
    CHECK(px::eval(px::max_pool(empty, {.size = 2})).shape() == px::shape<3>{0, 2, 3});
}

TEST_CASE("offsets have 64 bits") {
    constexpr px::index_t far = (px::index_t{1} << 32) + 4096;
    constexpr auto bytes = static_cast<std::size_t>(far + 4096);
    void* pages = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (pages == MAP_FAILED) SKIP("4 GiB of address space are not available");
    auto* cells = static_cast<std::uint8_t*>(pages);
    cells[1] = 5;
    cells[far] = 9;
    px::assign(px::view<px::plain<2>>(cells + 100, {2, 1}, {far, 1}),
               px::max_pool(px::view<px::plain<2>>(cells, {2, 2}, {far, 1}), {.size = {1, 2}}));
    CHECK(cells[100] == 5);
    CHECK(cells[far + 100] == 9);
    munmap(pages, bytes);
}

TEST_CASE("an expression borrows tensors and vectors, and copies views and sub-expressions") {
    px::tensor<float, px::nwc> x({1, 4, 1});
    std::vector<float> b{0};
    const auto build = [&] {
        const auto borrowed = px::view<px::nwc>(x.data(), x.shape());
        const auto biased = px::bias_add(borrowed, b);
        return px::max_pool(biased, {.size = 2});
    };
    const auto e = build();
    x(0, 3, 0) = 5;
    b[0] = 1;
    CHECK(e.shape() == px::shape<3>{1, 2, 1});
    CHECK(e(0, 1, 0) == 6);
    CHECK(values(e) == std::vector<float>{1, 6});
    CHECK(values(px::max_pool(px::bias_add(x, std::span(b)), {.size = 2})) == std::vector<float>{1, 6});
}

TEST_CASE("eager calls accept temporaries") {
    CHECK(px::eval(row<float>({1, 2}))(1) == 2);
    px::tensor<float, px::plain<1>> y({1});
    px::tensor<std::uint8_t, px::plain<1>> winners({1});
    px::max_pool_with_winners(y, winners, row<float>({1, 2}), {.size = 2});
    CHECK((y(0) == 2 && winners(0) == 1));
}

TEST_CASE("scalars convert to the tensor's type, and integers wrap") {
    const auto x = row<std::int32_t>({INT32_MIN, INT32_MAX, 0, 7});
    CHECK(values(x + 1) == std::vector{INT32_MIN + 1, INT32_MIN, 1, 8});
    CHECK(values(x / -1) == std::vector{INT32_MIN, -INT32_MAX, 0, -7});
    CHECK(values(21 / x) == std::vector{0, 0, 0, 3});
    const auto real = row<float>({1, 2});
    CHECK(values(1 - real * 0.25) == std::vector<float>{0.75, 0.5});
}

TEST_CASE("result types") {
    const px::tensor_view<const std::int8_t, px::plain<1>> small;
    const px::tensor_view<std::uint16_t, px::plain<1>> medium;
    STATIC_CHECK(std::is_same_v<decltype(px::sum_pool(small, {}))::value_type, std::int64_t>);
    STATIC_CHECK(std::is_same_v<decltype(px::sum_pool(medium, {}))::value_type, std::uint64_t>);
    STATIC_CHECK(std::is_same_v<decltype(px::avg_pool(small, {}))::value_type, std::int8_t>);
    STATIC_CHECK(std::is_same_v<decltype(px::argmax_pool(small, {}))::value_type, px::index_t>);
    STATIC_CHECK(std::is_same_v<decltype(small + small)::value_type, std::int8_t>);
    STATIC_CHECK(std::is_same_v<decltype(px::map(std::less{}, small, medium))::value_type, bool>);
}
