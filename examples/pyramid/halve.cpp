#include "halve.hpp"

#include <poolx/poolx.hpp>

#include <algorithm>

namespace px = poolx;

namespace pyramid {
namespace {

using layout = px::plain<3>;

/// Blocks of 2 x 2 x 2. Ceil mode keeps the partial blocks at odd edges.
px::window<3> blocks_of(const px::shape<3>& extents) {
    const auto size = [&](std::size_t axis) { return std::min<index_t>(2, extents[axis]); };
    return {.size = {size(0), size(1), size(2)}, .ceil_mode = true};
}

} // namespace

px::box<3> source_of(const px::shape<3>& level, const px::box<3>& part) {
    return px::input_region(px::max_pool(px::placeholder<char, layout>(level), blocks_of(level)), part);
}

// No block crosses a seam, so a tile is pooled as a volume of its own. Overlapping windows would need px::placed.
void halve(const tile& input, method how, void* output, int threads) {
    with_type(input.type, [&]<class T>(T /*zero*/) {
        const auto x = px::view<layout>(static_cast<const T*>(input.elements), input.extents);
        const auto y = px::view<layout>(static_cast<T*>(output), halved(input.extents));
        const auto blocks = blocks_of(input.extents);
        const px::cpu cpu{.threads = threads};
        if constexpr (std::integral<T>) {
            if (how == method::mode) return px::assign(y, px::mode_pool(x, blocks), cpu);
        }
        if constexpr (std::floating_point<T> || sizeof(T) <= 2) {
            if (how == method::mean) return px::assign(y, px::avg_pool(x, blocks), cpu);
            if (how == method::max) return px::assign(y, px::max_pool(x, blocks), cpu);
        }
        throw std::logic_error("halve: the element type does not support this method");
    });
}

const char* instruction_set() { return px::instruction_set(); }

} // namespace pyramid
