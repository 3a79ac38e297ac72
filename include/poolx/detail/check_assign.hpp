// Everything that is checked between building an expression and writing its result.
#pragma once

#include <poolx/expression/expression.hpp>
#include <poolx/tensor/overlap.hpp>

namespace poolx::detail {

template <class Destination>
auto writable_view(Destination& destination) {
    static_assert(operand<Destination> && !node<std::remove_cv_t<Destination>>,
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

template <class A, class B>
bool same_elements(const A& a, const B& b) {
    if constexpr (rank_of<A> == rank_of<B> && sizeof(value_of<A>) == sizeof(value_of<B>)) {
        return static_cast<const void*>(a.data()) == b.data() && a.shape() == b.shape() && a.strides() == b.strides();
    } else {
        return false;
    }
}

/// Calls f with the shape of each operand whose memory the destination shares. `in_place` holds while every op above e
/// is element-wise.
template <class Destination, class E, class F>
void for_each_overlap(const Destination& destination, const E& e, bool in_place, const F& f) {
    if constexpr (node<E>) {
        if constexpr (requires { e.op.may_read(destination); }) {
            if (e.op.may_read(destination)) f(e.shape());
        }
        in_place = in_place && requires { E::op_type::pointwise; };
        detail::for_each_operand(
            e, [&](auto i) { detail::for_each_overlap(destination, detail::get<i()>(e.operands), in_place, f); });
    } else if (e.size() > 0 && !(in_place && detail::same_elements(destination, e)) &&
               detail::share_memory(destination, e)) {
        f(e.shape());
    }
}

template <class Destination, class E>
void check_apart(const char* op, const Destination& destination, const E& e, bool in_place) {
    detail::for_each_overlap(destination, e, in_place, [op](const auto& extents) {
        detail::fail(op, "the destination overlaps an operand of shape ", extents,
                     "; only an element-wise op may work exactly in place");
    });
}

template <class Destination, class E>
[[gnu::noinline]] void check_destination(const char* op, const char* name, const Destination& destination, const E& e) {
    detail::check_same_shape(op, name, destination.shape(), e.shape());
    if (destination.size() == 0) return;
    if (!detail::is_dense(destination) && detail::footprint_of(destination).meets_itself()) {
        detail::fail(op, name, " overlaps itself: it has the strides ", destination.strides(), " on the shape ",
                     destination.shape());
    }
    detail::check_apart(op, destination, e, true);
}

template <class E>
inline constexpr bool has_placed_tile = false;
template <class Op, class... X>
inline constexpr bool has_placed_tile<expression<Op, X...>> = requires { Op::is_input; } || (has_placed_tile<X> || ...);

/// Refuses to read a placed tile beyond what is in memory.
template <class E>
void check_tiles_cover(const char* op, const E& e, const box_of<E>& part) {
    if constexpr (has_placed_tile<E>) {
        if (detail::volume(part.extents) == 0) return;
        constexpr bool is_tile = requires { E::op_type::is_input; };
        detail::for_each_operand(e, [&](auto i) {
            const auto& x = detail::get<i()>(e.operands);
            const auto region = detail::operand_region<i()>(e, part);
            if constexpr (is_tile) {
                if (!detail::contains(detail::whole(x.shape()), region)) {
                    detail::fail(op, "the result reads the box at ", part.origin, " with extents ", part.extents,
                                 ", but the placed tile is at ", detail::minus({}, e.op.offset), " with extents ",
                                 x.shape());
                }
            }
            detail::check_tiles_cover(op, x, region);
        });
    }
}

} // namespace poolx::detail
