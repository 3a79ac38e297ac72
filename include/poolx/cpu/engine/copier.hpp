// Copies along any loops, by the kernel that suits them.
#pragma once

#include <poolx/cpu/plan/loops.hpp>
#include <poolx/cpu/traffic.hpp>
#include <poolx/support/arena.hpp>

#include <cstring>

namespace poolx::detail::host::inline POOLX_DETAIL_ENGINE {

struct copy_terms {
    /// The bytes between the sources may be read.
    bool solid = false;
    /// If not null, an element that may be written between the targets.
    const std::byte* background = nullptr;
};

class copier {
public:
    /// Takes simplified loops that count elements. Does nothing if they are those of the last call.
    POOLX_DETAIL_BOOKKEEPING void prepare(const element_type& type, const loop* loops, std::size_t depth,
                                          copy_terms terms, arena& memory) {
        bool same = type_ == &type && depth == asked_.depth && terms.solid == solid_;
        for (std::size_t level = 0; level < depth && same; ++level) same = loops[level] == asked_.loops[level];
        if (same) return;
        type_ = &type;
        solid_ = terms.solid;
        asked_.depth = nest_.depth = depth;
        for (std::size_t level = 0; level < depth; ++level) {
            asked_.loops[level] = loops[level];
            nest_.loops[level] = {loops[level].count, stepped({}, type.size, loops[level].step)};
        }
        choose_kernel(terms, memory);
    }

    POOLX_DETAIL_BOOKKEEPING void run(const std::byte* from, std::byte* to, traffic& shared) const {
        odometer turns(nest_.loops, nest_.depth);
        do {
            const std::byte* source = from + turns.at.source;
            std::byte* target = to + turns.at.target;
            if (kernel_ != nullptr) {
                kernel_(source, target, inner_, outer_, shared);
            } else if (row_bytes_ > 0) {
                bytes_.copy_rows(source, target, row_bytes_, inner_, outer_, shared);
            } else {
                pick(source, target, shared);
            }
        } while (turns.next());
    }

    /// Whether it writes whole cache lines, as streaming needs.
    bool writes_lines() const {
        const index_t bytes = kernel_ != nullptr ? 0 : row_bytes_ > 0 ? row_bytes_ : pick_rows();
        return bytes >= 16 * cache_line || (bytes > 0 && bytes % cache_line == 0);
    }

private:
    POOLX_DETAIL_BOOKKEEPING void choose_kernel(const copy_terms& terms, arena& memory) {
        const index_t size = type_->size;
        const loop first = nest_.at(0);
        const bool writes_rows = first.step.target == size && first.count * size >= granule_bytes;
        kernel_ = type_->assign;
        row_bytes_ = 0;
        if (writes_rows && first.step.source == 0 && type_->repeat != nullptr) kernel_ = type_->repeat;
        if (writes_rows && first.step.source != size && kernel_ == nullptr && type_->transpose != nullptr) {
            for (std::size_t level = 1; level < nest_.depth && kernel_ == nullptr; ++level) {
                if (nest_.loops[level].step.source != size || nest_.loops[level].count * size < granule_bytes) continue;
                kernel_ = type_->transpose;
                for (; level > 1; --level) std::swap(nest_.loops[level], nest_.loops[level - 1]);
            }
        }
        if (kernel_ == nullptr) {
            const bool has_long_rows = writes_rows && first.step.source == size;
            if (!has_long_rows && terms.solid && type_->repeat != nullptr && bytes_.pick != nullptr &&
                plan_picks(terms.background, memory))
                return;
            row_bytes_ = size * nest_.remove_row({size, size, 0});
        }
        inner_ = nest_.remove(0);
        outer_ = nest_.remove(0);
        if (kernel_ == nullptr && inner_.count < 4 && outer_.count > inner_.count) std::swap(inner_, outer_);
    }

    static constexpr index_t most_vectors = 8;

    struct pick_table {
        picked_vector vectors[most_vectors];
        pick_source sources[4 * most_vectors];
        index_t vector_count;
        /// The loop over pieces of the last axis that the table covers, and where a final piece starts early.
        loop pieces;
        offsets last_piece;
        /// The two loops around them.
        loop around[2];
    };

    /// A table covers the fewest inner loops that fill a vector, or a piece of the last of them.
    POOLX_DETAIL_BOOKKEEPING bool plan_picks(const std::byte* background, arena& memory) {
        const index_t size = type_->size;
        index_t elements = 1;
        for (std::size_t level = 0; level < nest_.depth; ++level) elements *= nest_.loops[level].count;
        if (elements < 48) return false;
        const index_t picked_bytes = bytes_.picked_bytes;
        const index_t pick_reach = bytes_.pick_reach;
        const index_t most_bytes = most_vectors * picked_bytes;
        const auto is_whole = [&](index_t bytes) { return (bytes & (picked_bytes - 1)) == 0; };

        loop_nest unit;
        index_t extent = size;
        index_t lowest = 0;
        index_t highest = size;
        while (extent < picked_bytes || highest - lowest < pick_reach) {
            if (unit.depth == nest_.depth) return false;
            loop l = nest_.loops[unit.depth];
            if (background == nullptr ? l.step.target != extent : l.step.target < extent) return false;
            if (l.count * l.step.target > most_bytes ||
                (is_whole(l.count * l.step.target) && picked_bytes % l.step.target == 0)) {
                const auto suffices = [&](index_t count) {
                    return extent + (count - 1) * l.step.target >= picked_bytes &&
                           highest - lowest + (count - 1) * greater(l.step.source, -l.step.source) >= pick_reach;
                };
                const index_t all = std::exchange(l.count, 1);
                while (l.count < all && (l.count + 1) * l.step.target <= most_bytes &&
                       (!is_whole(l.count * l.step.target) || !suffices(l.count)))
                    ++l.count;
                if (l.count < all && !suffices(l.count)) return false;
            }
            extent += (l.count - 1) * l.step.target;
            (l.step.source < 0 ? lowest : highest) += (l.count - 1) * l.step.source;
            unit.loops[unit.depth++] = l;
        }
        if (table_ == nullptr) table_ = memory.list<pick_table>(1);
        if (!fill_table(unit, extent, highest, background)) return false;

        const loop cut = nest_.loops[unit.depth - 1];
        const index_t piece = unit.loops[unit.depth - 1].count;
        for (std::size_t level = 0; level < unit.depth; ++level) nest_.remove(0);
        table_->pieces = {cut.count / piece, stepped({}, piece, cut.step)};
        table_->last_piece = stepped({}, cut.count % piece == 0 ? 0 : cut.count - piece, cut.step);
        table_->around[0] = nest_.remove(0);
        table_->around[1] = table_->pieces.count == 1 ? nest_.remove(0) : once;
        // Each turn picks only some of a source's bytes, so the turns that take the others should follow at once.
        nest_.sort(&offsets::source);
        return true;
    }

    POOLX_DETAIL_BOOKKEEPING bool fill_table(const loop_nest& unit, index_t extent, index_t highest,
                                             const std::byte* background) {
        constexpr index_t gap = std::numeric_limits<index_t>::max();
        const index_t size = type_->size;
        const int shift = __builtin_ctzll(static_cast<std::uint64_t>(size));
        const index_t picked_bytes = bytes_.picked_bytes;
        const index_t pick_reach = bytes_.pick_reach;
        index_t source_of[most_vectors * most_picked_bytes];
        for (index_t i = 0; i < extent >> shift; ++i) source_of[i] = gap;
        odometer turns(unit.loops, unit.depth);
        do {
            source_of[turns.at.target >> shift] = turns.at.source;
        } while (turns.next());

        pick_source* next = table_->sources;
        table_->vector_count = (extent + picked_bytes - 1) / picked_bytes;
        for (index_t number = 0; number < table_->vector_count; ++number) {
            picked_vector& v = table_->vectors[number];
            v.offset = lesser(number * picked_bytes, extent - picked_bytes);
            v.sources = next;
            index_t wanted[most_picked_bytes];
            index_t left = 0;
            std::memset(v.background, 0, sizeof v.background);
            for (index_t i = 0; i < picked_bytes >> shift; ++i) {
                wanted[i] = source_of[(v.offset >> shift) + i];
                left += wanted[i] == gap ? 0 : 1;
                if (wanted[i] == gap) copy_element(v.background + i * size, background);
            }
            for (v.source_count = 0; left > 0 || v.source_count == 0; ++v.source_count, ++next) {
                if (v.source_count == most_pick_sources || next == table_->sources + 4 * most_vectors) return false;
                std::memset(next->picks, no_pick, sizeof next->picks);
                next->offsets[1] = 0;
                for (index_t part = 0; part * pick_reach < picked_bytes; ++part) {
                    const index_t first = part * pick_reach >> shift;
                    const index_t end = first + (pick_reach >> shift);
                    index_t start = highest - pick_reach;
                    for (index_t i = first; i < end; ++i) start = lesser(start, wanted[i]);
                    next->offsets[part] = start;
                    for (index_t i = first; i < end; ++i) {
                        if (wanted[i] == gap || wanted[i] + size > start + pick_reach) continue;
                        const std::uint64_t picks =
                            0x0706050403020100U + 0x0101010101010101U * static_cast<std::uint64_t>(wanted[i] - start);
                        copy_element(next->picks + i * size, &picks);
                        wanted[i] = gap;
                        --left;
                    }
                }
            }
        }
        // Beyond this, moving single elements is as fast.
        return (next - table_->sources) * size <= extent;
    }

    POOLX_DETAIL_BOOKKEEPING void pick(const std::byte* from, std::byte* to, traffic& shared) const {
        const pick_table& t = *table_;
        const bool one_piece = t.pieces.count == 1;
        const loop& near = one_piece ? t.around[0] : t.pieces;
        const loop& far = t.around[one_piece ? 1 : 0];
        const bool streamed = pick_rows() > 0 && shared.takes_streamed(to, pick_rows() | far.step.target);
        const bool swaps = near.count < 8 && far.count > near.count && !streamed;
        for (const picked_vector* v = t.vectors; v != t.vectors + t.vector_count; ++v) {
            bytes_.pick(*v, from, to, swaps ? far : near, swaps ? near : far, streamed, shared);
            if (t.last_piece.target != 0)
                bytes_.pick(*v, from + t.last_piece.source, to + t.last_piece.target, t.around[0], t.around[1], false,
                            shared);
        }
    }

    void copy_element(std::uint8_t* to, const void* from) const {
        for (index_t i = 0; i < type_->size; ++i) to[i] = static_cast<const std::uint8_t*>(from)[i];
    }

    /// The bytes that picks write one after another.
    index_t pick_rows() const {
        const pick_table& t = *table_;
        return t.vector_count == 1 && t.last_piece.target == 0 && t.pieces.step.target == bytes_.picked_bytes
                   ? t.pieces.count * bytes_.picked_bytes
                   : 0;
    }

    pick_table* table_ = nullptr;
    const byte_kernels& bytes_ = chosen_byte_kernels();

    const element_type* type_ = nullptr;
    bool solid_ = false;
    loop_nest asked_;

    move_kernel* kernel_ = nullptr;
    index_t row_bytes_ = 0;
    loop inner_{};
    loop outer_{};
    /// Around the kernel.
    loop_nest nest_;
};

} // namespace poolx::detail::host::inline POOLX_DETAIL_ENGINE
