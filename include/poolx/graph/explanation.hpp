// What `explain` says of a graph, whatever the back end. A file that does not call it compiles none of this.
#pragma once

#include <poolx/graph/schedule.hpp>

#include <string>

namespace poolx::detail {

template <class... Parts>
POOLX_DETAIL_BOOKKEEPING void say(std::string& text, const Parts&... parts) {
    message line;
    (append(line, parts), ...);
    text += line.text();
}

/// A back end's runner that only describes.
template <class Runner>
class explaining : public Runner {
public:
    template <class... Arguments>
    explicit explaining(std::string& out, const Arguments&... arguments) : Runner(arguments...), text(out) {
        this->is_rehearsal = true;
    }

    /// Aligned, and never touched.
    std::byte* take_memory(const buffer_plan& plan, index_t slabs) override {
        if (slabs > 1) detail::say(text, "Slabs: ", slabs, ". Each stores what it needs of some nodes.\n");
        for (const buffer& b : plan.buffers.first(plan.buffer_count))
            detail::say(text, "buffer: ", b.bytes, " bytes\n");
        return reinterpret_cast<std::byte*>(std::uintptr_t{1} << 60);
    }
    void give_back(std::byte* /*memory*/) noexcept override {}

protected:
    std::string& text;
};

} // namespace poolx::detail
