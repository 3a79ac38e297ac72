#include "options.hpp"
#include "plain_loop.hpp"
#include "pooling.hpp"
#include "tiling.hpp"

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include <cmath>
#include <vector>

using Catch::Matchers::ContainsSubstring;
using namespace pyramid;

TEST_CASE("tiles keep to the budget and the grain, and cover each element once") {
    const index_t budget = GENERATE(1, 4, 7, 20, 35, 80, 1000);
    const shape whole{1, 1, 3, 5, 7};
    const tiling tiles(whole, {1, 1, 1, 2, 2}, budget);
    std::vector<int> visits(105);
    for (index_t number = 0; number < tiles.size(); ++number) {
        const box part = tiles[number];
        CHECK(volume(part.extents) <= std::max<index_t>(budget, 4));
        CHECK((part.origin[3] | part.origin[4]) % 2 == 0);
        const shape strides = row_major_strides(whole);
        shape cell;
        do {
            ++visits.at(static_cast<std::size_t>(offset_of(part.origin, strides) + offset_of(cell, strides)));
        } while (advance(cell, part.extents));
    }
    CHECK(visits == std::vector<int>(105, 1));
}

TEST_CASE("each method gives the blocks that are listed here") {
    const std::int16_t image[] = {1, 2, -3, 2, 5, -4, 7, 8, 9};
    const tile input{int16, {1, 1, 1, 3, 3}, image};
    using blocks = std::array<std::int16_t, 4>;
    const auto [how, expected] = GENERATE(table<method, blocks>({{method::mean, {2, -4, 8, 9}},
                                                                 {method::max, {5, -3, 8, 9}},
                                                                 {method::min, {1, -4, 7, 9}},
                                                                 {method::mode, {2, -3, 7, 9}},
                                                                 {method::median, {2, -4, 7, 9}}}));
    blocks by_poolx{};
    blocks by_loop{};
    pooling<std::int16_t>::reduce(input, {1, 1, 1, 2, 2}, {how}, by_poolx.data());
    reduce_by_plain_loop(input, {1, 1, 1, 2, 2}, {how}, by_loop.data());
    CHECK(by_poolx == expected);
    CHECK(by_loop == expected);
}

TEST_CASE("the check forgives the rounding of a mean and nothing else") {
    const float row[] = {1, 2, 3, 4};
    const tile input{float32, {1, 1, 1, 1, 4}, row};
    const shape pairs{1, 1, 1, 1, 2};
    const float exact[] = {1.5F, 3.5F};
    const float rounded[] = {1.5F, std::nextafter(3.5F, 4.0F)};
    const float wrong[] = {1.5F, 3.5001F};
    const float undefined[] = {1.5F, NAN};
    CHECK_FALSE(first_difference(input, pairs, method::mean, exact, rounded).has_value());
    CHECK(first_difference(input, pairs, method::max, exact, rounded) == 1);
    CHECK(first_difference(input, pairs, method::mean, exact, wrong) == 1);
    CHECK(first_difference(input, pairs, method::mean, exact, undefined) == 1);
}

TEST_CASE("options take their value after a space or an equals sign") {
    const options settings =
        parse_options("pyramid", std::array{"-m=max", "--factor", "1,2,2", "a=b.npy", "--levels=3", "--no-check"});
    CHECK(settings.how == method::max);
    CHECK(settings.factors == std::vector<index_t>{1, 2, 2});
    CHECK(settings.input == "a=b.npy");
    CHECK(settings.levels == 3);
    CHECK_FALSE(settings.check);
}

TEST_CASE("only the phantom is checked unasked") {
    CHECK(parse_options("pyramid", {}).check);
    CHECK_FALSE(parse_options("pyramid", std::array{"--no-check"}).check);
    CHECK_FALSE(parse_options("pyramid", std::array{"a.npy"}).check);
    CHECK(parse_options("pyramid", std::array{"a.npy", "--check"}).check);
}

TEST_CASE("a bad option is refused by name") {
    const auto [arguments, cause] = GENERATE(table<std::vector<const char*>, std::string>({
        {{"--fast"}, "--fast"},
        {{"--output"}, "--output"},
        {{"--output=", "a.npy"}, "--output= needs a value"},
        {{"--levels", "0"}, "--levels"},
        {{"--threads", "2x"}, "2x"},
        {{"-m", "average"}, "average"},
        {{"--voxel-size", "1,nan"}, "--voxel-size"},
        {{"a.npy", "b.npy"}, "b.npy"},
    }));
    CHECK_THROWS_WITH(parse_options("pyramid", arguments), ContainsSubstring(cause));
}
