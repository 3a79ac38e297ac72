// Which input each position of an extended axis repeats.
#pragma once

#include <poolx/window/geometry.hpp>
#include <poolx/window/options.hpp>

namespace poolx::detail {

struct extended_axis {
    static constexpr index_t no_source = -1;

    index_t input = 1;
    index_t before = 0;
    index_t after = 0;
    poolx::border border = poolx::border::edge;
    /// The border holds one value of its own instead.
    bool is_constant = false;

    friend constexpr bool operator==(const extended_axis&, const extended_axis&) = default;

    POOLX_HOST_DEVICE constexpr index_t extent() const { return before + input + after; }

    /// The sources of the positions from this one on, for as long as they lie evenly.
    POOLX_HOST_DEVICE constexpr progression run(index_t position) const {
        const index_t i = position - before;
        if (i >= 0 && i < input) return {i, input - i, 1};
        const index_t to_end = i < 0 ? -i : extent() - position;
        if (is_constant) return {no_source, to_end, 0};
        if (border == poolx::border::edge || input == 1) return {i < 0 ? 0 : input - 1, to_end, 0};
        const index_t phase = (i % period() + period()) % period();
        if (phase < input) return {phase, lesser(input - phase, to_end), 1};
        return {mirrored(phase), lesser(period() - phase, to_end), -1};
    }

    /// The range of the input that so many positions repeat. It may be empty.
    constexpr progression reads(index_t first, index_t count) const {
        index_t low = input;
        index_t high = -1;
        for (index_t position = first; position < first + count && high - low + 1 < input;) {
            const progression sources = run(position);
            const index_t taken = lesser(sources.count, first + count - position);
            position += taken;
            if (sources.first == no_source) continue;
            const index_t last = sources.first + (taken - 1) * sources.step;
            low = lesser(low, lesser(sources.first, last));
            high = greater(high, greater(sources.first, last));
        }
        return {lesser(low, high + 1), greater(high - low + 1, 0), 1};
    }

    /// The positions that repeat input i, in two series: those in its own direction, and the mirrored ones.
    POOLX_HOST_DEVICE constexpr progression copies(index_t i, bool are_mirrored) const {
        if (is_constant) return {i + before, are_mirrored ? 0 : 1, 1};
        if (border == poolx::border::edge || input == 1) {
            const index_t first = i == 0 ? 0 : i + before;
            return {first, are_mirrored ? 0 : (i == input - 1 ? extent() : i + before + 1) - first, 1};
        }
        const bool is_own_mirror = border == poolx::border::reflect && (i == 0 || i == input - 1);
        if (are_mirrored && (border == poolx::border::wrap || is_own_mirror)) return {};
        const index_t first = ((are_mirrored ? mirrored(i) : i) + before) % period();
        return {first, ceil_div(greater(extent() - first, 0), period()), period()};
    }

    /// The inputs that the border does not repeat.
    constexpr progression unrepeated() const {
        if (is_constant) return {0, input, 1};
        const auto reach = [&](index_t own, index_t other) {
            if (border == poolx::border::wrap) return other;
            return own == 0 ? 0 : border == poolx::border::edge ? 1 : own + 1;
        };
        const index_t first = lesser(reach(before, after), input);
        return {first, greater(input - reach(after, before) - first, 0), 1};
    }

    constexpr bool is_periodic() const { return !is_constant && border != poolx::border::edge && input > 1; }

    POOLX_HOST_DEVICE constexpr index_t period() const {
        return border == poolx::border::wrap ? input : 2 * input - (border == poolx::border::reflect ? 2 : 0);
    }

private:
    POOLX_HOST_DEVICE constexpr index_t mirrored(index_t i) const {
        return period() - i - (border == poolx::border::symmetric ? 1 : 0);
    }
};

} // namespace poolx::detail
