// Operands side by side along the channels.
#pragma once

#include <poolx/kinds/reindex.hpp>

namespace poolx::detail {

template <class T, class L, std::size_t Count>
struct concat_op : shaped_op<T, L> {
    static constexpr std::size_t axis = L::channel_axis;

    /// The first channel of each operand, and the end.
    poolx::shape<Count + 1> firsts;

    op_facts facts() const { return {.name = "concatenation", .role = node_role::map, .joins_channels = true}; }
    bool operator==(const concat_op& other) const { return firsts == other.firsts; }

    template <std::size_t I>
    box<L::rank> region(box<L::rank> part) const {
        const index_t first = greater(part.origin[axis], firsts[I]);
        part.extents[axis] = greater(lesser(part.origin[axis] + part.extents[axis], firsts[I + 1]) - first, 0);
        part.origin[axis] = first - firsts[I];
        return part;
    }

    POOLX_DETAIL_ANY_SPACE
    template <std::size_t I = 0, class First, class... Rest>
    POOLX_HOST_DEVICE T at(poolx::shape<L::rank> position, const First& first, const Rest&... rest) const {
        if constexpr (sizeof...(Rest) > 0) {
            if (position[axis] >= firsts[I + 1]) return at<I + 1>(position, rest...);
        }
        position[axis] -= firsts[I];
        return first[position];
    }

    template <std::size_t I>
    auto gradient(const auto& dy, const auto&... /*y_and_x*/) const {
        poolx::shape<L::rank> own = this->extents;
        poolx::shape<L::rank> origin;
        origin[axis] = firsts[I];
        own[axis] = firsts[I + 1] - firsts[I];
        return detail::reindex<reindexing::slice, L>(dy, own, same_axes<L::rank>(), origin);
    }
};

} // namespace poolx::detail
