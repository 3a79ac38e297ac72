// Training: a forward pass that keeps what the gradients need, and one backward pass for all variables.
#pragma once

#include <poolx/eager/recording.hpp>

namespace poolx {
namespace detail::inline POOLX_DETAIL_BUILD {

/// What `forward` gives. It can be moved.
template <class E>
struct tape {
    std::unique_ptr<recording<E>> recorded;

    recording<E>& get(const char* op) const {
        if (recorded == nullptr) detail::fail(op, "the tape has been moved from");
        return *recorded;
    }
};

template <bool Adds, class V, class Destination>
auto make_sink(const V& v, Destination&& dv) {
    static_assert(is_variable<V>, "poolx: into's first argument must come from variable<N>(x)");
    static_assert(std::is_lvalue_reference_v<Destination> || !owning<Destination>,
                  "poolx: a gradient would be lost in a temporary tensor; give it a name");
    detail::require_assignable<Destination, V, executor_for<V>>();
    return gradient_sink<V, Adds>{v, detail::writable_view(dv)};
}

template <class V, class... All>
inline constexpr int times_listed = (0 + ... + (variable_traits<All>::name == variable_traits<V>::name ? 1 : 0));

} // namespace detail::inline POOLX_DETAIL_BUILD

inline namespace POOLX_DETAIL_BUILD {

/// As `forward(y, e, executor)`, on the tape's executor and in its memory. e has the type that it had then.
template <class Recorded, class Y, detail::operand E>
void forward(detail::tape<Recorded>& tape, Y&& y, const E& e) {
    static_assert(std::same_as<Recorded, detail::borrowed_t<E>>,
                  "poolx: a tape is reused only for an expression of the same type");
    if constexpr (detail::require_assignable<Y, E, detail::executor_for<E>>() &&
                  detail::rules_checked<detail::any_variable<1>, Recorded>::value) {
        detail::check_same_shape("forward", "y", y.shape(), e.shape());
        if constexpr (detail::is_expression<E>) {
            tape.get("forward").forward(detail::writable_view(y), e);
        } else {
            tape.get("forward").forward(detail::writable_view(y), detail::hold(e));
        }
    }
}

/// As `assign(y, e, executor)`. The tape keeps what e's gradients need, such as winners.
template <class Y, detail::operand E, class Executor = detail::executor_for<E>>
    requires detail::operand<Y>
[[nodiscard]] auto forward(Y&& y, const E& e, const Executor& executor = {}) {
    detail::require_executor<Executor, E>();
    using recorded = detail::borrowed_t<E>;
    detail::tape<recorded> tape{std::make_unique<detail::recording<recorded>>(executor)};
    poolx::forward(tape, y, e);
    return tape;
}

/// For `backward`: the gradient by the variable v goes into dv, a tensor or a view.
template <detail::operand V, class Destination>
[[nodiscard]] auto into(const V& v, Destination&& dv) {
    return detail::make_sink<false>(v, std::forward<Destination>(dv));
}

/// As `into`, but adds to what dv holds.
template <detail::operand V, class Destination>
[[nodiscard]] auto add_into(const V& v, Destination&& dv) {
    return detail::make_sink<true>(v, std::forward<Destination>(dv));
}

/// Each variable's gradient, given dy, from one pass on the tape's executor. It may be called again, but not on two
/// threads at once.
template <class E, detail::operand Dy, class... V, bool... Adds>
void backward(const detail::tape<E>& tape, const Dy& dy, const detail::gradient_sink<V, Adds>&... sinks) {
    detail::require_same_type<E, Dy>();
    detail::require_same_space<E, Dy>();
    (detail::require_variable<V, E>(), ...);
    static_assert(((detail::times_listed<V, V...> == 1) && ...), "poolx: backward takes each variable once");
    tape.get("backward").backward(dy, sinks...);
}

/// The same for a dy that has one value everywhere.
template <class E, detail::scalar_for<E> Scalar, class... V, bool... Adds>
void backward(const detail::tape<E>& tape, const Scalar& dy, const detail::gradient_sink<V, Adds>&... sinks) {
    poolx::backward(tape, detail::filled_like<E>("backward", tape.get("backward").shape(), dy), sinks...);
}

} // namespace POOLX_DETAIL_BUILD
} // namespace poolx
