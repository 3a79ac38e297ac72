// Turns each kind of node into steps. This is the only place that knows both the ops and the kernels.
#pragma once

#include <poolx/detail/cpu/engine/follow_steps.hpp>
#include <poolx/detail/cpu/engine/map_step.hpp>
#include <poolx/detail/cpu/engine/view_steps.hpp>
#include <poolx/detail/cpu/kernels/follow.hpp>
#include <poolx/detail/cpu/kernels/tables.hpp>
#include <poolx/detail/cpu/lower/chains.hpp>
#include <poolx/detail/cpu/lower/typed_steps.hpp>
#include <poolx/detail/ops/broadcast_ops.hpp>
#include <poolx/detail/ops/transposed_ops.hpp>
#include <poolx/detail/sameness.hpp>

namespace poolx::detail::inline POOLX_DETAIL_BUILD::host {

/// A step whose elements are of type T.
template <class T>
struct typed {
    step& s;
};

inline constexpr dims same_axes{0, 1, 2, 3, 4, 5, 6, 7};

#ifdef POOLX_DETAIL_LANES
inline constexpr const char* no_vectors = "its element type has no vectors";
#else
inline constexpr const char* no_vectors = "this file is built without vectors";
#endif

inline step& noting_lanes(step& s, const reducer_kernels& kernels, const char* why = no_vectors) {
    if (kernels.traits.lanes == 1) (s.passes != nullptr ? s : *s.operands[0]).why_one_at_a_time = why;
    return s;
}

inline step& add_passes(graph& steps, std::initializer_list<step*> operands, const char* name,
                        const element_type& result, const pool_request& request, const void* op = nullptr) {
    return steps.add<pool_step>(operands, name, result, steps.plans.store, request, op);
}

template <class T>
std::byte* make_zero(graph& steps) {
    std::byte* zero = steps.memory.elements(element_type_of<T>, 1);
    if constexpr (std::is_trivially_copyable_v<T>) {
        new (zero) T{};
    } else {
        *reinterpret_cast<T*>(zero) = T{};
    }
    return zero;
}

template <class T, class F, class... From>
step& add_map(graph& steps, const char* name, const F& function, typed<From>... x) {
    const step& first = *std::initializer_list<step*>{&x.s...}.begin()[0];
    step& added = steps.add<map_step>({&x.s...}, name, element_type_of<T>, first.rank, first.extents,
                                      map_strip<F, T, From...>, &function);
    if (!is_cheap<F>) added.effort = 32;
    if (!is_lane_function<F, T, From...>)
        added.why_one_at_a_time = "its function takes no vectors of these types, though the compiler may vectorise it";
    return added;
}

template <class To, class From>
step& add_cast(graph& steps, step& x) {
    if constexpr (std::same_as<To, From>) {
        return x;
    } else {
        static constexpr cast_fn<To> function{};
        return host::add_map<To>(steps, "cast", function, typed<From>{x});
    }
}

template <class Reducer>
step& add_pool(graph& steps, const char* name, const Reducer& reducer, bool count_padding, step& x,
               const axis_geometry* windows, const char* why = no_vectors) {
    using widest = typename algebras_for<Reducer>::widest;
    const reduction r{name,
                      element_type_of<typename Reducer::result>,
                      kernels_of<typename algebras_for<Reducer>::fastest>,
                      kernels_of<widest>,
                      totals_of<Reducer, widest>,
                      &reducer,
                      count_padding};
    return noting_lanes(add_reduction(steps, r, x, windows), r.widest, why);
}

template <class F, class T, class L, class... From>
step& lower_op(graph& steps, const map_op<F, T, L>& op, typed<From>... x) {
    return host::add_map<T>(steps, "map", op.function, x...);
}

/// For what many positions repeat.
inline void make_once(step& s) {
    if (s.sort != step::kind::view) s.stored = true;
    if (s.sort == step::kind::view && s.arity > 0) make_once(*s.operands[0]);
}

template <class L>
step& add_per_channel(graph& steps, step& bias, const shape<L::rank>& extents) {
    make_once(bias);
    return steps.add<renaming_step>({&bias}, "per channel", bias.type, L::rank, host::to_dims(extents, 1),
                                    filled<most_axes>(L::channel_axis), dims{});
}

template <class T, class L>
step& lower_op(graph& steps, const bias_op<T, L>& op, typed<T> x, typed<T> bias) {
    static constexpr plus_fn function{};
    return host::add_map<T>(steps, "bias", function, x, typed<T>{host::add_per_channel<L>(steps, bias.s, op.extents)});
}

template <class T, class L>
step& lower_op(graph& steps, const zeros_op<T, L, host_space>& op) {
    return steps.add<tensor_step>({}, element_type_of<T>, L::rank, host::to_dims(op.extents, 1),
                                  host::make_zero<T>(steps), dims{});
}

template <class T, class L>
step& lower_op(graph& steps, const constant_op<T, L, host_space>& op) {
    return steps.add<tensor_step>({}, element_type_of<T>, L::rank, host::to_dims(op.extents, 1), &op.value, dims{});
}

template <class T, class L>
step& lower_op(graph& steps, const per_channel_op<T, L>& op, typed<T> values) {
    return host::add_per_channel<L>(steps, values.s, op.extents);
}

template <class T, class L>
step& lower_op(graph& steps, const broadcast_op<T, L>& op, typed<T> x) {
    if (op.input == op.extents) return x.s;
    dims follows = same_axes;
    for (std::size_t axis = 0; axis < L::rank; ++axis)
        follows[axis] = op.input[axis] == 1 ? renaming_step::fixed : follows[axis];
    make_once(x.s);
    return steps.add<renaming_step>({&x.s}, "broadcast", x.s.type, L::rank, host::to_dims(op.extents, 1), follows,
                                    dims{});
}

template <class T, class L>
step& lower_op(graph& steps, const embed_op<T, L>& op, typed<T> x) {
    if (op.place.extents == op.extents) return x.s;
    return steps.add<embedding_step>({&x.s}, x.s.type, L::rank, host::to_dims(op.extents, 1),
                                     host::to_dims(op.place.origin, 0), host::make_zero<T>(steps));
}

template <int Name, class T, class L>
step& lower_op(graph& /*steps*/, const variable_op<Name, T, L>& /*op*/, typed<T> x) {
    return x.s;
}

template <class T, class L>
step& lower_op(graph& steps, const shift_op<T, L>& op, typed<T> x) {
    return steps.add<renaming_step>({&x.s}, "slice", x.s.type, L::rank, host::to_dims(op.extents, 1), same_axes,
                                    host::to_dims(op.offset, 0));
}

template <class T, class To, class From>
step& lower_op(graph& steps, const layout_op<T, To, From>& op, typed<T> x) {
    const dims follows = host::to_dims(detail::reorder<From, To>(host::from_dims<To::rank>(same_axes)), 0);
    return steps.add<renaming_step>({&x.s}, "change of layout", x.s.type, To::rank, host::to_dims(op.extents, 1),
                                    follows, dims{});
}

template <class T, class L, bool ToDepth>
step& lower_op(graph& steps, const block_op<T, L, ToDepth>& op, typed<T> x) {
    return steps.add<block_step<L>>({&x.s}, x.s.type, op.blocks, ToDepth);
}

template <class Reducer, class L, class T>
step& lower_op(graph& steps, const pool_op<Reducer, L>& op, typed<T> x) {
    constexpr bool is_users = requires { op.reducer.user; };
    return host::add_pool(steps, "pool", op.reducer, op.count_padding, x.s, op.windows.axes,
                          is_users && has_lanes<T> ? "its reducer is not written for vectors; see docs/extending.md"
                                                   : no_vectors);
}

/// One window over every axis but the channel.
template <class T, class L>
step& lower_op(graph& steps, const channel_sum_op<T, L>& op, typed<T> x) {
    const dims channels = host::to_dims(op.shape(), 1);
    if (detail::volume(op.input) == 0)
        return steps.add<tensor_step>({}, x.s.type, 1, channels, host::make_zero<T>(steps), dims{});
    geometry<L::rank> windows;
    dims follows = filled<most_axes>(renaming_step::fixed);
    follows[L::channel_axis] = 0;
    for (std::size_t axis = 0; axis < L::rank; ++axis) {
        const index_t extent = op.input[axis];
        windows.axes[axis] =
            axis == L::channel_axis ? axis_geometry::untouched(extent) : axis_geometry{extent, 1, extent, extent};
    }
    static constexpr channel_reducer<T> reducer{};
    step& sums = host::add_pool(steps, "channel sum", reducer, false, x.s, windows.axes);
    return steps.add<renaming_step>({&sums}, "channels", x.s.type, 1, channels, follows, dims{});
}

/// Long windows are cut into chunks as those of a pool are. Each chunk's value goes into an array of its own.
template <class Ranking, class Tap, class L, class T>
step& lower_op(graph& steps, const winner_op<Ranking, Tap, L>& op, typed<T> x) {
    using algebras = winner_algebras<T, Ranking, Tap>;
    const bool fits = op.windows.tap_count() <= algebras::fastest::capacity;
    const reducer_kernels& kernels =
        fits ? kernels_of<typename algebras::fastest> : kernels_of<typename algebras::widest>;
    const chunking chunks = choose_chunks(L::rank, op.windows.axes, false);
    step& winners = add_passes(steps, {&x.s}, "winners", element_type_of<Tap>,
                               {&kernels, L::rank, op.windows.axes, direction::pooled, false, chunks});
    noting_lanes(winners, kernels, fits ? no_vectors : "its tap numbers are too large for lanes");
    if (chunks.count == 0) return winners;
    winners.stored = true;
    winners.second_result = {steps.memory.elements(x.s.type, product(winners.extents, 0, L::rank)),
                             row_major_strides(L::rank, winners.extents)};
    winners.second_size = sizeof(T);
    return steps.add<chunk_winner_step<T, Ranking, Tap>>({&winners}, L::rank, op.windows.axes, chunks);
}

template <class T, class L>
step& lower_op(graph& steps, const mode_op<T, L>& op, typed<T> x) {
    const reducer_kernels* kernels = &sorted_modes<T>;
#ifdef POOLX_DETAIL_LANES
    if constexpr (has_lanes<T>) {
        index_t taps = 1;
        for (const axis_geometry& g : op.windows.axes) taps *= lesser(g.size, g.input);
        using lane = std::conditional_t<short_float<T>, float, lane_t<T>>;
        using wide = std::conditional_t<sizeof(T) == 1, std::int16_t, lane>;
        if (taps <= counted_modes<T, wide>.capacity) kernels = &counted_modes<T, wide>;
        if (taps <= counted_modes<T, lane>.capacity) kernels = &counted_modes<T, lane>;
    }
#endif
    step& modes = add_passes(steps, {&x.s}, "mode", x.s.type, {kernels, L::rank, op.windows.axes});
    return noting_lanes(modes, *kernels, has_lanes<T> ? "its windows are long, and so are sorted" : no_vectors);
}

/// Divides each window's value first, so that spreading only adds.
template <class T, class L>
step& lower_op(graph& steps, const spread_op<T, L>& op, typed<T> dy) {
    using share = accumulator_t<T>;
    static constexpr share_reducer<T> divide{};
    static constexpr shares_sum_reducer<T> add{};
    step* shares = &dy.s;
    if (op.mean) {
        const reducer_kernels& kernels = kernels_of<typename algebras_for<share_reducer<T>>::widest>;
        shares = &add_passes(steps, {shares}, "shares", element_type_of<share>,
                             {&kernels, L::rank, op.windows.axes, direction::counted, op.count_padding}, &divide);
    } else {
        shares = &host::add_cast<share, T>(steps, dy.s);
    }
    const reducer_kernels& kernels = kernels_of<typename algebras_for<shares_sum_reducer<T>>::widest>;
    step& spread =
        add_passes(steps, {shares}, "spread", dy.s.type, {&kernels, L::rank, op.windows.axes, direction::spread}, &add);
    return noting_lanes(spread, kernels);
}

/// Gathering costs a vector for each window that covers a position; scattering, an element for each window.
inline bool gathering_pays(std::size_t rank, const axis_geometry* windows, index_t lanes) {
    index_t inner = 1;
    index_t taps = 1;
    for (std::size_t axis = rank; axis-- > 0 && !windows[axis].pools();) inner *= windows[axis].input;
    for (std::size_t axis = 0; axis < rank; ++axis) {
        // The tap numbers of uneven bins form no progression.
        if (windows[axis].adaptive) return false;
        taps *= windows[axis].size;
    }
    return inner >= lanes && taps <= 2 * lanes;
}

template <class T, class L, bool Overwrite, class Tap>
step& lower_op(graph& steps, const route_op<T, L, Overwrite>& op, typed<Tap> taps, typed<T> dy) {
    using sum = typename route_op<T, L, Overwrite>::accumulator;
#ifdef POOLX_DETAIL_LANES
    if constexpr (float_lanes<T> && !Overwrite && sizeof(Tap) <= sizeof(sum)) {
        if (gathering_pays(L::rank, op.windows.axes, lanes_of<sum>)) {
            return add_passes(
                steps, {&dy.s, &taps.s}, "gather", dy.s.type,
                {&selection_kernels<T, routing_fold<T, Tap>>, L::rank, op.windows.axes, direction::spread});
        }
    }
#endif
    step& sums = steps.add<scatter_step>({&taps.s, &dy.s}, element_type_of<sum>, L::rank, op.windows.axes,
                                         scatter<route_op<T, plain<1>, Overwrite>, Tap>, host::make_zero<sum>(steps));
    return host::add_cast<T, sum>(steps, sums);
}

template <class T, class L, class Tap>
step& lower_op(graph& steps, const pick_op<T, L>& op, typed<Tap> taps, typed<T> v) {
    return steps.add<pick_step>({&taps.s, &v.s}, v.s.type, L::rank, op.windows.axes, pick<T, Tap>,
                                host::make_zero<T>(steps));
}

template <class L, class Tap>
step& lower_op(graph& steps, const tap_to_index_op<L>& op, typed<Tap> taps) {
    return steps.add<position_step>({&taps.s}, element_type_of<index_t>, L::rank, op.windows.axes, locate_taps<Tap>,
                                    host::to_dims(detail::spatial_strides<L>(op.windows.input()), 0));
}

template <class L, class Index>
step& lower_op(graph& steps, const index_to_tap_op<L>& op, typed<Index> indices) {
    for (const axis_geometry& g : op.windows.axes) {
        if (g.span() > g.input)
            return steps.add<element_step<index_to_tap_op<L>, Index>>({&indices.s}, "taps of positions",
                                                                      "its windows span more than the input", op);
    }
    return steps.add<number_step>({&indices.s}, element_type_of<std::uint64_t>, L::rank, op.windows.axes,
                                  number_positions<Index>,
                                  host::to_dims(detail::spatial_strides<L>(op.windows.input()), 0));
}

template <class T, class L>
step& lower_op(graph& steps, const ties_op<T, L>& op, typed<T> x, typed<T> maxima, typed<T> dy) {
#ifdef POOLX_DETAIL_LANES
    if constexpr (float_lanes<T>) {
        return add_passes(steps, {&dy.s, &maxima.s, &x.s}, "ties", x.s.type,
                          {&selection_kernels<T, tying_fold<T>>, L::rank, op.windows.axes, direction::spread},
                          &op.tolerance);
    } else
#endif
        return steps.add<element_step<ties_op<T, L>, T, T, T>>({&x.s, &maxima.s, &dy.s}, "ties", no_vectors, op);
}

template <class T, class L>
step& lower_op(graph& steps, const tied_sum_op<T, L>& op, typed<T> maxima, typed<T> x, typed<T> v) {
    return steps.add<element_step<tied_sum_op<T, L>, T, T, T>>({&maxima.s, &x.s, &v.s}, "sum over ties",
                                                               "it has no kernel", op);
}

template <class L, class Tap>
step& lower_op(graph& steps, const surviving_tap_op<L>& op, typed<Tap> taps) {
    return steps.add<element_step<surviving_tap_op<L>, Tap>>({&taps.s}, "surviving taps", "it has no kernel", op);
}

template <class E>
step& lower(graph& steps, const E& e);

/// Lowers the nodes that a chain loads, in its order.
template <class T, class E>
void lower_sources(graph& steps, const chain_source<T>& /*link*/, const E& e, step**& next) {
    *next++ = &host::lower(steps, e);
}

template <class F, class T, class... Link, class E>
void lower_sources(graph& steps, const chain_link<F, T, Link...>& link, const E& e, step**& next) {
    detail::for_each_operand(e, [&](auto i) {
        host::lower_sources(steps, detail::get<i()>(link.links), detail::get<i()>(e.operands), next);
    });
    if constexpr (is_bias<typename E::op_type>)
        next[-1] = &host::add_per_channel<layout_of<E>>(steps, *next[-1], e.shape());
}

template <class Chain, class... From>
step& add_chain(graph& steps, const Chain& chain, step* const* operands, sources<From...> /*types*/) {
    return [&]<std::size_t... I>(std::index_sequence<I...>) -> step& {
        return host::add_map<value_of<Chain>>(steps, "chain of maps", chain, typed<From>{*operands[I]}...);
    }(std::index_sequence_for<From...>{});
}

template <class E>
step& lower_anew(graph& steps, const E& e) {
    if constexpr (!node<E>) {
        return steps.add<tensor_step>({}, element_type_of<value_of<E>>, rank_of<E>, host::to_dims(e.shape(), 1),
                                      e.data(), host::to_dims(e.strides(), 0));
    } else if constexpr (lane_node<E>) {
        using chain_type = decltype(host::chain_of(e));
        const chain_type& chain = steps.memory.make<chain_type>(host::chain_of(e));
        step* operands[chain_type::inputs::count];
        step** next = operands;
        host::lower_sources(steps, chain, e, next);
        return host::add_chain(steps, chain, operands, typename chain_type::inputs{});
    } else {
        return [&]<std::size_t... I>(std::index_sequence<I...>) -> step& {
            // Braces fix the order in which the operands are numbered.
            [[maybe_unused]] step* const operands[]{&host::lower(steps, detail::get<I>(e.operands))..., nullptr};
            return host::lower_op(steps, e.op, typed<value_of<decltype(detail::get<I>(e.operands))>>{*operands[I]}...);
        }(std::make_index_sequence<E::arity>{});
    }
}

/// The steps refer to e, which must outlive them. Equal sub-expressions share one step.
template <class E>
step& lower(graph& steps, const E& e) {
    for (const graph::origin* known = steps.origins; known != nullptr; known = known->next) {
        if (known->type == &type_tag<E> &&
            detail::same_operand(*static_cast<const E*>(known->node), e) == sameness::same)
            return known->made;
    }
    step& made = host::lower_anew(steps, e);
    steps.origins = &steps.memory.make<graph::origin>(graph::origin{steps.origins, &type_tag<E>, &e, made});
    return made;
}

} // namespace poolx::detail::inline POOLX_DETAIL_BUILD::host
