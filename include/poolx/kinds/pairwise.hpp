// Sums over the pairs of a window and one of its taps, whose terms depend on both: the gradients of ties, norms and
// variances. A term takes x, which has the input's shape, a number m for each window, and a value.
#pragma once

#include <poolx/functors/derivatives.hpp>
#include <poolx/functors/pairs.hpp>
#include <poolx/kinds/map.hpp>
#include <poolx/kinds/window_op.hpp>

namespace poolx::detail {

template <class Term, class T, class L, bool Transposed>
struct pairwise_op;

/// For each window, over its taps, with a value for each position. Transposed: for each position, over the windows that
/// read it, with a value for each window.
template <bool Transposed, class Term, class X, class M, class V>
auto sum_of_pairs(const geometry<rank_of<X>>& windows, const Term& term, X&& x, M&& m, V&& values) {
    return detail::make_expression(pairwise_op<Term, value_of<X>, layout_of<X>, Transposed>{{}, windows, term},
                                   std::forward<X>(x), std::forward<M>(m), std::forward<V>(values));
}

template <class Term, class T, class L, bool Transposed>
struct pairwise_op : op_base<T, L> {
    geometry<L::rank> windows;
    Term term;

    op_facts facts() const { return {.name = Term::name, .role = node_role::window}; }
    bool operator==(const pairwise_op& other) const { return windows == other.windows && same_state(term, other.term); }

    POOLX_HOST_DEVICE poolx::shape<L::rank> shape() const { return Transposed ? windows.input() : windows.output(); }

    template <std::size_t I>
    box<L::rank> region(const box<L::rank>& part) const {
        if (I == (Transposed ? 0 : 1)) return part;
        return Transposed ? windows.output_region(part) : windows.input_region(part);
    }

    POOLX_DETAIL_ANY_SPACE
    template <class X, class M, class V>
    POOLX_HOST_DEVICE T at(const poolx::shape<L::rank>& here, const X& x, const M& m, const V& values) const {
        const lattice<L::rank> others = Transposed ? windows.covers(here) : windows.taps(here);
        const T own = Transposed ? x[here] : m[here];
        blocked_sum<T> sum;
        poolx::shape<L::rank> there = others.first;
        for (bool more = others.size() > 0; more; more = others.next(there)) {
            const T other = Transposed ? m[there] : x[there];
            sum.add(term(Transposed ? own : other, Transposed ? other : own, static_cast<T>(values[there])));
        }
        return sum.value();
    }

    template <std::size_t I>
    auto gradient(const auto& dy, const auto& /*y*/, const auto& x, const auto& m, const auto& values) const {
        if constexpr (I == 2) {
            return detail::sum_of_pairs<!Transposed>(windows, term, x, m, dy);
        } else if constexpr (I == 0) {
            return through<true>(term.by_element(), dy, x, m, values);
        } else {
            return through<false>(term.by_window(), dy, x, m, values);
        }
    }

private:
    /// Each pair's derivative is multiplied by dy on one side and by the value on the other.
    template <bool ToInput, class Derivative>
    auto through([[maybe_unused]] const Derivative& derivative, const auto& dy, const auto& x, const auto& m,
                 const auto& values) const {
        if constexpr (std::same_as<Derivative, no_gradient>) {
            return no_gradient{};
        } else if constexpr (ToInput == Transposed) {
            return detail::mapped(scale_fn<true>{}, dy,
                                  detail::sum_of_pairs<ToInput>(windows, derivative, x, m, values));
        } else {
            return detail::mapped(scale_fn<true>{}, values,
                                  detail::sum_of_pairs<ToInput>(windows, derivative, x, m, dy));
        }
    }
};

} // namespace poolx::detail
