// Runs the quantiles of long windows, block by block. A block has one batch item and channel.
#pragma once

#include <poolx/cpu/engine/reductions.hpp>
#include <poolx/cpu/engine/sliding_histogram.hpp>
#include <poolx/cpu/engine/sliding_ranks.hpp>
#include <poolx/cpu/kernels/quantile_costs.hpp>

#include <bit>

namespace poolx::detail::host::inline POOLX_DETAIL_ENGINE {

/// An estimate for each result of the kernels that take whole windows: by partitioning, by a network, or otherwise.
inline double cycles_in_lanes(index_t taps, const quantile_rule& rule, index_t element_size, index_t lanes) {
    const index_t rank = rule.rank_among(taps);
    const index_t all = lanes == 1 ? 12 * taps
                        : 2 * greater(rank, taps - 1 - rank) < largest_network
                            ? 6 * taps
                            : lesser(dropping_cycles(taps, rank), searching_cycles(taps, 8 * element_size));
    return static_cast<double>(all) / static_cast<double>(lanes);
}

class quantile_step final : public step {
public:
    POOLX_DETAIL_BOOKKEEPING quantile_step(const pool_call& call, const number_format& format, const step& x)
        : step(call.name, x.type, x.rank, {}), windows_(widened_geometry(x.rank, call.windows)),
          rule_(*static_cast<const quantile_rule*>(call.op)), mask_(call.mask), format_(format) {
        extents = windows_.output();
        bool is_dense = mask_.empty();
        for (std::size_t axis = 0; axis < rank; ++axis) {
            if (!windows_[axis].pools()) continue;
            pooled_[pooled_count_++] = axis;
            is_dense = is_dense && windows_[axis].stride == 1 && windows_[axis].dilation == 1;
        }
        by_histograms_ =
            type.size == 1 && is_dense && pooled_count_ == 2 && windows_.tap_count() <= sliding_histogram::most_taps;
        double cells = 1;
        for (const std::size_t axis : pooled()) {
            const axis_geometry& g = windows_[axis];
            // Larger blocks sort fewer cells twice, but spread a window's ranks more thinly.
            const index_t least = pooled_count_ == 1 ? 1024 : pooled_count_ == 2 ? 48 : 14;
            block_[axis] = lesser(by_histograms_ ? greater(4 * g.size, 192)
                                                 : greater(lesser(2 * g.span(), 1 << 22), least) / g.stride + 1,
                                  g.output);
            cells *=
                static_cast<double>(block_[axis] - 1) * static_cast<double>(g.stride) + static_cast<double>(g.span());
        }
        if (pooled_count_ == 0 || cells > most_cells || size_of({{}, extents}) == 0 ||
            std::endian::native != std::endian::little)
            return;
        const double overlap = cells / static_cast<double>(product(block_, 0, rank));
        index_t leaving = 0;
        for_each_tap([&](const dims& tap) { leaving += leaves(tap, pooled().back(), 1) ? 1 : 0; });
        cycles = by_histograms_ ? 36
                                : 90 + 3.5 * static_cast<double>(leaving) +
                                      overlap * static_cast<double>(6 + 4 * lesser(type.size, 4));
        effort = 2 * price::in_bytes * cycles;
        manner = by_histograms_ ? "by sliding histograms" : "by sliding sets of ranks";
    }

    /// An estimate for each result. It is huge if the blocks would be too large.
    double cycles = 1e300;

    region reads(std::size_t /*operand*/, const region& part) const override { return windows_.input_region(part); }

    double work(const region& part) const override {
        return step::work(part) + 200 * static_cast<double>(size_of(reads(0, part)));
    }

    POOLX_DETAIL_BOOKKEEPING void fill(frame& worker, const region& part, const cells& target) const override {
        tools& mine = worker.memo<tools>(*this);
        const region all_read = reads(0, part);
        const cells source = worker.read(*operands[0], all_read);
        dims most = block_;
        for (const std::size_t axis : pooled()) most[axis] = even_pieces(part.extents[axis], block_[axis], 1);
        // All blocks have the strides of the largest, and so the same lists of taps.
        const dims held = windows_.padded_region({{}, block_}).extents;
        if (mine.values == nullptr) prepare(worker.memory, mine, held);
        for_each_piece(
            rank, part, [&](std::size_t axis, index_t /*first*/) { return most[axis]; },
            [&](const region& piece) {
                const region padded = windows_.padded_region(piece);
                const region read = reads(0, piece);
                const region inside{detail::minus(read.origin, padded.origin), read.extents};
                const cells values{mine.values, row_major_strides(rank, by_histograms_ ? padded.extents : held)};
                worker.copy(*this, read, from(source, all_read.origin, read.origin), from(values, {}, inside.origin),
                            mine.copies);
                const cells results = from(target, part.origin, piece.origin);
                if (!by_histograms_) {
                    sort(mine, values.strides, inside, product(held, 0, rank));
                    return slide(mine, values.strides, piece.extents, results, read != padded);
                }
                const auto both = [&](const dims& all) { return shape<2>(all[pooled_[0]], all[pooled_[1]]); };
                mine.histogram->run(reinterpret_cast<const std::uint8_t*>(mine.values), both(padded.extents),
                                    {both(inside.origin), both(inside.extents)}, both(windows_.sizes()), rule_,
                                    reinterpret_cast<std::uint8_t*>(results.first), both(results.strides));
            });
    }

private:
    static constexpr double most_cells = 1 << 20;

    using offset_list = std::span<const std::int32_t>;

    struct tools {
        std::byte* values = nullptr;
        copier* copies = nullptr;
        sliding_histogram* histogram = nullptr;
        ranked_cells* block = nullptr;
        std::uint8_t* flags = nullptr;
        offset_list all_taps;
        /// For each axis, the taps that a window lacks after a step back, and after a step on.
        offset_list leaving[most_axes][2];
    };

    std::span<const std::size_t> pooled() const { return {pooled_, pooled_count_}; }

    bool has(const dims& tap) const {
        return mask_.empty() ||
               mask_[static_cast<std::size_t>(detail::dot(tap, row_major_strides(rank, windows_.sizes())))] != 0;
    }

    template <class F>
    void for_each_tap(const F& f) const {
        dims tap;
        for (const dims sizes = windows_.sizes();;) {
            if (has(tap)) f(tap);
            if (!detail::advance(tap, sizes, rank)) return;
        }
    }

    /// Whether a tap's cell is no tap of the neighbouring window in that direction.
    bool leaves(dims tap, std::size_t axis, index_t direction) const {
        const axis_geometry& g = windows_[axis];
        tap[axis] -= direction * (g.stride / g.dilation);
        return g.stride % g.dilation != 0 || tap[axis] < 0 || tap[axis] >= g.size || !has(tap);
    }

    POOLX_DETAIL_BOOKKEEPING void prepare(arena& home, tools& mine, const dims& held) const {
        const index_t cells = product(held, 0, rank);
        mine.values = home.elements(type, cells);
        if (by_histograms_) {
            mine.histogram = &home.make<sliding_histogram>(home, held[pooled_[1]],
                                                           static_cast<std::uint8_t>(format_.is_signed ? 0x80 : 0));
            return;
        }
        mine.block = &home.make<ranked_cells>(home, cells, format_, type.size);
        mine.flags = home.list<std::uint8_t>(cells + 16);
        dims steps = row_major_strides(rank, held);
        for (const std::size_t axis : pooled()) steps[axis] *= windows_[axis].dilation;
        const auto list = [&](const auto& is_wanted) {
            arena_list<std::int32_t> found(home);
            for_each_tap([&](const dims& tap) {
                if (is_wanted(tap)) found.push_back(static_cast<std::int32_t>(detail::dot(tap, steps)));
            });
            return found.all();
        };
        mine.all_taps = list([](const dims& /*tap*/) { return true; });
        for (const std::size_t axis : pooled()) {
            for (const index_t onwards : {0, 1})
                mine.leaving[axis][onwards] = list([&](const dims& tap) { return leaves(tap, axis, 2 * onwards - 1); });
        }
    }

    void sort(tools& mine, const dims& strides, const region& inside, index_t cells) const {
        mine.block->start(mine.values, cells);
        dims row;
        do {
            mine.block->add(detail::dot(detail::plus(inside.origin, row), strides), inside.extents[pooled().back()]);
        } while (detail::advance(row, inside.extents, pooled().back()));
        mine.block->sort();
    }

    /// To and fro, so that each window is next to the one before.
    [[gnu::noinline]] void slide(const tools& mine, const dims& strides, const dims& counts, const cells& results,
                                 bool has_padding) const {
        const ranked_cells& block = *mine.block;
        rank_set window(mine.flags, block, has_padding);
        const std::uint32_t* ranks = block.ranks;
        window.change<1>(ranks, mine.all_taps);
        std::byte* to = results.first;
        dims done;
        dims onwards = filled<most_axes>(1);
        for (index_t taps = 0, wanted = 0;;) {
            if (window.size != taps) wanted = rule_.rank_among(taps = window.size);
            copy_number(to, block.value_of(window.has_nan() ? block.count - 1 : window.select(wanted)));
            std::size_t level = pooled_count_ - 1;
            for (; ++done[pooled_[level]] == counts[pooled_[level]]; --level) {
                if (level == 0) return;
                done[pooled_[level]] = 0;
                onwards[pooled_[level]] ^= 1;
            }
            const std::size_t axis = pooled_[level];
            const index_t direction = 2 * onwards[axis] - 1;
            window.change<-1>(ranks, mine.leaving[axis][onwards[axis]]);
            ranks += direction * windows_[axis].stride * strides[axis];
            to += direction * results.strides[axis] * type.size;
            window.change<1>(ranks, mine.leaving[axis][1 - onwards[axis]]);
        }
    }

    POOLX_DETAIL_INLINE void copy_number(std::byte* to, const std::byte* value) const {
        type.size == 4   ? std::memcpy(to, value, 4)
        : type.size == 2 ? std::memcpy(to, value, 2)
        : type.size == 8 ? std::memcpy(to, value, 8)
                         : std::memcpy(to, value, 1);
    }

    any_geometry windows_;
    quantile_rule rule_;
    std::span<const double> mask_;
    number_format format_;
    std::size_t pooled_[most_axes]{};
    std::size_t pooled_count_ = 0;
    dims block_ = filled<most_axes>(1);
    bool by_histograms_ = false;
};

} // namespace poolx::detail::host::inline POOLX_DETAIL_ENGINE
