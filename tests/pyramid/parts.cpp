#include "options.hpp"
#include "plain_loop.hpp"
#include "tiling.hpp"

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include <cmath>
#include <vector>

using Catch::Matchers::ContainsSubstring;
using namespace pyramid;

TEST_CASE("tiles keep to the budget and cover each element once") {
    const index_t budget = GENERATE(1, 4, 7, 20, 35, 80, 1000);
    const tiling tiles({3, 5, 7}, budget);
    std::vector<int> visits(105);
    for (index_t number = 0; number < tiles.size(); ++number) {
        const auto [origin, extents] = tiles[number];
        CHECK(volume(extents) <= std::min(budget, volume(tiles[0].extents)));
        for (index_t z = origin[0]; z < origin[0] + extents[0]; ++z) {
            for (index_t y = origin[1]; y < origin[1] + extents[1]; ++y) {
                for (index_t x = origin[2]; x < origin[2] + extents[2]; ++x) ++visits.at((z * 5 + y) * 7 + x);
            }
        }
    }
    CHECK(visits == std::vector<int>(105, 1));
}

TEST_CASE("each method gives the blocks worked out by hand") {
    const std::int16_t image[] = {1, 2, -3, 2, 5, -4, 7, 8, 9};
    const tile input{int16, {1, 3, 3}, image};
    using blocks = std::array<std::int16_t, 4>;
    const auto [how, expected] = GENERATE(table<method, blocks>(
        {{method::mean, {2, -4, 8, 9}}, {method::max, {5, -3, 8, 9}}, {method::mode, {2, -4, 7, 9}}}));
    blocks by_poolx{};
    blocks by_loop{};
    halve(input, how, by_poolx.data(), 1);
    halve_by_plain_loop(input, how, by_loop.data());
    CHECK(by_poolx == expected);
    CHECK(by_loop == expected);
}

TEST_CASE("the check forgives the rounding of a mean and nothing else") {
    const float row[] = {1, 2, 3, 4};
    const tile input{float32, {1, 1, 4}, row};
    const float exact[] = {1.5F, 3.5F};
    const float rounded[] = {1.5F, std::nextafter(3.5F, 4.0F)};
    const float wrong[] = {1.5F, 3.5001F};
    const float undefined[] = {1.5F, NAN};
    const poolx::shape<3> second{0, 0, 1};
    CHECK_FALSE(first_difference(input, method::mean, exact, rounded).has_value());
    CHECK(first_difference(input, method::max, exact, rounded) == second);
    CHECK(first_difference(input, method::mean, exact, wrong) == second);
    CHECK(first_difference(input, method::mean, exact, undefined) == second);
}

TEST_CASE("options take their value after a space or an equals sign") {
    const options settings = parse_options(std::array{"-m", "max", "a=b.npy", "--levels=3", "--no-check"});
    CHECK(settings.how == method::max);
    CHECK(settings.input == "a=b.npy");
    CHECK(settings.levels == 3);
    CHECK_FALSE(settings.check);
}

TEST_CASE("a bad option is refused by name") {
    const auto [arguments, cause] = GENERATE(table<std::vector<const char*>, std::string>({
        {{"--fast"}, "unknown option --fast"},
        {{"--output"}, "--output needs a value"},
        {{"--levels", "0"}, "--levels takes a whole number from 1 to 64, not '0'"},
        {{"--threads", "2x"}, "not '2x'"},
        {{"-m", "median"}, "not 'median'"},
        {{"a.npy", "b.npy", "c.npy"}, "not both a.npy and b.npy"},
    }));
    CHECK_THROWS_WITH(parse_options(arguments), ContainsSubstring(cause));
}
