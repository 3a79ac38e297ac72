// An evaluator is one worker's state for one node. `fill(part, target)` writes a non-empty box of the node's
// result. Each kind of node specialises it; the general one here goes element by element.
#pragma once

#include <poolx/detail/cpu/copy.hpp>
#include <poolx/detail/ops/maps.hpp>
#include <poolx/detail/ops/remap_ops.hpp>
#include <poolx/executor.hpp>

namespace poolx::detail::inline POOLX_DETAIL_BUILD::host {

/// What the evaluators of one worker share.
struct worker {
    /// Set if this is the only worker, so that a long reduction may start others.
    const cpu* idle_threads = nullptr;
    traffic ahead;
};

template <class E>
using source_of = block<const value_of<E>, rank_of<E>>;
template <class E>
using target_of = block<value_of<E>, rank_of<E>>;

/// Whether kernels can work on a box in place: its rows are long enough for vectors, or it is all one row.
template <std::size_t R>
bool has_long_rows(const shape<R>& extents, const shape<R>& strides) {
    shape<R> row = filled<R>(1);
    index_t needed = 1;
    for (std::size_t axis = R; axis-- > 0 && needed < 8;) needed *= row[axis] = extents[axis];
    return host::contiguous_length(row, strides) == needed;
}

template <class E>
class evaluator;

/// Gives a node a box of its operand: computed once into scratch, where every tap finds it.
template <class E>
class reader {
public:
    reader(const E& e, worker& owner) : inner_(e, owner) {}

    POOLX_DETAIL_BOOKKEEPING source_of<E> read(const box_of<E>& part) {
        if (detail::volume(part.extents) == 0) return {};
        // A larger box would serve too, but its strides could change the order of a sum with the tile before.
        if (held_ != part) {
            held_ = {};
            cells_ = scratch_.dense(part.extents);
            inner_.fill(part, cells_);
            held_ = part;
        }
        return cells_;
    }

private:
    evaluator<E> inner_;
    scratch<value_of<E>> scratch_;
    box_of<E> held_;
    target_of<E> cells_;
};

template <class T, class L>
class evaluator<tensor_view<const T, L>> {
public:
    evaluator(const tensor_view<const T, L>& view, worker& owner) : all_{view.data(), view.strides()}, owner_(owner) {}

    POOLX_DETAIL_BOOKKEEPING void fill(const box<L::rank>& part, const block<T, L::rank>& target) {
        const auto source = all_.from(part.origin);
        if (source.data != target.data) host::copy_block(part.extents, source, target, owner_.ahead);
    }

private:
    block<const T, L::rank> all_;
    worker& owner_;
};

/// A tensor is read where it lies, unless its strides would starve the vectors.
template <class T, class L>
class reader<tensor_view<const T, L>> {
public:
    reader(const tensor_view<const T, L>& view, worker& owner)
        : all_{view.data(), view.strides()}, in_place_(host::has_long_rows(view.shape(), view.strides())),
          owner_(owner) {}

    POOLX_DETAIL_BOOKKEEPING block<const T, L::rank> read(const box<L::rank>& part) {
        if (detail::volume(part.extents) == 0) return {};
        if (in_place_) return all_.from(part.origin);
        const auto cells = scratch_.dense(part.extents);
        host::copy_block(part.extents, all_.from(part.origin), cells, owner_.ahead);
        return cells;
    }

private:
    block<const T, L::rank> all_;
    bool in_place_;
    worker& owner_;
    scratch<T> scratch_;
};

/// Slices and variables cost nothing: they pass their operand on.
template <template <class> class Inner, class Op, class X>
class passing_on {
public:
    passing_on(const expression<Op, X>& e, worker& owner) : op_(e.op), inner_(detail::get<0>(e.operands), owner) {}

    source_of<X> read(const box_of<X>& part) { return inner_.read(op_.template region<0>(part)); }
    POOLX_DETAIL_BOOKKEEPING void fill(const box_of<X>& part, const target_of<X>& target) {
        inner_.fill(op_.template region<0>(part), target);
    }

private:
    const Op& op_;
    Inner<X> inner_;
};

template <class Op, class X>
    requires only_renames<Op>
class reader<expression<Op, X>> : public passing_on<reader, Op, X> {
public:
    using passing_on<host::reader, Op, X>::passing_on;
};

template <class Op, class X>
    requires only_renames<Op>
class evaluator<expression<Op, X>> : public passing_on<evaluator, Op, X> {
public:
    using passing_on<host::evaluator, Op, X>::passing_on;
};

template <std::size_t I, class X>
struct operand_reader {
    operand_reader(const X& x, worker& owner) : operand(x, owner) {}
    reader<X> operand;
};

/// The base of evaluators that read all their operands.
template <class E, class Indices = std::make_index_sequence<E::arity>>
class node_evaluator;

template <class Op, class... X, std::size_t... I>
class node_evaluator<expression<Op, X...>, std::index_sequence<I...>> : operand_reader<I, X>... {
    using E = expression<Op, X...>;

public:
    node_evaluator(const E& e, worker& owner)
        : operand_reader<I, X>(detail::get<I>(e.operands), owner)..., op_(e.op), owner_(owner) {}

protected:
    const Op& op() const { return op_; }
    worker& owner() const { return owner_; }

    template <std::size_t J>
    auto read_box(const auto& region) {
        return reader_of<J>(*this).read(region);
    }

    /// What a box of the result needs of operand J.
    template <std::size_t J>
    auto read(const box_of<E>& part) {
        return read_box<J>(op_.template region<J>(part));
    }

    void fill_by_elements(const box_of<E>& part, const target_of<E>& target) {
        [&](const auto&... operands) {
            shape_of<E> position;
            do {
                target.data[detail::dot(position, target.strides)] =
                    op_.at(detail::plus(part.origin, position), operands...);
            } while (detail::advance(position, part.extents));
        }(placed_block<X>{read<I>(part), op_.template region<I>(part).origin}...);
    }

private:
    template <class Operand>
    struct placed_block {
        using value_type = value_of<Operand>;
        source_of<Operand> cells;
        shape_of<Operand> origin;

        const value_type& operator[](const shape_of<Operand>& position) const {
            return cells.data[detail::dot(detail::minus(position, origin), cells.strides)];
        }
    };

    template <std::size_t J, class Operand>
    static reader<Operand>& reader_of(operand_reader<J, Operand>& found) {
        return found.operand;
    }

    const Op& op_;
    worker& owner_;
};

template <class E>
class evaluator : public node_evaluator<E> {
public:
    using node_evaluator<E>::node_evaluator;

    POOLX_DETAIL_BOOKKEEPING void fill(const box_of<E>& part, const target_of<E>& target) {
        this->fill_by_elements(part, target);
    }
};

} // namespace poolx::detail::inline POOLX_DETAIL_BUILD::host
