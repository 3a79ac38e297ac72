// Writes the program of a strip, pass by pass.
#pragma once

#include <poolx/cpu/plan/emitter.hpp>

namespace poolx::detail::host::inline POOLX_DETAIL_ENGINE {

class strip_writer {
public:
    strip_writer(const pool_plan& plan, const region& part, const tile_layout& layout, arena& memory)
        : plan_(plan), rank_(plan.rank), lanes_(plan.traits.lanes), memory_(memory), out_(plan, layout, memory),
          target_{buffer::target, 0, part, layout.target},
          current_{buffer::source, 0, source_box(plan, part), layout.source} {}

    POOLX_DETAIL_BOOKKEEPING program write() {
        if (product(current_.part.extents, 0, rank_) == 0) {
            merge_order nothing;
            nothing.more_taps.count = 0;
            current_.part = target_.part;
            out_.merge(current_, target_, nothing);
            return out_.result();
        }
        if (plan_.pass_count == 0) {
            // A move may take several sweeps, each of which would weigh or select again.
            const bool acts_on_taps = plan_.traits.weighted || (!plan_.traits.separable && !plan_.traits.plain_input);
            acts_on_taps ? out_.merge(current_, target_, {}) : move(current_, target_);
        }
        for (std::size_t number = 0; number < plan_.pass_count; ++number) {
            const pass& p = plan_.passes[number];
            if (is_transposed(number) && (number == 0 || !is_transposed(number - 1))) transpose_for(p);
            if (p.way == method::padded) pad(p.last_axis);
            const strip_array result = destination(number);
            if (p.way == method::clipped) {
                clip(number, result);
            } else if (p.way == method::folded) {
                fold(p.last_axis, result);
            } else {
                shift(p, result);
            }
            current_ = result;
        }
        return out_.result();
    }

private:
    bool is_transposed(std::size_t number) const {
        return number < plan_.pass_count && plan_.passes[number].first_axis >= plan_.transposed_from;
    }

    /// New scratch, in which the axes before `lane_axes` are the innermost.
    POOLX_DETAIL_BOOKKEEPING strip_array dense(const region& part, std::size_t lane_axes = 0) {
        strip_array made{buffer::scratch, 0, part, {}};
        index_t size = 1;
        for (std::size_t back = rank_; back > 0; --back) {
            const std::size_t axis = (back - 1 + lane_axes) % rank_;
            made.strides[axis] = size;
            size *= part.extents[axis];
        }
        made.offset = out_.take_scratch(size);
        return made;
    }

    index_t row_length(const strip_array& a) const { return contiguous_length(rank_, a.part.extents, a.strides); }
    index_t size_of(const strip_array& a) const { return product(a.part.extents, 0, rank_); }

    /// Copies, and lifts or finishes where the two sides need it. Those take long rows on both sides.
    POOLX_DETAIL_BOOKKEEPING void move(strip_array from, const strip_array& to, bool fills_gaps = false) {
        const bool lifts = from.in == buffer::source && !plan_.traits.plain_input;
        const bool finishes = to.in == buffer::target && plan_.finishes && !plan_.traits.plain_output;
        if ((lifts || finishes) && lesser(row_length(from), row_length(to)) >= lesser(lanes_, size_of(to)))
            return out_.merge(from, to, {});
        if (lifts) {
            const strip_array states = dense(from.part);
            out_.merge(from, states, {});
            from = states;
        }
        const strip_array states = finishes ? dense(to.part) : to;
        out_.copy(from, states, fills_gaps);
        if (finishes) out_.merge(states, to, {});
    }

    void settle(const strip_array& place, bool fills_gaps = false) {
        move(current_, place, fills_gaps);
        current_ = place;
    }

    /// Elements that can be are lifted only afterwards, as they have fewer parts than their states.
    POOLX_DETAIL_BOOKKEEPING void transpose_for(const pass& p) {
        strip_array turned = dense(current_.part, plan_.transposed_from);
        if (current_.in != buffer::source || !plan_.traits.input_fits_part || p.tiered) return settle(turned);
        turned.in = buffer::elements;
        out_.copy(std::exchange(current_, turned), turned);
    }

    /// Where a pass leaves its result: in the target, inside the next pass's padding, or in new scratch.
    POOLX_DETAIL_BOOKKEEPING strip_array destination(std::size_t number) {
        if (number + 1 == plan_.pass_count) return target_;
        region part = current_.part;
        for (std::size_t axis = plan_.passes[number].first_axis; axis <= plan_.passes[number].last_axis; ++axis) {
            part.origin[axis] = target_.part.origin[axis];
            part.extents[axis] = target_.part.extents[axis];
        }
        const pass& next = plan_.passes[number + 1];
        if (next.way == method::padded && plan_.lines[next.last_axis].period() == 1) {
            already_padded_ = true;
            return inside_padding(part, next.last_axis, next_padded_);
        }
        return dense(part, is_transposed(number) && is_transposed(number + 1) ? plan_.transposed_from : 0);
    }

    POOLX_DETAIL_BOOKKEEPING void clip(std::size_t number, const strip_array& result) {
        const pass& p = plan_.passes[number];
        const index_t behind = product(result.part.extents, p.last_axis + 1U, rank_);
        const bool turns_back = is_transposed(number) && !is_transposed(number + 1) &&
                                product(result.part.extents, plan_.transposed_from, rank_) > 1;
        // Narrow repeats are copies, which cannot finish.
        const bool finishes_later = result.in == buffer::target && plan_.lines[0].way == direction::spread &&
                                    plan_.traits.separable && !plan_.traits.plain_output && behind < lanes_;
        const bool direct = !turns_back && !finishes_later;
        strip_array made = direct ? result : dense(result.part, turns_back ? plan_.transposed_from : 0);
        if (turns_back && result.in == buffer::target && finishes_anywhere()) made.in = buffer::results;
        merge(p, plan_.lines[p.last_axis], current_, made);
        if (made.in == buffer::results) return out_.copy(made, result);
        if (!direct) move(made, result);
    }

    /// Whether results can be made in scratch of any order. A table of divisors has that of the target.
    bool finishes_anywhere() const {
        bool can = plan_.finishes && !plan_.makes_chunks && plan_.traits.output_fits_part;
        for (std::size_t axis = 0; axis < rank_ && plan_.traits.divides; ++axis) {
            const progression alike = plan_.lines[axis].regular();
            const index_t first = target_.part.origin[axis];
            can = can && first >= alike.first && first + target_.part.extents[axis] <= alike.first + alike.count;
        }
        return can;
    }

    /// Merges a pass's axes, the last of them along `inner`.
    POOLX_DETAIL_BOOKKEEPING void merge(const pass& p, const line& inner, strip_array from, const strip_array& to) {
        merge_order order;
        for (std::size_t axis = p.first_axis; axis < p.last_axis; ++axis) {
            if (plan_.lines[axis].merges()) order.lines[axis] = &plan_.lines[axis];
        }
        order.lines[p.last_axis] = &inner;
        if (p.scanned) return scan_in_pieces(p.last_axis, from, to);
        if (p.tiered) build_tiers(p.last_axis, inner, from, order);
        out_.merge(from, to, order);
    }

    /// Scans are twice as large as the strip, so they are made for a piece at a time, in the same place.
    POOLX_DETAIL_BOOKKEEPING void scan_in_pieces(std::size_t along, const strip_array& from, const strip_array& to) {
        const index_t room = static_cast<index_t>(this_machine().first_level) / 2 /
                             (plan_.traits.state_bytes * plan_.traits.state_parts);
        const std::size_t lane_axes = along >= plan_.transposed_from ? plan_.transposed_from : 0;
        dims most = from.part.extents;
        index_t behind = size_of(from) / most[along];
        for (std::size_t turn = 0; turn < rank_; ++turn) {
            const std::size_t axis = (turn + lane_axes) % rank_;
            if (axis == along) continue;
            behind /= most[axis];
            const index_t grain = ceil_div(group_slots * lanes_, behind);
            most[axis] = even_pieces(most[axis], greater(room * most[axis] / product(most, 0, rank_), grain), grain);
        }
        most[along] = to.part.extents[along];
        const auto length = [&most](std::size_t axis, index_t /*first*/) { return most[axis]; };
        const auto scan_piece = [&](const region& piece) {
            strip_array sources = from;
            strip_array targets = to;
            for (std::size_t axis = 0; axis < rank_; ++axis) {
                const index_t skipped = piece.origin[axis] - to.part.origin[axis];
                if (axis == along) continue;
                sources = sources.slice(axis, sources.part.origin[axis] + skipped, piece.extents[axis]);
                targets = targets.slice(axis, piece.origin[axis], piece.extents[axis]);
            }
            scan(along, sources, targets, lane_axes);
        };
        out_.reusing_scratch([&](const auto& free) {
            for_each_piece(rank_, to.part, length, [&](const region& piece) { free(), scan_piece(piece); });
        });
    }

    /// Van Herk's method. The padded line is cut into blocks as long as a window, so that each window is the end of one
    /// block and the start of the next. Positions count from the start of the padding.
    POOLX_DETAIL_BOOKKEEPING void scan(std::size_t axis, strip_array from, const strip_array& to,
                                       std::size_t lane_axes) {
        const axis_geometry& g = plan_.lines[axis].windows;
        from.part.origin[axis] += g.before;
        const index_t first = to.part.origin[axis] * g.stride;
        const index_t end = first + positions(axis);
        region all = from.part;
        all.origin[axis] = first;
        all.extents[axis] = positions(axis) + g.size;
        const strip_array ends = dense(all, lane_axes);
        const strip_array starts = dense(all, lane_axes);
        for (index_t block = first - first % g.size; block < end; block += g.size) {
            const index_t needed = greater(block, first);
            out_.scan(axis, from, ends.slice(axis, needed, block + g.size - needed), scanning::backwards);
            out_.scan(axis, from, starts.slice(axis, block + g.size, lesser(g.size, end - block)), scanning::forwards);
        }
        const line picked{{end, to.part.origin[axis] + to.part.extents[axis], 1, g.stride}};
        merge_order order;
        order.lines[axis] = &picked;
        order.more_taps = {0, 2, starts.offset + g.size * starts.strides[axis] - ends.offset};
        out_.merge(ends, to, order);
    }

    /// Entry i of each tier merges `tier_base` entries of the one below, from i on.
    POOLX_DETAIL_BOOKKEEPING void build_tiers(std::size_t axis, const line& along, strip_array& from,
                                              merge_order& order) {
        // A tap reaches any tier by an offset, so all are in the scratch.
        if (from.in != buffer::scratch) {
            const strip_array copied = dense(from.part);
            out_.merge(from, copied, {});
            from = copied;
        }
        index_t reach = along.windows.dilation;
        if (along.way == direction::spread) {
            index_t divisor = along.windows.stride;
            for (index_t rest = reach; rest != 0;) rest = std::exchange(divisor, rest) % rest;
            reach /= divisor;
        }
        strip_array below = from;
        below.part.origin[axis] = 0;
        for (index_t covered = 1; 2 * covered * tier_base <= along.most_taps(); covered *= tier_base) {
            strip_array above = below;
            above.part.extents[axis] -= (tier_base - 1) * reach;
            if (above.part.extents[axis] < 1) break;
            above.offset = out_.take_scratch(size_of(from));
            (order.tiers == 0 ? order.first_tier : order.tier_distance) = above.offset - below.offset;
            const line fours{{below.part.extents[axis], above.part.extents[axis], tier_base, 1, reach}};
            merge_order one_up;
            one_up.lines[axis] = &fours;
            one_up.number_scale = covered;
            out_.merge(below, above, one_up);
            below = above;
            reach *= tier_base;
            ++order.tiers;
        }
    }

    /// The positions along an axis at which a shifted pass merges: every one between its first window and its last.
    index_t positions(std::size_t axis) const {
        const line& l = plan_.lines[axis];
        return (target_.part.extents[axis] - 1) * (l.way == direction::spread ? 1 : l.windows.stride) + 1;
    }

    /// Makes an array of the identity, and gives the place in it for a box of sources. Spread ones lie a stride apart.
    POOLX_DETAIL_BOOKKEEPING strip_array inside_padding(const region& part, std::size_t axis, strip_array& padded) {
        const line& l = plan_.lines[axis];
        const axis_geometry& g = l.windows;
        const index_t first = target_.part.origin[axis];
        const index_t lead = l.way == direction::spread ? g.start(part.origin[axis]) - (first - g.span() + 1)
                                                        : part.origin[axis] - g.start(first);
        region all = part;
        all.origin[axis] = 0;
        all.extents[axis] = positions(axis) + g.span() - 1;
        padded = dense(all);
        if (l.period() > 1 || product(all.extents, axis + 1, rank_) > 1 ||
            all.extents[axis] < lanes_ * (all.extents[axis] - part.extents[axis])) {
            out_.fill_with_identity(padded);
        } else {
            strip_array border = padded;
            border.part.extents[axis] = lead;
            out_.fill_with_identity(border);
            border.offset += lead + part.extents[axis];
            border.part.extents[axis] = all.extents[axis] - lead - part.extents[axis];
            out_.fill_with_identity(border);
        }
        strip_array inside{buffer::scratch, padded.offset + lead * padded.strides[axis], part, padded.strides};
        if (part.extents[axis] > 1) inside.strides[axis] *= l.period();
        return inside;
    }

    POOLX_DETAIL_BOOKKEEPING void pad(std::size_t axis) {
        if (!std::exchange(already_padded_, false)) settle(inside_padding(current_.part, axis, next_padded_), true);
        current_ = next_padded_;
    }

    /// Merges at every position, so that lanes are neighbours, and then packs those where windows start.
    POOLX_DETAIL_BOOKKEEPING void shift(const pass& p, const strip_array& result) {
        const std::size_t axis = p.last_axis;
        const line& real = plan_.lines[axis];
        const axis_geometry& g = real.windows;
        const index_t stride = real.way == direction::spread || result.part.extents[axis] == 1 ? 1 : g.stride;
        const index_t start = p.way == method::padded ? result.part.origin[axis] : g.start(result.part.origin[axis]);
        if (p.way == method::padded) current_.part.origin[axis] = start;
        const index_t end = current_.part.origin[axis] + current_.part.extents[axis];
        // Its windows are numbered from the result's origin, and the first starts at `start`.
        const index_t origin = result.part.origin[axis];
        line everywhere{{end, origin + positions(axis), g.size, 1, g.dilation, origin - start}};
        region part = result.part;
        part.extents[axis] = positions(axis);
        const index_t row = product(part.extents, axis, rank_);
        const index_t result_row = product(result.part.extents, axis, rank_);
        const bool picks = row == positions(axis) && plan_.traits.takes_stride(stride, g.size);
        if ((stride == 1 || picks) && result_row >= lanes_ && p.way == method::padded) {
            everywhere.windows.stride = stride;
            everywhere.windows.output = origin + result.part.extents[axis];
            everywhere.windows.before = origin * stride - start;
            return merge(p, everywhere, current_, result);
        }

        const bool whole_windows = start >= 0 && start + positions(axis) + g.span() - 1 <= end;
        strip_array made{buffer::scratch, 0, part, current_.strides};
        if (p.first_axis == axis && whole_windows && row_length(current_) == size_of(current_) && row < 16 * lanes_ &&
            current_.part.extents[axis] > 1) {
            // All rows as one. The windows that straddle two are not packed.
            const index_t step = current_.strides[axis];
            strip_array from{current_.in, current_.offset, {{}, filled<most_axes>(1)}, {}};
            from.part.extents[axis] = size_of(current_);
            from.strides[axis] = 1;
            strip_array to = from;
            to.in = buffer::scratch;
            to.part.extents[axis] -= (g.span() - 1) * step;
            everywhere.windows = {from.part.extents[axis], to.part.extents[axis], g.size, 1, g.dilation * step};
            made.offset = to.offset = out_.take_scratch(size_of(to));
            merge(p, everywhere, from, to);
        } else {
            made = dense(part);
            merge(p, everywhere, current_, made);
        }
        made.part = result.part;
        made.strides[axis] *= stride;
        move(made, result);
    }

    /// Cuts each window into rows of a vector or more and merges those. Then turns what is left, and merges that.
    POOLX_DETAIL_BOOKKEEPING void fold(std::size_t axis, const strip_array& result) {
        const line& along = plan_.lines[axis];
        const index_t row = plan_.folded_row(axis);
        const auto left_of = [row](const segment& s) {
            return s.taps.count < row ? s.taps.count : row + s.taps.count % row;
        };

        // The same in every strip, like all that the order of a sum depends on.
        const bool ragged = along.regular().count < along.targets();
        const index_t width = ragged ? 2 * row - 1 : row + along.windows.size % row;
        const bool is_numbered = plan_.traits.numbered;
        segment s{};
        region part = result.part;
        part.extents[axis] *= width;
        strip_array left = dense(part);
        if (ragged) out_.fill_with_identity(left);
        const offsets step{current_.strides[axis], left.strides[axis], 0};

        for (segments pieces(along, result.part.origin[axis], result.part.extents[axis], {is_numbered, false, false});
             pieces.next(s);) {
            const offsets first{current_.offset + (s.taps.first - current_.part.origin[axis]) * step.source,
                                left.offset + (s.target - result.part.origin[axis]) * width * step.target, 0};
            const auto merge_rows = [&](index_t source, index_t target, index_t length, index_t rows) {
                loop_nest nest;
                for (std::size_t other = rank_; other-- > 0;) {
                    if (other != axis) nest.add(part.extents[other], {current_.strides[other], left.strides[other], 0});
                }
                nest.add(length, step);
                nest.add(s.count, {s.source_step * step.source, width * step.target, 0});
                tap* taps = memory_.list<tap>(rows);
                for (index_t t = 0; t < rows; ++t)
                    taps[t] = {t * row * step.source, is_numbered ? s.first_number + source - target + t * row : 0};
                out_.sweep_over(current_.in, buffer::scratch,
                                {first.source + source * step.source, first.target + target * step.target, 0}, nest,
                                taps, rows);
            };
            // The last taps are moved as a whole row, and those among them that are merged are then overwritten.
            const index_t length = lesser(row, s.taps.count);
            if (left_of(s) != row) merge_rows(s.taps.count - length, left_of(s) - length, length, 1);
            if (s.taps.count >= row) merge_rows(0, 0, row, s.taps.count / row);
        }

        const index_t windows = product(result.part.extents, 0, axis + 1);
        const index_t inner = product(result.part.extents, axis + 1, rank_);
        merge_order order;
        order.more_taps = {0, width, step.target};
        order.are_columns = true;
        left.part = result.part;
        left.strides[axis] *= width;
        if (windows < 4 || inner >= lanes_) return out_.merge(left, result, order);

        const strip_array transposed = dense(result.part, axis + 1);
        out_.take_scratch((width - 1) * inner * windows);
        loop_nest nest;
        nest.add(windows, {width * inner, 1, 0});
        nest.add(width * inner, {1, windows, 0});
        out_.copy(buffer::scratch, buffer::scratch, {left.offset, transposed.offset, 0}, nest, false);
        order.more_taps.step = inner * windows;
        const strip_array made = inner == 1 ? result : dense(result.part, axis + 1);
        out_.merge(transposed, made, order);
        if (inner > 1) move(made, result);
    }

    const pool_plan& plan_;
    std::size_t rank_;
    index_t lanes_;
    arena& memory_;
    emitter out_;
    strip_array target_;
    strip_array current_;
    strip_array next_padded_{};
    /// The last pass wrote into `next_padded_`.
    bool already_padded_ = false;
};

} // namespace poolx::detail::host::inline POOLX_DETAIL_ENGINE
