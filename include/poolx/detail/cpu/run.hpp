// The CPU back end's entry points: tile the result, and give each worker an evaluator.
#pragma once

#include <poolx/detail/cpu/fused_pooling.hpp>
#include <poolx/detail/cpu/map_evaluators.hpp>
#include <poolx/detail/cpu/mode_evaluator.hpp>
#include <poolx/detail/cpu/pool_evaluators.hpp>
#include <poolx/detail/cpu/remap_evaluators.hpp>
#include <poolx/detail/cpu/route_evaluators.hpp>
#include <poolx/detail/cpu/streaming.hpp>
#include <poolx/detail/cpu/ties_evaluator.hpp>
#include <poolx/detail/cpu/tiling.hpp>

namespace poolx::detail::inline POOLX_DETAIL_BUILD {
namespace host {

/// A smaller result may still be in the cache when it is next read.
inline constexpr index_t least_streamed_bytes = index_t{16} << 20;

/// A destination. Tiles are written in place, unless its strides would starve the vectors.
template <class T, class L>
class writer {
    static constexpr std::size_t R = L::rank;

public:
    /// `any_rows`: the kernels stream whatever the rows' alignment.
    POOLX_DETAIL_BOOKKEEPING writer(const tensor_view<T, L>& view, const shape<R>& tile, bool any_rows, traffic& memory)
        : all_{view.data(), view.strides()}, memory_(memory),
          in_place_(host::has_long_rows(view.shape(), all_.strides)) {
        constexpr auto size = static_cast<index_t>(sizeof(T));
        const bool dense = host::contiguous_length(view.shape(), all_.strides) == view.size();
        if (!can_stream || !std::is_trivially_copyable_v<T> || !dense || view.size() * size < least_streamed_bytes)
            return;
        memory.stream_to(view.data(), view.size() * size);
        streamed_ = any_rows || memory.streams_lines(view.data(), tile[R - 1] * size, view.shape()[R - 1] * size);
    }

    /// Lines that are written as usual are read first.
    void prefetch(const box<R>& part) const {
        if (!streamed_) memory_.add<T, R>(part.extents, all_.from(part.origin));
    }

    POOLX_DETAIL_BOOKKEEPING block<T, R> open(const box<R>& part) {
        return in_place_ ? all_.from(part.origin) : scratch_.dense(part.extents);
    }

    POOLX_DETAIL_BOOKKEEPING void close(const box<R>& part) {
        if (!in_place_) host::copy_block(part.extents, open(part), all_.from(part.origin), memory_);
    }

private:
    block<T, R> all_;
    traffic& memory_;
    bool in_place_;
    bool streamed_ = false;
    scratch<T> scratch_;
};

/// One worker's share of the tiles.
template <class E, class... Writer>
POOLX_DETAIL_BOOKKEEPING void fill_tiles(const E& e, const grid<rank_of<E>>& tiles, task_cursor tasks, bool from_memory,
                                         worker& owner, Writer&&... writers) {
    evaluator<E> root(e, owner);
    while (tasks.has_next()) {
        const box_of<E> part = tiles[tasks.take()];
        if (owner.ahead.start_queue() && from_memory && tasks.has_next()) {
            const box_of<E> next = tiles[tasks.next()];
            host::prefetch_inputs(owner.ahead, e, next);
            (writers.prefetch(next), ...);
        }
        owner.ahead.start_tile();
        root.fill(part, writers.open(part)...);
        (writers.close(part), ...);
    }
}

template <class E, class... Destination>
POOLX_DETAIL_BOOKKEEPING void evaluate(const E& e, const cpu& executor, const Destination&... destinations) {
    if (executor.threads < 0) detail::fail("cpu", "threads is ", executor.threads, " but must be 0 or more");
    if (e.size() == 0) return;
    const auto plan = host::tiling_for(e);
    const grid<rank_of<E>> tiles(e.shape(), plan.extents);
    // With few tiles, a long reduction makes better use of the threads on its own.
    const bool few_tiles = plan.each.has_chunked_node && tiles.size() < 2 * index_t{host::thread_limit(executor)};
    const int workers = few_tiles ? 1 : host::workers_for(executor, tiles.size(), plan.work);
    constexpr bool streams_any_rows = takes_step<E> || requires { e.op.blocks; };
    host::run_workers(executor, workers, tiles.size(), [&](task_cursor tasks) {
        worker owner;
        if (workers == 1) owner.idle_threads = &executor;
        host::fill_tiles(e, tiles, tasks, plan.work > cached_bytes, owner,
                         writer<value_of<Destination>, layout_of<Destination>>(destinations, plan.extents,
                                                                               streams_any_rows, owner.ahead)...);
    });
}

} // namespace host

template <class T, class L, class E>
void evaluate_into(const tensor_view<T, L>& destination, const E& e, const cpu& executor) {
    host::evaluate(e, executor, destination);
}

template <class T, class Tap, class L, class E>
void evaluate_with_winners(const tensor_view<T, L>& y, const tensor_view<Tap, L>& winners, const E& e,
                           const cpu& executor) {
    host::evaluate(e, executor, winners, y);
}

} // namespace poolx::detail::inline POOLX_DETAIL_BUILD
