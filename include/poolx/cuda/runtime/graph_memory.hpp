// The memory of captured calls. A graph with allocation nodes can be neither cloned nor instantiated twice, so its
// buffers are taken outside the capture, and last until the graph and all its copies are gone.
#pragma once

#include <poolx/cuda/runtime/memory_pool.hpp>

#include <atomic>
#include <list>
#include <memory>
#include <utility>

namespace poolx::detail::gpu {

struct capture {
    cudaStream_t stream;
    unsigned long long id = 0;
    /// Null unless the stream is being captured.
    cudaGraph_t graph = nullptr;
};

inline capture capture_of(cudaStream_t stream) {
    capture found{stream};
    cudaStreamCaptureStatus status{};
    check("cudaStreamGetCaptureInfo", cudaStreamGetCaptureInfo(stream, &status, &found.id, &found.graph));
    return status == cudaStreamCaptureStatusActive ? found : capture{stream};
}

/// While one lives, this thread may allocate and wait on other streams, although a capture is under way.
class relaxed_capture {
public:
    relaxed_capture() { check("cudaThreadExchangeStreamCaptureMode", cudaThreadExchangeStreamCaptureMode(&mode_)); }
    relaxed_capture(const relaxed_capture&) = delete;
    relaxed_capture& operator=(const relaxed_capture&) = delete;
    ~relaxed_capture() { static_cast<void>(cudaThreadExchangeStreamCaptureMode(&mode_)); }

private:
    cudaStreamCaptureMode mode_ = cudaStreamCaptureModeRelaxed;
};

inline auto new_stream() {
    cudaStream_t stream = nullptr;
    check("cudaStreamCreateWithFlags", cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    return std::unique_ptr<CUstream_st, decltype(&cudaStreamDestroy)>(stream, cudaStreamDestroy);
}

class graph_memory {
public:
    /// Never destroyed, as a graph may end later.
    static graph_memory& of_this_process() {
        static graph_memory& memory = *new graph_memory;
        return memory;
    }

    void* take(std::size_t bytes, const capture& taker) {
        if (void* memory = take_again(bytes, taker)) return memory;
        const relaxed_capture relaxed;
        const auto uncaptured = new_stream();
        return_unused(uncaptured.get());
        const std::lock_guard lock(mutex_);
        buffer& added = buffers_.emplace_back(gpu::take_from_pool(bytes, uncaptured.get()), bytes, taker);
        check("cudaStreamSynchronize", cudaStreamSynchronize(uncaptured.get()));
        give_to_graph(added);
        added.is_taken = true;
        return added.memory;
    }

    /// False if the memory is no graph's.
    bool give_back(void* memory) {
        const std::lock_guard lock(mutex_);
        for (buffer& each : buffers_) {
            if (each.memory == memory) return std::exchange(each.is_taken, false);
        }
        return false;
    }

    /// Returns the buffers whose graphs are gone, on a stream that is not being captured.
    void return_unused(cudaStream_t stream) {
        const std::lock_guard lock(mutex_);
        buffers_.remove_if([stream](const buffer& each) {
            if (each.is_taken || each.has_graph) return false;
            gpu::return_to_pool(each.memory, stream);
            return true;
        });
    }

private:
    struct buffer {
        buffer(void* first, std::size_t size, const capture& taker) : memory(first), bytes(size), owner(taker) {}

        void* memory;
        std::size_t bytes;
        capture owner;
        bool is_taken = false;
        std::atomic<bool> has_graph = false;
    };

    /// The nodes of one stream run in order, so work that is cut into pieces needs no more than it does uncaptured.
    void* take_again(std::size_t bytes, const capture& taker) {
        const std::lock_guard lock(mutex_);
        for (buffer& each : buffers_) {
            const bool is_ours = each.has_graph && each.owner.id == taker.id && each.owner.stream == taker.stream;
            if (is_ours && each.bytes >= bytes && !std::exchange(each.is_taken, true)) return each.memory;
        }
        return nullptr;
    }

    static void give_to_graph(buffer& given) {
        // It may neither call CUDA nor block.
        const cudaHostFn_t note_end = [](void* ended) { static_cast<buffer*>(ended)->has_graph = false; };
        cudaUserObject_t object = nullptr;
        check("cudaUserObjectCreate",
              cudaUserObjectCreate(&object, &given, note_end, 1, cudaUserObjectNoDestructorSync));
        given.has_graph = true;
        const cudaError_t status = cudaGraphRetainUserObject(given.owner.graph, object);
        static_cast<void>(cudaUserObjectRelease(object));
        check("cudaGraphRetainUserObject", status);
    }

    std::mutex mutex_;
    std::list<buffer> buffers_;
};

} // namespace poolx::detail::gpu
