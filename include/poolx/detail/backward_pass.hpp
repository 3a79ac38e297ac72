// The backward pass of a tape. From each joint, last to first, the rules build one expression for each way down to a
// variable or to the next joint. That is evaluated into the variable's destination or the joint's gradient.
#pragma once

#include <poolx/detail/recording.hpp>

#include <tuple>

namespace poolx::detail::inline POOLX_DETAIL_BUILD {

/// A variable, and where its gradient goes.
template <class V>
struct gradient_sink {
    static constexpr int name = variable_traits<V>::name;

    V variable;
    writable_view_of<V> destination;
    bool is_written = false;
};

template <int Name, class... V>
inline constexpr int times_listed = (0 + ... + (variable_traits<V>::name == Name ? 1 : 0));

template <class E, class... V>
class backward_pass {
public:
    backward_pass(recording<E>& recorded, const gradient_sink<V>&... sinks) : tape_(recorded), sinks_(sinks...) {}

    template <class Dy>
    void run(const Dy& dy) {
        for (joint_record& record : tape_.records) record.gradient = nullptr;
        if constexpr (joint<E> && is_wanted<E>) {
            through_operands(tape_.root(), dy);
        } else {
            descend(tape_.root(), dy);
        }
        for (std::size_t number = tape_.records.size(); number-- > 0;) {
            const joint_record& record = tape_.records[number];
            if (record.gradient != nullptr) record.go_back(this, record);
        }
        std::apply([&](const auto&... sink) { (clear_if_unused(sink), ...); }, sinks_);
    }

private:
    template <class N>
    static constexpr bool is_wanted = (uses_variable<gradient_sink<V>::name, N> || ...);
    template <class N>
    static constexpr bool is_sink = (std::same_as<V, N> || ...);

    template <class Sink>
    void clear_if_unused(const Sink& sink) const {
        if (!sink.is_written) poolx::assign(sink.destination, detail::zeros_like(sink.variable), tape_.executor);
    }

    template <class N>
    writable_view_of<N> new_array(const N& e) {
        // Never null, as that says that a joint has no gradient yet.
        auto* first = passing_.template take<value_of<N>>(greater(e.size(), 1), tape_.executor);
        return {unchecked{}, first, e.shape(), detail::dense_strides(e.shape())};
    }

    template <class N>
    static writable_view_of<N> gradient_of(const N& e, const joint_record& record) {
        return {unchecked{}, static_cast<value_of<N>*>(record.gradient), e.shape(), detail::dense_strides(e.shape())};
    }

    /// Where the gradient by a variable or a joint adds up, and whether it is the first to arrive there.
    template <class N>
    std::pair<writable_view_of<N>, bool> open(const N& e) {
        if constexpr (joint<N>) {
            joint_record& record = tape_.record_of(e);
            if (record.gradient != nullptr) return {gradient_of(e, record), false};
            record.gradient = new_array(e).data();
            record.go_back = [](void* pass, const joint_record& found) {
                const N& node = *static_cast<const N*>(found.node);
                static_cast<backward_pass*>(pass)->through_operands(node, view_of<N>(gradient_of(node, found)));
            };
            return {gradient_of(e, record), true};
        } else {
            auto& sink = std::get<gradient_sink<N>>(sinks_);
            return {sink.destination, !std::exchange(sink.is_written, true)};
        }
    }

    template <class View, class Dy>
    void add(const std::pair<View, bool>& place, const Dy& dy) const {
        place.second ? poolx::assign(place.first, dy, tape_.executor)
                     : poolx::assign(place.first, place.first + dy, tape_.executor);
    }

    template <class N, class Dy>
    void descend([[maybe_unused]] const N& e, [[maybe_unused]] const Dy& dy) {
        if constexpr (is_wanted<N> && !std::same_as<Dy, no_gradient>) {
            static_assert(!owning<Dy>, "poolx: a gradient rule must return a lazy expression, not a tensor");
            require_same_type<Dy, N>();
            detail::check_same_shape("backward", "a rule's result", dy.shape(), e.shape());
            if constexpr (joint<N> || is_sink<N>) add(open(e), dy);
            if constexpr (!joint<N>) through_operands(e, dy);
        }
    }

    template <class N, class Dy>
    void through_operands(const N& e, const Dy& dy) {
        constexpr std::size_t ways = []<std::size_t... I>(std::index_sequence<I...>) {
            return (std::size_t{0} + ... + (is_wanted<operand_of<I, N>> ? 1 : 0));
        }(std::make_index_sequence<N::arity>{});
        if constexpr (keeps_winners<N>) {
            tape_.with_winners(e, tape_.record_of(e), [&](const auto& winners) {
                descend(detail::get<0>(e.operands), detail::make_route(e.op.windows, winners, dy));
            });
        } else if constexpr (ways > 1 && node<Dy>) {
            branch(e, dy);
        } else if constexpr (ways > 0) {
            apply_rules<0>(e, dy);
        }
    }

    /// Evaluates dy once for several operands. A bias passes it on unchanged, so it can go straight to its place.
    template <class N, class Dy>
    void branch(const N& e, const Dy& dy) {
        using X = operand_of<0, N>;
        if constexpr (is_bias<typename N::op_type> && (joint<X> || is_sink<X>)) {
            if constexpr (joint<X> || !is_wanted<operand_of<0, X>>) {
                const auto place = open(detail::get<0>(e.operands));
                const auto evaluated = place.second ? place.first : new_array(e);
                poolx::assign(evaluated, dy, tape_.executor);
                if (!place.second) add(place, evaluated);
                // Summed at once, as the bias may depend on x and so add to x's place.
                const auto sums = new_array(detail::get<1>(e.operands));
                poolx::assign(sums, poolx::bias_add_grad(evaluated), tape_.executor);
                return descend(detail::get<1>(e.operands), detail::hold(sums));
            }
        }
        const auto evaluated = new_array(e);
        poolx::assign(evaluated, dy, tape_.executor);
        apply_rules<0>(e, view_of<N>(evaluated));
    }

    template <std::size_t I, class N, class Dy>
    void apply_rules(const N& e, const Dy& dy) {
        if constexpr (I < N::arity) {
            if constexpr (is_wanted<operand_of<I, N>>) {
                [&]<std::size_t... All>(std::index_sequence<All...>) {
                    descend(
                        detail::get<I>(e.operands),
                        detail::call_rule<I>(detail::rule_key(e.op), dy, tape_.cut(detail::get<All>(e.operands))...));
                }(std::make_index_sequence<N::arity>{});
            }
            apply_rules<I + 1>(e, dy);
        }
    }

    recording<E>& tape_;
    std::tuple<gradient_sink<V>...> sinks_;
    passing_arrays<space_of<E>> passing_;
};

} // namespace poolx::detail::inline POOLX_DETAIL_BUILD
