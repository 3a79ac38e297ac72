// What the headers for other libraries' arrays share.
#pragma once

#include <poolx/tensor/view.hpp>

namespace poolx::detail {

template <class L>
void check_rank(const char* op, index_t rank) {
    if (rank != static_cast<index_t>(L::rank))
        detail::fail(op, "the array has rank ", rank, " but the layout has rank ", L::rank);
}

/// The shape of `value(axis)` for each axis.
template <std::size_t R, class F>
shape<R> shape_from(F value) {
    shape<R> result;
    for (std::size_t axis = 0; axis < R; ++axis) result[axis] = static_cast<index_t>(value(axis));
    return result;
}

} // namespace poolx::detail
