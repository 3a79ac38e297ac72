// Whether two expressions of one type compute the same: to share one's work, and to tell variables apart.
#pragma once

#include <poolx/detail/ops/function_maps.hpp>

#include <cstring>

namespace poolx::detail {

/// Its address stands for the type. It is not const, or the linker might fold those of two types.
template <class T>
inline char type_tag = 0;

/// In order, so that the lesser of two is what holds for both.
enum class sameness : std::uint8_t { different, unsure, same };

constexpr sameness both(sameness a, sameness b) { return a < b ? a : b; }
constexpr sameness same_if(bool equal) { return equal ? sameness::same : sameness::different; }

/// Compares the state of a functor, a reducer or a scalar. Bytes tell, unless they may be padding or a pointer to
/// memory that the object owns.
template <class State>
sameness same_state([[maybe_unused]] const State& a, [[maybe_unused]] const State& b) {
    if constexpr (std::is_empty_v<State>) {
        return sameness::same;
    } else if constexpr (std::same_as<State, long double>) {
        return detail::same_if(a == b || (a != a && b != b)); // NOLINT(misc-redundant-expression)
    } else if constexpr (requires {
                             a.scalar;
                             requires std::derived_from<State, lanewise>;
                         }) {
        return detail::same_state(a.scalar, b.scalar);
    } else if constexpr (std::is_trivially_copy_constructible_v<State> && std::is_trivially_destructible_v<State>) {
        if (std::memcmp(static_cast<const void*>(&a), static_cast<const void*>(&b), sizeof a) == 0)
            return sameness::same;
#if __has_builtin(__builtin_clear_padding) && !defined(__CUDACC__)
        if constexpr (std::is_trivially_copyable_v<State>) {
            State first = a;
            State second = b;
            __builtin_clear_padding(&first);
            __builtin_clear_padding(&second);
            return detail::same_if(std::memcmp(&first, &second, sizeof a) == 0);
        }
#endif
        const bool is_all_value = std::has_unique_object_representations_v<State> ||
                                  (sizeof(State) == alignof(State) && sizeof(State) <= 8) ||
                                  std::derived_from<State, lanewise>;
        return is_all_value ? sameness::different : sameness::unsure;
    } else if constexpr (requires { static_cast<bool>(a == b); }) {
        return a == b ? sameness::unsure : sameness::different;
    } else {
        return sameness::unsure;
    }
}

template <class F>
sameness same_state(const vectorized_fn<F>& a, const vectorized_fn<F>& b) {
    return detail::same_state(a.generic, b.generic);
}

/// Every member that an op may have.
template <class Op>
sameness same_op(const Op& a, const Op& b) {
    bool equal = a.shape() == b.shape();
    if constexpr (requires { a.windows; }) equal = equal && a.windows == b.windows;
    if constexpr (requires { a.count_padding; }) equal = equal && a.count_padding == b.count_padding;
    if constexpr (requires { a.mean; }) equal = equal && a.mean == b.mean;
    if constexpr (requires { a.tolerance; }) equal = equal && a.tolerance == b.tolerance;
    if constexpr (requires { a.blocks; })
        equal = equal && a.blocks.block == b.blocks.block && a.blocks.order == b.blocks.order;
    if constexpr (requires { a.offset; }) equal = equal && a.offset == b.offset;
    if constexpr (requires { a.p; }) equal = equal && a.p == b.p;
    if constexpr (requires { a.borders; }) equal = equal && a.borders == b.borders;
    if constexpr (requires { a.list; }) equal = equal && *a.list == *b.list;
    if constexpr (requires { a.source; }) equal = equal && a.source == b.source;
    if constexpr (requires { a.rule; })
        equal = equal && a.rule.ignores == b.rule.ignores && a.rule.first_wins == b.rule.first_wins;
    if constexpr (requires { a.place; }) equal = equal && a.place == b.place;
    if (!equal) return sameness::different;
    if constexpr (requires { a.function; }) {
        return detail::same_state(a.function, b.function);
    } else if constexpr (requires { a.reducer.user; }) {
        return detail::same_state(a.reducer.user, b.reducer.user);
    } else if constexpr (requires { a.reducer; }) {
        return detail::same_state(a.reducer, b.reducer);
    } else if constexpr (requires { a.rule; }) {
        return a.rule.ignores ? detail::same_state(a.rule.ignored, b.rule.ignored) : sameness::same;
    } else if constexpr (requires { a.value; }) {
        return detail::same_state(a.value, b.value);
    } else {
        return sameness::same;
    }
}

template <class X>
sameness same_operand(const X& a, const X& b) {
    if constexpr (node<X>) {
        sameness all = detail::same_op(a.op, b.op);
        detail::for_each_operand(a, [&](auto i) {
            if (all != sameness::different)
                all =
                    detail::both(all, detail::same_operand(detail::get<i()>(a.operands), detail::get<i()>(b.operands)));
        });
        return all;
    } else {
        return detail::same_if(a.data() == b.data() && a.shape() == b.shape() && a.strides() == b.strides());
    }
}

} // namespace poolx::detail
