#pragma once

#include "earlier_pyramid.hpp"
#include "team.hpp"

namespace pyramid {

/// A warning for each subfolder in which another run was writing.
std::vector<std::string> unfinished_runs(const std::filesystem::path& folder);

/// Keeps files aside, under other names, until all are complete. Destroyed before that, it removes them.
class output_folder {
public:
    /// Throws if a pyramid up to that level may not be written there.
    output_folder(const options& settings, std::size_t last_level, team& members);
    output_folder(const output_folder&) = delete;
    output_folder& operator=(const output_folder&) = delete;
    ~output_folder();

    /// Where to write the file or folder that will have this path.
    std::filesystem::path staged(const std::string& name) const {
        return staging_ / std::string(name).insert(std::min(name.find('/'), name.size()), ".partial");
    }

    /// Gives the staged files their names, in place of any earlier pyramid, or else leaves that whole. For the leader
    /// alone.
    void publish();

private:
    /// Throws if anything else would be harmed.
    earlier_pyramid find_replaceable() const;
    std::string make_staging() const;

    const options& settings_;
    std::filesystem::path folder_;
    std::vector<std::string> names_;
    std::filesystem::path staging_;
    bool is_new_;
};

} // namespace pyramid
