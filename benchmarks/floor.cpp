// The least that memory allows: read every input once and write every output once, in step.
#include "contest.hpp"

#include <xsimd/xsimd.hpp>

namespace bench {
namespace {

using vector = xsimd::batch<std::uint32_t>;

/// Takes each tensor a slice at a time, so that reads and writes mix as they must in a real kernel.
void move_bytes(const std::vector<buffer>& inputs, const std::vector<buffer>& outputs) {
    constexpr auto width = static_cast<index>(sizeof(vector));
    index bytes = 0;
    for (const auto* list : {&inputs, &outputs}) {
        for (const buffer& tensor : *list) bytes += tensor.size();
    }
    const index slices = bytes / 2048 + 1;
    const auto each_vector = [slices](const std::vector<buffer>& tensors, index slice, auto visit) {
        for (const buffer& tensor : tensors) {
            const index vectors = tensor.size() / width;
            const double share = static_cast<double>(vectors) / static_cast<double>(slices);
            vector* end = tensor.data<vector>() + static_cast<index>(share * static_cast<double>(slice + 1));
            for (vector* v = tensor.data<vector>() + static_cast<index>(share * static_cast<double>(slice)); v < end;
                 ++v)
                visit(*v);
        }
    };
#pragma omp parallel
    {
        vector seen(0);
#pragma omp for schedule(static) nowait
        for (index slice = 0; slice < slices; ++slice) {
            each_vector(inputs, slice, [&](const vector& v) { seen |= v; });
            each_vector(outputs, slice, [&](vector& v) { v = seen; });
        }
        asm volatile("" : "+m"(seen));
    }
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
