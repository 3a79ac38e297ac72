// Pools a type of one's own. It needs only the operators that the op uses: for a maximum, `<`.
#include <poolx/poolx.hpp>

#include <iostream>
#include <string>

namespace px = poolx;

struct detection {
    float score = 0;
    std::string label = "nothing";

    friend bool operator<(const detection& a, const detection& b) { return a.score < b.score; }
};

int main() {
    px::tensor<detection, px::plain<2>> grid({2, 6});
    grid(0, 0) = {0.4F, "cat"};
    grid(1, 1) = {0.9F, "dog"};
    grid(0, 5) = {0.7F, "bicycle"};

    const auto best = px::eval(px::max_pool(grid, {.size = 2}));
    for (const detection& d : best) std::cout << d.label << ": " << d.score << '\n';

    return best(0, 0).label == "dog" && best(0, 1).label == "nothing" && best(0, 2).label == "bicycle" ? 0 : 1;
}
