#include "output_folder.hpp"

#include <algorithm>
#include <cerrno>
#include <cstdlib>

namespace fs = std::filesystem;

namespace pyramid {
namespace {

/// Halving a 64-bit extent takes no more levels than this.
constexpr std::size_t most_levels = 64;

std::vector<fs::path> level_paths(const fs::path& folder) {
    std::vector<fs::path> paths;
    for (std::size_t level = 1; level <= most_levels; ++level) paths.push_back(folder / level_name(level));
    return paths;
}

/// Returns the new folder's name, which no other run shares.
std::string make_staging(const fs::path& folder) {
    std::error_code error;
    fs::create_directories(folder, error);
    std::string path = (folder / "incomplete-XXXXXX").string();
    if (!error && ::mkdtemp(path.data()) == nullptr) error.assign(errno, std::generic_category());
    if (error) throw std::system_error(error, "cannot write to the folder " + folder.string());
    return fs::path(path).filename().string();
}

} // namespace

std::string level_name(std::size_t level) { return "level_" + std::to_string(level) + ".npy"; }

bool would_replace(const fs::path& folder, const fs::path& input) {
    std::error_code absent;
    return std::ranges::any_of(level_paths(folder),
                               [&](const fs::path& p) { return fs::equivalent(p, input, absent); });
}

output_folder::output_folder(fs::path folder, team& members) : folder_(std::move(folder)) {
    std::error_code unreadable;
    is_new_ = !fs::exists(folder_, unreadable);
    members.wait_for_all();
    std::string name = members.leads() ? make_staging(folder_) : "";
    members.broadcast(name);
    staging_ = folder_ / name;
}

output_folder::~output_folder() {
    std::error_code ignored;
    fs::remove_all(staging_, ignored);
    if (is_new_) fs::remove(folder_, ignored); // Fails, as it should, unless the folder is empty.
}

void output_folder::publish() {
    // All the old levels go first, so that the folder never holds a mixture of two pyramids.
    for (const fs::path& path : level_paths(folder_)) fs::remove(path);
    const std::vector<fs::path> files(fs::directory_iterator(staging_), fs::directory_iterator{});
    for (const fs::path& path : files) {
        if (path.extension() == ".partial") fs::rename(path, folder_ / path.stem());
    }
}

} // namespace pyramid
