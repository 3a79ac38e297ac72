// Growing a tensor by a border, and the transpose of that.
#pragma once

#include <poolx/kinds/input.hpp>
#include <poolx/reducers/reducers.hpp>
#include <poolx/window/extended_axis.hpp>

namespace poolx::detail {

template <std::size_t R>
struct extension {
    extended_axis axes[R];

    friend constexpr bool operator==(const extension&, const extension&) = default;
};

template <class T, class L>
struct retract_op;

template <class T, class L>
struct extend_op : op_base<T, L> {
    extension<L::rank> borders;
    /// Of a constant border.
    T value{};

    op_facts facts() const { return {.name = "extension", .role = node_role::map, .is_opaque = !has_telling_state<T>}; }
    bool operator==(const extend_op& other) const { return borders == other.borders && same_state(value, other.value); }

    POOLX_HOST_DEVICE poolx::shape<L::rank> shape() const {
        poolx::shape<L::rank> extents;
        for (std::size_t axis = 0; axis < L::rank; ++axis) extents[axis] = borders.axes[axis].extent();
        return extents;
    }

    template <std::size_t>
    box<L::rank> region(box<L::rank> part) const {
        for (std::size_t axis = 0; axis < L::rank; ++axis) {
            const progression sources = borders.axes[axis].reads(part.origin[axis], part.extents[axis]);
            part.origin[axis] = sources.first;
            part.extents[axis] = sources.count;
        }
        return part;
    }

    POOLX_DETAIL_ANY_SPACE
    template <class X>
    POOLX_HOST_DEVICE T at(poolx::shape<L::rank> position, const X& x) const {
        for (std::size_t axis = 0; axis < L::rank; ++axis) {
            position[axis] = borders.axes[axis].run(position[axis]).first;
            if (position[axis] == extended_axis::no_source) return value;
        }
        return x[position];
    }

    template <std::size_t>
    auto gradient(const auto& dy, const auto&... /*y_and_x*/) const {
        box<L::rank> unrepeated;
        for (std::size_t axis = 0; axis < L::rank; ++axis) {
            unrepeated.origin[axis] = borders.axes[axis].unrepeated().first;
            unrepeated.extents[axis] = borders.axes[axis].unrepeated().count;
        }
        return detail::make_expression(retract_op<T, L>{{}, borders, unrepeated}, dy);
    }
};

/// x at `origin`, with zeros around it.
template <class X>
auto embed(X&& x, const shape_of<X>& origin, const shape_of<X>& extents) {
    extend_op<value_of<X>, layout_of<X>> op;
    for (std::size_t axis = 0; axis < rank_of<X>; ++axis) {
        const index_t input = x.shape()[axis];
        op.borders.axes[axis] = extended_axis{input, origin[axis], extents[axis] - origin[axis] - input, {}, true};
    }
    return detail::make_expression(std::move(op), std::forward<X>(x));
}

/// Adds up the positions that repeat each input.
template <class T, class L>
struct retract_op : op_base<T, L> {
    extension<L::rank> borders;
    /// Most inputs lie here, and have one position only.
    box<L::rank> unrepeated;

    op_facts facts() const { return {.name = "sums over a border", .role = node_role::window}; }
    bool operator==(const retract_op& other) const { return borders == other.borders; }

    POOLX_HOST_DEVICE poolx::shape<L::rank> shape() const {
        poolx::shape<L::rank> extents;
        for (std::size_t axis = 0; axis < L::rank; ++axis) extents[axis] = borders.axes[axis].input;
        return extents;
    }

    template <std::size_t>
    box<L::rank> region(box<L::rank> part) const {
        for (std::size_t axis = 0; axis < L::rank; ++axis) {
            const extended_axis& along = borders.axes[axis];
            const index_t end = part.origin[axis] + part.extents[axis];
            index_t low = part.origin[axis] + along.before;
            index_t high = end - 1 + along.before;
            for (index_t i = part.origin[axis]; i < end; ++i) {
                if (is_unrepeated(axis, i)) i = lesser(unrepeated.origin[axis] + unrepeated.extents[axis], end) - 1;
                for (const bool are_mirrored : {false, true}) {
                    const progression copies = along.copies(i, are_mirrored);
                    if (copies.count == 0) continue;
                    low = lesser(low, copies.first);
                    high = greater(high, copies.first + (copies.count - 1) * copies.step);
                }
            }
            part.origin[axis] = low;
            part.extents[axis] = high - low + 1;
        }
        return part;
    }

    POOLX_DETAIL_ANY_SPACE
    template <class Dy>
    POOLX_HOST_DEVICE T at(const poolx::shape<L::rank>& i, const Dy& dy) const {
        poolx::shape<L::rank> position;
        bool is_alone = true;
        for (std::size_t axis = 0; axis < L::rank; ++axis) {
            position[axis] = i[axis] + borders.axes[axis].before;
            is_alone = is_alone && is_unrepeated(axis, i[axis]);
        }
        if (is_alone) return dy[position];
        blocked_sum<T> sum;
        poolx::shape<L::rank> mirrored;
        do {
            lattice<L::rank> copies;
            for (std::size_t axis = 0; axis < L::rank; ++axis)
                copies.set(axis, borders.axes[axis].copies(i[axis], mirrored[axis] != 0));
            position = copies.first;
            for (bool more = copies.size() > 0; more; more = copies.next(position))
                sum.add(detail::convert<accumulator_t<T>>(dy[position]));
        } while (detail::advance(mirrored, filled<L::rank>(2)));
        return sum.value();
    }

    template <std::size_t>
    auto gradient(const auto& dy, const auto&... /*y_and_x*/) const {
        return detail::make_expression(extend_op<T, L>{{}, borders}, dy);
    }

private:
    POOLX_HOST_DEVICE bool is_unrepeated(std::size_t axis, index_t i) const {
        return i >= unrepeated.origin[axis] && i < unrepeated.origin[axis] + unrepeated.extents[axis];
    }
};

} // namespace poolx::detail
