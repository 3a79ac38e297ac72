// Lets several threads read one xtensor expression, whose const members may write.
#pragma once

#include <poolx/interop/xtensor_node.hpp>

#include <xtensor/generators/xbuilder.hpp>
#include <xtensor/views/xview.hpp>

#include <mutex>

#include <pthread.h>

namespace poolx::detail {

template <class A>
inline constexpr bool is_xfunction = false;
template <class F, class... Argument>
inline constexpr bool is_xfunction<xt::xfunction<F, Argument...>> = true;

template <class A>
inline constexpr bool is_xview = false;
template <class Viewed, class... Slice>
inline constexpr bool is_xview<xt::xview<Viewed, Slice...>> = true;

template <class A>
inline constexpr bool is_stateless_leaf = xt::is_xscalar<A>::value || std::derived_from<A, xt::xcontainer<A>>;
template <class T, class Result, class Step, class Value, class Shape>
inline constexpr bool is_stateless_leaf<xt::xgenerator<xt::detail::arange_generator<T, Result, Step>, Value, Shape>> =
    true;
template <class E>
inline constexpr bool is_stateless_leaf<xtensor_node<E>> = true;

/// Works out the shapes and strides that xtensor would cache at the first read. False if a part has state, as a random
/// generator does, or hides its operands, as a concatenation does.
template <class A>
bool make_shareable(const A& a) {
    if constexpr (is_xfunction<A>) {
        static_cast<void>(a.shape());
        return std::apply([](const auto&... each) { return (detail::make_shareable(each) && ...); }, a.arguments());
    } else if constexpr (requires { a.expression().dimension(); }) {
        if constexpr (is_xview<A> && requires { a.strides(); }) static_cast<void>(a.strides());
        return detail::make_shareable(a.expression());
    } else {
        return is_stateless_leaf<A>;
    }
}

/// One for all expressions that cannot be shared, as they may have a part in common, such as the random engine.
/// Hidden, since a fork's handler goes when the shared object that registered it is unloaded.
[[gnu::visibility("hidden")]] inline std::recursive_mutex& xtensor_mutex() {
    static std::recursive_mutex mutex;
    // The thread that holds it is not in the child.
    [[maybe_unused]] static const int status =
        pthread_atfork(nullptr, nullptr, [] { new (&mutex) std::recursive_mutex; });
    return mutex;
}

} // namespace poolx::detail
