// What the lowering of all ops shares: typed ways to add steps to a pipeline.
#pragma once

#include <poolx/cpu/lower/choose_kernels.hpp>
#include <poolx/kinds/input.hpp>

#include <new>

namespace poolx::detail::host::inline POOLX_DETAIL_BUILD {

/// A step whose elements are of type T.
template <class T>
struct typed {
    step& s;
};

#ifdef POOLX_DETAIL_LANES
inline constexpr const char* no_vectors = "its element type has no vectors";
#else
inline constexpr const char* no_vectors = "this file is built without vectors";
#endif

template <std::size_t R>
dims to_dims(const shape<R>& values, index_t beyond) {
    dims all = filled<most_axes>(beyond);
    for (std::size_t axis = 0; axis < R; ++axis) all[axis] = values[axis];
    return all;
}

template <std::size_t R>
shape<R> from_dims(const dims& all) {
    return detail::shape_at<R>(all.begin());
}

template <std::size_t R>
region to_region(const box<R>& part) {
    return {host::to_dims(part.origin, 0), host::to_dims(part.extents, 1)};
}

template <std::size_t R>
box<R> to_box(const region& part) {
    return {host::from_dims<R>(part.origin), host::from_dims<R>(part.extents)};
}

/// A copy that lasts as long as the pipeline.
template <class T>
const T& keep(pipeline& steps, const T& value) {
    static_assert(std::is_trivially_destructible_v<T>);
    return *new (host::take_bytes(steps, sizeof(T), alignof(T))) T(value);
}

template <class T>
std::byte* keep_element(pipeline& steps, const T& value = T{}) {
    std::byte* kept = host::take_elements(steps, host::element_of<T>(), 1);
    if constexpr (std::is_trivially_copyable_v<T>) {
        new (kept) T(value);
    } else {
        *reinterpret_cast<T*>(kept) = value;
    }
    return kept;
}

template <class T, std::size_t R>
step& add_constant(pipeline& steps, const shape<R>& extents, const void* value) {
    step& one = host::add_tensor(steps, host::element_of<T>(), R, filled<most_axes>(1), value, {});
    return host::add_reindex(steps, {"constant", R, host::to_dims(extents, 1), filled<most_axes>(no_axis)}, one);
}

/// A box of an operand, indexed by positions in the whole.
template <class T, std::size_t R>
struct placed_view {
    using value_type = T;

    placed_view(const std::byte* memory, const shape<R>& steps, const shape<R>& origin)
        : first(reinterpret_cast<const T*>(memory)), strides(steps), skipped(detail::dot(origin, steps)) {}

    const T& operator[](const shape<R>& position) const { return first[detail::dot(position, strides) - skipped]; }

    const T* first;
    shape<R> strides;
    index_t skipped;
};

template <class Op, class... X>
void fill_by_elements(const Op& op, const box_of<Op>& part, std::byte* target, const shape_of<Op> strides,
                      const X... x) {
    constexpr std::size_t last = rank_of<Op> - 1;
    shape_of<Op> row;
    do {
        auto* to = reinterpret_cast<value_of<Op>*>(target) + detail::dot(row, strides);
        shape_of<Op> position = detail::plus(part.origin, row);
        for (index_t j = 0; j < part.extents[last]; ++j, ++position[last])
            to[j * strides[last]] = op.at(position, x...);
    } while (detail::advance(row, part.extents, last));
}

/// Runs any op through its own `at`.
template <class Op, class... Operand>
class each_element {
    static constexpr std::size_t R = rank_of<Op>;
    template <std::size_t I>
    static constexpr std::size_t operand_rank = decltype(std::declval<Op>().template region<I>({}).origin)::size();

public:
    static region reads(const void* op, std::size_t operand, const region& part) {
        return [&]<std::size_t... I>(std::index_sequence<I...>) {
            const region all[]{
                host::to_region(static_cast<const Op*>(op)->template region<I>(host::to_box<R>(part)))...};
            return all[operand];
        }(std::index_sequence_for<Operand...>{});
    }

    static void fill(const void* op, const region& part, const cells& target, const placed_cells* operands) {
        [&]<std::size_t... I>(std::index_sequence<I...>) {
            host::fill_by_elements(
                *static_cast<const Op*>(op), host::to_box<R>(part), target.first, host::from_dims<R>(target.strides),
                placed_view<Operand, operand_rank<I>>(operands[I].elements.first,
                                                      host::from_dims<operand_rank<I>>(operands[I].elements.strides),
                                                      host::from_dims<operand_rank<I>>(operands[I].origin))...);
        }(std::index_sequence_for<Operand...>{});
    }
};

template <class Op, class... Operand>
step& add_each_element(pipeline& steps, const char* why, const Op& op, typed<Operand>... x) {
    static_assert(sizeof...(x) <= most_callback_operands);
    using runner = each_element<Op, Operand...>;
    return host::add_callback(steps,
                              callback{op.facts().name, why, host::element_of<value_of<Op>>(), rank_of<Op>,
                                       host::to_dims(op.shape(), 1), 256, &op, runner::reads, runner::fill},
                              {&x.s...});
}

/// For an op that has no kernel of its own.
template <class Op, class... Operand>
step& lower_op(pipeline& steps, const Op& op, typed<Operand>... x) {
    if constexpr (std::derived_from<Op, reads_foreign_memory>) {
        const auto fill = [](const void* source, const region& part, const cells& target,
                             const placed_cells* /*operands*/) {
            static_cast<const Op*>(source)->fill(host::to_box<rank_of<Op>>(part),
                                                 reinterpret_cast<value_of<Op>*>(target.first),
                                                 host::from_dims<rank_of<Op>>(target.strides));
        };
        return host::add_callback(steps,
                                  callback{op.facts().name, nullptr, host::element_of<value_of<Op>>(), rank_of<Op>,
                                           host::to_dims(op.shape(), 1), 32, &op, nullptr, fill},
                                  {});
    } else {
        return host::add_each_element(steps, "it has no kernel", op, x...);
    }
}

} // namespace poolx::detail::host::inline POOLX_DETAIL_BUILD
