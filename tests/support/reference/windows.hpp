// Arrays, and where windows lie on them.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

namespace reference {

using index = std::int64_t;
using extents = std::vector<index>;
__extension__ using integer = __int128;

inline index product(const extents& values) {
    index result = 1;
    for (const index value : values) result *= value;
    return result;
}

/// Steps to the next position in row-major order; false after the last.
inline bool next(extents& position, const extents& shape) {
    for (std::size_t axis = shape.size(); axis-- > 0;) {
        if (++position[axis] < shape[axis]) return true;
        position[axis] = 0;
    }
    return false;
}

inline extents spatial(const extents& shape) { return {shape.begin() + 2, shape.end()}; }

inline extents with_spatial(const extents& shape, extents space) {
    space.insert(space.begin(), shape.begin(), shape.begin() + 2);
    return space;
}

template <class T>
struct array {
    extents shape;
    std::vector<T> values;

    explicit array(const extents& size) : shape(size), values(static_cast<std::size_t>(product(size))) {}

    T& operator[](index flat) { return values[static_cast<std::size_t>(flat)]; }
    const T& operator[](index flat) const { return values[static_cast<std::size_t>(flat)]; }
    index size() const { return static_cast<index>(values.size()); }
};

enum class padding : std::uint8_t { listed, same, same_lower };
enum class rounding : std::uint8_t { nearest_even, nearest_away, toward_zero };

struct window_axis {
    index size = 1;
    index stride = 1;
    index dilation = 1;
    index before = 0;
    index after = 0;
};

struct window {
    std::vector<window_axis> axes;
    padding mode = padding::listed;
    bool ceil_mode = false;
};

/// A position inside the input, and its number within the window. Both are row-major.
struct tap {
    index position = 0;
    index number = 0;
};

struct placed_window {
    std::vector<tap> taps;
    /// Counts the taps in the padding too.
    index padded_count = 0;
};

/// Where every window lies, along each spatial axis.
struct plan {
    extents input;
    extents output;
    extents sizes;
    std::vector<std::vector<placed_window>> axes;
    /// Unless it is empty, which tap numbers count.
    std::vector<bool> mask{};

    placed_window at(const extents& position) const {
        placed_window whole{{tap{}}, 1};
        for (std::size_t axis = 0; axis < axes.size(); ++axis) {
            const placed_window& along = axes[axis][static_cast<std::size_t>(position[axis])];
            std::vector<tap> taps;
            taps.reserve(whole.taps.size() * along.taps.size());
            for (const tap& outer : whole.taps) {
                for (const tap& inner : along.taps) {
                    taps.push_back(
                        {outer.position * input[axis] + inner.position, outer.number * sizes[axis] + inner.number});
                }
            }
            whole.taps.swap(taps);
            whole.padded_count *= along.padded_count;
        }
        if (mask.empty()) return whole;
        std::erase_if(whole.taps, [&](const tap& t) { return !mask[static_cast<std::size_t>(t.number)]; });
        whole.padded_count = 0;
        extents place(sizes.size());
        for (const bool counts : mask) {
            bool is_counted = counts;
            for (std::size_t axis = 0; axis < axes.size(); ++axis)
                is_counted =
                    is_counted && place[axis] < axes[axis][static_cast<std::size_t>(position[axis])].padded_count;
            whole.padded_count += is_counted ? 1 : 0;
            next(place, sizes);
        }
        return whole;
    }
};

inline std::optional<std::vector<placed_window>> place_along(window_axis w, index extent, padding mode,
                                                             bool ceil_mode) {
    if (w.size < 1 || w.stride < 1 || w.dilation < 1 || w.before < 0 || w.after < 0) return std::nullopt;
    if (extent == 0) return std::vector<placed_window>{};
    const index span = (w.size - 1) * w.dilation + 1;
    index count = 0;
    if (mode == padding::listed) {
        const index limit = extent + w.before + w.after + (ceil_mode ? w.stride - 1 : 0);
        while (count * w.stride + span <= limit) ++count;
        if (ceil_mode && (count - 1) * w.stride >= extent + w.before) --count;
    } else {
        while (count * w.stride < extent) ++count;
        const index missing = std::max<index>(0, (count - 1) * w.stride + span - extent);
        w.before = mode == padding::same ? missing / 2 : (missing + 1) / 2;
        w.after = missing - w.before;
    }
    if (count < 1) return std::nullopt;
    std::vector<placed_window> windows;
    for (index o = 0; o < count; ++o) {
        placed_window& placed = windows.emplace_back();
        for (index j = 0; j < w.size; ++j) {
            const index position = o * w.stride - w.before + j * w.dilation;
            if (position >= 0 && position < extent) placed.taps.push_back({position, j});
            if (position < extent + w.after) ++placed.padded_count;
        }
        if (placed.taps.empty()) return std::nullopt;
    }
    return windows;
}

/// Nothing, if the window is an error on an array of this shape.
inline std::optional<plan> place(const window& w, const extents& shape) {
    plan result{spatial(shape), {}, {}, {}};
    for (std::size_t axis = 0; axis < w.axes.size(); ++axis) {
        const auto windows = place_along(w.axes[axis], result.input[axis], w.mode, w.ceil_mode);
        if (!windows) return std::nullopt;
        result.output.push_back(static_cast<index>(windows->size()));
        result.sizes.push_back(w.axes[axis].size);
        result.axes.push_back(*windows);
    }
    return result;
}

/// The windows of adaptive pooling; with one bin for each axis, of global pooling.
inline plan place_bins(const extents& bins, const extents& shape) {
    plan result{spatial(shape), bins, spatial(shape), {}};
    for (std::size_t axis = 0; axis < bins.size(); ++axis) {
        auto& windows = result.axes.emplace_back();
        for (index o = 0; o < bins[axis]; ++o) {
            placed_window& bin = windows.emplace_back();
            for (index i = o * result.input[axis] / bins[axis]; i * bins[axis] < (o + 1) * result.input[axis]; ++i) {
                bin.taps.push_back({i, bin.padded_count++});
            }
        }
    }
    return result;
}

/// Calls f(window, its place in the output, the place of its plane in the input).
template <class F>
void for_each_window(const plan& p, const extents& shape, F f) {
    const index outputs = product(p.output);
    const index inputs = product(p.input);
    extents position(p.output.size());
    for (index o = 0; o < outputs; ++o, next(position, p.output)) {
        const placed_window w = p.at(position);
        for (index plane = 0; plane < shape[0] * shape[1]; ++plane) f(w, plane * outputs + o, plane * inputs);
    }
}

} // namespace reference
