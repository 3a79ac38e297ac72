// Element-wise expressions. Nothing is promoted, or broadcast unasked.
#pragma once

#include <poolx/kinds/constant.hpp>
#include <poolx/kinds/map.hpp>
#include <poolx/ops/per_channel.hpp>

namespace poolx {
namespace detail {

template <class T, class Scalar>
constexpr void require_scalar() {
    static_assert(!(std::integral<T> && floating<Scalar>),
                  "poolx: a floating scalar with an integer tensor would be truncated; convert the tensor with cast");
    static_assert(std::is_constructible_v<T, const Scalar&> || short_float<Scalar>,
                  "poolx: the scalar does not convert to the tensor's value type");
}

template <class T, class Scalar>
T scalar_as(const Scalar& scalar) {
    if constexpr (complex_number<T> && std::is_arithmetic_v<Scalar>) {
        return T(static_cast<typename T::value_type>(scalar));
    } else {
        return detail::convert<T>(scalar);
    }
}

/// A scalar that becomes an element as it is. Refuses one beyond T's range.
template <class T, class Scalar>
T scalar_as_element(const char* op, const Scalar& scalar) {
    detail::require_scalar<T, Scalar>();
    T element = detail::scalar_as<T>(scalar);
    bool fits = true;
    if constexpr (std::integral<T> && (std::integral<Scalar> || std::same_as<Scalar, int128>)) {
        fits = static_cast<int128>(element) == static_cast<int128>(scalar);
    } else if constexpr (floating<T> && std::integral<Scalar>) {
        fits = detail::is_finite(element);
    } else if constexpr (floating<T> && floating<Scalar>) {
        fits = detail::is_finite(element) || !detail::is_finite(scalar);
    }
    if constexpr (std::is_constructible_v<double, Scalar>) {
        if (!fits)
            detail::fail(op, "the scalar ", static_cast<double>(scalar), " is beyond the range of the value type");
    }
    return element;
}

/// A scalar that stands for an operand like x.
template <class X, class Scalar>
auto filled_like(const char* op, const shape_of<X>& extents, const Scalar& scalar) {
    return detail::constant_like<X>(extents, detail::scalar_as_element<value_of<X>>(op, scalar));
}

template <class Scalar, class X>
concept scalar_for = !operand<Scalar> && (builtin<Scalar> || std::convertible_to<const Scalar&, value_of<X>>);

template <class F, class T, std::size_t Side, class Scalar>
with_scalar<F, T, Side> fix_scalar(const Scalar& given) {
    using usual = usual_scalar_t<T>;
    using wide = scalar_t<T>;
    if constexpr (std::same_as<wide, usual> || !(builtin<Scalar> || std::same_as<Scalar, wide>)) {
        const usual value =
            detail::scalar_as<std::conditional_t<std::is_constructible_v<usual, Scalar>, usual, T>>(given);
        return {{}, value, value, std::same_as<wide, usual> || !detail::is_nan(value)};
    } else if constexpr (integer<T>) {
        // A sum or a product wraps to the same value either way.
        constexpr bool wraps = std::same_as<F, plus_fn> || std::same_as<F, minus_fn> || std::same_as<F, times_fn>;
        const auto value = static_cast<wide>(given);
        return {{}, value, static_cast<T>(value), wraps || static_cast<T>(value) == value};
    } else {
        using bits = float_bits<float>;
        const auto value = static_cast<double>(given);
        const float narrow = detail::as_computed(static_cast<float>(given));
        const bool fits = !detail::is_nan(value) &&
                          ((bits::magnitude_of(narrow) >= bits::unit && detail::is_finite(narrow)) || narrow == value);
        return {{}, fits ? narrow : value, narrow, fits};
    }
}

template <class F, std::size_t Side, class X, class Scalar>
auto map_with_scalar(X&& x, const Scalar& scalar) {
    detail::require_scalar<value_of<X>, Scalar>();
    return detail::make_map(F::name, detail::fix_scalar<F, value_of<X>, Side>(scalar), std::forward<X>(x));
}

/// One of the two is an operand. The other may be a scalar, or values for each channel.
template <class F, class A, class B>
auto binary(A&& a, B&& b) {
    using T = value_of<std::conditional_t<operand<A>, A, B>>;
    static_assert(F::template takes<T>, "poolx: the value type lacks this arithmetic operator, or comparison");
    if constexpr (!F::template takes<T>) {
        return detail::stand_in(detail::first_operand(a, b));
    } else if constexpr (per_channel_operand<A> || per_channel_operand<B>) {
        const auto& model = detail::first_operand(a, b);
        return detail::binary<F>(detail::shaped_like(std::forward<A>(a), model),
                                 detail::shaped_like(std::forward<B>(b), model));
    } else if constexpr (!operand<A>) {
        return detail::map_with_scalar<F, 0>(std::forward<B>(b), a);
    } else if constexpr (!operand<B>) {
        return detail::map_with_scalar<F, 1>(std::forward<A>(a), b);
    } else if constexpr (require_same_type<A, B>()) {
        return detail::make_map(F::name, F{}, std::forward<A>(a), std::forward<B>(b));
    } else {
        return detail::stand_in(a);
    }
}

} // namespace detail

/// Calls a pure f on single elements. The result has the type that f returns.
template <class F, class... X>
    requires((detail::operand<X> || ...) && ((detail::operand<X> || detail::per_channel_operand<X>) && ...))
auto map(F f, X&&... x) {
    const auto& model = detail::first_operand(x...);
    return detail::make_map("map", std::move(f), detail::shaped_like(std::forward<X>(x), model)...);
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
    return detail::binary<detail::plus_fn>(std::forward<A>(a), std::forward<B>(b));
}

template <class A, class B>
    requires(detail::operand<A> || detail::operand<B>)
auto operator-(A&& a, B&& b) {
    return detail::binary<detail::minus_fn>(std::forward<A>(a), std::forward<B>(b));
}

template <class A, class B>
    requires(detail::operand<A> || detail::operand<B>)
auto operator*(A&& a, B&& b) {
    return detail::binary<detail::times_fn>(std::forward<A>(a), std::forward<B>(b));
}

template <class A, class B>
    requires(detail::operand<A> || detail::operand<B>)
auto operator/(A&& a, B&& b) {
    return detail::binary<detail::over_fn>(std::forward<A>(a), std::forward<B>(b));
}

} // namespace poolx
