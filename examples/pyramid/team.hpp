#pragma once

#include "file.hpp"

namespace pyramid {

/// The processes that build one pyramid; as it stands, this process alone.
/// Every member must make the same calls in the same order, but for `rank` and `size`.
class team {
public:
    virtual ~team() = default;

    virtual int rank() const { return 0; }
    virtual int size() const { return 1; }
    /// The leader does what is done only once.
    bool leads() const { return rank() == 0; }

    virtual std::unique_ptr<file> open(const std::filesystem::path& path, access mode) {
        return open_local_file(path, mode);
    }
    virtual void wait_for_all() {}
    /// Gives every member the leader's text.
    virtual void broadcast(std::string& /*text*/) {}
    /// Gives every member the sum of all members' values.
    virtual void sum(std::span<double> /*values*/) {}
};

} // namespace pyramid
