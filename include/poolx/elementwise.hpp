// Element-wise expressions. Nothing is promoted or broadcast.
#pragma once

#include <poolx/detail/ops/maps.hpp>

namespace poolx {
namespace detail {

template <class T, class Scalar>
T scalar_as(const Scalar& scalar) {
    static_assert(!(std::integral<T> && floating<Scalar>),
                  "poolx: a floating scalar with an integer tensor would be truncated; convert the tensor with cast");
    static_assert(std::is_constructible_v<T, const Scalar&> || short_float<Scalar>,
                  "poolx: the scalar does not convert to the tensor's value type");
    if constexpr (complex_number<T> && std::is_arithmetic_v<Scalar>) {
        return T(static_cast<typename T::value_type>(scalar));
    } else {
        return detail::convert<T>(scalar);
    }
}

template <class F, class A, class B>
auto arithmetic(A&& a, B&& b) {
    using T = value_of<std::conditional_t<operand<A>, A, B>>;
    static_assert(F::template takes<T>, "poolx: the value type lacks this arithmetic operator");
    if constexpr (!F::template takes<T>) {
        return detail::stand_in(std::get<operand<A> ? 0 : 1>(std::pair<const A&, const B&>(a, b)));
    } else if constexpr (!operand<A>) {
        return detail::make_map(F::name, with_scalar<F, T, 0>{{}, scalar_as<T>(a)}, std::forward<B>(b));
    } else if constexpr (!operand<B>) {
        return detail::make_map(F::name, with_scalar<F, T, 1>{{}, scalar_as<T>(b)}, std::forward<A>(a));
    } else if constexpr (require_same_type<A, B>()) {
        return detail::make_map(F::name, F{}, std::forward<A>(a), std::forward<B>(b));
    } else {
        return detail::stand_in(a);
    }
}

} // namespace detail

/// Calls a pure f on single elements. The result has the type that f returns.
template <class F, detail::operand... X>
    requires(sizeof...(X) > 0)
auto map(F f, X&&... x) {
    return detail::make_map("map", std::move(f), std::forward<X>(x)...);
}

/// max(x, 0), keeping NaN.
template <detail::operand X>
auto relu(X&& x) {
    static_assert(detail::ordered<detail::value_of<X>>, "poolx: relu needs operator< on the value type");
    return poolx::map(detail::relu_fn{}, std::forward<X>(x));
}

/// static_cast, except that float to integer saturates and turns NaN into 0.
template <class U, detail::operand X>
auto cast(X&& x) {
    return poolx::map(detail::cast_fn<U>{}, std::forward<X>(x));
}

template <detail::operand X>
auto operator-(X&& x) {
    return poolx::map(detail::negate_fn{}, std::forward<X>(x));
}

template <class A, class B>
    requires(detail::operand<A> || detail::operand<B>)
auto operator+(A&& a, B&& b) {
    return detail::arithmetic<detail::plus_fn>(std::forward<A>(a), std::forward<B>(b));
}

template <class A, class B>
    requires(detail::operand<A> || detail::operand<B>)
auto operator-(A&& a, B&& b) {
    return detail::arithmetic<detail::minus_fn>(std::forward<A>(a), std::forward<B>(b));
}

template <class A, class B>
    requires(detail::operand<A> || detail::operand<B>)
auto operator*(A&& a, B&& b) {
    return detail::arithmetic<detail::times_fn>(std::forward<A>(a), std::forward<B>(b));
}

template <class A, class B>
    requires(detail::operand<A> || detail::operand<B>)
auto operator/(A&& a, B&& b) {
    return detail::arithmetic<detail::over_fn>(std::forward<A>(a), std::forward<B>(b));
}

} // namespace poolx
