// Headers that NumPy would not write. tests/python/test_pyramid.py tries those that it does.
#include "npy.hpp"

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

using Catch::Matchers::ContainsSubstring;
using namespace pyramid;
using namespace std::string_literals;

namespace {

std::string header(const std::string& dictionary) {
    return "\x93NUMPY\1\0"s + static_cast<char>(dictionary.size()) + '\0' + dictionary;
}

std::string with_shape(const std::string& extents) {
    return header("{'descr': '<f4', 'fortran_order': False, 'shape': " + extents + "}");
}

} // namespace

TEST_CASE("a header may order, quote and space its entries freely") {
    const std::string text = header(R"({"shape":(3L,5L,),"fortran_order" : True,'descr':'=i2'})");
    const npy_array array = parse_npy_header(text, std::ssize(text) + 30);
    CHECK(array == npy_array{int16, {3, 5}, true, false, std::ssize(text)});
    CHECK(array.stored_shape() == shape{1, 1, 1, 5, 3});
}

TEST_CASE("a written header is aligned and reads back") {
    const npy_array array = new_npy_array(uint64, {1000, 1, 77777777777}, GENERATE(false, true));
    const std::string text = format_npy_header(array);
    CHECK(text.size() % 64 == 0);
    CHECK(text.back() == '\n');
    CHECK(parse_npy_header(text, array.data_offset + array.data_bytes()) == array);
}

TEST_CASE("a bad header is refused with its cause") {
    const auto [text, cause] = GENERATE(table<std::string, std::string>({
        {"", "the file is empty"},
        {"P6 640 480 255", "not an .npy file"},
        {"\x93NUM", "truncated inside its header"},
        {with_shape("(2, 2)").substr(0, 40), "truncated inside its header"},
        {"\x93NUMPY\4\0\0\0\0\0"s, "version is 4.0"},
        {"\x93NUMPY\2\0\xff\xff\xff\xff"s, "a length of 4294967295 bytes"},
        {header("[1, 2, 3]"), "expected '{'"},
        {header("{'descr"), "a string has no end"},
        {header("{'\x1b[2J': 1}"), "unknown key '?[2J'"},
        {header("{'descr': '<f4', 'shape': (2, 2)}"), "'fortran_order' is missing"},
        {header("{'fortran_order': 1}"), "expected True or False"},
        {header("{'descr': '<f4'} and more"), "text follows the dictionary"},
        {with_shape("(2, -2)"), "an extent is negative"},
        {with_shape("(2, 2.5)"), "expected ')'"},
        {with_shape("(2, 99999999999999999999)"), "an extent overflows"},
        {with_shape("(4294967296, 4294967296)"), "the shape 4294967296 x 4294967296 overflows"},
        {with_shape("(100000, 100000, 100000)"), "promises 4000000000000000 bytes"},
    }));
    CHECK_THROWS_WITH(parse_npy_header(text, 1000), ContainsSubstring(cause));
}
