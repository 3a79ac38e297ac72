// Says in words how a graph would run.
#pragma once

#include <poolx/cpu/engine/run.hpp>
#include <poolx/cpu/plan/pool_plan.hpp>

#include <string>

namespace poolx::detail::host::inline POOLX_DETAIL_ENGINE {

using detail::append;

template <class... Parts>
void say(std::string& text, const Parts&... parts) {
    message line;
    (append(line, parts), ...);
    text += line.text();
}

struct listed_extents {
    std::size_t rank;
    const dims& extents;
};

inline void append(message& out, const listed_extents& list) {
    for (std::size_t axis = 0; axis < list.rank; ++axis)
        out.print(axis == 0 ? "(%lld" : ", %lld", static_cast<long long>(list.extents[axis]));
    out.print("%s", ")");
}

inline void describe(std::string& text, const pool_plan& plan, const region& tile) {
    constexpr const char* methods[]{"clipped", "shifted", "padded", "folded"};
    say(text, "     strips of ", listed_extents{plan.rank, strip_extents(plan, tile)}, ", lanes: ", plan.traits.lanes,
        "\n");
    for (const pass* p = plan.passes; p != plan.passes + plan.pass_count; ++p) {
        if (p->first_axis == p->last_axis) {
            say(text, "     pass over axis ", p->last_axis);
        } else {
            say(text, "     pass over axes ", p->first_axis, " to ", p->last_axis);
        }
        say(text, ": ", methods[static_cast<std::size_t>(p->way)], p->tiered ? ", in tiers" : "",
            p->first_axis >= plan.turn_axis ? ", turned\n" : "\n");
    }
}

inline void describe(std::string& text, const step& s, const region& part, bool is_root) {
    say(text, "  ", s.number, ": ", s.in_memory() && s.arity > 0 ? "stored " : "", s.name, " ",
        listed_extents{s.rank, s.extents});
    if (s.in_memory()) return say(text, "\n");
    for (std::size_t i = 0; i < s.arity; ++i) say(text, i == 0 ? " of " : ", ", s.operands[i]->number);
    if (s.absorbed && !is_root) say(text, ", piece by piece with the step that reads it");
    if (s.uses > 1 && !is_root) say(text, ", made once for ", s.uses, " uses");
    say(text, "\n");
    if (s.passes != nullptr) describe(text, *s.passes, part);
    if (s.why_one_at_a_time != nullptr) say(text, "     one element at a time: ", s.why_one_at_a_time, "\n");
}

class describer final : public stage_runner {
public:
    describer(const graph& steps, const step& root, const cpu& executor)
        : steps_(steps), root_(root), executor_(executor) {}

    void run(const step& s, const region& /*all*/, const cells& /*target*/, const tiling& plan,
             region* parts) override {
        const region tile = plan.tiles.typical();
        say(text, &s == &root_ ? "The result: " : "Stored: ", plan.tiles.size(), " x tile ",
            listed_extents{s.rank, tile.extents}, ", threads: ", workers_for(executor_, plan.tiles.size(), plan.work),
            "\n");
        find_parts(steps_.all(), s, tile, parts, &step::reads);
        for (std::size_t number = 0; number <= s.number; ++number) {
            if (is_needed(parts[number])) describe(text, steps_[number], parts[number], number == s.number);
        }
    }

    bool takes_slabs(const grid& slabs) override {
        say(text, "Slabs: ", slabs.size(), ". In each, the steps that tiles would make too often are stored.\n");
        return false;
    }

    std::byte* storage(arena& /*home*/, const element_type& /*type*/, index_t /*count*/) override {
        return &somewhere_;
    }

    std::string text;

private:
    const graph& steps_;
    const step& root_;
    const cpu& executor_;
    std::byte somewhere_{};
};

inline std::string describe(const graph& steps, const step& root, const cpu& executor) {
    if (product(root.extents, 0, root.rank) == 0) return "The result is empty.\n";
    describer stages(steps, root, executor);
    scheduler(steps, workspace_of(executor), stages).make(root, {{}, root.extents}, {});
    return std::move(stages.text);
}

} // namespace poolx::detail::host::inline POOLX_DETAIL_ENGINE
