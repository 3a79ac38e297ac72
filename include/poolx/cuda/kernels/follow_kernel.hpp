// Ops that follow one tap of each window: second order, and the last step of argmax.
#pragma once

#include <poolx/cuda/kernels/general_kernel.hpp>
#include <poolx/cuda/kernels/local_windows.hpp>
#include <poolx/cuda/kernels/uneven_axis.hpp>

namespace poolx::detail::gpu {

/// Gives each window the element of `use` at its tap, or zero if the number names none.
template <class Taps, class Use, int R>
struct follow_kernel {
    using result = typename Use::value_type;
    static constexpr const char* name = "follow";

    Taps taps;
    Use use;
    uneven_axis axes[R];
    divisor sizes[R];
    point<R> strides;
    grid<R> windows;
    result* target;

    POOLX_DETAIL_DEVICE void operator()(int thread) const {
        const point<R> o = windows(thread);
        const std::uint64_t named = taps.template read<1>(thread).lane[0];
        int number = static_cast<int>(named < index_limit ? named : index_limit);
        int offset = 0;
        bool is_inside = true;
        POOLX_DETAIL_DEVICE_UNROLL()
        for (int a = R - 1; a >= 0; --a) {
            const int position = axes[a].start(o[a]) + sizes[a].remainder(number) * axes[a].dilation.value();
            number = sizes[a].quotient(number);
            is_inside = is_inside && position >= 0 && position < axes[a].positions;
            offset += is_inside ? position * strides[a] : 0;
        }
        target[thread] = is_inside && number == 0 ? use.template read<1>(offset).lane[0] : result{};
    }
};

/// Each element is its own index.
struct index_source {
    using value_type = index_t;

    template <int N>
    POOLX_DETAIL_DEVICE packet<index_t, 1> read(int index) const {
        return {{index}};
    }
};

/// The offsets count from the start of `cells`. `make_use` is called only if the kernel applies.
template <class E, std::size_t R, class MakeUse>
bool try_following(const E& e, const box<R>& part, const box<R>& cells, const shape<R>& strides, const context& limits,
                   value_of<E>* target, const MakeUse& make_use) {
    const auto& taps = detail::get<0>(e.operands);
    if (!gpu::can_read(taps, part, limits) || e.op.windows.tap_count() >= index_limit) return false;
    uneven_axis axes[R];
    for (std::size_t a = 0; a < R; ++a) {
        const auto axis = gpu::narrow_axis(e.op.windows[a], {cells.origin[a], cells.extents[a]},
                                           {part.origin[a], part.extents[a]}, false);
        if (!axis) return false;
        axes[a] = *axis;
    }
    workspace scratch(limits);
    auto numbers = gpu::source_of(taps, part, scratch);
    auto use = make_use(scratch);
    follow_kernel<decltype(numbers), decltype(use), R> kernel{numbers, use, {}, {}, {}, {}, target};
    point<R> extents;
    for (std::size_t a = 0; a < R; ++a) {
        kernel.axes[a] = axes[a];
        kernel.sizes[a] = divisor(axes[a].size);
        kernel.strides.along[a] = narrow(strides[a]);
        extents.along[a] = axes[a].windows;
    }
    kernel.windows = grid<R>(extents);
    gpu::launch(kernel, kernel.windows.size(), limits);
    return true;
}

template <class T, class L, class Taps, class V>
bool try_launch(const expression<gather_op<T, L>, Taps, V>& e, const box<L::rank>& part, const context& limits,
                T* target) {
    const V& v = detail::get<1>(e.operands);
    const box<L::rank> cells = gpu::region_to_read(v, e.op.windows, part, detail::operand_region<1>(e, part));
    if (!gpu::can_read(v, cells, limits))
        return detail::volume(part.extents) == 1 && gpu::try_general(e, part, limits, target);
    return gpu::try_following(e, part, cells, detail::dense_strides(cells.extents), limits, target,
                              [&](workspace& scratch) { return gpu::source_of(v, cells, scratch); }) ||
           gpu::try_general(e, part, limits, target);
}

template <class L, class Taps>
bool try_launch(const expression<tap_to_index_op<L>, Taps>& e, const box<L::rank>& part, const context& limits,
                index_t* target) {
    const shape<L::rank> input = e.op.windows.input();
    const shape<L::rank> strides = detail::spatial_strides<L>(input);
    const bool fits = strides[L::first_spatial_axis] <= index_limit / input[L::first_spatial_axis];
    return (fits && gpu::try_following(e, part, detail::whole(input), strides, limits, target,
                                       [](workspace& /*scratch*/) { return index_source{}; })) ||
           gpu::try_general(e, part, limits, target);
}

} // namespace poolx::detail::gpu
