// Needs a standard library with C++23's mdspan.
#include <poolx/mdspan.hpp>

#include <version>

#ifdef __cpp_lib_mdspan
#include <mdspan>

namespace px = poolx;

int main() {
    const std::array columns{1, 8, 2, 7, 3, 4, 6, 5};
    std::array result{0, 0, 0, 0};
    const std::mdspan<const int, std::extents<int, 2, 4>, std::layout_left> x(columns.data());
    const std::mdspan y(result.data(), std::layout_stride::mapping(std::extents(1, 2), std::array{4, 2}));
    px::assign(px::view<px::plain<2>>(y), px::max_pool(px::view<px::plain<2>>(x), {.size = 2}));

    const auto rows = px::view<px::plain<2>>(std::mdspan(columns.data(), 2, 4));
    return result == std::array{8, 0, 6, 0} && rows(1, 2) == 6 ? 0 : 1;
}
#endif
