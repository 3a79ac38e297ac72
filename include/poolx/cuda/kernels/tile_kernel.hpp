// The common windows and their gradients. The size and the stride are constants, and a thread keeps a small tile of
// targets in its registers, so every loop unrolls and each source is loaded once for the tile. In a volume the thread
// then walks along the depth, and keeps the planes that the next targets share.
//
// No load depends on a branch: a source beyond the border is read as the nearest one inside, and then left out.
#pragma once

#include <poolx/cuda/folds/fold.hpp>
#include <poolx/cuda/plan/tile_plan.hpp>

namespace poolx::detail::gpu {

template <class Tile, class Fold, class Source, class Sink>
struct tile_kernel {
    static constexpr const char* name = Tile::row_packet > 1 ? "tiles of row packets"
                                        : Tile::lanes > 1    ? "tiles of channel packets"
                                                             : "tiles";
    static constexpr std::size_t R = Tile::rank;
    static constexpr bool transposed = Fold::transposed;
    static constexpr bool is_prone_to_spill = sizeof(typename Fold::cell) == 1;
    static constexpr int V = Tile::lanes;
    static constexpr int rows = Tile::down::targets;
    static constexpr int columns = Tile::across::targets;
    static constexpr unsigned D = Tile::depth_axis;
    static constexpr unsigned H = Tile::height_axis;
    static constexpr unsigned W = Tile::width_axis;
    using down = typename Tile::down;
    using across = typename Tile::across;

    template <class T>
    struct plane_of {
        packet<T, V> at[rows][columns];
    };
    using states = plane_of<typename Fold::state>;

    Fold fold;
    Source source;
    Sink sink;
    tile_plan<R> plan;

    /// The first target and the first source of a tile. Either may lie outside.
    struct corners {
        point<R> target;
        point<R> source;
    };

    POOLX_DETAIL_DEVICE void operator()(int thread) const {
        corners first{plan.threads(thread), {}};
        if constexpr (W + 1 < R) first.target[R - 1] *= V;
        first.source = first.target;
        place<across>(first, W);
        if constexpr (Tile::has_height) place<down>(first, H);
        if constexpr (Tile::has_depth) {
            walk(first);
        } else {
            states all{};
            add_plane(all, first, 0, 1);
            write(all, first.target, 1);
        }
    }

private:
    template <class Pattern>
    POOLX_DETAIL_DEVICE void place(corners& first, unsigned axis) const {
        const int tile = first.target[axis];
        first.target[axis] = (transposed ? plan.first_target[axis] : 0) + tile * Pattern::targets;
        first.source[axis] = plan.first_source[axis] + tile * Pattern::advance;
    }

    POOLX_DETAIL_DEVICE int sources(unsigned axis) const { return plan.windows[axis].template sources<transposed>(); }
    POOLX_DETAIL_DEVICE int targets(unsigned axis) const { return plan.windows[axis].template targets<transposed>(); }

    POOLX_DETAIL_DEVICE void walk(corners first) const {
        const local_axis& depth = plan.windows[D];
        int& target = first.target[D];
        int& next = first.source[D];
        target *= plan.stretch;
        next = 0;
        [[maybe_unused]] plane_of<typename Fold::cell> kept[Tile::kept_planes]{};
        POOLX_DETAIL_DEVICE_UNROLL(1)
        for (const int end = least(target + plan.stretch, targets(D)); target < end; ++target) {
            const run planes = depth.template sources_of<transposed>(target);
            const auto tap_of = [&](int plane) {
                const int place = transposed ? target - depth.start(plane) : plane - depth.start(target);
                return tap{place * Tile::plane_taps, D, place, transposed ? plane : target};
            };
            states all{};
            next = Fold::separable ? most(next, planes.first) : planes.first;
            POOLX_DETAIL_DEVICE_UNROLL(1)
            for (; next < planes.first + planes.count; ++next) {
                // Or the offsets of all loads would be worked out before the loop, and fill the registers.
                gpu::forget(first.source[H]);
                const int count = transposed ? depth.count(next) : 1;
                if constexpr (Fold::separable) {
                    states plane{};
                    add_plane(plane, first, 0, count);
                    keep(kept, plane);
                } else {
                    add_plane(all, first, tap_of(next).number, count);
                }
            }
            if constexpr (Fold::separable) {
                POOLX_DETAIL_DEVICE_UNROLL()
                for (int age = Tile::kept_planes; age > 0; --age) {
                    if (age <= planes.count) add_kept(all, kept[age - 1], age == planes.count, tap_of(next - age));
                }
            }
            write(all, first.target, transposed ? 1 : depth.count(target));
        }
    }

    POOLX_DETAIL_DEVICE void keep(plane_of<typename Fold::cell>* kept, const states& newest) const {
        POOLX_DETAIL_DEVICE_UNROLL()
        for (int age = Tile::kept_planes - 1; age > 0; --age) kept[age] = kept[age - 1];
        POOLX_DETAIL_DEVICE_UNROLL()
        for (int i = 0; i < rows * columns; ++i)
            kept[0].at[i / columns][i % columns] = gpu::close_lanes(fold, newest.at[i / columns][i % columns]);
    }

    POOLX_DETAIL_DEVICE void add_kept(states& all, const plane_of<typename Fold::cell>& plane, bool opens,
                                      const tap& by) const {
        POOLX_DETAIL_DEVICE_UNROLL()
        for (int i = 0; i < rows * columns; ++i) {
            auto& so_far = all.at[i / columns][i % columns];
            const auto& more = plane.at[i / columns][i % columns];
            so_far = opens ? gpu::open_lanes(fold, more, by) : gpu::add_lanes(fold, so_far, more, by);
        }
    }

    /// Folds the sources that the tile has in one plane. The plane adds `plane_tap` to their taps' numbers, and is
    /// a factor `plane_count` of their divisors.
    POOLX_DETAIL_DEVICE void add_plane(states& all, const corners& first, [[maybe_unused]] index_t plane_tap,
                                       [[maybe_unused]] int plane_count) const {
        POOLX_DETAIL_DEVICE_UNROLL()
        for (int j = 0; j < down::sources; ++j) {
            point<R> start = first.source;
            if constexpr (Tile::has_height) start[H] = clamped(start[H] + j, 0, sources(H) - 1);
            const auto values = read_row(start);
            cells_of<Fold, V> row[across::sources];
            POOLX_DETAIL_DEVICE_UNROLL()
            for (int k = 0; k < across::sources; ++k) {
                const int window = first.source[W] + k;
                int count = 0;
                if constexpr (transposed && Fold::merges)
                    count = plane_count * count_of_row(start) *
                            plan.windows[W].plain_count(clamped(window, 0, sources(W) - 1));
                row[k] = gpu::lift_lanes(fold, gpu::lanes_from<V>(values, k * V), count);
                if constexpr (!Fold::separable) {
                    const bool is_real =
                        gpu::is_within(window, sources(W)) && (!Tile::has_height || start[H] == first.source[H] + j);
                    row[k] = gpu::each_lane([&](const auto& each) { return fold.renumbered(each, plane_tap, is_real); },
                                            row[k]);
                }
            }
            POOLX_DETAIL_DEVICE_UNROLL()
            for (int c = 0; c < columns; ++c) add_row(all, row, first, j, c);
        }
    }

    /// Adds row j of the sources to column c of the targets.
    POOLX_DETAIL_DEVICE void add_row(states& all, const cells_of<Fold, V>* row, const corners& first, int j,
                                     int c) const {
        const auto add_line = [&](states_of<Fold, V>& so_far, int first_tap) {
            POOLX_DETAIL_DEVICE_UNROLL()
            for (int k = 0; k < across::sources; ++k) add<across>(so_far, row[k], first, W, c, k, first_tap, 1);
        };
        if constexpr (Tile::has_height && Fold::separable) {
            states_of<Fold, V> line{};
            add_line(line, 0);
            POOLX_DETAIL_DEVICE_UNROLL()
            for (int r = 0; r < rows; ++r)
                add<down>(all.at[r][c], gpu::close_lanes(fold, line), first, H, r, j, 0, Tile::size);
        } else {
            POOLX_DETAIL_DEVICE_UNROLL()
            for (int r = 0; r < rows; ++r) {
                if (down::meet(r, j)) add_line(all.at[r][c], down::tap(r, j) * Tile::size);
            }
        }
    }

    /// Along one axis, adds the tile's source s to its target t, if they meet.
    template <class Pattern>
    POOLX_DETAIL_DEVICE void add(states_of<Fold, V>& so_far, const cells_of<Fold, V>& more, const corners& first,
                                 unsigned axis, int t, int s, int first_tap, int tap_step) const {
        if (!Pattern::meet(t, s)) return;
        const int position = first.source[axis] + s;
        int window = 0;
        if constexpr (Fold::weighs)
            window = clamped(transposed ? position : first.target[axis] + t, 0, plan.windows[axis].windows - 1);
        const bool opens = !Fold::starts_empty && Pattern::tap(t, s) == 0;
        // A window that starts in the padding has read position 0 in its place, which then must not count again.
        const int place = opens ? most(-position, 0) : Pattern::tap(t, s);
        const tap by{first_tap + place * tap_step, axis, place, window};
        if (opens) {
            so_far = gpu::open_lanes(fold, more, by);
        } else if (Fold::idempotent || !Fold::separable || Pattern::is_inside(s) ||
                   (position >= (Fold::starts_empty ? 0 : 1) && position < sources(axis))) {
            so_far = gpu::add_lanes(fold, so_far, more, by);
        }
    }

    POOLX_DETAIL_DEVICE auto read_row(const point<R>& start) const {
        const auto read_cells = [&](auto count, int skipped) {
            return source.template read<V>(gpu::cells_from<count.value>(start, W, start[W] + skipped, 1, sources(W)));
        };
        if constexpr (Tile::row_packet == 1) {
            return read_cells(std::integral_constant<int, across::sources>{}, 0);
        } else {
            constexpr int lanes = Tile::row_packet / (transposed ? Tile::stride : 1);
            constexpr int after = across::sources - across::before - across::advance;
            packet<value_of<Source>, across::sources * V> row;
            gpu::set_lanes(row, across::before * V,
                           source.template read<lanes>(packets_from<lanes>(start, across::before)));
            if constexpr (across::before > 0)
                gpu::set_lanes(row, 0, read_cells(std::integral_constant<int, across::before>{}, 0));
            if constexpr (after > 0) {
                constexpr int end = across::sources - after;
                gpu::set_lanes(row, end * V, read_cells(std::integral_constant<int, after>{}, end));
            }
            return row;
        }
    }

    /// V packets of a row, which runs on through the channels.
    template <int Lanes>
    POOLX_DETAIL_DEVICE static cells<R, V> packets_from(const point<R>& start, int skipped) {
        cells<R, V> at{start.with(W, 0).with(R - 1, 0), R - 1, {}};
        POOLX_DETAIL_DEVICE_UNROLL()
        for (int m = 0; m < V; ++m) at.along[m] = (start[W] + skipped) * V + m * Lanes;
        return at;
    }

    POOLX_DETAIL_DEVICE point<R> target_at(point<R> first, int r, int c) const {
        if constexpr (Tile::has_height) first[H] = clamped(first[H] + r, 0, targets(H) - 1);
        first[W] = Tile::row_packet > 1 ? first[W] + c : clamped(first[W] + c, 0, targets(W) - 1);
        return first;
    }

    POOLX_DETAIL_DEVICE int count_of_row(const point<R>& window) const {
        return static_cast<int>(plan.windows.count) * (Tile::has_height ? plan.windows[H].plain_count(window[H]) : 1);
    }

    POOLX_DETAIL_DEVICE void rescue(results_of<Fold, rows * columns * V>& results, const states& all,
                                    const point<R>& first, int plane_count) const {
        bool is_any_spoilt = false;
        POOLX_DETAIL_DEVICE_UNROLL()
        for (int l = 0; l < rows * columns * V; ++l)
            is_any_spoilt |= Fold::is_spoilt(all.at[l / V / columns][l / V % columns].lane[l % V]);
        if (!is_any_spoilt) [[likely]]
            return;
        gpu::replace_in_turn(results, [&](int lane, const typename Fold::result& found) {
            if (!Fold::is_spoilt(found)) return found;
            point<R> window = target_at(first, lane / V / columns, lane / V % columns);
            window[R - 1] += lane % V;
            lattice_of_runs<R> taps;
            POOLX_DETAIL_DEVICE_UNROLL()
            for (unsigned a = 0; a < R; ++a)
                taps.along[a] = Tile::pools(a) ? plan.windows[a].plain_taps(window[a]) : run{window[a], 1, 1};
            return gpu::rescued(fold, source, taps,
                                plane_count * count_of_row(window) * plan.windows[W].plain_count(window[W]));
        });
    }

    POOLX_DETAIL_DEVICE void write(const states& all, const point<R>& first, int plane_count) const {
        results_of<Fold, rows * columns * V> results;
        POOLX_DETAIL_DEVICE_UNROLL()
        for (int r = 0; r < rows; ++r) {
            packet<decltype(fold.finish(all.at[0][0].lane[0], 0)), columns * V> row;
            POOLX_DETAIL_DEVICE_UNROLL()
            for (int c = 0; c < columns; ++c) {
                const point<R> window = target_at(first, r, c);
                const int in_row = across::is_unclipped(c) ? Tile::size : plan.windows[W].plain_count(window[W]);
                const int count = transposed ? 0 : plane_count * count_of_row(window) * in_row;
                POOLX_DETAIL_DEVICE_UNROLL()
                for (int l = 0; l < V; ++l) row.lane[c * V + l] = fold.finish(all.at[r][c].lane[l], count);
            }
            gpu::set_lanes(results, r * columns * V, gpu::convert_lanes<typename Fold::result>(row));
        }
        if constexpr (Fold::may_overflow) rescue(results, all, first, plane_count);
        POOLX_DETAIL_DEVICE_UNROLL()
        for (int r = 0; r < rows; ++r) {
            if constexpr (Tile::has_height) {
                if (!gpu::is_within(first[H] + r, targets(H))) continue;
            }
            const auto row = gpu::lanes_from<columns * V>(results, r * columns * V);
            const point<R> start = target_at(first, r, 0);
            if constexpr (Tile::row_packet > 1) {
                sink.template write<columns>(packets_from<columns>(start, 0), row, gpu::repeated<V>(true));
            } else {
                sink.template write<V>(gpu::cells_from<columns>(start, W, first[W], 1, targets(W)), row,
                                       gpu::those_within<columns>(first[W], 1, 0, targets(W)));
            }
        }
    }
};

} // namespace poolx::detail::gpu
