// Resizing, and its transpose.
#pragma once

#include <poolx/expression/gradient_rule.hpp>
#include <poolx/functors/functions.hpp>
#include <poolx/kinds/input.hpp>
#include <poolx/reducers/reducers.hpp>
#include <poolx/window/resampled_axis.hpp>

namespace poolx::detail {

template <std::size_t R>
struct resampling {
    resampled_axis axes[R];

    friend constexpr bool operator==(const resampling&, const resampling&) = default;

    POOLX_HOST_DEVICE shape<R> each(index_t resampled_axis::* member) const {
        shape<R> all;
        for (std::size_t axis = 0; axis < R; ++axis) all[axis] = axes[axis].*member;
        return all;
    }
};

/// `Forward` is `copy` or `blend`.
template <class T, class L, combining Forward, bool Transposed = false>
struct resize_op : op_base<T, L> {
    static constexpr combining how = Transposed ? combining::sum : Forward;

    resampling<L::rank> grid;

    op_facts facts() const { return {.name = Transposed ? "gradient of resize" : "resize", .role = node_role::window}; }
    bool operator==(const resize_op& other) const { return grid == other.grid; }

    POOLX_HOST_DEVICE poolx::shape<L::rank> shape() const {
        return grid.each(Transposed ? &resampled_axis::input : &resampled_axis::output);
    }

    template <std::size_t>
    box<L::rank> region(box<L::rank> part) const {
        for (std::size_t axis = 0; axis < L::rank; ++axis) {
            const progression sources = detail::sources_of(grid.axes[axis], how, part.origin[axis], part.extents[axis]);
            part.origin[axis] = sources.first;
            part.extents[axis] = sources.count;
        }
        return part;
    }

    /// The position is the result's from `Axis` on, and the operand's before.
    POOLX_DETAIL_ANY_SPACE
    template <std::size_t Axis = 0, class X>
    POOLX_HOST_DEVICE T at(poolx::shape<L::rank> position, const X& x) const {
        if constexpr (Axis == L::rank) {
            return x[position];
        } else {
            const resampled_axis& along = grid.axes[Axis];
            const index_t own = position[Axis];
            if (along.is_untouched()) return at<Axis + 1>(position, x);
            if constexpr (Transposed) {
                const progression readers = along.readers(own, 1);
                blocked_sum<T> sum;
                for (index_t& o = position[Axis] = readers.first; o < readers.first + readers.count; ++o) {
                    if constexpr (Forward == combining::copy) {
                        sum.add(detail::convert<accumulator_t<T>>(at<Axis + 1>(position, x)));
                    } else if (const double weight = along.weight(o, own); weight > 0) {
                        sum.add(static_cast<T>(weight) * at<Axis + 1>(position, x));
                    }
                }
                return sum.value();
            } else {
                const blend source = along.source(own);
                position[Axis] = source.first;
                T first = at<Axis + 1>(position, x);
                ++position[Axis];
                if constexpr (Forward == combining::blend) {
                    if (source.share > 0)
                        return blend_fn{}(first, at<Axis + 1>(position, x), static_cast<T>(source.share));
                }
                return first;
            }
        }
    }

    template <std::size_t>
    auto gradient(const auto& dy, const auto&... /*y_and_x*/) const {
        return detail::make_expression(resize_op<T, L, Forward, !Transposed>{{}, grid}, dy);
    }
};

} // namespace poolx::detail
