// Runs a pool: replays a program for each strip of a tile.
#pragma once

#include <poolx/cpu/engine/frame.hpp>

namespace poolx::detail::host::inline POOLX_DETAIL_ENGINE {

/// Its operands are the source, then perhaps a companion with the source's shape, then one with the target's.
class pool_step final : public step {
public:
    [[gnu::noinline]] pool_step(const pool_call& call, const reducer_kernels& kernels, const element_type& element,
                                std::size_t axes, plan_store& plans, const chunking& chunks)
        : step(call.name, element, axes, filled<most_axes>(1)), kernels_(kernels), op_(call.op), plans_(plans),
          known_(find_plan(plans, {&kernels, axes, call.windows, call.way, call.count_padding, chunks, {}, call.mask},
                           call.op)) {
        if (kernels.traits.lanes == 1) why_one_at_a_time = call.why_one_at_a_time;
        for (std::size_t axis = 0; axis < rank; ++axis) extents[axis] = known_.plan.lines[axis].targets();
        needs_rows = true;
        fixes_nans = kernels.traits.fixes_nans;
        passes = &known_.plan;
    }

    region reads(std::size_t operand, const region& part) const override {
        if (operand == 2) return part;
        region read = source_box(*passes, part);
        for (std::size_t axis = 0; passes->flattened >> axis != 0; ++axis) {
            if ((passes->flattened >> axis & 1U) == 0) continue;
            read.extents[axis] = operands[0]->extents[axis];
            read.extents[axis + 1] = operands[0]->extents[axis + 1];
        }
        return read;
    }

    region holds(std::size_t operand, const region& part) const override {
        return operands[0]->in_memory() ? reads(operand, part) : reads(operand, {part.origin, piece_of(part)});
    }

    bool absorbs(std::size_t /*operand*/) const override { return arity == 1 && operands[0]->in_place != nullptr; }

    index_t grain(std::size_t axis) const override {
        // The axes before a transposition fill the lanes.
        if (axis < passes->transposed_from && passes->transposed_from < rank)
            return ceil_div(passes->traits.lanes, product(extents, axis + 1, passes->transposed_from));
        return lesser(passes->lines[axis].period(), 16);
    }

    double work(const region& part) const override {
        const region piece{part.origin, piece_of(part)};
        const index_t more = size_of(part) / size_of(piece) - 1;
        const index_t unheld = more == 0 ? 0 : size_of(reads(0, piece)) + least_gap;
        return price::in_bytes * cost_of(*passes, part) +
               static_cast<double>(more) * static_cast<double>(unheld * operands[0]->type.size);
    }

    void fill(frame& worker, const region& part, const cells& target) const override {
        const dims most = piece_of(part);
        if (most != part.extents) {
            return for_each_piece(
                rank, part, [&](std::size_t axis, index_t /*first*/) { return most[axis]; },
                [&](const region& piece) { fill_box(worker, piece, from(target, part.origin, piece.origin)); });
        }
        if (operands[0]->absorbed && !operands[0]->in_memory()) return fill_around_border(worker, part, target);
        fill_box(worker, part, target);
    }

private:
    /// Making so many elements takes longer than starting on another box.
    static constexpr index_t least_gap = 8192;

    /// The extents of the boxes that are made at once: single windows, along axes where much of a computed operand lies
    /// unread between them.
    [[gnu::noinline]] dims piece_of(const region& part) const {
        region piece = part;
        const step* source = operands[0];
        while (source->sort == kind::view && source->arity > 0) source = source->operands[0];
        for (std::size_t axis = 0; axis < rank && !source->in_memory(); ++axis) {
            const line& l = passes->lines[axis];
            if (l.way != direction::pooled || !l.even() || l.windows.stride / 4 < l.windows.span()) continue;
            region read = reads(0, piece);
            read.extents[axis] = lesser(l.windows.stride - l.windows.span(), read.extents[axis]);
            if (size_of(read) >= least_gap) piece.extents[axis] = 1;
        }
        return piece.extents;
    }

    /// Only the windows that meet an extension's border read a copy.
    POOLX_DETAIL_BOOKKEEPING void fill_around_border(frame& worker, const region& part, const cells& target) const {
        const region& inner = *operands[0]->in_place;
        region rest = part;
        for (std::size_t axis = 0; axis < rank; ++axis) {
            axis_geometry inside = passes->lines[axis].windows;
            if (inner.extents[axis] == operands[0]->extents[axis]) continue;
            if (!passes->lines[axis].even() || passes->flattened != 0) break;
            inside.before += inner.origin[axis];
            inside.input = inner.extents[axis];
            const progression clear = inside.interior();
            const index_t end = part.origin[axis] + part.extents[axis];
            const index_t low = greater(clear.first, part.origin[axis]);
            const index_t high = lesser(clear.first + clear.count, end);
            // A copy of all costs less than boxes that are too small for their overhead.
            if (2 * (high - low) < part.extents[axis] || size_of(rest) < 4096) break;
            for (const auto& [first, last] : {std::pair{part.origin[axis], low}, std::pair{high, end}}) {
                rest.origin[axis] = first;
                rest.extents[axis] = last - first;
                if (last > first) fill_box(worker, rest, from(target, part.origin, rest.origin));
            }
            rest.origin[axis] = low;
            rest.extents[axis] = high - low;
        }
        fill_box(worker, rest, from(target, part.origin, rest.origin));
    }

    [[gnu::noinline]] void fill_box(frame& worker, const region& part, const cells& target) const {
        tools& mine = worker.memo<tools>(*this);
        if (mine.known == nullptr) prepare(worker, mine);
        const region read = reads(0, part);
        cells source = worker.read(*operands[0], read);
        if (!is_usable(source, read)) source = worker.dense_copy(*operands[0], read, source, mine.source);
        cells companion;
        if (arity > 1) companion = read_companion(worker, mine, read, source);
        // Cells that no window covers read nothing, but their sweeps still step along a source.
        if (source.first == nullptr) source.first = companion.first = target.first;
        cells beside = arity > 2 ? worker.read(*operands[2], part) : second_result;
        if (second_result.first != nullptr) beside.first += detail::dot(part.origin, beside.strides) * second_size;

        plan_store& store = worker.plans.store;
        const plan_store::replay replaying(store);
        const known_box& tile = store.tile(
            *mine.known, part, {source.strides, target.strides, beside.strides, beside.first != nullptr, source.solid});
        const element_type& state = *kernels_.state;
        std::byte* scratch = mine.scratch.reserve(worker.memory, state, tile.scratch * kernels_.traits.state_parts);
        const bool same_scratch = std::exchange(mine.last_scratch, scratch) == scratch;
        if (std::exchange(mine.generation, store.generation) != store.generation || !same_scratch) mine.last = nullptr;
        const index_t source_size = operands[0]->type.size;
        places p{{nullptr, nullptr, scratch, mine.known->request.identity, scratch, scratch},
                 {source_size, type.size, state.size, state.size, state.size, state.size},
                 nullptr,
                 arity > 1 ? operands[1]->type.size : 0,
                 nullptr,
                 arity > 2 ? operands[2]->type.size : second_size,
                 0,
                 mine.workspace,
                 source.solid};
        for (const placed_program* strip = tile.strips; strip != tile.strips + tile.strip_count; ++strip) {
            p.first[0] = source.first + strip->at.source * source_size;
            p.first[1] = target.first + strip->at.target * type.size;
            p.companion = companion.first + strip->at.source * p.companion_size;
            p.beside = beside.first + strip->at.beside * p.beside_size;
            p.part_distance = strip->code->scratch;
            if (std::exchange(mine.last, strip->code) != strip->code) run(worker, strip->code->prologue, p);
            run(worker, strip->code->body, p);
        }
    }

    struct tools {
        /// In this worker's store.
        known_pool* known = nullptr;
        void* workspace = nullptr;
        staging source;
        staging companion;
        room scratch;
        /// Whose padding the scratch holds.
        const program* last = nullptr;
        const std::byte* last_scratch = nullptr;
        unsigned generation = 0;
    };

    /// Where the buffers of a program are for one strip, and the sizes of their elements.
    struct places {
        std::byte* first[6];
        index_t size[6];
        const std::byte* companion;
        index_t companion_size;
        std::byte* beside;
        index_t beside_size;
        index_t part_distance;
        void* workspace;
        bool solid;
    };

    static known_pool& find_plan(plan_store& plans, pool_request request, const void* op) {
        if (request.kernels->traits.has_identity) request.kernels->make_identity(op, request.identity);
        if (request.kernels->traits.weighted) request.weights = static_cast<const weighting*>(op)->table;
        return plans.find(request);
    }

    void prepare(frame& worker, tools& mine) const {
        mine.known = &worker.plans.store == &plans_ ? &known_ : &worker.plans.store.find(known_.request);
        if (kernels_.traits.separable || arity > 1) return;
        // Lanes may be twice as wide as elements.
        index_t count = kernels_.traits.lanes == 1 ? 1 : 2 * kernels_.traits.lanes;
        for (std::size_t axis = 0; axis < rank; ++axis) count *= passes->lines[axis].most_taps();
        mine.workspace = worker.memory.elements(*kernels_.state, count);
    }

    /// A source is read where it lies, unless its strides would starve the vectors or keep flattened axes apart.
    bool is_usable(const cells& source, const region& read) const {
        for (std::size_t axis = 0; passes->flattened >> axis != 0; ++axis) {
            if ((passes->flattened >> axis & 1U) != 0 &&
                source.strides[axis] != source.strides[axis + 1] * read.extents[axis + 1])
                return false;
        }
        return source.first == nullptr || has_long_rows(rank, operands[0]->extents, source.strides) ||
               has_long_rows(rank, read.extents, source.strides);
    }

    /// Gives both the same strides.
    POOLX_DETAIL_BOOKKEEPING cells read_companion(frame& worker, tools& mine, const region& read, cells& source) const {
        const cells companion = worker.read(*operands[1], read);
        const auto agrees = [&](const cells& a, const dims& strides) {
            for (std::size_t axis = 0; axis < rank; ++axis) {
                if (read.extents[axis] > 1 && a.strides[axis] != strides[axis]) return false;
            }
            return true;
        };
        if (agrees(companion, source.strides)) return companion;
        const dims dense = row_major_strides(rank, read.extents);
        if (!agrees(source, dense)) source = worker.dense_copy(*operands[0], read, source, mine.source);
        return agrees(companion, dense) ? companion : worker.dense_copy(*operands[1], read, companion, mine.companion);
    }

    [[gnu::noinline]] void run(frame& worker, instruction* next, const places& p) const {
        for (; next != nullptr; next = next->next) {
            const auto from = static_cast<std::size_t>(next->from);
            const auto to = static_cast<std::size_t>(next->to);
            if (next->merge == nullptr) {
                copy(worker, *next, p.first[from] + next->first.source * p.size[from],
                     p.first[to] + next->first.target * p.size[to], p);
                continue;
            }
            const bool has_counts = next->counts != nullptr;
            std::byte* beside = has_counts ? static_cast<std::byte*>(const_cast<void*>(next->counts)) : p.beside;
            const index_t beside_size = has_counts ? kernels_.traits.state_bytes : p.beside_size;
            odometer turns(next->loops, next->depth, next->first);
            do {
                const offsets& at = turns.at;
                const sweep_memory now{p.first[from] + at.source * p.size[from],
                                       p.first[to] + at.target * p.size[to],
                                       beside + at.beside * beside_size,
                                       p.companion + at.source * p.companion_size,
                                       p.part_distance,
                                       op_,
                                       p.workspace};
                kernels_.merge(*next->merge, now, worker.shared);
            } while (turns.next());
        }
    }

    index_t parts_of(const instruction& copy) const {
        return copy.to == buffer::elements || copy.from == buffer::results ? 1 : kernels_.traits.state_parts;
    }

    void copy(frame& worker, instruction& what, const std::byte* from, std::byte* to, const places& p) const {
        const index_t size = kernels_.state->size;
        if (what.copiers == nullptr) what.copiers = make_copiers(worker.plans.store.programs, what, p);
        const index_t distance = p.part_distance * size;
        for (index_t part = 0; part < parts_of(what); ++part)
            what.copiers[part].run(from + part * (what.from == buffer::identity ? size : distance),
                                   to + part * distance, worker.shared);
    }

    POOLX_DETAIL_BOOKKEEPING copier* make_copiers(arena& home, const instruction& what, const places& p) const {
        copier* copiers = home.list<copier>(kernels_.traits.state_parts);
        for (index_t part = 0; part < parts_of(what); ++part) {
            const std::byte* identity =
                p.first[static_cast<std::size_t>(buffer::identity)] + part * kernels_.state->size;
            const copy_terms terms{what.from == buffer::scratch || (what.from == buffer::source && p.solid),
                                   what.fills_gaps ? identity : nullptr};
            (new (copiers + part) copier)->prepare(*kernels_.state, what.loops, what.depth, terms, home);
        }
        return copiers;
    }

    const reducer_kernels& kernels_;
    const void* op_;
    /// The caller's.
    const plan_store& plans_;
    known_pool& known_;
};

} // namespace poolx::detail::host::inline POOLX_DETAIL_ENGINE
