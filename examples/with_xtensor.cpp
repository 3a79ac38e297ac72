// xtensor arrays in and out, without copies.
#include <poolx/xtensor.hpp>

#include <xtensor/generators/xbuilder.hpp>
#include <xtensor/io/xio.hpp>
#include <xtensor/views/xview.hpp>

#include <iostream>

namespace px = poolx;

int main() {
    using image = px::plain<2>;
    xt::xarray<float> a = xt::arange<float>(24).reshape({4, 6});

    // In: any array, or any view with strides. Out: a new xt::xtensor.
    const auto even_columns = xt::view(a, xt::all(), xt::range(0, 6, 2));
    const auto maxima = px::to_xtensor(px::max_pool(px::view<image>(even_columns), {.size = {2, 1}}));
    std::cout << "maxima of the even columns:\n" << maxima << '\n';

    // Into a part of an array that exists.
    xt::xtensor<float, 2> framed = xt::zeros<float>({4, 5});
    auto inside = xt::view(framed, xt::range(1, 3), xt::range(1, 4));
    px::assign(px::view<image>(inside), px::min_pool(px::view<image>(a), {.size = 2}));
    std::cout << "minima, in a frame:\n" << framed << '\n';

    // As a lazy xtensor expression, here assigned to the array that it reads.
    a = px::as_xexpression(px::avg_pool(px::view<image>(a), {.size = 2}));
    std::cout << "means:\n" << a << '\n';

    const bool correct = maxima == xt::xarray<float>{{6, 8, 10}, {18, 20, 22}} &&
                         inside == xt::xarray<float>{{0, 2, 4}, {12, 14, 16}} &&
                         a == xt::xarray<float>{{3.5, 5.5, 7.5}, {15.5, 17.5, 19.5}};
    return correct ? 0 : 1;
}
