// Says in words how a pipeline would run.
#pragma once

#include <poolx/cpu/engine/stage.hpp>
#include <poolx/cpu/plan/pool_plan.hpp>
#include <poolx/graph/explanation.hpp>

#include <string>

namespace poolx::detail::host::inline POOLX_DETAIL_ENGINE {

inline void describe(std::string& text, const pool_plan& plan, const region& tile) {
    constexpr const char* methods[]{"clipped", "shifted", "padded", "folded"};
    say(text, "     strips of ", listed_numbers{plan.rank, strip_extents(plan, tile).begin()},
        ", lanes: ", plan.traits.lanes, "\n");
    for (const pass* p = plan.passes; p != plan.passes + plan.pass_count; ++p) {
        if (p->first_axis == p->last_axis) {
            say(text, "     pass over axis ", p->last_axis);
        } else {
            say(text, "     pass over axes ", p->first_axis, " to ", p->last_axis);
        }
        say(text, ": ", methods[static_cast<std::size_t>(p->way)],
            p->scanned  ? ", by scans"
            : p->tiered ? ", in tiers"
                        : "",
            p->first_axis >= plan.transposed_from ? ", transposed\n" : "\n");
    }
}

inline void describe(std::string& text, const step& s, const region& part, bool is_root) {
    say(text, "  ", s.number, ": ", s.in_memory() && s.arity > 0 ? "stored " : "", s.name, " ",
        listed_numbers{s.rank, s.extents.begin()});
    if (s.in_memory()) return say(text, "\n");
    for (std::size_t i = 0; i < s.arity; ++i) say(text, i == 0 ? " of " : ", ", s.operands[i]->number);
    if (s.absorbed && !is_root) say(text, ", piece by piece with the step that reads it");
    if (s.uses > 1 && !is_root) say(text, ", made once for ", s.uses, " uses");
    say(text, "\n");
    if (s.manner != nullptr) say(text, "     ", s.manner, "\n");
    if (s.passes != nullptr) describe(text, *s.passes, part);
    if (s.why_one_at_a_time != nullptr) say(text, "     one element at a time: ", s.why_one_at_a_time, "\n");
}

class describer final : public explaining<cpu_runner> {
public:
    describer(std::string& out, const cpu& executor, node_list nodes) : explaining(out, executor, nodes) {
        runs_one_slab = true;
    }

private:
    void make(const pipeline& steps, const step& root, const region& /*part*/, const cells& /*target*/,
              const tiling& plan, region* parts) override {
        const region tile = plan.tiles.typical();
        say(text, "Stage: ", plan.tiles.size(), " x tile ", listed_numbers{root.rank, tile.extents.begin()},
            ", threads: ", workers_for(executor_, plan.tiles.size(), plan.work), "\n");
        if (steps.order.moves(root.rank))
            say(text, "  with the axes in the order of their strides: ",
                listed_numbers{root.rank, steps.order.sorted(root.rank, {0, 1, 2, 3, 4, 5, 6, 7}).begin()}, "\n");
        find_parts(steps.all(), root, tile, parts, &step::reads);
        for (std::size_t number = 0; number <= root.number; ++number) {
            if (is_needed(parts[number])) describe(text, steps[number], parts[number], number == root.number);
        }
    }

    void run_by_elements(const node& n, const node* /*values*/) override {
        say(text, "Stage: ", n.facts.name, ", one element at a time, on one thread: it has more than 8 axes\n");
    }
};

} // namespace poolx::detail::host::inline POOLX_DETAIL_ENGINE
