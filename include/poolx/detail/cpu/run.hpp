// The CPU back end's entry points: tile the result, and give each worker an evaluator.
#pragma once

#ifndef POOLX_TILE
#define POOLX_TILE 128
#endif
#ifndef POOLX_GATHER
#define POOLX_GATHER 0
#endif
#ifndef POOLX_AHEAD
#define POOLX_AHEAD true
#endif

#include <poolx/detail/cpu/map_evaluators.hpp>
#include <poolx/detail/cpu/mode_evaluator.hpp>
#include <poolx/detail/cpu/pool_evaluators.hpp>
#include <poolx/detail/cpu/remap_evaluators.hpp>
#include <poolx/detail/cpu/route_evaluators.hpp>
#include <poolx/detail/cpu/tiling.hpp>

namespace poolx::detail::inline POOLX_DETAIL_BUILD {
namespace host {

/// A destination. Tiles are written in place, unless its strides would starve the vectors.
template <class T, class L>
class writer {
public:
    explicit writer(const tensor_view<T, L>& view)
        : all_{view.data(), view.strides()}, in_place_(host::has_long_rows(view.shape(), view.strides())) {}

    block<T, L::rank> open(const box<L::rank>& part) {
        return in_place_ ? all_.from(part.origin) : scratch_.dense(part.extents);
    }

    void close(const box<L::rank>& part, prefetcher& ahead) {
        if (!in_place_) host::copy_block(part.extents, open(part), all_.from(part.origin), ahead);
    }

private:
    block<T, L::rank> all_;
    bool in_place_;
    scratch<T> scratch_;
};

template <class E, class... Destination>
void evaluate(const E& e, const cpu& executor, const Destination&... destinations) {
    if (executor.threads < 0) detail::fail("cpu", "threads is ", executor.threads, " but must be 0 or more");
    if (e.size() == 0) return;
    const auto plan = host::tiling_for(e);
    const grid tiles(e.shape(), plan.extents);
    // With few tiles, a long reduction makes better use of the threads on its own.
    const bool few_tiles = plan.each.has_chunked_node && tiles.size() < 2 * index_t{host::thread_limit(executor)};
    const int workers = few_tiles ? 1 : host::workers_for(executor, tiles.size(), plan.work);
    const bool from_memory = POOLX_AHEAD && plan.work > 4096 * kibibyte;
    host::run_workers(executor, workers, tiles.size(), [&](task_queue& queue) {
        worker owner;
        if (workers == 1) owner.idle_threads = &executor;
        evaluator<E> root(e, owner);
        [&](auto&&... writers) {
            for (index_t tile = 0, end = 0; tile < end || queue.take(tile, end); ++tile) {
                owner.ahead.start_tile();
                if (from_memory && tile + 1 < end) host::prefetch_inputs(owner.ahead, e, tiles[tile + 1]);
                const box_of<E> part = tiles[tile];
                root.fill(part, writers.open(part)...);
                (writers.close(part, owner.ahead), ...);
            }
        }(writer(destinations)...);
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
