// One axis of a pool: which sources each target merges.
#pragma once

#include <poolx/cpu/calls.hpp>
#include <poolx/window/geometry.hpp>

namespace poolx::detail::host::inline POOLX_DETAIL_ENGINE {

/// Targets whose taps form the same pattern.
struct segment {
    index_t target;
    /// Adjacent targets that have the very same taps.
    index_t repeats;
    /// How often the pattern recurs, and how far it moves each time.
    index_t count;
    index_t target_step;
    index_t source_step;
    /// Those of the first target.
    progression taps;
    index_t first_number;
    index_t number_step;
    index_t divisor;
};

struct line {
    axis_geometry windows;
    direction way = direction::pooled;
    /// A long window is cut into chunks of `chunk_taps`, and each is a target.
    index_t chunks = 1;
    index_t chunk_taps = 0;
    /// A window that a border clips gives its taps other shares.
    bool weighted = false;

    bool merges() const { return way != direction::counted && (windows.pools() || windows.before != 0); }
    bool even() const { return !windows.adaptive && chunks == 1; }
    /// Its only window is the whole axis.
    bool is_one_window() const {
        return way == direction::pooled && even() && windows.output == 1 && windows.size == windows.input &&
               windows.before == 0 && windows.dilation == 1 && windows.size > 1;
    }
    index_t sources() const { return way == direction::pooled ? windows.input : windows.output; }
    index_t targets() const { return way == direction::spread ? windows.input : windows.output * chunks; }

    index_t most_taps() const {
        if (!merges()) return 1;
        if (way == direction::pooled) return chunks > 1 ? chunk_taps : lesser(windows.size, windows.input);
        if (windows.adaptive) return ceil_div(windows.output, windows.input) + 1;
        return lesser(lesser(windows.size, ceil_div(windows.span(), windows.stride)), windows.output);
    }

    /// A chunk beyond the end of a short window repeats its last tap, so that every target is a state of real values.
    POOLX_DETAIL_BOOKKEEPING progression taps(index_t target) const {
        if (!merges()) return {target, 1, 1};
        if (way == direction::spread) return windows.covers(target);
        if (chunks == 1) return windows.taps(target);
        const progression all = windows.taps(target / chunks);
        const index_t skipped = lesser(target % chunks * chunk_taps, all.count - 1);
        return {all.first + skipped * all.step, lesser(chunk_taps, all.count - skipped), all.step};
    }

    /// The sources that `count` targets read. There may be none.
    progression reads(index_t first, index_t count) const {
        if (!merges()) return {first, count, 1};
        if (way != direction::pooled || !even()) return reads_unevenly(first, first + count - 1);
        const index_t begin = greater(first * windows.stride - windows.before, 0);
        return {begin,
                lesser((first + count - 1) * windows.stride - windows.before + windows.span(), windows.input) - begin,
                1};
    }

    POOLX_DETAIL_BOOKKEEPING progression reads_unevenly(index_t first, index_t last) const {
        if (way == direction::spread) return windows.spanning(first, last);
        if (chunks > 1) {
            if (first / chunks == last / chunks) {
                const index_t begin = taps(first).first;
                const progression end = taps(last);
                return {begin, end.first + (end.count - 1) * end.step + 1 - begin, 1};
            }
            first /= chunks;
            last /= chunks;
        }
        const index_t begin = greater(windows.start(first), 0);
        const index_t end = windows.start(last) + (windows.adaptive ? windows.taps(last).count : windows.span());
        return {begin, lesser(end, windows.input) - begin, 1};
    }

    /// The targets that no border touches. Their patterns recur with the `period`.
    POOLX_DETAIL_BOOKKEEPING progression regular() const {
        if (!windows.pools()) return {0, windows.output, 1};
        if (!even()) return {};
        if (way != direction::spread) return windows.interior();
        const progression alike = weighted ? windows.interior() : progression{0, windows.output, 1};
        const index_t first = greater(windows.start(alike.first - 1) + windows.span(), 0);
        const index_t end = lesser(windows.start(alike.first + alike.count), windows.input);
        return {first, greater(end - first, 0), 1};
    }
    index_t period() const { return way == direction::spread ? windows.stride : 1; }
};

/// Cuts a range of a line's targets into segments.
class segments {
public:
    /// What must be equal within a segment, besides the pattern.
    struct keys {
        bool numbers;
        bool divisors;
        bool count_padding;
    };

    segments(const line& along, index_t first, index_t count, keys equal)
        : line_(along), keys_(equal), next_(first), end_(first + count) {
        const progression inside = along.regular();
        regular_first_ = greater(inside.first, first);
        regular_end_ = lesser(inside.first + inside.count, end_);
    }

    POOLX_DETAIL_BOOKKEEPING bool next(segment& found) {
        if (next_ >= end_) return false;
        const bool regular = next_ >= regular_first_ && next_ < regular_end_;
        found = single(next_, regular ? regular_end_ : next_ < regular_first_ ? lesser(regular_first_, end_) : end_);
        if (regular) {
            recur(found);
        } else {
            next_ += found.repeats;
            if (line_.way != direction::spread) extend(found);
        }
        return true;
    }

private:
    POOLX_DETAIL_BOOKKEEPING segment single(index_t target, index_t limit) const {
        const axis_geometry& g = line_.windows;
        segment found{target, 1, 1, 1, 0, line_.taps(target), 0, 1, 1};
        const progression& taps = found.taps;
        if (line_.way != direction::spread) {
            if (keys_.divisors) found.divisor = g.divisor(target, keys_.count_padding);
            if (keys_.numbers && line_.merges()) found.first_number = g.tap_at(target / line_.chunks, taps.first);
        } else if (keys_.numbers && taps.count > 0) {
            found.first_number = g.tap_at(taps.first, target);
            if (taps.count > 1) found.number_step = g.tap_at(taps.first + taps.step, target) - found.first_number;
        } else if (g.pools() && g.dilation == 1 && !keys_.numbers) {
            // Until the next window starts, or the first one ends.
            const index_t later = taps.first + taps.count;
            if (later < g.output) limit = lesser(limit, g.start(later));
            if (taps.count > 0) limit = lesser(limit, g.taps(taps.first).first + g.taps(taps.first).count);
            found.repeats = limit - target;
        }
        return found;
    }

    /// Takes one phase of the regular range.
    POOLX_DETAIL_BOOKKEEPING void recur(segment& found) {
        const index_t period = line_.period();
        found.count = ceil_div(regular_end_ - next_, period);
        if (found.count > 1) {
            found.target_step = period;
            found.source_step = line_.way == direction::pooled ? line_.windows.stride : 1;
        }
        found.repeats = lesser(
            found.repeats, lesser(regular_first_ + period - next_, regular_end_ - next_ - (found.count - 1) * period));
        next_ += found.repeats;
        if (next_ >= lesser(regular_first_ + period, regular_end_)) next_ = regular_end_;
    }

    /// Takes further irregular targets while they continue the pattern.
    POOLX_DETAIL_BOOKKEEPING void extend(segment& found) {
        for (; next_ < end_ && (next_ != regular_first_ || next_ >= regular_end_); ++next_, ++found.count) {
            const segment other = single(next_, end_);
            const index_t moved = other.taps.first - found.taps.first;
            if (other.taps.count != found.taps.count || other.first_number != found.first_number ||
                other.divisor != found.divisor || (found.count > 1 && moved != found.count * found.source_step))
                return;
            if (found.count == 1) found.source_step = moved;
        }
    }

    const line& line_;
    keys keys_;
    index_t next_;
    index_t end_;
    index_t regular_first_;
    index_t regular_end_;
};

} // namespace poolx::detail::host::inline POOLX_DETAIL_ENGINE
