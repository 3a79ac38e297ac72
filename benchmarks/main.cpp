// Times the rows of a table in poolx, at the memory floor, in oneDNN and in an earlier poolx. Prints milliseconds as a
// table.
#include "contest.hpp"
#include "turns.hpp"

#include <cstdio>
#include <exception>
#include <regex>

namespace {

/// A dash where the contestant is missing.
void print_time(const std::vector<double>& times, std::optional<std::size_t> contestant) {
    contestant ? std::printf("\t%.4g", times[*contestant]) : std::printf("\t-");
}

void time_row(const bench::row& r, int turns) {
    const bench::operands data(r);
    std::vector<bench::work> contestants{bench::poolx_work(r, data), bench::floor_work(r, data)};
    contestants[0]();
    bench::check_result(r, data);

    std::optional<std::size_t> onednn;
    const std::vector<bench::work> routes = bench::onednn_routes(r, data);
    if (!routes.empty()) {
        const std::vector<double> trial = routes.size() > 1 ? bench::time_in_turns(routes, 3) : std::vector<double>{0};
        onednn = contestants.size();
        contestants.push_back(routes[static_cast<std::size_t>(std::ranges::min_element(trial) - trial.begin())]);
    }
    std::optional<std::size_t> baseline;
#ifdef POOLX_BENCH_BASELINE
    baseline = contestants.size();
    contestants.push_back(bench::baseline_work(r, data));
#endif
    const std::vector<double> times = bench::time_in_turns(contestants, turns);
    const bench::index bytes = data.x.size() + data.dx.size() + data.v.size() + data.y.size() + data.dy.size();
    std::printf("%s\t%.0f\t%s\t%.4g\t%.4g", r.label().c_str(), static_cast<double>(bytes) / (1 << 20),
                r.overlaps() ? "yes" : "no", times[0], times[1]);
    print_time(times, onednn);
    print_time(times, baseline);
    std::puts("");
    std::fflush(stdout);
}

} // namespace

int main(int argc, char** argv) try {
    const std::vector<std::string> arguments(argv + 1, argv + argc);
    if (arguments.empty() || arguments.size() > 3 || arguments[0] == "--help") {
        std::puts("usage: poolx_bench TABLE [REGEX [TURNS]]\nREGEX picks rows by op/name/layout. OMP_NUM_THREADS sets "
                  "the threads.");
        return arguments.size() == 1 ? 0 : 2;
    }
#ifndef POOLX_BENCH_ONEDNN
    std::fputs("missing peer: oneDNN\n", stderr);
#endif
    const std::regex filter(arguments.size() > 1 ? arguments[1] : "");
    const int turns = arguments.size() > 2 ? std::max(std::stoi(arguments[2]), 1) : 15;
    std::puts("row\tMiB\toverlaps\tpoolx\tfloor\tonednn\tbaseline");
    for (const bench::row& r : bench::read_rows(arguments[0])) {
        if (std::regex_search(r.label(), filter)) time_row(r, turns);
    }
} catch (const std::exception& failure) {
    std::fprintf(stderr, "poolx_bench: %s\n", failure.what());
    return 1;
}
