// A frame is one worker's state: it makes tiles, step by step, in scratch that it keeps.
#pragma once

#include <poolx/cpu/engine/copier.hpp>
#include <poolx/cpu/engine/step.hpp>

#include <cfenv>

namespace poolx::detail::host::inline POOLX_DETAIL_ENGINE {

/// Whether kernels can work on a box in place: its rows are long enough for vectors, or it is all one row.
inline bool has_long_rows(std::size_t rank, const dims& extents, const dims& strides) {
    index_t length = 1;
    for (std::size_t axis = rank; axis-- > 0 && length < 8; length *= extents[axis]) {
        if (extents[axis] > 1 && strides[axis] != length) return false;
    }
    return true;
}

inline dims row_major_strides(std::size_t rank, const dims& extents) {
    dims strides;
    index_t stride = 1;
    for (std::size_t axis = rank; axis-- > 0; stride *= extents[axis]) strides[axis] = stride;
    return strides;
}

/// A dense copy of a box, and what it takes to make or to empty it.
struct staging {
    room space;
    copier* copies = nullptr;
};

/// Tells whether a floating-point operation of this thread overflows while it lives, and leaves the caller's flag set.
class overflow_watch {
public:
    explicit overflow_watch(bool is_wanted) : was_set_(is_wanted && is_set()) {
        if (!was_set_) return;
        std::fegetexceptflag(&saved_, FE_OVERFLOW);
        std::feclearexcept(FE_OVERFLOW);
    }
    overflow_watch(const overflow_watch&) = delete;
    overflow_watch& operator=(const overflow_watch&) = delete;
    ~overflow_watch() {
        if (was_set_) std::fesetexceptflag(&saved_, FE_OVERFLOW);
    }

    static bool is_set() { return std::fetestexcept(FE_OVERFLOW) != 0; }

private:
    bool was_set_;
    std::fexcept_t saved_{};
};

class frame {
public:
    frame(step_list steps, const step& root)
        : steps_(steps), root_(root), slots_(memory.list<slot>(static_cast<index_t>(root.number + 1))) {
        for (std::size_t number = 0; number <= root.number; ++number) {
            new (slots_ + number) slot;
            has_guards_ = has_guards_ || steps[number]->guard != nullptr;
            has_stored_ = has_stored_ || (steps[number]->in_memory() && steps[number]->arity > 0);
        }
    }

    frame(const frame&) = delete;
    frame& operator=(const frame&) = delete;
    ~frame() {
        if (apart_ != nullptr) apart_->~frame();
    }

    /// `parts` comes from `find_parts`.
    void make(const region* parts, const cells& target) { make(root_, parts, target); }

    /// Writes any box of any step up to the root, and leaves the tile as it is. A second frame does the work.
    POOLX_DETAIL_BOOKKEEPING void make_apart(const step& s, const region& part, const cells& target) {
        if (s.in_memory()) return copy(s, part, read(s, part), target, slots_[s.number].apart.copies);
        if (apart_ == nullptr) {
            apart_parts_ = memory.list<region>(static_cast<index_t>(root_.number + 1));
            apart_ = new (memory.take(sizeof(frame), alignof(frame))) frame(steps_, root_);
        }
        find_parts(steps_, s, part, apart_parts_);
        apart_->make(s, apart_parts_, target);
    }

    /// A box of an operand of the step that is being filled. One that the tile does not hold is made apart, and lasts
    /// until the next such box of that operand.
    [[gnu::noinline]] cells read(const step& s, const region& part) {
        if (s.size_of(part) == 0) return {};
        if (s.in_memory()) return s.from(s.memory, s.memory_origin, part.origin);
        if (s.sort == step::kind::view || s.absorbed) return s.view(*this, part);
        const region& held = parts_[s.number];
        if (is_needed(held) && detail::contains(held, part))
            return s.from(slots_[s.number].made, held.origin, part.origin);
        const cells made = dense(s, part, slots_[s.number].apart.space);
        make_apart(s, part, made);
        return made;
    }

    /// The frame must hold what that box reads.
    const cells& make_in_scratch(const step& s, const region& part) {
        slot& own = slots_[s.number];
        fill(s, part, own.made = dense(s, part, own.result.space));
        return own.made;
    }

    POOLX_DETAIL_BOOKKEEPING cells dense(const step& s, const region& part, room& space) {
        return {space.reserve(memory, s.type, s.size_of(part)), row_major_strides(s.rank, part.extents), true};
    }

    POOLX_DETAIL_BOOKKEEPING cells dense_copy(const step& s, const region& part, const cells& from, staging& staged) {
        const cells to = dense(s, part, staged.space);
        copy(s, part, from, to, staged.copies);
        return to;
    }

    POOLX_DETAIL_BOOKKEEPING void copy(const step& s, const region& part, const cells& from, const cells& to,
                                       copier*& copies) {
        loop_nest nest;
        for (std::size_t axis = s.rank; axis-- > 0;)
            nest.add(part.extents[axis], {from.strides[axis], to.strides[axis], 0});
        copy(s.type, nest, from, to.first, copies);
    }

    POOLX_DETAIL_BOOKKEEPING void copy(const element_type& type, loop_nest& nest, const cells& from, std::byte* to,
                                       copier*& copies) {
        prepare(type, nest, from, copies).run(from.first, to, shared);
    }

    POOLX_DETAIL_BOOKKEEPING const copier& prepare(const element_type& type, loop_nest& nest, const cells& from,
                                                   copier*& copies) {
        if (copies == nullptr) copies = new (memory.list<copier>(1)) copier;
        nest.simplify();
        copies->prepare(type, nest.loops, nest.depth, {from.solid}, memory);
        return *copies;
    }

    /// What a step keeps between this worker's tiles.
    template <class Memo>
    Memo& memo(const step& s) {
        void*& kept = slots_[s.number].memo;
        if (kept == nullptr) kept = new (memory.list<Memo>(1)) Memo;
        return *static_cast<Memo*>(kept);
    }

    local_arena<6 * 1024> memory;
    plan_store::lease plans;
    traffic shared;

private:
    struct slot {
        cells made;
        staging result;
        staging apart;
        void* memo = nullptr;
    };

    [[gnu::noinline]] void make(const step& last, const region* parts, const cells& target) {
        parts_ = parts;
        const overflow_watch watch(has_guards_);
        for (std::size_t number = 0; number < last.number; ++number) {
            const step& s = *steps_[number];
            if (!is_needed(parts[number]) || s.in_memory() || s.absorbed || s.sort == step::kind::view) continue;
            make_in_scratch(s, parts[number]);
        }
        const region& part = parts[last.number];
        if (!last.needs_rows || has_long_rows(last.rank, last.extents, target.strides)) return fill(last, part, target);
        staging& staged = slots_[last.number].result;
        const cells made = dense(last, part, staged.space);
        fill(last, part, made);
        copy(last, part, made, target, staged.copies);
    }

    void fill(const step& s, const region& part, const cells& target) {
        s.fill(*this, part, target);
        // What a stored step holds may have overflowed earlier, or on another thread.
        if (s.guard != nullptr) s.guard->check(s, part, target, has_stored_ || overflow_watch::is_set());
    }

    step_list steps_;
    const step& root_;
    slot* slots_;
    const region* parts_ = nullptr;
    frame* apart_ = nullptr;
    region* apart_parts_ = nullptr;
    bool has_guards_ = false;
    bool has_stored_ = false;
};

} // namespace poolx::detail::host::inline POOLX_DETAIL_ENGINE
