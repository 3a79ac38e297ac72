// Runs a pipeline: each stored step and then the root, each as tiles on the executor's threads.
#pragma once

#include <poolx/cpu/engine/frame.hpp>
#include <poolx/cpu/engine/sharing.hpp>
#include <poolx/cpu/engine/tasks.hpp>

namespace poolx::detail::host::inline POOLX_DETAIL_ENGINE {

POOLX_DETAIL_BOOKKEEPING inline void prefetch_box(traffic& shared, const step& s, const region& part,
                                                  const cells& first) {
    loop_nest nest;
    for (std::size_t axis = s.rank; axis-- > 0;) {
        if (first.strides[axis] != 0) nest.add(part.extents[axis], {0, first.strides[axis] * s.type.size, 0});
    }
    nest.simplify();
    const index_t bytes = nest.remove_row({0, s.type.size, 0}) * s.type.size;
    if (bytes < prefetcher::piece) return;
    odometer turns(nest.loops, nest.depth);
    do {
        shared.add(first.first + turns.at.target, bytes);
    } while (turns.next());
}

/// A box of one step, made in tiles.
struct tiled_box {
    step_list steps;
    const step& root;
    region all;
    cells target;
    grid tiles;
    bool prefetches;
    bool streamed;

    [[gnu::noinline]] void work(task_cursor tasks) const {
        frame worker(steps, root);
        // Even a worker that finds no task left is ready for the next call.
        worker.memory.leave_local(768 * 1024);
        worker.plans.store.get_ready();
        if (streamed)
            worker.shared.stream_to(target.first, root.size_of(all) * root.type.size, chosen_byte_kernels().fence);
        region* parts = worker.memory.list<region>(static_cast<index_t>(root.number + 1));
        region* next = worker.memory.list<region>(static_cast<index_t>(root.number + 1));
        for (bool has_parts = false; tasks.has_next(); std::swap(parts, next)) {
            const index_t task = tasks.take();
            if (!has_parts) find_parts(steps, root, tiles[task], parts);
            has_parts = worker.shared.start_queue() && prefetches && tasks.has_next();
            if (has_parts) {
                find_parts(steps, root, tiles[tasks.next()], next);
                prefetch(worker.shared, next);
            }
            worker.shared.start_tile();
            worker.make(parts, root.from(target, all.origin, parts[root.number].origin));
        }
    }

    POOLX_DETAIL_BOOKKEEPING void prefetch(traffic& shared, const region* parts) const {
        for (std::size_t number = 0; number <= root.number; ++number) {
            const step& s = *steps[number];
            if (is_needed(parts[number]) && s.in_memory())
                prefetch_box(shared, s, parts[number], s.from(s.memory, s.memory_origin, parts[number].origin));
        }
        // Lines that are written as usual are read first.
        if (!std::exchange(shared.has_streamed, false))
            prefetch_box(shared, root, parts[root.number], root.from(target, all.origin, parts[root.number].origin));
    }
};

[[gnu::noinline]] inline void run_tiles(const pipeline& steps, const step& root, const region& all, const cells& target,
                                        const tiling& plan, region* parts, const cpu& executor) {
    if (plan.tiles.size() == 1) {
        find_parts(steps.all(), root, all, parts);
        return frame(steps.all(), root).make(parts, target);
    }
    const grid& tiles = plan.tiles;
    const index_t size = root.size_of(all);
    const double bytes = plan.outside * static_cast<double>(tiles.size());
    const tiled_box& made = steps.memory.make<tiled_box>(
        tiled_box{steps.all(), root, all, target, tiles,
                  bytes > this_machine().cached() && plan.outside < this_machine().prefetched_tile(),
                  chosen_byte_kernels().fence != nullptr && root.type.assign == nullptr &&
                      this_machine().evicts(static_cast<double>(size * root.type.size), bytes) &&
                      contiguous_length(root.rank, all.extents, target.strides) == size});
    const auto work = [](const void* context, task_cursor tasks) {
        static_cast<const tiled_box*>(context)->work(tasks);
    };
    run_workers(executor, {work, &made, tiles.size(), steps.memory.local_begin(), steps.memory.local_used()},
                plan.work);
}

/// Makes a non-empty box of a step by `run_step(step, box, target)`, after the stored steps that find room. Stops at
/// the first for which that gives false.
template <class RunStep>
POOLX_DETAIL_BOOKKEEPING bool run_pipeline(const pipeline& steps, const step& root, const region& all,
                                           const cells& target, index_t room, const RunStep& run_step) {
    region* needed = nullptr;
    for (std::size_t number = 0; number < root.number; ++number) {
        step& s = steps[number];
        if (!s.stored) continue;
        if (needed == nullptr) find_parts(steps.all(), root, all, needed = steps.new_parts(), &step::reads);
        const region& part = needed[number];
        if (!is_needed(part) || (s.size_of(part) * s.type.size > room && s.second_result.first == nullptr)) continue;
        room -= s.size_of(part) * s.type.size;
        const cells kept{steps.memory.elements(s.type, s.size_of(part)), row_major_strides(s.rank, part.extents), true};
        if (!run_step(s, part, kept)) return false;
        s.memory = kept;
        s.memory_origin = part.origin;
    }
    return run_step(root, all, target);
}

inline index_t workspace_of(const cpu& executor) {
    constexpr std::size_t plenty = std::size_t{1} << 62;
    return static_cast<index_t>(executor.workspace_bytes < plenty ? executor.workspace_bytes : plenty);
}

inline void run_whole(const pipeline& steps, const step& root, const region& all, const cells& target,
                      const cpu& executor) {
    run_pipeline(steps, root, all, target, workspace_of(executor),
                 [&](const step& s, const region& part, const cells& place) {
                     region* parts = steps.new_parts();
                     run_tiles(steps, s, part, place, choose_tiling(steps, s, part, parts, executor), parts, executor);
                     return true;
                 });
}

} // namespace poolx::detail::host::inline POOLX_DETAIL_ENGINE
