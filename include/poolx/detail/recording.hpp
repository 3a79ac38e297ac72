// The forward pass of a tape. It cuts an expression at its pools, and keeps what their gradients will need.
//
// Element-wise nodes are never kept: they join the pool or the gradient that reads them.
#pragma once

#include <poolx/detail/tape_memory.hpp>
#include <poolx/ops/autodiff.hpp>

#include <optional>

namespace poolx::detail::inline POOLX_DETAIL_BUILD {

template <class Op>
inline constexpr bool is_channel_sum = false;
template <class T, class L>
inline constexpr bool is_channel_sum<channel_sum_op<T, L>> = true;

/// A node that merges many elements, and so is dear to make again.
template <class E>
concept joint = node<E> && (requires(const E& e) { e.op.windows; } || is_channel_sum<typename E::op_type>);

template <class E>
inline constexpr bool has_variables = false;
template <class Op, class... X>
inline constexpr bool has_variables<expression<Op, X...>> =
    requires { variable_traits<expression<Op, X...>>::name; } || (has_variables<X> || ...);

template <class E>
struct ranking_of {};
template <class T, class Ranking, class L, class X>
struct ranking_of<expression<pool_op<extreme_reducer<T, Ranking>, L>, X>> {
    using type = Ranking;
};

/// Its gradient needs only its winners.
template <class E>
concept keeps_winners = has_variables<E> && requires { typename ranking_of<E>::type; };

template <class E>
using view_of = tensor_view<const value_of<E>, layout_of<E>, space_of<E>>;
template <class E>
using writable_view_of = tensor_view<value_of<E>, layout_of<E>, space_of<E>>;

template <std::size_t J>
inline constexpr int probe_name = std::numeric_limits<int>::min() + static_cast<int>(J);

/// Stands for operand J, to find out whether a rule reads it.
template <std::size_t J, class X>
using probe = expression<variable_op<probe_name<J>, value_of<X>, layout_of<X>>, view_of<X>>;

template <std::size_t I, class E>
using operand_of = std::remove_cvref_t<decltype(detail::get<I>(std::declval<E>().operands))>;

/// The type of node E's gradient by operand I, made of probes.
template <std::size_t I, class E, std::size_t... All>
auto probed_rule(std::index_sequence<All...> /*operands*/) {
    if constexpr (has_variables<operand_of<I, E>>) {
        return std::type_identity<decltype(detail::call_rule<I>(detail::rule_key(std::declval<E>().op),
                                                                std::declval<view_of<E>>(),
                                                                std::declval<probe<All, operand_of<All, E>>>()...))>{};
    } else {
        return std::type_identity<no_gradient>{};
    }
}

template <std::size_t I, class E>
using probed_gradient = typename decltype(detail::probed_rule<I, E>(std::make_index_sequence<E::arity>{}))::type;

/// Whether any gradient of node E reads the value of operand J.
template <std::size_t J, class E>
constexpr bool gradients_read() {
    if constexpr (keeps_winners<E>) {
        return false;
    } else {
        return []<std::size_t... I>(std::index_sequence<I...>) {
            return (uses_variable<probe_name<J>, probed_gradient<I, E>> || ...);
        }(std::make_index_sequence<E::arity>{});
    }
}

/// What is known of one joint. Equal joints share it.
struct joint_record {
    const void* type;
    const void* node;
    bool keeps_value = false;
    bool keeps_winners = false;
    bool is_made = false;
    void* value = nullptr;
    void* winners = nullptr;

    // Of a backward pass.
    void* gradient = nullptr;
    void (*go_back)(void* pass, const joint_record&) = nullptr;
};

template <class E>
class recording {
    using Space = space_of<E>;

public:
    using executor_type = executor_for<E>;

    explicit recording(const executor_type& chosen) : executor(chosen) {}

    void forward(const writable_view_of<E>& y, const E& e) {
        is_complete = false;
        records.clear();
        kept_.rewind();
        const E& root = root_.emplace(e);
        survey<true>(root, false);
        passing_arrays<Space> passing;
        if constexpr (joint<E>) {
            make_operands(root, passing);
            evaluate(root, y, record_of(root));
        } else {
            make(root, passing);
            poolx::assign(y, cut(root), executor);
        }
        for (joint_record& record : records) record.value = record.keeps_value ? record.value : nullptr;
        is_complete = true;
    }

    const E& root() const { return *root_; }

    /// In an order in which operands come first.
    template <class N>
    joint_record& record_of(const N& e) {
        for (joint_record& known : records) {
            if (known.type == &type_tag<N> &&
                (known.node == &e || detail::same_operand(*static_cast<const N*>(known.node), e) == sameness::same))
                return known;
        }
        return records.emplace_back(joint_record{&type_tag<N>, &e});
    }

    /// The expression with views in place of its joints. One whose value is not kept has only a shape.
    template <class N>
    auto cut(const N& e) {
        if constexpr (joint<N>) {
            return view_of<N>(unchecked{}, static_cast<const value_of<N>*>(record_of(e).value), e.shape(),
                              detail::dense_strides(e.shape()));
        } else if constexpr (node<N>) {
            return with_cut_operands(e);
        } else {
            return e;
        }
    }

    /// Calls f with the winners of a pool, in the narrowest type that holds them.
    template <class N, class F>
    void with_winners(const N& e, const joint_record& record, const F& f) const {
        const auto call = [&]<class Tap>(Tap* first) {
            f(tensor_view<Tap, layout_of<N>, Space>(unchecked{}, first, e.shape(), detail::dense_strides(e.shape())));
        };
        has_few_taps(e) ? call(static_cast<std::uint8_t*>(record.winners))
                        : call(static_cast<std::uint32_t*>(record.winners));
    }

    executor_type executor;
    std::vector<joint_record> records;
    /// False after a forward pass that threw.
    bool is_complete = false;

private:
    template <class N>
    static bool has_few_taps(const N& e) {
        return e.op.windows.tap_count() <= 256;
    }

    template <class Op, class... X>
    auto with_cut_operands(const expression<Op, X...>& e) {
        return [&]<std::size_t... I>(std::index_sequence<I...>) {
            return expression<Op, decltype(cut(detail::get<I>(e.operands)))...>{e.op,
                                                                                {{cut(detail::get<I>(e.operands))}...}};
        }(std::index_sequence_for<X...>{});
    }

    /// `Reached`: a gradient may arrive at e. `is_read`: a gradient needs e's value.
    template <bool Reached, class N>
    void survey(const N& e, bool is_read) {
        if constexpr (node<N>) {
            detail::for_each_operand(e, [&]<std::size_t I>(std::integral_constant<std::size_t, I> /*operand*/) {
                const bool is_recomputed = is_read && !joint<N>;
                if constexpr (Reached) {
                    survey<!std::same_as<probed_gradient<I, N>, no_gradient>>(
                        detail::get<I>(e.operands), is_recomputed || detail::gradients_read<I, N>());
                } else {
                    survey<false>(detail::get<I>(e.operands), is_recomputed);
                }
            });
        }
        if constexpr (joint<N>) {
            joint_record& record = record_of(e);
            record.keeps_value = record.keeps_value || is_read;
            record.keeps_winners = record.keeps_winners || (Reached && keeps_winners<N>);
            if constexpr (Reached && keeps_winners<N>)
                detail::check_tap_type<std::uint32_t>("forward", e.op.windows.tap_count());
        }
    }

    template <class N>
    void make_operands(const N& e, passing_arrays<Space>& passing) {
        detail::for_each_operand(e, [&](auto i) { make(detail::get<i()>(e.operands), passing); });
    }

    template <class N>
    void make(const N& e, passing_arrays<Space>& passing) {
        if constexpr (joint<N>) {
            joint_record& record = record_of(e);
            if (std::exchange(record.is_made, true)) return;
            make_operands(e, passing);
            using T = value_of<N>;
            T* first = record.keeps_value ? kept_.template take<T>(e.size(), executor)
                                          : passing.template take<T>(e.size(), executor);
            evaluate(e, {unchecked{}, first, e.shape(), detail::dense_strides(e.shape())}, record);
            record.value = first;
        } else if constexpr (node<N>) {
            make_operands(e, passing);
        }
    }

    template <class N>
    void evaluate(const N& e, const writable_view_of<N>& target, [[maybe_unused]] joint_record& record) {
        if constexpr (keeps_winners<N>) {
            if (record.keeps_winners) {
                record.winners = has_few_taps(e)
                                     ? static_cast<void*>(kept_.template take<std::uint8_t>(e.size(), executor))
                                     : kept_.template take<std::uint32_t>(e.size(), executor);
                return with_winners(e, record, [&]<class Taps>(const Taps& winners) {
                    evaluate_with_winners(target, winners,
                                          detail::make_winners<typename ranking_of<N>::type, value_of<Taps>>(
                                              "forward", e.op.windows, cut(detail::get<0>(e.operands))),
                                          executor);
                });
            }
        }
        poolx::assign(target, with_cut_operands(e), executor);
    }

    std::optional<E> root_;
    kept_arrays<Space> kept_;
};

} // namespace poolx::detail::inline POOLX_DETAIL_BUILD
