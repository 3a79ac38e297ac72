// Element-wise nodes that all work on the same lanes are composed into one function, and so into one loop.
#pragma once

#include <poolx/cpu/lower/lower_pools.hpp>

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

template <class E, class X>
concept are_links = composes_chains && rank_of<E> <= most_axes && !std::is_void_v<typename lanes_of_node<E>::type> &&
                    std::same_as<typename lanes_of_node<E>::type, typename lanes_of_node<X>::type>;

/// The operands of a chain, by their element types.
template <class... T>
struct sources {
    static constexpr std::size_t count = sizeof...(T);

    template <class... U>
    sources<T..., U...> operator+(sources<U...> /*more*/) const {
        return {};
    }
};

/// An operand that the chain loads.
template <class T>
struct chain_source {
    using value_type = T;
    using inputs = sources<T>;
    static constexpr bool is_cheap = true;
    static constexpr bool takes_groups = false;

    template <class V>
    POOLX_DETAIL_INLINE V operator()(const V& loaded) const {
        return loaded;
    }

    template <std::size_t First, class V>
    POOLX_DETAIL_INLINE const V& make(const V* loaded) const {
        return loaded[First];
    }
};

/// A function of the results of further links. Each rounds to its own type T.
template <class F, class T, class... Link>
struct chain_link {
    using value_type = T;
    /// Void if rounding its result may change it.
    using last_function =
        std::conditional_t<(std::floating_point<T> && ... && std::same_as<value_of<Link>, T>), F, void>;
    using chain_lanes = function_lanes<F, T, value_of<Link>...>;
    using inputs = decltype((typename Link::inputs{} + ...));
    static constexpr bool is_cheap = detail::is_cheap<F> && (Link::is_cheap && ...);
    static constexpr bool takes_groups = host::takes_groups<F> || (Link::takes_groups || ...);

    copy_or_reference<F> function;
    pack<Link...> links;

    template <std::size_t First, class V>
    POOLX_DETAIL_INLINE V make(const V* loaded) const {
        return host::rounded_to<T>(apply<First>(loaded, std::index_sequence_for<Link...>{}));
    }

    POOLX_DETAIL_INLINE const auto& first_link() const { return detail::get<0>(links); }

    POOLX_DETAIL_INLINE bool has_usual_scalars() const { return has_usual_scalars(std::index_sequence_for<Link...>{}); }

    /// The last result is rounded by being stored.
    template <class V, class... More>
    POOLX_DETAIL_INLINE V operator()(const V& first, const More&... more) const {
        const V loaded[]{first, more...};
        return apply<0>(loaded, std::index_sequence_for<Link...>{});
    }

private:
    template <std::size_t... I>
    POOLX_DETAIL_INLINE bool has_usual_scalars(std::index_sequence<I...> /*links*/) const {
        return (host::has_usual_scalars(function) && ... && host::has_usual_scalars(detail::get<I>(links)));
    }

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

template <class E>
auto chain_of([[maybe_unused]] const E& e) {
    if constexpr (is_reference<E>) {
        return chain_source<value_of<E>>{};
    } else {
        return [&]<std::size_t... I>(std::index_sequence<I...>) {
            using link = chain_link<decltype(e.op.function), value_of<E>,
                                    decltype(host::chain_of(detail::get<I>(e.operands)))...>;
            return link{e.op.function, {{host::chain_of(detail::get<I>(e.operands))}...}};
        }(std::make_index_sequence<E::arity>{});
    }
}

template <class X>
inline constexpr bool holds_a_region = false;
template <is_reference X>
inline constexpr bool holds_a_region<X> = !std::is_void_v<typename X::op_type::likely_region>;

/// Such a region is lowered by its op alone.
template <class... X>
inline constexpr bool are_plain_references = (is_reference<X> && ...) && !(holds_a_region<X> || ...);

template <class Region>
using chain_for = decltype(host::chain_of(std::declval<Region>()));

template <class Region>
step& add_chain(pipeline& steps, const Region& fused, step* const* operands, const finishing_kernel* finishing) {
    using chain = chain_for<Region>;
    const chain* const kept = &host::keep(steps, host::chain_of(fused));
    return [&]<class... From>(sources<From...> /*types*/) -> step& {
        return host::add_map(steps,
                             {"chain of maps", host::element_of<value_of<Region>>(),
                              host::kernels<key::map<chain, value_of<Region>, From...>>(), kept, chain::is_cheap,
                              finishing != nullptr && host::has_usual_scalars(*kept) ? finishing : nullptr},
                             operands, sizeof...(From));
    }(typename chain::inputs{});
}

} // namespace poolx::detail::host::inline POOLX_DETAIL_BUILD
