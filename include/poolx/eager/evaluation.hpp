// What all eager calls do: record a graph, give its outputs their destinations, check those, and run it.
#pragma once

#include <poolx/cpu/lone_op.hpp>
#include <poolx/graph/checks.hpp>
#include <poolx/graph/record.hpp>
#include <poolx/graph/write_watch.hpp>
#include <poolx/kinds/reindex.hpp>

namespace poolx::detail::inline POOLX_DETAIL_BUILD {

template <class E>
using executor_for = typename back_end<space_of<E>>::executor;
template <class E>
using tensor_for = typename back_end<space_of<E>>::template tensor<value_of<E>, layout_of<E>>;
template <class E>
using writable_view_of = tensor_view<value_of<E>, layout_of<E>, space_of<E>>;

template <class Destination>
auto writable_view(Destination& destination) {
    static_assert(operand<Destination> && !is_expression<Destination>,
                  "poolx: a destination must be a tensor or a view");
    static_assert(!std::is_const_v<std::remove_pointer_t<decltype(destination.data())>>,
                  "poolx: the destination is const: a const tensor, or a view of const elements");
    if constexpr (owning<Destination>) {
        return destination.view();
    } else {
        return destination;
    }
}

template <class A, class B>
constexpr void require_same_space() {
    static_assert(
        std::same_as<space_of<A>, space_of<B>>,
        "poolx: the destination and the expression are in different memory spaces; copy with to_device or to_host");
}

template <class Executor, class E>
constexpr void require_executor() {
    static_assert(std::same_as<Executor, executor_for<E>>,
                  "poolx: the executor is for another memory space than the operands");
}

template <class Destination, class E, class Executor>
constexpr auto require_assignable() {
    static_assert(operand<Destination>, "poolx: a destination must be a tensor or a view");
    if constexpr (operand<Destination>) {
        using target = decltype(detail::writable_view(std::declval<Destination&>()));
        detail::require_same_type<Destination, E>();
        detail::require_same_space<Destination, E>();
        if constexpr (std::same_as<target, writable_view_of<E>>) detail::require_executor<Executor, E>();
        return std::same_as<target, writable_view_of<E>> && std::is_constructible_v<executor_for<E>, Executor>;
    } else {
        return false;
    }
}

template <class Space>
class evaluation {
public:
    explicit evaluation(const char* name) : op_(name) {}

    template <class Wanted = any_variable<0>, class E>
    node& record(const E& e) {
        return recorder<Wanted>{nodes}.record(detail::borrow(e));
    }

    /// Makes an output of the box of a node that starts at `origin` and has the target's extents.
    template <class T, class L>
    [[gnu::noinline]] node& write(node& value, const tensor_view<T, L, Space>& target,
                                  const shape<L::rank>& origin = {}) {
        node* output = &value.source();
        if (output->is_placed_in_memory || output->facts.reads_unseen_memory) {
            const auto own = detail::refer<decltype(target)>(*output);
            output = &nodes.add(value_recorder{nodes}.make_region(
                detail::reindex<reindexing::slice, L>(own, own.shape(), same_axes<L::rank>())));
            output->inputs[0].is_pointwise = true;
        }
        output->need(origin.begin(), target.shape().begin());
        output->place(target.data(), target.strides().begin());
        return *output;
    }

    /// If the one output is a whole concatenation, its operands become the outputs, each in its channels of the target.
    template <class T, class L>
    node_list with_parts_in_place(node_list order, [[maybe_unused]] const tensor_view<T, L, Space>& target) {
        if constexpr (has_channels<L>) {
            if (node& root = *order.back(); root.facts.joins_channels && root.holds_all && root.is_needed)
                [[unlikely]] {
                arena_list<node*> outputs(nodes.memory);
                root.is_placed_in_memory = false;
                write_parts(root, target, outputs);
                return detail::in_order(nodes.memory, outputs.all());
            }
        }
        return order;
    }

    /// A node that only says where some elements are.
    template <class T, class L>
    node& destination(const tensor_view<T, L, Space>& target) {
        node& n =
            value_recorder{nodes}.template bare<decltype(target)>({"destination", node_role::input}, target.shape(), 0);
        n.need(nullptr, n.extents);
        n.place(target.data(), target.strides().begin());
        return n;
    }

    static address_set written_by(const node& output) {
        return {output.memory, output.element.size, output.rank, output.needed_extents, output.strides};
    }

    /// Refuses a destination that overlaps itself, or what the nodes read.
    POOLX_DETAIL_BOOKKEEPING void check(const char* name, const node& output, node_list read,
                                        bool may_be_in_place = true) {
        const address_set written = written_by(output);
        if (written.is_empty) return;
        if (written.meets_itself()) {
            detail::fail(op_, name, " overlaps itself: it has the strides ",
                         listed_numbers{output.rank, output.strides}, " on the shape ",
                         listed_numbers{output.rank, output.needed_extents});
        }
        detail::check_apart(op_, nodes.memory, read, written, may_be_in_place);
    }

    /// `values` is for those of a lone output's winners.
    [[gnu::noinline]] void run(node_list order, const typename back_end<Space>::executor& executor,
                               node* values = nullptr) {
        detail::check_tiles_cover(op_, nodes.memory, order);
        for (const node* n : order) {
            if (detail::is_output(*n)) write_watch::note_write(written_by(*n));
        }
        if (values != nullptr) write_watch::note_write(written_by(*values));
        back_end<Space>::run(nodes.memory, order, values, executor);
    }

    graph nodes;

private:
    template <class T, class L>
    POOLX_DETAIL_BOOKKEEPING void write_parts(node& whole, const tensor_view<T, L, Space>& target,
                                              arena_list<node*>& outputs) {
        struct part {
            node* value;
            index_t first_channel;
        };
        arena_list<part> left(nodes.memory);
        for (left.push_back({&whole, 0}); !left.empty();) {
            auto [value, first] = left.back();
            left.pop_back();
            if (value->size() == 0) continue;
            if (!value->facts.joins_channels) {
                T* const place = target.data() + first * target.strides()[L::channel_axis];
                outputs.push_back(
                    &write(*value, tensor_view<T, L, Space>(unchecked{}, place, shape_at<L::rank>(value->extents),
                                                            target.strides())));
                continue;
            }
            for (const edge& input : value->inputs) {
                left.push_back({&input.source(), first});
                first += input.from->extents[L::channel_axis];
            }
        }
    }

    const char* op_;
};

/// Writes the box of e that starts at `origin` and has the destination's extents.
template <class T, class L, class Space, class E>
void evaluate_box(const char* op, const tensor_view<T, L, Space>& destination, const E& e, const shape<L::rank>& origin,
                  const executor_for<E>& executor) {
    if constexpr (host::is_lone_op<E>) {
        if (host::try_lone_op(destination, e, origin, executor, std::make_index_sequence<E::arity>{})) return;
    }
    evaluation<Space> call(op);
    node& root = call.write(call.record(e), destination, origin);
    const node_list order = detail::in_order(call.nodes.memory, root);
    call.check("the destination", root, order);
    call.run(call.with_parts_in_place(order, destination), executor);
}

/// Writes the winners e, and their values in the same pass.
template <class Maxima, class E>
void evaluate_with_winners(const char* op, const Maxima& maxima, const writable_view_of<E>& taps, const E& e,
                           const executor_for<E>& executor) {
    evaluation<space_of<E>> call(op);
    node& root = call.write(call.record(e), taps);
    node& values = call.destination(maxima);
    const node_list order = detail::in_order(call.nodes.memory, root);
    call.check("y", values, order);
    call.check("winners", root, order);
    if (root.addresses_in_memory().meets(values.addresses_in_memory())) detail::fail(op, "winners overlaps y");
    call.run(order, executor, &values);
}

} // namespace poolx::detail::inline POOLX_DETAIL_BUILD
