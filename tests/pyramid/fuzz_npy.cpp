// libFuzzer target: a header is refused, or describes an array that the file holds and that survives being written.
#include "npy.hpp"

#include <cstdlib>
#include <stdexcept>

namespace {

void require(bool holds) {
    if (!holds) std::abort();
}

void try_header(std::string_view bytes, pyramid::index_t file_size) {
    pyramid::npy_array array;
    try {
        array = pyramid::parse_npy_header(bytes, file_size);
    } catch (const std::runtime_error& error) {
        for (const char c : std::string_view(error.what())) require(c >= ' ' && c <= '~');
        return;
    }
    const pyramid::shape n = array.stored_shape();
    require(std::ranges::min(n) > 0 && array.data_offset <= std::ssize(bytes));
    require(pyramid::volume(n) * array.type.bytes <= file_size - array.data_offset);

    const std::string written = pyramid::format_npy_header(array);
    array.data_offset = std::ssize(written);
    require(pyramid::parse_npy_header(written, array.data_offset + array.data_bytes()) == array);
}

} // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    const std::string bytes(data, data + size);
    try_header(bytes, std::ssize(bytes));

    // The same bytes as a dictionary under a sound prefix, in a file of any size.
    std::string prefix("\x93NUMPY\2\0", 8);
    for (int shift = 0; shift < 32; shift += 8) prefix += static_cast<char>(size >> shift);
    try_header(prefix + bytes, pyramid::index_t{1} << 62);
    return 0;
}
