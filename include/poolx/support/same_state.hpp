// Whether two functors, reducers or scalars are known to be the same.
#pragma once

#include <cmath>
#include <concepts>
#include <cstring>

#if __has_builtin(__builtin_clear_padding) && !defined(__CUDACC__)
#define POOLX_DETAIL_CLEARS_PADDING true
#else
#define POOLX_DETAIL_CLEARS_PADDING false
#endif

namespace poolx::detail {

/// Its address stands for the type. It is not const, or the linker might fold those of two types.
template <class T>
inline char type_tag = 0;

/// Marks a type of the library's own that has no padding, or else an overload of `same_state`.
struct plain_state {};

/// Bytes tell nothing of an object that owns memory.
template <class State>
concept has_plain_bytes = std::is_trivially_copy_constructible_v<State> && std::is_trivially_destructible_v<State>;

/// Whether two objects that `same_state` tells apart really differ, and not just in their padding.
template <class State>
concept has_telling_state =
    std::is_empty_v<State> ||
    (has_plain_bytes<State> &&
     ((POOLX_DETAIL_CLEARS_PADDING && std::is_trivially_copyable_v<State>) || std::derived_from<State, plain_state> ||
      std::has_unique_object_representations_v<State> || sizeof(State) == alignof(State)));

template <class State>
bool same_state([[maybe_unused]] const State& a, [[maybe_unused]] const State& b) {
    if constexpr (std::is_empty_v<State> || !has_plain_bytes<State>) {
        return std::is_empty_v<State>;
    } else if constexpr (std::same_as<State, long double>) {
        return std::signbit(a) == std::signbit(b) && (a == b || (std::isnan(a) && std::isnan(b)));
#if POOLX_DETAIL_CLEARS_PADDING
    } else if constexpr (std::is_trivially_copyable_v<State>) {
        State both[]{a, b};
        __builtin_clear_padding(&both[0]);
        __builtin_clear_padding(&both[1]);
        return std::memcmp(static_cast<const void*>(&both[0]), static_cast<const void*>(&both[1]), sizeof a) == 0;
#endif
    } else {
        return std::memcmp(static_cast<const void*>(&a), static_cast<const void*>(&b), sizeof a) == 0;
    }
}

} // namespace poolx::detail
