// Element-wise ops and bias. A chain of them on floating-point values is one loop.
#pragma once

#include <poolx/detail/check_assign.hpp>
#include <poolx/detail/cpu/evaluator.hpp>
#include <poolx/detail/ops/channel_ops.hpp>
#include <poolx/detail/ops/family_maps.hpp>

namespace poolx::detail::inline POOLX_DETAIL_BUILD::host {

/// Whether a functor can map vectors of `From` to vectors of T.
template <class F, class T, class... From>
inline constexpr bool is_lane_function =
    float_lanes<T> && std::derived_from<F, lanewise> && (std::same_as<T, From> && ...);
template <class T, class From>
inline constexpr bool is_lane_function<cast_fn<T>, T, From> =
    float_lanes<T> && float_lanes<From> && std::same_as<accumulator_t<T>, accumulator_t<From>>;

/// Whether a node's evaluator takes a further step to apply to its vectors before it stores them.
template <class E>
inline constexpr bool takes_step = false;
template <class F, class T, class L, class... X>
inline constexpr bool takes_step<expression<map_op<F, T, L>, X...>> = is_lane_function<F, T, value_of<X>...>;
template <class T, class L, class X, class Bias>
inline constexpr bool takes_step<expression<bias_op<T, L>, X, Bias>> = float_lanes<T>;

struct no_step {};

/// An operand's rows, `step` apart. With `Repeats` each is one value, all along it.
template <class T, bool Repeats = false>
struct operand_rows {
    T* first;
    index_t step = 0;

    T& at(index_t row, index_t j) const { return first[row * step + (Repeats ? 0 : j)]; }
};

#ifdef POOLX_DETAIL_LANES

template <class F, class... V>
POOLX_DETAIL_INLINE auto apply_to_lanes(const F& function, const V&... v) {
    return function(v...);
}
template <class V>
POOLX_DETAIL_INLINE V apply_to_lanes(const over_fn& /*function*/, const V& a, const V& b) {
    return host::exact_quotient(a, b);
}
#ifdef __aarch64__
/// xsimd only estimates square roots of floats here, and makes NaN of infinity.
template <bool Odd>
POOLX_DETAIL_INLINE batch<float> apply_to_lanes(const power_fn<Odd>& function, const batch<float>& v) {
    if (function.exponent != 0.5) return function(v);
    raw<float> roots = host::to_raw(v);
    for (index_t lane = 0; lane < lanes_of<float>; ++lane) roots[lane] = function(float{roots[lane]});
    return host::to_batch<float>(roots);
}
#endif
template <class F, class T, std::size_t Side, class V>
POOLX_DETAIL_INLINE V apply_to_lanes(const with_scalar<F, T, Side>& function, const V& v) {
    const V scalar(static_cast<typename V::value_type>(function.scalar));
    return Side == 0 ? host::apply_to_lanes(F{}, scalar, v) : host::apply_to_lanes(F{}, v, scalar);
}
template <class V>
POOLX_DETAIL_INLINE V apply_to_lanes(const relu_fn& /*function*/, const V& v) {
    return host::rectified(v);
}
template <class T, class V>
POOLX_DETAIL_INLINE V apply_to_lanes(const cast_fn<T>& /*function*/, const V& v) {
    return v;
}

/// A node of type T, and then the nodes above it.
template <class F, class T, class Next>
struct lane_steps {
    F function;
    Next next;

    template <class... V>
    POOLX_DETAIL_INLINE auto operator()(const V&... v) const {
        if constexpr (std::same_as<Next, no_step>) {
            return host::apply_to_lanes(function, v...);
        } else {
            return next(host::rounded_to<T>(host::apply_to_lanes(function, v...)));
        }
    }
};

template <class Lane, class T, bool Repeats, class Count>
POOLX_DETAIL_INLINE batch<Lane> lanes_at(const operand_rows<T, Repeats>& rows, index_t row, index_t j,
                                         [[maybe_unused]] Count count) {
    if constexpr (Repeats) {
        return batch<Lane>(static_cast<Lane>(rows.at(row, j)));
    } else {
        return host::load_lanes<Lane>(&rows.at(row, j), count);
    }
}

template <class Steps, class T, class... Rows>
[[gnu::noinline]] void map_rows_in_lanes(const Steps steps, index_t rows, index_t length, traffic& shared,
                                         const operand_rows<T> targets, const Rows... sources) {
    using lane = accumulator_t<T>;
    constexpr index_t lanes = lanes_of<lane>;
    constexpr auto line = cache_line / static_cast<index_t>(sizeof(lane));
    const bool streamed = sizeof(T) == sizeof(lane) && length >= 16 * line && shared.streams_to(targets.first) &&
                          reinterpret_cast<std::uintptr_t>(targets.first) % sizeof(T) == 0;
    prefetcher::cursor ahead(shared, rows * (length / line), line / lanes * static_cast<index_t>(sizeof...(Rows) + 1));
    for (index_t row = 0; row < rows; ++row) {
        T* const target = &targets.at(row, 0);
        const auto make = [&](index_t j, auto count)
                              POOLX_DETAIL_INLINED { return steps(host::lanes_at<lane>(sources, row, j, count)...); };
        const auto make_partly = [&](index_t j, index_t end) POOLX_DETAIL_INLINED {
            for (; j < end; j += lanes)
                host::store_lanes(target + j, make(j, lesser(lanes, end - j)), lesser(lanes, end - j));
        };
        index_t j =
            streamed ? static_cast<index_t>(-reinterpret_cast<std::uintptr_t>(target) % cache_line / sizeof(T)) : 0;
        make_partly(0, j);
        for (; j + line <= length; j += line) {
            ahead.advance();
            POOLX_DETAIL_UNROLL
            for (index_t i = 0; i < line; i += lanes)
                host::store_or_stream(target + j + i, make(j + i, all_lanes{}), all_lanes{}, streamed);
        }
        make_partly(j, length);
    }
}

#endif

/// The target is either apart from a source or exactly on it, so the compiler may vectorise.
template <class F, class T, class... Rows>
[[gnu::noinline]] void map_elements(const F& function, index_t rows, index_t length, traffic& shared,
                                    const operand_rows<T> targets, const Rows... sources) {
    constexpr index_t chunk = 64;
    prefetcher::cursor ahead(shared, rows * (length / chunk), 4 * static_cast<index_t>(sizeof...(Rows) + 1));
    for (index_t row = 0; row < rows; ++row) {
        index_t j = 0;
        for (; j + chunk <= length; j += chunk) {
            ahead.advance();
#if defined(__GNUC__) && !defined(__clang__) && !defined(__CUDACC__)
#pragma GCC ivdep
#endif
            for (index_t i = 0; i < chunk; ++i) targets.at(row, j + i) = function(sources.at(row, j + i)...);
        }
        for (; j < length; ++j) targets.at(row, j) = function(sources.at(row, j)...);
    }
}

/// Maps rows for a node of type T, in lanes if `InLanes`.
template <bool InLanes, class T, class F, class Next, class... Rows>
void map_rows(const F& function, [[maybe_unused]] const Next& next, index_t rows, index_t length, traffic& ahead,
              const Rows&... target_and_sources) {
    if constexpr (!InLanes) {
        host::map_elements(function, rows, length, ahead, target_and_sources...);
    } else {
#ifdef POOLX_DETAIL_LANES
        host::map_rows_in_lanes(lane_steps<F, T, Next>{function, next}, rows, length, ahead, target_and_sources...);
#endif
    }
}

/// Maps blocks with these extents.
template <bool InLanes, class T, class F, class Next, std::size_t R, class Target, class... Source>
POOLX_DETAIL_BOOKKEEPING void map_blocks(const F& function, const Next& next, const shape<R>& extents, traffic& ahead,
                                         const block<Target, R>& target, const block<const Source, R>&... sources) {
    constexpr std::size_t last = sizeof...(Source);
    const auto nest = host::loops_over(extents, sources.strides..., target.strides);
    const auto& rows = nest.loops[1];
    const auto map = [&]<std::size_t... I>(const index_t* at, std::index_sequence<I...> /*sources*/) {
        host::map_rows<InLanes, T>(function, next, rows.count, nest.loops[0].count, ahead,
                                   operand_rows<Target>{target.data + at[last], rows.step[last]},
                                   operand_rows<const Source>{sources.data + at[I], rows.step[I]}...);
    };
    nest.for_each_outer(2, [&](const index_t* at) { map(at, std::index_sequence_for<Source...>{}); });
}

template <class F, class T, class L, class... X>
class evaluator<expression<map_op<F, T, L>, X...>> : public node_evaluator<expression<map_op<F, T, L>, X...>> {
    using E = expression<map_op<F, T, L>, X...>;

public:
    using node_evaluator<E>::node_evaluator;

    template <class Target, class Next = no_step>
    POOLX_DETAIL_BOOKKEEPING void fill(const box<L::rank>& part, const block<Target, L::rank>& target,
                                       const Next& next = {}) {
        [&]<std::size_t... I>(std::index_sequence<I...>) {
            host::map_blocks<takes_step<E>, T>(this->op().function, next, part.extents, this->owner().ahead, target,
                                               this->template read<I>(part)...);
        }(std::index_sequence_for<X...>{});
    }
};

#ifdef POOLX_DETAIL_LANES
/// A map of one operand that works in lanes too joins that operand's loop.
template <class F, class T, class L, class X>
    requires is_lane_function<F, T, value_of<X>> && takes_step<X>
class evaluator<expression<map_op<F, T, L>, X>> {
public:
    evaluator(const expression<map_op<F, T, L>, X>& e, worker& owner)
        : function_(e.op.function), inner_(detail::get<0>(e.operands), owner) {}

    template <class Target, class Next = no_step>
    POOLX_DETAIL_BOOKKEEPING void fill(const box<L::rank>& part, const block<Target, L::rank>& target,
                                       const Next& next = {}) {
        inner_.fill(part, target, lane_steps<F, T, Next>{function_, next});
    }

private:
    F function_;
    evaluator<X> inner_;
};
#endif

template <class T, class L, class X, class Bias>
class evaluator<expression<bias_op<T, L>, X, Bias>> : public node_evaluator<expression<bias_op<T, L>, X, Bias>> {
    using E = expression<bias_op<T, L>, X, Bias>;
    static constexpr std::size_t channel = L::channel_axis;

public:
    using node_evaluator<E>::node_evaluator;

    template <class Target, class Next = no_step>
    POOLX_DETAIL_BOOKKEEPING void fill(const box<L::rank>& part, const block<Target, L::rank>& target,
                                       const Next& next = {}) {
        const auto source = this->template read<0>(part);
        const block<const T, 1> bias = read_bias(part);
        const auto add = [&](const index_t* at, const loop<3>& rows, index_t length, const auto& values) {
            host::map_rows<takes_step<E>, T>(plus_fn{}, next, rows.count, length, this->owner().ahead,
                                             operand_rows<Target>{target.data + at[1], rows.step[1]},
                                             operand_rows<const T>{source.data + at[0], rows.step[0]}, values);
        };
        shape<L::rank> bias_strides;
        bias_strides[channel] = bias.strides[0];
        const index_t channels = part.extents[channel];
        const bool in_rows = channel + 1 == L::rank || detail::dense_strides(part.extents)[channel] == 1;
        loop_nest<3, L::rank> nest;
        nest.loops[0].step[2] = in_rows ? 1 : 0;
        for (std::size_t axis = L::rank; axis-- > 0;)
            nest.wrap({part.extents[axis], {source.strides[axis], target.strides[axis], bias_strides[axis]}});
        const index_t length = nest.loops[0].count;
        const loop<3> rows = nest.loops[1];
        if (!in_rows) {
            nest.for_each_outer(2, [&](const index_t* at) {
                add(at, rows, length, operand_rows<const T, true>{bias.data + at[2], rows.step[2]});
            });
        } else if (length == channels && rows.step[0] == length && rows.step[1] == length) {
            // Many pixels make one row, against as many copies of the bias.
            const index_t all = rows.count * length;
            const index_t period =
                lesser(all, length * (length < 64 ? 32 * ceil_div(32, length) : ceil_div(2048, length)));
            const T* pattern = repeat(bias.data, part.origin[channel], length, period);
            nest.for_each_outer(2, [&](const index_t* at) {
                const index_t whole = all / period * period;
                const index_t rest[] = {at[0] + whole, at[1] + whole};
                add(at, {all / period, {period, period}}, period, operand_rows<const T>{pattern});
                add(rest, {}, all - whole, operand_rows<const T>{pattern});
            });
        } else {
            nest.for_each_outer(2, [&](const index_t* at) {
                add(at, rows, length, operand_rows<const T>{bias.data + at[2], rows.step[2]});
            });
        }
    }

private:
    /// A computed bias is computed whole, once.
    block<const T, 1> read_bias(const box<L::rank>& part) {
        if constexpr (has_placed_tile<Bias>) return this->template read<1>(part);
        if (all_bias_.data == nullptr) all_bias_ = this->template read_box<1>(box<1>{0, this->op().extents[channel]});
        return all_bias_.from(part.origin[channel]);
    }

    POOLX_DETAIL_BOOKKEEPING const T* repeat(const T* bias, index_t first_channel, index_t channels, index_t length) {
        const shape<3> wanted{first_channel, channels, length};
        T* pattern = pattern_.reserve(length);
        if (std::exchange(repeated_, wanted) == wanted) return pattern;
        for (index_t j = 0; j < length; ++j) pattern[j] = j < channels ? bias[j] : pattern[j - channels];
        return pattern;
    }

    block<const T, 1> all_bias_;
    scratch<T> pattern_;
    shape<3> repeated_;
};

template <class T, class L>
class evaluator<expression<zeros_op<T, L, host_space>>> {
public:
    evaluator(const expression<zeros_op<T, L, host_space>>& /*e*/, worker& /*owner*/) {}

    POOLX_DETAIL_BOOKKEEPING void fill(const box<L::rank>& part, const block<T, L::rank>& target) {
        host::fill_block(part.extents, target, T{});
    }
};

} // namespace poolx::detail::inline POOLX_DETAIL_BUILD::host
