// Turns a merge of boxes into the instructions of a program: one for each pattern of taps.
#pragma once

#include <poolx/cpu/plan/program.hpp>
#include <poolx/cpu/plan/sweeps.hpp>
#include <poolx/cpu/plan/weigh.hpp>
#include <poolx/support/arena.hpp>

namespace poolx::detail::host::inline POOLX_DETAIL_ENGINE {

/// The strides of a tile's arrays, and whether it has one beside its target and a solid source.
struct tile_layout {
    const dims& source;
    const dims& target;
    const dims& beside;
    bool has_beside;
    bool solid;
};

/// A box of elements or states. `offset` is that of its first.
struct strip_array {
    buffer in;
    index_t offset;
    region part;
    dims strides;

    strip_array slice(std::size_t axis, index_t first, index_t count) const {
        strip_array piece = *this;
        piece.offset += (first - part.origin[axis]) * strides[axis];
        piece.part.origin[axis] = first;
        piece.part.extents[axis] = count;
        return piece;
    }
};

/// What one merge does along each axis.
struct merge_order {
    /// Null where the source has the target's positions.
    const line* lines[most_axes]{};
    /// Further taps of every target, as offsets.
    progression more_taps{0, 1, 0};
    /// Those are columns of a folded window. Each adds its place to the number that it holds, if it has one.
    bool are_columns = false;
    /// The tiers above the source: how many, how far off the first is, and how far apart they are.
    index_t tiers = 0;
    index_t first_tier = 0;
    index_t tier_distance = 0;
    index_t number_scale = 1;
};

/// Appends instructions to a program.
class emitter {
public:
    emitter(const pool_plan& plan, const tile_layout& layout, arena& memory)
        : plan_(plan), layout_(layout), memory_(memory) {}

    const program& result() const { return program_; }

    index_t take_scratch(index_t count) {
        constexpr index_t aligned = 64;
        const index_t first = std::exchange(next_scratch_, next_scratch_ + (count + aligned - 1) / aligned * aligned);
        program_.scratch = greater(program_.scratch, next_scratch_);
        return first;
    }

    /// Calls work(free), where free() lets the scratch that was taken since be taken again. What is taken afterwards
    /// lies beyond all of it, since padding must last.
    template <class Work>
    void reusing_scratch(const Work& work) {
        work([this, first = next_scratch_] { next_scratch_ = first; });
        next_scratch_ = program_.scratch;
    }

    POOLX_DETAIL_BOOKKEEPING void copy(buffer from, buffer to, const offsets& first, loop_nest& nest, bool fills_gaps) {
        nest.simplify();
        append(from == buffer::identity ? prologue_end_ : body_end_, from, to, first, nest).fills_gaps = fills_gaps;
    }

    POOLX_DETAIL_BOOKKEEPING void copy(const strip_array& from, const strip_array& to, bool fills_gaps = false) {
        loop_nest nest;
        for (std::size_t axis = plan_.rank; axis-- > 0;) {
            if (to.part.extents[axis] == 0) return;
            nest.add(to.part.extents[axis], {from.strides[axis], to.strides[axis], 0});
        }
        copy(from.in, to.in, {from.offset, to.offset, 0}, nest, fills_gaps);
    }

    void fill_with_identity(const strip_array& to) { copy({buffer::identity, 0, {}, {}}, to); }

    /// One instruction for each box of targets that have the same pattern of taps.
    POOLX_DETAIL_BOOKKEEPING void merge(const strip_array& from, const strip_array& to, const merge_order& order) {
        from_ = &from;
        to_ = &to;
        order_ = &order;
        nest_.depth = 0;
        const bool finishes = takes_results(to.in) && plan_.finishes;
        beside_ = finishes && layout_.has_beside ? layout_.beside : dims{};
        counts_ = nullptr;
        from_ends_[0] = from_ends_[1] = nullptr;
        divided_axes_ = finishes && plan_.traits.divides ? plan_.rank : 0;
        const index_t divisor = divided_axes_ > 0 ? tabulate_counts() : 1;
        walk(0, {from.offset, to.offset, 0}, divisor);
        order_ = nullptr;
    }

    /// Scans the positions of `to` along an axis, in scratch. Those that `from` lacks are padding.
    POOLX_DETAIL_BOOKKEEPING void scan(std::size_t axis, const strip_array& from, const strip_array& to, scanning way) {
        const index_t count = to.part.extents[axis];
        tap* taps = memory_.list<tap>(count);
        for (index_t t = 0; t < count; ++t) {
            const index_t source = to.part.origin[axis] + t - from.part.origin[axis];
            const bool is_inside = source >= 0 && source < from.part.extents[axis];
            taps[way == scanning::forwards ? t : count - 1 - t] = {
                is_inside ? source * from.strides[axis] : padding_tap, t * to.strides[axis]};
        }
        loop_nest nest;
        for (std::size_t other = plan_.rank; other-- > 0;) {
            if (other != axis) nest.add(to.part.extents[other], {from.strides[other], to.strides[other], 0});
        }
        nest.simplify();
        sweep& s = start_sweep(nest, {1, 1, 0}, {taps, static_cast<std::size_t>(count)});
        s.lifts = holds_elements(from.in);
        s.scans = way;
        append(body_end_, from.in, to.in, {from.offset, to.offset, 0}, nest).merge = &s;
    }

    POOLX_DETAIL_BOOKKEEPING void sweep_over(buffer from, buffer to, const offsets& first, loop_nest& nest,
                                             const tap* taps, index_t tap_count, index_t divisor = 1,
                                             const sweep_weights& weights = {}) {
        const reducer_traits& traits = plan_.traits;
        const bool lifts = holds_elements(from);
        const bool finishes = takes_results(to) && plan_.finishes;
        nest.simplify();
        const loop row = nest.at(0);
        const bool is_unordered = !lifts && has_numbered_columns();
        // The rarer kernels take adjacent sources only.
        const bool is_strided = traits.takes_stride(row.step.source, tap_count) && !weights.are_roots &&
                                !is_unordered && row.step.target == 1 && row.count >= traits.lanes;
        if (tap_count == 1 && traits.separable && !traits.numbered && (!lifts || traits.plain_input) &&
            (!finishes || traits.plain_output))
            return copy(from, to, {first.source + taps->offset, first.target, 0}, nest, false);
        // Narrow targets that have the very same taps are merged once, and copied.
        const std::size_t level_of_repeats = nest.at(0).step.source == 1 && nest.at(0).count < traits.lanes ? 1 : 0;
        if (const loop repeats = nest.at(level_of_repeats); repeats.step.source == 0 && repeats.count > 3 &&
                                                            traits.separable && !traits.numbered &&
                                                            (!finishes || traits.plain_output)) {
            nest.remove(level_of_repeats);
            loop_nest copies;
            copies.add(repeats.count - 1, repeats.step);
            for (std::size_t level = 0; level < nest.depth; ++level)
                copies.add(nest.loops[level].count, {nest.loops[level].step.target, nest.loops[level].step.target, 0});
            sweep_over(from, to, first, nest, taps, tap_count);
            return copy(to, to, {first.target, first.target + repeats.step.target, 0}, copies, false);
        }
        for (std::size_t level = 0; level < nest.depth && tap_count == 0; ++level)
            nest.loops[level].step.source = nest.loops[level].step.target;
        nest.join();
        const bool has_counts = finishes && counts_ != nullptr;
        const bool has_beside = has_counts || (finishes && layout_.has_beside);
        const offsets row_step{is_strided ? row.step.source : 1, 1, has_beside ? 1 : 0};
        if (const index_t wide = rows_to_widen(from, nest, row_step); wide > 0) {
            loop_nest last = nest;
            last.loops[1].count -= wide;
            nest.loops[0].count = traits.lanes;
            nest.loops[1].count = wide;
            sweep_over(from, to, first, nest, taps, tap_count, divisor, weights);
            return sweep_over(from, to, stepped(first, wide, last.loops[1].step), last, taps, tap_count, divisor,
                              weights);
        }
        sweep& s = start_sweep(nest, row_step, {taps, static_cast<std::size_t>(tap_count)});
        s.lifts = lifts;
        s.finishes = finishes;
        s.makes_chunks = finishes && plan_.makes_chunks;
        s.is_unordered = is_unordered;
        s.has_counts = has_counts;
        s.divisor = divisor;
        s.weights = weights;
        instruction& added = append(body_end_, from, to, first, nest);
        added.merge = &s;
        added.counts = has_counts ? counts_ : nullptr;
    }

private:
    bool has_numbered_columns() const {
        return order_ != nullptr && order_->are_columns && plan_.traits.orders_by_numbers;
    }

    /// A whole vector is far quicker than a part of one. Short rows that are written in order may be widened to that,
    /// since the next ones overwrite what is too much. The last must stay as they are.
    index_t rows_to_widen(buffer from, const loop_nest& nest, const offsets& row_step) const {
        const loop row = nest.at(0);
        const loop rows = nest.at(1);
        const bool rows_follow = row.step == row_step && rows.step.source >= row.count &&
                                 rows.step.target == row.count && rows.step.beside == row.count * row_step.beside;
        if (!rows_follow || !plan_.widens_rows_of(row.count) || (from == buffer::source && !layout_.solid)) return 0;
        const index_t wide = rows.count - (plan_.traits.lanes - 1) / row.count;
        return wide > 1 ? wide : 0;
    }

    sweep& start_sweep(loop_nest& nest, const offsets& row_step, std::span<const tap> taps) {
        return memory_.make<sweep>(make_sweep(nest, row_step, taps, plan_.traits));
    }

    POOLX_DETAIL_BOOKKEEPING instruction& append(instruction**& end, buffer from, buffer to, const offsets& first,
                                                 const loop_nest& nest) {
        loop* loops = memory_.list<loop>(static_cast<index_t>(nest.depth));
        for (std::size_t level = 0; level < nest.depth; ++level) loops[level] = nest.loops[level];
        instruction& added = memory_.make<instruction>(
            instruction{nullptr, from, to, first, loops, nest.depth, nullptr, nullptr, false, nullptr});
        *std::exchange(end, &added.next) = &added;
        return added;
    }

    /// Cutting narrow axes at their borders would leave rows too short for vectors, so their divisors go into a
    /// table. Gives the divisor that they share, if they do.
    POOLX_DETAIL_BOOKKEEPING index_t tabulate_counts() {
        const region& part = to_->part;
        index_t inner = 1;
        index_t common = 1;
        bool uniform = true;
        // A line that is not the plan's own knows nothing of the borders.
        std::size_t first_padded = 0;
        while (first_padded < plan_.rank &&
               (order_->lines[first_padded] == nullptr || order_->lines[first_padded] == plan_.lines + first_padded))
            ++first_padded;
        while (divided_axes_ > 0 && plan_.traits.lanes > 1) {
            const std::size_t axis = divided_axes_ - 1;
            const line& l = plan_.lines[axis];
            const bool padded = axis >= first_padded;
            const progression regular = l.regular();
            const index_t inside = lesser(part.origin[axis] + part.extents[axis], regular.first + regular.count) -
                                   greater(part.origin[axis], regular.first);
            const index_t borders = part.extents[axis] - greater(inside, 0);
            const index_t most_counts = inner < plan_.traits.lanes && !uniform ? 32768 : 1024 + 32 * borders;
            if (!padded && (inner >= 2 * plan_.traits.lanes || inner * part.extents[axis] > most_counts)) break;
            uniform = uniform && borders == 0;
            common *= l.windows.size;
            inner *= part.extents[axis];
            --divided_axes_;
        }
        if (uniform) return common;

        index_t* counts = memory_.list<index_t>(inner);
        index_t length = counts[0] = 1;
        for (std::size_t axis = plan_.rank; axis-- > divided_axes_; length *= part.extents[axis]) {
            beside_[axis] = length;
            for (index_t o = part.extents[axis]; o-- > 0;) {
                const index_t count = plan_.lines[axis].windows.divisor(part.origin[axis] + o, plan_.count_padding);
                for (index_t j = 0; j < length; ++j) counts[o * length + j] = counts[j] * count;
            }
        }
        counts_ = plan_.traits.state_bytes == 2   ? narrowed<std::int16_t>(counts, inner)
                  : plan_.traits.state_bytes == 4 ? narrowed<std::int32_t>(counts, inner)
                                                  : counts;
        return 1;
    }

    template <class Integer>
    const void* narrowed(const index_t* counts, index_t length) {
        Integer* narrow = memory_.list<Integer>(length);
        for (index_t j = 0; j < length; ++j) narrow[j] = static_cast<Integer>(counts[j]);
        return narrow;
    }

    POOLX_DETAIL_BOOKKEEPING void walk(std::size_t axis, const offsets& at, index_t divisor) {
        const std::size_t depth = nest_.depth;
        const auto is_cut = [&](std::size_t a) {
            return order_->lines[a] != nullptr || (a < divided_axes_ && plan_.lines[a].windows.pools());
        };
        for (; axis < plan_.rank && !is_cut(axis); ++axis)
            nest_.add(to_->part.extents[axis], {from_->strides[axis], to_->strides[axis], beside_[axis]});
        if (axis == plan_.rank) {
            emit(at, divisor);
        } else {
            const offsets strides{from_->strides[axis], to_->strides[axis], beside_[axis]};
            const line counted{plan_.lines[axis].windows, direction::counted};
            segments pieces(order_->lines[axis] != nullptr ? *order_->lines[axis] : counted, to_->part.origin[axis],
                            to_->part.extents[axis],
                            {plan_.traits.numbered, axis < divided_axes_, plan_.count_padding});
            const std::size_t outer_depth = nest_.depth;
            for (segment& s = chosen_[axis]; pieces.next(s); nest_.depth = outer_depth) {
                nest_.add(s.count, {s.source_step * strides.source, s.target_step * strides.target,
                                    s.target_step * strides.beside});
                nest_.add(s.repeats, {0, strides.target, strides.beside});
                const index_t skipped = s.target - to_->part.origin[axis];
                const index_t source = s.taps.count == 0 ? 0 : s.taps.first - from_->part.origin[axis];
                walk(axis + 1,
                     {at.source + source * strides.source, at.target + skipped * strides.target,
                      at.beside + skipped * strides.beside},
                     divisor * s.divisor);
            }
        }
        nest_.depth = depth;
    }

    /// Calls f(tap) for each tap of one axis. With tiers, each stands for as many taps as it can.
    template <class F>
    void for_each_tap(std::size_t axis, index_t number_unit, const F& f) const {
        const segment& s = chosen_[axis];
        index_t tier = order_->tiers;
        for (index_t done = 0; done < s.taps.count; done += index_t{1} << 2 * tier) {
            if (plan_.traits.idempotent && done > 0) done = lesser(done, s.taps.count - (index_t{1} << 2 * tier));
            while (done + (index_t{1} << 2 * tier) > s.taps.count) --tier;
            const index_t up = tier == 0 ? 0 : order_->first_tier + (tier - 1) * order_->tier_distance;
            const index_t number = s.first_number + done * s.number_step;
            f(tap{done * s.taps.step * from_->strides[axis] + up, number * number_unit});
        }
    }

    /// A target between two windows may have none of the footprint's taps. It keeps one, and is never read.
    index_t keep_masked(tap* taps, index_t count) const {
        index_t kept = 0;
        for (index_t t = 0; t < count; ++t) {
            if (plan_.weights[taps[t].number] != 0) taps[kept++] = taps[t];
        }
        return greater(kept, lesser(count, 1));
    }

    loop_nest innermost_first() const {
        loop_nest nest;
        for (std::size_t level = nest_.depth; level-- > 0;) nest.loops[nest.depth++] = nest_.loops[level];
        return nest;
    }

    /// For a long weighted mean at a border.
    POOLX_DETAIL_BOOKKEEPING bool try_sharing_weights(const offsets& at) {
        std::size_t axis = 0;
        while (axis < plan_.rank && order_->lines[axis] == nullptr) ++axis;
        if (axis == plan_.rank || plan_.lines[axis].way != direction::pooled) return false;
        const segment& s = chosen_[axis];
        const index_t size = plan_.lines[axis].windows.size;
        const bool has_last = s.first_number + s.taps.count == size;
        if (size < 64 || has_last == (s.first_number == 0)) return false;
        const index_t step = s.taps.step * from_->strides[axis];
        const weights_from_one_end*& list = from_ends_[has_last ? 1 : 0];
        if (list == nullptr) list = &memory_.make<weights_from_one_end>(plan_, axis, has_last, step, memory_);
        const weights_from_one_end::start* const used = list->serves(s.taps.count);
        if (used == nullptr) return false;
        loop_nest nest = innermost_first();
        sweep_over(from_->in, to_->in, {at.source - s.first_number * step, at.target, at.beside}, nest, list->taps,
                   used->taps, 1, {used->total, true});
        return true;
    }

    POOLX_DETAIL_BOOKKEEPING void emit(const offsets& at, index_t divisor) {
        static_assert(tier_base == 4);
        if (plan_.traits.normalises && try_sharing_weights(at)) return;
        index_t count = order_->more_taps.count;
        std::size_t last_axis = most_axes;
        for (std::size_t axis = 0; axis < plan_.rank; ++axis) {
            if (order_->lines[axis] == nullptr) continue;
            index_t along = 0;
            for_each_tap(axis, 0, [&](tap /*each*/) { ++along; });
            count *= along;
            last_axis = axis;
        }
        tap* taps = memory_.list<tap>(count);
        index_t length = lesser(order_->more_taps.count, count);
        for (index_t t = 0; t < length; ++t) taps[t] = {t * order_->more_taps.step, has_numbered_columns() ? t : 0};
        index_t number_unit = plan_.traits.numbered ? order_->number_scale : 0;
        for (std::size_t axis = plan_.rank; axis-- > 0 && count > 0; number_unit *= plan_.lines[axis].windows.size) {
            if (order_->lines[axis] == nullptr) continue;
            index_t made = 0;
            tap first{};
            for_each_tap(axis, number_unit, [&](tap each) {
                if (made == 0) first = each;
                for (index_t t = 0; t < length; ++t) {
                    const index_t inner_number = taps[t].number - (made == 0 ? 0 : first.number);
                    taps[made + t] = {taps[t].offset + each.offset - (made == 0 ? 0 : first.offset),
                                      inner_number + each.number};
                }
                made += length;
            });
            length = made;
        }
        loop_nest nest = innermost_first();
        sweep_weights weights;
        const segment& last = chosen_[last_axis % most_axes];
        if (plan_.traits.normalises) weights = weigh(plan_, last_axis, last, taps, count);
        if (plan_.traits.weighted && !plan_.traits.normalises) weigh_for_sum(plan_, last_axis, last, taps, count);
        if (!plan_.traits.weighted && plan_.weights != nullptr) count = keep_masked(taps, count);
        sweep_over(from_->in, to_->in, at, nest, taps, count, divisor, weights);
    }

    const pool_plan& plan_;
    const tile_layout& layout_;
    arena& memory_;
    program program_;
    index_t next_scratch_ = 0;
    instruction** prologue_end_ = &program_.prologue;
    instruction** body_end_ = &program_.body;

    // The merge that is being walked.
    const strip_array* from_ = nullptr;
    const strip_array* to_ = nullptr;
    const merge_order* order_ = nullptr;
    dims beside_;
    const void* counts_ = nullptr;
    const weights_from_one_end* from_ends_[2]{};
    /// The axes before this one are cut where their divisors change.
    std::size_t divided_axes_ = 0;
    loop_nest nest_;
    segment chosen_[most_axes];
};

} // namespace poolx::detail::host::inline POOLX_DETAIL_ENGINE
