// Mathematical functions, comparisons and selection, element by element.
//
// Each takes operands only, so that a call on a number still finds the C function of its name.
#pragma once

#include <poolx/functors/functions.hpp>
#include <poolx/ops/elementwise.hpp>

namespace poolx {

namespace detail {

template <class F, class X>
auto real_function(F function, X&& x) {
    static_assert(floating<value_of<X>>, "poolx: this function needs a floating-point value type; convert with cast");
    if constexpr (floating<value_of<X>>) {
        return poolx::map(function, std::forward<X>(x));
    } else {
        return detail::stand_in(x);
    }
}

template <class X>
concept has_elements = operand<X> || per_channel_operand<X>;

/// The type that `where` selects: that of its operands, or else what its two scalars have in common.
template <class A, class B>
auto selected_type() {
    if constexpr (has_elements<A> || has_elements<B>) {
        return std::type_identity<value_of<std::conditional_t<has_elements<A>, A, B>>>{};
    } else {
        return std::common_type<A, B>{};
    }
}

template <class T, class X, class Model>
decltype(auto) alternative([[maybe_unused]] const char* op, X&& x, const Model& model) {
    if constexpr (has_elements<X>) {
        static_assert(std::same_as<value_of<X>, T>,
                      "poolx: the value types differ, and nothing is promoted; convert one with cast");
        return detail::shaped_like(std::forward<X>(x), model);
    } else {
        using filled = tensor_view<T, layout_of<Model>, space_of<Model>>;
        return detail::constant_like<filled>(model.shape(), detail::scalar_as_element<T>(op, x));
    }
}

/// Refuses an integer beyond the type's range that would win everywhere, and so wrap.
template <bool Greatest, class X, class Bound>
void check_bound([[maybe_unused]] const Bound& bound) {
    if constexpr (std::integral<Bound>) {
        if constexpr (integer<value_of<X>>) {
            if (Greatest == (bound > Bound{}))
                detail::scalar_as_element<value_of<X>>(extreme_fn<Greatest>::name, bound);
        }
    }
}

template <bool Greatest, class A, class B>
auto extreme(A&& a, B&& b) {
    detail::check_bound<Greatest, A>(b);
    detail::check_bound<Greatest, B>(a);
    return detail::binary<extreme_fn<Greatest>>(std::forward<A>(a), std::forward<B>(b));
}

/// An argument of a logical operator as bool.
template <class X>
auto truth(X&& x) {
    if constexpr (operand<X>) {
        return detail::as<bool>(std::forward<X>(x));
    } else if constexpr (per_channel_operand<X>) {
        auto values = detail::as<bool>(x.values);
        return channel_values<decltype(values)>{values};
    } else {
        return static_cast<bool>(x);
    }
}

} // namespace detail

template <detail::operand X>
auto abs(X&& x) {
    static_assert(detail::ordered<detail::value_of<X>>, "poolx: abs needs operator< on the value type");
    return poolx::map(detail::abs_fn{}, std::forward<X>(x));
}

template <detail::operand X>
auto sqrt(X&& x) {
    return detail::real_function(detail::sqrt_fn{}, std::forward<X>(x));
}

template <detail::operand X>
auto exp(X&& x) {
    return detail::real_function(detail::exp_fn{}, std::forward<X>(x));
}

template <detail::operand X>
auto log(X&& x) {
    return detail::real_function(detail::log_fn{}, std::forward<X>(x));
}

template <detail::operand X>
auto tanh(X&& x) {
    return detail::real_function(detail::tanh_fn{}, std::forward<X>(x));
}

/// 1 / (1 + exp(-x))
template <detail::operand X>
auto sigmoid(X&& x) {
    return detail::real_function(detail::sigmoid_fn{}, std::forward<X>(x));
}

/// x * sigmoid(x)
template <detail::operand X>
auto silu(X&& x) {
    return detail::real_function(detail::silu_fn{}, std::forward<X>(x));
}

template <detail::operand X>
auto pow(X&& x, double p) {
    return detail::real_function(detail::pow_fn{{}, p}, std::forward<X>(x));
}

/// With an exponent for each element. x may be a scalar.
template <class X, detail::has_elements P>
    requires(detail::operand<X> || detail::operand<P>)
auto pow(X&& x, P&& p) {
    using T = detail::value_of<P>;
    const auto& model = detail::first_operand(x, p);
    static_assert(detail::floating<T>, "poolx: this function needs a floating-point value type; convert with cast");
    if constexpr (detail::floating<T>) {
        return detail::make_map("pow", detail::power_fn{}, detail::alternative<T>("pow", std::forward<X>(x), model),
                                detail::shaped_like(std::forward<P>(p), model));
    } else {
        return detail::stand_in(model);
    }
}

/// To the nearest integer value, and a tie to the even one.
template <detail::operand X>
auto round(X&& x) {
    static_assert(detail::builtin<detail::value_of<X>>, "poolx: round needs a built-in value type");
    return poolx::map(detail::round_fn{}, std::forward<X>(x));
}

/// NaN if either is. One may be a scalar.
template <class A, class B>
    requires(detail::operand<A> || detail::operand<B>)
auto minimum(A&& a, B&& b) {
    return detail::extreme<false>(std::forward<A>(a), std::forward<B>(b));
}

/// NaN if either is. One may be a scalar.
template <class A, class B>
    requires(detail::operand<A> || detail::operand<B>)
auto maximum(A&& a, B&& b) {
    return detail::extreme<true>(std::forward<A>(a), std::forward<B>(b));
}

/// minimum(maximum(x, low), high)
template <detail::operand X, class Low, class High>
auto clamp(X&& x, Low&& low, High&& high) {
    return poolx::minimum(poolx::maximum(std::forward<X>(x), std::forward<Low>(low)), std::forward<High>(high));
}

// Users have functions of these names, which argument-dependent lookup must not replace with ours.
namespace comparisons {

template <class A, class B>
    requires(detail::operand<A> || detail::operand<B>)
auto equal(A&& a, B&& b) {
    return detail::binary<detail::equal_fn>(std::forward<A>(a), std::forward<B>(b));
}

template <class A, class B>
    requires(detail::operand<A> || detail::operand<B>)
auto less(A&& a, B&& b) {
    return detail::binary<detail::less_fn>(std::forward<A>(a), std::forward<B>(b));
}

} // namespace comparisons

using namespace comparisons;

template <class A, class B>
    requires(detail::operand<A> || detail::operand<B>)
auto operator<(A&& a, B&& b) {
    return detail::binary<detail::less_fn>(std::forward<A>(a), std::forward<B>(b));
}

template <class A, class B>
    requires(detail::operand<A> || detail::operand<B>)
auto operator>(A&& a, B&& b) {
    return detail::binary<detail::less_fn>(std::forward<B>(b), std::forward<A>(a));
}

template <class A, class B>
    requires(detail::operand<A> || detail::operand<B>)
auto operator<=(A&& a, B&& b) {
    return detail::binary<detail::less_equal_fn>(std::forward<A>(a), std::forward<B>(b));
}

template <class A, class B>
    requires(detail::operand<A> || detail::operand<B>)
auto operator>=(A&& a, B&& b) {
    return detail::binary<detail::less_equal_fn>(std::forward<B>(b), std::forward<A>(a));
}

// These take any value that is not 0 as true, and evaluate both sides.
template <class A, class B>
    requires(detail::operand<A> || detail::operand<B>)
auto operator&&(A&& a, B&& b) {
    return detail::binary<detail::logical_fn<true>>(detail::truth(std::forward<A>(a)),
                                                    detail::truth(std::forward<B>(b)));
}

template <class A, class B>
    requires(detail::operand<A> || detail::operand<B>)
auto operator||(A&& a, B&& b) {
    return detail::binary<detail::logical_fn<false>>(detail::truth(std::forward<A>(a)),
                                                     detail::truth(std::forward<B>(b)));
}

template <detail::operand X>
auto operator!(X&& x) {
    return poolx::equal(std::forward<X>(x), detail::value_of<X>{});
}

/// a where the condition holds, and else b. Either may be a scalar.
template <class Condition, class A, class B>
    requires(detail::operand<Condition> || detail::operand<A> || detail::operand<B>)
auto where(Condition&& condition, A&& a, B&& b) {
    const auto& model = detail::first_operand(condition, a, b);
    if constexpr (detail::has_elements<Condition>) {
        using T = typename decltype(detail::selected_type<A, B>())::type;
        static_assert(std::same_as<detail::value_of<Condition>, bool>,
                      "poolx: where's condition must hold bool; make it with a comparison or cast<bool>");
        return detail::make_map("where", detail::where_fn{},
                                detail::shaped_like(std::forward<Condition>(condition), model),
                                detail::alternative<T>("where", std::forward<A>(a), model),
                                detail::alternative<T>("where", std::forward<B>(b), model));
    } else {
        static_assert(detail::never<Condition>,
                      "poolx: where's condition must be an expression, such as x < 0; to choose by one bool, use if");
        return detail::stand_in(model);
    }
}

/// For `map`: f is generic, and is given vectors of its operands' elements too. docs/extending.md describes them.
template <class F>
auto vectorized(F f) {
    return detail::vectorized_fn<F>{std::move(f)};
}

template <detail::operand A, class B>
bool operator==(const A& /*a*/, const B& /*b*/) {
    static_assert(detail::never<A>, "poolx: == does not compare elements; write equal(a, b)");
    return false;
}

} // namespace poolx
