// Chooses among the kernels that share work between windows, for pools and gradients alike.
#pragma once

#include <poolx/cuda/folds/reducer_folds.hpp>
#include <poolx/cuda/kernels/block_kernel.hpp>
#include <poolx/cuda/kernels/direct_kernel.hpp>
#include <poolx/cuda/kernels/tile_kernel.hpp>
#include <poolx/cuda/lower/general.hpp>

namespace poolx::detail::gpu {

/// A fold with all that one launch of it needs.
template <class L, class Fold, class Source, class Sink>
class window_launch {
    static constexpr std::size_t R = L::rank;
    static constexpr bool transposed = Fold::transposed;
    static constexpr bool has_channels_last = L::first_spatial_axis + L::spatial_rank < R;
    /// Of the values, where they travel with their taps.
    static constexpr int widest = lanes_of<std::conditional_t<transposed, typename Fold::result, value_of<Source>>>;

public:
    /// Of a packet of channels. More states would not leave a thread registers to load with.
    static constexpr int lanes = least(widest, sizeof(typename Fold::state) <= 8    ? 8
                                               : sizeof(typename Fold::state) <= 32 ? 4
                                                                                    : 1);

    window_launch(const Fold& given, const with_access<Source, R>& source, const with_access<Sink, R>& sink,
                  const local_windows<R>& local, const context& within)
        : fold(given), from(source), to(sink), windows(local), limits(within) {
        if constexpr (requires { fold.first_tap; })
            fold.first_tap = static_cast<decltype(fold.first_tap)>(windows.first_tap);
    }

    /// Kernels without one serve every expression of their types.
    static constexpr bool has_chain = is_chain<Source> || is_chain<Sink>;

    bool try_tiles() const {
        return try_window<2, 2>() || try_window<3, 2>() || try_window<3, 1>() || try_window<5, 1>() ||
               try_window<4, 4>();
    }

    /// Whether there are so many taps for each source and target that staging them in shared memory pays.
    POOLX_DETAIL_BOOKKEEPING bool overlaps_much() const {
        const auto targets = static_cast<double>(windows.template targets<transposed>().volume());
        const auto sources = static_cast<double>(windows.template sources<transposed>().volume());
        const double taps = targets * static_cast<double>(windows.template most_taps<transposed>());
        return taps > (has_channel_packets() ? 6 : 3) * (targets + sources);
    }

    /// Empty if blocks cannot hold the windows.
    POOLX_DETAIL_BOOKKEEPING std::vector<block_plan<R>> plan_blocks(index_t taps_per_window) const {
        // A float sum of more terms would lose its precision.
        constexpr int most_taps_in_line = 4096;
        std::vector<block_plan<R>> launches;
        bool fits = taps_per_window <= most_taps_in_a_state && windows.template sources<transposed>().volume() > 0;
        for (const local_axis& axis : windows.axes) fits = fits && axis.size <= most_taps_in_line;
        if (!fits ||
            !gpu::plan_blocks(windows, block_terms{transposed, Fold::merges, sizeof(typename Fold::cell)}, launches))
            launches.clear();
        return launches;
    }

    /// False, with nothing launched, if what lies between the launches does not fit the workspace.
    POOLX_DETAIL_BOOKKEEPING bool try_blocks(const std::vector<block_plan<R>>& launches) const {
        using cell = typename Fold::cell;
        for (std::size_t i = 0; i + 1 < launches.size(); ++i) {
            const index_t cells = launches[i].windows.template targets<transposed>().volume();
            if (!limits.can_stage<cell>(cells) || cells > index_limit) return false;
        }
        workspace scratch(limits);
        memory_source<cell, R> earlier{};
        for (const block_plan<R>& plan : launches) {
            const point<R> extents = plan.windows.template targets<transposed>();
            const memory_sink<cell, R> later{&plan == &launches.back() ? nullptr : scratch.take<cell>(extents.volume()),
                                             extents.dense_strides()};
            gpu::launch_blocks(
                block_kernel<Fold, Source, Sink, R>{fold, from.operand, to.operand, windows, plan, earlier, later},
                {plan.tiles.size(), most_block_threads, plan.cells * static_cast<int>(sizeof(cell))}, limits);
            earlier = {later.data, later.strides};
        }
        return true;
    }

    void join_axes() { windows.join_axes(by_position(), by_window()); }

    bool has_channel_packets() const {
        return lanes > 1 && windows[R - 1].is_untouched() &&
               by_position().has_whole_packets(lanes, windows.template sources<false>()) &&
               by_window().has_whole_packets(lanes, windows.template targets<false>());
    }

    template <int N>
    void run_direct() const {
        gpu::launch_direct<N>(fold, from.operand, to.operand, windows, limits);
    }

    Fold fold;
    const with_access<Source, R>& from;
    const with_access<Sink, R>& to;
    local_windows<R> windows;
    const context& limits;

private:
    const access<R>& by_position() const { return transposed ? to.memory : from.memory; }
    const access<R>& by_window() const { return transposed ? from.memory : to.memory; }

    /// Each window costs nvcc a few kernels for each expression, so these are only the common uses.
    static constexpr bool has_tiles(int size, int stride) {
        if (!Fold::is_light || sizeof(value_of<Source>) > packet_bytes) return false;
        if (Fold::weighs) return size % 2 == 1;
        if (stride > 1) return size < 4 || L::spatial_rank == 1;
        // At stride 1 several threads load each source.
        if (is_costly<Source>) return false;
        return size == 3 || (!has_chain && Fold::tap_bytes == 0);
    }

    template <int Size, int Stride>
    bool try_window() const {
        if constexpr (!has_tiles(Size, Stride)) {
            return false;
        } else if constexpr (!has_channels_last) {
            if constexpr (widest >= Stride && !Fold::weighs) {
                if (try_tile<Size, Stride, 1, widest, Size % 2 * (Size / 2)>()) return true;
                // `same` puts this one's padding after the row.
                if constexpr (Size == 3 && Stride == 2) {
                    if (try_tile<3, 2, 1, widest, 0>()) return true;
                }
            }
            return try_tile<Size, Stride, 1>();
        } else if constexpr (has_chain || Fold::tap_bytes > 1) {
            return try_tile<Size, Stride, lanes>();
        } else {
            // The pyramids of grey and of colour images.
            if constexpr (Size == 2 && !transposed && Fold::tap_bytes == 0) {
                if (try_tile<2, 2, 1, widest>() || try_tile<2, 2, 3, widest>()) return true;
            }
            return try_tile<Size, Stride, lanes>() || try_tile<Size, Stride, 1>();
        }
    }

    template <int Size, int Stride, int Lanes, int RowPacket = 1, int Padding = 0>
    POOLX_DETAIL_BOOKKEEPING bool try_tile() const {
        using tile = tile_shape<L, Fold, Size, Stride, Lanes, RowPacket, RowPacket == 1 ? 0 : Padding>;
        const auto plan = gpu::plan_tiles(tile_numbers::of<tile>(), windows, by_position(), by_window());
        if (plan)
            gpu::launch(tile_kernel<tile, Fold, Source, Sink>{fold, from.operand, to.operand, *plan},
                        plan->threads.size(), limits);
        return plan.has_value();
    }
};

template <class L, class Fold, class Source, class Sink>
auto launch_of(const Fold& fold, const with_access<Source, L::rank>& from, const with_access<Sink, L::rank>& to,
               const local_windows<L::rank>& windows, const context& limits) {
    return window_launch<L, Fold, Source, Sink>(fold, from, to, windows, limits);
}

/// The box that some windows read. Along the axis of a lone window it ends at that one's taps among `within`.
template <std::size_t R>
POOLX_DETAIL_BOOKKEEPING box<R> trimmed_to_taps(const geometry<R>& windows, const box<R>& part, box<R> within) {
    for (std::size_t a = 0; a < R; ++a) {
        if (part.extents[a] > 1) continue;
        const progression taps = gpu::taps_among(windows[a], part.origin[a], {within.origin[a], within.extents[a]});
        within.origin[a] = taps.first;
        within.extents[a] = (taps.count - 1) * taps.step + 1;
    }
    return within;
}

/// The box of the sources of a box of targets.
template <bool Transposed, std::size_t R>
POOLX_DETAIL_BOOKKEEPING box<R> sources_for(const geometry<R>& windows, const box<R>& part) {
    return Transposed ? windows.output_region(part) : gpu::trimmed_to_taps(windows, part, windows.input_region(part));
}

/// Nothing if the operands cannot be read at once, or the windows do not fit 32 bits.
template <bool Transposed, std::size_t R, class... X>
std::optional<local_windows<R>> localise_for(const geometry<R>& windows, const box<R>& part, const box<R>& region,
                                             bool count_padding, const context& limits, const X&... x) {
    if (!(gpu::can_read(x, region, limits) && ...)) return std::nullopt;
    return gpu::localise(windows, Transposed ? part : region, Transposed ? region : part, count_padding);
}

} // namespace poolx::detail::gpu
