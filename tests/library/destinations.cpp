#include "support/small.hpp"

#include <numeric>
#include <random>
#include <set>

using namespace test;

namespace {

using line = px::plain<1>;
using image = px::plain<2>;

/// Cells that a refused call must leave as they are.
struct guarded {
    std::vector<float> cells = counting();
    float* data = cells.data();

    static std::vector<float> counting() {
        std::vector<float> result(64);
        std::iota(result.begin(), result.end(), 0.0F);
        return result;
    }
    bool untouched() const { return cells == counting(); }
};

std::string overlap_with(const std::string& shape) {
    return "assign: the destination overlaps an operand of shape " + shape +
           "; only an element-wise op may work exactly in place";
}

} // namespace

TEST_CASE("a destination of the wrong shape is refused") {
    guarded memory;
    const px::tensor<float, image> x({4, 6});
    CHECK_REFUSED("assign: the destination has the shape (3, 2) but must have (2, 3)",
                  px::assign(px::view<image>(memory.data, {3, 2}), px::max_pool(x, {.size = 2})));
    CHECK(memory.untouched());
}

TEST_CASE("a destination that overlaps itself is refused") {
    guarded memory;
    const px::tensor<float, image> x({2, 3});
    CHECK_REFUSED("assign: the destination overlaps itself: it has the strides (0, 1) on the shape (2, 3)",
                  px::assign(px::view<image>(memory.data, {2, 3}, {0, 1}), x));
    CHECK_REFUSED("assign: the destination overlaps itself: it has the strides (2, 1) on the shape (2, 3)",
                  px::assign(px::view<image>(memory.data, {2, 3}, {2, 1}), x));
    CHECK(memory.untouched());
}

TEST_CASE("a destination that overlaps an operand is refused") {
    guarded memory;
    const auto x = px::view<line>(memory.data, {8});
    CHECK_REFUSED(overlap_with("(8)"), px::assign(x, px::max_pool(x, {.size = 3, .stride = 1, .padding = px::same})));
    CHECK_REFUSED(overlap_with("(8)"), px::assign(px::view<line>(memory.data + 7, {8}), px::relu(x)));
    CHECK_REFUSED(overlap_with("(8)"), px::assign(px::view<line>(memory.data + 7, {8}, {-1}), px::relu(x)));
    const auto matrix = px::view<px::nwc>(memory.data, {1, 4, 2});
    CHECK_REFUSED(overlap_with("(2)"), px::assign(matrix, px::bias_add(matrix, std::span(memory.data, 2))));
    CHECK(memory.untouched());
}

TEST_CASE("element-wise ops work exactly in place") {
    auto x = filled<float, px::nwc>({2, 5001, 3}, 3);
    const std::vector<float> b(3, 1);
    px::assign(x, px::relu(px::bias_add(x, b)) * x + x);
    CHECK(std::count(x.begin(), x.end(), 15.0F) == x.size());
}

TEST_CASE("overlap is exact on random strides") {
    std::mt19937 random(1);
    const auto between = [&](int low, int high) {
        return low + static_cast<int>(random() % static_cast<unsigned>(high - low + 1));
    };
    std::vector<float> cells(400);
    int accepted = 0;
    for (int trial = 0; trial < 4000; ++trial) {
        const px::shape<2> shape{between(1, 4), between(1, 4)};
        const auto draw = [&] {
            return px::view<image>(cells.data() + between(190, 210), shape, {between(-9, 9), between(-9, 9)});
        };
        const auto from = draw();
        const auto to = draw();
        std::set<const float*> read;
        std::set<const float*> written;
        bool in_place = true;
        for (int i = 0; i < shape[0]; ++i) {
            for (int j = 0; j < shape[1]; ++j) {
                read.insert(&from(i, j));
                written.insert(&to(i, j));
                in_place = in_place && &from(i, j) == &to(i, j);
            }
        }
        const bool apart =
            std::none_of(read.begin(), read.end(), [&](const float* cell) { return written.contains(cell); });
        const bool legal = std::ssize(written) == to.size() && (apart || in_place);
        CAPTURE(shape, from.strides(), to.strides(), to.data() - from.data());
        REQUIRE((refusal([&] { px::assign(to, px::relu(from)); }) == "no error") == legal);
        accepted += legal;
    }
    CHECK((accepted > 1000 && accepted < 3000));
}

TEST_CASE("max_pool_with_winners checks both results before it writes either") {
    guarded memory;
    const px::tensor<float, line> x({514});
    const auto y = px::view<line>(memory.data, {2});
    auto winners = filled<std::uint8_t, line>({2}, 9);
    CHECK_REFUSED("max_pool_with_winners: winners of 8 bits are too narrow for a window of 257 taps",
                  px::max_pool_with_winners(y, winners, x, {.size = 257}));
    CHECK_REFUSED("max_pool_with_winners: winners has the shape (1) but must have (2)",
                  px::max_pool_with_winners(y, px::view<line>(winners.data(), {1}), x, {.size = 256}));
    CHECK_REFUSED("max_pool_with_winners: winners overlaps y",
                  px::max_pool_with_winners(y, px::view<line>(reinterpret_cast<std::uint8_t*>(memory.data), {2}), x,
                                            {.size = 256}));
    CHECK(memory.untouched());
    CHECK(winners(0) == 9);
    px::max_pool_with_winners(y, winners, x, {.size = 256});
    CHECK(winners(0) == 0);
}

TEST_CASE("an empty batch is no error") {
    const px::tensor<float, px::nwc> x({0, 4, 2});
    CHECK(px::eval(px::max_pool(x, {.size = 2})).shape() == px::shape<3>{0, 2, 2});
    CHECK(values(px::bias_add_grad(x)) == std::vector<float>{0, 0});
}

TEST_CASE("input_region reports on a placeholder, wherever it stands") {
    const auto skip = filled<float, px::plain<1>>({50}, 1);
    const auto pooled = px::max_pool(px::placeholder<float, px::plain<1>>({100}), {.size = 2});
    CHECK(px::input_region(pooled + skip, {{10}, {5}}) == px::box<1>{{20}, {10}});
    CHECK(px::input_region(skip + pooled, {{10}, {5}}) == px::box<1>{{20}, {10}});
}

TEST_CASE("input_region follows a chain, and a tile that is too small is refused") {
    const auto chain = [](const auto& x) {
        return px::max_pool(px::max_pool(x, {.size = 3, .stride = 1, .padding = px::same}), {.size = 2});
    };
    const auto whole = chain(px::placeholder<float, line>({100}));
    CHECK(px::input_region(whole, {{10}, {5}}) == px::box<1>{{19}, {12}});
    CHECK(px::input_region(whole, {{0}, {5}}) == px::box<1>{{0}, {11}});
    CHECK(px::input_region(whole, {{7}, {0}}).extents[0] == 0);
    CHECK_REFUSED("slice: the box at (48) with extents (3) is not inside the shape (50)",
                  px::slice(whole, {{48}, {3}}));
    CHECK_REFUSED("input_region: the box at (-1) with extents (3) is not inside the shape (50)",
                  px::input_region(whole, {{-1}, {3}}));

    guarded memory;
    const px::tensor<float, line> tile({11});
    CHECK_REFUSED("placed: the box at (95) with extents (11) is not inside the shape (100)",
                  px::placed(tile, {95}, {100}));
    CHECK_REFUSED(
        "assign: the result reads the box at (19) with extents (12), but the placed tile is at (19) with extents (11)",
        px::assign(px::view<line>(memory.data, {5}), px::slice(chain(px::placed(tile, {19}, {100})), {{10}, {5}})));
    CHECK(memory.untouched());
}
