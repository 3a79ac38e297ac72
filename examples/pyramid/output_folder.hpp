#pragma once

#include "team.hpp"

namespace pyramid {

/// As in "level_3.npy".
std::string level_name(std::size_t level);

/// Whether writing a pyramid to `folder` would replace or remove `input`.
bool would_replace(const std::filesystem::path& folder, const std::filesystem::path& input);

/// Keeps files aside, under other names, until all are complete. Destroyed before that, it removes them.
class output_folder {
public:
    output_folder(std::filesystem::path folder, team& members);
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
    std::filesystem::path folder_;
    std::filesystem::path staging_;
    bool is_new_;
};

} // namespace pyramid
