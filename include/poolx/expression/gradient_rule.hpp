#pragma once

#include <poolx/support/error.hpp>

#include <cstdint>

namespace poolx {

/// What a rule returns for an operand on which the result depends only piecewise constantly.
struct no_gradient {};

namespace detail {

enum class lacking : std::uint8_t { users_rule, mode, argmax, integer_mean, integer_cast, arithmetic };

#define POOLX_DETAIL_LACKS(what, text)                                                                                 \
    if constexpr (What == lacking::what) {                                                                             \
        static_assert(!IsCertain, "poolx: " text);                                                                     \
        return text;                                                                                                   \
    }

/// What a rule returns if there is none. That is a compile error where the types show that a gradient would need it,
/// and else an error once one does.
template <lacking What, class Op = void>
struct missing_rule {
    template <bool IsCertain>
    static constexpr const char* why() {
        POOLX_DETAIL_LACKS(users_rule,
                           "a functor or reducer has no gradient rule; specialise poolx::gradient_rule for it")
        POOLX_DETAIL_LACKS(mode, "mode_pool has no gradient rule")
        POOLX_DETAIL_LACKS(argmax, "argmax_pool has no gradient rule")
        POOLX_DETAIL_LACKS(integer_mean, "the gradient of a mean or sum needs a type that divides, and is no integer")
        POOLX_DETAIL_LACKS(integer_cast, "a cast to or from an integer has no gradient rule")
        POOLX_DETAIL_LACKS(arithmetic, "the value type lacks an operator that this gradient needs")
    }
};

#undef POOLX_DETAIL_LACKS

template <class Result>
inline constexpr bool is_missing_rule = false;
template <lacking What, class Op>
inline constexpr bool is_missing_rule<missing_rule<What, Op>> = true;

} // namespace detail

/// How `grad` passes through an op. Specialise it for a functor that you give to `map`,
///
///     template <std::size_t I>     the operand's number; leave it out if there is only one
///     static auto backward(const Functor& f, const auto& dy, const auto&... x);
///
/// or for a reducer that you give to `pool`:
///
///     static auto backward(const Reducer& r, const auto& window, const auto& dy, const auto& x);
///
/// It returns the gradient by operand I, as an expression of that operand's type and shape.
template <class Op>
struct gradient_rule {
    static detail::missing_rule<detail::lacking::users_rule, Op> backward(const auto&... /*arguments*/) { return {}; }
};

} // namespace poolx
