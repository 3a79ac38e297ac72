#pragma once

#include <poolx/ops/autodiff.hpp>

namespace poolx {

/// An operand that hides its expression's type. Copies share the expression. It is empty by default.
template <class T, class L, class Space = detail::host_space>
class lazy : public detail::expression<detail::shared_op<T, L, Space, void>> {
public:
    lazy() : lazy::expression_type{} {}

    template <detail::operand X, class Build = detail::this_build>
        requires(std::same_as<detail::reference_to<X>, detail::reference_to<typename lazy::expression_type>> &&
                 !std::same_as<std::remove_cvref_t<X>, lazy>)
    lazy(X&& x) : lazy() {
        this->op.extents = x.shape();
        this->op.handle = Build::hide(detail::hold(std::forward<X>(x)));
    }
};

} // namespace poolx
