#include "output_folder.hpp"

#include "file_names.hpp"
#include "terminal.hpp"
#include "zarr_additions.hpp"

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <utility>

namespace fs = std::filesystem;

namespace pyramid {
namespace {

constexpr std::string_view staging_prefix = "incomplete-";
/// Within the staging folder, while the two pyramids change places.
constexpr const char* set_aside_name = "earlier";

bool is_taken(const fs::path& path) { return fs::exists(fs::symlink_status(path)); }

/// By any name or link.
bool is_or_holds(const fs::path& path, const fs::path& input) {
    std::error_code absent;
    for (fs::path above = fs::canonical(input); above.has_relative_path(); above = above.parent_path()) {
        if (fs::equivalent(path, above, absent)) return true;
    }
    return false;
}

/// Renames that never replace anything, and can be taken back.
class moves {
public:
    /// A folder whose name is taken by another gives its contents to that.
    void add(const fs::path& from, const fs::path& to) {
        if (!is_taken(to)) {
            fs::rename(from, to);
            done_.emplace_back(from, to);
        } else if (fs::is_directory(from) && fs::is_directory(fs::symlink_status(to))) {
            for (const fs::path& path : std::vector<fs::path>(fs::directory_iterator(from), {}))
                add(path, to / path.filename());
        } else {
            throw in_the_way(to);
        }
    }

    void take_back() {
        for (; !done_.empty(); done_.pop_back()) fs::rename(done_.back().second, done_.back().first);
    }

private:
    std::vector<std::pair<fs::path, fs::path>> done_;
};

} // namespace

std::vector<std::string> unfinished_runs(const fs::path& folder) {
    std::vector<std::string> warnings;
    std::error_code absent;
    for (const fs::path& path : fs::directory_iterator(folder, absent)) {
        const std::string name = path.filename().string();
        if (!name.starts_with(staging_prefix) || name.size() != staging_prefix.size() + 6) continue;
        warnings.push_back(path.string() + " is from a run that was killed, or is still going; " +
                           (fs::exists(path / set_aside_name, absent)
                                ? "it holds files of the pyramid which that run was replacing"
                                : "if that has ended, delete it"));
    }
    return warnings;
}

output_folder::output_folder(const options& settings, std::size_t last_level, team& members)
    : settings_(settings), folder_(settings.output),
      names_(pyramid_names(settings.written_as, settings.input && settings.written_as == format::npy ? 1 : 0,
                           last_level)) {
    std::error_code unreadable;
    is_new_ = !fs::exists(fs::weakly_canonical(folder_, unreadable), unreadable);
    members.wait_for_all();
    std::string name = members.leads() ? make_staging() : "";
    members.broadcast(name);
    staging_ = folder_ / name;
}

output_folder::~output_folder() {
    std::error_code ignored;
    fs::remove_all(staging_, ignored);
    if (is_new_) fs::remove(folder_, ignored); // Fails, as it should, unless the folder is empty.
}

/// Returns the new folder's name, which no other run shares.
std::string output_folder::make_staging() const {
    const std::string failure = "cannot write to the folder " + folder_.string();
    std::error_code error;
    fs::create_directories(folder_, error);
    if (error) throw std::system_error(error, failure);
    if (!settings_.overwrite && !fs::is_empty(folder_)) {
        throw usage_error("the folder " + folder_.string() + " is not empty: name another with --output, or pass " +
                          "--overwrite to write there and replace an earlier pyramid");
    }
    find_replaceable();
    std::string path = (folder_ / staging_prefix).string() + "XXXXXX";
    if (::mkdtemp(path.data()) == nullptr) throw std::system_error(errno, std::generic_category(), failure);
    return fs::path(path).filename().string();
}

earlier_pyramid output_folder::find_replaceable() const {
    earlier_pyramid earlier = settings_.overwrite ? find_earlier_pyramid(folder_) : earlier_pyramid{};
    for (const fs::path& path : earlier.removable) {
        if (settings_.input && is_or_holds(folder_ / path, *settings_.input))
            throw usage_error("the output would replace the input; name another folder with --output");
    }
    check_additions(folder_, earlier, settings_.written_as, names_);
    for (const std::string& name : names_) {
        if (is_taken(folder_ / name) && !earlier.owns(name)) throw in_the_way(folder_ / name);
    }
    return earlier;
}

void output_folder::publish() {
    // The folder may have changed during the run.
    const earlier_pyramid earlier = find_replaceable();
    for (const std::string& name : names_) {
        if (earlier.owns(name)) keep_attributes(folder_, name, staged(name));
    }
    write_record(settings_.written_as, [&](const std::string& name) { return staged(name); });
    flush_to_disk(staging_);
    throw_if_interrupted();

    moves done;
    try {
        // The earlier pyramid steps aside first, so that the folder never holds a mixture of two.
        for (const fs::path& path : earlier.removable) {
            fs::create_directories((staging_ / set_aside_name / path).parent_path());
            done.add(folder_ / path, staging_ / set_aside_name / path);
        }
        for (const std::string& name : names_) {
            if (!fs::path(name).has_parent_path()) done.add(staged(name), folder_ / name);
        }
        flush_to_disk(folder_);
    } catch (...) {
        // Should a move back fail too, the earlier files must outlast this object.
        const fs::path staging = std::exchange(staging_, {});
        done.take_back();
        staging_ = staging;
        throw;
    }
}

} // namespace pyramid
