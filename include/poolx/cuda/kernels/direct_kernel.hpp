// Any windows or their gradients, where a target has few sources: a thread loops over them.
#pragma once

#include <poolx/cuda/folds/fold.hpp>
#include <poolx/cuda/runtime/workspace.hpp>

namespace poolx::detail::gpu {

/// A thread makes M cells of N lanes along the last axis, which share their runs along the others. One of the two is 1.
/// Cells lie apart, so that neighbouring threads have neighbouring ones.
template <int N, int M, class Fold, class Source, class Sink, std::size_t R>
struct direct_kernel {
    static constexpr const char* name = N > 1 ? "direct packets" : "direct";
    static constexpr bool transposed = Fold::transposed;
    static constexpr unsigned last = R - 1;

    Fold fold;
    Source source;
    Sink sink;
    local_windows<R> windows;
    grid<R> threads;
    int spacing;

    POOLX_DETAIL_DEVICE void operator()(int thread) const {
        const local_axis& row = windows[last];
        point<R> target = threads(thread);
        target[last] *= N;
        const auto targets =
            gpu::cells_from<M>(target, last, target[last], spacing, row.template targets<transposed>());
        auto lines = gpu::sources_of<transposed>(windows, target);
        run runs[M];
        int& longest = lines.along[last].count;
        POOLX_DETAIL_DEVICE_UNROLL()
        for (int m = 0; m < M; ++m) {
            runs[m] = N > 1 ? run{target[last], 1, 1} : row.template sources_of<transposed>(targets.along[m]);
            longest = m == 0 ? runs[m].count : most(longest, runs[m].count);
        }

        states_of<Fold, N * M> all{};
        if constexpr (requires { fold.own; })
            all = gpu::each_lane([&](const auto& own) { return fold.begin(own); }, fold.own.template read<N>(targets));
        bool opens = !Fold::starts_empty;
        const auto add_line = [&](const point<R>& line) {
            const index_t line_tap = gpu::tap_across<transposed>(windows, target, line, last);
            const index_t line_count = transposed ? windows.count_across(line, last) : 0;
            POOLX_DETAIL_DEVICE_UNROLL(1)
            for (int k = 0; k < (N > 1 ? 1 : longest); ++k, opens = false) {
                cells<R, M> at{line.with(last, 0), last, {}};
                POOLX_DETAIL_DEVICE_UNROLL()
                for (int m = 0; m < M; ++m) at.along[m] = k < runs[m].count ? runs[m].first + k * runs[m].step : 0;
                const auto values = source.template read<N>(at);
                POOLX_DETAIL_DEVICE_UNROLL()
                for (int m = 0; m < M; ++m) {
                    if (k >= runs[m].count) continue;
                    const int place = N > 1 ? 0 : row.template tap_between<transposed>(targets.along[m], at.along[m]);
                    const tap by{line_tap + place * row.tap_step};
                    const index_t count = transposed && N == 1 ? line_count * row.count(at.along[m]) : line_count;
                    const auto more = gpu::lift_lanes(fold, gpu::lanes_from<N>(values, m * N), count);
                    gpu::set_lanes(all, m * N,
                                   opens ? gpu::open_lanes(fold, more, by)
                                         : gpu::add_lanes(fold, gpu::lanes_from<N>(all, m * N), more, by));
                }
            }
        };
        if (!lines.is_empty()) lines.for_each_line(last, add_line);

        results_of<Fold, N * M> results;
        POOLX_DETAIL_DEVICE_UNROLL()
        for (int m = 0; m < M; ++m) {
            const index_t count = transposed ? 0 : windows.count_across(target, last) * row.count(targets.along[m]);
            gpu::set_lanes(results, m * N, gpu::finish_lanes(fold, gpu::lanes_from<N>(all, m * N), count));
        }
        sink.template write<N>(targets, results,
                               gpu::those_within<M>(target[last], spacing, 0, row.template targets<transposed>()));
    }
};

/// With N over 1, the last axis is untouched and has whole packets.
template <int N, class Fold, class Source, class Sink, std::size_t R>
void launch_direct(const Fold& fold, const Source& source, const Sink& sink, const local_windows<R>& windows,
                   const context& limits) {
    constexpr int M = N > 1 || !Fold::is_light ? 1 : 4;
    const auto safe = gpu::careful(fold);
    point<R> threads = windows.template targets<Fold::transposed>();
    threads[R - 1] = groups_of(N * M, threads[R - 1]);
    const direct_kernel<N, M, std::remove_const_t<decltype(safe)>, Source, Sink, R> body{
        safe, source, sink, windows, grid<R>(threads), threads[R - 1]};
    gpu::launch(body, body.threads.size(), limits);
}

} // namespace poolx::detail::gpu
