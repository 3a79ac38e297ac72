// Training: a forward pass that keeps what the gradients need, and one backward pass for all variables.
#pragma once

#include <poolx/detail/backward_pass.hpp>

namespace poolx {

namespace detail::inline POOLX_DETAIL_BUILD {

/// What `forward` gives. It can be moved, and borrows the expression's tensors.
template <class E>
struct tape {
    std::unique_ptr<recording<E>> recorded;
};

template <class E>
recording<E>& recording_of(const char* op, const tape<E>& from) {
    if (from.recorded == nullptr) detail::fail(op, "the tape has been moved from");
    return *from.recorded;
}

} // namespace detail::inline POOLX_DETAIL_BUILD

inline namespace POOLX_DETAIL_BUILD {

/// As `forward(y, e, executor)`, on the tape's executor and in its memory. e has the type that it had then.
template <class Recorded, class Y, detail::operand E>
void forward(detail::tape<Recorded>& tape, Y&& y, const E& e) {
    const auto source = detail::hold(e);
    static_assert(std::same_as<const Recorded, decltype(source)>,
                  "poolx: a tape is reused only for an expression of the same type");
    if constexpr (detail::require_assignable<Y, E, detail::executor_for<E>>()) {
        const auto target = detail::writable_view(y);
        detail::check_destination("forward", "y", target, source);
        detail::check_apart("forward", target, source, false);
        detail::check_tiles_cover("forward", source, detail::whole(source.shape()));
        detail::recording_of("forward", tape).forward(target, source);
    }
}

/// As `assign(y, e, executor)`. The tape keeps what e's gradients need, such as winners.
template <class Y, detail::operand E, class Executor = detail::executor_for<E>>
    requires detail::operand<Y>
[[nodiscard]] auto forward(Y&& y, const E& e, const Executor& executor = {}) {
    detail::require_executor<Executor, E>();
    using recorded = decltype(detail::hold(e));
    detail::tape<recorded> tape{std::make_unique<detail::recording<recorded>>(executor)};
    poolx::forward(tape, y, e);
    return tape;
}

/// For `backward`: the gradient by the variable v goes into dv, a tensor or a view.
template <detail::operand V, class Destination>
[[nodiscard]] auto into(const V& v, Destination&& dv) {
    static_assert(
        requires { detail::variable_traits<V>::name; }, "poolx: into's first argument must come from variable<N>(x)");
    static_assert(std::is_lvalue_reference_v<Destination> || !detail::owning<Destination>,
                  "poolx: a gradient would be lost in a temporary tensor; give it a name");
    detail::require_assignable<Destination, V, detail::executor_for<V>>();
    return detail::gradient_sink<V>{v, detail::writable_view(dv)};
}

/// Each variable's gradient, given dy, from one pass on the tape's executor. The tensors that `forward` read must not
/// have changed. It may be called again, but not on two threads at once.
template <class E, detail::operand Dy, class... V>
void backward(const detail::tape<E>& tape, const Dy& dy, const detail::gradient_sink<V>&... sinks) {
    constexpr const char* op = "backward";
    detail::require_same_type<E, Dy>();
    detail::require_same_space<E, Dy>();
    (detail::require_variable<V, E>(), ...);
    static_assert(((detail::times_listed<detail::gradient_sink<V>::name, V...> == 1) && ...),
                  "poolx: backward takes each variable once");
    detail::recording<E>& recorded = detail::recording_of(op, tape);
    if (!recorded.is_complete) detail::fail(op, "the tape's last forward pass did not finish");
    const auto given = detail::hold(dy);
    detail::check_same_shape(op, "dy", given.shape(), recorded.root().shape());
    detail::check_tiles_cover(op, given, detail::whole(given.shape()));
    const auto check = [&](const auto& sink) {
        detail::check_name_is_unique(sink.variable, recorded.root());
        detail::check_destination(op, "a gradient's destination", sink.destination, sink.variable);
        if (sink.destination.size() == 0) return;
        detail::check_apart(op, sink.destination, recorded.root(), false);
        detail::check_apart(op, sink.destination, given, false);
        if (((sinks.name != sink.name && sinks.destination.size() > 0 &&
              detail::share_memory(sink.destination, sinks.destination)) ||
             ...))
            detail::fail(op, "the destinations of two gradients overlap");
    };
    (check(sinks), ...);
    detail::backward_pass<E, V...>(recorded, sinks...).run(given);
}

} // namespace POOLX_DETAIL_BUILD

} // namespace poolx
