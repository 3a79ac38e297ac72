// Windows with too many taps to hold at once, and channel sums. Each is cut into chunks whose results
// merge in the reducer's widest type. The cuts depend on the shapes alone, so threads can share one window.
#pragma once

#include <poolx/detail/cpu/evaluator.hpp>
#include <poolx/detail/cpu/inputs.hpp>
#include <poolx/detail/cpu/pool_passes.hpp>
#include <poolx/detail/cpu/tasks.hpp>

namespace poolx::detail::inline POOLX_DETAIL_BUILD::host {

/// The elements behind the last pooled axis.
template <std::size_t R>
index_t inner_size(const geometry<R>& windows) {
    index_t inner = 1;
    for (std::size_t axis = R; axis-- > 0 && !windows[axis].pools();) inner *= windows[axis].input;
    return inner;
}

/// Long windows share no work with their neighbours, so those that overlap much are left to tiers.
template <std::size_t R>
POOLX_DETAIL_BOOKKEEPING bool has_long_windows(const geometry<R>& windows, index_t capacity) {
    const index_t taps = windows.tap_count();
    if (taps < 256 || (taps <= 4096 && host::inner_size(windows) <= 65536 / taps)) return false;
    for (const axis_geometry& g : windows.axes) {
        if (lesser(g.size, g.input) > longest_sum && (g.size / 12 <= g.stride || g.output <= 12)) return true;
    }
    const double reads = static_cast<double>(taps) * static_cast<double>(detail::volume(windows.output()));
    return taps > capacity || reads <= 8 * static_cast<double>(detail::volume(windows.input()));
}

/// `Reducer` merges and finishes the totals. `Algebra` pools the chunks.
template <class Reducer, class Algebra, class X>
class long_window_pooler {
    static constexpr std::size_t R = rank_of<X>;
    static constexpr index_t chunk_elements = 131072;
    static constexpr index_t most_parts = 32;
    using total = typename Reducer::total;

public:
    POOLX_DETAIL_BOOKKEEPING long_window_pooler(const Reducer& reducer, const Algebra& algebra,
                                                const geometry<R>& windows, const X& x, const box<R>& part)
        : reducer_(reducer), algebra_(algebra), windows_(windows), x_(x), part_(part), chunk_(chunk_extents()),
          pieces_(part.extents, piece_extents()), parts_(lesser(grid<R>(windows.sizes(), chunk_).size(), most_parts)) {}

    POOLX_DETAIL_BOOKKEEPING void fill(const block<typename Reducer::result, R>& target, bool count_padding,
                                       worker& owner) {
        const index_t outputs = detail::volume(part_.extents);
        totals_ = aligned_array<total>(static_cast<std::size_t>(outputs * parts_));
        const index_t tasks = pieces_.size() * parts_;
        const double bytes =
            static_cast<double>(outputs) * static_cast<double>(windows_.tap_count()) * sizeof(value_of<X>);
        const cpu alone{.threads = 1};
        const cpu& executor = owner.idle_threads != nullptr ? *owner.idle_threads : alone;
        host::run_workers(executor, host::workers_for(executor, tasks, bytes), tasks,
                          [&](task_cursor mine) { work(mine, bytes > cached_bytes); });
        for (index_t number = 0; number < tasks; number += parts_) {
            const task first = task_number(number);
            const auto totals = totals_of(first);
            const auto results = target.from(first.piece.origin);
            finish_totals(host::loops_over(first.piece.extents, totals.strides, results.strides), totals.data,
                          results.data, lesser(first.chunks.size(), parts_),
                          windows_.divisor(detail::plus(part_.origin, first.piece.origin), count_padding));
        }
    }

private:
    /// How many taps a chunk has along each axis. Chunks follow each other in row-major order.
    shape<R> chunk_extents() const {
        index_t room = lesser(greater(chunk_elements / host::inner_size(windows_), 16), 16384);
        shape<R> extents;
        index_t taps = 1;
        for (std::size_t axis = R; axis-- > 0;) {
            // Taps beyond a kept axis lie far off, so a chunk that is long enough ends there.
            if (taps >= 1024 && !windows_[axis].pools() && windows_[axis].input > 1) room = 1;
            taps *= extents[axis] = lesser(windows_[axis].size, room);
            room = greater(room / windows_[axis].size / windows_[axis].dilation, 1);
        }
        return extents;
    }

    /// The outputs that are made together: one window, and enough of the kept axes to fill a chunk.
    shape<R> piece_extents() const {
        index_t room = greater(chunk_elements / detail::volume(chunk_), 1);
        shape<R> extents = filled<R>(1);
        for (std::size_t axis = R; axis-- > 0;) {
            if (windows_[axis].pools()) continue;
            extents[axis] = lesser(part_.extents[axis], room);
            room /= extents[axis];
        }
        return extents;
    }

    struct tools {
        worker owner;
        reader<X> source;
        typed_pool_kernels<Algebra> kernels;
        scratch<typename Algebra::state> states;

        tools(const X& x, const Algebra& algebra) : source(x, owner), kernels(algebra, owner.ahead) {}
    };

    /// A task is one part of the windows of one piece: a stretch of chunks.
    struct task {
        box<R> piece;
        lattice<R> taps;
        grid<R> chunks;
        index_t part;
        index_t first;
        index_t end;

        box<R> region(index_t number) const {
            box<R> cells = chunks[number];
            for (std::size_t axis = 0; axis < R; ++axis) {
                cells.origin[axis] = taps.first[axis] + cells.origin[axis] * taps.step[axis];
                cells.extents[axis] = (cells.extents[axis] - 1) * taps.step[axis] + piece.extents[axis];
            }
            return cells;
        }
    };

    POOLX_DETAIL_BOOKKEEPING task task_number(index_t number) const {
        const box<R> piece = pieces_[number / parts_];
        const index_t part = number % parts_;
        const lattice<R> taps = windows_.taps(detail::plus(part_.origin, piece.origin));
        const grid<R> chunks(taps.count, chunk_);
        // A window at a border may have fewer chunks than there are parts.
        const index_t parts = lesser(chunks.size(), parts_);
        return {
            piece, taps, chunks, part, part * chunks.size() / parts, lesser(part + 1, parts) * chunks.size() / parts};
    }

    POOLX_DETAIL_BOOKKEEPING block<total, R> totals_of(const task& now) const {
        return block<total, R>{totals_.data() + now.part * detail::volume(part_.extents),
                               detail::dense_strides(part_.extents)}
            .from(now.piece.origin);
    }

    POOLX_DETAIL_BOOKKEEPING void work(task_cursor tasks, bool from_memory) {
        tools mine(x_, algebra_);
        traffic& ahead = mine.owner.ahead;
        while (tasks.has_next()) {
            const task now = task_number(tasks.take());
            for (index_t chunk = now.first; chunk < now.end; ++chunk) {
                const bool prefetches = ahead.start_queue() && from_memory;
                if (prefetches && chunk + 1 < now.end) {
                    host::prefetch_inputs(ahead, x_, now.region(chunk + 1));
                } else if (prefetches && tasks.has_next()) {
                    const task next = task_number(tasks.next());
                    if (next.first < next.end) host::prefetch_inputs(ahead, x_, next.region(next.first));
                }
                ahead.start_tile();
                add_chunk(mine, now, chunk);
            }
        }
    }

    POOLX_DETAIL_BOOKKEEPING void add_chunk(tools& mine, const task& now, index_t chunk) const {
        const shape<R>& outputs = now.piece.extents;
        const shape<R> sizes = now.chunks[chunk].extents;
        const box<R> region = now.region(chunk);
        geometry<R> one_window;
        for (std::size_t axis = 0; axis < R; ++axis) {
            const index_t size = sizes[axis];
            one_window.axes[axis] = {region.extents[axis], outputs[axis], size, size,
                                     size > 1 ? now.taps.step[axis] : 1};
        }
        const source_of<X> source = mine.source.read(region);
        const auto states = mine.states.dense(outputs);
        const bool whole_taps = host::inner_size(one_window) == host::inner_size(windows_);
        const plan_use use = whole_taps ? plan_use::chunk : plan_use::pooling;
        const pool_job<R> job{one_window, {one_window, Algebra::traits, use}};
        pool_passes<R>(job, mine.kernels)
            .make(source.data, source.strides, detail::whole(region.extents), states.data, states.strides,
                  detail::whole(outputs), false);

        const auto totals = totals_of(now);
        add_states(host::loops_over(outputs, states.strides, totals.strides), states.data, totals.data,
                   chunk == now.first);
    }

    [[gnu::noinline]] void add_states(const loop_nest<2, R>& nest, const typename Algebra::state* states, total* totals,
                                      bool first) const {
        nest.for_each_outer(1, [&](const index_t* at) {
            for (index_t j = 0; j < nest.loops[0].count; ++j) {
                const total more = algebra_.total(states[at[0] + j]);
                totals[at[1] + j] = first ? more : reducer_.merge(totals[at[1] + j], more);
            }
        });
    }

    [[gnu::noinline]] void finish_totals(const loop_nest<2, R>& nest, const total* totals,
                                         typename Reducer::result* results, index_t parts, index_t divisor) const {
        const index_t outputs = detail::volume(part_.extents);
        nest.for_each_outer(1, [&](const index_t* at) {
            for (index_t j = 0; j < nest.loops[0].count; ++j) {
                total all = totals[at[0] + j];
                for (index_t p = 1; p < parts; ++p) all = reducer_.merge(all, totals[p * outputs + at[0] + j]);
                results[at[1] + j] = reducer_.finish(all, divisor);
            }
        });
    }

    const Reducer& reducer_;
    const Algebra& algebra_;
    const geometry<R>& windows_;
    const X& x_;
    box<R> part_;
    shape<R> chunk_;
    grid<R> pieces_;
    index_t parts_;
    aligned_array<total> totals_;
};

} // namespace poolx::detail::inline POOLX_DETAIL_BUILD::host
