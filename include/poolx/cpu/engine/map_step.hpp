// Element-wise ops. A chain of them goes through all its ops one strip at a time, in the first-level cache.
#pragma once

#include <poolx/cpu/engine/frame.hpp>

#include <bit>

namespace poolx::detail::host::inline POOLX_DETAIL_ENGINE {

class map_step final : public step {
public:
    map_step(const map_call& call, const step& first_operand)
        : step(call.name, call.result, first_operand.rank, first_operand.extents), kernel_(call.kernels.run),
          function_(call.function), finishing_(call.finishing) {
        sort = kind::map;
        effort = call.is_cheap ? 0 : 32;
        if (!call.kernels.has_lanes)
            why_one_at_a_time = "its function takes no vectors of these types, though the compiler may vectorise it";
    }

    map_kernel* kernel() const { return kernel_; }
    const void* function() const { return function_; }
    const finishing_kernel* finishing() const { return finishing_; }

    bool absorbs(std::size_t operand) const override {
        const step& x = *operands[operand];
        if (x.sort == kind::map) return x.guard == nullptr;
        return finishing_ != nullptr && finishing_->operand == operand && x.can_finish_with(*finishing_);
    }

    void fill(frame& worker, const region& part, const cells& target) const override {
        if (finishing_ != nullptr) {
            const step& pool = *operands[finishing_->operand];
            if (pool.absorbed && pool.try_finishing(worker, part, target, *this)) return;
        }
        chain& c = worker.memo<chain>(*this);
        if (c.ops == nullptr) list_chain(c, worker.memory);
        for (stream* s = c.streams; s != c.streams + c.stream_count; ++s)
            s->all = s == c.streams ? target : worker.read(*s->source, part);
        const walk w = plan_walk(c, part);

        dims position;
        do {
            for (index_t row = 0; row < w.rows; row += w.strip_rows) {
                for (index_t j = 0; j < w.length; j += w.strip_length) {
                    const strip now{position, row, j, lesser(w.strip_rows, w.rows - row),
                                    lesser(w.strip_length, w.length - j)};
                    make_strip(worker, c, w, now);
                }
            }
        } while (detail::advance(position, w.outer, w.outer_axes));
    }

private:
    static constexpr index_t strip_elements = 2048;

    /// The target, or an operand that the chain does not make itself.
    struct stream {
        const step* source = nullptr;
        cells all;
        index_t stride = 0;
        index_t row_stride = 0;
        /// Its strips are not rows of adjacent elements, and so go through `staged`.
        bool is_staged = false;
        staging staged;
        /// What `staged` holds.
        const std::byte* held = nullptr;
        index_t held_count = 0;
        map_source now{};
    };

    struct op {
        const map_step* map;
        /// For each operand, where its strip is.
        const map_source** inputs;
        map_source* sources;
        map_source made;
    };

    /// The ops in the order in which they run. Stream 0 is the target.
    struct chain {
        op* ops = nullptr;
        index_t op_count = 0;
        stream* streams = nullptr;
        index_t stream_count = 0;
    };

    /// A tile as rows, inside any further axes.
    struct walk {
        index_t length = 1;
        index_t rows = 1;
        dims outer;
        std::size_t outer_axes = 0;
        index_t strip_length = 0;
        index_t strip_rows = 1;
    };

    struct strip {
        const dims& position;
        index_t row;
        index_t first;
        index_t rows;
        index_t length;
    };

    POOLX_DETAIL_BOOKKEEPING index_t count_operands() const {
        auto count = static_cast<index_t>(arity);
        for (std::size_t i = 0; i < arity; ++i) {
            if (is_made_here(i)) count += static_cast<const map_step*>(operands[i])->count_operands();
        }
        return count;
    }

    bool is_made_here(std::size_t i) const {
        return operands[i]->sort == kind::map && operands[i]->absorbed && !operands[i]->in_memory();
    }

    POOLX_DETAIL_BOOKKEEPING void list_chain(chain& c, arena& home) const {
        const index_t most = count_operands() + 1;
        c.ops = home.list<op>(most);
        c.streams = home.list<stream>(most);
        (new (c.streams + c.stream_count++) stream)->source = this;
        list_ops(c, home, lesser(product(extents, 0, rank), strip_elements), true);
    }

    /// An op overwrites the strip of an operand where it can, so that a chain needs few.
    POOLX_DETAIL_BOOKKEEPING const map_source* list_ops(chain& c, arena& home, index_t length, bool is_last) const {
        const auto count = static_cast<index_t>(arity);
        op made{this, home.list<const map_source*>(count), home.list<map_source>(count), {nullptr, -1}};
        for (std::size_t i = 0; i < arity; ++i) {
            if (is_made_here(i)) {
                made.inputs[i] = static_cast<const map_step*>(operands[i])->list_ops(c, home, length, false);
                if (&operands[i]->type == &type) made.made = *made.inputs[i];
                continue;
            }
            stream* found = c.streams + 1;
            while (found != c.streams + c.stream_count && found->source != operands[i]) ++found;
            if (found == c.streams + c.stream_count) (new (c.streams + c.stream_count++) stream)->source = operands[i];
            made.inputs[i] = &found->now;
        }
        if (made.made.first == nullptr && !is_last) made.made.first = home.elements(type, length);
        return &(c.ops[c.op_count++] = made).made;
    }

    POOLX_DETAIL_BOOKKEEPING walk plan_walk(chain& c, const region& part) const {
        stream* const end = c.streams + c.stream_count;
        walk w;
        w.outer = part.extents;
        w.outer_axes = rank;
        // Takes inner axes for as long as every stream goes on evenly.
        const auto take_axes = [&](index_t& count, index_t stream::* stride) {
            for (; w.outer_axes > 0; --w.outer_axes) {
                const std::size_t axis = w.outer_axes - 1;
                if (part.extents[axis] == 1) continue;
                for (stream* s = c.streams; s != end; ++s) {
                    if (count == 1) s->*stride = s->all.strides[axis];
                    if (s->all.strides[axis] != count * s->*stride) return;
                }
                count *= part.extents[axis];
            }
        };
        for (stream* s = c.streams; s != end; ++s) s->stride = s->row_stride = 1;
        take_axes(w.length, &stream::stride);
        take_axes(w.rows, &stream::row_stride);

        // Short rows are joined, by copies of the streams that do not join by themselves.
        bool copies_change = false;
        for (const stream* s = c.streams; s != end; ++s)
            copies_change = copies_change || (s->row_stride != 0 && (s->stride != 1 || s->row_stride != w.length));
        if (w.length < (copies_change ? 128 : strip_elements / 2))
            w.strip_rows = lesser(strip_elements / w.length, w.rows);
        bool stages = c.op_count > 1;
        for (stream* s = c.streams; s != end; ++s) {
            s->is_staged = s->stride != 1 || (w.strip_rows > 1 && s->row_stride != w.length);
            stages = stages || (s->is_staged && s->stride != 0);
            // Scratch may hold other values at the same address now.
            s->held = nullptr;
        }
        w.strip_length = stages ? lesser(w.length, strip_elements) : w.length;
        return w;
    }

    void make_strip(frame& worker, chain& c, const walk& w, const strip& now) const {
        const index_t count = now.rows * now.length;
        const auto first_of = [&](const stream& s) {
            index_t offset = now.row * s.row_stride + now.first * s.stride;
            for (std::size_t axis = 0; axis < w.outer_axes; ++axis) offset += now.position[axis] * s.all.strides[axis];
            return s.all.first + offset * s.source->type.size;
        };
        for (stream* s = c.streams + 1; s != c.streams + c.stream_count; ++s) {
            std::byte* first = first_of(*s);
            s->now = s->is_staged ? stage(worker, *s, first, w, now) : map_source{first, -1};
        }
        stream& target = c.streams[0];
        std::byte* made = target.is_staged ? target.staged.space.reserve(worker.memory, type, count) : first_of(target);
        for (op* o = c.ops; o != c.ops + c.op_count; ++o) {
            for (std::size_t i = 0; i < o->map->arity; ++i) o->sources[i] = *o->inputs[i];
            void* to = o + 1 == c.ops + c.op_count ? made : const_cast<void*>(o->made.first);
            o->map->kernel_(o->map->function_, o->sources, to, count, worker.shared);
        }
        if (!target.is_staged) return;
        loop_nest nest;
        nest.add(now.length, {1, target.stride, 0});
        nest.add(now.rows, {now.length, target.row_stride, 0});
        worker.copy(type, nest, {made, {}, true}, first_of(target), target.staged.copies);
    }

    static map_source stage(frame& worker, stream& s, std::byte* first, const walk& w, const strip& now) {
        const bool repeats = s.stride == 0 && (w.strip_rows == 1 || s.row_stride == 0);
        // Rows that are all the same, such as one value for each channel, need not fill the cache.
        const index_t period = greater(now.length, repeated_length);
        const bool cycles =
            !repeats && s.row_stride == 0 && std::has_single_bit(static_cast<std::uint64_t>(now.length));
        const index_t count = repeats ? repeated_length : cycles ? 2 * period : now.rows * now.length;
        std::byte* staged = s.staged.space.reserve(worker.memory, s.source->type, count);
        if (first != s.held || count > s.held_count) {
            const element_type& element = s.source->type;
            const loop row{repeats ? count : now.length, {s.stride, 1, 0}};
            const loop rows{repeats ? 1 : count / now.length, {s.row_stride, now.length, 0}};
            if (s.stride == 0 && element.repeat != nullptr && row.count * element.size >= granule_bytes) {
                element.repeat(first, staged, row, {rows.count, stepped({}, element.size, rows.step)}, worker.shared);
            } else {
                loop_nest nest;
                nest.add(row.count, row.step);
                nest.add(rows.count, rows.step);
                worker.copy(element, nest, {first, {}, s.all.solid}, staged, s.staged.copies);
            }
            s.held = first;
            s.held_count = count;
        }
        return {staged, repeats ? 0 : cycles ? period - 1 : -1};
    }

    map_kernel* kernel_;
    const void* function_;
    const finishing_kernel* finishing_;
};

} // namespace poolx::detail::host::inline POOLX_DETAIL_ENGINE
