// Defines what pipeline.hpp declares. With headers alone each file has these; the compiled target has them once.
#pragma once

#include <poolx/cpu/engine/bins_step.hpp>
#include <poolx/cpu/engine/block_step.hpp>
#include <poolx/cpu/engine/callback_step.hpp>
#include <poolx/cpu/engine/concat_step.hpp>
#include <poolx/cpu/engine/describe.hpp>
#include <poolx/cpu/engine/extension_step.hpp>
#include <poolx/cpu/engine/follow_steps.hpp>
#include <poolx/cpu/engine/global_step.hpp>
#include <poolx/cpu/engine/map_step.hpp>
#include <poolx/cpu/engine/masked_step.hpp>
#include <poolx/cpu/engine/packed_step.hpp>
#include <poolx/cpu/engine/plane_slide_step.hpp>
#include <poolx/cpu/engine/quantile_step.hpp>
#include <poolx/cpu/engine/resample_step.hpp>
#include <poolx/cpu/engine/rescuer.hpp>
#include <poolx/cpu/engine/row_slide_step.hpp>

// NOLINTBEGIN(misc-definitions-in-headers): see above
namespace poolx::detail::host::inline POOLX_DETAIL_ENGINE {

/// For steps whose results depend on the order of a window's taps.
inline void require_tap_order(pipeline& steps, std::size_t rank, const axis_geometry* windows) {
    steps.needs_named_order = steps.needs_named_order || !steps.order.keeps_taps(rank, windows);
}

inline pool_call sorted(pipeline& steps, std::size_t rank, pool_call call, const reducer_traits& traits) {
    if (!steps.order.moves(rank)) return call;
    if (call.takes_taps_in_order || !traits.commutative || (traits.numbered && !traits.weighted))
        require_tap_order(steps, rank, call.windows);
    if (traits.weighted) {
        weighting& terms = steps.memory.make<weighting>(*static_cast<const weighting*>(call.op));
        index_t firsts[most_axes + 1]{};
        for (std::size_t name = 0; name < rank; ++name)
            firsts[name + 1] = weight_places(call.windows[name], firsts[name]).end();
        double* const table = steps.memory.list<double>(firsts[rank]);
        double* next = table;
        for (std::size_t axis = 0; axis < rank; ++axis) {
            const std::size_t name = steps.order.name_of(rank, axis);
            for (index_t i = firsts[name]; i < firsts[name + 1]; ++i)
                *next++ = terms.table[static_cast<std::size_t>(i)];
        }
        terms.table = {table, next};
        call.op = &terms;
    }
    if (!call.mask.empty() && !steps.order.keeps_taps(rank, call.windows)) {
        const dims sizes = widened_geometry(rank, call.windows).sizes();
        const dims strides = steps.order.sorted(rank, row_major_strides(rank, sizes));
        const std::span<double> mask = steps.memory.array<double>(call.mask.size());
        dims tap;
        for (double& entry : mask) {
            entry = call.mask[static_cast<std::size_t>(detail::dot(tap, strides))];
            detail::advance(tap, steps.order.sorted(rank, sizes), rank);
        }
        call.mask = mask;
    }
    call.windows = steps.order.sorted(rank, call.windows, steps.memory);
    return call;
}

inline follow_terms sorted(pipeline& steps, std::size_t rank, const follow_terms& terms) {
    require_tap_order(steps, rank, terms.windows);
    return {terms.result, steps.order.sorted(rank, terms.windows, steps.memory), terms.kernel};
}

POOLX_DETAIL_ENTRY void run(arena& home, node_list order, node* values, const cpu& executor) {
    cpu_runner runner(executor, order);
    scheduler(home, runner).run(order, values, workspace_of(executor));
}

POOLX_DETAIL_ENTRY void run_alone(step& lower(pipeline&, const void* e), const void* e, const region& part,
                                  const cells& target, const cpu& executor) {
    pipeline steps;
    run_whole(steps, lower(steps, e), part, target, executor);
}

POOLX_DETAIL_ENTRY void explain(arena& home, node_list order, const cpu& executor, std::string& text) {
    describer runner(text, executor, order);
    scheduler(home, runner).run(order, nullptr, workspace_of(executor));
}

POOLX_DETAIL_ENTRY void* take_bytes(pipeline& steps, index_t bytes, index_t alignment) {
    return steps.memory.take(bytes, alignment);
}

POOLX_DETAIL_ENTRY std::byte* take_elements(pipeline& steps, const element_type& type, index_t count) {
    return steps.memory.elements(type, count);
}

POOLX_DETAIL_ENTRY step& add_tensor(pipeline& steps, const element_type& type, std::size_t rank, const dims& extents,
                                    const void* first, const dims& strides) {
    return steps.add<tensor_step>({}, type, rank, steps.order.sorted(rank, extents), first,
                                  steps.order.sorted(rank, strides));
}

POOLX_DETAIL_ENTRY const void* first_of_tensor(const step& s) { return s.memory.first; }

POOLX_DETAIL_ENTRY step& add_reindex(pipeline& steps, const reindex_call& how, step& x) {
    const axis_order& order = steps.order;
    dims follows = order.sorted(x.rank, how.follows);
    for (std::size_t axis = 0; axis < x.rank && order.moves(how.rank); ++axis) {
        if (follows[axis] != no_axis)
            follows[axis] = static_cast<index_t>(order.place_of(how.rank, static_cast<std::size_t>(follows[axis])));
    }
    return steps.add<reindex_step>(
        {&x},
        reindex_call{how.name, how.rank, order.sorted(how.rank, how.extents), follows, order.sorted(x.rank, how.shift)},
        x.type);
}

POOLX_DETAIL_ENTRY step& add_extension(pipeline& steps, const extended_axis* axes, std::byte* filling, step& x) {
    return steps.add<extension_step>({&x}, x.type, x.rank, steps.order.sorted(x.rank, axes, steps.memory), filling);
}

POOLX_DETAIL_ENTRY step& add_blocks(pipeline& steps, const block_move& how, step& x) {
    return steps.add<block_step>({&x}, how, steps.order, x.type, x.rank);
}

POOLX_DETAIL_ENTRY step& add_concatenation(pipeline& steps, std::size_t axis, step* const* operands,
                                           std::size_t count) {
    return steps.link(
        steps.memory.make<concat_step>(steps.order.place_of(operands[0]->rank, axis), operands, count, steps.memory),
        operands, count);
}

/// The innermost axis is the dearest, so it is taken where the others are at their shortest.
POOLX_DETAIL_ENTRY step& add_resize(pipeline& steps, const resampled_axis* named, combining how,
                                    const resampling_kernels& kernels, step& x) {
    const resampled_axis* const axes = steps.order.sorted(x.rank, named, steps.memory);
    std::size_t inner = x.rank - 1;
    while (inner > 0 && axes[inner].is_untouched()) --inner;
    if (auto& all = steps.memory.make<resample_step>(axes[inner], inner, how, kernels, x); all.try_picking_rows(axes)) {
        step* const operand = &x;
        return steps.link(all, &operand, 1);
    }
    step* last = &x;
    for (std::size_t turn = 0; turn < 2 * x.rank; ++turn) {
        const std::size_t axis = turn < x.rank ? turn : 2 * x.rank - 1 - turn;
        const bool shrinks = (axes[axis].output < axes[axis].input) != (how == combining::sum);
        if (!axes[axis].is_untouched() && shrinks == (turn < x.rank))
            last = &steps.add<resample_step>({last}, axes[axis], axis, how, kernels, *last);
    }
    return last != &x ? *last
                      : steps.add<reindex_step>(
                            {&x}, reindex_call{"resize", x.rank, x.extents, {0, 1, 2, 3, 4, 5, 6, 7}}, x.type);
}

POOLX_DETAIL_ENTRY step& add_map(pipeline& steps, const map_call& call, step* const* operands, std::size_t count) {
    return steps.link(steps.memory.make<map_step>(call, *operands[0]), operands, count);
}

POOLX_DETAIL_ENTRY step& add_reduction(pipeline& steps, const pool_call& named, const reduction_kernels& kernels,
                                       step& x) {
    const pool_call call = sorted(steps, x.rank, named, kernels.widest.traits);
    if (!call.mask.empty()) {
        const reducer_kernels& fitting =
            std::ssize(call.mask) <= kernels.fastest.capacity ? kernels.fastest : kernels.widest;
        return steps.add<masked_step>({&x}, call, fitting, kernels.result, x.rank, steps.memory);
    }
    const auto again = [&kernels](pipeline& others, const pool_call& packed, step* const* operands) -> step& {
        return add_reduction(others, packed, kernels, *operands[0]);
    };
    if (step* packed = try_packed(steps, {call, kernels.result}, {&x}, again)) return *packed;
    index_t counted = 1;
    // A packed patch may start anywhere, even along an axis of one tap.
    bool is_shifted = false;
    for (const axis_geometry* g = call.windows; g != call.windows + x.rank; ++g) {
        counted *= call.count_padding ? g->size : lesser(g->size, g->input);
        is_shifted = is_shifted || (!g->pools() && (g->before != 0 || g->input != g->output));
    }
    if (counted <= kernels.fastest.capacity && kernels.fastest.folds != nullptr && x.in_place == nullptr &&
        !is_shifted) {
        for (const auto try_adding : {global_step::try_adding, row_slide_step::try_adding, plane_slide_step::try_adding,
                                      bins_step::try_adding}) {
            if (step* in_one_pass = try_adding(steps, call, kernels.fastest, kernels.result, x)) return *in_one_pass;
        }
    }
    const chunking chunks = choose_chunks(x.rank, call.windows, 8, counted > kernels.widest.capacity);
    if (chunks.count == 0)
        return add_passes(steps, named, counted <= kernels.fastest.capacity ? kernels.fastest : kernels.widest,
                          kernels.result, {&x});
    step& states = steps.add<pool_step>({&x}, call, kernels.chunked, kernels.chunk, x.rank, steps.plans.store, chunks);
    states.stored = true;
    return steps.add<total_step>({&states}, call, kernels, x.rank, chunks);
}

/// Long windows are cut into chunks as those of a pool are. Each chunk's value goes into an array of its own.
POOLX_DETAIL_ENTRY step& add_winners(pipeline& steps, const pool_call& named, const winner_kernels& kernels, step& x) {
    const pool_call call = sorted(steps, x.rank, named, kernels.widest.traits);
    const auto again = [&kernels](pipeline& others, const pool_call& packed, step* const* operands) -> step& {
        return add_winners(others, packed, kernels, *operands[0]);
    };
    if (step* packed = try_packed(steps, {call, kernels.tap}, {&x}, again)) return *packed;
    const bool fits = widened_geometry(x.rank, call.windows).tap_count() <= kernels.fastest.capacity;
    const chunking chunks = choose_chunks(x.rank, call.windows, 2, false);
    step& winners = steps.add<pool_step>({&x}, call, fits ? kernels.fastest : kernels.widest, kernels.tap, x.rank,
                                         steps.plans.store, chunks);
    if (!fits) winners.why_one_at_a_time = "its tap numbers are too large for lanes";
    if (chunks.count == 0) return winners;
    winners.stored = true;
    winners.second_result = {steps.memory.elements(x.type, product(winners.extents, 0, x.rank)),
                             row_major_strides(x.rank, winners.extents)};
    winners.second_size = x.type.size;
    return steps.add<chunk_winner_step>({&winners}, kernels, x.rank, call.windows, chunks);
}

POOLX_DETAIL_ENTRY step& add_ranking(pipeline& steps, const pool_call& call, const ranking_kernels& kernels, step& x) {
    const reducer_kernels* const* chosen = kernels.by_capacity;
    while ((*chosen)->capacity < taps_inside(x.rank, call.windows)) ++chosen;
    if (kernels.format.is_known) {
        index_t taps = taps_inside(x.rank, call.windows);
        if (!call.mask.empty()) taps = lesser(taps, std::count(call.mask.begin(), call.mask.end(), 1.0));
        const double in_lanes =
            cycles_in_lanes(taps, *static_cast<const quantile_rule*>(call.op), x.type.size, (*chosen)->traits.lanes);
        // No sliding is faster than that.
        if (in_lanes > 30) {
            auto& sliding =
                steps.memory.make<quantile_step>(sorted(steps, x.rank, call, (*chosen)->traits), kernels.format, x);
            step* const operand = &x;
            if (sliding.cycles < in_lanes) return steps.link(sliding, &operand, 1);
        }
    }
    step& added = add_passes(steps, call, **chosen, x.type, {&x});
    if (chosen != kernels.by_capacity && added.why_one_at_a_time != nullptr)
        added.why_one_at_a_time = "its windows are long, and so are sorted";
    return added;
}

POOLX_DETAIL_ENTRY step& add_passes(pipeline& steps, const pool_call& call, const reducer_kernels& kernels,
                                    const element_type& result, std::initializer_list<step*> operands) {
    const auto add = [&kernels, &result, count = operands.size()](pipeline& to, const pool_call& how,
                                                                  step* const* x) -> step& {
        return to.link(to.memory.make<pool_step>(how, kernels, result, x[0]->rank, to.plans.store, chunking{}), x,
                       count);
    };
    return add_maybe_packed(
        steps, {sorted(steps, operands.begin()[0]->rank, call, kernels.traits), result, kernels.traits.weighted},
        operands, add);
}

/// Gathering costs a vector for each window that covers a position; scattering, an element for each window, and the
/// clearing and copying of the cells that its stride spans.
POOLX_DETAIL_ENTRY bool gathering_pays(pipeline& steps, std::size_t rank, const axis_geometry* named, index_t lanes) {
    const axis_geometry* windows = steps.order.sorted(rank, named, steps.memory);
    index_t inner = 1;
    index_t taps = 1;
    index_t cells = 1;
    for (std::size_t axis = rank; axis-- > 0 && !windows[axis].pools();) inner *= windows[axis].input;
    for (std::size_t axis = 0; axis < rank; ++axis) {
        // The tap numbers of uneven bins form no progression.
        if (windows[axis].adaptive) return false;
        taps *= windows[axis].size;
        cells *= lesser(windows[axis].stride, windows[axis].size);
    }
    // Gathering writes each of those cells in a sweep of its own, and many lose the order of memory.
    return inner >= lanes && taps <= 2 * lanes + (cells <= 9 ? 4 * (cells - 1) : 0);
}

POOLX_DETAIL_ENTRY step& add_scatter(pipeline& steps, const follow_terms& terms, std::byte* zero, step& taps,
                                     step& values) {
    const auto add = [terms, zero](pipeline& to, const pool_call& how, step* const* x) -> step& {
        return to.add<scatter_step>({x[0], x[1]}, follow_terms{terms.result, how.windows, terms.kernel}, x[0]->rank,
                                    zero);
    };
    return add_maybe_packed(
        steps, {{"scatter", sorted(steps, taps.rank, terms).windows, nullptr, false, direction::spread}, terms.result},
        {&taps, &values}, add);
}

POOLX_DETAIL_ENTRY step& add_pick(pipeline& steps, const follow_terms& terms, std::byte* zero, step& taps,
                                  step& values) {
    const auto add = [terms, zero](pipeline& to, const pool_call& how, step* const* x) -> step& {
        return to.add<pick_step>({x[0], x[1]}, follow_terms{terms.result, how.windows, terms.kernel}, x[0]->rank, zero);
    };
    return add_maybe_packed(
        steps,
        {{"pick", sorted(steps, taps.rank, terms).windows, nullptr, false, direction::pooled}, terms.result, false, 0},
        {&taps, &values}, add);
}

POOLX_DETAIL_ENTRY step& add_positions(pipeline& steps, const follow_terms& terms, const dims& strides, step& taps) {
    return steps.add<position_step>({&taps}, sorted(steps, taps.rank, terms), taps.rank,
                                    steps.order.sorted(taps.rank, strides));
}

POOLX_DETAIL_ENTRY step& add_tap_numbers(pipeline& steps, const follow_terms& terms, const dims& strides,
                                         step& positions) {
    return steps.add<number_step>({&positions}, sorted(steps, positions.rank, terms), positions.rank,
                                  steps.order.sorted(positions.rank, strides));
}

POOLX_DETAIL_ENTRY step& add_callback(pipeline& steps, const callback& how, std::initializer_list<step*> operands) {
    return steps.add<callback_step>(operands, how, steps.order);
}

POOLX_DETAIL_ENTRY step& with_rescue(pipeline& steps, step& fast, const rescue& how,
                                     std::initializer_list<step*> operands) {
    fast.guard = &steps.memory.make<rescuer>(steps, how, operands);
    return fast;
}

} // namespace poolx::detail::host::inline POOLX_DETAIL_ENGINE
// NOLINTEND(misc-definitions-in-headers)
