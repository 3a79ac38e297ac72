// What a graph importer instantiates: max and mean, float and uint8, both layouts, ranks 1 to 3.
#include <poolx/poolx.hpp>

#include <vector>

namespace px = poolx;

struct pool_node {
    bool is_mean;
    bool is_quantised;
    bool channels_last;
    std::vector<px::index_t> extents;
    std::vector<px::index_t> sizes;
    std::vector<px::index_t> strides;
};

namespace {

template <class T, class L>
void pool(const pool_node& node, const void* input, void* output) {
    px::shape<L::rank> extents;
    for (std::size_t axis = 0; axis < L::rank; ++axis) extents[axis] = node.extents[axis];
    const auto x = px::view<L>(static_cast<const T*>(input), extents);
    const px::window<L::rank - 2> w{.size = node.sizes, .stride = node.strides};
    const auto write = [output](const auto& e) { px::assign(px::view<L>(static_cast<T*>(output), e.shape()), e); };
    node.is_mean ? write(px::avg_pool(x, w)) : write(px::max_pool(x, w));
}

template <class T, std::size_t N>
void pool_in_layout(const pool_node& node, const void* input, void* output) {
    (node.channels_last ? pool<T, px::channels_last<N>> : pool<T, px::channels_first<N>>)(node, input, output);
}

template <class T>
void pool_in_rank(const pool_node& node, const void* input, void* output) {
    constexpr std::array by_rank{pool_in_layout<T, 1>, pool_in_layout<T, 2>, pool_in_layout<T, 3>};
    by_rank.at(node.sizes.size() - 1)(node, input, output);
}

} // namespace

void run(const pool_node& node, const void* input, void* output) {
    (node.is_quantised ? pool_in_rank<std::uint8_t> : pool_in_rank<float>)(node, input, output);
}
