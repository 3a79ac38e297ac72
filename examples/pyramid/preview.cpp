#include "preview.hpp"

#include "file.hpp"

#include <png.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

namespace pyramid {
namespace {

constexpr index_t longest_side = 1024;
constexpr index_t margin = 4;

using colour = std::array<std::uint8_t, 3>;
constexpr colour background{30, 40, 60};
constexpr colour not_finite{255, 0, 255};

struct brightness {
    double low = std::numeric_limits<double>::infinity();
    double high = -low;

    explicit brightness(std::span<const middle_slice> slices) {
        for (const middle_slice& slice : slices) {
            for (const double value : slice.pixels()) {
                if (!std::isfinite(value)) continue;
                low = std::min(low, value);
                high = std::max(high, value);
            }
        }
    }

    colour operator()(const std::array<double, 3>& values) const {
        const double range = high / 2 - low / 2; // Halved, so that it cannot overflow.
        colour shown{};
        for (std::size_t i = 0; i < 3; ++i) {
            if (!std::isfinite(values[i])) return not_finite;
            shown[i] =
                static_cast<std::uint8_t>(range > 0 ? std::lround((values[i] / 2 - low / 2) / range * 255) : 128);
        }
        return shown;
    }
};

colour colour_of_label(double label) {
    if (label == 0) return {0, 0, 0};
    const std::size_t hash = std::hash<double>{}(label);
    const auto channel = [&](int shift) { return static_cast<std::uint8_t>(64 + (hash >> shift) % 192); };
    return {channel(0), channel(8), channel(16)};
}

void write_png(const std::filesystem::path& path, const std::vector<colour>& pixels, index_t width) {
    png_image image{};
    image.version = PNG_IMAGE_VERSION;
    image.width = static_cast<png_uint_32>(width);
    image.height = static_cast<png_uint_32>(std::ssize(pixels) / width);
    image.format = PNG_FORMAT_RGB;
    image.flags = PNG_IMAGE_FLAG_FAST;
    png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(image);
    std::vector<std::byte> encoded(size);
    if (png_image_write_to_memory(&image, encoded.data(), &size, 0, pixels.data(), 0, nullptr) == 0)
        throw std::runtime_error(std::string("cannot encode the preview: ") + image.message);
    write_file(path, std::span(encoded).first(size));
}

/// The pixels and the width; no pixels if it is no PNG, or too large to be a preview.
std::pair<std::vector<colour>, index_t> read_png(const std::filesystem::path& path) {
    png_image image{};
    image.version = PNG_IMAGE_VERSION;
    std::vector<colour> pixels;
    if (png_image_begin_read_from_file(&image, path.c_str()) != 0 && image.height <= longest_side + 2 * margin &&
        image.width <= (most_levels + 2) * (longest_side + margin)) {
        image.format = PNG_FORMAT_RGB;
        pixels.resize(std::size_t{image.width} * image.height);
        if (png_image_finish_read(&image, nullptr, pixels.data(), 0, nullptr) == 0) pixels.clear();
    }
    png_image_free(&image);
    return {std::move(pixels), image.width};
}

} // namespace

middle_slice::middle_slice(const plan& what, const npy_array& array) : type_(array.type) {
    std::vector<std::size_t> spatial;
    for (const char letter : {'z', 'y', 'x'}) {
        if (const auto axis = what.axis(letter)) spatial.push_back(*axis);
    }
    column_axis_ = spatial.back();
    if (spatial.size() > 1) row_axis_ = spatial[spatial.size() - 2];
    const shape whole = array.stored_shape();
    const shape input = what.input().stored_shape();
    const index_t step = ceil_divide(std::max(input[column_axis_], row_axis_ ? input[*row_axis_] : 1), longest_side);
    first_ = each_axis([&](std::size_t a) { return whole[a] / 2; });
    for (const std::size_t a : {column_axis_, row_axis_.value_or(column_axis_)}) {
        first_[a] = 0;
        steps_[a] = step;
        counts_[a] = ceil_divide(whole[a], step);
    }
    if (const auto c = what.axis('c'); c && (whole[*c] == 3 || whole[*c] == 4)) {
        colour_axis_ = c;
        first_[*c] = 0;
        counts_[*c] = 3;
    }
    pixels_.resize(static_cast<std::size_t>(volume(counts_)));
}

void middle_slice::take(const box& part, const void* elements) {
    const auto shown_before = [&](std::size_t a, index_t position) {
        return std::min(ceil_divide(std::max<index_t>(position - first_[a], 0), steps_[a]), counts_[a]);
    };
    const shape skipped = each_axis([&](std::size_t a) { return shown_before(a, part.origin[a]); });
    const shape taken =
        each_axis([&](std::size_t a) { return shown_before(a, part.origin[a] + part.extents[a]) - skipped[a]; });
    if (volume(taken) == 0) return;
    const shape strides = row_major_strides(part.extents);
    const shape from_strides = each_axis([&](std::size_t a) { return strides[a] * steps_[a]; });
    const shape to_strides = row_major_strides(counts_);
    const shape corner = each_axis([&](std::size_t a) { return first_[a] + skipped[a] * steps_[a] - part.origin[a]; });
    with_type(type_, [&]<class T>(T /*zero*/) {
        const T* from = static_cast<const T*>(elements) + offset_of(corner, strides);
        double* to = pixels_.data() + offset_of(skipped, to_strides);
        shape place;
        do {
            to[offset_of(place, to_strides)] = static_cast<double>(from[offset_of(place, from_strides)]);
        } while (advance(place, taken));
    });
}

double middle_slice::at(index_t row, index_t column, index_t channel) const {
    const shape strides = row_major_strides(counts_);
    const index_t offset = column * strides[column_axis_] + (row_axis_ ? row * strides[*row_axis_] : 0) +
                           (colour_axis_ ? channel * strides[*colour_axis_] : 0);
    return pixels_[static_cast<std::size_t>(offset)];
}

void write_preview(const std::filesystem::path& path, std::span<const middle_slice> slices, bool labels) {
    index_t width = margin;
    for (const middle_slice& slice : slices) width += slice.width() + margin;
    std::vector<colour> picture(static_cast<std::size_t>(width * (slices.front().height() + 2 * margin)), background);

    const brightness scale(slices);
    auto corner = picture.begin() + margin * width + margin;
    for (const middle_slice& slice : slices) {
        for (index_t row = 0; row < slice.height(); ++row) {
            for (index_t column = 0; column < slice.width(); ++column) {
                const auto value = [&](index_t channel) { return slice.at(row, column, channel); };
                corner[row * width + column] =
                    labels ? colour_of_label(value(0)) : scale({value(0), value(1), value(2)});
            }
        }
        corner += slice.width() + margin;
    }
    write_png(path, picture, width);
}

bool preview_panel::may_show(const std::vector<index_t>& extents) const {
    return std::ranges::any_of(extents, [&](index_t extent) { return is_whole ? extent == width : extent >= width; });
}

std::vector<preview_panel> read_preview_panels(const std::filesystem::path& path) {
    const auto [picture, width] = read_png(path);
    const index_t height = picture.empty() ? 0 : std::ssize(picture) / width - 2 * margin;
    if (height < 1) return {};
    const auto is_background = [](const colour& pixel) { return pixel == background; };
    const auto row = picture.begin() + margin * width;
    if (!std::all_of(picture.begin(), row, is_background) ||
        !std::all_of(row + height * width, picture.end(), is_background))
        return {};
    std::vector<preview_panel> panels;
    for (auto gap = row;;) {
        const auto start = std::find_if_not(gap, row + width, is_background);
        if (start - gap != margin) return {};
        if (start == row + width) return panels;
        gap = std::find_if(start, row + width, is_background);
        const bool is_whole =
            panels.empty() ? std::max<index_t>(gap - start, height) <= longest_side / 2 : panels[0].is_whole;
        panels.push_back({gap - start, is_whole});
    }
}

} // namespace pyramid
