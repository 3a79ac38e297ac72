// A picture of each level's middle slice.
#pragma once

#include "npy.hpp"

#include <filesystem>
#include <span>

namespace pyramid {

/// The slice `array[n / 2]` of a volume, or the whole of an image, gathered from tiles as they pass.
class middle_slice {
public:
    /// Keeps every `step`-th row and column.
    middle_slice(const npy_array& array, index_t step);

    /// Copies what lies in a box of the stored shape. Pixels that no box has reached are 0.
    void take(const poolx::box<3>& part, const void* elements);

    index_t height() const { return height_; }
    index_t width() const { return std::ssize(pixels_) / height_; }
    std::span<double> pixels() { return pixels_; }
    std::span<const double> pixels() const { return pixels_; }

private:
    element_type type_;
    index_t step_;
    std::size_t fixed_axis_ = 0;
    std::size_t row_axis_ = 1;
    std::size_t column_axis_ = 2;
    index_t middle_;
    index_t height_;
    std::vector<double> pixels_;
};

/// The step that keeps this array's slice to a size for a screen.
index_t preview_step(const npy_array& array);

/// Draws the slices side by side: in grey on one scale, or with a colour for each label.
void write_preview(const std::filesystem::path& path, std::span<const middle_slice> slices, bool labels);

} // namespace pyramid
