// Pooling of a bias and a relu, without a pass over the input for them.
#pragma once

#include <poolx/detail/cpu/map_evaluators.hpp>
#include <poolx/detail/cpu/pool_evaluators.hpp>

#include <cmath>

namespace poolx::detail::inline POOLX_DETAIL_BUILD::host {

#ifdef POOLX_DETAIL_LANES

/// Splits `relu(bias_add(x, b))`, with or without the relu, from x.
template <class E>
struct activation {
    static constexpr bool found = false;
};

template <float_lanes T, class L, class X>
struct activation<expression<bias_op<T, L>, X, tensor_view<const T, plain<1>>>> {
    using E = expression<bias_op<T, L>, X, tensor_view<const T, plain<1>>>;
    using operand_type = X;
    static constexpr bool found = true;

    static constexpr bool has_relu = false;

    static const X& operand(const E& e) { return detail::get<0>(e.operands); }
    static tensor_view<const T, plain<1>> bias(const E& e) { return detail::get<1>(e.operands); }

    template <class Y>
    static auto applied_to(const Y& y, const E& e) {
        return detail::make_node(bias_op<T, L>{{y.shape()}}, y, bias(e));
    }
};

template <float_lanes T, class L, class X>
    requires activation<X>::found && (!activation<X>::has_relu)
struct activation<expression<map_op<relu_fn, T, L>, X>> {
    using E = expression<map_op<relu_fn, T, L>, X>;
    using operand_type = typename activation<X>::operand_type;
    static constexpr bool found = true;
    static constexpr bool has_relu = true;

    static const operand_type& operand(const E& e) { return activation<X>::operand(detail::get<0>(e.operands)); }
    static tensor_view<const T, plain<1>> bias(const E& e) { return activation<X>::bias(detail::get<0>(e.operands)); }

    template <class Y>
    static auto applied_to(const Y& y, const E& e) {
        return detail::make_node(map_op<relu_fn, T, L>{{y.shape()}, {}},
                                 activation<X>::applied_to(y, detail::get<0>(e.operands)));
    }
};

/// A bias and relu keep the order of values, so they can follow a max or a min, on far fewer elements.
template <class T, class Ranking, class L, class X>
    requires activation<X>::found
class evaluator<expression<pool_op<extreme_reducer<T, Ranking>, L>, X>> {
    using op_type = pool_op<extreme_reducer<T, Ranking>, L>;
    using parts = activation<X>;

    static auto reordered(const expression<op_type, X>& e) {
        const X& x = detail::get<0>(e.operands);
        return parts::applied_to(detail::make_node(e.op, parts::operand(x)), x);
    }

public:
    POOLX_DETAIL_BOOKKEEPING evaluator(const expression<op_type, X>& e, worker& owner)
        : e_(e), reordered_(reordered(e)), inner_(reordered_, owner) {
        // An infinite bias makes NaN of the opposite infinity, which would change the winner here.
        const auto bias = parts::bias(detail::get<0>(e.operands));
        for (index_t c = 0; c < bias.size(); ++c) {
            const auto value = static_cast<accumulator_t<T>>(bias(c));
            if (std::isinf(value) && (value > 0) == (Ranking::greatest != Ranking::skip_nan)) commutes_ = false;
        }
    }

    POOLX_DETAIL_BOOKKEEPING void fill(const box<L::rank>& part, const block<T, L::rank>& target) {
        if (commutes_) return inner_.fill(part, target);
        shape<L::rank> position;
        do {
            *target.from(position).data = in_given_order(detail::plus(part.origin, position));
        } while (detail::advance(position, part.extents));
    }

private:
    POOLX_DETAIL_BOOKKEEPING T in_given_order(const shape<L::rank>& output) const {
        const X& x = detail::get<0>(e_.operands);
        const lattice<L::rank> taps = e_.op.windows.taps(output);
        shape<L::rank> position = taps.first;
        T best = x[position];
        while (taps.next(position)) best = e_.op.reducer.merge(best, x[position]);
        return best;
    }

    const expression<op_type, X>& e_;
    decltype(reordered(std::declval<expression<op_type, X>>())) reordered_;
    evaluator<decltype(reordered_)> inner_;
    bool commutes_ = true;
};

/// A sum whose `lift` adds the bias, and applies relu.
template <class T, bool Mean, bool Relu>
struct activating_algebra : float_sum_algebra<T, T, Mean> {
    using lifting = activating_algebra;
    using vector = batch<accumulator_t<T>>;
    static constexpr algebra_traits traits = [] {
        algebra_traits sums = float_sum_algebra<T, T, Mean>::traits;
        sums.plain_input = false;
        sums.takes_bias = true;
        return sums;
    }();

    using float_sum_algebra<T, T, Mean>::float_sum_algebra;

    template <class Count>
    POOLX_DETAIL_INLINE vector lift(const T* from, Count count, const vector& bias) const {
        vector v = host::load_lanes<accumulator_t<T>>(from, count) + bias;
        if constexpr (short_float<T>) v = host::rounded_to<T>(v);
        return Relu ? host::rectified(v) : v;
    }
};

/// A sum or a mean applies them in registers, as its first pass loads the taps.
template <class Reducer, class L, class X>
    requires activation<X>::found &&
             (std::same_as<Reducer, mean_reducer<value_of<X>>> || std::same_as<Reducer, sum_reducer<value_of<X>>>)
class evaluator<expression<pool_op<Reducer, L>, X>> {
    static constexpr std::size_t R = L::rank;
    using T = value_of<X>;
    using parts = activation<X>;
    using algebra = activating_algebra<T, std::same_as<Reducer, mean_reducer<T>>, parts::has_relu>;

public:
    evaluator(const expression<pool_op<Reducer, L>, X>& e, worker& owner)
        : bias_(parts::bias(detail::get<0>(e.operands))), plain_(e, owner),
          source_(parts::operand(detail::get<0>(e.operands)), owner), kernels_(algebra{e.op.reducer}, owner.ahead),
          passes_(plain_.job(), kernels_) {
        // A vector must hold one channel, or neighbouring ones; and taps must not lie along it.
        const pool_plan<R>& plan = plain_.job().plan;
        const bool few_channels =
            L::channel_axis + 1 == R && (bias_.size() < algebra::lanes || bias_.strides()[0] != 1);
        in_registers_ = !host::reduces_in_chunks(e.op) && !few_channels && plan.count > 0 &&
                        plan.steps[plan.count - 1].method != axis_method::across;
    }

    POOLX_DETAIL_BOOKKEEPING void fill(const box<R>& part, const block<T, R>& target) {
        const bool lanes_share_channel = L::channel_axis + 1 < R;
        if (!in_registers_ || (!lanes_share_channel && part.extents[R - 1] == 1)) return plain_.fill(part, target);
        const box<R> region = plain_.job().windows.input_region(part);
        const block<const T, R> source = source_.read(region);
        passes_.add_bias(&bias_(part.origin[L::channel_axis]), L::channel_axis, bias_.strides()[0]);
        passes_.make(source.data, source.strides, region, target.data, target.strides, part);
    }

private:
    tensor_view<const T, plain<1>> bias_;
    pool_evaluator<Reducer, L, X> plain_;
    reader<typename parts::operand_type> source_;
    typed_pool_kernels<algebra> kernels_;
    pool_passes<R> passes_;
    bool in_registers_;
};

#endif

} // namespace poolx::detail::inline POOLX_DETAIL_BUILD::host
