// Looks for cliffs: walks one number of a call in small steps, on one thread, and prints the dearest step of each walk.
#include "turns.hpp"

#include <poolx/poolx.hpp>

#include <cmath>
#include <cstdio>
#include <regex>
#include <string>

namespace {

namespace px = poolx;
using px::index_t;

struct call {
    index_t channels;
    index_t height;
    index_t width;
    index_t size;
    index_t stride;
};

struct walk {
    const char* name;
    call start;
    index_t call::* number;
    index_t last;
};

constexpr walk walks[]{
    {"size", {1, 200, 200, 2, 1}, &call::size, 400},
    {"size_channels", {24, 48, 48, 2, 2}, &call::size, 60},
    {"size_signal", {1, 1, 20'000, 2, 1}, &call::size, 100'000},
    {"size_blocks", {1, 1, 200'000, 2, 0}, &call::size, 200'000},
    {"stride", {3, 160, 160, 5, 1}, &call::stride, 12},
    {"stride_long", {1, 1, 200'000, 20'000, 1}, &call::stride, 100'000},
    {"channels", {1, 40, 40, 3, 2}, &call::channels, 300},
    {"width", {64, 12, 2, 3, 1}, &call::width, 300},
};

/// A stride of 0 stands for the size.
px::window<2> window_of(const call& c) {
    const index_t stride = c.stride == 0 ? c.size : c.stride;
    return {.size = {c.height == 1 ? 1 : c.size, c.size}, .stride = stride, .padding = px::same};
}

template <class E>
double time_of(const E& e) {
    auto result = px::eval(e);
    double best = HUGE_VAL;
    double spent = 0;
    for (int calls = 0; spent < 1 || (calls < 3 && spent < 100); ++calls) {
        const double time = bench::milliseconds_of([&] { px::assign(result, e, {.threads = 1}); });
        best = std::min(best, time);
        spent += time;
    }
    return best;
}

template <class T, class L>
px::tensor<T, L> varied(const px::shape<4>& extents) {
    px::tensor<T, L> x(extents);
    unsigned state = 1;
    for (T& element : x) element = static_cast<T>((state = state * 1664525U + 1013904223U) >> 29);
    return x;
}

/// `build(x, y, w)` gives the expression, where y has the pooled shape. False if a step costs more than the limit.
template <class T, class L, class Build>
bool follow(const std::string& label, const walk& w, index_t last, const Build& build) {
    constexpr double limit = 3;
    double worst = 1;
    index_t worst_at = 0;
    double before = 0;
    for (call c = w.start; c.*w.number <= last; c.*w.number += c.*w.number < 34 ? 1 : c.*w.number / 8) {
        const auto x = varied<T, L>(std::same_as<L, px::nhwc> ? px::shape<4>{1, c.height, c.width, c.channels}
                                                              : px::shape<4>{1, c.channels, c.height, c.width});
        const auto y = varied<T, L>(px::max_pool(x, window_of(c)).shape());
        // Doubling the channels or halving the results is no cliff, so times are for each element that is moved,
        // and a mode's for each tap too.
        const auto taps = static_cast<double>(label.starts_with("mode") ? c.size * (c.height == 1 ? 1 : c.size) : 1);
        const double time = time_of(build(x, y, window_of(c))) / static_cast<double>(x.size() + y.size()) / taps;
        if (before > 0 && std::max(time / before, before / time) > worst) {
            worst = std::max(time / before, before / time);
            worst_at = c.*w.number;
        }
        before = time;
    }
    std::printf("%s\t%.1f\t%lld\t%s\n", label.c_str(), worst, static_cast<long long>(worst_at),
                worst > limit ? "cliff" : "");
    std::fflush(stdout);
    return worst <= limit;
}

template <class T, class L>
bool follow_ops(const std::string& kind, const std::regex& filter) {
    bool smooth = true;
    const auto each_walk = [&](const std::string& op, const auto& build) {
        for (const walk& w : walks) {
            const std::string label = op + "/" + kind + "/" + w.name;
            // Long modes would take hours.
            const bool grows = op == "mode" && (w.number == &call::size || w.start.size > 40);
            if (std::regex_search(label, filter) && !(grows && w.number != &call::size))
                smooth = follow<T, L>(label, w, grows ? 20 : w.last, build) && smooth;
        }
    };
    each_walk("max", [](const auto& x, const auto& /*y*/, const auto& w) { return px::max_pool(x, w); });
    each_walk("avg", [](const auto& x, const auto& /*y*/, const auto& w) { return px::avg_pool(x, w); });
    each_walk("argmax", [](const auto& x, const auto& /*y*/, const auto& w) { return px::argmax_pool(x, w); });
    each_walk("mode", [](const auto& x, const auto& /*y*/, const auto& w) { return px::mode_pool(x, w); });
    if constexpr (!std::integral<T>) {
        each_walk("max_grad", [](const auto& x, const auto& y, const auto& w) { return px::max_pool_grad(x, y, w); });
        each_walk("avg_grad",
                  [](const auto& x, const auto& y, const auto& w) { return px::avg_pool_grad(x.shape(), y, w); });
    }
    return smooth;
}

template <class T>
bool follow_layouts(const std::string& type, const std::regex& filter) {
    const bool last = follow_ops<T, px::nhwc>(type + "/last", filter);
    return follow_ops<T, px::nchw>(type + "/first", filter) && last;
}

} // namespace

int main(int argc, char** argv) try {
    const std::regex filter(argc > 1 ? argv[1] : "");
    std::puts("walk\tdearest step\tat");
    const bool smooth[]{follow_layouts<float>("f32", filter), follow_layouts<double>("f64", filter),
                        follow_layouts<px::half>("f16", filter), follow_layouts<std::uint8_t>("u8", filter),
                        follow_layouts<std::int16_t>("i16", filter)};
    return std::ranges::all_of(smooth, std::identity{}) ? 0 : 1;
} catch (const std::exception& failure) {
    std::fprintf(stderr, "poolx_sweep: %s\n", failure.what());
    return 2;
}
