// A tape's two passes. Both record the same graph, with all its gradients, so the tape itself holds only the expression
// and the elements of the nodes that it keeps.
#pragma once

#include <poolx/graph/kept.hpp>
#include <poolx/ops/autodiff.hpp>

namespace poolx::detail::inline POOLX_DETAIL_BUILD {

/// A variable, and where its gradient goes.
template <class V, bool Adds>
struct gradient_sink {
    V variable;
    writable_view_of<V> destination;
};

/// The elements of one kept node.
template <class Space>
class kept_array {
public:
    /// Takes new memory only if it has too little.
    POOLX_DETAIL_BOOKKEEPING std::byte* reserve(const element_storage& type, index_t count) {
        if (type_ == &type && count <= count_) return first_;
        owner_.reset();
        type_ = nullptr;
        const index_t alignment = greater(type.alignment, cache_line);
        auto bytes = std::make_shared<owner>(shape<1>(count * type.size + alignment));
        first_ = detail::aligned(bytes->memory.data(), alignment);
        if (type.construct != nullptr) type.construct(first_, count);
        bytes->destroy = type.destroy;
        bytes->first = first_;
        bytes->count = count_ = count;
        owner_ = std::move(bytes);
        type_ = &type;
        return first_;
    }

    std::byte* first() const { return first_; }

private:
    struct owner {
        explicit owner(const shape<1>& bytes) : memory(uninitialized{}, bytes) {}
        ~owner() {
            if (destroy != nullptr) destroy(first, count);
        }

        typename back_end<Space>::template tensor<std::byte, plain<1>> memory;
        void (*destroy)(void* first, index_t count) = nullptr;
        void* first = nullptr;
        index_t count = 0;
    };

    std::shared_ptr<owner> owner_;
    const element_storage* type_ = nullptr;
    std::byte* first_ = nullptr;
    index_t count_ = 0;
};

template <class E>
class recording {
    using Space = space_of<E>;

public:
    explicit recording(const executor_for<E>& executor) : executor_(executor) {}

    POOLX_DETAIL_BOOKKEEPING void forward(const writable_view_of<E>& y, const E& e) {
        pass now("forward", e);
        now.call.check("y", now.call.destination(y), detail::in_order(now.call.nodes.memory, now.y), false);
        is_complete_ = false;
        root_.emplace(e);
        structure_ = now.call.nodes.structure();
        if (arrays_.size() < now.kept.size()) arrays_.resize(now.kept.size());
        arena_list<node*> outputs(now.call.nodes.memory);
        for (node* n : now.kept) {
            n->need(nullptr, n->extents);
            n->place(arrays_[outputs.size()].reserve(n->element, n->size()));
            outputs.push_back(n);
        }
        node* const result = &now.call.write(now.y, y);
        // In the order of the forward pass, so that few of its nodes are stored at once.
        const std::span<node*> roots = now.call.nodes.memory.template array<node*>(outputs.size() + 1);
        for (std::size_t i = 0; i < roots.size(); ++i) roots[i] = i == 0 ? result : outputs[i - 1];
        const node_list order = detail::in_order(now.call.nodes.memory, roots);
        now.call.run(order, executor_);
        watch_.start(order);
        is_complete_ = true;
    }

    shape_of<E> shape() const { return root_.has_value() ? root_->shape() : shape_of<E>{}; }

    template <class Dy, class... Sink>
    POOLX_DETAIL_BOOKKEEPING void backward(const Dy& dy, const Sink&... sinks) const {
        constexpr const char* op = "backward";
        if (!is_complete_) detail::fail(op, "the tape's last forward pass did not finish");
        detail::check_same_shape(op, "dy", dy.shape(), root_->shape());
        if (!watch_.is_intact())
            detail::fail(op, "a tensor that the tape reads has been written since forward; call forward again");
        pass now(op, *root_);
        // A user's rule might build another graph this time, for which nothing has been kept.
        const bool is_same_graph = now.call.nodes.structure() == structure_;
        now.dy.inputs[0].from = &now.call.record(dy);

        [[maybe_unused]] node* const given[]{&now.y, &now.dy};
        [[maybe_unused]] const node_list read = detail::in_order(now.call.nodes.memory, given);
        arena_list<node*> outputs(now.call.nodes.memory);
        (outputs.push_back(&check_destination(now, sinks, read, outputs.all())), ...);
        for (std::size_t i = 0; i < now.kept.size() && is_same_graph; ++i) {
            now.kept[i]->need(nullptr, now.kept[i]->extents);
            now.kept[i]->place(arrays_[i].first());
            now.kept[i]->is_made = true;
        }
        outputs.clear();
        (write_gradient(now, sinks, outputs), ...);
        now.call.run(detail::in_order(now.call.nodes.memory, outputs.all()), executor_);
    }

private:
    /// The graph of e and of its gradients, with an alias that is to stand for dy.
    struct pass {
        POOLX_DETAIL_BOOKKEEPING pass(const char* op, const E& e)
            : call(op), y(call.template record<any_variable<1>>(e)), dy(stand_for_dy(call.nodes, e.shape())),
              gradients(detail::differentiate(call.nodes, y, dy, std::nullopt)),
              kept(detail::choose_kept(call.nodes.memory, gradients, dy)) {}

        evaluation<Space> call;
        node& y;
        node& dy;
        std::span<variable_gradient> gradients;
        node_list kept;
    };

    static node& stand_for_dy(graph& nodes, const shape_of<E>& extents) {
        node& alias = value_recorder{nodes}.template bare<E>({"dy", node_role::alias}, extents, 1);
        node& unknown = value_recorder{nodes}.template bare<E>({"dy", node_role::window}, extents, 0);
        alias.inputs[0].from = &unknown;
        nodes.add(alias);
        nodes.add(unknown);
        return alias;
    }

    POOLX_DETAIL_BOOKKEEPING static node& check_destination(pass& now, const auto& sink, node_list read,
                                                            node_list others) {
        constexpr const char* name = "a gradient's destination";
        detail::check_same_shape("backward", name, sink.destination.shape(), sink.variable.shape());
        node& target = now.call.destination(sink.destination);
        now.call.check(name, target, read, false);
        for (const node* other : others) {
            if (other->addresses_in_memory().meets(target.addresses_in_memory()))
                detail::fail("backward", "the destinations of two gradients overlap");
        }
        return target;
    }

    template <class V, bool Adds>
    POOLX_DETAIL_BOOKKEEPING static void write_gradient(pass& now, const gradient_sink<V, Adds>& sink,
                                                        arena_list<node*>& outputs) {
        constexpr auto add = value_recorder::add<reference_to<V>>;
        node* found = detail::gradient_by(now.call.nodes, now.call.record(sink.variable), now.gradients, add);
        if constexpr (Adds) {
            if (found == nullptr) return;
            found = &add(now.call.nodes, now.call.record(sink.destination), *found);
        } else if (found == nullptr) {
            found = &now.call.record(detail::zeros_like(sink.variable));
        }
        outputs.push_back(&now.call.write(*found, sink.destination));
    }

    executor_for<E> executor_;
    std::optional<E> root_;
    std::vector<kept_array<Space>> arrays_;
    std::uint64_t structure_ = 0;
    write_watch watch_;
    /// False after a forward pass that threw.
    bool is_complete_ = false;
};

} // namespace poolx::detail::inline POOLX_DETAIL_BUILD
