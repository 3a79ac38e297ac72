// Chooses a pool's passes by a cost model. The whole geometry decides, never the part at hand, so an element has the
// same bits in whichever tile it is made.
#pragma once

#include <poolx/cpu/plan/pool_plan.hpp>

namespace poolx::detail::host::inline POOLX_DETAIL_ENGINE {

class pool_planner {
public:
    explicit pool_planner(pool_plan& plan) : plan_(plan), lanes_(static_cast<double>(plan.traits.lanes)) {}

    /// Completes a plan that has its lines and traits.
    POOLX_DETAIL_BOOKKEEPING void complete() {
        if (plan_.traits.separable && !plan_.traits.weighted) flatten_whole_axes();
        plan_.inner_first = !plan_.traits.commutative || plan_.lines[0].way == direction::spread;
        const double cost = choose_methods();
        if (count_ == 0) return;
        if (!plan_.traits.separable) return make_one_pass();
        // An inner axis that fills its vectors, and leaves far less, goes first.
        if (!plan_.inner_first && count_ > 1 &&
            (axes_[count_ - 1].inner >= lanes_ || axes_[count_ - 1].way == method::folded)) {
            plan_.inner_first = true;
            plan_.inner_first = choose_methods() < 0.6 * cost;
            choose_methods();
        }
        // Weighted taps take no tiers. Many long rows of them would not stay in the first-level cache, but a strip's
        // do.
        const double rows_at_once = axes_[0].taps * axes_[0].inner * static_cast<double>(plan_.traits.state_bytes);
        if (plan_.traits.weighted && !plan_.inner_first && count_ == 2 && axes_[0].targets * 2 > axes_[0].sources &&
            rows_at_once > this_machine().first_level) {
            plan_.inner_first = true;
            choose_methods();
        }
        choose_transposition();
        for (std::size_t i = 0; i < count_; ++i) add_pass(i);
    }

private:
    /// An axis that merges, as its pass finds it.
    struct stage {
        std::size_t axis;
        double outer;
        double inner;
        double sources;
        double targets;
        double taps;
        method way;
        bool tiered;
        double cost;
    };

    POOLX_DETAIL_BOOKKEEPING void flatten_whole_axes() {
        for (std::size_t axis = 0; axis + 1 < plan_.rank; ++axis) {
            if (!plan_.lines[axis].is_one_window() || !plan_.lines[axis + 1].is_one_window()) continue;
            const index_t taps = plan_.lines[axis].windows.size * plan_.lines[axis + 1].windows.size;
            plan_.lines[axis].windows = axis_geometry::untouched(1);
            plan_.lines[axis + 1].windows = {taps, 1, taps, taps};
            plan_.flattened |= 1U << axis;
        }
    }

    /// Gives their cost.
    POOLX_DETAIL_BOOKKEEPING double choose_methods() {
        measure();
        double cost = 0;
        for (std::size_t i = 0; i < count_; ++i) {
            choose_method(axes_[i]);
            cost += axes_[i].cost;
        }
        return cost;
    }

    POOLX_DETAIL_BOOKKEEPING void measure() {
        count_ = 0;
        double extents[most_axes];
        for (std::size_t axis = 0; axis < plan_.rank; ++axis)
            extents[axis] = static_cast<double>(plan_.lines[axis].sources());
        const bool inner_first = plan_.inner_first;
        for (std::size_t turn = 0; turn < plan_.rank; ++turn) {
            const std::size_t axis = inner_first ? plan_.rank - 1 - turn : turn;
            const line& l = plan_.lines[axis];
            if (!l.merges()) continue;
            stage& s = axes_[count_++];
            s = {axis,
                 1,
                 1,
                 extents[axis],
                 static_cast<double>(l.targets()),
                 static_cast<double>(l.most_taps()),
                 method::clipped,
                 false,
                 0};
            if (l.way == direction::spread)
                s.taps = least(s.taps, most(static_cast<double>(l.windows.size) * s.sources / s.targets, 1));
            for (std::size_t other = 0; other < axis; ++other) s.outer *= extents[other];
            for (std::size_t other = axis + 1; other < plan_.rank; ++other) s.inner *= extents[other];
            extents[axis] = s.targets;
        }
    }

    static double least(double a, double b) { return b < a ? b : a; }
    static double most(double a, double b) { return a < b ? b : a; }

    /// What it costs to touch each of so many adjacent elements.
    double vectors(double length) const {
        if (length < lanes_) return price::partial_vector;
        return length > 8 * lanes_ ? length / lanes_
                                   : static_cast<double>(static_cast<index_t>((length + lanes_ - 1) / lanes_));
    }

    /// Whether the kernel itself can pick the lanes where windows start.
    bool picks_lanes(const stage& s) const {
        const line& l = plan_.lines[s.axis];
        return s.inner == 1 && l.way == direction::pooled && l.even() &&
               plan_.traits.takes_stride(l.windows.stride, l.windows.size);
    }

    bool picks_as_it_lies(const stage& s) const {
        return s.way == method::clipped && picks_lanes(s) && s.targets >= lanes_;
    }

    /// Whether each of its narrow targets takes one whole vector, and fills enough of it to pay for finishing that.
    bool widens(const stage& s) const {
        const line& l = plan_.lines[s.axis];
        return l.way == direction::pooled && l.even() && l.windows.stride > 1 && s.inner < lanes_ &&
               4 * s.inner >= lanes_ && plan_.widens_rows_of(static_cast<index_t>(s.inner));
    }

    /// Scans merge less than tiers do, but store more, and need many elements behind the axis.
    bool can_scan(const stage& s) const {
        const line& l = plan_.lines[s.axis];
        return plan_.traits.merges_dearly() && s.inner >= lanes_ && l.way == direction::pooled && l.even() &&
               l.windows.dilation == 1 && l.windows.size <= lesser(l.windows.input, 1024);
    }

    /// Keeps a method if it is the cheapest so far. `made` and `read` are the vectors of its target and its source.
    POOLX_DETAIL_BOOKKEEPING void offer(stage& s, method way, double taps, double made, double read,
                                        double more) const {
        double cost = (taps + price::store) * made;
        bool tiered = false;
        if (taps > 2 * tier_base && plan_.traits.separable && !plan_.traits.weighted) {
            double tiers = 0;
            for (double covered = tier_base; 2 * covered <= taps; covered *= tier_base) ++tiers;
            // Beside the merging of several parts, or of one lane, a store costs little.
            const double store = plan_.traits.state_parts > 1 || lanes_ == 1 ? 0 : price::store;
            const double in_tiers = can_scan(s) ? 3.5 * read + (2 + price::store) * made
                                                : (1 + store + tiers * (tier_base + store)) * read +
                                                      (1.5 * tiers + 4 + price::store) * made;
            tiered = in_tiers < cost;
            cost = least(cost, in_tiers);
        }
        if (s.cost > 0 && s.cost <= s.outer * cost + more) return;
        s.way = way;
        s.tiered = tiered;
        s.cost = s.outer * cost + more;
    }

    POOLX_DETAIL_BOOKKEEPING void choose_method(stage& s) const {
        const line& l = plan_.lines[s.axis];
        const axis_geometry& g = l.windows;
        const double each = vectors(s.inner);
        const double read = vectors(s.sources * s.inner);
        const bool may_fold = l.way == direction::pooled &&
                              (plan_.traits.commutative || plan_.traits.orders_by_numbers) &&
                              plan_.traits.has_identity && !plan_.traits.weighted && g.dilation == 1 &&
                              (!plan_.inner_first || &s == axes_);
        if (s.inner >= lanes_) {
            offer(s, method::clipped, s.taps, s.targets * each, read, 0);
            // Beyond the cache, many long rows at once are more streams than the processor follows.
            if (may_fold && plan_.traits.commutative && !s.tiered && s.taps >= 2 * folded_streams &&
                s.inner >= 4 * group_slots * lanes_ &&
                s.outer * s.sources * s.inner * static_cast<double>(plan_.traits.state_bytes) >
                    4 * this_machine().second_level)
                s.way = method::folded;
            return;
        }

        const auto regular = static_cast<double>(l.regular().count);
        const double borders = (s.targets - regular) * each;
        const double instructions = (s.targets - regular) * price::instruction;
        const bool spreads = l.way == direction::spread;
        const auto stride = static_cast<double>(g.stride);
        // Times the price of a vector.
        const double picking = 0.8 * stride;
        if (spreads && l.most_taps() == 1 && g.dilation == 1) {
            offer(s, method::clipped, 1, vectors(s.targets * s.inner), read, 0);
        } else if (spreads && g.dilation == 1 && s.targets >= 8 * s.sources) {
            const double copies = s.outer * price::shuffle * vectors(s.targets * s.inner);
            offer(s, method::clipped, s.taps, 2 * s.sources * each, read, copies + 4 * s.taps * price::instruction);
        } else {
            double inside = g.stride == 1 && regular > 0 ? vectors(regular * s.inner) : regular * each;
            if (widens(s)) inside = least(inside, regular + (each - 1) * lanes_ / s.inner);
            if (picks_lanes(s) && regular >= lanes_) inside = picking * vectors(regular);
            if (picks_lanes(s) && plan_.traits.separable && regular == s.targets && stride * s.targets == s.sources)
                inside = picking * regular / lanes_;
            offer(s, method::clipped, s.taps, inside + borders, read, instructions);
        }
        const double window_vectors = s.taps * s.inner / lanes_;
        if (may_fold && lanes_ > 1 && l.most_taps() >= plan_.folded_row(s.axis)) {
            // Winners merge their elements for half the price of their states, and their columns for more.
            const double rows = plan_.traits.numbered ? window_vectors / 2 + 6 : window_vectors;
            const double per_window = rows + 2 * price::store + 1.5 * (price::shuffle + 2);
            offer(s, method::folded, 0, 0, 0, s.outer * s.targets * per_window + (l.even() ? instructions : 0));
        }
        if (!l.even()) return;

        const double positions = spreads ? s.targets : (s.targets - 1) * stride + 1;
        const double shuffles = s.outer * price::shuffle * read;
        if (!spreads && g.stride > 1) {
            const double made = (regular == s.targets ? s.sources * s.inner / lanes_ : vectors(positions * s.inner));
            offer(s, method::shifted, s.taps, made + borders * stride, read, shuffles + instructions * stride);
        }
        if (plan_.traits.has_identity && (spreads ? !plan_.traits.weighted : regular < s.targets)) {
            const double padded = (positions + static_cast<double>(g.span() - 1)) * s.inner / lanes_;
            const bool follows_a_pass = &s != axes_ && !(spreads && g.stride > 1);
            const bool packs = (!spreads && g.stride > 1 && !picks_lanes(s)) || s.targets * s.inner < lanes_;
            const double made = packs ? padded : (picks_lanes(s) ? picking : 1) * vectors(s.targets * s.inner);
            // Strips share their padding, but a wide dilation can make it far longer than the row.
            const double filling = follows_a_pass
                                       ? most(padded - 2 * read, 0)
                                       : price::shuffle * padded *
                                             static_cast<double>(plan_.traits.state_parts * plan_.traits.state_parts);
            offer(s, method::padded, static_cast<double>(g.size), made, padded,
                  s.outer * filling + (packs ? shuffles : 0));
        }
    }

    /// Transposing makes any axis wide, at the price of two copies.
    POOLX_DETAIL_BOOKKEEPING void choose_transposition() {
        // So few taps take one pass as they lie.
        const stage& innermost = axes_[plan_.inner_first ? 0 : count_ - 1];
        double taps = 1;
        for (std::size_t i = 0; i < count_; ++i) taps *= axes_[i].taps;
        if (taps <= 8 && count_ > 1 && picks_as_it_lies(innermost)) return;
        double best = 0;
        for (std::size_t candidate = 0; candidate < count_; ++candidate) {
            const stage& first = axes_[candidate];
            if (first.inner >= 2 * lanes_ || first.outer < lanes_) continue;
            double gain = 0;
            double read = 0;
            double made = 0;
            for (std::size_t i = 0; i < count_; ++i) {
                if (axes_[i].axis < first.axis) continue;
                const stage wide = transposed(axes_[i]);
                gain += axes_[i].cost - wide.cost;
                if (read == 0) read = wide.outer * wide.sources;
                made = wide.outer * wide.targets;
            }
            gain -= (read + made) * price_of_turning();
            if (gain <= best) continue;
            best = gain;
            plan_.transposed_from = first.axis;
        }
        for (std::size_t i = 0; i < count_; ++i) {
            if (axes_[i].axis >= plan_.transposed_from) axes_[i] = transposed(axes_[i]);
        }
    }

    /// For each vector, in units that grow with the parts of a state.
    double price_of_turning() const {
        if (plan_.traits.merges_dearly()) return 1.5;
        return (price::shuffle + price::store) /
               (plan_.traits.input_fits_part ? static_cast<double>(plan_.traits.state_parts) : 1);
    }

    POOLX_DETAIL_BOOKKEEPING stage transposed(stage s) const {
        s.outer *= s.inner / lanes_;
        s.inner = lanes_;
        s.cost = 0;
        offer(s, method::clipped, s.taps, s.targets, s.sources, 0);
        return s;
    }

    /// An axis joins the pass before it where the extra loads cost less than storing in between.
    POOLX_DETAIL_BOOKKEEPING bool joins(const stage& before, const stage& s) const {
        const bool inwards = s.axis > before.axis;
        const stage& outer = inwards ? before : s;
        const stage& inner = inwards ? s : before;
        if (plan_.traits.weighted || outer.tiered || inner.tiered || outer.way != method::clipped ||
            outer.inner < lanes_ || (outer.axis >= plan_.transposed_from) != (inner.axis >= plan_.transposed_from))
            return false;
        const double taps = pass_taps_ * s.taps;
        // Inner axes first, the pass may have begun on another.
        const stage& innermost =
            inwards || plan_.passes[plan_.pass_count - 1].last_axis != axes_[0].axis ? inner : axes_[0];
        const bool is_narrow = innermost.inner < lanes_;
        const index_t stride = plan_.lines[innermost.axis].windows.stride;
        const bool picks = picks_as_it_lies(innermost) && plan_.traits.takes_stride(stride, static_cast<index_t>(taps));
        const bool is_widened = innermost.way == method::clipped && widens(innermost);
        if (is_narrow && !picks && !is_widened && (innermost.way != method::shifted || &innermost != &inner))
            return false;
        // Those who come later merge only the lanes that were picked.
        const double loads = is_narrow && picks && !inwards ? static_cast<double>(stride) : 1;
        double between = s.sources / s.targets;
        if (is_narrow && inwards) between = is_widened ? between * s.inner / lanes_ : 1;
        const auto parts = static_cast<double>(plan_.traits.state_parts);
        return taps <= 36 &&
               loads * taps <= between * (loads * pass_taps_ + parts * price::store) + s.taps * (1 + parts) / 2;
    }

    POOLX_DETAIL_BOOKKEEPING void add_pass(std::size_t number) {
        const stage& s = axes_[number];
        const auto axis = static_cast<std::uint8_t>(s.axis);
        const double made = s.outer * s.targets * s.inner;
        if (number > 0 && joins(axes_[number - 1], s)) {
            pass& last = plan_.passes[plan_.pass_count - 1];
            if (axis > last.last_axis) last.way = s.way;
            (axis > last.last_axis ? last.last_axis : last.first_axis) = axis;
            pass_taps_ *= s.taps;
            last.cost = s.cost / made * (pass_taps_ + price::store) / (s.taps + price::store);
            return;
        }
        plan_.passes[plan_.pass_count++] = {axis, axis, s.way, s.tiered, s.tiered && can_scan(s), s.cost / made};
        pass_taps_ = s.taps;
    }

    POOLX_DETAIL_BOOKKEEPING void make_one_pass() {
        const bool inner_first = plan_.inner_first;
        stage& inner = axes_[inner_first ? 0 : count_ - 1];
        const stage& outer = axes_[inner_first ? count_ - 1 : 0];
        double cost = inner.cost / (inner.outer * inner.targets * inner.inner);
        for (std::size_t i = 0; i < count_; ++i) cost *= &axes_[i] == &inner ? 1 : axes_[i].taps;
        plan_.passes[plan_.pass_count++] = {static_cast<std::uint8_t>(outer.axis),
                                            static_cast<std::uint8_t>(inner.axis),
                                            inner.way,
                                            false,
                                            false,
                                            cost};
    }

    pool_plan& plan_;
    double lanes_;
    stage axes_[most_axes];
    std::size_t count_ = 0;
    double pass_taps_ = 1;
};

POOLX_DETAIL_BOOKKEEPING inline void make_plan(pool_plan& plan, const reducer_traits& traits, std::size_t rank,
                                               const axis_geometry* windows, direction way, bool count_padding,
                                               const chunking& chunks = {}) {
    plan.rank = rank;
    plan.traits = traits;
    plan.traits.numbered = traits.numbered || plan.weights != nullptr;
    plan.count_padding = count_padding;
    plan.makes_chunks = chunks.count > 0 && !traits.numbered && traits.state_parts > 1;
    plan.finishes = chunks.count == 0 || traits.numbered || plan.makes_chunks;
    if (plan.makes_chunks) plan.traits.divides = false;
    bool is_empty = false;
    for (std::size_t axis = 0; axis < rank; ++axis) {
        plan.lines[axis] =
            line{axis < chunks.axis ? axis_geometry::untouched(windows[axis].input) : windows[axis], way};
        plan.lines[axis].weighted = traits.normalises;
        is_empty = is_empty || windows[axis].input == 0;
    }
    if (line& cut = plan.lines[chunks.axis]; chunks.count > 1 && cut.is_one_window() && !traits.numbered) {
        cut.windows = axis_geometry{cut.windows.input, chunks.count, chunks.taps, chunks.taps};
    } else if (chunks.count > 1) {
        cut.chunks = chunks.count;
        cut.chunk_taps = chunks.taps;
    }
    if (!is_empty) pool_planner(plan).complete();
}

} // namespace poolx::detail::host::inline POOLX_DETAIL_ENGINE
