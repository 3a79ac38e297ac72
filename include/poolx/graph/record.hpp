// Records a typed expression in a graph, region by region, and compiles for each edge the gradient that may be asked of
// it.
#pragma once

#include <poolx/graph/region.hpp>
#include <poolx/kinds/choice.hpp>
#include <poolx/kinds/map.hpp>

namespace poolx::detail::inline POOLX_DETAIL_BUILD {

template <class Wanted>
struct recorder;

/// One bit for each leaf of a region.
using leaf_set = std::uint64_t;

/// The chain rule within one region: the way from its root to one of its `Varying` leaves.
template <class Region, leaf_set Varying, std::size_t Leaf, int Order>
class way_back {
    using next_recorder = recorder<any_variable<Order - 1>>;

public:
    POOLX_DETAIL_BOOKKEEPING static node* pull(graph& nodes, node& reader, node& dy, node* sum) {
        const Region& region = static_cast<region_node<Region>&>(reader).region;
        return descend<0>(nodes, region, detail::refer<Region>(reader), detail::refer<Region>(dy), sum);
    }

private:
    /// `First` is the number of e's first leaf.
    template <std::size_t First, class Op, class... X, class Dy>
    static node* descend(graph& nodes, const expression<Op, X...>& e, const auto& y, const Dy& dy, node* sum) {
        using E = expression<Op, X...>;
        if constexpr (is_reference<E>) {
            // A rule's result may own tensors.
            node& found = next_recorder{nodes}.record(nodes.memory.make<Dy>(dy));
            return sum == nullptr ? &found : &next_recorder::template add<E>(nodes, *sum, found);
        } else if constexpr (route<First, X...>().branches && !is_reference<Dy>) {
            // Made once, for the several operands that it goes on to.
            node& shared = next_recorder{nodes}.record(nodes.memory.make<Dy>(dy));
            return descend<First>(nodes, e, y, detail::refer<E>(shared), sum);
        } else {
            constexpr turn taken = route<First, X...>();
            const auto& x = detail::get<taken.operand>(e.operands);
            const auto dx = detail::gradient_through<taken.operand>(e, dy, y, std::index_sequence_for<X...>{});
            using Dx = std::remove_const_t<decltype(dx)>;
            if constexpr (std::same_as<Dx, no_gradient>) {
                return sum;
            } else if constexpr (is_missing_rule<Dx>) {
                detail::fail("grad", Dx::template why<false>());
            } else if constexpr (!fits_operand<Dx, decltype(x)>) {
                detail::fail("grad", "a rule's result must have its operand's value type and layout");
            } else {
                detail::check_same_shape("grad", "a rule's result", dx.shape(), x.shape());
                return descend<taken.first_leaf>(nodes, x, x, detail::hold(dx), sum);
            }
        }
    }

    struct turn {
        std::size_t operand;
        std::size_t first_leaf;
        bool branches;
    };

    template <std::size_t First, class... X>
    static constexpr turn route() {
        constexpr std::size_t counts[]{leaf_count<X>..., 0};
        turn found{};
        int ways = 0;
        for (std::size_t i = 0, first = First; counts[i] > 0 || i < sizeof...(X); first += counts[i++]) {
            if (Leaf >= first && Leaf < first + counts[i]) found = {i, first, false};
            ways += counts[i] > 0 && (Varying >> first & ~leaf_set{0} >> (64 - counts[i])) != 0 ? 1 : 0;
        }
        found.branches = ways > 1;
        return found;
    }
};

template <class Wanted>
struct recorder {
    graph& nodes;

    template <class Op, class... X>
    node& record(const expression<Op, X...>& e) const {
        return record(e, std::index_sequence_for<X...>{});
    }

    /// For an expression that is differentiated once more, by that variable.
    template <int Name>
    recorder<typename Wanted::template also<Name>> also_for() const {
        return {nodes};
    }

    template <class T, class L, class Space>
    [[gnu::noinline]] node& input(const tensor_view<const T, L, Space>& view) const {
        node& n = bare<tensor_view<const T, L, Space>>({"tensor", node_role::input}, view.shape(), 0);
        n.need(nullptr, n.extents);
        n.place(view.data(), view.strides().begin());
        n.is_made = true;
        return nodes.share(n);
    }

    template <int Name, class X>
    POOLX_DETAIL_BOOKKEEPING node& variable(const X& x) const {
        using type = reference_to<X>;
        node& n = bare<type>({"variable", node_role::alias}, x.shape(), 1);
        n.signature = &type_tag<variable_op<Name, value_of<X>, layout_of<X>>>;
        n.is_variable = true;
        n.variable_name = Name;
        n.inputs[0].from = &record(x);
        if constexpr (may_vary<Wanted, X> && addable<value_of<X>>) {
            n.inputs[0].order = Wanted::order;
            n.inputs[0].gradient = [](graph& in, node& /*reader*/, node& dy, node* sum) {
                return sum == nullptr ? &dy
                                      : &recorder<any_variable<Wanted::order - 1>>::template add<type>(in, *sum, dy);
            };
        }
        return nodes.share(n);
    }

    /// A node of X's type that is not yet part of the graph.
    template <class X>
    [[gnu::noinline]] node& bare(const op_facts& facts, const shape_of<X>& extents, std::size_t inputs) const {
        node& n =
            nodes.memory.make<bare_node>(nodes.memory, facts, back_end<space_of<X>>::template element<value_of<X>>(),
                                         rank_of<X>, extents.begin(), inputs);
        n.signature = &type_tag<reference_to<X>>;
        n.layout = &type_tag<layout_of<X>>;
        return n;
    }

    template <class Reference>
    POOLX_DETAIL_BOOKKEEPING static node& add(graph& in, node& a, node& b) {
        if constexpr (plus_fn::takes<value_of<Reference>>) {
            return recorder{in}.record(
                detail::mapped(plus_fn{}, detail::refer<Reference>(a), detail::refer<Reference>(b)));
        } else {
            detail::fail("grad", missing_rule<lacking::arithmetic>::why<false>());
        }
    }

    /// e's region as a node that is not yet part of the graph.
    template <class E>
    auto& make_region(const E& e) const {
        auto region = cut(e, std::make_index_sequence<E::arity>{});
        return nodes.memory.make<region_node<decltype(region)>>(nodes.memory, std::move(region));
    }

private:
    template <class E, std::size_t... I>
    POOLX_DETAIL_BOOKKEEPING node& record(const E& e, std::index_sequence<I...> operands) const {
        if constexpr (E::op_type::records_itself) {
            return e.op.record(*this, detail::get<I>(e.operands)...);
        } else {
            auto& made = make_region(e);
            if constexpr (Wanted::order > 0) {
                using region = decltype(made.region);
                static_assert(leaf_count<region> <= 64, "poolx: an op with a gradient takes at most 64 operands");
                link_gradients<region, varying_leaves<E>(operands)>(made,
                                                                    std::make_index_sequence<leaf_count<region>>{});
            }
            return nodes.share(made);
        }
    }

    template <class E, std::size_t... I>
    auto cut(const E& e, std::index_sequence<I...> /*operands*/) const {
        // Braces fix the order in which the operands are recorded.
        return expression<typename E::op_type, decltype(cut_operand<E, I>(detail::get<I>(e.operands)))...>{
            e.op, {{cut_operand<E, I>(detail::get<I>(e.operands))}...}};
    }

    template <class E, std::size_t I, class X>
    auto cut_operand(const X& x) const {
        using likely = typename likeliest<X>::type;
        if constexpr (region_of<Wanted, E>::template joins<I>) {
            return cut(x, std::make_index_sequence<X::arity>{});
        } else if constexpr (back_end<space_of<E>>::template follows<E, likely>) {
            using region = decltype(cut(std::declval<likely>(), std::make_index_sequence<likely::arity>{}));
            return detail::refer<X, region>(record(x));
        } else {
            return detail::refer<X>(record(x));
        }
    }

    template <class E, std::size_t... I>
    static constexpr leaf_set varying_leaves(std::index_sequence<I...> /*operands*/) {
        return (leaf_set{0} | ... |
                (varying_leaves<region_of<Wanted, E>::template joins<I>, operand_of<I, E>>()
                 << region_of<Wanted, E>::template first_leaf<I>));
    }

    template <bool Joins, class X>
    static constexpr leaf_set varying_leaves() {
        if constexpr (Joins) {
            return varying_leaves<X>(std::make_index_sequence<X::arity>{});
        } else {
            return may_vary<Wanted, X> ? 1 : 0;
        }
    }

    template <class Region, leaf_set Varying, std::size_t... Leaf>
    static void link_gradients([[maybe_unused]] node& n, std::index_sequence<Leaf...> /*leaves*/) {
        (link_gradient<Region, Varying, Leaf>(n.inputs[Leaf]), ...);
    }

    template <class Region, leaf_set Varying, std::size_t Leaf>
    static void link_gradient([[maybe_unused]] edge& input) {
        if constexpr ((Varying >> Leaf & 1) != 0) {
            input.gradient = way_back<Region, Varying, Leaf, Wanted::order>::pull;
            input.order = Wanted::order;
        }
    }
};

/// For values alone.
using value_recorder = recorder<any_variable<0>>;

} // namespace poolx::detail::inline POOLX_DETAIL_BUILD
