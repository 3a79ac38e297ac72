// Reading and writing at byte offsets. Every failure is an exception that names the file.
#pragma once

#include "npy.hpp"

#include <filesystem>
#include <memory>
#include <span>

namespace pyramid {

enum class access : std::uint8_t { read, write };

/// Several threads may read and write at once.
class file {
public:
    virtual ~file() = default;
    virtual void read(index_t offset, std::span<std::byte> bytes) = 0;
    virtual void write(index_t offset, std::span<const std::byte> bytes) = 0;
    /// Unlike the destructor, it reports a write that failed late.
    virtual void close() = 0;
};

/// Opening to write creates the file if need be, and keeps what it holds.
std::unique_ptr<file> open_local_file(const std::filesystem::path& path, access mode);

void write_file(const std::filesystem::path& path, std::span<const std::byte> bytes);

/// Waits until what this machine has written to that folder's file system would outlast a power cut.
void flush_to_disk(const std::filesystem::path& folder);

npy_array read_npy_header(const std::filesystem::path& path);
void write_npy_header(const std::filesystem::path& path, const npy_array& array);

/// Moves a box of the stored shape between a file and dense memory in this machine's byte order.
void read_box(file& source, const npy_array& array, const box& part, std::byte* elements);
void write_box(file& target, const npy_array& array, const box& part, const std::byte* elements);

} // namespace pyramid
