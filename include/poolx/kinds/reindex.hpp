// Other positions for an operand's elements: slices, changes of layout and broadcasts.
#pragma once

#include <poolx/kinds/constant.hpp>
#include <poolx/kinds/extend.hpp>
#include <poolx/kinds/pool.hpp>

namespace poolx::detail {

/// What a back end may rely on.
enum class reindexing : std::uint8_t {
    /// The axes stay, and the result has less than its operand.
    slice,
    /// The axes stay, and the result claims more. Only the part that its operand holds may be read.
    placed,
    /// Nothing is left out or repeated, though axes of extent 1 may come and go.
    permutation,
    broadcast,
    /// The operand's one axis becomes the channels.
    per_channel
};

template <std::size_t R>
shape<R> same_axes() {
    shape<R> axes;
    for (std::size_t axis = 0; axis < R; ++axis) axes[axis] = static_cast<index_t>(axis);
    return axes;
}

template <reindexing How, class T, class L, class From>
struct reindex_op;

template <reindexing How, class L, class X>
auto reindex(X&& x, const shape<L::rank>& extents, const shape_of<X>& follows, const shape_of<X>& shift = {}) {
    return detail::make_expression(reindex_op<How, value_of<X>, L, layout_of<X>>{{{}, extents}, follows, shift},
                                   std::forward<X>(x));
}

/// The transpose of repeating: it sums dy over the axes that no axis of the result follows.
template <class L, class Dy>
auto sum_to(const shape<L::rank>& extents, const shape<L::rank>& follows, Dy&& dy) {
    const shape_of<Dy> all = dy.shape();
    geometry<rank_of<Dy>> windows;
    shape_of<Dy> inverse = filled<rank_of<Dy>>(no_axis);
    for (std::size_t axis = 0; axis < L::rank; ++axis) {
        if (follows[axis] != no_axis) inverse[static_cast<std::size_t>(follows[axis])] = static_cast<index_t>(axis);
    }
    for (std::size_t axis = 0; axis < rank_of<Dy>; ++axis) {
        const bool is_summed = inverse[axis] == no_axis && all[axis] > 1;
        windows.axes[axis] =
            is_summed ? axis_geometry{all[axis], 1, all[axis], all[axis]} : axis_geometry::untouched(all[axis]);
    }
    auto sums = detail::make_pool(windows, wrapping_sum_reducer<value_of<Dy>>{}, std::forward<Dy>(dy));
    const auto or_zeros = [&]<class Sums>(Sums&& found) {
        return detail::choose_between(detail::volume(all) > 0, std::forward<Sums>(found),
                                      detail::constant_like<Sums>(extents));
    };
    if constexpr (std::same_as<L, layout_of<Dy>>) {
        return or_zeros(std::move(sums));
    } else {
        return or_zeros(detail::reindex<reindexing::permutation, L>(std::move(sums), extents, inverse));
    }
}

/// Axis a of the operand is at `shift[a]` plus the result's position along its axis `follows[a]`. The result repeats
/// along any axis that none follows.
template <reindexing How, class T, class L, class From>
struct reindex_op : shaped_op<T, L> {
    static constexpr bool shifts = How == reindexing::slice || How == reindexing::placed;

    shape<From::rank> follows;
    shape<From::rank> shift;

    op_facts facts() const {
        constexpr const char* names[]{"slice", "placed tile", "permutation", "broadcast", "per channel"};
        return {.name = names[static_cast<std::size_t>(How)],
                .role = node_role::view,
                .repeats = How == reindexing::broadcast || How == reindexing::per_channel,
                .is_placed = How == reindexing::placed,
                .shift = shifts ? shift.begin() : nullptr};
    }
    bool operator==(const reindex_op& other) const {
        return this->extents == other.extents && follows == other.follows && shift == other.shift;
    }

    /// Of the result's numbers, those of the operand's axes.
    POOLX_HOST_DEVICE shape<From::rank> followed(const shape<L::rank>& numbers, index_t otherwise) const {
        shape<From::rank> found;
        for (std::size_t axis = 0; axis < From::rank; ++axis) {
            if constexpr (shifts) {
                found[axis] = numbers[axis];
            } else {
                found[axis] = follows[axis] == no_axis ? otherwise : numbers[static_cast<std::size_t>(follows[axis])];
            }
        }
        return found;
    }

    /// The result's strides over an operand that has these.
    shape<L::rank> strides_over(const shape<From::rank>& given) const {
        shape<L::rank> strides;
        for (std::size_t axis = 0; axis < From::rank; ++axis) {
            if (follows[axis] != no_axis) strides[static_cast<std::size_t>(follows[axis])] = given[axis];
        }
        return strides;
    }

    template <std::size_t>
    box<From::rank> region(const box<L::rank>& part) const {
        return {detail::plus(followed(part.origin, 0), shift), followed(part.extents, 1)};
    }

    POOLX_DETAIL_ANY_SPACE
    template <class X>
    POOLX_HOST_DEVICE T at(const shape<L::rank>& position, const X& x) const {
        return x[detail::plus(followed(position, 0), shift)];
    }

    template <std::size_t>
    auto gradient(const auto& dy, const auto& /*y*/, const auto& x) const {
        if constexpr (How == reindexing::slice) {
            return detail::embed(dy, shift, x.shape());
        } else if constexpr (How == reindexing::placed) {
            return detail::reindex<reindexing::slice, L>(dy, x.shape(), follows, detail::minus({}, shift));
        } else if constexpr (How == reindexing::permutation) {
            const shape<L::rank> from_one = strides_over(detail::plus(same_axes<From::rank>(), filled<From::rank>(1)));
            return detail::reindex<How, From>(dy, x.shape(), detail::plus(from_one, filled<L::rank>(no_axis)));
        } else {
            return detail::sum_to<From>(x.shape(), follows, dy);
        }
    }
};

template <reindexing How, class Op>
inline constexpr bool reindexes = false;
template <reindexing How, class T, class L, class From>
inline constexpr bool reindexes<How, reindex_op<How, T, L, From>> = true;

template <class X>
auto repeat_to(const shape_of<X>& extents, X&& x) {
    shape_of<X> follows = same_axes<rank_of<X>>();
    for (std::size_t axis = 0; axis < rank_of<X>; ++axis)
        follows[axis] = x.shape()[axis] == 1 ? no_axis : follows[axis];
    return detail::reindex<reindexing::broadcast, layout_of<X>>(std::forward<X>(x), extents, follows);
}

template <class T>
struct reducer_rule<wrapping_sum_reducer<T>> {
    static auto backward(const auto& /*op*/, const auto& dy, const auto& /*y*/, const auto& x) {
        return detail::repeat_to(x.shape(), dy);
    }
};

} // namespace poolx::detail
