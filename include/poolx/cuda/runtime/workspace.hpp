// The limits on one launch, and the scratch memory that it may use.
#pragma once

#include <poolx/cuda/operands/packet.hpp>
#include <poolx/graph/explanation.hpp>

#include <array>
#include <cstdlib>
#include <memory>
#include <vector>

namespace poolx::detail::gpu {

struct context {
    stream_t stream{};
    /// The cap on one scratch buffer.
    index_t workspace_bytes = 0;
    /// If this is set, nothing runs: launches and buffers are listed in it instead.
    std::string* explanation = nullptr;

    /// Shrinks with a small workspace, so that small tensors are cut as those past 2^30 elements are.
    bool can_index(index_t count) const { return count <= index_limit && count / 16 <= workspace_bytes; }

    template <class T>
    bool can_stage(index_t count) const {
        return count <= 1 || count <= workspace_bytes / static_cast<index_t>(sizeof(T));
    }
};

template <class Body>
void launch(const Body& body, int threads, const context& limits) {
    if (limits.explanation == nullptr) return gpu::launch(body, threads, limits.stream);
    detail::say(*limits.explanation, "launch: ", Body::name, ", threads: ", threads, "\n");
}

template <class Body>
void launch_blocks(const Body& body, const block_launch& size, const context& limits) {
    if (limits.explanation == nullptr) return gpu::launch_blocks(body, size, limits.stream);
    detail::say(*limits.explanation, "launch: ", Body::name, ", blocks: ", size.blocks, " of ", size.threads,
                " threads and ", size.shared_bytes, " bytes\n");
}

/// Scratch buffers that go back to the pool, in stream order, after the launches made in their scope.
class workspace {
public:
    explicit workspace(const context& limits) : limits_(limits) {}

    const context& limits() const { return limits_; }

    template <class T>
    T* take(index_t count) {
        return count == 0 ? nullptr : static_cast<T*>(take_bytes(static_cast<std::size_t>(count) * sizeof(T)));
    }

private:
    struct give_back {
        stream_t stream;
        void operator()(void* memory) const noexcept { gpu::release(memory, stream); }
    };

    void* take_bytes(std::size_t bytes) {
        if (limits_.explanation != nullptr) {
            detail::say(*limits_.explanation, "buffer: ", bytes, " bytes\n");
            return reinterpret_cast<void*>(std::uintptr_t{1} << 61);
        }
        std::unique_ptr<void, give_back> buffer(gpu::allocate(bytes, limits_.stream), {limits_.stream});
        return buffers_.emplace_back(std::move(buffer)).get();
    }

    context limits_;
    std::vector<std::unique_ptr<void, give_back>> buffers_;
};

/// Where the elements of a box lie.
template <class T, std::size_t R>
struct strided {
    T* data;
    shape<R> strides;

    strided from(const shape<R>& origin) const { return {data + detail::dot(origin, strides), strides}; }

    /// Whether every offset within such a box fits a kernel's indices.
    bool can_index(const shape<R>& extents) const {
        index_t reach = 0;
        for (std::size_t axis = 0; axis < R; ++axis) reach += (extents[axis] - 1) * std::abs(strides[axis]);
        return reach <= index_limit;
    }
};

template <class T, std::size_t R>
strided<T, R> dense(T* data, const shape<R>& extents) {
    return {data, detail::dense_strides(extents)};
}

/// A node's memory, from a position on.
template <class T, std::size_t R>
strided<T, R> memory_of(const node& n, const shape<R>& position) {
    return {reinterpret_cast<T*>(n.address(position.begin())), shape_at<R>(n.strides)};
}

/// The first axis with more than one position, or R.
template <std::size_t R>
std::size_t outermost_axis(const shape<R>& extents) {
    std::size_t axis = 0;
    while (axis < R && extents[axis] <= 1) ++axis;
    return axis;
}

/// Cuts at a multiple of 16 where it can, which keeps the second half aligned.
template <std::size_t R>
std::array<box<R>, 2> halve(const box<R>& part, std::size_t axis) {
    const index_t extent = part.extents[axis];
    const index_t cut = extent < 32 ? extent / 2 : extent / 32 * 16;
    std::array<box<R>, 2> halves{part, part};
    halves[0].extents[axis] = cut;
    halves[1].origin[axis] += cut;
    halves[1].extents[axis] -= cut;
    return halves;
}

} // namespace poolx::detail::gpu
