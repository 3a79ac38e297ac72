// Runs plans on lists of positions instead of values, for any width of vector: every target must get exactly its taps.
#include <poolx/cpu/plan/planner.hpp>
#include <poolx/cpu/plan/strip_writer.hpp>
#include <poolx/window/make_geometry.hpp>

#include <catch2/catch_test_macros.hpp>

#include <algorithm>
#include <random>
#include <set>
#include <vector>

namespace {

using namespace poolx::detail;
using namespace poolx::detail::host;
using poolx::index_t;

struct taken {
    index_t position;
    index_t number;

    friend auto operator<=>(const taken&, const taken&) = default;
};

/// The identity is the empty list.
struct symbol {
    std::vector<taken> taps;
    bool is_written = false;
    index_t divisor = 0;
};

class machine {
public:
    machine(const program& code, index_t sources, index_t targets) {
        for (index_t i = 0; i < sources; ++i) memory(buffer::source).push_back({{{i, 0}}, true});
        memory(buffer::target).resize(static_cast<std::size_t>(targets));
        memory(buffer::scratch).resize(static_cast<std::size_t>(code.scratch));
        memory(buffer::identity).push_back({{}, true});
        // The second time round, the padding must have lasted.
        for (const instruction* first : {code.prologue, code.body, code.body}) {
            for (const instruction* next = first; next != nullptr; next = next->next) run(*next);
        }
    }

    const symbol& target(index_t offset) { return cell(buffer::target, offset); }

private:
    std::vector<symbol>& memory(buffer which) {
        return memory_[static_cast<std::size_t>(which >= buffer::elements ? buffer::scratch : which)];
    }
    symbol& cell(buffer which, index_t offset) { return memory(which).at(static_cast<std::size_t>(offset)); }

    void run(const instruction& now) {
        std::vector<loop> loops(now.loops, now.loops + now.depth);
        if (const sweep* s = now.merge) loops.insert(loops.begin(), {{s->length, s->row_step}, s->rows, s->planes});
        odometer turns(loops.data(), loops.size(), now.first);
        do {
            cell(now.to, turns.at.target) =
                now.merge != nullptr ? merged(now, turns.at) : cell(now.from, turns.at.source);
        } while (turns.next());
    }

    symbol merged(const instruction& now, const offsets& at) {
        const sweep& s = *now.merge;
        symbol all{{}, true, s.finishes ? s.divisor : 0};
        if (s.has_counts) all.divisor *= static_cast<const std::int32_t*>(now.counts)[at.beside];
        for (const tap* t = s.taps; t != s.taps + s.tap_count; ++t) {
            const symbol& part = cell(now.from, at.source + t->offset);
            all.is_written = all.is_written && part.is_written;
            for (const taken& each : part.taps) all.taps.push_back({each.position, each.number + t->number});
        }
        if (s.is_unordered && s.row_step.source != 1) FAIL("no kernel takes unordered taps at a stride");
        if (s.is_unordered) std::ranges::sort(all.taps, {}, &taken::number);
        return all;
    }

    std::vector<symbol> memory_[4];
};

struct draw {
    std::mt19937_64 generator;

    index_t between(index_t low, index_t high) {
        return low + static_cast<index_t>(generator() % static_cast<std::uint64_t>(high - low + 1));
    }
    bool one_in(index_t n) { return between(1, n) == 1; }

    axis_geometry axis(index_t longest) {
        for (;;) {
            const index_t input = between(1, longest);
            if (one_in(3)) return axis_geometry::untouched(input);
            const index_t size = one_in(6) ? input : between(1, one_in(4) ? longest : 5);
            const index_t stride = one_in(4) ? size : between(1, 4);
            axis_geometry g{input, 0, size, stride, one_in(6) ? between(2, 3) : 1};
            try {
                resolve_axis("test", {0, 1}, g, one_in(2) ? padding_mode::same : padding_mode::listed, one_in(4));
                return g;
            } catch (const poolx::error&) {
                continue;
            }
        }
    }
};

/// Along one axis, from the definition of a window: each source of a target, with its tap.
std::vector<taken> sources_of(const axis_geometry& g, direction way, index_t target) {
    std::vector<taken> found;
    for (index_t o = 0; o < g.output; ++o) {
        for (index_t j = 0; j < g.size && (way == direction::spread || o == target); ++j) {
            const index_t i = o * g.stride - g.before + j * g.dilation;
            if (way == direction::spread ? i == target : i >= 0 && i < g.input)
                found.push_back({way == direction::spread ? o : i, j});
        }
    }
    return found;
}

void check_box(const pool_plan& plan, const std::vector<axis_geometry>& windows, direction way, const region& part) {
    const std::size_t rank = windows.size();
    dims source_extents = filled<most_axes>(1);
    for (std::size_t axis = 0; axis < rank; ++axis)
        source_extents[axis] = way == direction::spread ? windows[axis].output : windows[axis].input;
    const dims source_strides = dense_strides(source_extents);
    const dims target_strides = dense_strides(part.extents);
    const index_t first_source = dot(source_box(plan, part).origin, source_strides);

    local_arena<1024> memory;
    const dims unused;
    const tile_layout layout{source_strides, target_strides, unused, false, true};
    const program code = strip_writer(plan, part, layout, memory).write();
    machine run(code, volume(source_extents) - first_source, volume(part.extents));
    dims position;
    do {
        std::vector<taken> expected{{-first_source, 0}};
        for (std::size_t axis = 0; axis < rank; ++axis) {
            std::vector<taken> longer;
            for (const taken& outer : expected) {
                for (const taken& inner : sources_of(windows[axis], way, part.origin[axis] + position[axis]))
                    longer.push_back({outer.position + inner.position * source_strides[axis],
                                      plan.traits.numbered ? outer.number * windows[axis].size + inner.number : 0});
            }
            expected = longer;
        }
        symbol found = run.target(dot(position, target_strides));
        if (plan.traits.commutative) std::ranges::sort(found.taps);
        const bool is_right = found.is_written && found.taps == expected &&
                              (!plan.traits.divides || found.divisor == static_cast<index_t>(expected.size()));
        if (!is_right) FAIL("the target at " << position << " of the box " << part.origin << ", " << part.extents);
    } while (advance(position, part.extents));
}

} // namespace

TEST_CASE("every target of a program gets exactly its taps") {
    std::set<std::tuple<method, bool, bool>> seen;
    for (std::uint64_t seed = 0; seed < 2500; ++seed) {
        CAPTURE(seed);
        draw random{std::mt19937_64(seed)};
        const auto rank = static_cast<std::size_t>(random.between(1, 4));
        std::vector<axis_geometry> windows;
        for (std::size_t axis = 0; axis < rank; ++axis)
            windows.push_back(random.axis(rank == 1 ? 300 : rank == 2 ? 44 : rank == 3 ? 14 : 7));
        const direction way = random.one_in(3) ? direction::spread : direction::pooled;
        reducer_traits traits{.lanes = index_t{1} << random.between(0, 6), .state_bytes = 4};
        traits.separable = !random.one_in(8);
        traits.numbered = (way == direction::pooled || !traits.separable) && random.one_in(3);
        traits.commutative = way == direction::spread || (!traits.numbered && !random.one_in(4));
        traits.has_identity = traits.separable && traits.lanes > 1;
        traits.orders_by_numbers = traits.numbered && traits.has_identity;
        traits.divides = way == direction::pooled && traits.separable && random.one_in(2);
        traits.plain_input = !traits.numbered && random.one_in(2);
        traits.input_fits_part = !traits.plain_input && random.one_in(2);
        traits.plain_output = !traits.numbered && !traits.divides && random.one_in(2);
        traits.output_fits_part = !traits.plain_output && !traits.numbered && random.one_in(2);

        pool_plan plan;
        make_plan(plan, traits, rank, windows.data(), way, false);
        for (const pass* p = plan.passes; p != plan.passes + plan.pass_count; ++p)
            seen.emplace(p->way, p->tiered, p->first_axis >= plan.transposed_from);
        region all{{}, filled<most_axes>(1)};
        region some = all;
        for (std::size_t axis = 0; axis < rank; ++axis) {
            all.extents[axis] = plan.lines[axis].targets();
            some.origin[axis] = random.between(0, all.extents[axis] - 1);
            some.extents[axis] = random.between(1, all.extents[axis] - some.origin[axis]);
        }
        check_box(plan, windows, way, all);
        check_box(plan, windows, way, some);
    }
    // Clipped passes with and without tiers and turns, shifted and padded ones with and without tiers, and folded ones.
    CHECK(seen.size() == 9);
}
