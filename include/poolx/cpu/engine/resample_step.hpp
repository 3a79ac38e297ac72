// Resizes one axis, by tables of each target's sources and their weights.
#pragma once

#include <poolx/cpu/engine/frame.hpp>

namespace poolx::detail::host::inline POOLX_DETAIL_ENGINE {

class resample_step final : public step {
public:
    resample_step(const resampled_axis& along, std::size_t axis, combining how, const resampling_kernels& kernels,
                  const step& x)
        : step(how == combining::sum ? "gradient of resize" : "resize", x.type, x.rank, x.extents), along_(along),
          kernels_(kernels), axis_(axis), how_(how), words_(x.type.size / kernels.element_size) {
        extents[axis] = how == combining::sum ? along.input : along.output;
        const bool is_narrow = product(extents, axis + 1, rank) * words_ < kernels.lanes;
        const index_t taps = how == combining::sum ? 2 * ceil_div(along.output, along.input) : 2;
        effort = price::in_bytes * static_cast<double>(taps * words_) * (is_narrow ? price::shuffle : 1) /
                 static_cast<double>(kernels.lanes);
        manner = is_narrow ? "along one axis, by shuffles" : "along one axis, by rows";
    }

    /// A copy of long rows picks those too, which saves the passes of the axes before.
    bool try_picking_rows(const resampled_axis* axes) {
        const bool is_wide = product(extents, axis_ + 1, rank) * words_ >= kernels_.lanes;
        // Shuffling a row twice is slower than copying it.
        if (how_ != combining::copy || (!is_wide && along_.output > along_.input) ||
            product(extents, axis_, rank) * words_ < 32 * kernels_.lanes)
            return false;
        outer_ = axes;
        for (std::size_t axis = 0; axis < axis_; ++axis) extents[axis] = axes[axis].output;
        manner = "along all axes, by rows";
        return true;
    }

    region reads(std::size_t /*operand*/, const region& part) const override {
        region read = part;
        for (std::size_t axis = outer_ != nullptr ? 0 : axis_; axis <= axis_; ++axis) {
            const progression sources =
                detail::sources_of(axis < axis_ ? outer_[axis] : along_, how_, part.origin[axis], part.extents[axis]);
            read.origin[axis] = sources.first;
            read.extents[axis] = sources.count;
        }
        return read;
    }

    [[gnu::noinline]] void fill(frame& worker, const region& part, const cells& target) const override {
        tools& mine = worker.memo<tools>(*this);
        const region read = reads(0, part);
        if (size_of(read) == 0) return worker.copy(*this, part, {mine.zero, {}}, target, mine.target.copies);
        const index_t behind = product(part.extents, axis_ + 1, rank) * words_;
        const bool is_narrow = behind < kernels_.lanes;
        const auto has_rows = [&](const region& box, const cells& elements) {
            return contiguous_length(rank, box.extents, elements.strides) >=
                   product(box.extents, is_narrow ? axis_ : axis_ + 1, rank);
        };
        cells source = worker.read(*operands[0], read);
        if (!has_rows(read, source)) source = worker.dense_copy(*this, read, source, mine.source);
        const cells made = has_rows(part, target) ? target : worker.dense(*this, part, mine.target.space);
        loop_nest nest;
        for (std::size_t axis = outer_ != nullptr ? 0 : axis_; axis-- > 0;)
            nest.add(part.extents[axis], {source.strides[axis] * words_, made.strides[axis] * words_, 0});
        nest.join();
        const loop rows = nest.remove(0);
        // Short rows that follow each other are taken as one, to fill the vectors.
        const offsets row{read.extents[axis_] * behind, part.extents[axis_] * behind, 0};
        const index_t joined = is_narrow && rows.step == row
                                   ? lesser(ceil_div(8 * kernels_.lanes, lesser(row.source, row.target)), rows.count)
                                   : 1;
        const layout wanted{part.origin[axis_], part.extents[axis_],
                            is_narrow ? behind : source.strides[axis_] * words_, is_narrow ? behind : 0, joined};
        if (std::exchange(mine.listed, wanted) != wanted) list_taps(worker.memory, mine, read);
        resampled_rows whole = mine.tables;
        whole.rows = {rows.count / joined, stepped({}, joined, rows.step)};
        whole.length = behind;
        whole.target_step = made.strides[axis_] * words_;
        resampled_rows last = whole;
        last.rows = once;
        const auto run = [&](const resampled_rows& some, const offsets& at) {
            (is_narrow ? kernels_.narrow : kernels_.wide)(some, source.first + at.source * kernels_.element_size,
                                                          made.first + at.target * kernels_.element_size,
                                                          worker.shared);
        };
        if (outer_ != nullptr) {
            dims position;
            do {
                offsets at{};
                for (std::size_t axis = 0; axis < axis_; ++axis) {
                    const index_t place = part.origin[axis] + position[axis];
                    const index_t picked = outer_[axis].is_untouched() ? place : outer_[axis].source(place).first;
                    at.source += (picked - read.origin[axis]) * source.strides[axis] * words_;
                    at.target += position[axis] * made.strides[axis] * words_;
                }
                run(whole, at);
            } while (detail::advance(position, part.extents, axis_));
        } else {
            odometer turns(nest.loops, nest.depth);
            do {
                run(whole, turns.at);
                // The last group starts early, to be full.
                if (rows.count % joined != 0) run(last, stepped(turns.at, rows.count - joined, rows.step));
            } while (turns.next());
        }
        if (made.first != target.first) worker.copy(*this, part, made, target, mine.target.copies);
    }

private:
    /// All that the tables depend on.
    struct layout {
        index_t first = 0;
        index_t count = 0;
        index_t source_step = 0;
        /// For the narrow kernel: the elements behind the axis, each of which has entries of its own.
        index_t behind = 0;
        index_t joined_rows = 0;

        bool operator==(const layout&) const = default;
    };

    struct tools {
        staging source;
        staging target;
        layout listed;
        resampled_rows tables{};
        std::span<index_t> memory;
        std::byte zero[sizeof(double)]{};
    };

    POOLX_DETAIL_BOOKKEEPING void list_taps(arena& home, tools& mine, const region& read) const {
        const layout& l = mine.listed;
        const index_t each = greater(l.behind, 1);
        const index_t lanes = kernels_.lanes;
        resampled_rows& r = mine.tables;
        r.taps = how_ == combining::blend ? 2 : 1;
        for (index_t t = 0; t < l.count && how_ == combining::sum; ++t)
            r.taps = greater(r.taps, along_.readers(l.first + t, 1).count);
        r.targets = l.count * each * l.joined_rows;
        r.pitch = ceil_div(r.targets, lanes) * lanes;
        const auto entries = static_cast<std::size_t>(r.taps * r.pitch);
        if (mine.memory.size() < 4 * entries)
            mine.memory = {home.list<index_t>(static_cast<index_t>(6 * entries)), 6 * entries};
        index_t* const offsets = mine.memory.data();
        auto* const weights = reinterpret_cast<std::byte*>(offsets + entries);
        const auto set = [&](index_t t, index_t tap, index_t source, double weight) {
            const auto narrowed = static_cast<float>(weight);
            for (index_t row = 0; row < l.joined_rows; ++row) {
                for (index_t c = 0; c < each; ++c) {
                    const index_t entry = tap * r.pitch + (row * l.count + t) * each + c;
                    offsets[entry] = (row * read.extents[axis_] + source - read.origin[axis_]) * l.source_step + c;
                    if (kernels_.element_size == 4) std::memcpy(weights + 4 * entry, &narrowed, 4);
                    if (kernels_.element_size == 8) std::memcpy(weights + 8 * entry, &weight, 8);
                }
            }
        };
        std::memset(weights, 0, 8 * entries);
        const index_t last = read.origin[axis_] + read.extents[axis_] - 1;
        for (index_t t = 0; t < l.count; ++t) {
            if (how_ == combining::sum) {
                const progression readers = along_.readers(l.first + t, 1);
                for (index_t tap = 0; tap < r.taps; ++tap)
                    set(t, tap, lesser(readers.first + tap, last),
                        tap < readers.count ? along_.weight(readers.first + tap, l.first + t) : 0);
                continue;
            }
            const blend source = along_.source(l.first + t);
            set(t, 0, source.first, 1 - source.share);
            if (how_ == combining::blend) set(t, 1, source.first + (source.share > 0 ? 1 : 0), source.share);
        }
        for (index_t tap = 0; tap < r.taps; ++tap) {
            for (index_t entry = tap * r.pitch + r.targets; entry < (tap + 1) * r.pitch; ++entry)
                offsets[entry] = offsets[entry - 1];
        }
        r.offsets = offsets;
        r.weights = weights;
        r.reach = 0;
        if (l.behind > 0 && kernels_.element_size >= 4)
            list_shuffles(r, offsets + 2 * entries, l.joined_rows * read.extents[axis_] * each);
    }

    /// Leaves `reach` 0 if some vector's sources lie too far apart, or the row is too short to load.
    POOLX_DETAIL_BOOKKEEPING void list_shuffles(resampled_rows& r, index_t* bases, index_t row_length) const {
        const index_t lanes = kernels_.lanes;
        const index_t vectors = r.taps * r.pitch / lanes;
        index_t reach = 1;
        for (index_t v = 0; v < vectors; ++v) {
            index_t highest = bases[v] = r.offsets[v * lanes];
            for (index_t entry = v * lanes; entry < (v + 1) * lanes; ++entry) {
                bases[v] = lesser(bases[v], r.offsets[entry]);
                highest = greater(highest, r.offsets[entry]);
            }
            reach = greater(reach, ceil_div(highest - bases[v] + 1, lanes));
        }
        if (reach > 3 || reach * lanes > row_length) return;
        const index_t halves = kernels_.element_size / 4;
        auto* const places = reinterpret_cast<std::byte*>(bases + vectors);
        for (index_t v = 0, word = 0; v < vectors; ++v) {
            bases[v] = lesser(bases[v], row_length - reach * lanes);
            for (index_t entry = v * lanes; entry < (v + 1) * lanes; ++entry) {
                for (index_t half = 0; half < halves; ++half) {
                    const auto place = static_cast<std::int32_t>((r.offsets[entry] - bases[v]) * halves + half);
                    std::memcpy(places + 4 * word++, &place, 4);
                }
            }
        }
        r.reach = reach;
        r.bases = bases;
        r.places = reinterpret_cast<const std::int32_t*>(places);
    }

    resampled_axis along_;
    const resampled_axis* outer_ = nullptr;
    const resampling_kernels& kernels_;
    std::size_t axis_;
    combining how_;
    /// A copy takes each element as so many of its kernels'.
    index_t words_;
};

} // namespace poolx::detail::host::inline POOLX_DETAIL_ENGINE
