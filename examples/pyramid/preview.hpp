// A picture of each level's middle slice.
#pragma once

#include "plan.hpp"

#include <filesystem>
#include <span>

namespace pyramid {

/// The plane of the last two spatial axes, at the middle of the others, gathered from tiles as they pass. Three or four
/// channels are taken as colours.
class middle_slice {
public:
    middle_slice(const plan& what, const npy_array& array);

    /// Copies what lies in a box of the stored shape. Pixels that no box has reached are 0.
    void take(const box& part, const void* elements);

    index_t height() const { return row_axis_ ? counts_[*row_axis_] : 1; }
    index_t width() const { return counts_[column_axis_]; }
    double at(index_t row, index_t column, index_t channel) const;
    std::span<double> pixels() { return pixels_; }
    std::span<const double> pixels() const { return pixels_; }

private:
    element_type type_;
    std::optional<std::size_t> row_axis_;
    std::size_t column_axis_ = 0;
    std::optional<std::size_t> colour_axis_;
    /// The positions that are shown: few enough for a screen.
    shape first_;
    shape steps_ = ones;
    shape counts_ = ones;
    std::vector<double> pixels_;
};

/// Draws the slices side by side: on one scale, or with a colour for each label.
void write_preview(const std::filesystem::path& path, std::span<const middle_slice> slices, bool labels);

struct preview_panel {
    index_t width = 0;
    /// False if the panels may have skipped cells to fit a screen.
    bool is_whole = false;

    bool may_show(const std::vector<index_t>& extents) const;
};

/// None unless the file has the layout that `write_preview` gives.
std::vector<preview_panel> read_preview_panels(const std::filesystem::path& path);

} // namespace pyramid
