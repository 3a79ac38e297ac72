#include "file.hpp"

#include "tiling.hpp"

#include <algorithm>
#include <cerrno>
#include <system_error>
#include <utility>

#include <fcntl.h>
#include <unistd.h>

namespace pyramid {
namespace {

class local_file final : public file {
public:
    local_file(std::filesystem::path path, access mode) : path_(std::move(path)) {
        descriptor_ = ::open(path_.c_str(), mode == access::read ? O_RDONLY : O_WRONLY | O_CREAT, 0666);
        if (descriptor_ < 0) fail("cannot open ");
    }
    local_file(const local_file&) = delete;
    local_file& operator=(const local_file&) = delete;
    ~local_file() override {
        if (descriptor_ >= 0) ::close(descriptor_);
    }

    void read(index_t offset, std::span<std::byte> bytes) override {
        while (!bytes.empty()) {
            const ssize_t count = ::pread(descriptor_, bytes.data(), bytes.size(), offset);
            if (count < 0) fail("cannot read ");
            if (count == 0) throw std::runtime_error(path_.string() + " was truncated while it was being read");
            offset += count;
            bytes = bytes.subspan(static_cast<std::size_t>(count));
        }
    }

    void write(index_t offset, std::span<const std::byte> bytes) override {
        while (!bytes.empty()) {
            const ssize_t count = ::pwrite(descriptor_, bytes.data(), bytes.size(), offset);
            if (count < 0) fail("cannot write ");
            offset += count;
            bytes = bytes.subspan(static_cast<std::size_t>(count));
        }
    }

    /// One call for all files, since a Zarr may have millions.
    void flush_file_system() {
#ifdef __linux__
        if (::syncfs(descriptor_) != 0) fail("cannot write ");
#else
        ::sync();
#endif
    }

    void close() override {
        if (::close(std::exchange(descriptor_, -1)) != 0) fail("cannot close ");
    }

private:
    [[noreturn]] void fail(const char* action) const {
        const int cause = errno;
        throw std::system_error(cause, std::generic_category(), action + path_.string());
    }

    std::filesystem::path path_;
    int descriptor_ = -1;
};

/// Calls f(file offset, bytes before it in the box, length) for each contiguous run of a box.
template <class F>
void for_each_run(const npy_array& array, const box& part, F f) {
    const shape whole = array.stored_shape();
    const shape strides = row_major_strides(whole);
    const index_t run = run_length(part.extents, whole);
    const shape runs = each_axis([&](std::size_t a) { return strides[a] < run ? 1 : part.extents[a]; });
    const auto length = static_cast<std::size_t>(run * array.type.bytes);
    std::size_t before = 0;
    shape at;
    do {
        const index_t first = offset_of(part.origin, strides) + offset_of(at, strides);
        f(array.data_offset + first * array.type.bytes, std::exchange(before, before + length), length);
    } while (advance(at, runs));
}

void swap_bytes(const element_type& type, std::span<std::byte> bytes) {
    with_type(type, [&](auto zero) {
        for (auto at = bytes.begin(); at != bytes.end(); at += sizeof(zero)) std::reverse(at, at + sizeof(zero));
    });
}

} // namespace

std::unique_ptr<file> open_local_file(const std::filesystem::path& path, access mode) {
    return std::make_unique<local_file>(path, mode);
}

void write_file(const std::filesystem::path& path, std::span<const std::byte> bytes) {
    local_file target(path, access::write);
    target.write(0, bytes);
    target.close();
}

void flush_to_disk(const std::filesystem::path& folder) { local_file(folder, access::read).flush_file_system(); }

npy_array read_npy_header(const std::filesystem::path& path) {
    // Checked first, since opening a pipe would wait for a writer.
    if (std::filesystem::exists(path) && !std::filesystem::is_regular_file(path))
        throw std::runtime_error(path.string() + " is not a regular file");
    local_file source(path, access::read);
    const auto size = static_cast<index_t>(std::filesystem::file_size(path));
    const auto first_bytes = [&](index_t count) {
        std::string text(static_cast<std::size_t>(std::min(count, size)), '\0');
        source.read(0, std::as_writable_bytes(std::span(text)));
        return text;
    };
    try {
        const index_t header_size = npy_header_size(first_bytes(npy_prefix_size));
        return parse_npy_header(first_bytes(std::max(header_size, npy_prefix_size)), size);
    } catch (const std::runtime_error& error) {
        throw std::runtime_error(path.string() + ": " + error.what());
    }
}

void write_npy_header(const std::filesystem::path& path, const npy_array& array) {
    const std::string header = format_npy_header(array);
    write_file(path, std::as_bytes(std::span(header)));
}

void read_box(file& source, const npy_array& array, const box& part, std::byte* elements) {
    for_each_run(array, part, [&](index_t offset, std::size_t before, std::size_t length) {
        source.read(offset, {elements + before, length});
        if (array.swapped) swap_bytes(array.type, {elements + before, length});
    });
}

void write_box(file& target, const npy_array& array, const box& part, const std::byte* elements) {
    for_each_run(array, part, [&](index_t offset, std::size_t before, std::size_t length) {
        target.write(offset, {elements + before, length});
    });
}

} // namespace pyramid
