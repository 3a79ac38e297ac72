#pragma once

#include <poolx/support/error.hpp>

namespace poolx {

/// What a rule returns for an operand on which the result depends only piecewise constantly.
struct no_gradient {};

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
    static_assert(detail::never<Op>,
                  "poolx: the op named here has no gradient rule; specialise poolx::gradient_rule for it");

    // Keeps further errors from burying the one above.
    static no_gradient backward(const auto&... /*arguments*/) { return {}; }
};

} // namespace poolx
