// Windows with a footprint. A thread scans one window's runs, which its neighbours have brought into the cache.
#pragma once

#include <poolx/cuda/operands/sinks.hpp>
#include <poolx/window/tap_cursors.hpp>

namespace poolx::detail::gpu {

/// One axis of the windows, with positions counted from the first of a launch.
struct masked_axis {
    int size;
    int origin;
    int stride;
    divisor dilation;
    int positions;
    /// Where the padding that a mean may count ends.
    int padded_end;
};

template <class L, class Selector, class Source, class Sink>
struct masked_kernel {
    static constexpr const char* name = "footprint";
    static constexpr std::size_t R = L::rank;
    static constexpr unsigned along = L::first_spatial_axis + L::spatial_rank - 1;

    Selector selector;
    Source source;
    Sink sink;
    grid<R> targets;
    masked_axis axes[R];
    const index_t* list;
    run_list runs;
    int tap_count;

    POOLX_DETAIL_DEVICE void operator()(int thread) const {
        const point<R> target = targets(thread);
        const auto value = selector.scan(source, window{*this, target});
        gpu::write_at(sink, target, packet<std::remove_const_t<decltype(value)>, 1>{{value}});
    }

    struct window {
        const masked_kernel& all;
        point<R> target;

        POOLX_DETAIL_DEVICE int most_taps() const { return all.tap_count; }

        POOLX_DETAIL_DEVICE int count_with_padding() const {
            int count = 0;
            for_each_run<true>([&](const point<R>& /*first*/, int length) { count += length; });
            return count;
        }

        template <class F>
        POOLX_DETAIL_DEVICE void for_each_value(const Source& from, const F& f) const {
            for_each_run<false>([&](point<R> position, int length) {
                for (int k = 0; k < length; ++k, position[along] += all.axes[along].dilation.value())
                    f(from.template read<1>(gpu::cell_at(position)).lane[0]);
            });
        }

        template <bool TakesPadding, class F>
        POOLX_DETAIL_DEVICE void for_each_run(const F& f) const {
            POOLX_DETAIL_DEVICE_UNROLL(1)
            for (const index_t* run = all.list; run != all.list + all.runs.count * (L::spatial_rank + 1);
                 run += L::spatial_rank + 1) {
                point<R> first = target;
                int count = 1;
                POOLX_DETAIL_DEVICE_UNROLL()
                for (unsigned a = L::first_spatial_axis; a <= along; ++a) {
                    const masked_axis& axis = all.axes[a];
                    const int length = a == along ? static_cast<int>(run[L::spatial_rank]) : 1;
                    const auto listed = static_cast<int>(run[a - L::first_spatial_axis]);
                    const int start =
                        axis.origin + target[a] * axis.stride +
                        (all.runs.is_mirrored ? axis.size - listed - length : listed) * axis.dilation.value();
                    const int skipped = TakesPadding ? 0 : axis.dilation.quotient_up(most(-start, 0));
                    const int fitting =
                        axis.dilation.quotient_up(most((TakesPadding ? axis.padded_end : axis.positions) - start, 0));
                    first[a] = start + skipped * axis.dilation.value();
                    count *= most(least(length, fitting) - skipped, 0);
                }
                f(first, count);
            }
        }
    };
};

} // namespace poolx::detail::gpu
