// Variables, and the gradient of an expression by one. Neither has a kernel: they steer the reverse pass.
#pragma once

#include <poolx/graph/reverse.hpp>
#include <poolx/kinds/constant.hpp>

namespace poolx::detail {

/// Passes its operand on.
template <int Name, class T, class L>
struct variable_op : shaped_op<T, L> {
    static constexpr bool records_itself = true;

    POOLX_DETAIL_ANY_SPACE
    template <class X>
    POOLX_HOST_DEVICE T at(const shape<L::rank>& position, const X& x) const {
        return x[position];
    }

    node& record(const auto& recorder, const auto& x) const { return recorder.template variable<Name>(x); }
};

template <class E>
struct variable_traits {};
template <int Name, class T, class L, class X>
struct variable_traits<expression<variable_op<Name, T, L>, X>> {
    static constexpr int name = Name;
};

template <class E>
concept is_variable = requires { variable_traits<E>::name; };

/// Its operands are y, the variable and dy.
template <class T, class L>
struct gradient_op : shaped_op<T, L> {
    static constexpr bool has_elements = false;
    static constexpr bool records_itself = true;

    template <class Recorder, class V>
    node& record(const Recorder& recorder, const auto& y, const V& v, const auto& dy) const {
        constexpr int name = variable_traits<V>::name;
        node& result = recorder.template also_for<name>().record(y);
        node& given = recorder.record(dy);
        node* found = detail::gradient_by(recorder.nodes, recorder.record(v),
                                          detail::differentiate(recorder.nodes, result, given, name),
                                          Recorder::template add<reference_to<V>>);
        return found != nullptr ? *found : recorder.record(detail::zeros_like(v));
    }
};

} // namespace poolx::detail
