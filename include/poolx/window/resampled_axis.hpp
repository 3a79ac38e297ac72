// Which inputs a resized axis reads.
#pragma once

#include <poolx/tensor/arithmetic.hpp>
#include <poolx/window/geometry.hpp>
#include <poolx/window/options.hpp>

namespace poolx::detail {

/// An input, and the share that the one after it has.
struct blend {
    index_t first;
    double share;
};

/// Output o lies at (o * step + offset) / unit, in exact arithmetic.
struct resampled_axis {
    index_t input = 1;
    index_t output = 1;
    index_t step = 1;
    index_t offset = 0;
    index_t unit = 1;
    bool is_linear = false;
    /// Unless this is 0, the position is PyTorch's instead: (o + centre) * scale, less the centre if it is linear.
    double scale = 0;
    double centre = 0;
    /// That is worked out in float.
    bool is_coarse = false;

    friend constexpr bool operator==(const resampled_axis&, const resampled_axis&) = default;

    POOLX_HOST_DEVICE bool is_untouched() const { return input == output && scale == 0; }

    POOLX_HOST_DEVICE blend source(index_t o) const {
        if (scale != 0) return is_coarse ? scaled<float>(o) : scaled<double>(o);
        const index_t place = greater(o * step + offset, 0);
        const index_t first = place / unit;
        if (!is_linear || first + 1 >= input) return {lesser(first, input - 1), 0};
        return {first, static_cast<double>(place - first * unit) / static_cast<double>(unit)};
    }

    /// Output o's weight on input i.
    POOLX_HOST_DEVICE double weight(index_t o, index_t i) const {
        const auto [first, share] = source(o);
        return i == first ? 1 - share : i == first + 1 ? share : 0;
    }

    /// The inputs that so many outputs read.
    POOLX_HOST_DEVICE progression sources(index_t first, index_t count) const {
        const index_t low = source(first).first;
        const auto last = source(first + count - 1);
        return {low, last.first + (last.share > 0 ? 2 : 1) - low, 1};
    }

    /// The outputs that may read so many inputs. There may be none.
    POOLX_HOST_DEVICE progression readers(index_t first, index_t count) const {
        const index_t low = first_from(is_linear ? first - 1 : first);
        return {low, first_from(first + count) - low, 1};
    }

private:
    template <class Real>
    POOLX_HOST_DEVICE blend scaled(index_t o) const {
        const auto half = static_cast<Real>(centre);
        const Real place =
            detail::rounded(static_cast<Real>(scale) * (static_cast<Real>(o) + half)) - (is_linear ? half : 0);
        if (place >= static_cast<Real>(input - 1)) return {input - 1, 0};
        const auto first = static_cast<index_t>(place < 0 ? 0 : place);
        return {first, is_linear && place > 0 ? place - static_cast<Real>(first) : 0};
    }

    /// The first output whose first source is i or later.
    POOLX_HOST_DEVICE index_t first_from(index_t i) const {
        if (i <= 0 || i >= input) return i <= 0 ? 0 : output;
        if (scale == 0) return step == 0 ? output : lesser(ceil_div(greater(i * unit - offset, 0), step), output);
        const double guess = (static_cast<double>(i) + (is_linear ? centre : 0)) / scale;
        index_t o = guess < static_cast<double>(output) ? static_cast<index_t>(guess) : output;
        while (o > 0 && source(o - 1).first >= i) --o;
        while (o < output && source(o).first < i) ++o;
        return o;
    }
};

/// How an element comes from those that it reads.
enum class combining : std::uint8_t {
    /// It reads one.
    copy,
    /// It reads one or two along each axis.
    blend,
    /// The transpose of either: it adds up its shares in all that read it.
    sum
};

/// Along an axis, the sources of so many targets. There may be none.
POOLX_HOST_DEVICE inline progression sources_of(const resampled_axis& along, combining how, index_t first,
                                                index_t count) {
    if (along.is_untouched()) return {first, count, 1};
    return how == combining::sum ? along.readers(first, count) : along.sources(first, count);
}

inline resampled_axis resample(index_t input, index_t output, interpolation method, bool align_corners) {
    const bool is_linear = method == interpolation::linear && input != output;
    if (method == interpolation::nearest || input == output) return {input, output, input, 0, greater(output, 1)};
    if (align_corners) return {input, output, output == 1 ? 0 : input - 1, 0, greater(output - 1, 1), true};
    return {input, output, 2 * input, is_linear ? input - output : input, 2 * output, is_linear};
}

} // namespace poolx::detail
