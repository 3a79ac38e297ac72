// Turns an expression into launches. Each kind of node has a
//
//     try_launch(e, box, limits, target)
//
// that writes a box to packed memory, or returns false if the box is too large for the indices or
// the workspace. `evaluate` then halves it. A box of one element is never refused.
#pragma once

#include <poolx/cuda/kernels/elementwise_kernel.hpp>
#include <poolx/cuda/kernels/follow_kernel.hpp>
#include <poolx/cuda/lower/reduce.hpp>
#include <poolx/cuda/lower/remap.hpp>
#include <poolx/cuda/lower/transposed.hpp>
#include <poolx/kinds/weighted.hpp>

namespace poolx::detail::gpu {

template <class E, std::size_t R, class T>
bool try_launch(const E& e, const box<R>& part, const context& limits, T* target) {
    if constexpr (fused_node<E>) {
        if (!gpu::can_read(e, part, limits)) return false;
        workspace scratch(limits);
        gpu::write_out(gpu::source_of(e, part, scratch), detail::volume(part.extents), target, limits.stream);
        return true;
    } else {
        return gpu::try_general(e, part, limits, target);
    }
}

template <class Reducer, class L, class X>
bool try_launch(const expression<pool_op<Reducer, L>, X>& e, const box<L::rank>& part, const context& limits,
                typename Reducer::result* target) {
    using fold = reducer_fold<decltype(gpu::tuned(e.op.reducer))>;
    return reduction<fold, X>({gpu::tuned(e.op.reducer), target}, e.op.windows, e.op.count_padding,
                              detail::get<0>(e.operands), limits)
        .try_any_kernel(part);
}

template <class Ranking, class Tap, class L, class X>
bool try_launch(const expression<winner_op<Ranking, Tap, L>, X>& e, const box<L::rank>& part, const context& limits,
                Tap* taps, value_of<X>* maxima = nullptr) {
    using fold = winner_fold<value_of<X>, Ranking, Tap>;
    return reduction<fold, X>({taps, maxima}, e.op.windows, false, detail::get<0>(e.operands), limits)
        .try_any_kernel(part);
}

template <class T, class L, class X>
bool try_launch(const expression<channel_sum_op<T, L>, X>& e, const box<1>& part, const context& limits, T* target) {
    if (detail::volume(e.op.input) == 0) {
        gpu::write_out(zero_source<T>{}, part.extents[0], target, limits.stream);
        return true;
    }
    geometry<L::rank> windows;
    // nvcc drops the designators of a list that is assigned to an array element unless its type is named.
    for (std::size_t a = 0; a < L::rank; ++a)
        windows.axes[a] = axis_geometry{.input = e.op.input[a], .size = e.op.input[a]};
    windows.axes[L::channel_axis] = axis_geometry::untouched(e.op.input[L::channel_axis]);
    box<L::rank> channels = detail::whole(windows.output());
    channels.origin[L::channel_axis] = part.origin[0];
    channels.extents[L::channel_axis] = part.extents[0];
    using fold = reducer_fold<channel_reducer<T>>;
    return reduction<fold, X>({{}, target}, windows, false, detail::get<0>(e.operands), limits).try_sweeps(channels);
}

/// The values travel as kernel arguments, so nothing waits for a copy, and a captured graph holds them.
template <class T>
bool try_launch(const expression<list_op<T, device_space>>& e, const box<1>& part, const context& limits, T* target) {
    constexpr index_t most_values = 64;
    for (index_t done = 0; done < part.extents[0]; done += most_values) {
        list_source<T, most_values> source{};
        const index_t count = lesser(part.extents[0] - done, most_values);
        std::copy_n(e.op.list->begin() + part.origin[0] + done, count, source.values);
        gpu::write_out(source, count, target + done, limits.stream);
    }
    return true;
}

/// Packed memory to compute a box in: the target's own, or else scratch that is copied there.
template <class T, std::size_t R>
class landing {
public:
    landing(const strided<T, R>& target, const shape<R>& extents, workspace& scratch)
        : target_(target), data_(target.is_packed(extents) ? target.data : scratch.take<T>(detail::volume(extents))) {}

    T* data() const { return data_; }

    void deliver(const shape<R>& extents, stream_t stream) const {
        if (data_ != target_.data) gpu::copy(extents, gpu::dense(data_, extents), target_, stream);
    }

private:
    strided<T, R> target_;
    T* data_;
};

template <class E, std::size_t R, class... Landing>
bool try_landing(const E& e, const box<R>& part, const context& limits, const Landing&... landings) {
    if (!gpu::try_launch(e, part, limits, landings.data()...)) return false;
    (landings.deliver(part.extents, limits.stream), ...);
    return true;
}

template <class E, std::size_t R, class... T>
bool try_box(const E& e, const box<R>& part, const context& limits, const strided<T, R>&... target) {
    const index_t count = detail::volume(part.extents);
    if (!limits.can_index(count)) return false;
    if constexpr (node<E>) {
        if (!((target.is_packed(part.extents) || limits.can_stage<T>(count)) && ...)) return false;
        workspace scratch(limits);
        return gpu::try_landing(e, part, limits, landing<T, R>(target, part.extents, scratch)...);
    } else {
        gpu::copy(part.extents, gpu::elements_of(e).from(part.origin), target..., limits.stream);
        return true;
    }
}

template <class E, std::size_t R, class... T>
void evaluate(const E& e, const box<R>& part, const context& limits, const strided<T, R>&... target) {
    static_assert(std::is_trivially_copyable_v<value_of<E>>,
                  "poolx: a value type on the GPU must be trivially copyable");
    if (detail::volume(part.extents) == 0) return;
    if constexpr (alias_node<E>) {
        gpu::evaluate(detail::get<0>(e.operands), detail::operand_region<0>(e, part), limits, target...);
    } else if (!gpu::try_box(e, part, limits, target...)) {
        for (const box<R>& half : gpu::halve(part, gpu::outermost_axis(part.extents)))
            gpu::evaluate(e, half, limits, target.from(detail::minus(half.origin, part.origin))...);
    }
}

} // namespace poolx::detail::gpu
