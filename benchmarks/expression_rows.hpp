// For programs that time whole expressions, each beside something to compare with.
#pragma once

#include "turns.hpp"

#include <poolx/poolx.hpp>

#include <cstdio>
#include <random>
#include <regex>
#include <string>

namespace bench {

namespace px = poolx;
using px::index_t;
using work = std::function<void()>;

template <class T, class L>
px::tensor<T, L> noise(const px::shape<L::rank>& extents) {
    px::tensor<T, L> x(extents);
    std::minstd_rand random(1);
    for (T& element : x)
        element = std::integral<T> ? static_cast<T>(random() >> 8)
                                   : static_cast<T>(static_cast<float>(random() % 4096) / 1024 - 2);
    return x;
}

/// Building the expression is part of the timed work.
template <class Build>
work assigning(Build build) {
    return [build, result = std::make_shared<decltype(px::eval(build()))>(px::eval(build()))] {
        px::assign(*result, build());
    };
}

class contest {
public:
    explicit contest(const char* filter) : filter_(filter) {}

    /// `make` gives the row's work, what to compare it with, and perhaps the floor.
    void row(const std::string& label, const std::function<std::vector<work>()>& make) const {
        if (!std::regex_search(label, filter_)) return;
        const std::vector<double> times = bench::time_in_turns(make(), 7);
        std::printf("%s\t%.4g\t%.4g\t", label.c_str(), times[0], times[1]);
        times.size() > 2 ? std::printf("%.4g\n", times[2]) : std::puts("-");
        std::fflush(stdout);
    }

    bool wants(const std::string& label) const { return std::regex_search(label, filter_); }

private:
    std::regex filter_;
};

} // namespace bench
