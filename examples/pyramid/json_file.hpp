#pragma once

#include <nlohmann/json.hpp>

#include <filesystem>

namespace pyramid {

using json = nlohmann::ordered_json;

/// Null unless the path is a regular file, and no link. Throws if writing it back would not give the same values.
json read_json(const std::filesystem::path& path);

/// Replaces the file, and makes its folder if need be.
void write_json(const std::filesystem::path& path, const json& content);

/// What lies at a JSON pointer, or null.
json value_at(const json& content, const std::string& pointer);

} // namespace pyramid
