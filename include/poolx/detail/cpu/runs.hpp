// Cuts a box of windows into runs, in which every window has the same taps. Kernels take runs and
// know no geometry: padding only shortens a run's list of taps.
#pragma once

#include <poolx/detail/cpu/streaming.hpp>
#include <poolx/detail/geometry.hpp>

namespace poolx::detail::inline POOLX_DETAIL_BUILD::host {

/// The streams of a run. The extra one is a table of divisors, or holds tap numbers.
enum stream : std::uint8_t { source_stream, target_stream, extra_stream };

struct tap {
    index_t offset;
    index_t number;
};

struct run {
    index_t start[3]{};
    /// Neighbours in the target. In the source they are `row_step` apart.
    index_t length = 1;
    index_t row_step = 1;
    loop<3> rows{};
    loop<3> planes{};
    const tap* taps = nullptr;
    index_t tap_count = 0;
    /// Unless `slide_stride` is 0, each element is the first of `slide.count` windows. Those have three columns of the
    /// listed taps, `slide.step[source_stream]` apart, and start `slide_stride` columns apart.
    loop<2> slide{};
    index_t slide_stride = 0;
    /// How many neighbours each listed tap stands for.
    index_t reach = 1;
    index_t divisor = 1;

    index_t row_count() const { return rows.count * planes.count; }

    template <class T>
    bool streams(const traffic& memory, const void* target) const {
        constexpr auto size = static_cast<index_t>(sizeof(T));
        return memory.streams_to(target) &&
               memory.streams_lines(static_cast<const T*>(target) + start[target_stream], length * size,
                                    rows.step[target_stream] * size, planes.step[target_stream] * size,
                                    slide.step[target_stream] * size);
    }

    /// Calls f(source, target, extra) with the offsets of each row. The steps stay in memory, to leave f the registers.
    template <class F>
    POOLX_DETAIL_INLINE void for_each_row(F&& f) const {
        for (index_t plane = 0; plane < planes.count; ++plane) {
            index_t source = start[source_stream] + plane * planes.step[source_stream];
            index_t target = start[target_stream] + plane * planes.step[target_stream];
            index_t extra = start[extra_stream] + plane * planes.step[extra_stream];
            for (index_t left = rows.count; left > 0; --left) {
                f(source, target, extra);
                source += rows.step[source_stream];
                target += rows.step[target_stream];
                extra += rows.step[extra_stream];
            }
        }
    }

    /// Calls f(source, target, extra) for each piece of `Width` elements of each row. A row's last piece overlaps
    /// the one before it, and a shorter row is one piece.
    template <index_t Width, index_t RowStep = 1, class F>
    POOLX_DETAIL_INLINE void for_each_piece(traffic& shared, index_t cost, F&& f, index_t extra_step = 1) const {
        const index_t last = greater(length - Width, 0);
        prefetcher::cursor ahead(shared, row_count() * ((length + Width - 1) / Width), cost);
        for_each_row([&](index_t source, index_t target, index_t extra) POOLX_DETAIL_INLINED {
            for (index_t j = 0;; j = lesser(j + Width, last)) {
                ahead.advance();
                f(source + RowStep * j, target + j, extra + extra_step * j);
                if (j == last) break;
            }
        });
    }
};

/// How one axis of the target relates to the source.
struct axis_walk {
    enum kind : std::uint8_t {
        /// Target position p reads source position p * step.
        copied,
        /// The target holds windows, the source their input.
        pooled,
        /// The target holds every input position, or with a `step` of the stride one phase of them; the source holds
        /// the windows that cover them.
        spread,
    };

    kind how = copied;
    index_t extent = 1;
    index_t step = 1;
    /// The positions of the first elements, in their tensors.
    index_t target_origin = 0;
    index_t source_origin = 0;
    const axis_geometry* windows = nullptr;
    /// Whether the target's windows have a share in the run's divisor.
    bool counted = false;
    /// Whether kernels take the axis themselves where its windows have three taps.
    bool slides = false;
};

/// Evenly spaced target positions with the same taps.
struct segment {
    index_t count = 1;
    index_t target = 0;
    index_t target_step = 1;
    index_t source = 0;
    index_t source_step = 1;
    /// The taps' offsets from `source`, and their numbers.
    progression taps{0, 1, 1};
    progression numbers{0, 1, 1};
    index_t divisor = 1;
};

/// The segment of windows that starts at position p of the target.
POOLX_DETAIL_BOOKKEEPING inline segment window_segment(const axis_walk& axis, index_t p, bool count_padding) {
    const axis_geometry& g = *axis.windows;
    const index_t o = axis.target_origin + p;
    const progression inside = g.taps(o);
    segment s{.target = p, .source = p * axis.step, .source_step = axis.step};
    if (inside.count == g.size && !g.adaptive)
        s.count = lesser(axis.extent - p, (g.input - g.span() - inside.first) / g.stride + 1);
    if (axis.counted) s.divisor = g.divisor(o, count_padding);
    if (axis.how == axis_walk::pooled) {
        s.source = inside.first - axis.source_origin;
        s.source_step = s.count > 1 ? g.stride : 1;
        s.taps = {0, inside.count, inside.count > 1 ? inside.step : 1};
        s.numbers.first = g.tap_at(o, inside.first);
    }
    return s;
}

/// The segment of input positions that starts at p. Away from the ends, positions a stride apart are alike.
POOLX_DETAIL_BOOKKEEPING inline segment cover_segment(const axis_walk& axis, index_t p, index_t& next) {
    const axis_geometry& g = *axis.windows;
    const index_t i = axis.target_origin + p * axis.step;
    const progression readers = g.covers(i);
    segment s{.target = p, .source = readers.first - axis.source_origin, .taps = {0, readers.count, readers.step}};
    if (readers.count > 0) s.numbers.first = g.tap_at(readers.first, i);
    if (readers.count > 1) s.numbers.step = g.tap_at(readers.first + readers.step, i) - s.numbers.first;
    next = p + 1;
    const auto place = [&](index_t position) { return ceil_div(greater(position - axis.target_origin, 0), axis.step); };
    const index_t regular_first = place(g.span() - g.stride - g.before);
    const index_t regular_end = lesser(place(g.output * g.stride - g.before), axis.extent);
    if (g.adaptive || p < regular_first || p >= regular_end) return s;
    const index_t phases = g.stride / axis.step;
    s.count = ceil_div(regular_end - p, phases);
    s.target_step = s.count > 1 ? phases : 1;
    if (next - regular_first == phases) next = regular_end;
    return s;
}

template <std::size_t R>
class run_walker {
public:
    axis_walk axes[R];
    shape<R> strides[3];
    /// The steps of each stream along a row.
    loop<3> row{1, {1, 1, 0}};
    /// Unless 0, innermost taps that are this far apart are listed as one, with a reach.
    index_t reach_step = 0;
    bool count_padding = false;

    /// Calls f(run). Every window has the `common` taps, times those of its pooled or spread axes.
    template <class F>
    void walk(const tap* common, index_t common_count, const F& f) {
        common_ = common;
        common_count_ = common_count;
        visitor_ = &f;
        visit_ = [](const void* visitor, const run& r) { (*static_cast<const F*>(visitor))(r); };
        choose_segments(0);
    }

    template <class F>
    void walk(const F& f) {
        const tap only{};
        walk(&only, 1, f);
    }

private:
    POOLX_DETAIL_BOOKKEEPING void choose_segments(std::size_t axis) { // NOLINT(misc-no-recursion)
        for (; axis < R && axes[axis].how == axis_walk::copied && !axes[axis].counted; ++axis)
            chosen_[axis] = segment{.count = axes[axis].extent, .source_step = axes[axis].step};
        if (axis == R) return emit();
        for (index_t p = 0; p < axes[axis].extent;) {
            if (axes[axis].how == axis_walk::spread) {
                chosen_[axis] = host::cover_segment(axes[axis], p, p);
            } else {
                chosen_[axis] = host::window_segment(axes[axis], p, count_padding);
                p += chosen_[axis].count;
            }
            choose_segments(axis + 1);
        }
    }

    POOLX_DETAIL_BOOKKEEPING void emit() {
        run whole;
        loop_nest<3, R> nest;
        nest.loops[0] = row;
        for (std::size_t axis = R; axis-- > 0;) {
            const segment& s = chosen_[axis];
            const index_t stride[3] = {strides[0][axis], strides[1][axis], strides[2][axis]};
            whole.start[source_stream] += s.source * stride[0];
            whole.start[target_stream] += s.target * stride[1];
            whole.start[extra_stream] += s.target * stride[2];
            whole.divisor *= s.divisor;
            if (slides(axis)) {
                whole.slide = {s.count, {stride[0], s.target_step * stride[1]}};
                whole.slide_stride = s.source_step;
            } else if (s.count > 1)
                nest.wrap({s.count, {s.source_step * stride[0], s.target_step * stride[1], s.target_step * stride[2]}});
        }
        list_taps(whole);
        whole.length = nest.loops[0].count;
        whole.row_step = row.step[source_stream];
        whole.rows = nest.loops[1];
        whole.planes = nest.loops[2];
        if (nest.depth <= 3) return visit_(visitor_, whole);
        nest.for_each_outer(3, [&](const index_t* offsets) {
            run part = whole;
            for (std::size_t s = 0; s < 3; ++s) part.start[s] += offsets[s];
            visit_(visitor_, part);
        });
    }

    /// A run without taps is cleared row by row, so all of its positions must be in its rows.
    bool slides(std::size_t axis) const {
        if (!axes[axis].slides || chosen_[axis].taps.count != 3) return false;
        for (const segment& s : chosen_) {
            if (s.taps.count == 0) return false;
        }
        return true;
    }

    /// In row-major order.
    POOLX_DETAIL_BOOKKEEPING void list_taps(run& r) {
        std::size_t listed_axes = R;
        for (; reach_step != 0 && listed_axes > 0; --listed_axes) {
            const progression& taps = chosen_[listed_axes - 1].taps;
            if (taps.count > 1 && taps.step * strides[source_stream][listed_axes - 1] != r.reach * reach_step) break;
            r.reach *= taps.count;
        }
        r.tap_count = common_count_;
        for (std::size_t axis = 0; axis < listed_axes; ++axis)
            r.tap_count *= slides(axis) ? 1 : chosen_[axis].taps.count;
        if (r.tap_count == 0) return;
        tap* taps = taps_.reserve(r.tap_count);
        r.taps = taps;
        index_t listed = common_count_;
        for (index_t t = 0; t < listed; ++t) taps[t] = common_[t];
        index_t numbers_inside = 1;
        for (std::size_t axis = listed_axes; axis-- > 0;
             numbers_inside *= axes[axis].windows == nullptr ? 1 : axes[axis].windows->size) {
            if (axes[axis].how == axis_walk::copied || slides(axis)) continue;
            const segment& s = chosen_[axis];
            for (index_t j = s.taps.count; j-- > 0;) {
                const tap shift{j * s.taps.step * strides[source_stream][axis],
                                (s.numbers.first + j * s.numbers.step) * numbers_inside};
                for (index_t t = 0; t < listed; ++t)
                    taps[j * listed + t] = {taps[t].offset + shift.offset, taps[t].number + shift.number};
            }
            listed *= s.taps.count;
        }
    }

    segment chosen_[R];
    scratch<tap> taps_;
    const tap* common_ = nullptr;
    index_t common_count_ = 0;
    const void* visitor_ = nullptr;
    void (*visit_)(const void*, const run&) = nullptr;
};

/// Sets a walker up for the windows along the axes [first, end). If `may_skip`, rows of single elements at stride 2
/// stay rows, with a `row_step` of 2.
template <std::size_t R>
POOLX_DETAIL_BOOKKEEPING void walk_axes(run_walker<R>& walker, axis_walk::kind how, const geometry<R>& windows,
                                        const box<R>& target, const shape<R>& source_origin, bool may_skip,
                                        std::size_t first = 0, std::size_t end = R) {
    walker.row = {1, {1, 1, 1}};
    for (std::size_t axis = 0; axis < R; ++axis) {
        const axis_geometry& g = windows[axis];
        const bool walks = g.pools() && axis >= first && axis < end;
        walker.axes[axis] = {
            walks ? how : axis_walk::copied, target.extents[axis], 1, target.origin[axis], source_origin[axis], &g};
        if (may_skip && target.extents[axis] > 1) walker.row.step[source_stream] = walks && g.stride == 2 ? 2 : 1;
    }
}

} // namespace poolx::detail::inline POOLX_DETAIL_BUILD::host
