#include "json_file.hpp"

#include "file.hpp"

#include <cmath>

namespace fs = std::filesystem;

namespace pyramid {

json read_json(const fs::path& path) {
    if (!fs::is_regular_file(fs::symlink_status(path))) return nullptr;
    std::string text(fs::file_size(path), '\0');
    open_local_file(path, access::read)->read(0, std::as_writable_bytes(std::span(text)));
    // The parser would round an integer of more than 64 bits.
    const auto refuse_rounded = [&](int /*depth*/, json::parse_event_t /*event*/, const json& value) {
        if (value.is_number_float() && std::abs(value.get<double>()) >= 0x1p63 &&
            text.find(value.dump()) == std::string::npos)
            throw std::runtime_error(path.string() + " holds a number too long to keep, near " + value.dump());
        return true;
    };
    try {
        return json::parse(text, refuse_rounded);
    } catch (const json::exception& error) {
        throw std::runtime_error(path.string() + " is not valid JSON: " + error.what());
    }
}

void write_json(const fs::path& path, const json& content) {
    // A file name need not be UTF-8.
    const std::string text = content.dump(2, ' ', true, json::error_handler_t::replace) + '\n';
    fs::create_directories(path.parent_path());
    fs::remove(path);
    write_file(path, std::as_bytes(std::span(text)));
}

json value_at(const json& content, const std::string& pointer) {
    const json::json_pointer place(pointer);
    return content.contains(place) ? content.at(place) : json();
}

} // namespace pyramid
