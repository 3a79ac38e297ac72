// Long windows that hardly overlap, such as global pools and sums over a batch. See reduce_plan.hpp.
#pragma once

#include <poolx/cuda/folds/fold.hpp>
#include <poolx/cuda/plan/reduce_plan.hpp>

namespace poolx::detail::gpu {

/// The state of a part, which a border may leave without a tap.
template <class State, int N>
struct partial {
    packet<State, N> states;
    bool has_taps;

    template <class Fold>
    POOLX_DETAIL_DEVICE void append(const Fold& fold, const packet<State, N>& later) {
        if constexpr (requires { typename Fold::function; }) {
            states = has_taps ? gpu::map_lanes<State>(typename Fold::function{}, states, later) : later;
        } else {
            states = has_taps ? gpu::each_lane([&](const State& a, const State& b) { return fold.merge(a, b); }, states,
                                               later)
                              : later;
        }
        has_taps = true;
    }
};

/// Merges a block's parts. make(target, part) gives one, and deliver(target, group, partial) takes what they come to.
template <class Partial, class Block, class Fold, class Make, class Deliver>
POOLX_DETAIL_DEVICE void merge_parts(const Block& block, const teams& threads, const Fold& fold, const Make& make,
                                     const Deliver& deliver) {
    constexpr int fan_in = 8;
    Partial* const slots = block.template shared<Partial>();
    const int width = threads.block_targets.value();
    const int parts = threads.block_parts.value();
    const int group = threads.groups.remainder(block.index());
    const int first_target = threads.groups.quotient(block.index()) * width;
    block.each([&](int thread) {
        const int part =
            threads.parts_are_adjacent ? threads.block_parts.remainder(thread) : threads.block_targets.quotient(thread);
        const int target =
            threads.parts_are_adjacent ? threads.block_parts.quotient(thread) : threads.block_targets.remainder(thread);
        slots[part * width + target] =
            first_target + target < threads.targets ? make(first_target + target, group * parts + part) : Partial{};
    });
    POOLX_DETAIL_DEVICE_UNROLL(1)
    for (int apart = 1;; apart *= fan_in) {
        const bool is_last = apart * fan_in >= parts;
        block.each([&](int thread) {
            const int first = threads.block_targets.quotient(thread) * apart * fan_in;
            const int target = threads.block_targets.remainder(thread);
            if (first >= parts || first_target + target >= threads.targets) return;
            Partial all = slots[first * width + target];
            POOLX_DETAIL_DEVICE_UNROLL(1)
            for (int part = first + apart; part < least(first + apart * fan_in, parts); part += apart) {
                const Partial& later = slots[part * width + target];
                if (later.has_taps) all.append(fold, later.states);
            }
            if (is_last) return deliver(first_target + target, group, all);
            slots[first * width + target] = all;
        });
        if (is_last) return;
    }
}

/// A target has N lanes. With one, the taps along the last axis may come in packets instead.
template <int N, class Fold, class Source, class Sink, std::size_t R>
struct reduce_kernel {
    static constexpr const char* name = N > 1 ? "reduce packets" : "reduce";
    static constexpr int line_lanes = N > 1 || !Fold::commutative ? 1 : lanes_of<value_of<Source>>;
    using part_state = partial<typename Fold::state, N>;

    Fold fold;
    Source source;
    Sink sink;
    reduce_plan<R> plan;
    /// For each group, a total for each target. Null if the results go to the sink.
    partial<typename Fold::total, 1>* totals;

    template <class Block>
    POOLX_DETAIL_DEVICE void operator()(const Block& block) const {
        gpu::merge_parts<part_state>(
            block, plan.threads, fold, [&](int target, int part) { return fold_part(window_of(target), part); },
            [&](int target, int group, const part_state& all) { deliver(target, group, all); });
    }

private:
    POOLX_DETAIL_DEVICE point<R> window_of(int target) const {
        point<R> window = plan.targets(target);
        window[R - 1] *= N;
        return window;
    }

    POOLX_DETAIL_DEVICE part_state fold_part(const point<R>& window, int part) const {
        part_state all{};
        if (part >= plan.parts.size()) return all;
        auto taps = gpu::sources_of<false>(plan.windows, window);
        const bool has_line_packets = line_lanes > 1 && plan.line_lanes > 1;
        if (has_line_packets)
            taps.along[R - 1] = {taps.along[R - 1].first, taps.along[R - 1].count / line_lanes, line_lanes};
        const point<R> which = plan.parts(part);
        POOLX_DETAIL_DEVICE_UNROLL()
        for (unsigned a = 0; a < R; ++a) taps.along[a] = plan.cuts[a].part_of(taps.along[a], which[a]);
        if (taps.is_empty()) return all;
        const run line = taps.pick(plan.line_axis);
        taps.for_each_line(plan.line_axis, [&](const point<R>& start) {
            if constexpr (line_lanes > 1) {
                if (has_line_packets) return add_line<line_lanes>(all, window, start, line);
            }
            add_line<N>(all, window, start, line);
        });
        return all;
    }

    /// Several loads are under way at once. Those past the end read the last tap again.
    template <int Lanes>
    POOLX_DETAIL_DEVICE void add_line(part_state& all, const point<R>& window, const point<R>& start,
                                      const run& line) const {
        constexpr int ahead = sizeof(typename Fold::state) * Lanes > 32 || (Lanes > 1 && is_costly<Source>) ? 2 : 4;
        const unsigned axis = plan.line_axis;
        const index_t first_tap = gpu::tap_across<false>(plan.windows, window, start, axis);
        POOLX_DETAIL_DEVICE_UNROLL(1)
        for (int done = 0; done < line.count; done += ahead) {
            cells<R, ahead> at{start.with(axis, 0), axis, {}};
            POOLX_DETAIL_DEVICE_UNROLL()
            for (int m = 0; m < ahead; ++m) at.along[m] = line.first + least(done + m, line.count - 1) * line.step;
            const auto more = gpu::lift_lanes(fold, source.template read<Lanes>(at), 0);
            const auto state_at = [&](int m) {
                const int place = plan.windows[axis].template tap_between<false>(window.pick(axis), at.along[m]);
                return gpu::open_lanes(fold, gpu::lanes_from<Lanes>(more, m * Lanes),
                                       tap{first_tap + place * plan.windows[axis].tap_step});
            };
            partial<typename Fold::state, Lanes> batch{state_at(0), true};
            POOLX_DETAIL_DEVICE_UNROLL()
            for (int m = 1; m < ahead; ++m) {
                if (Fold::idempotent || done + m < line.count) batch.append(fold, state_at(m));
            }
            POOLX_DETAIL_DEVICE_UNROLL()
            for (int l = 0; l < Lanes; l += N) all.append(fold, gpu::lanes_from<N>(batch.states, l));
        }
    }

    POOLX_DETAIL_DEVICE void deliver(int target, int group, const part_state& all) const {
        if (totals == nullptr) {
            const point<R> window = window_of(target);
            return gpu::write_at(sink, window,
                                 gpu::finish_lanes(fold, all.states, plan.windows.count_across(window, R)));
        }
        POOLX_DETAIL_DEVICE_UNROLL()
        for (int l = 0; l < N; ++l) {
            totals[(group * plan.threads.targets + target) * N + l] = {
                {{static_cast<typename Fold::total>(all.states.lane[l])}}, all.has_taps};
        }
    }
};

/// Merges the totals that blocks, or launches on pieces of the windows, have left for each target.
template <class Fold, class Sink, std::size_t R>
struct totals_kernel {
    static constexpr const char* name = "merge totals";
    using total = partial<typename Fold::total, 1>;

    Fold fold;
    const total* totals;
    int totals_per_target;
    /// How many of them a thread takes.
    int share;
    teams threads;
    /// Null if the results go to the sink.
    total* merged;
    Sink sink;
    /// For their counts.
    local_windows<R> windows;
    grid<R> targets;

    template <class Block>
    POOLX_DETAIL_DEVICE void operator()(const Block& block) const {
        const auto make = [&](int target, int part) {
            total all{};
            POOLX_DETAIL_DEVICE_UNROLL(1)
            for (int i = part * share; i < least((part + 1) * share, totals_per_target); ++i) {
                const total later = totals[i * threads.targets + target];
                if (later.has_taps) all.append(fold, later.states);
            }
            return all;
        };
        gpu::merge_parts<total>(block, threads, fold, make, [&](int target, int /*group*/, const total& all) {
            if (merged != nullptr) {
                merged[target] = all;
            } else {
                const point<R> window = targets(target);
                gpu::write_at(sink, window, gpu::finish_lanes(fold, all.states, windows.count_across(window, R)));
            }
        });
    }
};

} // namespace poolx::detail::gpu
