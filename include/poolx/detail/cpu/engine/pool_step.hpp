// Runs a pool's plan: cuts a tile into strips, and replays a program for each.
#pragma once

#include <poolx/detail/cpu/engine/frame.hpp>
#include <poolx/detail/cpu/plan/strip_writer.hpp>

namespace poolx::detail::inline POOLX_DETAIL_BUILD::host {

/// Its operands are the source, then perhaps a companion with the source's shape, then one with the target's.
class pool_step final : public step {
public:
    POOLX_DETAIL_BOOKKEEPING pool_step(const char* what, const element_type& element, const reducer_kernels& kernels,
                                       const void* op, std::size_t axes, const axis_geometry* windows, direction way)
        : step(what, element, axes, filled<most_axes>(1)), kernels_(kernels), op_(op) {
        plan.rank = axes;
        plan.traits = kernels.traits;
        for (std::size_t axis = 0; axis < axes; ++axis) plan.lines[axis] = line{windows[axis], way};
        needs_rows = true;
        passes = &plan;
    }

    /// Once the lines are final.
    POOLX_DETAIL_BOOKKEEPING pool_step& complete() {
        for (std::size_t axis = 0; axis < rank; ++axis) extents[axis] = plan.lines[axis].targets();
        const auto bytes = static_cast<double>(product(extents, 0, rank) * type.size);
        if (bytes == 0) return *this;
        pool_planner(plan).complete();
        effort = plan.cost * bytes_per_price / bytes;
        return *this;
    }

    POOLX_DETAIL_BOOKKEEPING region reads(std::size_t operand, const region& part) const override {
        if (operand == 2) return part;
        region read = source_box(plan, part);
        for (std::size_t axis = 0; plan.flattened >> axis != 0; ++axis) {
            if ((plan.flattened >> axis & 1U) == 0) continue;
            read.extents[axis] = operands[0]->extents[axis];
            read.extents[axis + 1] = operands[0]->extents[axis + 1];
        }
        return read;
    }

    index_t grain(std::size_t axis) const override { return lesser(plan.lines[axis].period(), 16); }

    POOLX_DETAIL_BOOKKEEPING void fill(frame& worker, const region& part, const cells& target) const override {
        tools& mine = worker.memo<tools>(*this);
        if (!std::exchange(mine.is_ready, true)) prepare(worker, mine);
        const region read = reads(0, part);
        tile t{part, read.origin, read_source(worker, mine, read), {}, target, {}};
        if (arity > 1) read_companion(worker, mine, read, t);
        if (arity > 2) t.beside = worker.read(*operands[2], part);
        if (second_result.first != nullptr) t.beside = second_result;
        if (second_result.first != nullptr) t.beside.first += detail::dot(part.origin, t.beside.strides) * second_size;

        if (part.extents != mine.tile_extents) {
            mine.tile_extents = part.extents;
            mine.strip_extents = strip_extents(plan, part);
        }
        if (mine.strip_extents == part.extents) return make_strip(worker, mine, t, part);
        const grid strips(rank, part, mine.strip_extents);
        for (index_t i = 0; i < strips.size(); ++i) make_strip(worker, mine, t, strips[i]);
    }

    pool_plan plan;
    /// Where the winners' values go, if they are wanted.
    cells second_result;
    index_t second_size = 0;

private:
    /// What a unit of the cost model is worth in traffic.
    static constexpr double bytes_per_price = 8;

    struct tile {
        const region& part;
        const dims& source_origin;
        cells source;
        cells companion;
        cells target;
        cells beside;
    };

    /// Strips with equal keys have the same program.
    struct strip_key {
        index_t extent;
        /// The origin, or where no border is near, -1 less its phase.
        index_t place;
        offsets strides;

        friend bool operator==(const strip_key&, const strip_key&) = default;
    };

    struct known_strip {
        known_strip* next;
        strip_key* keys;
        program code;
    };

    struct tools {
        bool is_ready = false;
        progression regular[most_axes];
        std::byte* identity = nullptr;
        void* workspace = nullptr;
        staging source;
        staging companion;
        dims tile_extents;
        dims strip_extents;
        room scratch;
        known_strip* known = nullptr;
        int known_count = 0;
        int generation = 0;
        /// Whose padding the scratch holds.
        const program* last = nullptr;
    };

    POOLX_DETAIL_BOOKKEEPING void prepare(frame& worker, tools& mine) const {
        index_t taps = 1;
        for (std::size_t axis = 0; axis < rank; ++axis) {
            mine.regular[axis] = plan.lines[axis].regular();
            if (!plan.traits.separable) taps *= plan.lines[axis].most_taps();
        }
        if (plan.traits.has_identity) {
            mine.identity = worker.memory.elements(*kernels_.state, plan.traits.state_parts);
            kernels_.make_identity(op_, mine.identity);
        }
        // Lanes may be twice as wide as elements.
        if (!plan.traits.separable && arity == 1)
            mine.workspace = worker.memory.elements(*kernels_.state, taps * (plan.traits.lanes == 1 ? 1 : 2 * plan.traits.lanes));
    }

    /// Where it lies, unless its strides would starve the vectors or keep flattened axes apart.
    POOLX_DETAIL_BOOKKEEPING cells read_source(frame& worker, tools& mine, const region& read) const {
        const step& operand = *operands[0];
        const cells source = worker.read(operand, read);
        bool usable = source.first == nullptr || has_long_rows(rank, operand.extents, source.strides) ||
                      has_long_rows(rank, read.extents, source.strides);
        for (std::size_t axis = 0; plan.flattened >> axis != 0; ++axis) {
            if ((plan.flattened >> axis & 1U) != 0)
                usable = usable && source.strides[axis] == source.strides[axis + 1] * read.extents[axis + 1];
        }
        return usable ? source : worker.dense_copy(operand, read, source, mine.source);
    }

    POOLX_DETAIL_BOOKKEEPING void read_companion(frame& worker, tools& mine, const region& read, tile& t) const {
        t.companion = worker.read(*operands[1], read);
        const auto agrees = [&](const cells& a, const dims& strides) {
            for (std::size_t axis = 0; axis < rank; ++axis) {
                if (read.extents[axis] > 1 && a.strides[axis] != strides[axis]) return false;
            }
            return true;
        };
        if (agrees(t.companion, t.source.strides)) return;
        const dims dense = row_major_strides(rank, read.extents);
        if (!agrees(t.source, dense)) t.source = worker.dense_copy(*operands[0], read, t.source, mine.source);
        if (!agrees(t.companion, dense)) t.companion = worker.dense_copy(*operands[1], read, t.companion, mine.companion);
    }

    POOLX_DETAIL_BOOKKEEPING const program& program_for(frame& worker, tools& mine, const tile& t, const region& strip) const {
        strip_key keys[most_axes];
        for (std::size_t axis = 0; axis < rank; ++axis) {
            const index_t origin = strip.origin[axis];
            const progression& regular = mine.regular[axis];
            const index_t period = plan.lines[axis].period();
            const bool inside = origin >= regular.first && origin + strip.extents[axis] <= regular.first + regular.count;
            keys[axis] = {strip.extents[axis], !inside ? origin : period == 1 ? -1 : -1 - origin % period,
                          {t.source.strides[axis], t.target.strides[axis], t.beside.strides[axis]}};
        }
        constexpr int most_known = 48;
        if (std::exchange(mine.generation, worker.generation) != worker.generation || mine.known_count == most_known) {
            mine.known = nullptr;
            mine.known_count = 0;
        }
        for (const known_strip* known = mine.known; known != nullptr; known = known->next) {
            std::size_t axis = 0;
            while (axis < rank && known->keys[axis] == keys[axis]) ++axis;
            if (axis == rank) return known->code;
        }
        if (worker.programs.has_several_blocks()) {
            worker.programs.clear();
            ++worker.generation;
            return program_for(worker, mine, t, strip);
        }
        const dims* beside = t.beside.first != nullptr ? &t.beside.strides : nullptr;
        known_strip& added = worker.programs.make<known_strip>(
            known_strip{mine.known, worker.programs.list<strip_key>(static_cast<index_t>(rank)),
                        strip_writer(plan, strip, t.source.strides, t.target.strides, beside, worker.programs).write()});
        for (std::size_t axis = 0; axis < rank; ++axis) added.keys[axis] = keys[axis];
        ++mine.known_count;
        mine.last = nullptr;
        return (mine.known = &added)->code;
    }

    /// Where the buffers of a program are for one strip.
    struct places {
        std::byte* first[4];
        index_t size[4];
        const std::byte* companion;
        std::byte* beside;
        index_t part_distance;
        bool solid;
    };

    POOLX_DETAIL_BOOKKEEPING void make_strip(frame& worker, tools& mine, const tile& t, const region& strip) const {
        const program& code = program_for(worker, mine, t, strip);
        offsets at{};
        for (std::size_t axis = 0; axis < rank; ++axis) {
            const index_t skipped = strip.origin[axis] - t.part.origin[axis];
            if (skipped == 0) continue;
            const index_t source = plan.lines[axis].reads(strip.origin[axis], strip.extents[axis]).first - t.source_origin[axis];
            at = {at.source + source * t.source.strides[axis], at.target + skipped * t.target.strides[axis],
                  at.beside + skipped * t.beside.strides[axis]};
        }
        const element_type& state = *kernels_.state;
        const index_t source_size = operands[0]->type.size;
        const places p{{t.source.first + at.source * source_size, t.target.first + at.target * type.size,
                        mine.scratch.reserve(worker.memory, state, code.scratch * plan.traits.state_parts), mine.identity},
                       {source_size, type.size, state.size, state.size},
                       arity > 1 ? t.companion.first + at.source * operands[1]->type.size : nullptr,
                       t.beside.first + at.beside * beside_size(),
                       code.scratch,
                       t.source.solid};
        if (std::exchange(mine.last, &code) != &code) run(worker, mine, code.prologue, p);
        run(worker, mine, code.body, p);
    }

    index_t beside_size() const { return arity > 2 ? operands[2]->type.size : second_size; }

    POOLX_DETAIL_BOOKKEEPING void run(frame& worker, const tools& mine, instruction* next, const places& p) const {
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
            const index_t size_beside = has_counts ? plan.traits.state_bytes : beside_size();
            odometer turns(next->loops, next->depth);
            do {
                const offsets at = stepped(next->first, 1, turns.at);
                const sweep_memory now{p.first[from] + at.source * p.size[from],
                                       p.first[to] + at.target * p.size[to],
                                       beside + at.beside * size_beside,
                                       arity > 1 ? p.companion + at.source * operands[1]->type.size : nullptr,
                                       p.part_distance,
                                       op_,
                                       mine.workspace};
                kernels_.merge(*next->merge, now, worker.shared);
            } while (turns.next());
        }
    }

    POOLX_DETAIL_BOOKKEEPING void copy(frame& worker, instruction& what, const std::byte* from, std::byte* to,
                                       const places& p) const {
        const element_type& state = *kernels_.state;
        const index_t parts = plan.traits.state_parts;
        if (what.copiers == nullptr) {
            what.copiers = worker.programs.list<copier>(parts);
            for (index_t part = 0; part < parts; ++part) {
                const std::byte* identity = p.first[static_cast<std::size_t>(buffer::identity)];
                const copy_terms terms{what.from != buffer::source || p.solid,
                                       what.fills_gaps ? identity + part * state.size : nullptr};
                (new (what.copiers + part) copier)->prepare(state, what.loops, what.depth, terms, worker.programs);
            }
        }
        const index_t distance = p.part_distance * state.size;
        for (index_t part = 0; part < parts; ++part) {
            what.copiers[part].run(from + part * (what.from == buffer::identity ? state.size : distance),
                                   to + part * distance, worker.shared);
        }
    }

    const reducer_kernels& kernels_;
    const void* op_;
};

} // namespace poolx::detail::inline POOLX_DETAIL_BUILD::host
