// Cuts a result into tiles whose inputs and scratch stay in a core's cache. Only shapes decide, never threads.
#pragma once

#include <poolx/detail/cpu/pool_evaluators.hpp>

namespace poolx::detail::inline POOLX_DETAIL_BUILD::host {

/// In bytes.
struct tile_cost {
    /// What a tile moves, with a surcharge for each separate stretch of memory.
    double work = 0;
    /// What it holds at once.
    double held = 0;
    bool has_chunked_node = false;
};

template <std::size_t R>
POOLX_DETAIL_BOOKKEEPING void add_box_cost(tile_cost& cost, const shape<R>& part, const shape<R>& whole,
                                           std::size_t element_size, bool in_memory) {
    auto bytes = static_cast<double>(element_size);
    double stretches = 1;
    bool contiguous = true;
    for (std::size_t axis = R; axis-- > 0;) {
        bytes *= static_cast<double>(part[axis]);
        if (!contiguous) stretches *= static_cast<double>(part[axis]);
        contiguous = contiguous && part[axis] == whole[axis];
    }
    cost.held += bytes;
    cost.work += bytes + stretches * (in_memory ? 512 : 64);
}

/// Whole axes of a tensor are pooled as they are read, so little of it needs to stay in the cache.
template <class E>
bool reads_in_one_sweep(const E& /*e*/) {
    return false;
}
template <class Reducer, class L, class T>
bool reads_in_one_sweep(const expression<pool_op<Reducer, L>, tensor_view<const T, L>>& e) {
    bool whole = true;
    for (const axis_geometry& g : e.op.windows.axes) whole = whole && (!g.pools() || g.output == 1);
    return whole;
}

template <class E>
POOLX_DETAIL_BOOKKEEPING void add_cost(tile_cost& cost, const E& e, const box_of<E>& part, bool is_root) {
    if constexpr (!node<E>) {
        host::add_box_cost(cost, part.extents, e.shape(), sizeof(value_of<E>), true);
    } else {
        using op = typename E::op_type;
        if (is_root || !only_renames<op>)
            host::add_box_cost(cost, part.extents, e.shape(), sizeof(value_of<E>), is_root);
        const double before = cost.held;
        host::for_each_tiled_operand(
            e, part, [&](const auto& x, const auto& region) { host::add_cost(cost, x, region, false); });
        if (host::reduces_in_chunks(e.op)) {
            cost.has_chunked_node = true;
            cost.held = before + 256 * kibibyte + 16 * static_cast<double>(detail::volume(part.extents));
        } else if (host::reads_in_one_sweep(e)) {
            cost.held = before + (cost.held - before) / 2;
        }
    }
}

/// Tiles' extents are multiples of these.
template <class E>
shape_of<E> grain_of(const E& e) {
    shape_of<E> grain = filled<rank_of<E>>(1);
    if constexpr (requires { e.op.blocks; }) {
        const auto& blocks = e.op.blocks;
        if (e.shape() == blocks.space) return blocks.block;
        grain[blocks.channel] = blocks.order == depth_order::crd ? blocks.cells() : e.shape()[blocks.channel];
    }
    if constexpr (requires { e.op.mean; }) {
        for (std::size_t axis = 0; axis < rank_of<E>; ++axis)
            grain[axis] = e.op.windows[axis].stride <= 16 ? e.op.windows[axis].stride : 1;
    }
    return grain;
}

template <std::size_t R>
struct tiling {
    shape<R> extents;
    tile_cost each;
    /// Of all tiles.
    double work = 0;
};

/// How much more work, as a factor, a smaller tile is worth.
inline double price_of_halving(double held) {
    if (held > 4096 * kibibyte) return 4;
    if (held > 384 * kibibyte) return 1.25;
    return held > 256 * kibibyte ? 1.03 : 0;
}

/// Halves the tile again and again, each time along the axis where that adds the least work.
template <std::size_t R>
POOLX_DETAIL_BOOKKEEPING tiling<R> choose_tiling(const shape<R>& whole, const shape<R>& grain, const void* e,
                                                 tile_cost (*cost_of)(const void*, const box<R>&)) {
    const auto rate = [&](const shape<R>& extents) {
        box<R> middle{{}, extents};
        double tiles = 1;
        for (std::size_t axis = 0; axis < R; ++axis) {
            middle.origin[axis] = (whole[axis] - extents[axis]) / 2 / grain[axis] * grain[axis];
            tiles *= static_cast<double>(whole[axis]) / static_cast<double>(extents[axis]);
        }
        const tile_cost each = cost_of(e, middle);
        return tiling<R>{extents, each, each.work * tiles};
    };
    tiling<R> current = rate(whole);
    while (host::price_of_halving(current.each.held) > 0) {
        tiling<R> best{
            .extents = current.extents, .each = {}, .work = current.work * host::price_of_halving(current.each.held)};
        for (std::size_t axis = 0; axis < R; ++axis) {
            shape<R> halved = current.extents;
            const index_t unit = axis + 1 == R && grain[axis] == 1 && halved[axis] > 64 ? 64 : grain[axis];
            halved[axis] = ceil_div(ceil_div(halved[axis], 2), unit) * unit;
            if (halved[axis] >= current.extents[axis]) continue;
            const tiling<R> candidate = rate(halved);
            if (candidate.work < best.work && candidate.each.held < 0.9 * current.each.held) best = candidate;
            if (best.work < 1.004 * current.work) break;
        }
        if (best.extents == current.extents) break;
        current = best;
    }
    return current;
}

template <class E>
tiling<rank_of<E>> tiling_for(const E& e) {
    return host::choose_tiling<rank_of<E>>(e.shape(), host::grain_of(e), &e,
                                           [](const void* root, const box_of<E>& part) {
                                               tile_cost cost;
                                               host::add_cost(cost, *static_cast<const E*>(root), part, true);
                                               return cost;
                                           });
}

} // namespace poolx::detail::inline POOLX_DETAIL_BUILD::host
