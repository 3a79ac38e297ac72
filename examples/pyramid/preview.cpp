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

index_t ceil_divide(index_t a, index_t b) { return (a + b - 1) / b; }

struct grey_scale {
    double low = std::numeric_limits<double>::infinity();
    double high = -low;

    explicit grey_scale(std::span<const middle_slice> slices) {
        for (const middle_slice& slice : slices) {
            for (const double value : slice.pixels()) {
                if (!std::isfinite(value)) continue;
                low = std::min(low, value);
                high = std::max(high, value);
            }
        }
    }

    colour operator()(double value) const {
        if (!std::isfinite(value)) return not_finite;
        const double range = high / 2 - low / 2; // Halved, so that it cannot overflow.
        const auto grey = static_cast<std::uint8_t>(range > 0 ? std::lround((value / 2 - low / 2) / range * 255) : 128);
        return {grey, grey, grey};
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
    png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(image);
    std::vector<std::byte> encoded(size);
    if (png_image_write_to_memory(&image, encoded.data(), &size, 0, pixels.data(), 0, nullptr) == 0)
        throw std::runtime_error(std::string("cannot encode the preview: ") + image.message);
    const auto target = open_local_file(path, access::write);
    target->write(0, std::span(encoded).first(size));
    target->close();
}

} // namespace

middle_slice::middle_slice(const npy_array& array, index_t step) : type_(array.type), step_(step) {
    if (array.fortran_order) std::swap(array.shape.size() == 3 ? fixed_axis_ : row_axis_, column_axis_);
    const poolx::shape<3> stored = array.stored_shape();
    middle_ = stored[fixed_axis_] / 2;
    height_ = ceil_divide(stored[row_axis_], step);
    pixels_.resize(static_cast<std::size_t>(height_ * ceil_divide(stored[column_axis_], step)));
}

void middle_slice::take(const poolx::box<3>& part, const void* elements) {
    poolx::shape<3> at;
    at[fixed_axis_] = middle_ - part.origin[fixed_axis_];
    if (at[fixed_axis_] < 0 || at[fixed_axis_] >= part.extents[fixed_axis_]) return;
    const auto first = [&](std::size_t axis) { return ceil_divide(part.origin[axis], step_); };
    const auto end = [&](std::size_t axis) { return ceil_divide(part.origin[axis] + part.extents[axis], step_); };
    with_type(type_, [&]<class T>(T /*zero*/) {
        for (index_t row = first(row_axis_); row < end(row_axis_); ++row) {
            for (index_t column = first(column_axis_); column < end(column_axis_); ++column) {
                at[row_axis_] = row * step_ - part.origin[row_axis_];
                at[column_axis_] = column * step_ - part.origin[column_axis_];
                const T value =
                    static_cast<const T*>(elements)[(at[0] * part.extents[1] + at[1]) * part.extents[2] + at[2]];
                pixels_[static_cast<std::size_t>(row * width() + column)] = static_cast<double>(value);
            }
        }
    });
}

index_t preview_step(const npy_array& array) {
    return ceil_divide(std::ranges::max(std::span(array.shape).last(2)), longest_side);
}

void write_preview(const std::filesystem::path& path, std::span<const middle_slice> slices, bool labels) {
    index_t width = margin;
    for (const middle_slice& slice : slices) width += slice.width() + margin;
    std::vector<colour> picture(static_cast<std::size_t>(width * (slices.front().height() + 2 * margin)), background);

    const grey_scale grey(slices);
    auto corner = picture.begin() + margin * width + margin;
    for (const middle_slice& slice : slices) {
        auto value = slice.pixels().begin();
        for (index_t row = 0; row < slice.height(); ++row) {
            for (index_t column = 0; column < slice.width(); ++column, ++value)
                corner[row * width + column] = labels ? colour_of_label(*value) : grey(*value);
        }
        corner += slice.width() + margin;
    }
    write_png(path, picture, width);
}

} // namespace pyramid
