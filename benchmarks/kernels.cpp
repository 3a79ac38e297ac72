// Times each CPU kernel alone, on a strip that stays in the first-level cache. Items are elements of the target.
#include <poolx/poolx.hpp>

#include <benchmark/benchmark.h>

#include <vector>

namespace {

namespace px = poolx;
using namespace px::detail;
using namespace px::detail::host;
using px::index_t;

constexpr index_t length = 1024;

struct strips {
    aligned_array<std::byte> source{128 * 1024};
    aligned_array<std::byte> target{128 * 1024};
    aligned_array<std::byte> other{128 * 1024};
    traffic shared;

    strips() {
        for (auto* bytes : {&source, &target, &other}) std::memset(bytes->data(), 0, 128 * 1024);
    }
};

template <class Call>
void repeat(benchmark::State& state, const Call& call) {
    for ([[maybe_unused]] auto turn : state) {
        call();
        benchmark::ClobberMemory();
    }
    state.SetItemsProcessed(state.iterations() * length);
}

/// The arguments are the taps, the length of a row and the source's step along it.
void merge(benchmark::State& state, const reducer_kernels* kernels, const void* op = nullptr) {
    strips memory;
    std::vector<tap> taps;
    for (index_t t = 0; t < state.range(0); ++t) taps.push_back({t * kernels->traits.lanes, t});
    const index_t row = state.range(1);
    const index_t step = kernels->traits.takes_stride(state.range(2), state.range(0)) ? state.range(2) : 1;
    sweep s{};
    s.taps = taps.data();
    s.tap_count = s.divisor = state.range(0);
    s.length = row;
    s.row_step = offsets{step, 1, 1};
    s.rows = loop{length / row, {step * row, row, row}};
    s.planes = once;
    s.lifts = s.finishes = true;
    form_groups(s, kernels->traits);
    std::byte* other = memory.other.data();
    const sweep_memory places{memory.source.data(), memory.target.data(), other, other, length, op, other};
    repeat(state, [&] { kernels->merge(s, places, memory.shared); });
}

void sweeps(benchmark::internal::Benchmark* b) {
    b->ArgNames({"taps", "row", "step"});
    for (const index_t taps : {2, 3, 8, 9, 25}) b->Args({taps, length, 1});
    b->Args({3, length, 2})->Args({3, 2, 1});
}

template <class Reducer>
constexpr const reducer_kernels* fastest = &kernels_of<typename algebras_for<Reducer>::fastest>;

const mean_reducer<std::uint8_t> byte_mean{};
const double no_tolerance = 0;
const mode_rule<std::uint32_t> plain_mode{};
const quantile_rule lower_median{};
const custom_reducer<float, variance<float>> plain_variance{};
const weighting no_weights{};

BENCHMARK_CAPTURE(merge, max_f32, (fastest<extreme_reducer<float, max_ranking>>))->Apply(sweeps);
BENCHMARK_CAPTURE(merge, max_f16, (fastest<extreme_reducer<px::half, max_ranking>>))->Apply(sweeps);
BENCHMARK_CAPTURE(merge, max_u8, (fastest<extreme_reducer<std::uint8_t, max_ranking>>))->Apply(sweeps);
BENCHMARK_CAPTURE(merge, mean_f32, (fastest<mean_reducer<float>>))->Apply(sweeps);
BENCHMARK_CAPTURE(merge, mean_f16, (fastest<mean_reducer<px::half>>))->Apply(sweeps);
BENCHMARK_CAPTURE(merge, mean_u8, (fastest<mean_reducer<std::uint8_t>>), &byte_mean)->Apply(sweeps);
BENCHMARK_CAPTURE(merge, winners_f32, (&kernels_of<winner_algebras<float, max_ranking, std::uint8_t>::fastest>))
    ->Apply(sweeps);
BENCHMARK_CAPTURE(merge, gather_f32, (&table_of<key::gather<float, std::uint8_t>>))->Apply(sweeps);
BENCHMARK_CAPTURE(merge, ties_f32, (&table_of<key::ties<float>>), &no_tolerance)->Apply(sweeps);
BENCHMARK_CAPTURE(merge, weighted_f32, (&table_of<key::weighted<float, true>>), &no_weights)->Apply(sweeps);
BENCHMARK_CAPTURE(merge, variance_f32, (fastest<custom_reducer<float, variance<float>>>), &plain_variance)
    ->Apply(sweeps);
BENCHMARK_CAPTURE(merge, counted_mode_u32, (table_of<key::modes<std::uint32_t>>.by_capacity[0]), &plain_mode)
    ->Apply(sweeps);
BENCHMARK_CAPTURE(merge, sorted_mode_u32, (table_of<key::modes<std::uint32_t>>.by_capacity[2]), &plain_mode)
    ->Apply(sweeps);
BENCHMARK_CAPTURE(merge, median_f32, (table_of<key::quantiles<float>>.by_capacity[0]), &lower_median)->Apply(sweeps);

/// A copy of floats along two loops, whose steps choose the kernel.
void copy(benchmark::State& state, loop inner, loop outer) {
    strips memory;
    local_arena<8192> home;
    copier copies;
    const loop loops[]{inner, outer};
    copies.prepare(element_type_of<float>, loops, 2, {true}, home);
    repeat(state, [&] { copies.run(memory.source.data(), memory.target.data(), memory.shared); });
}

BENCHMARK_CAPTURE(copy, long_rows, loop{128, {1, 1, 0}}, loop{8, {160, 128, 0}});
BENCHMARK_CAPTURE(copy, short_rows, loop{8, {1, 1, 0}}, loop{128, {12, 8, 0}});
BENCHMARK_CAPTURE(copy, repeats, loop{64, {0, 1, 0}}, loop{16, {1, 64, 0}});
BENCHMARK_CAPTURE(copy, transpose, loop{32, {32, 1, 0}}, loop{32, {1, 32, 0}});
BENCHMARK_CAPTURE(copy, picks, loop{128, {3, 1, 0}}, loop{8, {400, 128, 0}});

void map(benchmark::State& state, map_kernel* kernel) {
    strips memory;
    const map_source sources[]{{memory.source.data(), -1}, {memory.other.data(), -1}};
    const plus_fn function{};
    repeat(state, [&] { kernel(&function, sources, memory.target.data(), length, memory.shared); });
}

BENCHMARK_CAPTURE(map, lanes_f32, (map_strip<plus_fn, float, float, float>));
BENCHMARK_CAPTURE(map, elements_i32, (map_strip<plus_fn, int, int, int>));

void follow(benchmark::State& state, follow_kernel* kernel) {
    strips memory;
    const index_t tap_offsets[]{0, 1};
    const follow_call call{
        memory.source.data(), memory.target.data(), memory.other.data(), tap_offsets, 2, {length, {2, 1, 1}}, once, 0};
    repeat(state, [&] { kernel(call, memory.shared); });
}

BENCHMARK_CAPTURE(follow, scatter_f32, (scatter<float, std::uint8_t, false>));
BENCHMARK_CAPTURE(follow, pick_f32, (pick<float, std::uint8_t>));
BENCHMARK_CAPTURE(follow, locate_taps, (locate_taps<std::uint8_t>));
BENCHMARK_CAPTURE(follow, number_positions, (number_positions<index_t>));

void totals(benchmark::State& state) {
    strips memory;
    const mean_reducer<float> reducer{};
    const reduction_kernels& kernels = table_of<key::reduction<mean_reducer<float>>>;
    repeat(state, [&] {
        kernels.add(&reducer, memory.source.data(), 1, memory.other.data(), length, false);
        kernels.finish(&reducer, memory.other.data(), memory.target.data(), 1, length, 3);
    });
}

BENCHMARK(totals);

} // namespace
