// Runs trials and judges their results.
#include "trial.hpp"

#include <catch2/catch_message.hpp>

#include <cstdlib>

namespace test {
namespace {

int setting(const char* name, int otherwise) {
    const char* value = std::getenv(name);
    return value != nullptr ? std::atoi(value) : otherwise;
}

template <class Wide>
Wide as_stored(const element_type& type, Wide value) {
    alignas(8) char cell[8];
    type.store(cell, &value);
    type.load(cell, &value);
    return value;
}

bool agrees(const element_type& type, integer got, integer expected, double /*magnitude*/) {
    return got == as_stored(type, expected);
}

bool agrees(const element_type& type, double got, double expected, double magnitude) {
    const double nearest = as_stored(type, expected);
    if (got == nearest || (std::isnan(got) && std::isnan(nearest))) return true;
    if (magnitude == 0 || !std::isfinite(expected)) return false;
    // The 16-bit types accumulate in float and round once.
    const double accumulator_epsilon = std::min<double>(type.epsilon, std::numeric_limits<float>::epsilon());
    return std::abs(got - expected) <=
           0.5 * type.epsilon * std::abs(expected) + type.smallest + 16 * accumulator_epsilon * magnitude;
}

std::string shown(double value) {
    char digits[32];
    std::snprintf(digits, sizeof digits, "%.17g", value);
    return digits;
}

std::string shown(integer value) {
    return value < 0 ? std::to_string(static_cast<std::int64_t>(value))
                     : std::to_string(static_cast<std::uint64_t>(value));
}

} // namespace

void trial::run(const std::vector<buffer*>& results, const std::function<void(const px::cpu&)>& evaluate) {
    INFO(description_);
    const auto bytes_with = [&](int threads) {
        CAPTURE(threads);
        for (buffer* result : results) result->scrub();
        REQUIRE_NOTHROW(evaluate(px::cpu{.threads = threads}));
        std::string bytes;
        for (const buffer* result : results) bytes += result->bytes();
        return bytes;
    };
    const std::string first = bytes_with(elements_ > 0 ? 1 : 0);
    if (elements_ == 0) return;
    const bool is_thorough = setting("POOLX_TEST_EFFORT", 1) > 0;
    for (const int threads : is_thorough ? std::vector{2, 3, 7} : std::vector{3}) {
        if (bytes_with(threads) != first) FAIL("the bits on " << threads << " threads are not those on 1");
    }
}

template <class Wide>
void trial::compare(const buffer& result, const reference::array<Wide>& expected, double magnitude) const {
    INFO(description_);
    const auto got = result.load<Wide>();
    index_t wrong = 0;
    std::string examples;
    extents position(expected.shape.size());
    for (index_t i = 0; i < expected.size(); ++i, reference::next(position, expected.shape)) {
        if (agrees(result.type(), got[i], expected[i], magnitude) || ++wrong > 6) continue;
        examples +=
            "\nat (N, C, spatial) " + text(position) + ": " + shown(got[i]) + ", expected " + shown(expected[i]);
    }
    if (wrong > 0) FAIL(wrong << " of " << expected.size() << " elements are wrong" << examples);
    REQUIRE(result.gaps_are_untouched());
}

template void trial::compare(const buffer&, const reference::array<double>&, double) const;
template void trial::compare(const buffer&, const reference::array<integer>&, double) const;

void run_trials(const std::string& op, const element_type& type, layout arrangement, sizes reach,
                const std::function<void(trial&)>& body) {
    const int effort = setting("POOLX_TEST_EFFORT", 1);
    const int only = setting("POOLX_TEST_TRIAL", -1);
    if (reach == sizes::every_pair) {
        for (int number = std::max(only, 0); effort > 0 && (only < 0 || number == only); ++number) {
            trial t(op, type, arrangement, number, 0, number);
            if (!t.take_pair(static_cast<std::size_t>(number))) break;
            body(t);
        }
        return;
    }
    if (reach == sizes::small_squares || reach == sizes::long_overlaps) {
        const int count = reach == sizes::small_squares ? 8 + 40 * effort : 4 + 20 * effort;
        for (int number = std::max(only, 0); number < (only < 0 ? count : only + 1); ++number) {
            trial t(op, type, arrangement, number, 0, number);
            reach == sizes::small_squares ? t.take_small_square() : t.take_long_overlap();
            body(t);
        }
        return;
    }
    const bool large = effort > 1 || (effort == 1 && reach == sizes::also_large);
    constexpr int round = 43; // coprime to the cycle of window styles, so that each gets its large case
    for (int number = 0; number < round * std::max(effort, 1); ++number) {
        const int place = number % round;
        if ((only >= 0 && number != only) || (place > 40 && !large) || (place == 39 && effort == 0)) continue;
        const index_t elements = place > 40 ? (place == 41 ? 400'000 : 800'000) : place >= 39 ? 50'000 : 0;
        // Larger cases are few, so each op starts at another style.
        const auto shift = static_cast<int>(op.size() + type.size + arrangement.spatial_rank);
        trial t(op, type, arrangement, number, elements, place == 42 ? 0 : number + shift);
        body(t);
    }
}

} // namespace test
