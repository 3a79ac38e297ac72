// Copies between any two sets of strides. Staging, layout changes and space-to-depth are all this.
#pragma once

#include <poolx/cuda/runtime/workspace.hpp>

#include <algorithm>

namespace poolx::detail::gpu {

struct copy_axis {
    index_t extent = 1;
    index_t from = 0;
    index_t to = 0;
};

/// Each thread moves the elements along `lanes`, at a few places along `batch`. The other axes are listed fastest
/// first.
struct copy_plan {
    // Every listed axis has an extent of 2 or more, and a launch has under 2^30 elements.
    static constexpr int capacity = 30;

    static constexpr int most_batched = 4;

    copy_axis lanes{};
    copy_axis batch{};
    int rank = 0;
    int threads = 1;
    divisor extents[capacity];
    index_t from[capacity]{};
    index_t to[capacity]{};
};

/// Stands for any type of its size and alignment, so that types share kernels.
template <std::size_t Size, std::size_t Alignment>
struct [[gnu::may_alias]] raw_element {
    word<Alignment> words[Size / Alignment];
};

template <class T, int N>
struct copy_kernel {
    static constexpr const char* name = N == 1 ? "copy" : "copy packets";

    copy_plan plan;
    const T* source;
    T* target;

    POOLX_DETAIL_DEVICE void operator()(int thread) const {
        const T* from = source;
        T* to = target;
        POOLX_DETAIL_DEVICE_UNROLL(1)
        for (int a = 0; a < plan.rank; ++a) {
            const int rest = plan.extents[a].quotient(thread);
            const int position = thread - rest * plan.extents[a].value();
            from += position * plan.from[a];
            to += position * plan.to[a];
            thread = rest;
        }
        const int first = thread * copy_plan::most_batched;
        const int count = static_cast<int>(plan.batch.extent) - first;
        packet<T, N> values[copy_plan::most_batched];
        POOLX_DETAIL_DEVICE_UNROLL()
        for (int b = 0; b < copy_plan::most_batched; ++b) {
            if (b < count) values[b] = read(from + (first + b) * plan.batch.from);
        }
        POOLX_DETAIL_DEVICE_UNROLL()
        for (int b = 0; b < copy_plan::most_batched; ++b) {
            if (b < count) write(to + (first + b) * plan.batch.to, values[b]);
        }
    }

    POOLX_DETAIL_DEVICE packet<T, N> read(const T* from) const {
        if (is_packet(from, plan.lanes.from)) return gpu::load<N>(from);
        packet<T, N> values;
        POOLX_DETAIL_DEVICE_UNROLL()
        for (int l = 0; l < N; ++l) values.lane[l] = from[l * plan.lanes.from];
        return values;
    }

    POOLX_DETAIL_DEVICE void write(T* to, const packet<T, N>& values) const {
        if (is_packet(to, plan.lanes.to)) return gpu::store(to, values);
        POOLX_DETAIL_DEVICE_UNROLL()
        for (int l = 0; l < N; ++l) to[l * plan.lanes.to] = values.lane[l];
    }

    POOLX_DETAIL_DEVICE static bool is_packet(const T* first, index_t stride) {
        return N == 1 || (stride == 1 && reinterpret_cast<std::uintptr_t>(first) % (N * sizeof(T)) == 0);
    }
};

/// Orders the axes by the target's strides, fastest first, and joins those that continue one another.
inline std::vector<copy_axis> simplified(std::vector<copy_axis> axes) {
    std::erase_if(axes, [](const copy_axis& axis) { return axis.extent == 1; });
    std::sort(axes.begin(), axes.end(), [](auto& a, auto& b) { return std::abs(a.to) < std::abs(b.to); });
    std::vector<copy_axis> joined;
    for (const copy_axis& axis : axes) {
        if (!joined.empty() && axis.from == joined.back().from * joined.back().extent &&
            axis.to == joined.back().to * joined.back().extent) {
            joined.back().extent *= axis.extent;
        } else {
            joined.push_back(axis);
        }
    }
    return joined;
}

/// In a transposition, a thread takes a packet along the shorter of the two contiguous axes, and
/// neighbouring threads follow the longer, so that both sides are coalesced.
inline copy_plan plan_copy(const std::vector<copy_axis>& given, int widest) {
    std::vector<copy_axis> axes = gpu::simplified(given);
    copy_plan plan;
    if (axes.empty()) return plan;
    auto packed = axes.begin();
    const auto read = std::find_if(axes.begin(), axes.end(), [](auto& axis) { return axis.from == 1; });
    if (read != axes.end() && read != packed) {
        std::rotate(axes.begin() + 1, read, read + 1);
        if (axes[1].extent > axes[0].extent) std::swap(axes[0], axes[1]);
        ++packed;
    }
    for (const int lanes : {widest, 4, 2}) {
        if (lanes > widest || packed->extent % lanes != 0) continue;
        plan.lanes = {lanes, packed->from, packed->to};
        *packed = {packed->extent / lanes, packed->from * lanes, packed->to * lanes};
        break;
    }
    // The slowest axis that is long enough, unless neighbouring threads would then lie apart.
    for (std::size_t a = axes.size(); a-- > 1;) {
        if (axes[a].extent < copy_plan::most_batched || (a == 1 && axes[0].extent < 32)) continue;
        plan.batch = std::exchange(axes[a], {});
        plan.threads = groups_of(copy_plan::most_batched, narrow(plan.batch.extent));
        break;
    }
    for (const copy_axis& axis : axes) {
        if (axis.extent == 1) continue;
        plan.extents[plan.rank] = divisor(narrow(axis.extent));
        plan.from[plan.rank] = axis.from;
        plan.to[plan.rank++] = axis.to;
        plan.threads *= narrow(axis.extent);
    }
    return plan;
}

template <class T, int N = lanes_of<T>>
void launch_copy(const copy_plan& plan, const T* from, T* to, const context& limits) {
    if constexpr (N > 1) {
        if (plan.lanes.extent < N) return gpu::launch_copy<T, (N > 4 ? 4 : N / 2)>(plan, from, to, limits);
    }
    gpu::launch(copy_kernel<T, N>{plan, from, to}, plan.threads, limits);
}

/// For at least one element, and no more than one launch can index.
template <class T>
void copy(const std::vector<copy_axis>& axes, const T* from, T* to, const context& limits) {
    using raw = raw_element<sizeof(T), (alignof(T) < packet_bytes ? alignof(T) : packet_bytes)>;
    gpu::launch_copy(gpu::plan_copy(axes, lanes_of<raw>), reinterpret_cast<const raw*>(from),
                     reinterpret_cast<raw*>(to), limits);
}

template <class From, class T, std::size_t R>
void copy(const shape<R>& extents, const strided<From, R>& from, const strided<T, R>& to, const context& limits) {
    std::vector<copy_axis> axes(R);
    for (std::size_t a = 0; a < R; ++a) axes[a] = {extents[a], from.strides[a], to.strides[a]};
    gpu::copy<T>(axes, from.data, to.data, limits);
}

} // namespace poolx::detail::gpu
