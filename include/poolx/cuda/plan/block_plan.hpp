// The tile that a block keeps in shared memory, and its passes over it.
#pragma once

#include <poolx/cuda/plan/local_windows.hpp>

#include <algorithm>
#include <vector>

namespace poolx::detail::gpu {

/// A box in shared memory that threads fill or empty. Each takes the cells of a line, or every few of them.
template <std::size_t R>
struct staged_box {
    point<R> extents;
    point<R> strides;
    unsigned axis = R - 1;
    /// How many threads share a line.
    int spacing = 1;
    grid<R> items;

    staged_box() = default;
    explicit staged_box(const point<R>& given) : extents(given), strides(given.dense_strides()) {
        // Neighbouring threads stay along the last axis, unless no other is long enough.
        for (unsigned a = 0; a + 1 < R; ++a) {
            if (extents[a] >= 4 && (axis == R - 1 || extents[a] > extents[axis])) axis = a;
        }
        point<R> counts = extents;
        const int lines = narrow(extents.volume() / extents[axis]);
        spacing = counts[axis] = clamped(most_block_threads / lines, 1, extents[axis]);
        items = grid<R>(counts);
    }
};

/// The targets that a thread makes side by side where they share no taps. It is odd, as is any group where it can be,
/// so that neighbouring threads reach different banks.
inline constexpr int lockstep_targets = 5;

/// Folds (outer, sources, inner) in one buffer into (outer, targets, inner) in the other.
struct block_pass {
    unsigned axis;
    int inner;
    /// A group's targets all hold some taps, which are then merged once.
    bool slides;
    /// The targets that a thread makes.
    int group;
    /// (outer, groups, inner)
    grid<3> items;
};

template <std::size_t R>
struct block_plan {
    /// The axes that this launch does not fold are untouched.
    local_windows<R> windows;
    grid<R> tiles;
    staged_box<R> sources;
    staged_box<R> targets;
    block_pass passes[R];
    int pass_count = 0;
    /// In cells. The passes go to and fro between the two buffers.
    int second_buffer = 0;
    int cells = 0;

    /// The cells that are loaded for each one that the whole launch has.
    double overhead(bool transposed) const {
        const point<R> all = transposed ? windows.template sources<true>() : windows.template sources<false>();
        return static_cast<double>(tiles.size()) * static_cast<double>(sources.extents.volume()) /
               static_cast<double>(all.volume());
    }
};

/// What the plans need of a fold.
struct block_terms {
    bool transposed;
    bool merges;
    std::size_t cell_bytes;
};

/// Grows a tile until it fills the shared memory, or there would be too few of them.
template <std::size_t R>
class block_planner {
public:
    block_planner(const local_windows<R>& windows, const block_terms& terms)
        : windows_(windows), transposed_(terms.transposed), merges_(terms.merges),
          room_(static_cast<index_t>(most_shared_bytes / terms.cell_bytes)),
          targets_(transposed_ ? windows.template targets<true>() : windows.template targets<false>()) {
        while (innermost_ > 0 && targets_[innermost_] == 1) --innermost_;
    }

    /// Nothing if not even the least tile fits.
    std::optional<block_plan<R>> plan() const {
        point<R> tile;
        for (int& extent : tile.along) extent = 1;
        // Whole sectors of memory.
        if (windows_[R - 1].is_untouched()) tile[R - 1] = least(targets_[R - 1], 8);
        if (cells_for(tile).volume() > room_) return std::nullopt;
        constexpr index_t fewest_blocks = 256;
        constexpr index_t fewest_sources = 2048;
        const auto is_enough = [&] {
            return tile.volume() >= targets_.volume() / fewest_blocks && spans(tile).volume() >= fewest_sources;
        };
        bool is_full[R]{};
        for (std::size_t a; !is_enough() && (a = axis_to_grow(tile, is_full)) < R;) {
            point<R> grown = tile;
            grown[a] = evened(a, tile[a] < 8 ? 2 * tile[a] : tile[a] + tile[a] / 2);
            is_full[a] = cells_for(grown).volume() > room_;
            if (!is_full[a]) tile = grown;
        }
        return lay_out(tile);
    }

private:
    struct buffers {
        index_t cells[2]{};

        index_t volume() const { return cells[0] + cells[1]; }
    };

    /// At least so many targets, in tiles that divide the axis evenly.
    int evened(std::size_t a, int wanted) const {
        const int length = groups_of(most(targets_[a] / wanted, 1), targets_[a]);
        return a + 1 == R && windows_[a].is_untouched() ? least(wanted + (-wanted & 7), targets_[a]) : length;
    }

    /// A bound on the sources of so many adjacent targets.
    int span(std::size_t a, int targets) const {
        const local_axis& axis = windows_[a];
        const index_t reach = index_t{axis.size - 1} * axis.dilation.value();
        const index_t stride = axis.stride.value();
        const index_t bins = axis.bins.value();
        if (transposed_)
            return narrow(
                lesser(bins > 1 ? targets * bins / stride + 2 : (targets - 1 + reach) / stride + 1, axis.windows));
        return narrow(lesser(ceil_div((targets - 1) * stride, bins) + reach + 1, axis.positions));
    }

    /// The one whose tiles overlap most, or else the innermost. A short row is as bad as an overlap.
    std::size_t axis_to_grow(const point<R>& tile, const bool* is_full) const {
        std::size_t found = R;
        double worst = 0;
        for (std::size_t a = 0; a < R; ++a) {
            if (is_full[a] || tile[a] == targets_[a]) continue;
            const int row_cost = a == innermost_ ? 8 : 0;
            const double waste = 2.0 * (span(a, tile[a]) + row_cost) / (span(a, 2 * tile[a]) + row_cost);
            if (waste >= worst) found = a, worst = waste;
        }
        return found;
    }

    point<R> spans(const point<R>& tile) const {
        point<R> extents;
        for (std::size_t a = 0; a < R; ++a) extents[a] = span(a, tile[a]);
        return extents;
    }

    buffers cells_for(const point<R>& tile) const {
        point<R> extents = spans(tile);
        buffers found{{extents.volume(), 0}};
        for (std::size_t a = R, passes = 0; a-- > 0;) {
            if (windows_[a].is_untouched()) continue;
            extents[a] = tile[a];
            index_t& cells = found.cells[++passes % 2];
            cells = greater(cells, extents.volume());
        }
        return found;
    }

    block_plan<R> lay_out(const point<R>& tile) const {
        block_plan<R> plan{};
        plan.windows = windows_;
        point<R> extents = spans(tile);
        plan.sources = staged_box<R>(extents);
        for (unsigned a = R; a-- > 0;) {
            if (windows_[a].is_untouched()) continue;
            extents[a] = tile[a];
            const int inner = extents.dense_strides()[a];
            const bool slides = merges_ && windows_[a].is_plain() && windows_[a].stride.value() == 1;
            // Longer groups would leave threads idle.
            const int longest = least(windows_[a].size, clamped(narrow(extents.volume() / most_block_threads), 7, 63));
            const int group = slides ? longest - 1 + longest % 2 : lockstep_targets;
            const point<3> items{{narrow(extents.volume() / tile[a] / inner), groups_of(group, tile[a]), inner}};
            plan.passes[plan.pass_count++] = block_pass{a, inner, slides, group, grid<3>(items)};
        }
        plan.targets = staged_box<R>(tile);
        point<R> tiles;
        for (std::size_t a = 0; a < R; ++a) tiles[a] = groups_of(tile[a], targets_[a]);
        plan.tiles = grid<R>(tiles);
        const buffers needed = cells_for(tile);
        plan.second_buffer = narrow(needed.cells[0]);
        plan.cells = narrow(needed.volume());
        return plan;
    }

    const local_windows<R>& windows_;
    bool transposed_;
    bool merges_;
    index_t room_;
    point<R> targets_;
    std::size_t innermost_ = R - 1;
};

/// The launches that fold some windows: one if its tiles overlap little, and else one for the inner axes first.
template <std::size_t R>
POOLX_DETAIL_BOOKKEEPING bool plan_blocks(const local_windows<R>& windows, const block_terms& terms,
                                          std::vector<block_plan<R>>& launches) {
    // A further launch writes and reads every cell, which takes about as long as loading each so often.
    constexpr double most_overhead = 4;
    // And it takes as long to start as so many loads do.
    constexpr double loads_per_launch = 4 << 20;
    const bool transposed = terms.transposed;
    const auto whole = block_planner<R>(windows, terms).plan();
    std::size_t outermost = 0;
    while (outermost < R && windows[outermost].is_untouched()) ++outermost;
    const bool has_one_axis = std::all_of(windows.axes + lesser(outermost + 1, R), windows.axes + R,
                                          [](const local_axis& axis) { return axis.is_untouched(); });
    if (whole && (has_one_axis || whole->overhead(transposed) <= most_overhead ||
                  whole->tiles.size() * static_cast<double>(whole->cells) <= loads_per_launch))
        return launches.push_back(*whole), true;
    if (has_one_axis) return false;
    local_windows<R> inner = windows;
    local_windows<R> outer = windows;
    const local_axis& split = windows[outermost];
    inner.axes[outermost] = local_axis::untouched(transposed ? split.windows : split.positions);
    for (std::size_t a = outermost + 1; a < R; ++a)
        outer.axes[a] = local_axis::untouched(transposed ? windows[a].positions : windows[a].windows);
    return gpu::plan_blocks(inner, terms, launches) && gpu::plan_blocks(outer, terms, launches);
}

} // namespace poolx::detail::gpu
