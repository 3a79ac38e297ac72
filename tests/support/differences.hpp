#pragma once

#include "small.hpp"

namespace test {

/// Checks f's gradient against finite differences, and then that gradient's own. With f as its own dy,
/// the gradient depends on x even where f is linear, so that the second order uses the rule's rule.
template <class F, class X>
void check_to_second_order(const F& f, const X& x) {
    CHECK(px::check_gradient(f, x));
    CHECK(px::check_gradient([&](const auto& v) { return px::grad(f(v), v, f(v)); }, x));
}

} // namespace test
