// Chooses how each axis of a window is pooled. The choice depends on the whole tensor's geometry and never
// on a tile.
#pragma once

#include <poolx/detail/cpu/algebras.hpp>
#include <poolx/detail/geometry.hpp>

namespace poolx::detail::inline POOLX_DETAIL_BUILD::host {

enum class axis_method : std::uint8_t {
    /// Vectors lie along the later axes, and windows at a border have fewer taps.
    clipped,
    /// Vectors lie along this axis, in rows padded with the identity. For an axis with few elements behind it,
    /// where clipping would leave most lanes idle.
    padded,
    /// As `padded`, and taps are merged by fours, then those by fours, so that the cost hardly grows with the window.
    tiered,
    /// Vectors lie along the taps of one window: for long windows.
    across,
};

enum class plan_use : std::uint8_t {
    pooling,
    /// The transpose.
    spreading,
    /// A part of one long window, whose taps lie end to end.
    chunk,
};

struct axis_plan {
    std::size_t axis = 0;
    axis_method method = axis_method::clipped;
    /// Done in the same pass as the axis before it, in registers.
    bool joins = false;
    /// Few elements lie behind this axis.
    bool narrow = false;
    /// Windows of three overlap along this clipped axis, and keep what they share in registers.
    bool slides = false;
};

inline constexpr index_t tier_width = 4;

/// Such windows have a kernel that joins any pass, and merges as a pass of their own would.
constexpr bool is_triple(const axis_geometry& g) { return g.size == 3 && g.stride == 2 && g.dilation == 1; }

/// More floats than these are not added up in a row, as each addition loses more than the last.
inline constexpr index_t longest_sum = 4096;

/// Whether one more tier saves more loads than its own pass costs, or keeps a sum short.
constexpr bool tier_pays(index_t taps, index_t stride) { return taps / 12 > stride || taps > longest_sum; }

template <std::size_t R>
struct pool_plan {
    axis_plan steps[R];
    std::size_t count = 0;

    POOLX_DETAIL_BOOKKEEPING pool_plan(const geometry<R>& windows, const algebra_traits& algebra, plan_use use) {
        const bool spreading = use == plan_use::spreading;
        index_t inner = 1;
        for (std::size_t axis = R; axis-- > 0;) {
            if (windows[axis].pools()) {
                steps[count] = choose(windows[axis], count == 0 ? inner : unlimited, algebra, use);
                steps[count++].axis = axis;
            }
            inner *= windows[axis].input;
        }
        // Outer axes have the longest rows, so they go where the data is largest. Taps whose order matters
        // must merge along the rows first.
        if (algebra.commutative && !spreading) {
            for (std::size_t i = 0; i < count / 2; ++i) std::swap(steps[i], steps[count - 1 - i]);
        }
        if (count == 1) steps[0].slides = false;
        if (algebra.commutative) join(windows, spreading);
    }

private:
    static axis_plan choose(const axis_geometry& g, index_t inner, const algebra_traits& algebra, plan_use use) {
        const bool spreading = use == plan_use::spreading;
        const index_t lanes = algebra.lanes;
        if (lanes == 1) return {};
        const bool narrow = inner <= lanes / 2;
        // Lanes across the taps need windows that mostly stand apart, and enough taps for a vector of each channel.
        const bool apart = g.adaptive || g.output == 1 || g.stride * 2 > g.size;
        const bool short_taps = narrow && apart && (g.output == 1 || g.stride > lanes / 2 || g.adaptive) &&
                                g.size >= (inner == 1 ? 2 : 2 * lanes);
        const bool long_sweep =
            use == plan_use::chunk && inner <= widest_group_vectors * lanes && g.size * inner >= 16 * lanes;
        if ((short_taps || long_sweep) && !spreading && algebra.commutative && g.dilation == 1)
            return {.method = axis_method::across};
        // Padding far beyond the input would be nearly all of the work.
        if (g.adaptive || g.span() > 4 * g.input + 64) return {};
        if (tier_pays(g.size - 4, spreading ? 1 : g.stride) && g.output > tier_width * 2)
            return {.method = axis_method::tiered, .narrow = narrow};
        // Pooling at every position and dropping most still fills more lanes than one window at a time would.
        const bool fills_lanes =
            narrow && (g.stride <= 2 ? inner == 1 || inner * 4 <= lanes : g.stride <= lanes / 2 / inner);
        if (fills_lanes) return {.method = axis_method::padded, .narrow = true};
        // Sliding walks down a few vectors at a time, which at stride 2 only pays while the columns lie close.
        return {.slides = algebra.commutative && inner >= lanes && inner != unlimited && g.size == 3 &&
                          g.dilation == 1 && g.stride <= (spreading || inner > 8 * lanes ? 1 : 2)};
    }

    /// Joins an axis to the pass before it where the extra loads cost less than storing the values between them.
    POOLX_DETAIL_BOOKKEEPING void join(const geometry<R>& windows, bool spreading) {
        constexpr double store_cost = 3;
        double loads = 1;
        bool all_whole = true;
        const bool slides = count > 0 && steps[spreading ? 0 : count - 1].slides;
        for (std::size_t i = 0; i < count; ++i) {
            const axis_geometry& g = windows[steps[i].axis];
            const double shrink = static_cast<double>(g.input) / static_cast<double>(g.output);
            const auto size = static_cast<double>(lesser(g.size, g.input));
            const double taps = steps[i].slides ? shrink : spreading ? size / shrink : size;
            const double separate = (loads + store_cost) * (spreading ? 1 / shrink : shrink) + taps;
            const bool cheaper = loads * taps <= separate + (slides ? store_cost : 0) && loads * taps <= 64;
            switch (steps[i].method) {
            case axis_method::clipped:
                steps[i].joins = cheaper;
                break;
            case axis_method::padded:
                steps[i].joins = cheaper && g.interior().count == g.output && !is_triple(g);
                break;
            case axis_method::tiered:
                break;
            case axis_method::across:
                steps[i].joins = all_whole;
                break;
            }
            if (i > 0 && steps[i - 1].method != axis_method::clipped) steps[i].joins = false;
            if (!steps[i].joins) {
                loads = 1;
                all_whole = true;
            }
            loads *= steps[i].method == axis_method::clipped ? taps : size;
            all_whole = all_whole && g.output == 1;
        }
    }
};

} // namespace poolx::detail::inline POOLX_DETAIL_BUILD::host
