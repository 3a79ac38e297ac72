// The header of NumPy's .npy format. xtensor's reader loads a whole array, and so cannot stream.
#pragma once

#include "tile.hpp"

#include <string>
#include <string_view>
#include <vector>

namespace pyramid {

/// An array of 1 to 5 axes in a file, with at least one element.
struct npy_array {
    element_type type;
    std::vector<index_t> extents;
    bool fortran_order = false;
    /// The byte order is not this machine's.
    bool swapped = false;
    index_t data_offset = 0;

    /// Where one of its own axes lies among the five.
    std::size_t stored_axis(std::size_t axis) const {
        return fortran_order ? axis_count - 1 - axis : axis_count - extents.size() + axis;
    }
    shape stored_shape() const;
    index_t data_bytes() const;
    /// As in "301 x 370 x 316".
    std::string shape_text() const;

    friend bool operator==(const npy_array&, const npy_array&) = default;
};

/// The bytes of a file that `npy_header_size` needs.
inline constexpr index_t npy_prefix_size = 12;

/// The size of the whole header, given the start of the file. Throws std::runtime_error, as does the next.
index_t npy_header_size(std::string_view start);

/// Parses the header with which `start` begins, and checks that the file can hold the data.
npy_array parse_npy_header(std::string_view start, index_t file_size);

/// Version 1.0, padded to a multiple of 64 bytes.
std::string format_npy_header(const npy_array& array);

/// An array in this machine's byte order, which follows the header that `format_npy_header` gives it.
npy_array new_npy_array(const element_type& type, std::vector<index_t> extents, bool fortran_order);

} // namespace pyramid
