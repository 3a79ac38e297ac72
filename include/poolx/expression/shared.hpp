// An expression on the heap, which its readers share: behind a `lazy`, or because it is too large to copy at each use.
#pragma once

#include <poolx/expression/expression.hpp>
#include <poolx/graph/graph.hpp>

#include <vector>

namespace poolx::detail {

class shared_expression {
public:
    shared_expression() = default;
    shared_expression(const shared_expression&) = delete;
    shared_expression& operator=(const shared_expression&) = delete;
    virtual ~shared_expression() = default;

    /// Destroying one drops those that it reads. They wait their turn, so that no depth overflows the stack.
    static shared_handle own(shared_expression* fresh) {
        return shared_handle(std::shared_ptr<const void>(fresh, [](shared_expression* dropped) {
            thread_local shared_expression* waiting = nullptr;
            thread_local bool is_deleting = false;
            dropped->next_ = std::exchange(waiting, dropped);
            if (std::exchange(is_deleting, true)) return;
            while (waiting != nullptr) delete std::exchange(waiting, waiting->next_);
            is_deleting = false;
        }));
    }

    /// The node of one whose type is hidden. All that lie behind it are recorded first, so that none recurses.
    POOLX_DETAIL_BOOKKEEPING node& record_hidden(graph& nodes) const {
        struct visit {
            const shared_expression* at;
            std::size_t next;
        };
        if (node* known = nodes.recorded(this, nullptr)) return *known;
        arena_list<visit> path(nodes.memory);
        for (path.push_back({this, 0}); !path.empty();) {
            const shared_expression& e = *path.back().at;
            if (path.back().next < e.reads.size()) {
                const shared_expression* read = e.reads[path.back().next++];
                if (nodes.recorded(read, nullptr) == nullptr) path.push_back({read, 0});
                continue;
            }
            nodes.recorded(&e, nullptr) = &e.record(nodes, e);
            path.pop_back();
        }
        return *nodes.recorded(this, nullptr);
    }

    /// The nearest hidden expressions behind it, each once.
    std::vector<const shared_expression*> reads;
    /// Null unless its type is hidden.
    node& (*record)(graph&, const shared_expression&) = nullptr;

    void note_read(const shared_expression* hidden) {
        for (const shared_expression* known : reads) {
            if (known == hidden) return;
        }
        reads.push_back(hidden);
    }

private:
    shared_expression* next_ = nullptr;
};

/// `E` is void if the type is hidden.
template <class T, class L, class Space, class E>
struct shared_op : shaped_op<T, L> {
    using memory_space = Space;
    static constexpr bool has_elements = false;
    static constexpr bool records_itself = true;
    static constexpr std::size_t named_ops = std::conditional_t<std::is_void_v<E>, op_base<T, L>, E>::named_ops;

    shared_handle handle;

    const shared_expression* shared() const { return static_cast<const shared_expression*>(handle.get()); }

    template <class Recorder>
    node& record(const Recorder& recorder) const;
};

template <class E>
inline constexpr bool is_shared = false;
template <class T, class L, class Space, class E>
inline constexpr bool is_shared<expression<shared_op<T, L, Space, E>>> = true;

template <class E>
class shared_value final : public shared_expression {
public:
    explicit shared_value(E given) : value(std::move(given)) { note_reads(value); }

    E value;

private:
    template <class X>
    void note_reads(const X& x) {
        if constexpr (is_shared<X>) {
            const shared_expression* read = x.op.shared();
            if (read == nullptr) return;
            if (read->record != nullptr) return note_read(read);
            for (const shared_expression* hidden : read->reads) note_read(hidden);
        } else if constexpr (!X::has_elements) {
            detail::for_each_operand(x, [&](auto i) { note_reads(detail::get<i()>(x.operands)); });
        }
    }
};

template <class T, class L, class Space, class E>
template <class Recorder>
node& shared_op<T, L, Space, E>::record(const Recorder& recorder) const {
    if constexpr (std::is_void_v<E>) {
        if (shared() != nullptr) return shared()->record_hidden(recorder.nodes);
        return recorder.input(tensor_view<const T, L, Space>{});
    } else {
        node*& known = recorder.nodes.recorded(shared(), &type_tag<Recorder>);
        if (known == nullptr) known = &recorder.record(static_cast<const shared_value<E>*>(shared())->value);
        return *known;
    }
}

} // namespace poolx::detail
