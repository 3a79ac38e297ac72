#include "output_folder.hpp"

#include "ome_zarr.hpp"

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <utility>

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

bool is_zarr_array(const fs::path& path) {
    return fs::is_directory(path) && (fs::exists(path / "zarr.json") || fs::exists(path / ".zarray"));
}

/// What an earlier pyramid may have left in the folder.
std::vector<fs::path> earlier_paths(const fs::path& folder) {
    std::vector<fs::path> paths = level_paths(folder);
    if (is_zarr_array(folder / "0")) {
        for (const char* name : zarr_group_files) paths.push_back(folder / name);
    }
    for (std::size_t level = 0; level <= most_levels; ++level) {
        if (is_zarr_array(folder / std::to_string(level))) paths.push_back(folder / std::to_string(level));
    }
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
    std::vector<fs::path> made;
    std::vector<fs::path> replaced = earlier_paths(folder_);
    for (const fs::path& path : fs::directory_iterator(staging_)) {
        if (path.extension() != ".partial") continue;
        made.push_back(path);
        replaced.push_back(folder_ / path.stem());
    }
    std::vector<std::pair<fs::path, fs::path>> moves;
    const auto move = [&](const fs::path& from, const fs::path& to) {
        fs::rename(from, to);
        moves.emplace_back(from, to);
    };
    try {
        // The earlier pyramid steps aside first, so that the folder never holds a mixture of two.
        for (const fs::path& path : replaced) {
            const fs::file_status status = fs::symlink_status(path);
            if (!fs::exists(status)) continue;
            const bool is_level_folder = !path.has_extension() && is_zarr_array(path);
            if (fs::is_directory(status) ? !is_level_folder : fs::is_directory(staged(path.filename().string())))
                throw std::runtime_error(path.string() + " is in the way, and is no part of a pyramid");
            move(path, staging_ / path.filename().concat(".earlier"));
        }
        for (const fs::path& path : made) move(path, folder_ / path.stem());
    } catch (...) {
        // Should a move back fail too, the earlier files must outlast this object.
        const fs::path staging = std::exchange(staging_, {});
        for (auto done = moves.rbegin(); done != moves.rend(); ++done) fs::rename(done->second, done->first);
        staging_ = staging;
        throw;
    }
}

} // namespace pyramid
