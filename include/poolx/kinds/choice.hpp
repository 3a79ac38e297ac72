// One of two expressions, chosen at run time. Both are compiled, but the graph gets only that one.
#pragma once

#include <poolx/kinds/input.hpp>

namespace poolx::detail {

template <class T, class L>
struct choice_op : shaped_op<T, L> {
    static constexpr bool records_itself = true;

    bool takes_first;

    POOLX_DETAIL_ANY_SPACE
    template <class A, class B>
    POOLX_HOST_DEVICE T at(const shape<L::rank>& position, const A& a, const B& b) const {
        return takes_first ? a[position] : b[position];
    }

    node& record(const auto& recorder, const auto& a, const auto& b) const {
        return takes_first ? recorder.record(a) : recorder.record(b);
    }
};

/// The first is taken to be the likelier.
template <class E>
struct likeliest {
    using type = E;
};
template <class T, class L, class A, class B>
struct likeliest<expression<choice_op<T, L>, A, B>> : likeliest<A> {};

template <class A, class B>
auto choose_between(bool takes_first, A&& a, B&& b) {
    const choice_op<value_of<A>, layout_of<A>> op{{{}, takes_first ? a.shape() : b.shape()}, takes_first};
    return detail::make_expression(op, std::forward<A>(a), std::forward<B>(b));
}

} // namespace poolx::detail
