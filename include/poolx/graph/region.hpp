// Cuts an expression into regions. A region is the part that a back end compiles into one kernel, with references to
// other nodes as its leaves.
#pragma once

#include <poolx/expression/activity.hpp>

namespace poolx::detail::inline POOLX_DETAIL_BUILD {

/// What evaluates the graphs of a memory space. It has
///
///     executor, tensor<T, L>
///     fuses<E, X>                whether the kernel of E can compute its operand X too
///     follows<E, X>              whether one kernel may compute both; X stays a node, in case others read it
///     shares_work                whether it makes a node once for all its readers in a stage, not through memory
///     most_leaves                of one region
///     element<T>()               an element_storage
///     emit(region, context)      for node::emit
///     run(arena, order, values, executor), explain(arena, order, executor, text)
template <class Space>
struct back_end;

template <class Wanted, class E>
struct region_of;

/// Gradients part ways at such an op.
template <class Wanted, class E>
inline constexpr bool is_branch = false;
template <class Wanted, class Op, class... X>
inline constexpr bool is_branch<Wanted, expression<Op, X...>> = (0 + ... + (may_vary<Wanted, X> ? 1 : 0)) > 1;

/// Where nodes are cheap, a branch is one of its own. Copies of it are then found equal, and their gradients add up
/// before they go on.
template <class Wanted, class E, class X>
concept can_fuse = !X::op_type::records_itself && back_end<space_of<E>>::template fuses<E, X> &&
                   !(back_end<space_of<E>>::shares_work && is_branch<Wanted, X>);

/// Operands join in turn, for as long as there is room for their leaves.
template <class Wanted, class Op, class... X>
struct region_of<Wanted, expression<Op, X...>> {
private:
    using whole = expression<Op, X...>;

    template <class Operand>
    static constexpr int leaves_if_joined() {
        if constexpr (can_fuse<Wanted, whole, Operand>) {
            return region_of<Wanted, Operand>::leaves;
        } else {
            return -1;
        }
    }

    struct choice {
        bool joins[sizeof...(X) + 1];
        int first_leaf[sizeof...(X) + 1];
    };

    static constexpr choice chosen = [] {
        constexpr int wanted[]{leaves_if_joined<X>()..., 0};
        choice c{};
        int room = back_end<space_of<whole>>::most_leaves - static_cast<int>(sizeof...(X));
        for (std::size_t i = 0; i != sizeof...(X); ++i) {
            c.joins[i] = wanted[i] >= 0 && wanted[i] - 1 <= room;
            room -= c.joins[i] ? wanted[i] - 1 : 0;
            c.first_leaf[i + 1] = c.first_leaf[i] + (c.joins[i] ? wanted[i] : 1);
        }
        return c;
    }();

public:
    template <std::size_t I>
    static constexpr bool joins = chosen.joins[I];
    template <std::size_t I>
    static constexpr int first_leaf = chosen.first_leaf[I];
    static constexpr int leaves = chosen.first_leaf[sizeof...(X)];
};

template <class Region>
inline constexpr std::size_t leaf_count = 1;
template <class Op, class... X>
    requires(!Op::records_itself)
inline constexpr std::size_t leaf_count<expression<Op, X...>> = (std::size_t{0} + ... + leaf_count<X>);

/// An op equals another only by an `operator==` of its very own.
template <class Op>
concept has_own_equality = requires { static_cast<bool (Op::*)(const Op&) const>(&Op::operator==); };

template <class Region>
class region_node final : public node {
public:
    POOLX_DETAIL_BOOKKEEPING region_node(arena& home, Region given)
        : node(home, {}, back_end<space_of<Region>>::template element<value_of<Region>>(), rank_of<Region>,
               given.shape().begin(), leaf_count<Region>),
          region(std::move(given)) {
        signature = &type_tag<Region>;
        layout = &type_tag<layout_of<Region>>;
        facts = region.op.facts();
        edge* next = inputs.data();
        link(region, {}, next);
    }

    POOLX_DETAIL_BOOKKEEPING void request_inputs() override {
        edge* next = inputs.data();
        request(region, {shape_at<rank_of<Region>>(needed_origin), shape_at<rank_of<Region>>(needed_extents)}, next);
    }

    POOLX_DETAIL_BOOKKEEPING bool computes_as(const node& other) const override {
        return same_ops(region, static_cast<const region_node&>(other).region);
    }

    bool may_read([[maybe_unused]] const address_set& destination) const override {
        if constexpr (std::derived_from<typename Region::op_type, reads_foreign_memory>)
            return region.op.may_read(destination);
        return false;
    }

    POOLX_DETAIL_BOOKKEEPING void emit(void* context) const override {
        back_end<space_of<Region>>::emit(region, context);
    }

    Region region;

private:
    template <class E>
    void link(const E& e, edge path, edge*& next) {
        if constexpr (is_reference<E>) {
            path.from = e.op.target;
            *next++ = path;
        } else {
            const op_facts own = e.op.facts();
            op_count += own.role == node_role::view ? 0 : 1;
            facts.role = facts.role < own.role ? own.role : facts.role;
            facts.is_costly = facts.is_costly || own.is_costly;
            facts.is_opaque = facts.is_opaque || own.is_opaque || !has_own_equality<typename E::op_type>;
            path.is_pointwise = path.is_pointwise && own.is_pointwise;
            path.repeats = path.repeats || own.repeats;
            detail::for_each_operand(e, [&](auto i) { link(detail::get<i()>(e.operands), path, next); });
        }
    }

    template <class E>
    static void request(const E& e, const box_of<E>& part, edge*& next) {
        if constexpr (is_reference<E>) {
            (next++)->request(part.origin.begin(), part.extents.begin());
        } else {
            detail::for_each_operand(
                e, [&](auto i) { request(detail::get<i()>(e.operands), detail::operand_region<i()>(e, part), next); });
        }
    }

    template <class E>
    static bool same_ops(const E& a, const E& b) {
        if constexpr (has_own_equality<typename E::op_type>) {
            bool same = a.op == b.op;
            detail::for_each_operand(a, [&](auto i) {
                same = same && same_ops(detail::get<i()>(a.operands), detail::get<i()>(b.operands));
            });
            return same;
        } else {
            return is_reference<E>;
        }
    }
};

} // namespace poolx::detail::inline POOLX_DETAIL_BUILD
