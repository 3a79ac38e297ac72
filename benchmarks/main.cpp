// Times the rows of a table in poolx, at the memory floor and in oneDNN. Prints milliseconds as a table.
#include "contest.hpp"
#include "turns.hpp"

#include <cstdio>
#include <exception>
#include <regex>

namespace {

void time_row(const bench::row& r, int turns) {
    const bench::operands data(r);
    std::vector<bench::work> contestants{bench::poolx_work(r, data), bench::floor_work(r, data)};
    contestants[0]();
    bench::check_result(r, data);

    const std::vector<bench::work> routes = bench::onednn_routes(r, data);
    if (!routes.empty()) {
        const std::vector<double> trial = routes.size() > 1 ? bench::time_in_turns(routes, 3) : std::vector<double>{0};
        contestants.push_back(routes[static_cast<std::size_t>(std::ranges::min_element(trial) - trial.begin())]);
    }
    const std::vector<double> times = bench::time_in_turns(contestants, turns);
    const bench::index bytes = data.x.size() + data.dx.size() + data.v.size() + data.y.size() + data.dy.size();
    std::printf("%s\t%.0f\t%s\t%.4g\t%.4g\t", r.label().c_str(), static_cast<double>(bytes) / (1 << 20),
                r.overlaps() ? "yes" : "no", times[0], times[1]);
    if (routes.empty()) {
        std::puts("-");
    } else {
        std::printf("%.4g\n", times[2]);
    }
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
    std::puts("row\tMiB\toverlaps\tpoolx\tfloor\tonednn");
    for (const bench::row& r : bench::read_rows(arguments[0])) {
        if (std::regex_search(r.label(), filter)) time_row(r, turns);
    }
} catch (const std::exception& failure) {
    std::fprintf(stderr, "poolx_bench: %s\n", failure.what());
    return 1;
}
