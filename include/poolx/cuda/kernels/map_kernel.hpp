// Writes a source out as it is.
#pragma once

#include <poolx/cuda/operands/sinks.hpp>
#include <poolx/cuda/plan/local_windows.hpp>
#include <poolx/cuda/runtime/workspace.hpp>

namespace poolx::detail::gpu {

/// A thread makes one packet. Where the memory allows none it makes a few elements, which lie apart so that
/// neighbouring threads have neighbouring ones.
template <class Source, class Sink, std::size_t R>
struct map_kernel {
    static constexpr const char* name = "map";
    static constexpr int lanes = lanes_of<value_of<Source>>;
    static constexpr int batch = 4;

    Source source;
    Sink sink;
    grid<R> threads;
    int row_length;
    /// How far a thread's elements lie apart, or 0 for packets.
    int spacing;

    POOLX_DETAIL_DEVICE void operator()(int thread) const {
        point<R> position = threads(thread);
        int& first = position[R - 1];
        if (spacing == 0) {
            first *= lanes;
            if (first + lanes <= row_length)
                return gpu::write_at(sink, position, source.template read<lanes>(gpu::cell_at(position)));
        }
        const int step = most(spacing, 1);
        POOLX_DETAIL_DEVICE_UNROLL(1)
        for (; first < row_length; first += batch * step) {
            const auto at = gpu::cells_from<batch>(position, R - 1, first, step, row_length);
            sink.template write<1>(at, source.template read<1>(at),
                                   gpu::those_within<batch>(first, step, 0, row_length));
        }
    }
};

template <class Source, class Sink, std::size_t R>
POOLX_DETAIL_BOOKKEEPING void launch_map(const with_access<Source, R>& from, const with_access<Sink, R>& to,
                                         const shape<R>& extents, const context& limits) {
    using kernel = map_kernel<Source, Sink, R>;
    local_windows<R> joined;
    for (std::size_t a = 0; a < R; ++a) joined.axes[a] = local_axis::untouched(narrow(extents[a]));
    joined.join_axes(from.memory, to.memory);
    point<R> threads = joined.template sources<false>();
    const int row_length = threads[R - 1];
    const bool has_packets =
        from.memory.allows_packets(kernel::lanes, threads) && to.memory.allows_packets(kernel::lanes, threads);
    threads[R - 1] = groups_of(has_packets ? kernel::lanes : kernel::batch, row_length);
    const kernel body{from.operand, to.operand, grid<R>(threads), row_length, has_packets ? 0 : threads[R - 1]};
    gpu::launch(body, body.threads.size(), limits);
}

template <class T, std::size_t R>
point<R> local_strides(const strided<T, R>& memory, const shape<R>& extents) {
    point<R> strides;
    for (std::size_t a = 0; a < R; ++a) strides[a] = extents[a] > 1 ? narrow(memory.strides[a]) : a + 1 == R ? 1 : 0;
    return strides;
}

template <class T, std::size_t R>
with_access<memory_sink<T, R>, R> sink_of(const shape<R>& extents, const strided<T, R>& target) {
    with_access<memory_sink<T, R>, R> to{{target.data, gpu::local_strides(target, extents)}, {}};
    to.memory.note(target.data, sizeof(T), to.operand.strides, false);
    return to;
}

/// For a source that reads no memory, and at most `index_limit` elements.
template <class Source>
void write_out(const Source& source, index_t count, value_of<Source>* target, const context& limits) {
    const shape<1> extents(count);
    gpu::launch_map(with_access<Source, 1>{source, {}}, gpu::sink_of(extents, gpu::dense(target, extents)), extents,
                    limits);
}

} // namespace poolx::detail::gpu
