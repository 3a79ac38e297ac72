// Turns a region into launches. Each kind of op has a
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
    if constexpr (is_source<typename E::op_type>) {
        if (!gpu::can_read(e, part, limits)) return false;
        workspace scratch(limits);
        gpu::write_out(gpu::source_of(e, part, scratch), detail::volume(part.extents), target, limits);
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

/// The values travel as kernel arguments, so nothing waits for a copy, and a captured graph holds them.
template <class T>
bool try_launch(const expression<list_op<T, device_space>>& e, const box<1>& part, const context& limits, T* target) {
    constexpr index_t most_values = 64;
    for (index_t done = 0; done < part.extents[0]; done += most_values) {
        list_source<T, most_values> source{};
        const index_t count = lesser(part.extents[0] - done, most_values);
        std::copy_n(e.op.list->begin() + part.origin[0] + done, count, source.values);
        gpu::write_out(source, count, target + done, limits);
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

    void deliver(const shape<R>& extents, const context& limits) const {
        if (data_ != target_.data) gpu::copy(extents, gpu::dense(data_, extents), target_, limits);
    }

private:
    strided<T, R> target_;
    T* data_;
};

template <class E, std::size_t R, class... Landing>
bool try_landing(const E& e, const box<R>& part, const context& limits, const Landing&... landings) {
    if (!gpu::try_launch(e, part, limits, landings.data()...)) return false;
    (landings.deliver(part.extents, limits), ...);
    return true;
}

template <class E, std::size_t R, class... T>
bool try_box(const E& e, const box<R>& part, const context& limits, const strided<T, R>&... target) {
    const index_t count = detail::volume(part.extents);
    if (!limits.can_index(count)) return false;
    if constexpr (is_reference<E>) {
        gpu::copy(part.extents, *gpu::find_in_memory(e, part.origin), target..., limits);
        return true;
    } else {
        if (!((target.is_packed(part.extents) || limits.can_stage<T>(count)) && ...)) return false;
        workspace scratch(limits);
        return gpu::try_landing(e, part, limits, landing<T, R>(target, part.extents, scratch)...);
    }
}

/// What `node::emit` is given: a box, and where it and any winners' values go.
struct launching {
    const context& limits;
    const index_t* origin;
    const index_t* extents;
    void* target;
    const index_t* strides;
    const node* values = nullptr;
};

template <class E, std::size_t R, class... T>
void evaluate(const E& e, const box<R>& part, const context& limits, const strided<T, R>&... target) {
    if (detail::volume(part.extents) == 0) return;
    if constexpr (only_shifts<typename E::op_type>) {
        gpu::evaluate(detail::get<0>(e.operands), detail::operand_region<0>(e, part), limits, target...);
    } else {
        if constexpr (is_reference<E>) {
            if (const node& n = e.op.target->source(); !n.is_made) {
                launching call{limits, part.origin.begin(), part.extents.begin(), target.data...,
                               target.strides.begin()...};
                return n.emit(&call);
            }
        }
        if (gpu::try_box(e, part, limits, target...)) return;
        for (const box<R>& half : gpu::halve(part, gpu::outermost_axis(part.extents)))
            gpu::evaluate(e, half, limits, target.from(detail::minus(half.origin, part.origin))...);
    }
}

template <class Region>
void launch_region(const Region& region, const launching& call) {
    constexpr std::size_t R = rank_of<Region>;
    const box<R> part{shape_at<R>(call.origin), shape_at<R>(call.extents)};
    const strided<value_of<Region>, R> target{static_cast<value_of<Region>*>(call.target), shape_at<R>(call.strides)};
    if constexpr (finds_winners<typename Region::op_type>) {
        using value = value_of<operand_of<0, Region>>;
        if (call.values != nullptr)
            return gpu::evaluate(region, part, call.limits, target, gpu::memory_of<value>(*call.values, part.origin));
    }
    gpu::evaluate(region, part, call.limits, target);
}

} // namespace poolx::detail::gpu
