// Element-wise nodes that all work on the same lanes are composed into one function, and so into one loop.
#pragma once

#include <poolx/cpu/kernels/maps.hpp>
#include <poolx/detail/ops/channel_ops.hpp>

namespace poolx::detail::host::inline POOLX_DETAIL_BUILD {

/// A chain is compiled in the user's file. With the compiled target that may have narrower vectors than the kernels of
/// its links, which then take each strip in turn.
#ifdef POOLX_COMPILED
inline constexpr bool composes_chains = false;
#else
inline constexpr bool composes_chains = true;
#endif

/// The lanes in which a node works if it is a function on vectors, and else void.
template <class E>
struct lanes_of_node {
    using type = void;
};
template <class F, class T, class L, class... X>
struct lanes_of_node<expression<map_op<F, T, L>, X...>> {
    using type = function_lanes<F, T, value_of<X>...>;
};
template <class T, class L, class X, class Bias>
struct lanes_of_node<expression<bias_op<T, L>, X, Bias>> {
    using type = function_lanes<plus_fn, T, T, T>;
};

template <class E>
concept lane_node = !std::is_void_v<typename lanes_of_node<E>::type>;

/// The operands of a chain, by their element types.
template <class... T>
struct sources {
    static constexpr std::size_t count = sizeof...(T);

    template <class... U>
    sources<T..., U...> operator+(sources<U...> /*more*/) const {
        return {};
    }
};

/// Beyond this, the operands' addresses would not stay in registers.
inline constexpr std::size_t most_chain_sources = 6;

/// An operand that the chain loads.
template <class T>
struct chain_source {
    using value_type = T;
    using inputs = sources<T>;

    template <std::size_t First, class V>
    POOLX_DETAIL_INLINE const V& make(const V* loaded) const {
        return loaded[First];
    }
};

/// A function of the results of further links. Each rounds to its own type T.
template <class F, class T, class... Link>
struct chain_link {
    using value_type = T;
    using chain_lanes = function_lanes<F, T, value_of<Link>...>;
    using inputs = decltype((typename Link::inputs{} + ...));

    copy_or_reference<F> function;
    pack<Link...> links;

    template <std::size_t First, class V>
    POOLX_DETAIL_INLINE V make(const V* loaded) const {
        return host::rounded_to<T>(apply<First>(loaded, std::index_sequence_for<Link...>{}));
    }

    /// The last result is rounded by being stored.
    template <class V, class... More>
    POOLX_DETAIL_INLINE V operator()(const V& first, const More&... more) const {
        const V loaded[]{first, more...};
        return apply<0>(loaded, std::index_sequence_for<Link...>{});
    }

private:
    static constexpr std::size_t inputs_before(std::size_t link) {
        constexpr std::size_t counts[]{Link::inputs::count...};
        std::size_t all = 0;
        for (std::size_t earlier = 0; earlier < link; ++earlier) all += counts[earlier];
        return all;
    }

    template <std::size_t First, class V, std::size_t... I>
    POOLX_DETAIL_INLINE V apply(const V* loaded, std::index_sequence<I...> /*links*/) const {
        return host::apply_to_lanes(function, detail::get<I>(links).template make<First + inputs_before(I)>(loaded)...);
    }
};

/// Whether a function takes about as long as loading its operands.
template <class F>
inline constexpr bool is_cheap = std::derived_from<F, lanewise> && !requires(const F& f) {
    f.exponent;
} && (!std::derived_from<F, real_fn<F>> || std::same_as<F, abs_fn> || std::same_as<F, round_fn>);
template <class T>
inline constexpr bool is_cheap<cast_fn<T>> = true;
template <class T>
inline constexpr bool is_cheap<chain_source<T>> = true;
template <class F, class T, class... Link>
inline constexpr bool is_cheap<chain_link<F, T, Link...>> = is_cheap<F> && (is_cheap<Link> && ...);

template <class Lane, std::size_t Room, class E>
auto link_of(const E& e);

/// The chain that ends in e, with at most `Room` sources.
template <std::size_t Room = most_chain_sources, class F, class T, class L, class... X>
auto chain_of(const expression<map_op<F, T, L>, X...>& e) {
    using lane = function_lanes<F, T, value_of<X>...>;
    constexpr std::size_t wanted = (decltype(host::link_of<lane, Room>(std::declval<X>()))::inputs::count + ...);
    // Where all do not fit, the first operand goes on and the others get steps of their own.
    return [&]<std::size_t... I>(std::index_sequence<I...>) {
        constexpr std::size_t spare = Room < sizeof...(X) ? 0 : Room + 1 - sizeof...(X);
        const auto link = [&]<std::size_t J>(std::integral_constant<std::size_t, J> /*operand*/) {
            return host::link_of<lane, (wanted <= Room ? Room : J == 0 ? spare : 1)>(detail::get<J>(e.operands));
        };
        return chain_link<F, T, decltype(link(std::integral_constant<std::size_t, I>{}))...>{
            e.op.function, {{link(std::integral_constant<std::size_t, I>{})}...}};
    }(std::index_sequence_for<X...>{});
}

template <std::size_t Room = most_chain_sources, class T, class L, class X, class Bias>
auto chain_of(const expression<bias_op<T, L>, X, Bias>& e) {
    const auto first = host::link_of<function_lanes<plus_fn, T, T, T>, Room - 1>(detail::get<0>(e.operands));
    return chain_link<plus_fn, T, std::remove_const_t<decltype(first)>, chain_source<T>>{{}, {{first}, {}}};
}

template <class Lane, std::size_t Room, class E>
auto link_of(const E& e) {
    if constexpr (std::same_as<typename lanes_of_node<E>::type, Lane>) {
        if constexpr (E::arity <= Room) {
            return host::chain_of<Room>(e);
        } else {
            return chain_source<value_of<E>>{};
        }
    } else {
        return chain_source<value_of<E>>{};
    }
}

} // namespace poolx::detail::host::inline POOLX_DETAIL_BUILD
