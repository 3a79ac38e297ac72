// With a stand-in, since C++20 has no mdspan. tests/portability/std_mdspan.cpp uses the real one.
#include <poolx/mdspan.hpp>

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers.hpp>

namespace px = poolx;

namespace {

template <class T>
struct matrix_span {
    using element_type = T;
    using reference = T&;

    T* elements;
    std::array<unsigned, 2> extents;
    std::array<unsigned, 2> strides;
    unsigned offset = 0;
    bool strided = true;

    static constexpr std::size_t rank() { return 2; }
    T* data_handle() const { return elements; }
    unsigned extent(std::size_t axis) const { return extents[axis]; }
    unsigned stride(std::size_t axis) const { return strides[axis]; }
    bool is_strided() const { return strided; }
    auto mapping() const {
        return [this](std::size_t y, std::size_t x) { return offset + y * strides[0] + x * strides[1]; };
    }
};

} // namespace

TEST_CASE("an mdspan is read and written in place") {
    const int columns[] = {1, 8, 2, 7, 3, 4, 6, 5};
    int result[] = {0, 0, 0, 0};
    const auto x = px::view<px::plain<2>>(matrix_span<const int>{columns, {2, 4}, {1, 2}});
    const auto y = px::view<px::plain<2>>(matrix_span<int>{result, {1, 2}, {4, 2}, 1});
    px::assign(y, px::max_pool(x, {.size = 2}));
    CHECK(std::to_array(result) == std::array{0, 8, 0, 6});
}

TEST_CASE("an empty mdspan may have no elements") {
    CHECK(px::view<px::plain<2>>(matrix_span<int>{nullptr, {0, 3}, {3, 1}, 1}).shape() == px::shape<2>{0, 3});
}

TEST_CASE("an mdspan that is not strided is refused") {
    int elements[4]{};
    const matrix_span<int> tiled{elements, {2, 2}, {2, 1}, 0, false};
    CHECK_THROWS_WITH(px::view<px::plain<2>>(tiled), "view: the mdspan's mapping is not strided");
}
