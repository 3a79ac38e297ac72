// An xtensor expression as poolx sees it: an op without operands that writes any box of itself.
#pragma once

#include <poolx/interop/foreign_view.hpp>
#include <poolx/interop/xtensor_threads.hpp>
#include <poolx/kinds/input.hpp>

#include <xtensor/containers/xarray.hpp>

#include <memory>

namespace poolx::detail {

/// Whether an xtensor expression reads an array between two addresses. xtensor's own test takes the first and the last
/// element of a view for its bounds, and says yes to all that it does not know.
template <class A>
bool xtensor_reads(const A& a, std::uintptr_t lowest, std::uintptr_t highest) {
    if constexpr (is_xfunction<A>) {
        return std::apply([&](const auto&... each) { return (detail::xtensor_reads(each, lowest, highest) || ...); },
                          a.arguments());
    } else if constexpr (xt::is_xscalar<A>::value) {
        return false;
    } else if constexpr (requires { a.data() + a.data_offset(), a.strides(); }) {
        int128 first = reinterpret_cast<std::uintptr_t>(a.data() + a.data_offset());
        int128 last = first;
        for (std::size_t axis = 0; axis < a.dimension(); ++axis) {
            const int128 reach = int128{a.strides()[axis]} * (int128{a.shape()[axis]} - 1) * sizeof(*a.data());
            (reach < 0 ? first : last) += reach;
        }
        return a.size() > 0 && first <= highest && lowest < last + sizeof(*a.data());
    } else if constexpr (requires { a.expression().dimension(); }) {
        return detail::xtensor_reads(a.expression(), lowest, highest);
    } else {
        return false;
    }
}

template <class A, class L>
struct xexpression_op : op_base<std::remove_cv_t<typename A::value_type>, L>, reads_foreign_memory {
    using value_type = std::remove_cv_t<typename A::value_type>;
    using memory_space = host_space;
    static constexpr std::size_t last = L::rank - 1;

    /// It owns a temporary, and only points to an expression that has a name.
    std::shared_ptr<const A> source;
    poolx::shape<L::rank> extents;
    bool is_shareable = false;

    op_facts facts() const {
        return {.name = "xtensor expression",
                .role = node_role::map,
                .is_costly = true,
                .reads_unseen_memory = !is_shareable};
    }
    bool operator==(const xexpression_op& other) const { return source == other.source; }

    poolx::shape<L::rank> shape() const { return extents; }

    value_type at(const poolx::shape<L::rank>& position) const {
        std::array<std::size_t, L::rank> indices{};
        for (std::size_t axis = 0; axis <= last; ++axis) indices[axis] = static_cast<std::size_t>(position[axis]);
        const auto turn = wait_for_turn();
        return source->element(indices.begin(), indices.end());
    }

    bool may_read(const address_set& all) const {
        return detail::xtensor_reads(*source, static_cast<std::uintptr_t>(all.lowest),
                                     static_cast<std::uintptr_t>(all.highest));
    }

    void fill(const box<L::rank>& part, value_type* target, const poolx::shape<L::rank>& strides) const {
        const auto turn = wait_for_turn();
        const poolx::shape<L::rank> dense = detail::dense_strides(extents);
        const bool is_linear = strides[last] == 1 && is_row_major(dense);
        poolx::shape<L::rank> row;
        do {
            const poolx::shape<L::rank> first = detail::plus(part.origin, row);
            value_type* to = target + detail::dot(row, strides);
            if (is_linear) {
                auto from = xt::linear_begin(*source);
                from += detail::dot(first, dense);
                for (index_t j = 0, length = part.extents[last]; j < length; ++j, ++from) to[j] = *from;
            } else {
                step_along(first, part.extents[last], to, strides[last]);
            }
        } while (detail::advance(row, part.extents, last));
    }

private:
    std::unique_lock<std::recursive_mutex> wait_for_turn() const {
        if (is_shareable) return {};
        return std::unique_lock(detail::xtensor_mutex());
    }

    /// As xtensor asks before it assigns element after element.
    bool is_row_major(const poolx::shape<L::rank>& dense) const {
        xt::svector<std::size_t> broadcast(L::rank, std::numeric_limits<std::size_t>::max());
        xt::svector<std::ptrdiff_t> strides(L::rank);
        for (std::size_t axis = 0; axis <= last; ++axis) strides[axis] = extents[axis] == 1 ? 0 : dense[axis];
        return source->broadcast_shape(broadcast, true) && source->has_linear_assign(strides);
    }

    void step_along(const poolx::shape<L::rank>& first, index_t length, value_type* to, index_t stride) const {
        auto from = source->stepper_begin(source->shape());
        for (std::size_t axis = 0; axis <= last; ++axis) {
            if (first[axis] > 0) from.step(axis, static_cast<std::size_t>(first[axis]));
        }
        *to = *from;
        for (index_t j = 1; j < length; ++j) {
            from.step(last);
            to[j * stride] = *from;
        }
    }
};

} // namespace poolx::detail
