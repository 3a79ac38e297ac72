// The least that memory allows: read every input once and write every output once, in step.
#include "contest.hpp"

#include <omp.h>
#include <xsimd/xsimd.hpp>

#include <span>

namespace bench {
namespace {

using vector = xsimd::batch<std::uint32_t>;

/// A turn takes whole cache lines, in which no load waits for another.
constexpr index turn_vectors = 256 / sizeof(vector);

/// The turns of a tensor that belong to one of so many slices. Buffers end on whole pages.
std::span<vector> slice_of(const buffer& tensor, index slice, index slices) {
    const index turns = (tensor.size() + 255) / 256;
    return {tensor.data<vector>() + turns * slice / slices * turn_vectors,
            tensor.data<vector>() + turns * (slice + 1) / slices * turn_vectors};
}

vector read(std::span<vector> part) {
    vector even(0);
    vector odd(0);
    for (const vector* v = part.data(); v != part.data() + part.size(); v += turn_vectors) {
        for (index i = 0; i < turn_vectors; i += 4) {
            even |= v[i] | v[i + 1];
            odd |= v[i + 2] | v[i + 3];
        }
    }
    return even | odd;
}

void write(std::span<vector> part, const vector value) {
    for (vector* v = part.data(); v != part.data() + part.size();) {
        for (index i = 0; i < turn_vectors; ++i) *v++ = value;
    }
}

/// Takes each tensor a slice at a time, so that reads and writes mix as they must in a real kernel.
void move_bytes(const std::vector<buffer>& inputs, const std::vector<buffer>& outputs) {
    index bytes = 0;
    for (const auto* list : {&inputs, &outputs}) {
        for (const buffer& tensor : *list) bytes += tensor.size();
    }
    const index slices = bytes / 8192 + 1;
    const auto move_slices = [&](index first, index end) {
        vector seen(0);
        for (index slice = first; slice < end; ++slice) {
            for (const buffer& tensor : inputs) seen |= read(slice_of(tensor, slice, slices));
            for (const buffer& tensor : outputs) write(slice_of(tensor, slice, slices), seen);
        }
    };
    // Waking a thread takes longer than moving so little.
    if (bytes < index{128} << 10) return move_slices(0, slices);
#pragma omp parallel
    move_slices(slices * omp_get_thread_num() / omp_get_num_threads(),
                slices * (omp_get_thread_num() + 1) / omp_get_num_threads());
}

} // namespace

work floor_work(const row& r, const operands& data) {
    if (r.op == "max_train") {
        return [data] {
            move_bytes({data.x}, {data.y, data.winners});
            move_bytes({data.dy, data.winners}, {data.dx});
        };
    }
    std::vector<buffer> inputs{data.x, data.v, data.dy};
    std::vector<buffer> outputs{data.y, data.dx};
    for (auto* list : {&inputs, &outputs})
        std::erase_if(*list, [](const buffer& tensor) { return tensor.size() == 0; });
    return [inputs, outputs] { move_bytes(inputs, outputs); };
}

} // namespace bench
